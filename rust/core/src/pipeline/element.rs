//! What flows between stages.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::packable::{Packables, Row};
use super::parsed::{Foreign, Parsed};
use super::parts::Parts;
use super::recipe::{Producer, Recipe, unpaired};
use crate::prefetch::prefetch;
use crate::process::PerProcess;
use crate::random::{apart, mix};
use crate::records::{COPIED_TOGETHER, Data, Picked, Records};
use crate::stock::{Depot, Stock};
use crate::{Error, Result};

#[derive(Clone)]
pub enum Element {
    Records(Records),
    /// A run of two or more records, as are those of `Loose`. Work is given them one by one.
    Picked(Picked),
    Loose(Loose),
    /// One that is taken by itself comes as `Derived`, unless it is of a value of the host's.
    Parts(Parts),
    Packables(Packables),
    /// One that is still to be filled.
    Row(Row),
    /// `stamp` tells one pass over a range from another.
    Number {
        value: u64,
        stamp: u64,
    },
    /// A batch, or one element from each of several inputs. A run in it stands for each of them.
    List(Vec<Element>),
    Derived {
        value: Foreign,
        recipe: Recipe,
    },
    /// The place of an element that was skipped inside a `zip`, which drops its partners too.
    Hole,
}

/// Single records, which the ordering thread moves without touching them.
#[derive(Clone)]
pub struct Loose {
    pub elements: VecDeque<Box<Element>>,
    /// About what each takes in its file.
    pub bytes_each: usize,
}

/// How many boxes are opened in the time that one takes to come from another core's cache.
const LEAD: usize = 20;

static DEPOT: PerProcess<Depot<Box<Element>, 1>> = PerProcess::new();

thread_local! {
    /// Each holds a hole.
    static BOXES: RefCell<Stock<Box<Element>, 1>> = const { RefCell::new(Stock::new(&DEPOT)) };
}

impl Element {
    #[inline(always)]
    pub fn boxed(self) -> Box<Self> {
        let take = |boxes: &mut Stock<Box<Self>, 1>| {
            boxes.blocks(0).iter().nth_back(8).inspect(|later| prefetch::<Self>(later));
            boxes.take(0)
        };
        let mut place = BOXES.with_borrow_mut(take).unwrap_or_else(|| Box::new(Self::Hole));
        // It holds a hole. Looking at that to drop it would wait for memory.
        let _ = ManuallyDrop::new(std::mem::replace(&mut *place, self));
        place
    }

    #[inline(always)]
    pub fn unboxed(mut place: Box<Self>) -> Self {
        let element = std::mem::replace(&mut *place, Self::Hole);
        BOXES.with_borrow_mut(|boxes| boxes.put(0, place, size_of::<Self>()));
        element
    }

    /// One run for all of some single records.
    pub fn picked(mut records: Vec<Records>) -> Option<Self> {
        if records.len() > 1 { Some(Self::Picked(Picked::of(records))) } else { records.pop().map(Self::Records) }
    }

    /// Copies of the records of `elements`.
    pub fn loose(elements: Vec<Self>) -> Option<Self> {
        let (count, bytes) = Self::size_of_all(&elements);
        let (mut copies, mut some, mut copied) = (VecDeque::with_capacity(count), Vec::new(), Vec::new());
        let is_run = |element: &Self| matches!(element, Self::Records(run) if run.count() > 1);
        let mut rest = elements.into_iter().peekable();
        while rest.peek().is_some() {
            if let Some(Self::Records(run)) = rest.next_if(is_run) {
                run.for_each_detached(|record| copies.push_back(Self::Records(record).boxed()));
            }
            some.extend(
                std::iter::from_fn(|| rest.next_if(|it| !is_run(it))).take(COPIED_TOGETHER).flat_map(Self::singles),
            );
            copied.extend(some.iter_mut().flat_map(Self::records_mut).map(|record| record.copied()));
            for (record, copy) in some.iter_mut().flat_map(Self::records_mut).zip(copied.drain(..)) {
                copy.into_iter().for_each(|copy| record.data = Data::Own(copy));
            }
            copies.extend(some.drain(..).map(Self::boxed));
        }
        Self::take_from(
            &mut (count > 0).then(|| Self::Loose(Loose { elements: copies, bytes_each: bytes / count })),
            count,
        )
    }

    /// A run of records that [`super::stage::Stage::at_hand`] has promised.
    pub fn into_picked(self) -> Option<Picked> {
        match self {
            Self::Records(run) => Some(run.into()),
            Self::Picked(run) => Some(run),
            _ => None,
        }
    }

