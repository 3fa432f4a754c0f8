//! Gives groups of elements to the workers before they are asked for, and takes the results back in order.
//!
//! The input runs ahead of what has been delivered, so its own state is of no use for saving. Instead, groups carry a
//! checkpoint of the input now and then, and the state is the last checkpoint delivered and a count since.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::feed::{Checkpoint, Dropped, Feed, Group, Limit, Queue};
use crate::Result;
use crate::pipeline::element::Element;
use crate::pipeline::event::Event;
use crate::pipeline::parsed::Parsed;
use crate::pipeline::recipe::Recipe;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{Since, State};
use crate::pipeline::work::Job;
use crate::prefetch::prefetch;
use crate::process::lock;
use crate::runtime::{Host, Meter, Monitor, Workers};

/// How many elements before its turn a value is fetched.
const LEAD: usize = 6;
/// A group seldom has more.
const MOST_BATCHES: usize = 16;
/// The longest that a finished group waits for later ones.
const LINGER: Duration = Duration::from_millis(4);

#[derive(Clone, Copy)]
pub struct Pace {
    /// This stage's share of the workers.
    pub threads: usize,
    pub group_bytes: usize,
    /// Whether a thread of its own pulls the input.
    pub background: bool,
    pub feeds_work: bool,
}

pub struct Ahead {
    /// Absent once it has ended, or has moved to its own thread.
    feed: Option<Feed>,
    background: bool,
    feeds_work: bool,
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
    /// The recipes of the batches of this group and of the one before, which outlive those so that a worker frees them.
    delivering: [Vec<Recipe>; 2],
    spent: Arc<Mutex<Vec<Recipe>>>,
}

impl Ahead {
    pub fn new(input: Input, job: Job, workers: &Arc<Workers>, meter: &Arc<Meter>, paired: bool, pace: Pace) -> Self {
        let (Pace { threads, group_bytes, background, feeds_work }, progress) = (pace, input.progress());
        let (limit, checkpoint) = (Limit::of(&job.work, threads), (input.save(), progress));
        let hole = if let Event::Failed(error) = job.hole() { Err(error) } else { Ok(Element::Hole) };
        let feed = Feed::new(input, job, workers, meter, paired, group_bytes);
        let (queue, awaited, events, upcoming, used, dropped, delivering) = Default::default();
        Self {
            spent: Arc::clone(&feed.spent),
            delivering,
            feed: Some(feed),
            background,
            feeds_work,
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
        self.awaited.as_mut().map_or(Ok(()), Group::take_interruption)?;
        let events = self.awaited.as_ref().map(|group| group.task.wait(pull.host)).transpose()?;
        if let (Some(events), Some(mut group)) = (events, self.awaited.take()) {
            pull.skipped.append(&mut group.skipped);
            self.dropped.extend(group.dropped);
            self.delivering.swap(0, 1);
            lock(&self.spent).append(&mut self.delivering[0]);
            (self.events, self.upcoming) = (events.into(), group.checkpoint);
            self.prefetch_batches();
            self.events.extend(group.end.map(|end| end.map_or_else(Event::Failed, |()| Event::End)));
        }
        Ok(())
    }

    /// A worker has made them, so they lie in another core's cache. The waits for that overlap only if they come together.
    fn prefetch_batches(&self) {
        let made = self.events.iter().take(MOST_BATCHES).map_while(|event| match event {
            Event::Element(element @ Element::Derived { value, recipe }) => Some((element, value, recipe)),
            _ => None,
        });
        for (_, value, recipe) in made.clone() {
            prefetch(&**value);
            if let Recipe::Derived(step) = recipe {
                prefetch(&**step);
            }
        }
        made.filter_map(|(element, ..)| element.parsed()).for_each(Parsed::prefetch);
    }

    /// If the awaited group means a sleep, sleeps for some after it too, so that one waking serves all.
    fn linger(&self, host: &dyn Host) -> Result<()> {
        if !self.awaited.as_ref().is_some_and(|group| group.lingers && !group.task.is_done()) {
            return Ok(());
        }
        let later = self.limit.last_to_refill(&lock(&self.queue.state)).map(|group| group.task.clone());
        later.map_or(Ok(()), |later| later.wait_briefly(host, LINGER))
    }

    fn delivered(&mut self, count: usize) {
        self.used += count as u64;
        self.progress = self.progress.wrapping_add(count as u64);
        while self.dropped.front().is_some_and(|dropped| dropped.number < self.used) {
            self.progress = self.progress.wrapping_add(self.dropped.pop_front().map_or(0, |dropped| dropped.count));
        }
        if let Some(checkpoint) = self.upcoming.take_if(|_| self.events.is_empty()) {
            let (old, _) = std::mem::replace(&mut self.checkpoint, checkpoint);
            old.give_up_recipes(&mut lock(&self.spent));
        }
    }
}

impl Stage for Ahead {
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        loop {
            match self.events.pop_front() {
                None => self.take_group(pull)?,
                Some(Event::Element(element)) => {
                    // A worker has made it, so its values lie in another core's cache.
                    if let Some(Event::Element(Element::Derived { value, .. })) = self.events.get(LEAD) {
                        prefetch(&**value);
                    }
                    let mut rest = Some(element);
                    let element = Element::take_from(&mut rest, most);
                    rest.into_iter().for_each(|rest| self.events.push_front(Event::Element(rest)));
                    self.delivered(element.as_ref().map_or(0, Element::count));
                    if let Some(Element::Derived { recipe, .. }) = &element
                        && recipe.is_of_list()
                    {
                        self.delivering[0].push(recipe.clone());
                    }
                    return Ok(element);
                }
                Some(Event::Sifted(run, mut used)) => {
                    // Work above counts what was dropped between two elements, and cannot look inside a run.
                    let mut rest = Some(run);
                    let element = Element::take_from(&mut rest, if self.feeds_work { 1 } else { most });
                    let count: u32 = used.drain(..element.as_ref().map_or(0, Element::count)).sum();
                    if let Some(rest) = rest {
                        self.events.push_front(Event::Sifted(rest, used));
                    }
                    self.delivered(count as usize);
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
                Some(Event::End) => {
                    // The last checkpoint holds nothing, and so makes the state that closing saves cheap.
                    if let Some(last) = self.upcoming.take_if(|(_, progress)| *progress == self.progress) {
                        self.checkpoint = last;
                    }
                    return Ok(None);
                }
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
