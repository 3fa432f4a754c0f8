//! The lists of one feature, over many records or steps.

use super::values::{Kind, List, Values};
use crate::{Error, Result};

/// One list for each record of a batch, or for each step of a sequence.
pub enum Column {
    /// `rows` lists of `width` values, end to end in `all`.
    Even { all: List, rows: usize, width: usize },
    /// `None` leaves the key out of that record.
    Uneven(Vec<Option<List>>),
}

impl Column {
    pub fn even(all: List, rows: usize) -> Self {
        Self::Even { all, rows, width: all.count.checked_div(rows).unwrap_or(0) }
    }

    /// Gives all rows one kind, without which no spec could read them: integers among floats become floats, and an
    /// empty row follows the others.
    pub fn uneven(values: &mut Values, mut rows: Vec<Option<List>>) -> Result<Self> {
        let has = |kind| rows.iter().flatten().any(|list| list.kind == kind && list.count > 0);
        let kind = match (has(Kind::Bytes), has(Kind::Float), has(Kind::Int64)) {
            (false, false, false) => return Ok(Self::Uneven(rows)),
            (false, false, true) => Kind::Int64,
            (false, true, _) => Kind::Float,
            (true, false, false) => Kind::Bytes,
            (true, ..) => return Err(Error::invalid("a column holds strings or numbers, but this one has both")),
        };
        for list in rows.iter_mut().flatten().filter(|list| list.kind != kind && list.kind != Kind::None) {
            let old = std::mem::take(list);
            values.declare(list, kind)?;
            if old.count > 0 {
                let ints = values.ints[old.range()].to_vec();
                values.push_ints(list, ints.into_iter())?;
            }
        }
        Ok(Self::Uneven(rows))
    }

    /// Row `i` holds the values of `all` from `splits[i]` to `splits[i + 1]`.
    pub fn split(all: List, splits: &[i64]) -> Result<Self> {
        if splits.first() != Some(&0) || splits.last() != Some(&(all.count as i64)) || !splits.is_sorted() {
            return Err(Error::invalid("row_splits must rise from 0 to the number of values"));
        }
        let row = |ends: &[i64]| Some(all.part(ends[0] as usize, (ends[1] - ends[0]) as usize));
        Ok(Self::Uneven(splits.windows(2).map(row).collect()))
    }

    pub(super) fn rows(&self) -> usize {
        match self {
            Self::Even { rows, .. } => *rows,
            Self::Uneven(lists) => lists.len(),
        }
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> Option<List> {
        match self {
            Self::Even { all, width, .. } => Some(all.part(row * width, *width)),
            Self::Uneven(lists) => lists[row],
        }
    }
}
