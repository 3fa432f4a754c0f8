//! Columns in which each record is one dense array: measure them, then write each into its place in the batch.

use super::decoders::{Image, Raw, Tensor};
use super::lists::{Fixed, List, Steps, fill_scalars};
use super::pad::{self, Filler};
use super::spec::{ColumnSpec, Layout, Source};
use super::tile::{Cells, Fault, Outcome};
use crate::array::{Array, Value};
use crate::buffer::Buffer;
use crate::{Error, Result};

/// The arrays that the rows of a tile hold.
pub trait Items: Sync {
    /// Whether one row is work enough to give to another thread. Such items are never strings.
    fn is_heavy(&self) -> bool {
        false
    }

    /// Appends the row's shape.
    fn measure(&self, row: usize, shapes: &mut Vec<usize>) -> Result<()>;

    /// Writes the row to the start of `out`. The rest of `out` is scratch space.
    fn write(&self, row: usize, out: &mut [u8], text: &mut Vec<u8>) -> Result<()>;
}

/// Runs `$body` with the column's [`Items`], compiled anew for each kind.
macro_rules! with_items {
    ($column:ident, $cells:ident, |$items:ident| $body:expr) => {{
        let (dtype, cells) = ($column.dtype, $cells);
        macro_rules! run {
            ($made:expr) => {{
                let $items = &$made;
                $body
            }};
        }
        match &$column.source {
            Source::Fixed { shape, default, unset_is_missing } => {
                run!(Fixed { cells, dtype, shape, default: default.as_ref(), unset_is_missing: *unset_is_missing })
            }
            Source::List { shape } => run!(List { cells, dtype, shape }),
            Source::Steps { shape, allow_missing } => {
                run!(Steps { cells, dtype, shape, allow_missing: *allow_missing })
            }
            Source::Raw { stored, shape, transform, seed } => {
                run!(Raw { cells, stored: *stored, shape, transform: transform.as_ref(), seed: *seed })
            }
            Source::Tensor { shape } => run!(Tensor { cells, dtype, shape: shape.as_deref() }),
            Source::Image { decoder, seed } => run!(Image { cells, decoder, seed: *seed }),
            Source::Nested { .. } | Source::Sparse { .. } => Err(Error::invalid("the feature is not dense").into()),
        }
    }};
}

/// Writes a tile of a column whose shape is fixed, from row `first` of `array` on.
pub fn fill(column: &ColumnSpec, cells: Cells<'_>, array: &mut Array, first: usize) -> Outcome<()> {
    let size = array.shape[1..].iter().product::<usize>() * column.dtype.size();
    let (out, text) = (&mut array.data[first * size..][..cells.rows() * size], &mut array.text);
    if let Source::Fixed { default, .. } = &column.source
        && size == column.dtype.size()
        && fill_scalars(cells, column.dtype, default.as_ref(), out)
    {
        return Ok(());
    }
    with_items!(column, cells, |items| (0..cells.rows())
        .try_for_each(|row| items.write(row, &mut out[row * size..], text).map_err(|e| Fault::at(row, e))))
}

/// The column's array, and its lengths if the layout asks for them.
pub fn build(column: &ColumnSpec, cells: Cells<'_>, bound: Option<usize>) -> Outcome<(Value, Option<Array>)> {
    let (rows, limit) = (cells.rows(), cells.tile.max_bytes);
    if let (Source::Fixed { shape, .. }, Layout::Stack) = (&column.source, &column.layout) {
        let mut array = Array::new(column.dtype, [&[rows], &shape[..]].concat(), limit)?;
        fill(column, cells, &mut array, 0)?;
        return Ok((Value::Dense(array), None));
    }
    with_items!(column, cells, |items| {
        let shapes = Shapes::measure(items, rows, empty_shape(&column.source))?;
        let (target, padding) = match &column.layout {
            Layout::Pad(padding) => (pad::target(&shapes, padding, bound)?, Some(padding)),
            _ => (shapes.common()?, None),
        };
        let mut array = Array::new(column.dtype, [&[rows], &target[..]].concat(), limit)?;
        let filler = Filler::new(padding, &mut array);
        let writer = Writer { items, shapes: &shapes, target: &target, filler, limit };
        writer.write(0..rows, &mut array.data, &mut array.text)?;
        let lengths = padding.and_then(|padding| padding.report).map(|report| pad::report(&shapes, &target, report));
        Ok((Value::Dense(array), lengths.transpose()?))
    })
}

