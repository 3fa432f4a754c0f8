//! One pass over a plan.

use std::sync::Arc;
use std::time::Duration;

use super::build::{Context, Tuning};
use super::element::Element;
use super::plan::{Cursor, Node, Plan};
use super::saved::{self, Restorer, Start, document};
use super::stage::{Input, Pull};
use super::stages::Range;
use super::state::Since;
use super::undelivered::Undelivered;
use crate::Result;
use crate::buffer::PoolLease;
use crate::process::lock;
use crate::records::{Access, Files, Index, Inflation, Skipped};
use crate::runtime::{Host, Meter, Owner, Reading, Workers, guarded};

/// The longest run that is taken from the root at once. What is left of one goes into a saved state, which would then
/// suit no other rank.
fn longest_run(root: &Cursor) -> usize {
    let is_share = root.outside_caches().iter().any(|cursor| matches!(*cursor.node, Node::Distribute { .. }));
    if is_share { 1 } else { 256 }
}

pub struct Stats {
    pub stages: Vec<Reading>,
    /// The CPU time of the threads that only choose and order elements.
    pub ordering: Duration,
    pub waited: Duration,
}

pub struct Pipeline {
    context: Context,
    root: Input,
    longest_run: usize,
    undelivered: Undelivered,
    /// The position, once the stages are gone.
    closed_at: Option<Result<String>>,
    skipped: Vec<Skipped>,
    /// The time that the host has spent in asking for elements.
    waited: Meter,
    // After `root`, so that the stages have let go of their tasks when the threads are waited for.
    workers: Owner,
    _pool: PoolLease,
}

impl Pipeline {
    /// Starts at the beginning, or where [`Pipeline::save`] left off. No thread starts until an element is asked for.
    pub fn new(plan: &Plan, epoch: u64, tuning: Tuning, state: Option<&str>, host: &dyn Host) -> Result<Self> {
        Self::keyed(plan, epoch, 0, tuning, state, host)
    }

    /// As [`Pipeline::new`], for one that runs inside another. Each `key` gives the elements other random numbers.
    pub fn keyed(
        plan: &Plan,
        epoch: u64,
        key: u64,
        tuning: Tuning,
        state: Option<&str>,
        host: &dyn Host,
    ) -> Result<Self> {
        let workers = Workers::new(tuning.threads);
        let context = Context::root(Cursor::keyed(plan, key), epoch, Arc::clone(&workers), tuning.group_bytes);
        let root = guarded(|| match state {
            None => context.build(Start::FRESH),
            Some(state) => context.build(Restorer::new(document::from_json(state)?, host).start(&context.cursor)?),
        })?;
        let (longest_run, _pool) = (longest_run(&context.cursor), PoolLease::take());
        let (undelivered, closed_at, skipped, waited) = Default::default();
        Ok(Self { context, root, longest_run, undelivered, closed_at, skipped, waited, workers, _pool })
    }

    /// The next record, if it is at hand. A loop over bare records tries this first, as it passes no stage.
    #[inline]
    pub fn record_at_hand(&mut self) -> Option<&[u8]> {
        self.undelivered.next_record()
    }

    /// The next element. Every error but an interruption is final.
    pub fn next(&mut self, host: &dyn Host) -> Result<Option<Element>> {
        let mut run = self.next_run(host)?;
        let first = Element::take_from(&mut run, 1);
        self.undelivered.put_back(run);
        Ok(first)
    }

    /// Makes `element` the next again, where the host could not take it.
    pub fn put_back(&mut self, element: Element) {
        let after = self.undelivered.take();
        self.undelivered.put_back(after);
        self.undelivered.put_back(Some(element));
    }

    /// As [`Pipeline::next`], but consecutive records may come as one run.
    pub fn next_run(&mut self, host: &dyn Host) -> Result<Option<Element>> {
        match self.undelivered.take() {
            None => {
                let mut pull = Pull { host, skipped: &mut self.skipped };
                self.waited.time(|| guarded(|| self.root.next(&mut pull, self.longest_run)))
            }
            held => Ok(held),
        }
    }

    /// How many elements are left. This uses them up.
    pub fn count(&mut self, host: &dyn Host) -> Result<u64> {
        let mut total = std::iter::from_fn(|| self.undelivered.take()).map(|run| run.count() as u64).sum();
        loop {
            host.poll()?;
            match guarded(|| self.root.skip(&mut Pull { host, skipped: &mut self.skipped }, u64::MAX))? {
                0 => return Ok(total),
                count => total += count,
            }
        }
    }

    pub fn stats(&self) -> Stats {
        Stats {
            stages: self.context.meter.readings(),
            ordering: self.workers.ordering.busy(),
            waited: self.waited.busy(),
        }
    }

    /// What has been passed over since the last call.
    #[inline]
    pub fn take_skipped(&mut self) -> Vec<Skipped> {
        std::mem::take(&mut self.skipped)
    }

    /// The position after the last element delivered, as JSON.
    pub fn save(&self) -> Result<String> {
        self.closed_at.clone().unwrap_or_else(|| {
            let state = self.root.save().then(Since::PutBack(self.undelivered.recipes()));
            saved::dump(&state, &self.context.cursor, &lock(&self.context.first_inners))
        })
    }

    /// Ends the threads and closes the files. The position can still be saved.
    pub fn close(&mut self) {
        self.workers.stop();
        self.closed_at = Some(self.save());
        self.undelivered = Undelivered::default();
        self.root = Input::new(Range::new(0, 0, 0, Default::default()));
        lock(&self.context.first_inners).clear();
        self.workers.join();
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.workers.stop();
    }
}

/// Finds every record of some files.
pub fn build_index(files: &Files, inflation: Inflation, threads: usize, host: &dyn Host) -> Result<Index> {
    Index::build(files, inflation, threads, host, |files, show| {
        let plan = Arc::new(Node::Files { files: Arc::new(files), cycle: 1, access: Access::Positions });
        let mut pipeline = Pipeline::new(&plan, 0, Tuning::for_threads(threads), None, host)?;
        while let Some(Element::Records(records)) = pipeline.next_run(host)? {
            show(&records);
        }
        Ok(pipeline.take_skipped())
    })
}
