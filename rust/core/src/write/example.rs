//! Encodes `Example` and `SequenceExample`, with sorted keys, so that the same input gives the same bytes.

use super::column::Column;
use super::values::{Kind, List, Values};
use super::wire::{delimited, field_size, open_field, put_field, put_message, put_varint, short_varint, varint_size};
use crate::{Error, Result};

/// Protobuf's own limit, beyond which other readers refuse a message.
pub(super) const LARGEST_MESSAGE: usize = i32::MAX as usize;

/// The end of the map entry of a feature that has one short number, as most have. It is put together in registers.
#[derive(Clone, Copy)]
pub(super) struct Single {
    /// Three pairs of a tag and a length: of the feature, its list and the packed run.
    pub tags: [u8; 8],
    pub number: [u8; 8],
    /// How many bytes of `number` count.
    pub size: usize,
}

impl Single {
    pub const TAGS: usize = 6;
    /// With a key of at most this length, every length in the entry takes one byte.
    pub const LONGEST_KEY: usize = 0x7f - 2 - Self::TAGS - 8;

    #[inline]
    pub fn float(float: f32) -> Self {
        Self::new(2, u64::from(float.to_bits()).to_le_bytes(), 4)
    }

    #[inline]
    pub fn int64(int: i64) -> Option<Self> {
        short_varint(int as u64).map(|(number, size)| Self::new(3, number, size))
    }

    #[inline]
    fn new(field: u8, number: [u8; 8], size: usize) -> Self {
        let empty = u64::from_le_bytes([delimited(2), 4, delimited(field), 2, delimited(1), 0, 0, 0]);
        Self { tags: (empty + size as u64 * 0x0100_0100_0100).to_le_bytes(), number, size }
    }

    /// What comes before a key of this length.
    #[inline]
    pub fn head(self, key: usize) -> [u8; 4] {
        [delimited(1), (2 + key + Self::TAGS + self.size) as u8, delimited(1), key as u8]
    }
}

/// Appends one entry of `Features`.
#[inline]
pub(super) fn put_entry(out: &mut Vec<u8>, values: &Values, key: &[u8], list: List) {
    let single = match (list.kind, list.count) {
        (Kind::Float, 1) => Some(Single::float(values.floats[list.start])),
        (Kind::Int64, 1) => Single::int64(values.ints[list.start]),
        _ => None,
    };
    let Some(single) = single.filter(|_| key.len() <= Single::LONGEST_KEY) else {
        return Feature::measure(values, list).put_entry(out, key);
    };
    out.extend_from_slice(&single.head(key.len()));
    out.extend_from_slice(key);
    out.extend_from_slice(&single.tags[..Single::TAGS]);
    let end = out.len() + single.size;
    out.extend_from_slice(&single.number);
    out.truncate(end);
}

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

    fn put_entry(&self, out: &mut Vec<u8>, key: &[u8]) {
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
///
/// `order` is any earlier call's: records mostly have the same keys, and checking an order costs less than sorting.
pub fn encode(
    values: &Values,
    features: &[(&[u8], List)],
    order: &mut Vec<usize>,
    sequences: Option<&mut [(&[u8], Column)]>,
) -> Result<Vec<u8>> {
    if order.len() != features.len() || !order.is_sorted_by(|&a, &b| features[a].0 < features[b].0) {
        let mut keys: Vec<_> = features.iter().map(|feature| feature.0).zip(0..).collect();
        sort(&mut keys)?;
        *order = keys.iter().map(|key| key.1).collect();
    }
    let mut out = Vec::with_capacity(values.size_bound() + 64 * features.len());
    put_message(&mut out, 1, values.size_bound(), |out| {
        order.iter().for_each(|&next| put_entry(out, values, features[next].0, features[next].1));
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
