//! How far a file is read ahead.

use std::sync::Arc;

use crate::runtime::Workers;
use crate::source::Medium;

#[derive(Clone)]
pub struct Window {
    pub workers: Arc<Workers>,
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
    pub fn new(workers: &Arc<Workers>, width: usize, medium: Medium) -> Self {
        let (total, largest) = match medium {
            Medium::Remote => (96 << 20, 16 << 20),
            _ => ((workers.threads + 1) << 21, 512 << 10),
        };
        let share = total * width.min(2) / width;
        let block = (share / 2).clamp((largest / 32).min(256 << 10), largest);
        let budget = share.max(block);
        let inflated = if medium == Medium::Disk && width == 1 { 24 << 20 } else { budget.min(4 << 20) };
        Self { workers: Arc::clone(workers), medium, block, budget, inflated }
    }
}
