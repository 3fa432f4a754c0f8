//! The rows of an element that `unbatch` has taken apart. They travel in runs, as records do.

use std::ops::Range;
use std::sync::Arc;

use super::parsed::{Foreign, Parsed};
use super::recipe::{Producer, Recipe};
use crate::kernels::rows::{self, Frozen};
use crate::tensor::Tensor;
use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub struct Parts {
    /// A [`Whole`], or a value of the host's.
    pub whole: Foreign,
    pub rows: Range<u64>,
    pub producer: Arc<Producer>,
    pub stamp: u64,
}

/// The arrays of an element that the core has made.
pub struct Whole {
    /// That of one row.
    pub label: Foreign,
    /// For each value of the element: its values, and any row splits, outermost first.
    values: Vec<Vec<Tensor>>,
    pub count: usize,
}

impl Whole {
    /// `levels` tells how many arrays of row splits each value has.
    pub fn of(element: Option<&Parsed>, levels: &[usize], label: &Foreign) -> Result<Self> {
        let foreign = || Error::new(ErrorKind::Internal, "unbatch was given a value of the host's");
        let parts = element.ok_or_else(foreign)?.take()?.into_iter().map(|value| value.into_parts());
        let mut arrays = parts.collect::<Result<Vec<_>>>()?.into_iter().flatten().map(Tensor::from);
        let values: Vec<Vec<_>> = levels.iter().map(|levels| arrays.by_ref().take(1 + levels).collect()).collect();
        Ok(Self { label: Arc::clone(label), count: rows::count(&values)?, values })
    }

    /// Ragged rows differ in shape, so they go one at a time.
    pub fn longest_run(&self) -> usize {
        if self.values.iter().any(|parts| parts.len() > 1) { 1 } else { usize::MAX }
    }

    /// Each array of these rows.
    pub fn rows(&self, range: &Range<u64>) -> Result<Vec<Tensor>> {
        let mut tensors = Vec::with_capacity(self.values.len());
        let (start, count) = (range.start as usize, (range.end - range.start) as usize);
        self.values.iter().try_for_each(|parts| rows::take(parts, start, count, &mut tensors)).map(|()| tensors)
    }
}

impl Parts {
    pub fn count(&self) -> usize {
        (self.rows.end - self.rows.start) as usize
    }

    pub fn arrays(&self) -> Option<&Whole> {
        self.whole.downcast_ref()
    }

    pub fn recipe(&self) -> Recipe {
        Recipe::Parts(Arc::clone(&self.producer), self.stamp, self.rows.clone())
    }

    /// Takes the first `count` rows.
    pub fn split_front(&mut self, count: usize) -> Self {
        let front = Self { rows: self.rows.start..self.rows.start + count as u64, ..self.clone() };
        self.rows.start = front.rows.end;
        front
    }

    /// A copy of the only row, unless the whole is the host's.
    pub fn frozen(&self) -> Option<Foreign> {
        let whole = self.arrays()?;
        Some(Arc::new(Parsed::frozen(&whole.label, whole.rows(&self.rows).and_then(|tensors| Frozen::new(&tensors)))))
    }
}
