//! Makes the stages of a plan, fresh or from a saved state.

use std::sync::{Arc, Mutex};

use super::element::Element;
use super::parts::Parts;
use super::plan::{Cursor, Node};
use super::recipe::unpaired;
use super::saved::{FirstInner, Start};
use super::stage::{Input, Pull};
use super::stages::{self, Order};
use super::state::{self, Since, mismatch};
use super::work::Work;
use crate::Result;
use crate::process::lock;
use crate::random::mix;
use crate::records::{Access, Early, Files, Index, Table, Window};
use crate::runtime::{Meter, Workers};

/// What sets only the speed.
#[derive(Clone, Copy)]
pub struct Tuning {
    pub threads: usize,
    /// Waking a thread costs about as much as parsing a small batch, while larger groups fall out of cache.
    pub group_bytes: usize,
}

impl Tuning {
    pub fn for_threads(threads: usize) -> Self {
        Self { threads, group_bytes: 3 << 20 }
    }
}

/// What a stage is made in.
#[derive(Clone)]
pub struct Context {
    pub cursor: Cursor,
    pub meter: Arc<Meter>,
    workers: Arc<Workers>,
    group_bytes: usize,
    epoch: u64,
    /// How many readers share the memory for reading ahead.
    width: usize,
    /// Whether an element that is skipped leaves a hole.
    paired: bool,
    /// Whether the stage above is work.
    feeds_work: bool,
    pub first_inners: Arc<Mutex<Vec<FirstInner>>>,
}

impl Context {
    pub fn root(cursor: Cursor, epoch: u64, workers: Arc<Workers>, group_bytes: usize) -> Self {
        let (meter, first_inners) = Default::default();
        Self { cursor, meter, workers, group_bytes, epoch, width: 1, paired: false, feeds_work: false, first_inners }
    }

    /// The context of each input. That of a `repeat` is for its first pass.
    pub fn inputs(&self) -> Vec<Self> {
        let context = |(number, cursor): (usize, Cursor)| {
            let input = Self { cursor, meter: self.meter.input(number), feeds_work: false, ..self.clone() };
            match &*self.cursor.node {
                Node::Zip { paired, .. } => Self { paired: paired[number], ..input },
                Node::Sample { inputs, .. } => input.shared_by(inputs.len()),
                // Always the first epoch, so that the contents do not depend on which pass happens to fill the cache.
                Node::Cache { .. } => Self { epoch: 0, ..input },
                Node::Repeat { count, .. } => {
                    let passes = if *count == u64::MAX { (1 << 32) + 1 } else { *count };
                    Self { epoch: self.epoch.wrapping_mul(passes), ..input }
                }
                _ => input,
            }
        };
        self.cursor.inputs().into_iter().enumerate().map(context).collect()
    }

    pub fn input(&self) -> Result<Self> {
        self.inputs().into_iter().next().ok_or_else(mismatch)
    }

    /// The context of one pass of a `repeat`, which is an epoch of its own, or of one input of a `concatenate`.
    pub fn pass(&self, pass: u64) -> Result<Self> {
        match *self.cursor.node {
            Node::Repeat { .. } => self.input().map(|first| Self { epoch: first.epoch.wrapping_add(pass), ..first }),
            _ => self.inputs().into_iter().nth(pass as usize).ok_or_else(mismatch),
        }
    }

    /// The context of the plan that this interleave makes of `element`.
    pub fn open(&self, element: &Element) -> Result<Self> {
        let Node::Interleave { cycle, .. } = *self.cursor.node else { return Err(mismatch()) };
        let is_ours = |first: &FirstInner| Arc::ptr_eq(&first.interleave, &self.cursor.node);
        let is_first = self.cursor.producer.scope.depth == 0 && !lock(&self.first_inners).iter().any(is_ours);
        let (cursor, description) = self.cursor.open(element, is_first)?;
        if is_first {
            let (interleave, element) = (Arc::clone(&self.cursor.node), element.recipe());
            lock(&self.first_inners).push(FirstInner { interleave, element, description });
        }
        Ok(Self { cursor, meter: self.meter.input(1), feeds_work: false, ..self.shared_by(cycle) })
    }

    /// For each of `count` inputs that run side by side.
    fn shared_by(&self, count: usize) -> Self {
        Self { width: self.width.saturating_mul(count.max(1)), ..self.clone() }
    }

    /// The key of a stage's random stream.
    fn key(&self, seed: u64, reshuffle: bool) -> u64 {
        mix(seed, if reshuffle { self.epoch } else { 0 })
    }

    pub fn build(&self, start: Start<'_>) -> Result<Input> {
        self.meter.owner.get_or_init(|| (self.cursor.node.kind(), Arc::as_ptr(&self.cursor.node).addr()));
        Ok(self.stage(start)?.metered(&self.meter))
    }

