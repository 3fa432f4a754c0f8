//! The shapes that the rows of one column have.

use super::fault::{Fault, Outcome};
use crate::Error;

/// The shape of each row. With no rows, it holds one shape that stands in for them.
#[derive(Default)]
pub struct Shapes {
    pub rows: usize,
    pub rank: usize,
    pub sizes: Vec<usize>,
}

impl Shapes {
    #[inline]
    pub fn get(&self, row: usize) -> &[usize] {
        &self.sizes[row * self.rank..][..self.rank]
    }

    /// The largest size on each axis.
    pub fn longest(&self) -> Vec<usize> {
        let on = |axis| self.sizes.iter().skip(axis).step_by(self.rank).copied().max().unwrap_or(0);
        (0..self.rank).map(on).collect()
    }

    /// Adds rows that come later in the batch.
    pub fn append(&mut self, later: Self) {
        if self.rows == 0 {
            *self = later;
        } else {
            self.rows += later.rows;
            self.sizes.extend(later.sizes);
        }
    }

    /// Checks that every row has the shape of the batch's first.
    pub fn expect(&self, first: &[usize]) -> Outcome<()> {
        let Some(row) = (0..self.rows).find(|&row| self.get(row) != first) else { return Ok(()) };
        let reason = format!(
            "expected shape {first:?} like the batch's first record, found {:?}; use padded_batch, or give a size",
            self.get(row)
        );
        Err(Fault::at(row, Error::invalid(reason)))
    }
}

#[cold]
pub fn wrong_rank(row: usize, rank: usize, found: &[usize]) -> Fault {
    Fault::at(row, Error::invalid(format!("expected rank {rank} like the batch's first record, found {found:?}")))
}
