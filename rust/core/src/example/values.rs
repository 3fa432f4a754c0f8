//! One feature's values, left where they lie in the record.

use bumpalo::Bump;

use super::varint;
use super::wire::{self, Field, Fields};
use crate::array::{Span, intern};
use crate::dtype::DType;
use crate::padded::Padded;
use crate::write::wire::put_varint;
use crate::{Error, Result};

/// The three lists are numbered as in a `Feature`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The key is there, but its feature has no list.
    Unset = 0,
    Bytes = 1,
    Float = 2,
    Int64 = 3,
    /// The key is not there.
    Missing,
    /// A `FeatureList`.
    Steps,
}

impl Kind {
    /// The list that holds values of `dtype`. Raw data of any other type is stored as bytes.
    pub fn of(dtype: DType) -> Self {
        match dtype {
            DType::Float32 => Self::Float,
            DType::Int64 => Self::Int64,
            _ => Self::Bytes,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bytes => "string",
            Self::Float => "float32",
            Self::Int64 => "int64",
            Self::Unset | Self::Missing | Self::Steps => "no",
        }
    }
}

/// `data` is one packed run of numbers, or the fields of a `BytesList` or a `FeatureList`.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub kind: Kind,
    pub data: Padded<'a>,
}

/// Reads features. The rare ones that are not in the usual encoding are rewritten into the arena.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub arena: &'a Bump,
    pub max_nesting: usize,
}

impl<'a> Values<'a> {
    pub const MISSING: Self = Self { kind: Kind::Missing, data: Padded::EMPTY };
    pub const UNSET: Self = Self { kind: Kind::Unset, data: Padded::EMPTY };

    pub fn is_absent(self) -> bool {
        matches!(self.kind, Kind::Missing | Kind::Unset)
    }

    /// The strings of a `BytesList`, or the steps of a `FeatureList`.
    #[inline]
    pub fn items(self, max_nesting: usize) -> Fields<'a> {
        Fields::new(self.data, max_nesting)
    }

    /// How many values there are, which must be of `kind`. An absent feature has none.
    #[inline(always)]
    pub fn count(self, kind: Kind, max_nesting: usize) -> Result<usize> {
        match self.kind {
            Kind::Missing | Kind::Unset => Ok(0),
            found if found != kind => Err(wrong_kind(kind, found)),
            Kind::Int64 => Ok(varint::count(self.data)),
            Kind::Float if self.data.len().is_multiple_of(4) => Ok(self.data.len() / 4),
            Kind::Float => Err(cut_float()),
            Kind::Bytes | Kind::Steps => {
                let (mut items, mut count) = (self.items(max_nesting), 0);
                while items.next_item()?.is_some() {
                    count += 1;
                }
                Ok(count)
            }
        }
    }

    /// Writes the values to the start of `out`, which has room for [`Values::count`] of them and is aligned for them.
    /// The rest of `out` is scratch space. Strings go to `text`.
    #[inline(always)]
    pub fn write(self, out: &mut [u8], text: &mut Vec<u8>, max_nesting: usize) -> Result<()> {
        match self.kind {
            Kind::Missing | Kind::Unset | Kind::Steps => {}
            Kind::Float => out[..self.data.len()].copy_from_slice(self.data.bytes()),
            Kind::Int64 => drop(varint::decode(self.data, bytemuck::cast_slice_mut(out)).ok_or_else(bad_varint)?),
            Kind::Bytes => {
                let mut items = self.items(max_nesting);
                for span in bytemuck::cast_slice_mut::<_, Span>(out) {
                    let Some(string) = items.next_item()? else { break };
                    *span = intern(text, string.bytes());
                }
            }
        }
        Ok(())
    }

    /// Replaces the contents of `out` with the values of an `Int64List`.
    pub fn int64(self, out: &mut Vec<i64>) -> Result<()> {
        out.resize(self.count(Kind::Int64, 0)?, 0);
        varint::decode(self.data, out).map(drop).ok_or_else(bad_varint)
    }
}

#[cold]
fn wrong_kind(expected: Kind, found: Kind) -> Error {
    Error::invalid(format!("expected {} values, found a list of {}", expected.name(), found.name()))
}

fn bad_varint() -> Error {
    wire::malformed("an integer is cut short or longer than ten bytes")
}

fn cut_float() -> Error {
    wire::malformed("a list of floats ends inside a value")
}

impl<'a> Reader<'a> {
    /// The values of a serialized `Feature`.
    #[inline(always)]
    pub fn feature(self, feature: Padded<'a>) -> Result<Values<'a>> {
        match usual(feature) {
            Some(values) => Ok(values),
            None => self.repacked(feature),
        }
    }

    /// Any valid encoding of a `Feature`: the last kind counts, and its lists are joined.
    #[cold]
    fn repacked(self, feature: Padded<'a>) -> Result<Values<'a>> {
        let (mut kind, mut data) = (Kind::Unset, Vec::new());
        let mut fields = Fields::new(feature, self.max_nesting);
        while let Some(field) = fields.next_field()? {
            if let (number @ 1..=3, Field::Bytes(list)) = field {
                let found = [Kind::Bytes, Kind::Float, Kind::Int64][number as usize - 1];
                if std::mem::replace(&mut kind, found) != found {
                    data.clear();
                }
                self.pack(kind, list, &mut data)?;
            }
        }
        Ok(Values { kind, data: Padded::join(self.arena, &[&data]) })
    }

    fn pack(self, kind: Kind, list: Padded<'_>, data: &mut Vec<u8>) -> Result<()> {
        let mut fields = Fields::new(list, self.max_nesting);
        while let Some(field) = fields.next_field()? {
            match (kind, field) {
                (Kind::Float, (1, Field::Bytes(run))) if !run.len().is_multiple_of(4) => return Err(cut_float()),
                (Kind::Int64, (1, Field::Bytes(run))) if run.bytes().last() >= Some(&0x80) => return Err(bad_varint()),
                (Kind::Float | Kind::Int64, (1, Field::Bytes(run))) => data.extend_from_slice(run.bytes()),
                (Kind::Float, (1, Field::Fixed32(bits))) => data.extend_from_slice(&bits.to_le_bytes()),
                (Kind::Int64, (1, Field::Varint(value))) => put_varint(data, value),
                _ => {}
            }
        }
        if kind == Kind::Bytes {
            data.extend_from_slice(list.bytes());
        }
        Ok(())
    }
}

/// One list, with its numbers in one packed run: what nearly every writer produces.
#[inline(always)]
fn usual(feature: Padded<'_>) -> Option<Values<'_>> {
    let tag = feature.peek()[0];
    let kind = match tag {
        _ if feature.is_empty() => return Some(Values::UNSET),
        0x0a => Kind::Bytes,
        0x12 => Kind::Float,
        0x1a => Kind::Int64,
        _ => return None,
    };
    let list = wire::sole(feature, tag)?;
    Some(Values { kind, data: if kind == Kind::Bytes || list.is_empty() { list } else { wire::sole(list, 0x0a)? } })
}
