//! Protobuf fields.

use crate::padded::Padded;
use crate::{Error, Result};

/// How deep unknown groups may nest, as in the protobuf runtime.
pub const DEFAULT_MAX_NESTING: usize = 100;

#[derive(Clone, Copy)]
pub enum Field<'a> {
    Varint(u64),
    Fixed64(u64),
    Bytes(Padded<'a>),
    Group,
    Fixed32(u32),
}

/// The fields of one message, with their numbers.
pub struct Fields<'a> {
    rest: Padded<'a>,
    max_nesting: usize,
}

pub(super) const MALFORMED: &str = "the record is not a valid protobuf message: ";

#[cold]
pub fn malformed(reason: &str) -> Error {
    Error::invalid(format!("{MALFORMED}{reason}"))
}

/// A varint and what follows it. Spare bits of a tenth byte are dropped.
#[inline]
pub fn varint(bytes: Padded<'_>) -> Result<(u64, Padded<'_>)> {
    let mut value = 0;
    for (index, &byte) in bytes.peek()[..10].iter().enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return bytes
                .after(index + 1)
                .map(|rest| (value, rest))
                .ok_or_else(|| malformed("it ends inside a number"));
        }
    }
    Err(malformed("a number is cut short or longer than ten bytes"))
}

/// The content of a length-delimited field that starts `bytes` with the one-byte `tag`, and what follows it. `None`
/// for anything else, valid or not, which is then left to [`Fields`].
#[inline(always)]
pub fn delimited(bytes: Padded<'_>, tag: u8) -> Option<(Padded<'_>, Padded<'_>)> {
    let &[first, a, b, c, d, ..] = bytes.peek();
    let group = |byte: u8, position: u32| usize::from(byte & 0x7f) << (7 * position);
    let (header, length) = match (a, b, c, d) {
        _ if first != tag => return None,
        (..0x80, ..) => (2, usize::from(a)),
        (_, ..0x80, ..) => (3, group(a, 0) | group(b, 1)),
        (_, _, ..0x80, _) => (4, group(a, 0) | group(b, 1) | group(c, 2)),
        (.., ..0x80) => (5, group(a, 0) | group(b, 1) | group(c, 2) | group(d, 3)),
        _ => return None,
    };
    bytes.after(header)?.split_at(length)
}

/// As [`delimited`], where that field is all there is.
#[inline(always)]
pub fn sole(bytes: Padded<'_>, tag: u8) -> Option<Padded<'_>> {
    delimited(bytes, tag).filter(|(_, rest)| rest.is_empty()).map(|(content, _)| content)
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn new(message: Padded<'a>, max_nesting: usize) -> Self {
        Self { rest: message, max_nesting }
    }

    #[inline]
    pub fn rest(&self) -> Padded<'a> {
        self.rest
    }

    /// The content of the next length-delimited field numbered 1: the next item of a list or a map.
    #[inline(always)]
    pub fn next_item(&mut self) -> Result<Option<Padded<'a>>> {
        if let Some((item, rest)) = delimited(self.rest, 0x0a) {
            self.rest = rest;
            return Ok(Some(item));
        }
        if self.rest.is_empty() {
            return Ok(None);
        }
        // By value, so that the caller's copy can stay in registers.
        let (item, rest) = Self { ..*self }.find_item()?;
        self.rest = rest;
        Ok(item)
    }

    #[cold]
    fn find_item(mut self) -> Result<(Option<Padded<'a>>, Padded<'a>)> {
        while let Some(field) = self.next_field()? {
            if let (1, Field::Bytes(item)) = field {
                return Ok((Some(item), self.rest));
            }
        }
        Ok((None, self.rest))
    }

    pub fn next_field(&mut self) -> Result<Option<(u32, Field<'a>)>> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        let (number, wire_type) = self.tag()?;
        let field = if wire_type == 3 { self.skip_group(number)? } else { self.value(wire_type)? };
        Ok(Some((number, field)))
    }

    fn tag(&mut self) -> Result<(u32, u8)> {
        match u32::try_from(self.varint()?) {
            Ok(tag) if tag >= 8 => Ok((tag >> 3, tag as u8 & 7)),
            _ => Err(malformed("a field's number is out of range")),
        }
    }

    fn value(&mut self, wire_type: u8) -> Result<Field<'a>> {
        Ok(match wire_type {
            0 => Field::Varint(self.varint()?),
            1 => Field::Fixed64(self.take(8)?.word()),
            2 => Field::Bytes(self.varint().and_then(|length| self.take(length))?),
            5 => Field::Fixed32(self.take(4)?.word() as u32),
            _ => return Err(malformed(&format!("a field has wire type {wire_type}"))),
        })
    }

    fn skip_group(&mut self, number: u32) -> Result<Field<'a>> {
        let mut open = vec![number];
        while let Some(&innermost) = open.last() {
            if open.len() > self.max_nesting {
                return Err(Error::invalid(format!("the record nests deeper than max_nesting={}", self.max_nesting)));
            }
            match self.tag()? {
                (number, 3) => open.push(number),
                (number, 4) if number == innermost => drop(open.pop()),
                (_, wire_type) => drop(self.value(wire_type)?),
            }
        }
        Ok(Field::Group)
    }

    fn varint(&mut self) -> Result<u64> {
        let value;
        (value, self.rest) = varint(self.rest)?;
        Ok(value)
    }

    fn take(&mut self, length: u64) -> Result<Padded<'a>> {
        let taken;
        (taken, self.rest) = self.rest.split_at(length as usize).ok_or_else(|| malformed("it ends inside a field"))?;
        Ok(taken)
    }
}
