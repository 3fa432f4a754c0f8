//! Pulls the input of some work that is done ahead, and gives it to the workers in groups.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rayon_core::ThreadPool;

use crate::pipeline::element::Element;
use crate::pipeline::event::Event;
use crate::pipeline::packing;
use crate::pipeline::recipe::Recipe;
use crate::pipeline::stage::{Input, Pull};
use crate::pipeline::state::State;
use crate::pipeline::work::{Job, Work};
use crate::process::{lock, thread_time};
use crate::records::Skipped;
use crate::runtime::{Host, Lane, Meter, Monitor, Task, Workers, guarded};
use crate::{Error, ErrorKind, Result};

/// Groups start small, for a quick first result, and grow until waking a thread for one is cheap in comparison.
const FIRST_GROUP_BYTES: usize = 256 << 10;
/// The more scattered records are read together, the closer they lie.
const GATHER_BYTES: usize = 16 << 20;
/// The most that may be in flight for each thread, unless that is less than two groups.
const BYTES_PER_THREAD: usize = 24 << 20;
/// Copies are made to wait in a buffer, so few should wait before it too.
const COPY_BYTES_PER_THREAD: usize = 8 << 20;
/// From this size on, a third of the usual group is enough to copy, since each of its records will be much work.
const LARGE_RECORD: usize = 8 << 10;
const LONGEST_RUN: usize = 4096;
/// What a reference to a record costs.
const RECORD_BYTES: usize = 128;
/// Work that takes this long is worth a group of its own, however few bytes it has.
const GROUP_TIME: Duration = Duration::from_millis(10);

/// A state of the input, and the input's progress at that time.
pub type Checkpoint = (State, u64);

/// Work below has dropped `count` elements before the one of this `number`, from 0, that it gave. The count
/// wraps to -1 for the part of a batch that comes before a fault, since that batch is not used up.
pub struct Dropped {
    pub number: u64,
    pub count: u64,
}

pub struct Group {
    pub task: Task<Vec<Event>>,
    bytes: usize,
    /// Whether it is a full group of small elements, for which waking a thread is a noticeable cost.
    pub lingers: bool,
    pub skipped: Vec<Skipped>,
    /// The input's state after this group.
    pub checkpoint: Option<Checkpoint>,
    pub dropped: Vec<Dropped>,
    /// How the input ended after this group, if it did.
    pub end: Option<Result<()>>,
}

#[derive(Default)]
pub struct Queue {
    pub groups: VecDeque<Group>,
    pub closed: bool,
}

impl Queue {
    pub fn has_result(&self) -> bool {
        self.groups.front().is_some_and(|group| group.task.is_done())
    }
}

/// How much may be in flight.
#[derive(Clone, Copy)]
pub struct Limit {
    groups: usize,
    bytes: usize,
    /// A feed that has filled the queue sleeps until this many groups have left it.
    refill: usize,
}

impl Limit {
    pub fn of(work: &Work, threads: usize) -> Self {
        let groups = |groups| Self { groups, bytes: usize::MAX, refill: 1 };
        match *work {
            Work::Hold { count } => groups(count),
            Work::Call { threads, .. } => groups(2 * threads),
            Work::Gather { .. } => groups(threads),
            Work::Copy => Self { groups: 2 * threads + 1, bytes: COPY_BYTES_PER_THREAD * threads, refill: threads },
            Work::Check { .. } | Work::Parse { .. } | Work::Compute(_) | Work::Pack { .. } => {
                Self { groups: 3 * threads + 2, bytes: BYTES_PER_THREAD * threads, refill: 2 * threads }
            }
        }
    }

    pub fn wants_refill(self, queue: &Queue) -> bool {
        queue.groups.len() + self.refill <= self.groups && self.has_room(queue)
    }

    /// The last of the groups that a feed would replace together. Enough follow it to keep the workers busy.
    pub fn last_to_refill(self, queue: &Queue) -> Option<&Group> {
        queue.groups.iter().take(self.refill.min(queue.groups.len().div_ceil(2))).next_back()
    }

    pub fn has_room(self, queue: &Queue) -> bool {
        let bytes = queue.groups.iter().fold(0, |sum, group| group.bytes.saturating_add(sum));
        queue.groups.len() < self.groups && (bytes < self.bytes || queue.groups.len() < 2)
    }
}

