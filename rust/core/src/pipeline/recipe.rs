//! Where an element came from, which tells how to make it again and which random numbers are its own.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use crate::Error;
use crate::random::{apart, mix};
use crate::records::{Files, Member, Origin};

/// The stamp of the number that `distribute` pairs an element with, to tell whether it is padding.
pub const PADDING_STAMP: u64 = 0;

/// One plan among those that run: the root, one that an interleave made of an element, or one that fills a cache.
pub struct Scope {
    pub parent: Parent,
    pub depth: usize,
    /// Keeps the randomness of one scope apart from another's.
    pub salt: u64,
    /// Keeps it apart from that of a scope that another source's element opened.
    source_key: u64,
}

pub enum Parent {
    None,
    Interleave {
        scope: Arc<Scope>,
        element: Recipe,
    },
    /// `store` is the address of the contents, by which other plans know the cache.
    Cache {
        scope: Arc<Scope>,
        source: u64,
        store: usize,
    },
}

impl Scope {
    pub fn root(source_key: u64) -> Arc<Self> {
        Arc::new(Self { parent: Parent::None, depth: 0, salt: 0, source_key })
    }

    pub fn for_element(self: &Arc<Self>, element: Recipe) -> Arc<Self> {
        let key = element.order_key();
        let (salt, source_key) = (mix(self.salt, key), element.identity() ^ key);
        let parent = Parent::Interleave { scope: Arc::clone(self), element };
        Arc::new(Self { parent, depth: self.depth + 1, salt, source_key })
    }

    pub fn for_cache(self: &Arc<Self>, source: u64, store: usize) -> Arc<Self> {
        let parent = Parent::Cache { scope: Arc::clone(self), source, store };
        Arc::new(Self { parent, depth: self.depth + 1, salt: self.salt, source_key: self.source_key })
    }
}

/// The branch of a plan in which an element was made.
pub struct Producer {
    pub scope: Arc<Scope>,
    /// The numbers of the sources that feed it.
    pub sources: Range<u64>,
    /// Keeps the randomness of each branch apart. It is 0 for the first.
    pub key: u64,
}

impl Producer {
    pub fn new(scope: Arc<Scope>, sources: Range<u64>) -> Arc<Self> {
        Arc::new(Self { key: scope.source_key.wrapping_add(apart(sources.start)), scope, sources })
    }

    pub fn member(self: &Arc<Self>, files: &Files, number: usize) -> Option<Arc<Member>> {
        let (key, source) = (mix(self.scope.salt, number as u64), Arc::clone(self));
        Some(Arc::new(Member { key, source_key: self.key, source, ..files.member(number)? }))
    }

    pub fn of(member: &Member) -> &Self {
        member.source.downcast_ref().expect("a pipeline's files are made by `Producer::member`")
    }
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
    /// A row of an element, or in a list a run of them, with their stamp.
    Parts(Arc<Producer>, u64, Range<u64>),
    /// What some work made of another element.
    Derived(Arc<(Arc<Producer>, Recipe)>),
    /// An element that a cache gave out again, in this epoch.
    Again(u64, Arc<Recipe>),
    Hole,
}

/// The error for a loss inside a `zip` that cannot be counted.
pub fn unpaired(error: Error) -> Error {
    error.with_advice(
        "zip cannot tell how many partners to drop with it, so later pairs would be wrong. If the inputs need not \
         stay paired, end each with ignore_errors()",
    )
}

/// The [`Recipe::draw_key`] of the record whose row has this identity.
pub fn draw_key(identity: u64) -> u64 {
    mix(identity, 0)
}

impl Recipe {
    pub fn derived(producer: &Arc<Producer>, input: Self) -> Self {
        Self::Derived(Arc::new((Arc::clone(producer), input)))
    }

