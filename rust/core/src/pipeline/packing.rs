//! What `pack` takes, and what it makes of the elements that [`super::stages::Pack`] has put in a row.

use std::sync::Arc;

use serde::Deserialize;
use smallvec::SmallVec;

use super::element::Element;
use super::parsed::{Foreign, Parsed};
use crate::kernels::pack::Rows;
use crate::kernels::pad::Padding;
use crate::tensor::{Budget, Tensor};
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

/// One number for each key.
pub type Lengths = SmallVec<[usize; 4]>;

/// The value of an element that is to be packed.
pub struct Packable {
    pub packing: Arc<Packing>,
    /// For each key, a tensor of one row.
    pub lists: SmallVec<[Tensor; 1]>,
}

fn no_lists() -> Error {
    Error::new(ErrorKind::Internal, "pack was given an element that has no lists")
}

impl Packable {
    pub fn of(element: &Element) -> Result<&Self> {
        if let Element::Derived { value, .. } = element { value.downcast_ref() } else { None }.ok_or_else(no_lists)
    }

    pub fn lengths(&self) -> Result<Lengths> {
        self.lists.iter().map(|list| list.shape.get(1).copied().ok_or_else(no_lists)).collect()
    }
}

/// A row lists how many items of its first element an earlier row has taken, and then its elements.
fn row_of(row: &Element) -> Option<(usize, &[Element])> {
    let Element::List(items) = row else { return None };
    let [Element::Number { value: offset, .. }, elements @ ..] = &items[..] else { return None };
    Some((*offset as usize, elements))
}

/// One row, or those of a batch.
fn rows_in(element: &Element) -> &[Element] {
    match element {
        Element::List(rows) if row_of(element).is_none() => rows,
        row => std::slice::from_ref(row),
    }
}

fn first_in(rows: &[Element]) -> Result<&Packable> {
    Packable::of(rows.first().and_then(row_of).and_then(|(_, elements)| elements.first()).ok_or_else(no_lists)?)
}

/// A guess at the bytes of a row or a batch, for sizing read-ahead.
pub fn expected_bytes(element: &Element) -> usize {
    let keys = first_in(rows_in(element)).into_iter().flat_map(|first| &first.packing.keys);
    keys.fold(0, |sum, key| key.length.saturating_mul(16 * rows_in(element).len()).saturating_add(sum))
}

/// The arrays of a row, or of a batch of rows.
pub fn fill(element: &Element) -> Result<Foreign> {
    let (rows, is_batch) = (rows_in(element), row_of(element).is_none());
    let Packable { packing, lists } = first_in(rows)?;
    let budget = Budget::new(packing.limit);
    let start = |(key, list): (&PackedKey, &Tensor)| {
        Rows::new(&[rows.len(), key.length][usize::from(!is_batch)..], list, &key.padding, &budget)
    };
    let mut filled = packing.keys.iter().zip(lists).map(start).collect::<Result<Vec<_>>>()?;
    for row in rows {
        let (mut offset, elements) = row_of(row).ok_or_else(no_lists)?;
        for element in elements {
            for ((rows, list), key) in filled.iter_mut().zip(&Packable::of(element)?.lists).zip(&packing.keys) {
                rows.add(list, offset)
                    .map_err(|error| element.recipe().blame(error.in_feature(key.name.as_bytes())).0)?;
            }
            offset = 0;
        }
        filled.iter_mut().for_each(Rows::end_row);
    }
    Ok(Parsed::dense(&packing.label, filled.into_iter().flat_map(Rows::finish).collect()))
}