/// Pulls the input and submits its groups.
pub struct Feed {
    input: Input,
    job: Job,
    group_bytes: usize,
    /// How many elements have been pulled, and the input's progress after the last.
    pulled: u64,
    progress: u64,
    dropped: Vec<Dropped>,
    pub workers: Arc<Workers>,
    meter: Arc<Meter>,
    /// What the consumer has finished with. Freeing it takes some time for each record, so a worker does that.
    pub spent: Arc<Mutex<Vec<Recipe>>>,
    paired: bool,
    /// For the host's functions, which may block.
    own_pool: Option<Arc<ThreadPool>>,
    elements: Vec<Element>,
    bytes: usize,
    /// What each of the last elements added to that.
    bytes_each: usize,
    /// When the group is full.
    enough: usize,
    skipped: Vec<Skipped>,
    /// Records still to pull before a checkpoint costs little in comparison.
    until_checkpoint: usize,
    groups_until_checkpoint: usize,
}

impl Feed {
    pub fn new(
        input: Input,
        job: Job,
        workers: &Arc<Workers>,
        meter: &Arc<Meter>,
        paired: bool,
        group_bytes: usize,
    ) -> Self {
        // Packing is so quick that the consumer would spend too much of its time on waking.
        let group_bytes = group_bytes.saturating_mul(if matches!(*job.work, Work::Pack { .. }) { 2 } else { 1 });
        Self {
            progress: input.progress(),
            input,
            job,
            group_bytes,
            pulled: 0,
            dropped: Vec::new(),
            workers: Arc::clone(workers),
            meter: Arc::clone(meter),
            spent: Arc::default(),
            paired,
            own_pool: None,
            elements: Vec::new(),
            bytes: 0,
            bytes_each: usize::MAX,
            enough: FIRST_GROUP_BYTES.min(group_bytes),
            skipped: Vec::new(),
            until_checkpoint: 0,
            groups_until_checkpoint: 0,
        }
    }

    pub fn next_group(&mut self, host: &dyn Host) -> Result<Group> {
        let mut end = None;
        while self.bytes < self.enough && end.is_none() {
            let bytes_each = match &*self.job.work {
                Work::Call { .. } => usize::MAX,
                // A run of rows may decode to far more than it holds.
                Work::Compute(compute) => compute.runner.expected_bytes(1).max(self.bytes_each),
                _ => self.bytes_each,
            };
            let most = (self.enough - self.bytes).div_ceil(bytes_each.max(1)).min(LONGEST_RUN);
            match self.input.next(&mut Pull { host, skipped: &mut self.skipped }, most) {
                Ok(Some(element)) => self.add(element),
                Ok(None) => end = Some(Ok(())),
                Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
                Err(error) => end = Some(Err(error)),
            }
        }
        self.enough = match &*self.job.work {
            Work::Gather { .. } => GATHER_BYTES.min(4 * self.enough),
            _ => self.group_bytes.min(2 * self.enough),
        };
        let checkpoint = self.checkpoint(matches!(end, Some(Ok(()))));
        let lingers = self.elements.len() > 1 && self.bytes >= self.group_bytes;
        let (elements, work, workers) =
            (std::mem::take(&mut self.elements), self.job.clone(), Arc::clone(&self.workers));
        let run = if self.paired { Job::run_around_holes } else { Job::run };
        let (meter, spent) = (Arc::clone(&self.meter), std::mem::take(&mut *lock(&self.spent)));
        let job = move || {
            drop(spent);
            Ok(meter.time(|| run(&work, elements, Some(&workers))))
        };
        let task = match (&*self.job.work, &self.own_pool) {
            (Work::Hold { .. }, _) => Task::done(job()),
            (Work::Call { .. }, Some(pool)) => Task::spawn(pool, job),
            (Work::Call { threads, .. }, None) => {
                Task::spawn(self.own_pool.insert(self.workers.new_pool(*threads)?), job)
            }
            _ => self.workers.spawn(Lane::Compute, job),
        };
        Ok(Group {
            task,
            bytes: std::mem::take(&mut self.bytes),
            lingers,
            skipped: std::mem::take(&mut self.skipped),
            checkpoint,
            dropped: std::mem::take(&mut self.dropped),
            end,
        })
    }

