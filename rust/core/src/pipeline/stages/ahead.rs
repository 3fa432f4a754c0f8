//! Gives groups of elements to the workers before they are asked for, and takes the results back in order.
//!
//! The input runs ahead of what has been delivered, so its own state is of no use for saving. Instead, groups carry a
//! checkpoint of the input now and then, and the state is the last checkpoint delivered and a count since.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rayon_core::ThreadPool;

use crate::pipeline::element::Element;
use crate::pipeline::event::Event;
use crate::pipeline::packing;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{Since, State};
use crate::pipeline::work::{Job, Work};
use crate::process::lock;
use crate::records::Skipped;
use crate::runtime::{Host, Lane, Monitor, Task, Workers, guarded};
use crate::{Error, ErrorKind, Result};

/// Groups start small, for a quick first result, and grow until waking a thread for one is cheap in comparison.
const FIRST_GROUP_BYTES: usize = 256 << 10;
/// The more scattered records are read together, the closer they lie.
const GATHER_BYTES: usize = 16 << 20;
/// The most that may be in flight for each thread, unless that is less than two groups.
const BYTES_PER_THREAD: usize = 24 << 20;
/// What a reference to a record costs.
const RECORD_BYTES: usize = 128;
/// Work that takes this long is worth a group of its own, however few bytes it has.
const GROUP_TIME: Duration = Duration::from_millis(10);
/// The longest that a finished group waits for the next.
const LINGER: Duration = Duration::from_millis(2);

#[derive(Clone, Copy)]
pub struct Pace {
    /// This stage's share of the workers.
    pub threads: usize,
    pub group_bytes: usize,
    /// Whether a thread of its own pulls the input.
    pub background: bool,
}

/// A state of the input, and the input's progress at that time.
type Checkpoint = (State, u64);

/// Work below has dropped `count` elements before the one of this `number`, from 0, that it gave. The count
/// wraps to -1 for the part of a batch that comes before a fault, since that batch is not used up.
struct Dropped {
    number: u64,
    count: u64,
}

struct Group {
    task: Task<Vec<Event>>,
    bytes: usize,
    /// Whether it is a full group of small elements, for which waking a thread is a noticeable cost.
    lingers: bool,
    skipped: Vec<Skipped>,
    /// The input's state after this group.
    checkpoint: Option<Checkpoint>,
    dropped: Vec<Dropped>,
    /// How the input ended after this group, if it did.
    end: Option<Result<()>>,
}

#[derive(Default)]
struct Queue {
    groups: VecDeque<Group>,
    closed: bool,
}

impl Queue {
    fn has_result(&self) -> bool {
        self.groups.front().is_some_and(|group| group.task.is_done())
    }
}

/// How much may be in flight.
#[derive(Clone, Copy)]
struct Limit {
    groups: usize,
    bytes: usize,
    /// A feed that has filled the queue sleeps until this many groups have left it.
    refill: usize,
}

impl Limit {
    fn of(work: &Work, threads: usize) -> Self {
        let groups = |groups| Self { groups, bytes: usize::MAX, refill: 1 };
        match *work {
            Work::Hold { count } => groups(count),
            Work::Call { threads, .. } => groups(2 * threads),
            Work::Gather { .. } => groups(threads),
            Work::Check { .. } | Work::Parse { .. } | Work::Compute(_) | Work::Pack { .. } => {
                Self { groups: 3 * threads + 2, bytes: BYTES_PER_THREAD * threads, refill: threads + 1 }
            }
        }
    }

    fn wants_refill(self, queue: &Queue) -> bool {
        queue.groups.len() + self.refill <= self.groups && self.has_room(queue)
    }

    fn has_room(self, queue: &Queue) -> bool {
        let bytes = queue.groups.iter().fold(0, |sum, group| group.bytes.saturating_add(sum));
        queue.groups.len() < self.groups && (bytes < self.bytes || queue.groups.len() < 2)
    }
}

/// Pulls the input and submits its groups.
struct Feed {
    input: Input,
    job: Job,
    group_bytes: usize,
    /// How many elements have been pulled, and the input's progress after the last.
    pulled: u64,
    progress: u64,
    dropped: Vec<Dropped>,
    workers: Arc<Workers>,
    paired: bool,
    /// For the host's functions, which may block.
    own_pool: Option<Arc<ThreadPool>>,
    elements: Vec<Element>,
    bytes: usize,
    /// When the group is full.
    enough: usize,
    skipped: Vec<Skipped>,
    /// Records still to pull before a checkpoint costs little in comparison.
    until_checkpoint: usize,
}