    /// `elements`, with each run of scattered records as the single ones, also inside a list.
    pub fn spelled_out(elements: Vec<Self>) -> Vec<Self> {
        if !elements.iter().any(|it| matches!(it, Self::Picked(_) | Self::Loose(_) | Self::List(_))) {
            return elements;
        }
        let mut singles = Vec::with_capacity(elements.iter().map(Self::count).sum());
        for element in elements {
            match element {
                Self::Picked(mut run) => singles.extend(std::iter::from_fn(|| run.pop_front()).map(Self::Records)),
                Self::Loose(mut run) => {
                    while let Some(record) = run.elements.pop_front() {
                        run.elements.get(LEAD).inspect(|later| prefetch::<Self>(later));
                        singles.push(Self::unboxed(record));
                    }
                }
                Self::List(items) => singles.push(Self::List(Self::spelled_out(items))),
                other => singles.push(other),
            }
        }
        singles
    }

    /// Its records, or those of its items, once they have been spelled out.
    pub fn records_mut(&mut self) -> impl Iterator<Item = &mut Records> {
        let items = match self {
            Self::List(items) => &mut items[..],
            single => std::slice::from_mut(single),
        };
        items.iter_mut().filter_map(|item| if let Self::Records(records) = item { Some(records) } else { None })
    }

    pub fn derived(producer: &Arc<Producer>, input: Recipe, value: Foreign) -> Self {
        Self::Derived { value, recipe: Recipe::derived(producer, input) }
    }

    /// One row, which may have to wait, and so holds its own bytes and not the whole's.
    pub fn part(row: Parts) -> Self {
        match row.frozen() {
            Some(value) => Self::Derived { value, recipe: row.recipe() },
            None => Self::Parts(row),
        }
    }

    /// Its values, if the core has made them.
    pub fn parsed(&self) -> Option<&Parsed> {
        if let Self::Derived { value, .. } = self { value.downcast_ref() } else { None }
    }

    /// How many elements this stands for: more than one only for a run.
    #[inline]
    pub fn count(&self) -> usize {
        match self {
            Self::Records(records) => records.count(),
            Self::Picked(run) => run.count(),
            Self::Loose(run) => run.elements.len(),
            Self::Parts(parts) => parts.count(),
            Self::Packables(run) => run.count(),
            _ => 1,
        }
    }

    /// The records in it, and the bytes that they take as they are stored or parsed.
    pub fn size(&self) -> (usize, usize) {
        match self {
            Self::Records(records) => (records.count(), records.bytes() as usize),
            Self::Picked(run) => (run.count(), run.bytes()),
            Self::Loose(run) => (run.elements.len(), run.elements.len() * run.bytes_each),
            Self::Row(row) => (row.count(), 0),
            Self::List(items) => Self::size_of_all(items),
            other => (other.count(), other.parsed().map_or(0, |parsed| parsed.bytes)),
        }
    }

    /// As [`Element::size`], but none for a list of values, each of which would have to be looked at.
    #[inline]
    pub fn metered_bytes(&self) -> usize {
        match self {
            Self::List(items) if !matches!(items[..], [Self::Records(_) | Self::Picked(_) | Self::Loose(_), ..]) => 0,
            other => other.size().1,
        }
    }

    fn size_of_all(elements: &[Self]) -> (usize, usize) {
        elements.iter().map(Self::size).fold((0, 0), |sum, size| (sum.0 + size.0, size.1.saturating_add(sum.1)))
    }

