//! Rows that differ only in their length, as parts of one array. What is done to all of it need not be done for each.

use std::ops::Range;
use std::sync::Arc;

use super::arrange::{integers, slice_of};
use crate::Result;
use crate::tensor::{Budget, Sizes, Tensor};

#[derive(Clone)]
pub struct Lists {
    /// One row, which holds all the items.
    pub flat: Tensor,
    pub ranges: Arc<[Range<usize>]>,
}

impl Lists {
    pub fn row(&self, row: usize) -> Tensor {
        self.flat.clone().narrowed(1, self.ranges[row].start, 1, self.ranges[row].len())
    }

    pub fn lengths(&self, budget: &Budget) -> Result<Tensor> {
        integers(&[self.ranges.len()], self.ranges.iter().map(|range| range.len() as i64), budget)
    }

    /// Whether so many of the items are in a list that work on all of them pays.
    pub fn is_dense(&self) -> bool {
        2 * self.ranges.iter().map(Range::len).sum::<usize>() >= self.flat.shape[1]
    }

    pub fn chosen(&self, places: &[usize]) -> Self {
        Self { flat: self.flat.clone(), ranges: places.iter().map(|&place| self.ranges[place].clone()).collect() }
    }

    /// Python's slice of each list, with a step of 1.
    pub fn sliced(&self, start: Option<i64>, stop: Option<i64>) -> Result<Self> {
        let slice = |own: &Range<usize>| {
            slice_of(own.len(), start, stop, 1).map(|(first, count)| own.start + first..own.start + first + count)
        };
        Ok(Self { flat: self.flat.clone(), ranges: self.ranges.iter().map(slice).collect::<Result<_>>()? })
    }

    /// For each row, its lists of all the `parts` end to end. Their items must be numbers of one shape.
    pub fn joined(parts: &[Self], budget: &Budget) -> Result<Self> {
        let (mut shape, rows): (Sizes, _) = (parts[0].flat.shape.clone(), parts[0].ranges.len());
        shape[1] = parts.iter().flat_map(|part| part.ranges.iter()).fold(0, |sum, own| own.len().saturating_add(sum));
        let mut flat = budget.array(parts[0].flat.dtype(), &shape)?;
        let size = shape[2..].iter().product::<usize>() * flat.dtype.size();
        let (items, mut end) = (parts.iter().map(|part| part.flat.elements(budget)).collect::<Result<Vec<_>>>()?, 0);
        let mut join = |row: usize| {
            let start = end;
            for (range, items) in parts.iter().map(|part| &part.ranges[row]).zip(&items) {
                flat.data[end * size..][..range.len() * size]
                    .copy_from_slice(&items[range.start * size..range.end * size]);
                end += range.len();
            }
            start..end
        };
        let ranges = (0..rows).map(&mut join).collect();
        Ok(Self { flat: flat.into(), ranges })
    }

    /// The same list for each of so many rows.
    pub fn repeated(list: &Tensor, rows: usize) -> Self {
        Self { flat: list.clone(), ranges: std::iter::repeat_n(0..list.shape[1], rows).collect() }
    }
}
