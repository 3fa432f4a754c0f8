//! Records that have left a pipeline's root as a run, and go to the host one at a time.

use super::element::{Element, Recipe};

#[derive(Default)]
pub struct Rest {
    /// Last first. There is at most one, unless they come from a saved state.
    runs: Vec<Element>,
    /// How many records of the first run have gone.
    taken: usize,
}

impl Rest {
    pub fn restored(mut runs: Vec<Element>) -> Self {
        runs.reverse();
        Self { runs, taken: 0 }
    }

    #[inline]
    pub fn next_record(&mut self) -> Option<&[u8]> {
        let Element::Records(run) = self.runs.last()? else { return None };
        // The last is left to `take`, so that a run is never empty.
        if self.taken + 1 >= run.count() {
            return None;
        }
        self.taken += 1;
        run.get((self.taken + 3).min(run.count() - 1)).prefetch(256);
        Some(run.get(self.taken - 1).bytes())
    }

    /// What is left of the first run.
    pub fn take(&mut self) -> Option<Element> {
        let (mut run, taken) = (self.runs.pop(), std::mem::take(&mut self.taken));
        if taken > 0 {
            Element::take_from(&mut run, taken);
        }
        run
    }

    /// Returns the end of what [`Rest::take`] or the root gave.
    pub fn put_back(&mut self, run: Option<Element>) {
        self.runs.extend(run);
    }

    pub fn recipes(&self) -> Vec<Recipe> {
        let mut copy = Self { runs: self.runs.clone(), taken: self.taken };
        std::iter::from_fn(|| copy.take()).map(|run| run.recipe()).collect()
    }
}