    fn stage(&self, start: Start<'_>) -> Result<Input> {
        if let Some(job) = self.cursor.job() {
            // Work has no state, so `start` is that of the stage below.
            let input = Self { feeds_work: true, ..self.input()? }.build(start)?;
            return Ok(match *self.cursor.node {
                Node::Ahead { background, .. } => {
                    let (threads, group_bytes) = (self.workers.threads.div_ceil(self.width), self.group_bytes);
                    let pace = stages::Pace { threads, group_bytes, background, feeds_work: self.feeds_work };
                    Input::new(stages::Ahead::new(input, job, &self.workers, &self.meter, self.paired, pace))
                }
                _ => Input::new(stages::Map::new(input, job, self.paired, &self.meter)),
            });
        }
        catch_up(self.ordering(start)?, &self.cursor, start)
    }

    fn ordering(&self, start: Start<'_>) -> Result<Input> {
        use stages::*;
        let input = || self.input()?.build(start.input(0)?);
        let inputs = || -> Result<Vec<_>> {
            self.inputs().iter().enumerate().map(|(number, input)| input.build(start.input(number)?)).collect()
        };
        let held = || start.held(&self.cursor.input()?);
        let salt = self.cursor.producer.scope.salt;
        Ok(match &*self.cursor.node {
            Node::Range { count } => Input::new(Range::new(0, *count, mix(salt, self.epoch), start.position()?)),
            Node::Epoch => Input::new(Range::new(self.epoch, 1, salt, start.position()?)),
            Node::Rows { whole, count } => {
                let (whole, producer) = (Arc::clone(whole), Arc::clone(&self.cursor.producer));
                let all = Parts { whole, rows: 0..*count, producer, stamp: mix(salt, self.epoch) };
                Input::new(Rows::new(all, start.position()?))
            }
            Node::Files { files, cycle, access } => self.files(files, *cycle, *access, start)?,
            Node::Indexed { index, order, checked } => self.indexed(index, *order, *checked, start)?,
            Node::Slice { skip, block, period, take, .. } => {
                Input::new(Slice::new(input()?, *skip, *block, *period, *take, start.position()?))
            }
            Node::Counted { count, .. } => Input::new(Counted::new(input()?, *count, start.position()?)),
            Node::Repeat { count, patience, .. } => self.sequence(*count, *patience, start)?,
            Node::Concatenate { inputs } => self.sequence(inputs.len() as u64, 0, start)?,
            Node::Shuffle { input: below, size, seed, reshuffle } => {
                let in_bulk =
                    !self.paired && matches!(&**below, Node::Ahead { work, .. } if matches!(**work, Work::Copy));
                let key = self.key(*seed, *reshuffle);
                Input::new(Shuffle::new(input()?, *size, key, in_bulk, start.position()?, held()?))
            }
            Node::Batch { size, drop_remainder, .. } => {
                Input::new(Batch::new(input()?, *size, *drop_remainder, start.position()?, held()?))
            }
            Node::Bucket { classify, drop_remainder, .. } => {
                Input::new(Bucket::new(input()?, Arc::clone(classify), *drop_remainder, start.position()?, held()?))
            }
            Node::Pack { fitting, .. } => Input::new(Pack::new(input()?, *fitting, start.position()?, held()?)?),
            Node::Interleave { cycle, block, .. } => {
                let context = self.clone();
                let open = move |element: &Element, start: Start<'_>| context.open(element)?.build(start);
                interleave(
                    input()?,
                    held()?,
                    open,
                    Turns { cycle: *cycle, block: *block, early: Early::default() },
                    start,
                )?
            }
            Node::Distribute { block, rank, world, remainder, tell, .. } => {
                let share = Share { rank: *rank, world: *world, remainder: *remainder, tell: *tell };
                match *block {
                    1 => Input::new(Distribute::new(input()?, share, start.position()?, held()?.pop())),
                    block => Input::new(Deal::new(input()?, share, block, start.position()?)),
                }
            }
            Node::Cache { store, .. } => {
                let store = store.upgrade().unwrap_or_default();
                let input = store.get().is_none().then(|| self.input()?.build(Start::FRESH)).transpose()?;
                let stamp = self.epoch.wrapping_add(self.cursor.producer.key);
                Input::new(Cache::new(input, store, stamp, start.position()?, start.host())?)
            }
            Node::Zip { .. } => {
                let held = start.held_of_each(&self.cursor.inputs())?;
                Input::new(Zip::new(inputs()?, self.paired, start.position()?, held))
            }
            Node::Sample { weights, seed, reshuffle, stop_on_empty, .. } => {
                let key = self.key(*seed, *reshuffle);
                Input::new(Sample::new(inputs()?, weights, key, *stop_on_empty, start.position()?))
            }
            Node::Map { .. } | Node::Ahead { .. } => return Err(mismatch()),
        })
    }

