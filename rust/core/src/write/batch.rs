//! Turns columns into framed `Example`s, a row a record.

use std::ops::Range;
use std::sync::mpsc::sync_channel;
use std::thread;

use super::column::Column;
use super::example::{Feature, LARGEST_MESSAGE, Single, check_size, put_entry, sort};
use super::values::{Kind, Values};
use super::wire::{field_size, put_message};
use crate::framing::{self, HEADER};
use crate::{Error, Result};

/// About how much is encoded before it is passed on, so that it is still in the cache when it is written.
const CHUNK: usize = 256 << 10;
/// The most that a map entry adds to its key and values, with every length below 2 GiB.
const ENTRY_OVERHEAD: usize = 30;

enum Numbers<'a> {
    Float(&'a [f32]),
    Int64(&'a [i64]),
}

/// A column of one short number a record, under a short key. Its entries are written by copies of fixed sizes that
/// overlap, which costs less than copies of the exact sizes.
struct Scalars<'a> {
    key: [u8; Scalars::KEY],
    key_length: usize,
    numbers: Numbers<'a>,
}

impl<'a> Scalars<'a> {
    const KEY: usize = 48;
    /// How far `put` reaches.
    const REACH: usize = 4 + Self::KEY + Single::TAGS + 8;

    fn new(values: &'a Values, name: &[u8], column: &Column) -> Option<Self> {
        let &Column::Even { all, width: 1, .. } = column else { return None };
        let mut key = [0; Scalars::KEY];
        key.get_mut(..name.len())?.copy_from_slice(name);
        let numbers = match all.kind {
            Kind::Float => Numbers::Float(&values.floats[all.range()]),
            Kind::Int64 => Numbers::Int64(&values.ints[all.range()]),
            _ => return None,
        };
        Some(Self { key, key_length: name.len(), numbers })
    }

    /// Returns the entry's size, or `None` if this row's number is not short.
    #[inline(always)]
    fn put(&self, out: &mut [u8], row: usize) -> Option<usize> {
        let (out, key) = (out.first_chunk_mut::<{ Scalars::REACH }>()?, self.key_length.min(Self::KEY));
        let single = match self.numbers {
            Numbers::Float(floats) => Single::float(floats[row]),
            Numbers::Int64(ints) => Single::int64(ints[row])?,
        };
        *out.first_chunk_mut()? = single.head(key);
        *out[4..].first_chunk_mut()? = self.key;
        *out[4 + key..].first_chunk_mut()? = single.tags;
        *out[4 + key + Single::TAGS..].first_chunk_mut()? = single.number;
        Some(4 + key + Single::TAGS + single.size)
    }
}

/// Columns that have been checked: encoding them cannot fail.
pub struct Batch<'a> {
    values: &'a Values,
    columns: Vec<(&'a [u8], Column)>,
    /// For each column, its faster form if it has one.
    scalars: Vec<Option<Scalars<'a>>>,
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
        let scalars = columns.iter().map(|(key, column)| Scalars::new(values, key, column)).collect();
        Ok(Self { values, columns, scalars, rows, rows_per_chunk: CHUNK.div_ceil(row_size) })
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
            // This thread takes the first chunk, while the helpers start.
            let lanes: Vec<_> = (1..=helpers).map(start_helper).collect();
            let mut own = Vec::new();
            for chunk in 0..chunks {
                if let Some(Some((full, empty))) =
                    chunk.checked_sub(1).and_then(|later| lanes.get(later % helpers.max(1)))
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
        let (mut last_size, mut run) = (0, vec![0; Scalars::REACH * self.columns.len()]);
        for row in rows {
            let start = out.len();
            out.extend_from_slice(&[0; HEADER]);
            last_size = put_message(out, 1, last_size, |out| self.put_entries(out, &mut run, row));
            let (header, data) = out[start..].split_at_mut(HEADER);
            header.copy_from_slice(&framing::header(data.len() as u64));
            let footer = framing::footer(data);
            out.extend_from_slice(&footer);
        }
    }

    /// Neighbouring scalars are gathered in `run`, where no write has to check for room or update a length.
    fn put_entries(&self, out: &mut Vec<u8>, run: &mut [u8], row: usize) {
        let mut end = 0;
        for (scalars, (key, column)) in self.scalars.iter().zip(&self.columns) {
            if let Some(scalars) = scalars
                && let Some(size) = scalars.put(&mut run[end..], row)
            {
                end += size;
            } else if let Some(list) = column.row(row) {
                out.extend_from_slice(&run[..std::mem::take(&mut end)]);
                put_entry(out, self.values, key, list);
            }
        }
        out.extend_from_slice(&run[..end]);
    }
}
