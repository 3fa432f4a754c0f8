//! What `pack` makes of the elements that [`super::stages::Pack`] has put in one row.

use std::sync::Arc;

use serde::Deserialize;
use smallvec::SmallVec;

use super::element::{Element, Foreign};
use super::event::Parsed;
use crate::array::{Array, Value};
use crate::kernels::pack::Row;
use crate::kernels::pad::Padding;
use crate::tensor::Budget;
use crate::{Error, ErrorKind, Result};

/// The label of an element that is to be packed, which has one list for each key.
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

/// Shows an element's lists, which stay with it since it may be cut into several rows.
fn with_lists<T>(element: &Element, show: impl FnOnce(&[Value]) -> Result<T>) -> Result<T> {
    Parsed::of(element).ok_or_else(no_lists)?.with_values(show)
}

fn no_lists() -> Error {
    Error::new(ErrorKind::Internal, "pack was given an element that has no lists")
}

fn array(list: &Value) -> &Array {
    let (Value::Dense(values) | Value::Ragged { values, .. } | Value::Sparse { values, .. }) = list;
    values
}

impl Packing {
    pub fn of(element: &Element) -> Result<&Self> {
        Parsed::of(element).and_then(|parsed| parsed.label.downcast_ref()).ok_or_else(no_lists)
    }

    pub fn lengths(element: &Element) -> Result<Lengths> {
        with_lists(element, |lists| {
            lists.iter().map(|list| array(list).shape.first().copied().ok_or_else(no_lists)).collect()
        })
    }

    /// A guess at the bytes of a row, for sizing read-ahead.
    pub fn expected_bytes(row: &Element) -> usize {
        let packing = if let Element::List(items) = row { items.last().and_then(|it| Self::of(it).ok()) } else { None };
        packing.iter().flat_map(|it| &it.keys).fold(0, |sum, key| key.length.saturating_mul(32).saturating_add(sum))
    }

    /// A row lists how many items of its first element an earlier row has taken, and then its elements.
    pub fn fill(row: &Element) -> Result<Foreign> {
        let Element::List(items) = row else { return Err(no_lists()) };
        let [Element::Number { value: offset, .. }, first, ..] = &items[..] else { return Err(no_lists()) };
        let packing = Self::of(first)?;
        let (budget, keys) = (Budget::new(packing.limit), &packing.keys);
        let start = |(key, list): (&PackedKey, &Value)| Row::new(array(list), key.length, &key.padding, &budget);
        let mut rows: Vec<_> = with_lists(first, |lists| keys.iter().zip(lists).map(start).collect())?;
        for (number, element) in items[1..].iter().enumerate() {
            with_lists(element, |lists| {
                rows.iter_mut().zip(lists).zip(keys).try_for_each(|((row, list), key)| {
                    let len = array(list).shape[0];
                    let items = if number == 0 { len.min(*offset as usize) } else { 0 }..len;
                    let added = row.add(array(list), items).map_err(|error| error.in_feature(key.name.as_bytes()));
                    added.map_err(|error| element.recipe().blame(error).0)
                })
            })?;
        }
        Ok(Arc::new(Parsed::new(&packing.label, rows.into_iter().flat_map(Row::finish).map(Value::Dense).collect())))
    }
}