    fn sequence(&self, count: u64, patience: u32, start: Start<'_>) -> Result<Input> {
        let (position, context): (state::Sequence, _) = (start.position()?, self.clone());
        let current = (position.pass < count).then(|| self.pass(position.pass)?.build(start.input(0)?)).transpose()?;
        let open = Box::new(move |pass| context.pass(pass)?.build(Start::FRESH));
        Ok(Input::new(stages::Sequence::new(open, count, patience, position, current)))
    }

    /// All the files of a source, `cycle` at a time.
    fn files(&self, files: &Files, cycle: usize, access: Access, start: Start<'_>) -> Result<Input> {
        let context = self.shared_by(cycle.min(files.storages.len()));
        let early = Early::new(&files.storages, self.workers.threads, context.width, cycle);
        each_file(files.storages.len(), cycle, early, start, move |number, start| {
            let member = context.cursor.member(number)?;
            let window = Window::new(&context.workers, &context.meter, context.width, member.storage.medium());
            Ok(Input::new(stages::File::new(member, context.epoch, window, access, context.paired, start.position()?)))
        })
    }

    fn indexed(&self, index: &Arc<Index>, order: Order, checked: bool, start: Start<'_>) -> Result<Input> {
        if let Some(gap) = index.skipped.first().filter(|_| self.paired) {
            return Err(unpaired(gap.error.clone()));
        }
        let members = (0..index.files.storages.len()).map(|number| self.cursor.member(number));
        let table = Arc::new(Table::of(index, members.collect::<Result<_>>()?));
        let (epoch, checked) = (self.epoch, checked && !self.paired);
        let part = move |ids, reports, start: Start<'_>| {
            Ok(stages::Indexed::new(&table, epoch, ids, reports, start.position()?).checked(checked))
        };
        match order {
            Order::Files { cycle: cycle @ 2.. } => {
                let starts = index.starts().to_vec();
                each_file(starts.len() - 1, cycle, Early::default(), start, move |number, start| {
                    part(stages::Ids::consecutive(starts[number]..starts[number + 1]), number == 0, start)
                })
            }
            Order::Files { .. } => part(stages::Ids::consecutive(0..index.total()), true, start),
            Order::Dealt { ranks } => part(stages::Ids::dealt(index.total(), ranks), true, start),
            Order::Shuffled { seed, block, reshuffle } => {
                part(stages::Ids::shuffled(index.total(), block, self.key(seed, reshuffle)), true, start)
            }
        }
    }
}

/// Does to a restored stage what happened to its output after its position was taken.
fn catch_up(mut input: Input, cursor: &Cursor, start: Start<'_>) -> Result<Input> {
    for since in start.since(cursor)? {
        match since {
            Since::Passed(count) => {
                input.pass_over(&mut Pull { host: start.host(), skipped: &mut Vec::new() }, count)?
            }
            Since::PutBack(elements) => elements.into_iter().rev().for_each(|element| input.put_back(element)),
        }
    }
    Ok(input)
}

fn interleave(
    input: Input,
    held: Vec<Element>,
    open: impl Fn(&Element, Start<'_>) -> Result<Input> + Send + 'static,
    turns: stages::Turns,
    start: Start<'_>,
) -> Result<Input> {
    let reopen = |(element, number): (&Element, usize)| Ok((element.recipe(), open(element, start.input(number)?)?));
    let children = held.iter().zip(1..).map(reopen).collect::<Result<_>>()?;
    let open = Box::new(move |element: &Element| open(element, Start::FRESH));
    Ok(Input::new(stages::Interleave::new(input, open, turns, start.position()?, children)))
}

fn each_file(
    count: usize,
    cycle: usize,
    early: Early,
    start: Start<'_>,
    open: impl Fn(usize, Start<'_>) -> Result<Input> + Send + 'static,
) -> Result<Input> {
    let numbers = Cursor::root(&Arc::new(Node::Range { count: count as u64 }));
    let input = Input::new(stages::Range::new(0, count as u64, 0, start.input(0)?.position()?));
    let open = move |element: &Element, start: Start<'_>| match element {
        Element::Number { value, .. } if *value < count as u64 => open(*value as usize, start),
        _ => Err(mismatch()),
    };
    let turns = stages::Turns { cycle: cycle.min(count).max(1), block: 1, early };
    interleave(catch_up(input, &numbers, start.input(0)?)?, start.held(&numbers)?, open, turns, start)
}
