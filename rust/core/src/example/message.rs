//! The plain decoder: a whole record into owned values, with no shortcuts.

use std::collections::BTreeMap;

use super::values::Kind;
use super::wire::{self, DEFAULT_MAX_NESTING, Field, Fields};
use crate::padded::Padded;
use crate::{Error, Result};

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
    /// Whether it or one of its two maps has other fields, which suggests another kind of message.
    pub has_unknown_fields: bool,
}

impl Message {
    pub fn decode(record: Padded<'_>) -> Result<Self> {
        let mut message = Self::default();
        each_field(record, |number, field| {
            message.has_unknown_fields |= match (number, field) {
                (1, Field::Bytes(map)) => decode_map(map, &mut message.features, Feature::merge)?,
                (2, Field::Bytes(map)) => decode_map(map, &mut message.lists, merge_steps)?,
                _ => true,
            };
            Ok(())
        })?;
        Ok(message)
    }

    /// As `decode`, but refuses a message of another type, which protobuf would take for an empty `Example`.
    pub fn decode_example(record: Padded<'_>) -> Result<Self> {
        let message = Self::decode(record).map_err(|error| diagnosed(record, error))?;
        if message.has_unknown_fields && message.features.is_empty() && message.lists.is_empty() {
            return Err(Error::invalid(format!("{OTHER_TYPE}, but a protobuf message of another type")));
        }
        Ok(message)
    }
}

const OTHER_TYPE: &str = "the record is neither an Example nor a SequenceExample";

/// Rewords the error about a record whose own fields are whole: only what they hold is not as in an `Example`.
#[cold]
pub fn diagnosed(record: Padded<'_>, error: Error) -> Error {
    match error.reason.strip_prefix(wire::MALFORMED) {
        Some(reason) if error.feature.is_none() && each_field(record, |_, _| Ok(())).is_ok() => Error::invalid(
            format!("{OTHER_TYPE}, but a protobuf message of another type, or one that is damaged inside ({reason})"),
        ),
        _ => error,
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

/// Gives whether the map has other fields than entries.
fn decode_map<T: Default>(
    map: Padded<'_>,
    into: &mut BTreeMap<Vec<u8>, T>,
    merge: fn(&mut T, Padded<'_>) -> Result<()>,
) -> Result<bool> {
    let mut has_others = false;
    each_field(map, |number, field| {
        let (1, Field::Bytes(entry)) = (number, field) else {
            has_others = true;
            return Ok(());
        };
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
    })?;
    Ok(has_others)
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
