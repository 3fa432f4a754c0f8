//! The values of features, copied out of the caller's objects and checked, so that encoding cannot fail halfway.

use std::ops::Range;

use super::rounding::{Rounding, exact_float};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// A `Feature` with no list.
    #[default]
    None,
    Bytes,
    Float,
    Int64,
}

/// A run of one kind within [`Values`]. Only the list that was started last can grow.
#[derive(Clone, Copy, Debug, Default)]
pub struct List {
    pub(super) kind: Kind,
    pub(super) start: usize,
    pub(super) count: usize,
}

impl List {
    pub(super) fn range(self) -> Range<usize> {
        self.start..self.start + self.count
    }

    #[inline]
    pub(super) fn part(self, skip: usize, count: usize) -> Self {
        Self { kind: self.kind, start: self.start + skip, count }
    }
}

/// The store behind the lists of one record or one batch.
#[derive(Default)]
pub struct Values {
    pub(super) ints: Vec<i64>,
    pub(super) floats: Vec<f32>,
    strings: Vec<Range<usize>>,
    text: Vec<u8>,
    rounding: Rounding,
}

impl Values {
    /// Gives `list` a kind, even if it stays empty. Integers among floats become floats, if that keeps them.
    #[inline]
    pub fn declare(&mut self, list: &mut List, kind: Kind) -> Result<()> {
        match (list.kind, kind) {
            (old, new) if old == new => {}
            (Kind::None, Kind::Int64) => *list = List { kind, start: self.ints.len(), count: 0 },
            (Kind::None, Kind::Float) => *list = List { kind, start: self.floats.len(), count: 0 },
            (Kind::None, Kind::Bytes) => *list = List { kind, start: self.strings.len(), count: 0 },
            (Kind::Float, Kind::Int64) => {}
            (Kind::Int64, Kind::Float) => {
                let ints = self.ints.split_off(list.start);
                *list = List::default();
                self.declare(list, Kind::Float)?;
                self.push_ints(list, ints.into_iter())?;
            }
            _ => return Err(Error::invalid("a list holds strings or numbers, but this one has both")),
        }
        Ok(())
    }

    #[inline]
    pub fn push_ints(&mut self, list: &mut List, ints: impl ExactSizeIterator<Item = i64>) -> Result<()> {
        if list.kind == Kind::Float {
            list.count += ints.len();
            return ints.into_iter().try_for_each(|int| exact_float(int).map(|float| self.floats.push(float)));
        }
        self.declare(list, Kind::Int64)?;
        list.count += ints.len();
        self.ints.extend(ints);
        Ok(())
    }

    pub fn push_floats(&mut self, list: &mut List, floats: &[f32]) -> Result<()> {
        self.declare(list, Kind::Float)?;
        list.count += floats.len();
        self.floats.extend_from_slice(floats);
        Ok(())
    }

    #[inline]
    pub fn push_doubles(&mut self, list: &mut List, doubles: impl ExactSizeIterator<Item = f64> + Clone) -> Result<()> {
        self.declare(list, Kind::Float)?;
        list.count += doubles.len();
        self.rounding.narrow(doubles, &mut self.floats)
    }

    pub fn push_string(&mut self, list: &mut List, string: &[u8]) -> Result<()> {
        self.declare(list, Kind::Bytes)?;
        list.count += 1;
        self.strings.push(self.text.len()..self.text.len() + string.len());
        self.text.extend_from_slice(string);
        Ok(())
    }

    /// Leaves a cache line free. Columns of a power-of-two length would otherwise compete for one cache set.
    pub fn stagger(&mut self) {
        self.ints.extend([0; 8]);
        self.floats.extend([0.0; 16]);
    }

    /// Whether a number of this feature was rounded on its way to float32. It is an error if ids were.
    #[inline]
    pub fn end_feature(&mut self) -> Result<bool> {
        std::mem::take(&mut self.rounding).finish()
    }

    /// Empties the store, and keeps its memory unless that is a lot.
    pub fn clear(&mut self) {
        const KEPT: usize = 16 << 20;
        if self.size_bound() > KEPT {
            *self = Self::default();
        }
        self.ints.clear();
        self.floats.clear();
        self.strings.clear();
        self.text.clear();
        self.rounding = Rounding::default();
    }

    /// No less than all values take when encoded.
    pub fn size_bound(&self) -> usize {
        10 * self.ints.len() + 4 * self.floats.len() + 11 * self.strings.len() + self.text.len()
    }

    pub(super) fn strings(&self, list: List) -> impl Iterator<Item = &[u8]> {
        self.strings[list.range()].iter().map(|range| &self.text[range.clone()])
    }
}
