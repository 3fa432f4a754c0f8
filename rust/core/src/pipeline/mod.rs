//! Runs a [`Plan`]: a tree of stages, each of which pulls elements from its inputs.
//!
//! Stages that choose and order elements run on one thread, so order never depends on timing. They pass references to
//! records, not their bytes. Reading, checksumming and parsing are tasks for [`workers`], taken back in the order in
//! which they were given out.

mod copies;
mod element;
mod load;
mod parse;
mod plan;
mod read;
mod records;
mod rest;
mod saved;
mod stage;
mod stages;
mod work;
mod workers;

use std::sync::Arc;

pub use element::{Element, Foreign, Recipe};
pub use plan::{Access, Classify, Expand, Files, Function, Node, Order, Plan, Remainder, Reply};
pub use read::{Index, Table};
pub use records::Records;
pub use stage::{Host, Skipped};
pub use stages::CacheStore;
pub use work::{Parsed, Role, Work};
pub use workers::guarded;

use self::plan::Context;
use self::rest::Rest;
use self::stage::{Input, Pull, Resume};
use self::workers::Workers;
use crate::Result;
use crate::buffer::PoolLease;

/// The longest run that is taken from the root at once.
const RUN_RECORDS: usize = 256;

/// One pass over a plan.
pub struct Pipeline {
    plan: Plan,
    root: Input,
    rest: Rest,
    /// The position, once the stages are gone.
    closed_at: Option<Result<String>>,
    skipped: Vec<Skipped>,
    // After `root`, so that the stages have let go of their tasks when the threads are waited for.
    workers: workers::Owner,
    _pool: PoolLease,
}

impl Pipeline {
    /// Starts at the beginning, or where [`Pipeline::save`] left off. No thread starts until an element is asked for.
    pub fn new(plan: &Plan, epoch: u64, threads: usize, state: Option<&str>, host: &dyn Host) -> Result<Self> {
        let workers = Workers::new(threads);
        let context = Context::root(plan, epoch, Arc::clone(&workers));
        let (root, rest) = guarded(|| {
            let (state, rest) = state.map(|state| saved::load(state, &context, host)).transpose()?.unzip();
            Ok((context.build(plan, Resume::new(state, host))?, Rest::restored(rest.unwrap_or_default())))
        })?;
        let (plan, _pool) = (Arc::clone(plan), PoolLease::take());
        Ok(Self { plan, root, rest, closed_at: None, skipped: Vec::new(), workers, _pool })
    }

    /// The next record, if it is at hand. A loop over bare records tries this first, as it passes no stage.
    #[inline]
    pub fn record_at_hand(&mut self) -> Option<&[u8]> {
        self.rest.next_record()
    }

    /// The next element. Every error but an interruption is final.
    pub fn next(&mut self, host: &dyn Host) -> Result<Option<Element>> {
        let mut run = self.next_run(host)?;
        let first = Element::take_from(&mut run, 1);
        self.rest.put_back(run);
        Ok(first)
    }

    /// Makes `element` the next again, where the host could not take it.
    pub fn put_back(&mut self, element: Element) {
        let after = self.rest.take();
        self.rest.put_back(after);
        self.rest.put_back(Some(element));
    }

    /// As [`Pipeline::next`], but consecutive records may come as one run.
    pub fn next_run(&mut self, host: &dyn Host) -> Result<Option<Element>> {
        match self.rest.take() {
            None => guarded(|| self.root.next(&mut Pull { host, skipped: &mut self.skipped }, RUN_RECORDS)),
            held => Ok(held),
        }
    }

    /// How many elements are left. This uses them up.
    pub fn count(&mut self, host: &dyn Host) -> Result<u64> {
        let mut total = std::iter::from_fn(|| self.rest.take()).map(|run| run.count() as u64).sum();
        loop {
            host.poll()?;
            match guarded(|| self.root.skip(&mut Pull { host, skipped: &mut self.skipped }, u64::MAX))? {
                0 => return Ok(total),
                count => total += count,
            }
        }
    }

    /// What has been passed over since the last call.
    #[inline]
    pub fn take_skipped(&mut self) -> Vec<Skipped> {
        std::mem::take(&mut self.skipped)
    }

    /// The position after the last element delivered, as JSON.
    pub fn save(&self) -> Result<String> {
        self.closed_at.clone().unwrap_or_else(|| saved::dump(&self.root.save(), &self.rest.recipes(), &self.plan))
    }

    /// Ends the threads and closes the files. The position can still be saved.
    pub fn close(&mut self) {
        self.workers.stop();
        self.closed_at = Some(self.save());
        self.rest = Rest::default();
        self.root = Input::new(stages::Range::new(0, 0, &Resume::fresh()));
        self.workers.join();
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.workers.stop();
    }
}

#[cfg(test)]
mod tests;
