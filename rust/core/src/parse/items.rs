//! What each kind of dense feature offers the code that places it in a batch.

use crate::Result;

/// Memory that will be written in short pieces is filled beforehand, this many bytes at a time. One long fill need not
/// fetch the memory that it overwrites, whereas each short write waits for it.
pub const STRETCH_BYTES: usize = 64 << 10;

/// The arrays that the rows of a tile hold.
pub trait Items: Sync {
    /// Appends the row's shape.
    fn measure(&self, row: usize, shapes: &mut Vec<usize>) -> Result<()>;

    /// Writes the row to the start of `out`. The rest of `out` is scratch space.
    fn write(&self, row: usize, out: &mut [u8], text: &mut Vec<u8>) -> Result<()>;
}
