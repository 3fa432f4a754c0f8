//! What a run of a program takes and gives.

use std::sync::Arc;

use crate::kernels::column::Column;
use crate::tensor::{Budget, Held};
use crate::{Error, Result};

/// The numbers of some rows, in order.
pub type Rows = Arc<[usize]>;

/// Where a program gets its elements' values. It is asked only for what is used, and only for the rows that use it.
pub trait Source {
    fn read(&mut self, value: usize, part: usize, rows: &Rows, budget: &Budget) -> Result<Column>;

    /// What the row's random draws follow from.
    fn key(&self, row: usize) -> u64;
}

/// Fails if the run is to be broken off.
pub type Poll<'a> = &'a dyn Fn() -> Result<()>;

pub struct Results {
    /// Those that passed the filters. Each column has an entry for each of them.
    pub kept: Rows,
    pub columns: Vec<Column>,
    /// The bytes of all that was made on the way.
    pub made: usize,
    pub held: Vec<Held>,
}

/// It does not tell which row is to blame. Running fewer does.
pub struct Failure {
    pub error: Error,
    /// Whether the user has asked for the element to be dropped.
    pub skips: bool,
}