/// Each row's size on `axis`.
pub fn lengths(column: &ColumnSpec, cells: Cells<'_>, axis: usize) -> Outcome<Vec<usize>> {
    let shapes = with_items!(column, cells, |items| Shapes::measure(items, cells.rows(), Vec::new()))?;
    let no_axis = || Error::invalid(format!("the feature has no axis {axis} to take a length from")).into();
    (0..shapes.rows).map(|row| shapes.get(row).get(axis).copied().ok_or_else(no_axis)).collect()
}

/// What is known of a record's shape when a batch has no record.
fn empty_shape(source: &Source) -> Vec<usize> {
    match source {
        Source::Fixed { shape, .. } => shape.clone(),
        Source::List { shape } | Source::Steps { shape, .. } => [&[0], &shape[..]].concat(),
        Source::Raw { shape, .. } => vec![0; shape.len()],
        Source::Tensor { shape } => shape.iter().flatten().map(|size| size.unwrap_or(0)).collect(),
        _ => vec![0; 3],
    }
}

/// The shape of each row. With no rows, it holds one shape that stands in for them.
pub struct Shapes {
    pub rows: usize,
    pub rank: usize,
    pub sizes: Vec<usize>,
}

impl Shapes {
    fn measure(items: &impl Items, rows: usize, empty: Vec<usize>) -> Outcome<Self> {
        let mut rank = empty.len();
        let mut sizes = if rows == 0 { empty } else { Vec::with_capacity(rows * rank) };
        for row in 0..rows {
            items.measure(row, &mut sizes).map_err(|error| Fault::at(row, error))?;
            if row == 0 {
                rank = sizes.len();
            } else if sizes.len() != (row + 1) * rank {
                let reason =
                    format!("expected rank {rank} like the batch's first record, found {:?}", &sizes[row * rank..]);
                return Err(Fault::at(row, Error::invalid(reason)));
            }
        }
        Ok(Self { rows, rank, sizes })
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[usize] {
        &self.sizes[row * self.rank..][..self.rank]
    }

    fn common(&self) -> Outcome<Vec<usize>> {
        let first = self.get(0);
        let Some(row) = (1..self.rows).find(|&row| self.get(row) != first) else { return Ok(first.to_vec()) };
        let reason = format!(
            "expected shape {first:?} like the batch's first record, found {:?}; use padded_batch, or give a size",
            self.get(row)
        );
        Err(Fault::at(row, Error::invalid(reason)))
    }
}

struct Writer<'a, I> {
    items: &'a I,
    shapes: &'a Shapes,
    target: &'a [usize],
    filler: Filler,
    limit: usize,
}

impl<I: Items> Writer<'_, I> {
    fn write(&self, rows: std::ops::Range<usize>, out: &mut [u8], text: &mut Vec<u8>) -> Outcome<()> {
        let slot = out.len() / rows.len().max(1);
        // Outside a pool, `join` would start rayon's global one, which does not survive a fork.
        if self.items.is_heavy() && rows.len() > 1 && rayon_core::current_thread_index().is_some() {
            let (middle, (front, back)) = (rows.start + rows.len() / 2, out.split_at_mut(rows.len() / 2 * slot));
            let (front, back) = rayon_core::join(
                || self.write(rows.start..middle, front, &mut Vec::new()),
                || self.write(middle..rows.end, back, &mut Vec::new()),
            );
            return front.and(back);
        }
        for (index, row) in rows.enumerate() {
            self.write_row(row, &mut out[index * slot..][..slot], text).map_err(|error| Fault::at(row, error))?;
        }
        Ok(())
    }

    #[inline]
    fn write_row(&self, row: usize, slot: &mut [u8], text: &mut Vec<u8>) -> Result<()> {
        let shape = self.shapes.get(row);
        let bytes = shape.iter().fold(self.filler.size(), |bytes, &size| bytes.saturating_mul(size));
        // Short only on the first axis, a record is a prefix of its slot.
        if bytes <= slot.len() && shape.iter().zip(self.target).skip(1).all(|(own, padded)| own == padded) {
            self.items.write(row, slot, text)?;
            self.filler.fill(&mut slot[bytes..]);
        } else if bytes <= self.limit {
            let mut whole = Buffer::new(bytes)?;
            self.items.write(row, &mut whole, text)?;
            self.filler.copy(&whole, shape, slot, self.target);
        } else {
            return Err(Error::exhausted(format!("shape {shape:?} is larger than max_batch_bytes={}", self.limit)));
        }
        Ok(())
    }
}
