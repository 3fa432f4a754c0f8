//! What `pack` makes of the elements that [`super::stages::Pack`] has put in a row.

use super::element::Element;
use super::packable::{Packables, PackedKey, Row, no_lists};
use super::parsed::{Foreign, Parsed};
use crate::Result;
use crate::kernels::column::Column;
use crate::kernels::pack::Rows;
use crate::tensor::Budget;

pub fn run_of(element: Element) -> Result<Packables> {
    if let Element::Packables(run) = element { Ok(run) } else { Err(no_lists()) }
}

fn row_of(element: &Element) -> Result<&Row> {
    if let Element::Row(row) = element { Ok(row) } else { Err(no_lists()) }
}

/// One row, or those of a batch.
fn rows_in(element: &Element) -> &[Element] {
    if let Element::List(rows) = element { rows } else { std::slice::from_ref(element) }
}

fn first_in(rows: &[Element]) -> Result<&Packables> {
    row_of(rows.first().ok_or_else(no_lists)?).map(|row| &row.runs[0])
}

/// A guess at the bytes of a row or a batch, for sizing read-ahead.
pub fn expected_bytes(element: &Element) -> usize {
    let keys = first_in(rows_in(element)).into_iter().flat_map(|first| &first.packing().keys);
    keys.fold(0, |sum, key| key.length.saturating_mul(16 * rows_in(element).len()).saturating_add(sum))
}

/// The arrays of a row, or of a batch of rows.
pub fn fill(element: &Element) -> Result<Foreign> {
    let (rows, is_batch) = (rows_in(element), matches!(element, Element::List(_)));
    let first = first_in(rows)?;
    let (packing, budget) = (first.packing(), Budget::new(first.packing().limit));
    let start = |(key, (lists, row)): (&PackedKey, (&Column, usize))| {
        Rows::new(&[rows.len(), key.length][usize::from(!is_batch)..], &lists.row(row), &key.padding, &budget)
    };
    let mut filled = packing.keys.iter().zip(first.lists(0)).map(start).collect::<Result<Vec<_>>>()?;
    for row in rows {
        let &Row { mut offset, ref runs } = row_of(row)?;
        for run in runs {
            for (place, recipe) in run.recipes().iter().enumerate() {
                for ((rows, (lists, own)), key) in filled.iter_mut().zip(run.lists(place)).zip(&packing.keys) {
                    rows.add(lists, own, offset)
                        .map_err(|error| recipe.blame(error.in_feature(key.name.as_bytes())).0)?;
                }
                offset = 0;
            }
        }
        filled.iter_mut().for_each(Rows::end_row);
    }
    Ok(Parsed::dense(&packing.label, filled.into_iter().flat_map(Rows::finish).collect()))
}
