//! Errors that can blame one row of a batch, so that only its record is named or skipped.

use crate::{Error, Result};

/// An error, and the row that is to blame if one is.
#[derive(Debug)]
pub struct Fault {
    pub row: Option<usize>,
    pub error: Error,
}

pub type Outcome<T> = Result<T, Fault>;

impl Fault {
    pub fn at(row: usize, error: Error) -> Self {
        Self { row: Some(row), error }
    }

    pub fn after(self, rows: usize) -> Self {
        Self { row: self.row.map(|row| row + rows), ..self }
    }

    pub fn in_feature(self, key: &[u8]) -> Self {
        Self { error: self.error.in_feature(key), ..self }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { row: None, error }
    }
}
