//! Elements on their way into packed rows. They come in runs, of which the ordering thread reads only the lengths.

use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use smallvec::SmallVec;

use super::parsed::Foreign;
use super::recipe::Recipe;
use crate::kernels::column::Column;
use crate::kernels::pad::Padding;
use crate::prefetch::prefetch;
use crate::{Error, ErrorKind, Result};

/// What the elements that are packed together have in common.
pub struct Packing {
    pub keys: Vec<PackedKey>,
    /// The most bytes that an array may take.
    pub limit: usize,
    /// That of a row.
    pub label: Foreign,
}

#[derive(Deserialize)]
pub struct PackedKey {
    pub name: String,
    pub length: usize,
    pub padding: Padding,
}

/// The lists of some elements: a column for each key.
pub struct Packable {
    pub packing: Arc<Packing>,
    pub columns: Vec<Column>,
}

pub fn no_lists() -> Error {
    Error::new(ErrorKind::Internal, "pack was given an element that has no lists")
}

struct Whole {
    lists: Packable,
    /// For each element, one for each key.
    lengths: Vec<usize>,
    recipes: Vec<Recipe>,
}

/// A run of one element or more.
#[derive(Clone)]
pub struct Packables {
    whole: Arc<Whole>,
    rows: Range<usize>,
}

impl Packables {
    pub fn new(lists: Packable, recipes: Vec<Recipe>) -> Result<Self> {
        let rows = 0..recipes.len();
        let lengths = rows.clone().flat_map(|row| lists.columns.iter().map(move |column| column.length(row)));
        let lengths = lengths.collect::<Option<_>>().ok_or_else(no_lists)?;
        Ok(Self { whole: Arc::new(Whole { lists, lengths, recipes }), rows })
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn packing(&self) -> &Arc<Packing> {
        &self.whole.lists.packing
    }

    /// Those of the element at this place in the run, by key.
    #[inline]
    pub fn lengths(&self, place: usize) -> &[usize] {
        let keys = self.whole.lists.columns.len();
        &self.whole.lengths[(self.rows.start + place) * keys..][..keys]
    }

    /// The same for its lists, each a row of a column.
    pub fn lists(&self, place: usize) -> impl Iterator<Item = (&Column, usize)> {
        self.whole.lists.columns.iter().map(move |column| (column, self.rows.start + place))
    }

    /// Asks for all their lengths, which another core has written.
    pub fn prefetch(&self) {
        let keys = self.whole.lists.columns.len();
        prefetch(&self.whole.lengths[self.rows.start * keys..self.rows.end * keys]);
    }

    pub fn recipes(&self) -> &[Recipe] {
        &self.whole.recipes[self.rows.clone()]
    }

    pub fn only(&self, place: usize) -> Self {
        let row = self.rows.start + place;
        Self { whole: Arc::clone(&self.whole), rows: row..row + 1 }
    }

    /// Takes in the element at a place in `other`, if that is the next after its own.
    #[inline]
    pub fn extend_to(&mut self, other: &Self, place: usize) -> bool {
        let follows = Arc::ptr_eq(&self.whole, &other.whole) && self.rows.end == other.rows.start + place;
        self.rows.end += usize::from(follows);
        follows
    }

    pub fn split_front(&mut self, count: usize) -> Self {
        let rows = self.rows.start..self.rows.start + count;
        self.rows.start = rows.end;
        Self { whole: Arc::clone(&self.whole), rows }
    }

    /// What is left after the first `count`, if anything is.
    pub fn after(mut self, count: usize) -> Option<Self> {
        self.rows.start += count;
        (!self.rows.is_empty()).then_some(self)
    }
}

/// The elements that share a packed row.
#[derive(Clone)]
pub struct Row {
    /// How many items of the first element have gone with an earlier row.
    pub offset: usize,
    pub runs: SmallVec<[Packables; 2]>,
}

impl Row {
    pub fn count(&self) -> usize {
        self.runs.iter().map(Packables::count).sum()
    }

    pub fn recipes(&self) -> impl Iterator<Item = Recipe> {
        self.runs.iter().flat_map(Packables::recipes).cloned()
    }

    pub fn recipe(&self) -> Recipe {
        let offset = Recipe::Number { value: self.offset as u64, stamp: 0 };
        Recipe::List(std::iter::once(offset).chain(self.recipes()).collect())
    }
}
