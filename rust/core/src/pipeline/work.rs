//! What is done to elements, as opposed to what chooses and orders them.

use std::sync::Arc;

use super::compute::{Compute, Gives};
use super::element::Element;
use super::event::{Event, is_bad_data};
use super::packable::{Packable, Packables};
use super::packing;
use super::parsed::{Foreign, Parsed};
use super::recipe::{Producer, Recipe, unpaired};
use crate::parse::{Outcome, Parser};
use crate::records::{Records, find, load, parse, rows};
use crate::runtime::Workers;
use crate::{Error, ErrorKind, Result};

/// How many records are checked together. A bad one costs at most this many again.
const CHECK_RECORDS: usize = 64;
/// Copying a page costs less than a system call, and the system reads whole pages anyway.
const GATHER_GAP: u64 = 4 << 10;

/// The host's function of one element.
pub type Function = Box<dyn Fn(&Element) -> Result<Reply> + Send + Sync>;

pub enum Reply {
    Value(Foreign),
    /// A value that is to be packed.
    Lists(Packable),
    Keep,
    Drop,
    End,
}

/// With `skip`, an element that fails is reported and dropped.
pub enum Work {
    /// Reads and checks records. A parser measures them for bucketing and, with `skip`, tries them out.
    Check { parser: Option<Arc<Parser>>, skip: bool },
    /// Reads and checks small, scattered records, so many at a time that neighbours can share a read.
    Gather { skip: bool },
    /// Gives each record its own bytes, for a shuffle buffer to keep.
    Copy,
    /// Parses each batch, or each record. With `whole`, the records before a fault make no batch.
    Parse { parser: Arc<Parser>, label: Foreign, skip: bool, whole: bool },
    /// Runs a graph.
    Compute(Compute),
    /// Fills each packed row, or each batch of them.
    Pack { skip: bool },
    /// Calls the host, on this many threads if done ahead.
    Call { function: Function, role: Role, skip: bool, threads: usize },
    /// Nothing but holding this many elements ready.
    Hold { count: usize },
}

/// What a function of the host's does to its elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Makes a new element of each.
    Map,
    /// Chooses among them.
    Filter,
    /// Keeps each unless it fails.
    Check,
}

/// Some work, in its place.
#[derive(Clone)]
pub struct Job {
    pub work: Arc<Work>,
    pub producer: Arc<Producer>,
}

impl Work {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Check { .. } | Self::Gather { .. } => "read and check",
            Self::Copy => "copy records",
            Self::Parse { .. } => "parse",
            Self::Compute(_) => "compiled functions",
            Self::Pack { .. } => "fill packed rows",
            Self::Call { .. } => "python",
            Self::Hold { .. } => "prefetch",
        }
    }
}

impl Job {
    /// Whether its results are other elements than its inputs.
    pub fn makes_values(&self) -> bool {
        match &*self.work {
            Work::Compute(compute) => !matches!(compute.gives, Gives::Records { .. }),
            other => matches!(other, Work::Parse { .. } | Work::Pack { .. } | Work::Call { role: Role::Map, .. }),
        }
    }

    /// Does the work on `elements`, up to the first that fails.
    pub fn run(&self, elements: Vec<Element>, workers: Option<&Workers>) -> Vec<Event> {
        let mut elements = Element::spelled_out(elements);
        // One that is not found is looked for again when it is loaded, and reported then.
        let _ = find(elements.iter_mut().flat_map(Element::records_mut), workers);
        let mut events = Vec::new();
        let mut emit = |event: Event| {
            let go_on = !event.is_final();
            events.push(event);
            go_on
        };
        match &*self.work {
            Work::Check { parser, skip } => {
                Check { parser: parser.as_deref(), skip: *skip, workers }.run(elements, 0, &mut emit)
            }
            Work::Gather { skip } => Check { parser: None, skip: *skip, workers }.run(elements, GATHER_GAP, &mut emit),
            Work::Copy => Element::loose(elements).is_none_or(|run| emit(Event::Element(run))),
            Work::Parse { parser, .. } if parser.is_single() => {
                let mut records =
                    load_ahead(elements, 0, workers).into_iter().map(Element::Records).flat_map(Element::singles);
                records.all(|record| self.parse(record, workers, &mut emit))
            }
            Work::Parse { .. } => elements.into_iter().all(|batch| self.parse(batch, workers, &mut emit)),
            Work::Compute(compute) => {
                let done = compute.run(elements, &self.producer, workers, &mut events);
                done.map_err(|error| events.push(Event::Failed(error))).is_ok()
            }
            Work::Pack { skip } => elements.into_iter().all(|row| match packing::fill(&row) {
                Ok(value) => emit(Event::Element(Element::derived(&self.producer, row.recipe(), value))),
                Err(error) => emit(Event::rejection(&row.recipe(), error, *skip)),
            }),
            Work::Call { .. } | Work::Hold { .. } => elements.iter().all(|element| emit(self.call(element))),
        };
        events
    }

    /// The place of an element that was lost here or earlier. Whether a filter would have kept it cannot be told.
    pub fn hole(&self) -> Event {
        let filters = match &*self.work {
            Work::Compute(compute) => compute.runner.program.filters(),
            other => matches!(other, Work::Call { role: Role::Filter, .. }),
        };
        match filters {
            true => Event::Failed(unpaired(Error::data_loss("an element was lost in or before a filter"))),
            false => Event::Element(Element::Hole),
        }
    }

