//! What flows between stages, and how each element could be made again.

use std::any::Any;
use std::sync::Arc;

use super::plan::Site;
use super::records::{Origin, Records};
use crate::random::{apart, mix};
use crate::{Error, Result};

/// A value that the core only passes along: one of the host's, or a [`super::Parsed`].
pub type Foreign = Arc<dyn Any + Send + Sync>;

/// The stamp of the number that `distribute` pairs an element with, to tell whether it is padding.
pub const PADDING_STAMP: u64 = 0;

#[derive(Clone)]
pub enum Element {
    Records(Records),
    /// `stamp` tells one pass over a range from another.
    Number {
        value: u64,
        stamp: u64,
    },
    /// A batch, or one element from each of several inputs. A run of records in it stands for each of them.
    List(Vec<Element>),
    Derived {
        value: Foreign,
        recipe: Recipe,
    },
    /// The place of an element that was skipped inside a `zip`, which drops its partners too.
    Hole,
}

/// An element without its payload.
#[derive(Clone)]
pub enum Recipe {
    /// `count` records that take `bytes` of their file.
    Records {
        origin: Origin,
        count: usize,
        bytes: u64,
        padding: bool,
    },
    Number {
        value: u64,
        stamp: u64,
    },
    List(Arc<[Recipe]>),
    /// What the stage at a site made of another element.
    Derived(Arc<(Arc<Site>, Recipe)>),
    /// An element that a cache gave out again, in this epoch.
    Again(u64, Arc<Recipe>),
    Hole,
}

impl Element {
    pub fn derived(site: &Arc<Site>, input: Recipe, value: Foreign) -> Self {
        Self::Derived { value, recipe: Recipe::Derived(Arc::new((Arc::clone(site), input))) }
    }

    /// How many elements this stands for: more than one only for a run of records.
    #[inline]
    pub fn count(&self) -> usize {
        if let Self::Records(records) = self { records.count() } else { 1 }
    }

    /// The records in it, and their stored bytes.
    pub fn size(&self) -> (usize, usize) {
        match self {
            Self::Records(records) => (records.count(), records.bytes() as usize),
            Self::List(items) => {
                items.iter().map(Self::size).fold((0, 0), |sum, size| (sum.0 + size.0, sum.1 + size.1))
            }
            _ => (1, 0),
        }
    }

    pub fn recipe(&self) -> Recipe {
        match self {
            Self::Records(records) => {
                let (origin, padding) = (records.origin.clone(), records.padding);
                Recipe::Records { origin, count: records.count(), bytes: records.bytes(), padding }
            }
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

    /// Takes all of `slot`, or the first `most` records of a longer run.
    #[inline]
    pub fn take_from(slot: &mut Option<Self>, most: usize) -> Option<Self> {
        match slot {
            Some(Self::Records(records)) if records.count() > most => Some(Self::Records(records.split_front(most))),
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
            Self::Hole => {}
        }
        self
    }
}

/// The error for a loss inside a `zip` that cannot be counted.
pub fn unpaired(error: Error) -> Error {
    error.with_advice(
        "zip cannot tell how many partners to drop with it, so later pairs would be wrong. If the inputs need not \
         stay paired, end each with ignore_errors()",
    )
}

impl Recipe {
    /// A number that follows from the element's source, its records and their epoch, for per-element randomness.
    pub fn identity(&self) -> u64 {
        self.fold(true)
    }

    /// As [`Recipe::identity`], whichever source the element is of. It seeds the shuffles inside an interleave, so
    /// saved states depend on it.
    pub fn order_key(&self) -> u64 {
        self.fold(false)
    }

    fn fold(&self, by_source: bool) -> u64 {
        let source = |site: &Site| if by_source { site.source } else { 0 };
        match self {
            Self::Records { origin, count, .. } => {
                let first = origin.place().wrapping_add(source(&origin.member.site));
                (0..*count as u64).fold(0, |sum, index| sum ^ mix(first.wrapping_add(index), 0))
            }
            Self::Number { value, stamp } => mix(*stamp, *value),
            // How a batch is cut into runs depends on how it was read, so the fold must not see the cuts.
            Self::List(items) => {
                let key = items.iter().fold(0, |sum, item| match item {
                    Self::Records { .. } => sum ^ item.fold(by_source),
                    _ => mix(sum, item.fold(by_source)),
                });
                // Zipped records at the same place of two sources cancel out.
                if key == 0 && !by_source { self.identity() } else { key }
            }
            Self::Derived(step) => mix(step.0.scope.salt.wrapping_add(source(&step.0)), step.1.fold(by_source)),
            Self::Again(epoch, inner) => mix(inner.fold(by_source), *epoch),
            Self::Hole => 0,
        }
    }

    /// For each row that the element came from, whether it only fills up a rank's share.
    pub fn padding(&self) -> Vec<bool> {
        match self {
            Self::Records { count, padding, .. } => vec![*padding; *count],
            Self::List(items) => match &items[..] {
                [element, Self::Number { value, stamp: PADDING_STAMP }] => {
                    element.padding().into_iter().map(|padding| padding || *value != 0).collect()
                }
                _ => items.iter().flat_map(Self::padding).collect(),
            },
            Self::Derived(step) => match (&step.1, &step.0.scope.parent) {
                // A row of a batch that was taken apart, or any part of one element.
                (Self::Number { value, .. }, Some((_, whole))) => {
                    let rows = whole.padding();
                    vec![rows.get(*value as usize).or(rows.first()).is_some_and(|&padding| padding)]
                }
                (input, _) => input.padding(),
            },
            Self::Again(_, inner) => inner.padding(),
            Self::Number { .. } | Self::Hole => vec![false],
        }
    }

    pub fn weight(&self) -> usize {
        if let Self::List(items) = self { items.len().div_ceil(64) } else { 1 }
    }

    /// Adds to `error` the place of the one record that the element came from, and gives that record's size.
    pub fn blame(&self, error: Error) -> (Error, Option<u64>) {
        match self {
            Self::Records { origin, count: 1, bytes, .. } => (origin.blame(error), Some(*bytes)),
            Self::Derived(step) => step.1.blame(error),
            Self::Again(_, inner) => inner.blame(error),
            _ => (error, None),
        }
    }
}