    /// With one for each of the records of a scattered run.
    pub fn recipes<'a>(elements: impl ExactSizeIterator<Item = &'a Self>) -> Vec<Recipe> {
        let mut recipes = Vec::with_capacity(elements.len());
        for element in elements {
            match element {
                Self::Picked(_) | Self::Loose(_) => recipes.extend(element.clone().singles().map(|it| it.recipe())),
                Self::Packables(run) => recipes.extend_from_slice(run.recipes()),
                _ => recipes.push(element.recipe()),
            }
        }
        recipes
    }

    pub fn recipe(&self) -> Recipe {
        match self {
            Self::Packables(run) if run.count() == 1 => run.recipes()[0].clone(),
            Self::Picked(_) | Self::Loose(_) | Self::Packables(_) => {
                Recipe::List(Self::recipes(std::iter::once(self)).into())
            }
            Self::Records(records) => {
                let (origin, padding) = (records.origin.clone(), records.padding);
                Recipe::Records { origin, count: records.count(), bytes: records.bytes(), padding }
            }
            Self::Parts(parts) => parts.recipe(),
            Self::Row(row) => row.recipe(),
            &Self::Number { value, stamp } => Recipe::Number { value, stamp },
            Self::List(items) => Recipe::List(Self::recipes(items.iter()).into()),
            Self::Derived { recipe, .. } => recipe.clone(),
            Self::Hole => Recipe::Hole,
        }
    }

    pub fn has_hole(&self) -> bool {
        match self {
            Self::List(items) => items.iter().any(Self::has_hole),
            other => matches!(other, Self::Hole),
        }
    }

    /// Fails for a hole, where a stage would have to know what it stood for.
    pub fn refuse_hole(&self, stage: &str) -> Result<()> {
        if self.has_hole() {
            Err(unpaired(Error::data_loss(format!("an element before {stage} was lost"))))
        } else {
            Ok(())
        }
    }

    /// The same element, holding only its own bytes and not the chunks that they were read in.
    #[inline]
    pub fn detached(self) -> Self {
        match self {
            Self::Records(records) => Self::Records(records.detached()),
            Self::List(items) => Self::List(items.into_iter().flat_map(Self::singles).map(Self::detached).collect()),
            other => other,
        }
    }

    /// The elements that this stands for.
    pub fn singles(self) -> impl Iterator<Item = Self> {
        let mut rest = Some(self);
        std::iter::from_fn(move || Self::take_from(&mut rest, 1))
    }

    /// Takes all of `slot`, or the first `most` elements of a longer run.
    #[inline]
    pub fn take_from(slot: &mut Option<Self>, most: usize) -> Option<Self> {
        match slot {
            Some(Self::Records(records)) if records.count() > most => Some(Self::Records(records.split_front(most))),
            Some(Self::Picked(run)) if most == 1 || run.count() == 1 => {
                let first = run.pop_front().map(Self::Records);
                slot.take_if(|rest| rest.count() == 0);
                first
            }
            Some(Self::Loose(run)) if most == 1 || run.elements.len() == 1 => {
                let first = run.elements.pop_front().map(Self::unboxed);
                slot.take_if(|rest| rest.count() == 0);
                first
            }
            Some(Self::Picked(run)) if run.count() > most => Some(Self::Picked(run.split_front(most))),
            Some(Self::Loose(Loose { elements, bytes_each })) if elements.len() > most => {
                Some(Self::Loose(Loose { elements: elements.drain(..most).collect(), bytes_each: *bytes_each }))
            }
            Some(Self::Packables(run)) if run.count() > most => Some(Self::Packables(run.split_front(most))),
            Some(Self::Parts(parts)) => {
                let front = parts.split_front(most.min(parts.count()));
                slot.take_if(|rest| rest.count() == 0);
                Some(if most == 1 { Self::part(front) } else { Self::Parts(front) })
            }
            _ => slot.take(),
        }
    }

    /// As [`Element::take_from`], with the first of a queue.
    pub fn take_first(queue: &mut VecDeque<Self>, most: usize) -> Option<Self> {
        let mut rest = queue.pop_front();
        let element = Self::take_from(&mut rest, most);
        rest.into_iter().for_each(|rest| queue.push_front(rest));
        element
    }

    pub fn mark_as_padding(&mut self) {
        match self {
            Self::Records(records) => records.padding = true,
            Self::List(items) => {
                *items = Self::spelled_out(std::mem::take(items));
                items.iter_mut().for_each(Self::mark_as_padding);
            }
            _ => {}
        }
    }

    /// Makes the element belong to `epoch`, so that randomness keyed on it is new.
    pub fn again_in(mut self, epoch: u64) -> Self {
        match &mut self {
            Self::Records(records) => records.origin.epoch = epoch.wrapping_add(apart(records.origin.epoch)),
            Self::Number { stamp, .. } => *stamp = mix(*stamp, epoch),
            Self::List(items) => *items = items.drain(..).map(|item| item.again_in(epoch)).collect(),
            Self::Derived { recipe, .. } => *recipe = Recipe::Again(epoch, Arc::new(recipe.clone())),
            // A cache holds single records.
            Self::Picked(_) | Self::Loose(_) | Self::Parts(_) | Self::Packables(_) | Self::Row(_) | Self::Hole => {}
        }
        self
    }
}
