//! Lays lists end to end in a row of a fixed length.

use std::ops::Range;

use super::pad::{Filler, Padding};
use crate::array::Array;
use crate::dtype::DType;
use crate::tensor::Budget;
use crate::{Error, Result};

/// One key of a row: its values, and the segment and the position in it of each.
pub struct Row<'a> {
    values: Array,
    segments: Array,
    positions: Array,
    filler: Filler,
    used: usize,
    segment: i32,
    budget: &'a Budget,
}

impl<'a> Row<'a> {
    /// For lists that are like `first`.
    pub fn new(first: &Array, length: usize, padding: &Padding, budget: &'a Budget) -> Result<Self> {
        let mut values = budget.array(first.dtype, &[&[length], &first.shape[1..]].concat())?;
        let (filler, numbers) =
            (Filler::for_array(Some(padding), &mut values), || budget.array(DType::Int32, &[length]));
        Ok(Self { values, segments: numbers()?, positions: numbers()?, filler, used: 0, segment: 0, budget })
    }

    /// Adds these items of a list as the next segment, as far as they fit.
    pub fn add(&mut self, list: &Array, items: Range<usize>) -> Result<()> {
        let (length, own) = (self.values.shape[0], &self.values.shape[1..]);
        if list.shape[1..] != *own {
            return Err(Error::invalid(format!("cannot pack items of the shapes {own:?} and {:?}", &list.shape[1..])));
        }
        let (count, size) = (items.len().min(length - self.used), self.values.data.len() / length);
        let (places, out) = (self.used..self.used + count, &mut self.values.data[self.used * size..][..count * size]);
        out.copy_from_slice(&list.data[items.start * size..][..count * size]);
        if list.dtype == DType::String {
            self.budget.move_strings(out, &list.text, &mut self.values.text)?;
        }
        (self.used, self.segment) = (places.end, self.segment + 1);
        self.segments.values_mut()[places.clone()].fill(self.segment);
        self.positions.values_mut()[places].iter_mut().zip(0..i32::MAX).for_each(|(out, position)| *out = position);
        Ok(())
    }

    pub fn finish(mut self) -> [Array; 3] {
        let size = self.values.data.len() / self.values.shape[0];
        self.filler.fill(&mut self.values.data[self.used * size..]);
        self.segments.values_mut()[self.used..].fill(0i32);
        self.positions.values_mut()[self.used..].fill(0i32);
        [self.values, self.segments, self.positions]
    }
}
