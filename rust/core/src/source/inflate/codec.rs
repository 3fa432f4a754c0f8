//! What inflates the members of a stream, one after another.

use crate::source::options::Compression;

/// Enough for a call to cost nothing in comparison, and little enough to stay in cache.
pub const OUTPUT_BYTES: usize = 256 << 10;

pub struct Step {
    pub read: usize,
    /// Whether the member has ended, or what is wrong with it.
    pub outcome: Result<bool, String>,
}

pub trait Codec {
    fn compression(&self) -> Compression;

    /// Inflates some of `input`. With none, it gives what it still holds.
    fn inflate(&mut self, input: &[u8]) -> Step;

    /// What the last call has inflated.
    fn output(&self) -> &[u8];
}