    /// As [`Job::run`], but a hole, or a batch that has one, gives a hole.
    pub fn run_around_holes(&self, elements: Vec<Element>, workers: Option<&Workers>) -> Vec<Event> {
        let (mut events, mut rest) = (Vec::new(), elements.into_iter().peekable());
        while rest.peek().is_some() && !events.last().is_some_and(Event::is_final) {
            match rest.next_if(Element::has_hole) {
                Some(_) => events.push(self.hole()),
                None => {
                    let whole = std::iter::from_fn(|| rest.next_if(|element| !element.has_hole()));
                    events.extend(self.run(whole.collect(), workers));
                }
            }
        }
        events
    }

    pub fn call(&self, element: &Element) -> Event {
        let Work::Call { function, skip, .. } = &*self.work else { return Event::Element(element.clone()) };
        match function(element) {
            Ok(Reply::Value(value)) => Event::Element(Element::derived(&self.producer, element.recipe(), value)),
            Ok(Reply::Lists(lists)) => Packables::new(lists, vec![Recipe::derived(&self.producer, element.recipe())])
                .map_or_else(Event::Failed, |run| Event::Element(Element::Packables(run))),
            Ok(Reply::Keep) => Event::Element(element.clone()),
            Ok(Reply::Drop) => Event::Dropped(None),
            Ok(Reply::End) => Event::End,
            Err(error) => {
                let skip = *skip && error.kind != ErrorKind::Interrupted;
                Event::rejection(&element.recipe(), error, skip)
            }
        }
    }

    fn parse(&self, element: Element, workers: Option<&Workers>, emit: &mut impl FnMut(Event) -> bool) -> bool {
        let Work::Parse { parser, label, skip, whole } = &*self.work else { return false };
        let recipe = element.recipe();
        let parsed = |values| Element::derived(&self.producer, recipe.clone(), Arc::new(Parsed::new(label, values)));
        let mut records = match element {
            Element::List(items) => items.into_iter().filter_map(into_records).collect(),
            element => Vec::from_iter(into_records(element)),
        };
        let mut fault = match parse(parser, &mut records, workers) {
            Ok(values) => return emit(Event::Element(parsed(values))),
            Err(fault) => fault,
        };
        // Columns are filled one after another, so the fault may not be the first. Try the rows before it.
        records =
            records.into_iter().flat_map(|run| Element::Records(run).singles()).filter_map(into_records).collect();
        loop {
            let Some(row) = fault.row.or(parser.is_single().then_some(0)) else {
                return emit(Event::Failed(fault.error));
            };
            let bad = records[row].clone();
            records.truncate(row);
            match (row > 0).then(|| parse(parser, &mut records, workers)) {
                Some(Err(earlier)) => fault = earlier,
                good => {
                    if let Some(Ok(values)) = good.filter(|_| !whole) {
                        emit(Event::Partial(parsed(values)));
                    }
                    return emit(rejection(&bad, fault.error, *skip && parser.is_single()));
                }
            }
        }
    }
}

fn into_records(element: Element) -> Option<Records> {
    if let Element::Records(records) = element { Some(records) } else { None }
}

pub fn rejection(record: &Records, error: Error, skip: bool) -> Event {
    let skip = skip && is_bad_data(&error);
    Event::rejection(&Element::Records(record.clone()).recipe(), error, skip)
}

/// Loads single records together, which saves reads. One that fails is loaded again in its turn, and reported then.
fn load_ahead(elements: Vec<Element>, gap: u64, workers: Option<&Workers>) -> Vec<Records> {
    let mut records: Vec<_> = elements.into_iter().filter_map(into_records).collect();
    let _ = load(&mut records, gap, workers);
    records
}

struct Check<'a> {
    parser: Option<&'a Parser>,
    skip: bool,
    workers: Option<&'a Workers>,
}

impl Check<'_> {
    fn run(&self, elements: Vec<Element>, gap: u64, emit: &mut impl FnMut(Event) -> bool) -> bool {
        let records = load_ahead(elements, gap, self.workers);
        let done = self.parser.is_none() && records.iter().all(Records::is_loaded);
        if done && records.iter().all(|run| run.count() == 1) {
            return Element::picked(records).is_none_or(|run| emit(Event::Element(run)));
        }
        let mut runs = records.into_iter().map(Element::Records);
        if done {
            return runs.all(|run| emit(Event::Element(run)));
        }
        let mut records: Vec<_> = runs.flat_map(Element::singles).filter_map(into_records).collect();
        // Decoded records are tried alone, since their shapes need not agree, and keep their images for the batch.
        let decodes = self.skip && self.parser.is_some_and(Parser::decodes);
        records.iter_mut().filter(|_| decodes).for_each(|record| record.memo = Some(Arc::default()));
        records.chunks_mut(if decodes { 1 } else { CHECK_RECORDS }).all(|records| self.sort_out(records, emit))
    }

    fn sort_out(&self, records: &mut [Records], emit: &mut impl FnMut(Event) -> bool) -> bool {
        if records.is_empty() {
            return true;
        }
        match self.attempt(records) {
            Ok(()) => records.iter().all(|record| emit(Event::Element(Element::Records(record.clone())))),
            Err(fault) if records.len() == 1 => emit(rejection(&records[0], fault.error, self.skip)),
            Err(fault) => {
                let (before, rest) = records.split_at_mut(fault.row.unwrap_or(records.len() / 2));
                let (suspect, after) = rest.split_at_mut(1);
                [before, suspect, after].into_iter().all(|part| self.sort_out(part, emit))
            }
        }
    }

    fn attempt(&self, records: &mut [Records]) -> Outcome<()> {
        load(records, 0, self.workers)?;
        let Some(parser) = self.parser else { return Ok(()) };
        let rows = rows(records);
        if self.skip {
            parser.parse(&rows)?;
        }
        let lengths = parser.bucket_lengths(&rows)?;
        records
            .iter_mut()
            .zip(lengths)
            .for_each(|(record, length)| record.length = length.try_into().unwrap_or(u32::MAX));
        Ok(())
    }
}
