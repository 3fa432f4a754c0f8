//! Encodes `Example` and `SequenceExample`, with sorted keys, so that the same input gives the same bytes.

use super::batch::Column;
use super::values::{Kind, List, Values};
use super::wire::{field_size, open_field, put_field, put_message, put_varint, varint_size};
use crate::{Error, Result};

/// Protobuf's own limit, beyond which other readers refuse a message.
pub(super) const LARGEST_MESSAGE: usize = i32::MAX as usize;

/// A list and the sizes that its encoding starts with.
pub(super) struct Feature<'a> {
    values: &'a Values,
    list: List,
    /// The bytes of a packed run, or of all strings with their tags.
    content: usize,
}

impl<'a> Feature<'a> {
    #[inline]
    pub fn measure(values: &'a Values, list: List) -> Self {
        let content = match list.kind {
            Kind::None => 0,
            Kind::Bytes => values.strings(list).map(|string| field_size(string.len())).sum(),
            Kind::Float => 4 * list.count,
            Kind::Int64 => values.ints[list.range()].iter().map(|&int| varint_size(int as u64)).sum(),
        };
        Self { values, list, content }
    }

    fn list_size(&self) -> usize {
        if self.list.kind == Kind::Bytes || self.content == 0 { self.content } else { field_size(self.content) }
    }

    fn size(&self) -> usize {
        if self.list.kind == Kind::None { 0 } else { field_size(self.list_size()) }
    }

    /// The size of the map entry, without its own tag and length.
    pub fn entry_size(&self, key: &[u8]) -> usize {
        field_size(key.len()) + field_size(self.size())
    }

    #[inline]
    pub fn put_entry(&self, out: &mut Vec<u8>, key: &[u8]) {
        open_field(out, 1, self.entry_size(key));
        put_field(out, 1, key);
        self.put(out, 2);
    }

    #[inline]
    fn put(&self, out: &mut Vec<u8>, field: u8) {
        let Self { values, list, content } = *self;
        open_field(out, field, self.size());
        let mut open_packed = |field| {
            open_field(out, field, self.list_size());
            if content > 0 {
                open_field(out, 1, content);
            }
        };
        match list.kind {
            Kind::None => {}
            Kind::Bytes => {
                open_field(out, 1, content);
                values.strings(list).for_each(|string| put_field(out, 1, string));
            }
            Kind::Float => {
                open_packed(2);
                out.extend(values.floats[list.range()].iter().flat_map(|float| float.to_le_bytes()));
            }
            Kind::Int64 => {
                open_packed(3);
                values.ints[list.range()].iter().for_each(|&int| put_varint(out, int as u64));
            }
        }
    }
}

/// Encodes an `Example`, or with `sequences` a `SequenceExample`, in which a column's rows are the steps.
pub fn encode(
    values: &Values,
    features: &mut [(&[u8], List)],
    sequences: Option<&mut [(&[u8], Column)]>,
) -> Result<Vec<u8>> {
    sort(features)?;
    let mut out = Vec::with_capacity(values.size_bound() + 64 * features.len());
    put_message(&mut out, 1, values.size_bound(), |out| {
        features.iter().for_each(|&(key, list)| Feature::measure(values, list).put_entry(out, key));
    });
    if let Some(sequences) = sequences {
        sort(sequences)?;
        put_message(&mut out, 2, values.size_bound(), |out| {
            sequences.iter().for_each(|(key, steps)| put_feature_list(out, values, key, steps));
        });
    }
    check_size(out.len())?;
    Ok(out)
}

fn put_feature_list(out: &mut Vec<u8>, values: &Values, key: &[u8], steps: &Column) {
    let step = |row| Feature::measure(values, steps.row(row).unwrap_or_default());
    let steps: Vec<_> = (0..steps.rows()).map(step).collect();
    let size = steps.iter().map(|step| field_size(step.size())).sum();
    open_field(out, 1, field_size(key.len()) + field_size(size));
    put_field(out, 1, key);
    open_field(out, 2, size);
    steps.iter().for_each(|step| step.put(out, 1));
}

pub(super) fn sort<T>(entries: &mut [(&[u8], T)]) -> Result<()> {
    entries.sort_unstable_by_key(|entry| entry.0);
    match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(Error::invalid("the key is given twice").in_feature(pair[0].0)),
        None => Ok(()),
    }
}

pub(super) fn check_size(size: usize) -> Result<()> {
    if size > LARGEST_MESSAGE {
        return Err(Error::invalid(format!("the message would take {size} bytes, and protobuf's limit is 2 GiB")));
    }
    Ok(())
}
