//! Turns columns into framed `Example`s, a row a record.

use std::ops::Range;
use std::sync::mpsc::sync_channel;
use std::thread;

use super::example::{Feature, LARGEST_MESSAGE, check_size, sort};
use super::values::{Kind, List, Values};
use super::wire::{field_size, put_message, short_varint};
use crate::framing::{self, HEADER};
use crate::{Error, Result};

/// About how much is encoded before it is passed on, so that it is still in the cache when it is written.
const CHUNK: usize = 256 << 10;
/// The most that a map entry adds to its key and values, with every length below 2 GiB.
const ENTRY_OVERHEAD: usize = 30;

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

/// The entry of a one-number feature, encoded ahead, in which only the number and its lengths change.
struct Template {
    bytes: [u8; Self::ROOM],
    /// Where the number starts.
    number: usize,
}

impl Template {
    const ROOM: usize = 64;

    fn new(values: &Values, key: &[u8], sample: List) -> Option<Self> {
        // Before the number come the key and five pairs of a tag and a length.
        let number = key.len() + 10;
        if number + 8 > Self::ROOM {
            return None;
        }
        let mut entry = Vec::new();
        Feature::measure(values, sample).put_entry(&mut entry, key);
        entry.resize(Self::ROOM, 0);
        Some(Self { bytes: entry.try_into().ok()?, number })
    }

    /// Copies a fixed amount and cuts it back, which costs less than a copy of the exact size.
    #[inline]
    fn put(&self, out: &mut Vec<u8>, number: [u8; 8], size: usize) {
        let start = out.len();
        out.extend_from_slice(&self.bytes);
        let entry = &mut out[start..];
        entry[1] = (self.number + size - 2) as u8;
        let rest = &mut entry[self.number - 6..][..14];
        (rest[1], rest[3], rest[5]) = (size as u8 + 4, size as u8 + 2, size as u8);
        rest[6..].copy_from_slice(&number);
        out.truncate(start + self.number + size);
    }
}

enum Shortcut<'a> {
    None,
    Int64(Template, &'a [i64]),
    Float(Template, &'a [f32]),
}

impl<'a> Shortcut<'a> {
    fn new(values: &'a Values, key: &[u8], column: &Column) -> Self {
        let &Column::Even { all, width: 1, .. } = column else { return Self::None };
        match (all.kind, Template::new(values, key, all.part(0, 1))) {
            (Kind::Int64, Some(template)) => Self::Int64(template, &values.ints[all.range()]),
            (Kind::Float, Some(template)) => Self::Float(template, &values.floats[all.range()]),
            _ => Self::None,
        }
    }
}

/// Columns that have been checked: encoding them cannot fail.
pub struct Batch<'a> {
    values: &'a Values,
    columns: Vec<(&'a [u8], Column, Shortcut<'a>)>,
    rows: usize,
    rows_per_chunk: usize,
}

impl<'a> Batch<'a> {
    pub fn new(values: &'a Values, mut columns: Vec<(&'a [u8], Column)>) -> Result<Self> {
        let Some((first, rows)) = columns.first().map(|(key, column)| (*key, column.rows())) else {
            return Err(Error::invalid("a batch needs at least one column"));
        };
        if let Some((key, column)) = columns.iter().find(|(_, column)| column.rows() != rows) {
            let (found, first) = (column.rows(), String::from_utf8_lossy(first));
            return Err(
                Error::invalid(format!("expected {rows} rows, as {first:?} has, found {found}")).in_feature(key)
            );
        }
        sort(&mut columns)?;
        let keys: usize = columns.iter().map(|(key, _)| key.len()).sum();
        if values.size_bound() + keys + ENTRY_OVERHEAD * (columns.len() + 1) > LARGEST_MESSAGE {
            for row in 0..rows {
                let entry = |(key, column): &(&[u8], Column)| {
                    Some(field_size(Feature::measure(values, column.row(row)?).entry_size(key)))
                };
                check_size(field_size(columns.iter().filter_map(entry).sum()))?;
            }
        }
        let row_size = framing::OVERHEAD + keys + 10 * columns.len() + values.size_bound() / rows.max(1);
        let prepare = |(key, column)| {
            let shortcut = Shortcut::new(values, key, &column);
            (key, column, shortcut)
        };
        let columns = columns.into_iter().map(prepare).collect();
        Ok(Self { values, columns, rows, rows_per_chunk: CHUNK.div_ceil(row_size) })
    }

    /// Passes all records to `consume` in order, as runs of whole frames. Up to `helpers` threads encode meanwhile.
    pub(super) fn encode(&self, helpers: usize, mut consume: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let chunks = self.rows.div_ceil(self.rows_per_chunk);
        let encode_chunk = |chunk: usize, out: &mut Vec<u8>| {
            let start = chunk * self.rows_per_chunk;
            out.clear();
            self.put_frames(out, start..self.rows.min(start + self.rows_per_chunk));
        };
        // A thread repays its start only over several chunks.
        let helpers = helpers.min(chunks / 4);
        thread::scope(|scope| {
            let start_helper = |first: usize| {
                let ((send_full, full), (send_empty, empty)) = (sync_channel(2), sync_channel::<Vec<u8>>(4));
                let work = move || {
                    (first..chunks).step_by(helpers).try_for_each(|chunk| {
                        let mut out = empty.try_recv().unwrap_or_default();
                        encode_chunk(chunk, &mut out);
                        send_full.send(out)
                    })
                };
                thread::Builder::new().spawn_scoped(scope, work).ok().map(|_| (full, send_empty))
            };
            let lanes: Vec<_> = (0..helpers).map(start_helper).collect();
            let mut own = Vec::new();
            for chunk in 0..chunks {
                if let Some(Some((full, empty))) = lanes.get(chunk % helpers.max(1))
                    && let Ok(frames) = full.recv()
                {
                    consume(&frames)?;
                    let _ = empty.try_send(frames);
                } else {
                    encode_chunk(chunk, &mut own);
                    consume(&own)?;
                }
            }
            Ok(())
        })
    }

    fn put_frames(&self, out: &mut Vec<u8>, rows: Range<usize>) {
        let mut last_size = 0;
        for row in rows {
            let start = out.len();
            out.extend_from_slice(&[0; HEADER]);
            last_size = put_message(out, 1, last_size, |out| self.put_entries(out, row));
            let (header, data) = out[start..].split_at_mut(HEADER);
            header.copy_from_slice(&framing::header(data.len() as u64));
            let footer = framing::footer(data);
            out.extend_from_slice(&footer);
        }
    }

    #[inline]
    fn put_entries(&self, out: &mut Vec<u8>, row: usize) {
        for (key, column, shortcut) in &self.columns {
            if let Shortcut::Float(template, floats) = shortcut {
                template.put(out, u64::from(floats[row].to_bits()).to_le_bytes(), 4);
            } else if let Shortcut::Int64(template, ints) = shortcut
                && let Some((bytes, size)) = short_varint(ints[row] as u64)
            {
                template.put(out, bytes, size);
            } else if let Some(list) = column.row(row) {
                Feature::measure(self.values, list).put_entry(out, key);
            }
        }
    }
}