    /// One for after this group, if it is due.
    fn checkpoint(&mut self, has_ended: bool) -> Option<Checkpoint> {
        self.groups_until_checkpoint = self.groups_until_checkpoint.saturating_sub(1);
        if self.until_checkpoint + self.groups_until_checkpoint > 0 && !has_ended {
            return None;
        }
        let state = self.input.save();
        self.until_checkpoint = state.weight();
        // Copies go to a shuffle buffer, whose own checkpoints are far apart.
        if matches!(*self.job.work, Work::Copy) {
            self.until_checkpoint *= State::rarity_in_bulk(self.bytes_each);
            self.groups_until_checkpoint = 16;
        }
        Some((state, self.input.progress()))
    }

    fn add(&mut self, element: Element) {
        let (count, before) = (element.count() as u64, std::mem::replace(&mut self.progress, self.input.progress()));
        if let dropped @ 1.. = self.progress.wrapping_sub(before).wrapping_sub(count) {
            self.dropped.push(Dropped { number: self.pulled, count: dropped });
        }
        self.pulled += count;
        let (records, stored) = element.size();
        let (expected, alone) = match &*self.job.work {
            Work::Parse { parser, .. } | Work::Check { parser: Some(parser), .. } => {
                (parser.expected_bytes(records, stored), false)
            }
            Work::Compute(compute) => {
                let time = compute.runner.expected_time(records * (self.elements.len() + 1));
                (compute.runner.expected_bytes(records), count == 1 && time > GROUP_TIME)
            }
            Work::Pack { .. } => (packing::expected_bytes(&element), false),
            Work::Copy if stored / LARGE_RECORD >= records => (2 * stored, false),
            Work::Check { .. } | Work::Gather { .. } | Work::Copy => (0, false),
            Work::Call { .. } | Work::Hold { .. } => (0, true),
        };
        let bytes = stored.saturating_add(records * RECORD_BYTES).saturating_add(expected);
        (self.bytes, self.bytes_each) = (self.bytes.saturating_add(bytes), bytes / count as usize);
        if alone || self.workers.reads_pipe.load(Ordering::Relaxed) {
            self.bytes = self.bytes.max(self.enough);
        }
        self.until_checkpoint = self.until_checkpoint.saturating_sub(records);
        self.elements.push(element);
    }

    pub fn run(mut self, queue: &Monitor<Queue>, limit: Limit) {
        let (workers, mut counted) = (Arc::clone(&self.workers), Duration::ZERO);
        loop {
            if !limit.has_room(&lock(&queue.state)) {
                queue.wait_for(Duration::MAX, |queue| queue.closed || limit.wants_refill(queue));
            }
            if lock(&queue.state).closed {
                return;
            }
            let group = guarded(|| self.next_group(&*workers)).unwrap_or_else(Group::failed);
            // A prefetch's thread runs the host's functions, which have meters of their own.
            if !matches!(*self.job.work, Work::Hold { .. }) {
                let before = std::mem::replace(&mut counted, thread_time());
                workers.ordering.spend(counted.saturating_sub(before));
            }
            let ended = group.end.as_ref().is_some_and(|end| !is_interruption(end));
            queue.update(|queue| queue.groups.extend((!queue.closed).then_some(group)));
            if ended {
                return;
            }
        }
    }
}

fn is_interruption(end: &Result<()>) -> bool {
    end.as_ref().is_err_and(|error| error.kind == ErrorKind::Interrupted)
}

impl Group {
    /// One that a function of the host's has raised on the feed's own thread. The input goes on after it.
    pub fn take_interruption(&mut self) -> Result<()> {
        self.end.take_if(|end| is_interruption(end)).unwrap_or(Ok(()))
    }

    fn failed(error: Error) -> Self {
        Self {
            task: Task::done(Ok(Vec::new())),
            bytes: 0,
            lingers: false,
            skipped: Vec::new(),
            checkpoint: None,
            dropped: Vec::new(),
            end: Some(Err(error)),
        }
    }
}
