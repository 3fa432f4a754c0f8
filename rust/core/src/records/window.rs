//! How far a file is read ahead.

use std::sync::Arc;

use crate::runtime::{Meter, Workers};
use crate::source::Medium;

/// What is on its way from remote files: enough for some dozen connections.
pub const REMOTE_BYTES: usize = 224 << 20;

/// Up to this size, a remote file is fetched whole.
pub const SMALL_REMOTE_FILE: u64 = 4 << 20;

#[derive(Clone)]
pub struct Window {
    pub workers: Arc<Workers>,
    pub meter: Arc<Meter>,
    pub medium: Medium,
    /// Bytes in one read.
    pub block: usize,
    /// Bytes in all the reads that are not yet used.
    pub budget: usize,
    /// The same for inflated bytes. Where files are read one after another, only inflating the next one early can use
    /// a second core.
    pub inflated: usize,
}

impl Window {
    /// For one of `width` readers that run side by side.
    pub fn new(workers: &Arc<Workers>, meter: &Arc<Meter>, width: usize, medium: Medium) -> Self {
        let (total, largest) = match medium {
            Medium::Remote => (REMOTE_BYTES, 8 << 20),
            _ => ((workers.threads + 1) << 21, 512 << 10),
        };
        let share = total * width.min(2) / width;
        let block = (share / 2).clamp(largest / 32, largest);
        let budget = share.max(block);
        let inflated = if medium == Medium::Disk && width == 1 { 24 << 20 } else { budget.min(4 << 20) };
        Self { workers: Arc::clone(workers), meter: Arc::clone(meter), medium, block, budget, inflated }
    }

    /// For the content of a compressed file. A range is longer than the way between two access points, or the threads
    /// would wait for each other.
    pub fn widened(self) -> Self {
        let block = (4 * self.block).min(2 << 20);
        Self { block, budget: (2 * self.budget).min(32 << 20).max(block).max(self.budget), ..self }
    }
}
