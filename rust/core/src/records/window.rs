//! How far files are read ahead.

use std::sync::Arc;

use crate::runtime::{Meter, Workers};
use crate::source::{Medium, Storage};

/// What is on its way from remote files: enough for some dozen connections.
const REMOTE_BYTES: usize = 320 << 20;

/// Up to this size, a remote file is fetched whole.
pub const SMALL_REMOTE_FILE: u64 = 4 << 20;
/// From this size on, one file keeps the workers busy, unless it is compressed.
const LARGE_FILE: u64 = 1 << 20;
/// The most remote files that are opened before their turn.
const MOST_EARLY: usize = 64;

/// What is done to files before their turn, without which small ones would leave the workers idle.
#[derive(Clone, Copy, Default)]
pub struct Early {
    /// How many are opened now. It grows to `most`, so that a look at the first records takes few requests.
    pub files: usize,
    most: usize,
    /// The bytes to read ahead across the ends of files, so that no connection stands idle between two of them.
    pub bytes: Option<usize>,
}

impl Early {
    /// For `cycle` of `width` readers that run side by side.
    pub fn new(storages: &[Arc<dyn Storage>], threads: usize, width: usize, cycle: usize) -> Self {
        let medium = storages.iter().map(|storage| storage.medium()).find(|&medium| medium != Medium::Disk);
        let seen = if medium.is_some() { MOST_EARLY } else { 1 };
        let size = storages.iter().take(seen).filter_map(|storage| storage.size_hint()).max();
        let (at_first, most) = match (medium.unwrap_or(Medium::Disk), size) {
            (Medium::Disk, Some(LARGE_FILE..)) => (usize::MAX, (threads - 1).clamp(1, 8)),
            (Medium::Disk, _) => (usize::MAX, 2 * threads + 2),
            // Such a file is fetched as it opens.
            (Medium::Remote, Some(size @ ..=SMALL_REMOTE_FILE)) => {
                (if size < LARGE_FILE { 1 } else { 8 }, (REMOTE_BYTES / (size as usize).max(1)).min(MOST_EARLY))
            }
            // Opening takes two round trips, so it runs well ahead of the reads.
            (Medium::Remote, Some(size)) => (8, (4 * REMOTE_BYTES / size as usize).clamp(1, MOST_EARLY)),
            (Medium::Remote, None) => (1, 2),
            // Its bytes would be lost if they were not used.
            (Medium::Pipe, _) => (0, 0),
        };
        let most = most.div_ceil(width.div_ceil(cycle));
        Self { files: most.min(at_first), most, bytes: (medium == Some(Medium::Remote)).then(|| REMOTE_BYTES / width) }
    }

    pub fn grow(&mut self) {
        self.files = (4 * self.files).min(self.most);
    }
}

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
    /// Whether the readers that run side by side are too few to use all threads.
    pub has_spare_threads: bool,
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
        let has_spare_threads = width < workers.threads;
        Self {
            workers: Arc::clone(workers),
            meter: Arc::clone(meter),
            medium,
            block,
            budget,
            inflated,
            has_spare_threads,
        }
    }

    /// For the content of a compressed file. A range is longer than the way between two access points, or the threads
    /// would wait for each other.
    pub fn widened(self) -> Self {
        let block = (4 * self.block).min(2 << 20);
        Self { block, budget: (2 * self.budget).min(32 << 20).max(block).max(self.budget), ..self }
    }
}
