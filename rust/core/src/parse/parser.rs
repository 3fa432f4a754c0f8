//! A compiled spec, which locates the features of records.

use std::collections::HashMap;

use bumpalo::Bump;

use super::spec::{ColumnSpec, Key, Layout, Size, Source, Spec};
use super::tile::{Cells, Row, Tile};
use super::{dense, nested};
use crate::dtype::DType;
use crate::example::{Hints, Locator, Map, Message, Reader, Values, diagnosed};
use crate::kernels::fault::{Fault, Outcome};
use crate::prefetch::{prefetch, prefetch_starts};

const PREFETCH_ROWS: usize = 3;
const LOOKED_UP_TOGETHER: usize = 32;
const PREFETCH_BYTES: usize = 2048;

pub struct Parser {
    pub(super) spec: Spec,
    /// For each column, the slot of its own key and then those of the other keys that it reads.
    slots: Vec<Vec<usize>>,
    keys: Vec<(Map, Key)>,
    locator: Locator,
    /// Each column's shape in one record, where that is known beforehand.
    pub(super) fixed_shapes: Vec<Option<Vec<usize>>>,
}

impl Parser {
    pub fn new(spec: Spec) -> Self {
        let (mut keys, mut known) = (Vec::new(), HashMap::new());
        let mut slot = |key: (Map, Key)| {
            *known.entry(key.clone()).or_insert_with(|| {
                keys.push(key);
                keys.len() - 1
            })
        };
        let slots = spec.columns.iter().map(|column| keys_of(column).map(&mut slot).collect()).collect();
        let fixed_shapes = spec.columns.iter().map(fixed_shape).collect();
        Self { locator: Locator::new(&keys, spec.exhaustive), spec, slots, keys, fixed_shapes }
    }

    pub fn is_single(&self) -> bool {
        self.spec.single
    }

    /// Whether `Batch::add` may be called many times, with a few rows each. Images would then be too few to share
    /// between threads.
    pub fn takes_rows_piecemeal(&self) -> bool {
        self.spec.columns.iter().all(|column| column.source.is_dense() && !column.source.is_heavy())
    }

    /// Whether these columns have shapes that are known beforehand. No image has.
    pub fn are_fixed(&self, columns: &[usize]) -> bool {
        columns.iter().all(|&column| self.fixed_shapes.get(column).is_some_and(Option::is_some))
    }

    pub fn pads(&self) -> bool {
        self.spec.columns.iter().any(|column| column.layout.padding().is_some())
    }

    /// Whether a column's shape comes from decoding bytes.
    pub fn decodes(&self) -> bool {
        self.spec.columns.iter().any(|column| column.source.decodes())
    }

    /// A guess at the bytes that `rows` records of `stored` bytes in all parse to, for sizing read-ahead.
    pub fn expected_bytes(&self, rows: usize, stored: usize) -> usize {
        const ARRAY_OVERHEAD: usize = 128;
        let arrays = self.spec.columns.len() * if self.spec.single { rows } else { 1 };
        let cost = |column: &ColumnSpec| {
            let each = |count: usize| count.saturating_mul(rows * column.dtype.size());
            match (&column.source, &column.layout) {
                (Source::Image { .. }, _) => 16 * stored + (16 << 10) * rows,
                (Source::Audio { .. }, _) => 4 * stored,
                (Source::Fixed { shape, .. }, _) => each(shape.iter().product()),
                (_, Layout::Pad(padding)) => {
                    each(padding.sizes.iter().flatten().fold(1, |n, &size| size.saturating_mul(n)))
                }
                _ => 0,
            }
        };
        // A varint of one byte becomes eight.
        let varints =
            |column: &ColumnSpec| column.dtype == DType::Int64 && !matches!(column.source, Source::Fixed { .. });
        let lists = if self.spec.columns.iter().any(varints) { 8 * stored } else { stored };
        self.spec.columns.iter().map(cost).fold(lists + arrays * ARRAY_OVERHEAD, usize::saturating_add)
    }

