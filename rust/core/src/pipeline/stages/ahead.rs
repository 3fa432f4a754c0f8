//! Gives groups of elements to the workers before they are asked for, and takes the results back in order.
//!
//! The input runs ahead of what has been delivered, so its own state is of no use for saving. Instead, groups carry a
//! checkpoint of the input now and then, and the state is the last checkpoint delivered and a count since.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rayon_core::ThreadPool;

use super::{Element, Input, Pull, Resume, Stage, State};
use crate::pipeline::plan::{Context, Plan, Site};
use crate::pipeline::stage::{Host, Skipped};
use crate::pipeline::work::{Event, Work};
use crate::pipeline::workers::{Lane, Monitor, Task, Workers, guarded};
use crate::process::lock;
use crate::{Error, ErrorKind, Result};

/// Groups start small, for a quick first result, and grow until waking a thread for one is cheap in comparison.
const FIRST_GROUP_BYTES: usize = 256 << 10;
const GROUP_BYTES: usize = 3 << 20;
/// The more scattered records are read together, the closer they lie.
const GATHER_BYTES: usize = 16 << 20;
/// The most that may be in flight for each thread, unless that is less than two groups.
const BYTES_PER_THREAD: usize = 48 << 20;
/// What a reference to a record costs.
const RECORD_BYTES: usize = 128;
/// The longest that a finished group waits for the next.
const LINGER: Duration = Duration::from_millis(2);

struct Group {
    task: Task<Vec<Event>>,
    bytes: usize,
    /// Whether it is a full group of small elements, for which waking a thread is a noticeable cost.
    lingers: bool,
    skipped: Vec<Skipped>,
    /// The input's state after this group.
    checkpoint: Option<State>,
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
            Work::Check { .. } | Work::Parse { .. } => {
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
    site: Arc<Site>,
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
            let most = if matches!(self.site.work(), Work::Call { .. }) { 1 } else { 1024 };
            match self.input.next(&mut Pull { host, skipped: &mut self.skipped }, most) {
                Ok(Some(element)) => self.add(element),
                Ok(None) => end = Some(Ok(())),
                Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
                Err(error) => end = Some(Err(error)),
            }
        }
        self.enough = match self.site.work() {
            Work::Gather { .. } => GATHER_BYTES.min(4 * self.enough),
            _ => GROUP_BYTES.min(2 * self.enough),
        };
        let checkpoint = (self.until_checkpoint == 0).then(|| self.input.save());
        self.until_checkpoint += checkpoint.as_ref().map_or(0, State::weight);
        let lingers = self.elements.len() > 1 && self.bytes >= GROUP_BYTES;
        let (elements, site, workers) =
            (std::mem::take(&mut self.elements), Arc::clone(&self.site), Arc::clone(&self.workers));
        let run = if self.paired { Site::run_around_holes } else { Site::run };
        let job = move || Ok(run(&site, elements, Some(&workers)));
        let task = match (self.site.work(), &self.own_pool) {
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
            end,
        })
    }

    fn add(&mut self, element: Element) {
        let (records, stored) = element.size();
        let (expected, alone) = match self.site.work() {
            Work::Parse { parser, .. } | Work::Check { parser: Some(parser), .. } => {
                (parser.expected_bytes(records, stored), false)
            }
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
            end: Some(Err(error)),
        }
    }
}

pub struct Ahead {
    /// Absent once it has ended, or has moved to its own thread.
    feed: Option<Feed>,
    background: bool,
    paired: bool,
    limit: Limit,
    queue: Arc<Monitor<Queue>>,
    /// The group whose results are awaited.
    awaited: Option<Group>,
    events: VecDeque<Event>,
    /// The checkpoint that holds once `events` are all delivered.
    upcoming: Option<State>,
    checkpoint: State,
    since: u64,
}

impl Ahead {
    pub fn new(mut input: Input, context: &Context, node: &Plan, background: bool, from: &Resume<'_>) -> Result<Self> {
        let (mut left, mut pull) = (from.number(0), Pull { host: from.host, skipped: &mut Vec::new() });
        while left > 0 {
            left -= Some(input.skip(&mut pull, left)?)
                .filter(|&count| count > 0)
                .ok_or_else(crate::pipeline::saved::mismatch)?;
        }
        let (site, workers, checkpoint) = (context.site(node), Arc::clone(&context.workers), input.save());
        let limit = Limit::of(site.work(), workers.threads.div_ceil(context.width));
        let (own_pool, elements, bytes, skipped, until_checkpoint) = Default::default();
        let feed = Some(Feed {
            input,
            site,
            workers,
            paired: context.paired,
            own_pool,
            elements,
            bytes,
            enough: FIRST_GROUP_BYTES,
            skipped,
            until_checkpoint,
        });
        let (queue, awaited, events, upcoming, since) = Default::default();
        Ok(Self {
            feed,
            background,
            paired: context.paired,
            limit,
            queue,
            awaited,
            events,
            upcoming,
            checkpoint,
            since,
        })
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
        self.since += count as u64;
        if let Some(checkpoint) = self.upcoming.take_if(|_| self.events.is_empty()) {
            (self.checkpoint, self.since) = (checkpoint, 0);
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
                        return Ok(Some(Element::Hole));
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
        State { inputs: vec![self.checkpoint.clone()], ..State::of(&[self.since], []) }
    }
}

impl Drop for Ahead {
    fn drop(&mut self) {
        drop(self.queue.update(|queue| std::mem::replace(queue, Queue { groups: VecDeque::new(), closed: true })));
    }
}
