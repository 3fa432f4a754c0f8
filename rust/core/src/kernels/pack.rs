//! Lays lists end to end in rows of a fixed length.

use std::borrow::Cow;

use tfrio_image::Simd;

use super::column::Column;
use super::pad::{Filler, Padding};
use crate::array::Array;
use crate::dtype::DType;
use crate::tensor::{Budget, Tensor};
use crate::{Error, Result};

/// One key of some rows: its values, and the segment and the position in it of each.
pub struct Rows<'a> {
    values: Array,
    segments: Array,
    positions: Array,
    filler: Filler,
    length: usize,
    /// The shape of an item, and its bytes.
    item: (Vec<usize>, usize),
    /// The next place and the end of its row, both counted from the first row's start.
    used: usize,
    end: usize,
    segment: i32,
    budget: &'a Budget,
}

impl<'a> Rows<'a> {
    /// `shape` is the number of rows, unless one is alone, and their length. `first` has one row, as every list has.
    pub fn new(shape: &[usize], first: &Tensor, padding: &Padding, budget: &'a Budget) -> Result<Self> {
        let (item, length) = (first.shape[2..].to_vec(), shape[shape.len() - 1]);
        let mut values = budget.array(first.dtype(), &[shape, &item].concat())?;
        let (filler, size) =
            (Filler::for_array(Some(padding), &mut values), item.iter().product::<usize>() * values.dtype.size());
        let (segments, positions) = (budget.array(DType::Int32, shape)?, budget.array(DType::Int32, shape)?);
        Ok(Self {
            values,
            segments,
            positions,
            filler,
            length,
            item: (item, size),
            used: 0,
            end: length,
            segment: 0,
            budget,
        })
    }

    /// Adds the items of a row of `lists` from `start` on as the next segment, as far as they fit.
    pub fn add(&mut self, lists: &Column, row: usize, start: usize) -> Result<()> {
        // A clone is an atomic increment, which would wait until the last list has reached memory.
        let (list, own) = match lists {
            Column::Lists(lists) => (Cow::Borrowed(&lists.flat), lists.ranges[row].clone()),
            other => (Cow::Owned(other.row(row)), 0..other.length(row).unwrap_or(0)),
        };
        let (item, size) = (&self.item.0, self.item.1);
        // `!=` calls `memcmp`, which is slow on an empty vector's made-up address.
        if !list.shape[2..].iter().eq(item) || list.dtype() != self.values.dtype {
            return Err(Error::invalid(format!("cannot pack items of the shapes {item:?} and {:?}", &list.shape[2..])));
        }
        let count = own.len().saturating_sub(start).min(self.end - self.used);
        let (places, out) = (self.used..self.used + count, &mut self.values.data[self.used * size..][..count * size]);
        let first = own.start + start.min(own.len());
        match list.in_order() {
            Some(items) => out.copy_from_slice(&items[first * size..][..count * size]),
            None => out.copy_from_slice(&Tensor::clone(&list).narrowed(1, first, 1, count).elements(self.budget)?),
        }
        if list.dtype() == DType::String {
            self.budget.move_strings(out, list.text(), &mut self.values.text)?;
        }
        (self.used, self.segment) = (places.end, self.segment + 1);
        let (segments, positions) = (&mut self.segments.values_mut()[places.clone()], self.positions.values_mut());
        Simd::detect().vectorize_widely(
            #[inline(always)]
            || {
                for (position, (segment, out)) in segments.iter_mut().zip(&mut positions[places]).enumerate() {
                    (*segment, *out) = (self.segment, position as i32);
                }
            },
        );
        Ok(())
    }

    /// Pads the rest of the row.
    pub fn end_row(&mut self) {
        let (rest, size) = (self.used..self.end, self.item.1);
        self.filler.fill(&mut self.values.data[rest.start * size..rest.end * size]);
        self.segments.values_mut()[rest.clone()].fill(0i32);
        self.positions.values_mut()[rest].fill(0i32);
        (self.used, self.end, self.segment) = (self.end, self.end + self.length, 0);
    }

    pub fn finish(self) -> [Array; 3] {
        [self.values, self.segments, self.positions]
    }
}
