//! What each kind of dense feature offers the code that places it in a batch.

use crate::Result;

/// The arrays that the rows of a tile hold.
pub trait Items: Sync {
    /// Appends the row's shape.
    fn measure(&self, row: usize, shapes: &mut Vec<usize>) -> Result<()>;

    /// Writes the row to the start of `out`. The rest of `out` is scratch space.
    fn write(&self, row: usize, out: &mut [u8], text: &mut Vec<u8>) -> Result<()>;
}
