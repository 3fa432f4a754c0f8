//! One value for each of some rows, and the ways to make a batch of such values.

use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;

use super::arrange::{concatenate, take_rows};
use super::fault::Outcome;
use super::lists::Lists;
use super::pad::{self, Filler, Padding};
use super::shapes::Shapes;
use crate::Result;
use crate::array::Array;
use crate::dtype::DType;
use crate::tensor::{Budget, Tensor};

/// Rows of at most this many bytes are worth joining, so that later kernels run once for all of them.
const SMALL_BYTES: usize = 256;

#[derive(Clone)]
pub enum Column {
    /// The rows have one shape.
    Together(Tensor),
    /// They differ in their first size only.
    Lists(Lists),
    /// A tensor of one row for each.
    Apart(Vec<Tensor>),
}

impl Column {
    /// Each of the tensors holds one row or more.
    pub fn of_rows(mut rows: Vec<Tensor>, budget: &Budget) -> Result<Self> {
        let is_small = |first: &Tensor| {
            first.dtype() != DType::String && first.size() * first.dtype().size() <= SMALL_BYTES * first.rows()
        };
        Ok(match &rows[..] {
            [_] => Self::Together(rows.remove(0)),
            [first, rest @ ..] if is_small(first) && rest.iter().all(|row| row.shape == first.shape) => {
                Self::Together(concatenate(&rows, 0, budget)?.into())
            }
            _ if rows.iter().all(|run| run.rows() == 1) => Self::Apart(rows),
            _ => Self::Apart(rows.iter().flat_map(|run| (0..run.rows()).map(|row| run.some_rows(row, 1))).collect()),
        })
    }

    /// From the items of all rows, end to end, and where those of each lie.
    pub fn of_lists(mut flat: Array, ranges: Arc<[Range<usize>]>) -> Self {
        if ranges.iter().all(|own| own.len() == ranges[0].len()) {
            flat.shape.splice(..1, [ranges.len(), ranges[0].len()]);
            return Self::Together(flat.into());
        }
        Self::Lists(Lists { flat: Tensor::row_of(flat), ranges })
    }

    pub fn tensors(&self) -> &[Tensor] {
        match self {
            Self::Together(tensor) | Self::Lists(Lists { flat: tensor, .. }) => std::slice::from_ref(tensor),
            Self::Apart(rows) => rows,
        }
    }

    /// What it would take as arrays, with all the text that its strings lie in.
    pub fn bytes(&self) -> usize {
        self.tensors().iter().map(|tensor| tensor.size() * tensor.dtype().size() + tensor.text().len()).sum()
    }

    pub fn row(&self, row: usize) -> Tensor {
        match self {
            Self::Together(tensor) => tensor.some_rows(row, 1),
            Self::Lists(lists) => lists.row(row),
            Self::Apart(rows) => rows[row].clone(),
        }
    }

    /// The first size of a row, unless it is a scalar.
    pub fn length(&self, row: usize) -> Option<usize> {
        match self {
            Self::Together(tensor) => tensor.shape.get(1).copied(),
            Self::Lists(lists) => Some(lists.ranges[row].len()),
            Self::Apart(rows) => rows[row].shape.get(1).copied(),
        }
    }

    /// Adds tensors that hold `count` rows from `start` on.
    pub fn append_rows(&self, start: usize, count: usize, to: &mut Vec<Tensor>) {
        match self {
            Self::Together(tensor) => to.push(tensor.some_rows(start, count)),
            Self::Lists(lists) => to.extend((start..start + count).map(|row| lists.row(row))),
            Self::Apart(rows) => to.extend_from_slice(&rows[start..][..count]),
        }
    }

    /// The rows at these places.
    pub fn chosen(&self, places: &[usize], budget: &Budget) -> Result<Self> {
        match self {
            Self::Together(tensor) if tensor.rows() == 1 => Ok(self.clone()),
            Self::Together(tensor) => take_rows(tensor, places, budget).map(Self::Together),
            Self::Lists(lists) => Ok(Self::Lists(lists.chosen(places))),
            Self::Apart(rows) => Ok(Self::Apart(places.iter().map(|&place| rows[place].clone()).collect())),
        }
    }
}

/// How rows become a batch.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// All have this shape, so each can be written to its slot as soon as it is made.
    Fixed(Vec<usize>),
    /// All must have one shape.
    Stack,
    /// Gives the lengths or the shapes too, if the padding asks for them.
    Pad(Padding),
    /// End to end. Gives the length of each too.
    Join,
}

impl Layout {
    /// Appends the batch of the rows of `parts`, which have one type and one rank.
    pub fn collect(&self, parts: &[Tensor], budget: &Budget, out: &mut Vec<Array>) -> Outcome<()> {
        let (rows, rank) = (parts.iter().map(Tensor::rows).sum(), parts[0].shape.len() - 1);
        let each_row = || parts.iter().flat_map(|part| (0..part.rows()).map(|row| part.some_rows(row, 1)));
        let shapes = || {
            let sizes = parts.iter().flat_map(|part| (0..part.rows()).flat_map(|_| &part.shape[1..])).copied();
            Shapes { rows, rank, sizes: sizes.collect() }
        };
        match self {
            Self::Fixed(_) | Self::Stack => {
                if parts.iter().any(|part| part.shape[1..] != parts[0].shape[1..]) {
                    shapes().expect(&parts[0].shape[1..])?;
                }
                out.push(concatenate(parts, 0, budget)?);
            }
            Self::Pad(padding) => {
                let shapes = shapes();
                let shape = [vec![rows], pad::target(&shapes, padding, None)?].concat();
                let mut batch = budget.array(parts[0].dtype(), &shape)?;
                Filler::for_array(Some(padding), &mut batch).fill(&mut batch.data);
                let slot = batch.data.len() / rows;
                for (number, row) in each_row().enumerate() {
                    let cut = |row: Tensor, axis: usize| {
                        let kept = row.shape[axis].min(shape[axis]);
                        row.narrowed(axis, 0, 1, kept)
                    };
                    let row = (1..=rank).fold(row, cut);
                    row.write_with_text(&mut batch.data[number * slot..], &shape, &mut batch.text, budget)?;
                }
                out.push(batch);
                out.extend(padding.report.map(|report| pad::report(&shapes, &shape[1..], report)).transpose()?);
            }
            Self::Join => {
                let lists: Vec<_> = each_row().collect();
                out.push(Tensor::from(concatenate(&lists, 1, budget)?).into_row(budget)?);
                out.push(Array::from_int64(vec![rows], lists.iter().map(|list| list.shape[1] as i64))?);
            }
        }
        Ok(())
    }
}
