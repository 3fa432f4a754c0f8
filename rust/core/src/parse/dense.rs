//! Columns in which each record is one dense array: measure them, then write each into its place in the batch.

use std::ops::Range;

use super::decoders::{Decoded, Image, Raw, Seed, Tensor};
use super::items::{Items, STRETCH_BYTES};
use super::lists::{Fixed, List, Steps, fill_scalars};
use super::spec::{ColumnSpec, Source};
use super::tile::Cells;
use crate::array::Array;
use crate::buffer::Buffer;
use crate::example::varint;
use crate::kernels::fault::{Fault, Outcome};
use crate::kernels::pad::Filler;
use crate::kernels::shapes::{Shapes, wrong_rank};
use crate::{Error, Result};

/// Rows up to this size are padded beforehand, a stretch at a time.
const SHORT_ROW_BYTES: usize = 16 << 10;

/// Runs `$body` with the column's [`Items`], compiled anew for each kind.
macro_rules! with_items {
    ($column:ident, $cells:ident, |$items:ident| $body:expr) => {{
        let (column, dtype, cells) = ($column, $column.dtype, $cells);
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
            Source::List { shape, required } => run!(List { cells, dtype, shape, required: *required }),
            Source::Steps { shape, allow_missing } => {
                run!(Steps { cells, dtype, shape, allow_missing: *allow_missing })
            }
            Source::Raw { stored, shape, transform, seed } => {
                let decode = Raw { cells, stored: *stored, shape, transform: transform.as_ref(), seed: *seed };
                run!(Decoded { cells, column, decode })
            }
            Source::Tensor { shape } => {
                let decode = Tensor { dtype, shape: shape.as_deref(), max_nesting: cells.tile.max_nesting };
                run!(Decoded { cells, column, decode })
            }
            Source::Image { decoder, seed } => {
                run!(Decoded { cells, column, decode: Image { cells, decoder, seed: *seed } })
            }
            Source::Audio { decoder } => run!(Decoded { cells, column, decode: decoder }),
            Source::Seed { seed } => run!(Seed(cells, *seed)),
            Source::Nested { .. } | Source::Sparse { .. } => Err(Error::invalid("the feature is not dense").into()),
        }
    }};
}

/// Writes a tile of a column whose shape is fixed, from row `first` of `array` on.
pub fn fill(column: &ColumnSpec, cells: Cells<'_>, array: &mut Array, first: usize) -> Outcome<()> {
    let size = array.shape[1..].iter().product::<usize>() * column.dtype.size();
    let (out, text) = (&mut array.data[first * size..], &mut array.text);
    if let Source::Fixed { default, .. } = &column.source
        && size == column.dtype.size()
        && fill_scalars(cells, column.dtype, default.as_ref(), out, text)
    {
        return Ok(());
    }
    let out = &mut out[..cells.rows() * size];
    with_items!(column, cells, |items| (0..cells.rows())
        .try_for_each(|row| items.write(row, &mut out[row * size..], text).map_err(|e| Fault::at(row, e))))
}

pub fn measure(column: &ColumnSpec, cells: Cells<'_>) -> Outcome<Shapes> {
    let rows = cells.rows();
    if rows == 0 {
        let axes = if column.source.decodes() { usize::from(column.in_lists) + usize::from(column.each) } else { 0 };
        let sizes = [vec![0; axes], column.source.shape_of_none()].concat();
        return Ok(Shapes { rows, rank: sizes.len(), sizes });
    }
    with_items!(column, cells, |items| {
        let (mut rank, mut sizes) = (0, Vec::with_capacity(rows));
        for row in 0..rows {
            items.measure(row, &mut sizes).map_err(|error| Fault::at(row, error))?;
            if row == 0 {
                rank = sizes.len();
            } else if sizes.len() != (row + 1) * rank {
                return Err(wrong_rank(row, rank, &sizes[row * rank..]));
            }
        }
        Ok(Shapes { rows, rank, sizes })
    })
}

/// How the rows of a tile, which have these shapes, fit slots of the target's shape.
#[derive(Clone, Copy)]
pub struct Placement<'a> {
    pub shapes: &'a Shapes,
    pub target: &'a [usize],
    pub filler: &'a Filler,
}

