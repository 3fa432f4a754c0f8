//! Records that have left a pipeline's root as a run, and go to the host one at a time.

use super::element::Element;
use super::recipe::Recipe;
use crate::prefetch::prefetch;
use crate::records::{Data, Records};

/// The bytes that are brought into cache, counted from the start of the record that is handed over.
const PREFETCHED: std::ops::Range<usize> = 1024..1280;

#[derive(Default)]
pub struct Undelivered {
    /// Last first. There is at most one, unless the host has put an element back.
    runs: Vec<Element>,
    /// How many records of the first run have gone.
    taken: usize,
}

impl Undelivered {
    #[inline]
    pub fn next_record(&mut self) -> Option<&[u8]> {
        let Element::Records(Records { data: Data::Shared { chunk, frames }, .. }) = self.runs.last()? else {
            return None;
        };
        // The last is left to `take`, so that a run is never empty.
        if self.taken + 1 >= frames.len() {
            return None;
        }
        let frame = chunk.frames[frames.start as usize + self.taken];
        self.taken += 1;
        let bytes = &chunk.buffer[frame.start..];
        // Another core read these bytes, and short records are too few lines for the CPU to follow by itself.
        bytes.get(PREFETCHED).inspect(|later| prefetch(*later));
        Some(&bytes[..frame.len])
    }

    /// What is left of the first run.
    pub fn take(&mut self) -> Option<Element> {
        let (mut run, taken) = (self.runs.pop(), std::mem::take(&mut self.taken));
        if taken > 0 {
            Element::take_from(&mut run, taken);
        }
        run
    }

    /// Returns the end of what [`Undelivered::take`] or the root gave.
    pub fn put_back(&mut self, run: Option<Element>) {
        self.runs.extend(run);
    }

    pub fn recipes(&self) -> Vec<Recipe> {
        let mut copy = Self { runs: self.runs.clone(), taken: self.taken };
        Element::recipes(Vec::from_iter(std::iter::from_fn(|| copy.take())).iter())
    }
}