impl Feed {
    fn next_group(&mut self, host: &dyn Host) -> Result<Group> {
        let mut end = None;
        while self.bytes < self.enough && end.is_none() {
            let most = match &*self.job.work {
                Work::Call { .. } => 1,
                // A run of rows may decode to far more than it holds.
                Work::Compute(compute) => (self.enough / compute.runner.expected_bytes(1).max(1)).clamp(1, 1024),
                _ => 1024,
            };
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
        let checkpoint = (self.until_checkpoint == 0).then(|| (self.input.save(), self.input.progress()));
        self.until_checkpoint += checkpoint.as_ref().map_or(0, |(state, _)| state.weight());
        let lingers = self.elements.len() > 1 && self.bytes >= self.group_bytes;
        let (elements, work, workers) =
            (std::mem::take(&mut self.elements), self.job.clone(), Arc::clone(&self.workers));
        let run = if self.paired { Job::run_around_holes } else { Job::run };
        let job = move || Ok(run(&work, elements, Some(&workers)));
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
            Work::Check { .. } | Work::Gather { .. } => (0, false),
            Work::Call { .. } | Work::Hold { .. } => (0, true),
        };
        self.bytes = self.bytes.saturating_add(stored + records * RECORD_BYTES).saturating_add(expected);
        if alone || self.workers.reads_pipe.load(Ordering::Relaxed) {
            self.bytes = self.bytes.max(self.enough);
        }
        self.until_checkpoint = self.until_checkpoint.saturating_sub(records);
        self.elements.push(element);
    }

    fn run(mut self, queue: &Monitor<Queue>, limit: Limit) {
        let workers = Arc::clone(&self.workers);
        loop {
            if !limit.has_room(&lock(&queue.state)) {
                queue.wait_for(Duration::MAX, |queue| queue.closed || limit.wants_refill(queue));
            }
            if lock(&queue.state).closed {
                return;
            }
            let group = guarded(|| self.next_group(&*workers)).unwrap_or_else(Group::failed);
            let ended = group.end.is_some();
            queue.update(|queue| queue.groups.extend((!queue.closed).then_some(group)));
            if ended {
                return;
            }
        }
    }
}

impl Group {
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

pub struct Ahead {
    /// Absent once it has ended, or has moved to its own thread.
    feed: Option<Feed>,
    background: bool,
    paired: bool,
    /// What stands for an element that is skipped here.
    hole: Result<Element>,
    limit: Limit,
    queue: Arc<Monitor<Queue>>,
    /// The group whose results are awaited.
    awaited: Option<Group>,
    events: VecDeque<Event>,
    /// The checkpoint that holds once `events` are all delivered.
    upcoming: Option<Checkpoint>,
    checkpoint: Checkpoint,
    /// How many of the input's elements have been used up, and the input's progress after the last of those.
    used: u64,
    progress: u64,
    dropped: VecDeque<Dropped>,
}

impl Ahead {
    pub fn new(input: Input, job: Job, workers: &Arc<Workers>, paired: bool, pace: Pace) -> Self {
        let (Pace { threads, group_bytes, background }, progress) = (pace, input.progress());
        let (limit, checkpoint) = (Limit::of(&job.work, threads), (input.save(), progress));
        let hole = if let Event::Failed(error) = job.hole() { Err(error) } else { Ok(Element::Hole) };
        let (own_pool, elements, bytes, skipped, until_checkpoint, pulled, dropped) = Default::default();
        let (workers, enough) = (Arc::clone(workers), FIRST_GROUP_BYTES.min(group_bytes));
        let feed = Some(Feed {
            input,
            job,
            group_bytes,
            pulled,
            progress,
            dropped,
            workers,
            paired,
            own_pool,
            elements,
            bytes,
            enough,
            skipped,
            until_checkpoint,
        });
        let (queue, awaited, events, upcoming, used, dropped) = Default::default();
        Self {
            feed,
            background,
            paired,
            hole,
            limit,
            queue,
            awaited,
            events,
            upcoming,
            checkpoint,
            used,
            progress,
            dropped,
        }
    }

