//! What flows between stages.

use std::sync::Arc;

use super::parsed::{Foreign, Parsed};
use super::parts::Parts;
use super::recipe::{Producer, Recipe, unpaired};
use crate::random::{apart, mix};
use crate::records::Records;
use crate::{Error, Result};

#[derive(Clone)]
pub enum Element {
    Records(Records),
    /// One that is taken by itself comes as `Derived`, unless it is of a value of the host's.
    Parts(Parts),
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

impl Element {
    pub fn derived(producer: &Arc<Producer>, input: Recipe, value: Foreign) -> Self {
        Self::Derived { value, recipe: Recipe::Derived(Arc::new((Arc::clone(producer), input))) }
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
            Self::Parts(parts) => parts.count(),
            _ => 1,
        }
    }

    /// The records in it, and the bytes that they take as they are stored or parsed.
    pub fn size(&self) -> (usize, usize) {
        match self {
            Self::Records(records) => (records.count(), records.bytes() as usize),
            Self::List(items) => {
                items.iter().map(Self::size).fold((0, 0), |sum, size| (sum.0 + size.0, sum.1 + size.1))
            }
            other => (other.count(), other.parsed().map_or(0, |parsed| parsed.bytes)),
        }
    }

    pub fn recipe(&self) -> Recipe {
        match self {
            Self::Records(records) => {
                let (origin, padding) = (records.origin.clone(), records.padding);
                Recipe::Records { origin, count: records.count(), bytes: records.bytes(), padding }
            }
            Self::Parts(parts) => parts.recipe(),
            &Self::Number { value, stamp } => Recipe::Number { value, stamp },
            Self::List(items) => Recipe::List(items.iter().map(Self::recipe).collect()),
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
            Self::Records(records) => Self::Records(records.detached(None)),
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
            Some(Self::Parts(parts)) => {
                let front = parts.split_front(most.min(parts.count()));
                slot.take_if(|rest| rest.count() == 0);
                Some(if most == 1 { Self::part(front) } else { Self::Parts(front) })
            }
            _ => slot.take(),
        }
    }

    pub fn mark_as_padding(&mut self) {
        match self {
            Self::Records(records) => records.padding = true,
            Self::List(items) => items.iter_mut().for_each(Self::mark_as_padding),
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
            Self::Parts(_) | Self::Hole => {}
        }
        self
    }
}
