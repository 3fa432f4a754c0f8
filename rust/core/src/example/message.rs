//! The plain decoder: a whole record into owned values, with no shortcuts.

use std::collections::BTreeMap;

use super::values::Kind;
use super::wire::{self, DEFAULT_MAX_NESTING, Field, Fields};
use crate::Result;
use crate::padded::Padded;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Feature {
    #[default]
    Unset,
    Bytes(Vec<Vec<u8>>),
    /// Bit patterns, so that every NaN stays itself.
    Float(Vec<u32>),
    Int64(Vec<i64>),
}

/// An `Example` or a `SequenceExample`.
#[derive(Debug, Default, PartialEq)]
pub struct Message {
    pub features: BTreeMap<Vec<u8>, Feature>,
    pub lists: BTreeMap<Vec<u8>, Vec<Feature>>,
    /// Whether the top level has other fields, which suggests another kind of message.
    pub has_unknown_fields: bool,
}

impl Message {
    pub fn decode(record: Padded<'_>) -> Result<Self> {
        let mut message = Self::default();
        each_field(record, |number, field| match (number, field) {
            (1, Field::Bytes(map)) => decode_map(map, &mut message.features, Feature::merge),
            (2, Field::Bytes(map)) => decode_map(map, &mut message.lists, merge_steps),
            _ => {
                message.has_unknown_fields = true;
                Ok(())
            }
        })?;
        Ok(message)
    }
}

impl Feature {
    pub fn kind_and_count(&self) -> (Kind, usize) {
        match self {
            Self::Unset => (Kind::Unset, 0),
            Self::Bytes(values) => (Kind::Bytes, values.len()),
            Self::Float(values) => (Kind::Float, values.len()),
            Self::Int64(values) => (Kind::Int64, values.len()),
        }
    }

    fn merge(&mut self, feature: Padded<'_>) -> Result<()> {
        each_field(feature, |number, field| {
            let (1..=3, Field::Bytes(list)) = (number, field) else { return Ok(()) };
            match (number, &*self) {
                (1, Self::Bytes(_)) | (2, Self::Float(_)) | (3, Self::Int64(_)) => {}
                (1, _) => *self = Self::Bytes(Vec::new()),
                (2, _) => *self = Self::Float(Vec::new()),
                _ => *self = Self::Int64(Vec::new()),
            }
            each_field(list, |number, field| if number == 1 { self.push(field) } else { Ok(()) })
        })
    }

    fn push(&mut self, field: Field<'_>) -> Result<()> {
        match (self, field) {
            (Self::Bytes(values), Field::Bytes(value)) => values.push(value.bytes().to_vec()),
            (Self::Float(values), Field::Fixed32(bits)) => values.push(bits),
            (Self::Float(values), Field::Bytes(run)) => {
                let (floats, []) = run.bytes().as_chunks() else { return Err(wire::malformed("a float is cut short")) };
                values.extend(floats.iter().copied().map(u32::from_le_bytes));
            }
            (Self::Int64(values), Field::Varint(value)) => values.push(value as i64),
            (Self::Int64(values), Field::Bytes(mut run)) => {
                while !run.is_empty() {
                    let value;
                    (value, run) = wire::varint(run)?;
                    values.push(value as i64);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn merge_steps(steps: &mut Vec<Feature>, list: Padded<'_>) -> Result<()> {
    each_item(list, |step| {
        let mut feature = Feature::Unset;
        feature.merge(step)?;
        steps.push(feature);
        Ok(())
    })
}

fn decode_map<T: Default>(
    map: Padded<'_>,
    into: &mut BTreeMap<Vec<u8>, T>,
    merge: fn(&mut T, Padded<'_>) -> Result<()>,
) -> Result<()> {
    each_item(map, |entry| {
        let (mut key, mut value) = (Padded::EMPTY, T::default());
        each_field(entry, |number, field| {
            match (number, field) {
                (1, Field::Bytes(bytes)) => key = bytes,
                (2, Field::Bytes(bytes)) => merge(&mut value, bytes)?,
                _ => {}
            }
            Ok(())
        })?;
        into.insert(key.bytes().to_vec(), value);
        Ok(())
    })
}

fn each_item<'a>(message: Padded<'a>, mut visit: impl FnMut(Padded<'a>) -> Result<()>) -> Result<()> {
    each_field(
        message,
        |number, field| if let (1, Field::Bytes(item)) = (number, field) { visit(item) } else { Ok(()) },
    )
}

fn each_field<'a>(message: Padded<'a>, mut visit: impl FnMut(u32, Field<'a>) -> Result<()>) -> Result<()> {
    let mut fields = Fields::new(message, DEFAULT_MAX_NESTING);
    while let Some((number, field)) = fields.next_field()? {
        visit(number, field)?;
    }
    Ok(())
}