/// Writes each row of a tile to its slot in `out`.
pub fn write(
    column: &ColumnSpec,
    cells: Cells<'_>,
    placement: Placement<'_>,
    out: &mut [u8],
    text: &mut Vec<u8>,
) -> Outcome<()> {
    // Outside a pool, `join` would start rayon's global one, which does not survive a fork.
    let shared = column.source.is_heavy() && rayon_core::current_thread_index().is_some();
    let (rows, limit) = (cells.rows(), cells.tile.max_bytes);
    with_items!(column, cells, |items| Writer { items, placement, shared, limit }.write(0..rows, out, text))
}

/// Each row's size on `axis`.
pub fn lengths(column: &ColumnSpec, cells: Cells<'_>, axis: usize) -> Outcome<Vec<usize>> {
    let shapes = measure(column, cells)?;
    let no_axis = || Error::invalid(format!("the feature has no axis {axis} to take a length from")).into();
    (0..shapes.rows).map(|row| shapes.get(row).get(axis).copied().ok_or_else(no_axis)).collect()
}

struct Writer<'a, I> {
    items: &'a I,
    placement: Placement<'a>,
    /// Whether other threads take some of the rows.
    shared: bool,
    limit: usize,
}

impl<I: Items> Writer<'_, I> {
    fn write(&self, rows: Range<usize>, out: &mut [u8], text: &mut Vec<u8>) -> Outcome<()> {
        let slot = out.len() / rows.len().max(1);
        if self.shared && rows.len() > 1 {
            let (middle, (front, back)) = (rows.start + rows.len() / 2, out.split_at_mut(rows.len() / 2 * slot));
            let (front, back) = rayon_core::join(
                || self.write(rows.start..middle, front, &mut Vec::new()),
                || self.write(middle..rows.end, back, &mut Vec::new()),
            );
            return front.and(back);
        }
        let pads_first = (1..=SHORT_ROW_BYTES).contains(&slot) && self.is_mostly_padding(rows.clone(), out.len());
        let mut padded = 0;
        for (index, row) in rows.enumerate() {
            if pads_first && padded == index * slot {
                padded = out.len().min(padded + STRETCH_BYTES / slot * slot);
                self.placement.filler.fill(&mut out[index * slot..padded]);
            }
            let slot = &mut out[index * slot..][..slot];
            self.write_row(row, slot, pads_first, text).map_err(|error| Fault::at(row, error))?;
        }
        Ok(())
    }

    fn is_mostly_padding(&self, rows: Range<usize>, room: usize) -> bool {
        rows.map(|row| self.bytes(row)).fold(0, usize::saturating_add) < room / 2
    }

    /// The size of the row's own values.
    #[inline]
    fn bytes(&self, row: usize) -> usize {
        let Placement { shapes, filler, .. } = self.placement;
        shapes.get(row).iter().fold(filler.size(), |bytes, &size| bytes.saturating_mul(size))
    }

    #[inline]
    fn write_row(&self, row: usize, slot: &mut [u8], is_padded: bool, text: &mut Vec<u8>) -> Result<()> {
        let Placement { shapes, target, filler } = self.placement;
        let (shape, bytes) = (shapes.get(row), self.bytes(row));
        // Short only on the first axis, a record is a prefix of its slot.
        if bytes <= slot.len() && shape.iter().zip(target).skip(1).all(|(own, padded)| own == padded) {
            let end = if is_padded { slot.len().min(bytes + varint::SCRATCH_BYTES) } else { slot.len() };
            self.items.write(row, &mut slot[..end], text)?;
            filler.fill(&mut slot[bytes..end]);
        } else if bytes <= self.limit {
            let mut whole = Buffer::new(bytes)?;
            self.items.write(row, &mut whole, text)?;
            filler.copy(&whole, shape, slot, target);
        } else {
            return Err(Error::exhausted(format!("shape {shape:?} is larger than max_batch_bytes={}", self.limit)));
        }
        Ok(())
    }
}
