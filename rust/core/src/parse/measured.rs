//! A dense column whose shape the records decide. Its rows may come a few at a time, while each few are in cache.

use super::dense::{self, Placement};
use super::spec::ColumnSpec;
use super::tile::Cells;
use crate::array::Array;
use crate::kernels::fault::Outcome;
use crate::kernels::pad::{self, Filler};
use crate::kernels::shapes::{Shapes, wrong_rank};
use crate::{Error, Result};

pub struct Measured<'p> {
    column: &'p ColumnSpec,
    /// Of the whole batch.
    rows: usize,
    /// Of the rows so far.
    shapes: Shapes,
    /// The padded shape that the rows seen so far need.
    target: Vec<usize>,
    array: Option<(Array, Filler)>,
    /// The bytes that were written again because the array had to widen.
    pub moved: usize,
}

impl<'p> Measured<'p> {
    pub fn new(column: &'p ColumnSpec, rows: usize) -> Self {
        Self { column, rows, shapes: Shapes::default(), target: Vec::new(), array: None, moved: 0 }
    }

    /// Leaves room for rows that are still to come. Their faults are reported when they do.
    pub fn foresee(&mut self, cells: Cells<'_>, bound: Option<usize>) {
        if let Some(padding) = self.column.layout.padding()
            && let Ok(shapes) = dense::measure(self.column, cells)
            && let Ok(target) = pad::target(&shapes, padding, bound)
        {
            self.target = target;
        }
    }

    /// Writes the next rows. A fault's row counts from the first of these.
    pub fn add(&mut self, cells: Cells<'_>, bound: Option<usize>) -> Outcome<()> {
        let (shapes, done) = (dense::measure(self.column, cells)?, self.shapes.rows);
        if done > 0 && shapes.rank != self.shapes.rank {
            return Err(wrong_rank(0, self.shapes.rank, shapes.get(0)));
        }
        if let Some(padding) = self.column.layout.padding() {
            let earlier = std::mem::replace(&mut self.target, pad::target(&shapes, padding, bound)?);
            self.target.iter_mut().zip(earlier).for_each(|(size, earlier)| *size = earlier.max(*size));
        } else {
            if done == 0 {
                self.target = shapes.get(0).to_vec();
            }
            shapes.expect(&self.target)?;
        }
        let fitting = self.take_array(cells.tile.max_bytes).map_err(|error| match done + shapes.rows < self.rows {
            true => Error::new(error.kind, format!("{}; the rows still to come may need more", error.reason)),
            false => error,
        })?;
        let (array, filler) = self.array.insert(fitting);
        let slot = array.data.len() / self.rows.max(1);
        let out = &mut array.data[done * slot..][..shapes.rows * slot];
        let placement = Placement { shapes: &shapes, target: &self.target, filler };
        dense::write(self.column, cells, placement, out, &mut array.text)?;
        self.shapes.append(shapes);
        Ok(())
    }

    /// The array, made or widened so that its rows have the target's shape.
    fn take_array(&mut self, limit: usize) -> Result<(Array, Filler)> {
        if let Some(fitting) = self.array.take_if(|(array, _)| array.shape[1..] == self.target) {
            return Ok(fitting);
        }
        let mut array = Array::new(self.column.dtype, [&[self.rows], &self.target[..]].concat(), limit)?;
        let Some((narrow, filler)) = self.array.take() else {
            let filler = Filler::for_array(self.column.layout.padding(), &mut array);
            return Ok((array, filler));
        };
        let (from, to) = (narrow.data.len() / self.rows, array.data.len() / self.rows);
        for row in 0..self.shapes.rows {
            let (old, new) = (&narrow.data[row * from..][..from], &mut array.data[row * to..][..to]);
            filler.copy(old, &narrow.shape[1..], new, &self.target);
        }
        self.moved += self.shapes.rows * to;
        array.text = narrow.text;
        Ok((array, filler))
    }

    /// The column's array, and its lengths if the layout asks for them.
    pub fn finish(self) -> Result<(Array, Option<Array>)> {
        let (array, _) = self.array.ok_or_else(|| Error::invalid("the batch was given no rows"))?;
        let report = self.column.layout.padding().and_then(|padding| padding.report);
        Ok((array, report.map(|report| pad::report(&self.shapes, &self.target, report)).transpose()?))
    }
}