    /// Each row's size on the axis that the spec buckets by, or nothing if it has none.
    pub fn bucket_lengths(&self, rows: &[Row<'_>]) -> Outcome<Vec<usize>> {
        let arena = Bump::new();
        self.measure_for_bucket(&self.tile(rows, &self.find(rows, &arena, &mut hints_for(rows.len()))?))
    }

    fn measure_for_bucket(&self, tile: &Tile<'_>) -> Outcome<Vec<usize>> {
        let Some(bucket) = &self.spec.bucket else { return Ok(Vec::new()) };
        let (column, cells) = (&self.spec.columns[bucket.column], self.cells(tile, bucket.column));
        let lengths = match &column.source {
            Source::Nested { .. } => nested::outer_lengths(column, cells),
            _ => dense::lengths(column, cells, bucket.axis),
        };
        lengths.map_err(|fault| fault.in_feature(&column.key))
    }

    /// The slots of a [`Tile`] of these rows.
    pub(super) fn find<'a>(&self, rows: &[Row<'a>], arena: &'a Bump, hints: &mut Hints) -> Outcome<Vec<Values<'a>>> {
        let (width, max_nesting) = (self.keys.len(), self.spec.max_nesting);
        let mut slots = vec![Values::MISSING; rows.len() * width];
        for (index, row) in rows.iter().enumerate() {
            // Shuffled records lie anywhere in memory, where the CPU cannot foresee them.
            if index % LOOKED_UP_TOGETHER == 0 {
                prefetch_starts(rows[index..].iter().take(LOOKED_UP_TOGETHER).map(|row| row.data.bytes()));
            }
            if let Some(later) = rows.get(index + PREFETCH_ROWS) {
                prefetch(&later.data.bytes()[..later.data.len().min(PREFETCH_BYTES)]);
            }
            let located = self.locator.locate(
                row.data,
                Reader { arena, max_nesting },
                hints,
                &mut slots[index * width..][..width],
            );
            if !located.map_err(|error| Fault::at(index, diagnosed(row.data, error)))? {
                Message::decode_example(row.data).map_err(|error| Fault::at(index, error))?;
            }
        }
        Ok(slots)
    }

    pub(super) fn tile<'a>(&'a self, rows: &'a [Row<'a>], slots: &'a [Values<'a>]) -> Tile<'a> {
        Tile { rows, slots, keys: &self.keys, max_nesting: self.spec.max_nesting, max_bytes: self.spec.max_batch_bytes }
    }

    pub(super) fn cells<'a>(&'a self, tile: &'a Tile<'a>, column: usize) -> Cells<'a> {
        Cells::new(tile, &self.slots[column], column)
    }

    /// The size that `pad_to_bucket_boundary` asks for.
    pub(super) fn bucket_bound(&self, tile: &Tile<'_>) -> Outcome<Option<usize>> {
        let Some(boundaries) = self.spec.bucket.as_ref().and_then(|bucket| bucket.pad_to_boundaries.as_ref()) else {
            return Ok(None);
        };
        let length = self.measure_for_bucket(tile)?.first().copied().unwrap_or(0);
        let boundary = boundaries.iter().find(|&&boundary| length < boundary).ok_or_else(|| {
            let reason = format!("pad_to_bucket_boundary needs lengths below the last boundary, found {length}");
            Fault::at(0, crate::Error::invalid(reason))
        })?;
        Ok(Some(boundary - 1))
    }
}

pub(super) fn hints_for(rows: usize) -> Hints {
    if rows < 8 { Hints::unused() } else { Hints::default() }
}

fn keys_of(column: &ColumnSpec) -> impl Iterator<Item = (Map, Key)> {
    let others: Vec<&Key> = match &column.source {
        Source::Nested { partitions, .. } => partitions.iter().filter_map(|partition| partition.key()).collect(),
        Source::Sparse { index_keys, .. } => index_keys.iter().collect(),
        Source::Raw { shape, .. } => shape.iter().filter_map(Size::key).collect(),
        _ => Vec::new(),
    };
    let map = if column.in_lists { Map::Lists } else { Map::Features };
    // The steps of a list are stacked, so they share the sizes that the context has.
    let of_others = if column.source.decodes() { Map::Features } else { map };
    std::iter::once((map, column.key.clone())).chain(others.into_iter().map(move |key| (of_others, key.clone())))
}

fn fixed_shape(column: &ColumnSpec) -> Option<Vec<usize>> {
    match (&column.source, &column.layout) {
        (Source::Fixed { shape, .. }, Layout::Stack) => Some(shape.clone()),
        (Source::Raw { shape, transform: None, .. }, Layout::Stack) if !column.each && !column.in_lists => {
            shape.iter().map(Size::fixed).collect()
        }
        (Source::Seed { .. }, _) => Some(Vec::new()),
        _ => None,
    }
}