    /// For a run, the recipe that this row of it would have if some work had made it of its number.
    pub fn row(&self, row: u64) -> Cow<'_, Self> {
        let Self::Parts(producer, stamp, rows) = self else { return Cow::Borrowed(self) };
        let number = Self::Number { value: rows.start + row, stamp: *stamp };
        Cow::Owned(Self::derived(producer, number))
    }

    /// `items`, with a run of rows as each of them.
    pub fn spread(items: &[Self]) -> impl Iterator<Item = Cow<'_, Self>> {
        items.iter().flat_map(|item| {
            let count = if let Self::Parts(_, _, rows) = item { rows.end - rows.start } else { 1 };
            (0..count).map(|row| item.row(row))
        })
    }

    /// A number that follows from the element's source, its records and their epoch, for per-element randomness.
    pub fn identity(&self) -> u64 {
        self.fold(true)
    }

    /// As [`Recipe::identity`], whichever source the element is of. It seeds the shuffles inside an interleave, so
    /// saved states depend on it.
    pub fn order_key(&self) -> u64 {
        self.fold(false)
    }

    /// What a graph's random draws follow from. Unlike [`Recipe::identity`], it does not see what work was done on the way.
    pub fn draw_key(&self) -> u64 {
        match self {
            Self::Records { origin, count, .. } => {
                let first = origin.place().wrapping_add(origin.member.source_key);
                (0..*count as u64).fold(0, |sum, index| draw_key(first.wrapping_add(index)).wrapping_add(sum))
            }
            Self::List(items) => mix(Self::spread(items).fold(0, |sum, item| item.draw_key().wrapping_add(sum)), 1),
            Self::Derived(step) if !matches!(step.1, Self::Number { .. }) => step.1.draw_key(),
            Self::Again(epoch, inner) => mix(inner.draw_key(), *epoch),
            Self::Derived(_) | Self::Number { .. } | Self::Parts(..) | Self::Hole => self.identity(),
        }
    }

    fn fold(&self, by_source: bool) -> u64 {
        let source = |key: u64| if by_source { key } else { 0 };
        match self {
            Self::Records { origin, count, .. } => {
                let first = origin.place().wrapping_add(source(origin.member.source_key));
                (0..*count as u64).fold(0, |sum, index| sum ^ mix(first.wrapping_add(index), 0))
            }
            Self::Number { value, stamp } => mix(*stamp, *value),
            // How a batch is cut into runs depends on how it was read, so the fold must not see the cuts.
            Self::List(items) => {
                let key = Self::spread(items).fold(0, |sum, item| match *item {
                    Self::Records { .. } => sum ^ item.fold(by_source),
                    _ => mix(sum, item.fold(by_source)),
                });
                // Zipped records at the same place of two sources cancel out.
                if key == 0 && !by_source { self.identity() } else { key }
            }
            Self::Derived(step) => mix(step.0.scope.salt.wrapping_add(source(step.0.key)), step.1.fold(by_source)),
            Self::Again(epoch, inner) => mix(inner.fold(by_source), *epoch),
            Self::Parts(..) => self.row(0).fold(by_source),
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
                _ => Self::spread(items).flat_map(|item| item.padding()).collect(),
            },
            Self::Derived(step) => match (&step.1, &step.0.scope.parent) {
                // A row of a batch that was taken apart, or any part of one element.
                (Self::Number { value, .. }, Parent::Interleave { element: whole, .. }) => {
                    let rows = whole.padding();
                    vec![rows.get(*value as usize).or(rows.first()).is_some_and(|&padding| padding)]
                }
                (input, _) => input.padding(),
            },
            Self::Again(_, inner) => inner.padding(),
            Self::Parts(..) => self.row(0).padding(),
            Self::Number { .. } | Self::Hole => vec![false],
        }
    }

    /// Whether it is that of a filled batch.
    pub fn is_of_list(&self) -> bool {
        matches!(self, Self::Derived(step) if matches!(step.1, Self::List(_)))
    }

    pub fn weight(&self) -> usize {
        if let Self::List(items) = self { items.len().div_ceil(64) } else { 1 }
    }

    /// Adds to `error` the place of the one record that the element came from, and gives that record's size.
    pub fn blame(&self, error: Error) -> (Error, Option<u64>) {
        match self {
            Self::Records { origin, count: 1, bytes, .. } => (origin.blame(error), Some(*bytes)),
            Self::Derived(step) => match (&step.1, &step.0.scope.parent) {
                (Self::Number { value, .. }, Parent::Interleave { element: whole, .. }) => match whole.blame(error) {
                    (error, None) => (error, None),
                    (error, length) => (error.with_advice(&format!("in part {value} of the record")), length),
                },
                (input, _) => input.blame(error),
            },
            Self::Parts(..) => self.row(0).blame(error),
            Self::Again(_, inner) => inner.blame(error),
            _ => (error, None),
        }
    }
}