    fn top_up(&mut self, host: &dyn Host) -> Result<()> {
        if let Some(feed) = self.feed.take_if(|_| self.background) {
            let (workers, queue, limit) = (Arc::clone(&feed.workers), Arc::clone(&self.queue), self.limit);
            workers.thread("order", move || feed.run(&queue, limit))?;
        }
        // Beyond the first two groups, pulling more must not hold up a result that is ready.
        let wanted = |queue: &Queue, added: usize| self.limit.has_room(queue) && (added < 2 || !queue.has_result());
        let mut added = 0;
        while let Some(feed) = self.feed.as_mut().filter(|_| wanted(&lock(&self.queue.state), added)) {
            let group = feed.next_group(host)?;
            self.feed.take_if(|_| group.end.is_some());
            lock(&self.queue.state).groups.push_back(group);
            added += 1;
        }
        Ok(())
    }

    fn take_group(&mut self, pull: &mut Pull<'_>) -> Result<()> {
        while self.awaited.is_none() {
            // An input that keeps us waiting, as a pipe may, must not hold back a result that is ready.
            match self.top_up(pull.host) {
                Err(error) if error.is_end_of_turn() && lock(&self.queue.state).has_result() => {}
                result => result?,
            }
            self.queue.wait(pull.host, |queue| !queue.groups.is_empty())?;
            self.awaited = lock(&self.queue.state).groups.pop_front();
            if self.limit.wants_refill(&lock(&self.queue.state)) {
                self.queue.wake();
            }
            self.linger(pull.host)?;
        }
        let events = self.awaited.as_ref().map(|group| group.task.wait(pull.host)).transpose()?;
        if let (Some(events), Some(mut group)) = (events, self.awaited.take()) {
            pull.skipped.append(&mut group.skipped);
            self.dropped.extend(group.dropped);
            (self.events, self.upcoming) = (events.into(), group.checkpoint);
            self.events.extend(group.end.map(|end| end.map_or_else(Event::Failed, |()| Event::End)));
        }
        Ok(())
    }

    /// If the awaited group means a sleep, sleeps for the one after it too, so that one waking serves both.
    fn linger(&self, host: &dyn Host) -> Result<()> {
        if !self.awaited.as_ref().is_some_and(|group| group.lingers && !group.task.is_done()) {
            return Ok(());
        }
        let next = lock(&self.queue.state).groups.front().map(|group| group.task.clone());
        next.map_or(Ok(()), |next| next.wait_briefly(host, LINGER))
    }

    fn delivered(&mut self, count: usize) {
        self.used += count as u64;
        self.progress = self.progress.wrapping_add(count as u64);
        while self.dropped.front().is_some_and(|dropped| dropped.number < self.used) {
            self.progress = self.progress.wrapping_add(self.dropped.pop_front().map_or(0, |dropped| dropped.count));
        }
        if let Some(checkpoint) = self.upcoming.take_if(|_| self.events.is_empty()) {
            self.checkpoint = checkpoint;
        }
    }
}

impl Stage for Ahead {
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        loop {
            match self.events.pop_front() {
                None => self.take_group(pull)?,
                Some(Event::Element(element)) => {
                    let mut rest = Some(element);
                    let element = Element::take_from(&mut rest, most);
                    rest.into_iter().for_each(|rest| self.events.push_front(Event::Element(rest)));
                    self.delivered(element.as_ref().map_or(0, Element::count));
                    return Ok(element);
                }
                Some(Event::Partial(element)) => return Ok(Some(element)),
                Some(Event::Dropped(skipped)) => {
                    self.delivered(1);
                    let leaves_hole = skipped.is_some() && self.paired;
                    pull.skipped.extend(skipped);
                    if leaves_hole {
                        return self.hole.clone().map(Some);
                    }
                }
                Some(Event::Failed(error)) => {
                    self.events.push_front(Event::Failed(error.clone()));
                    return Err(error);
                }
                Some(Event::End) => return Ok(None),
            }
        }
    }

    fn save(&self) -> State {
        let (state, progress) = &self.checkpoint;
        state.clone().then(Since::Passed(self.progress.wrapping_sub(*progress)))
    }

    fn progress(&self) -> Option<u64> {
        Some(self.progress)
    }
}

impl Drop for Ahead {
    fn drop(&mut self) {
        drop(self.queue.update(|queue| std::mem::replace(queue, Queue { groups: VecDeque::new(), closed: true })));
    }
}
