//! Finds the wanted features of a record in one pass, and never looks inside the others.

use super::keys::Keys;
use super::values::{Kind, Reader, Values};
use super::wire::{self, Field, Fields};
use crate::padded::Padded;
use crate::{Error, Result};

/// The two maps of a `SequenceExample`. An `Example` is one that has only the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Map {
    Features,
    Lists,
}

pub struct Locator {
    features: Keys,
    lists: Option<Keys>,
    /// Whether a feature that was not asked for is an error.
    exhaustive: bool,
}

impl Locator {
    /// Each key's slot is its position in `wanted`.
    pub fn new(wanted: &[(Map, Vec<u8>)], exhaustive: bool) -> Self {
        let keys = |map| {
            let of_map = wanted.iter().enumerate().filter(move |(_, (own, _))| *own == map);
            Keys::new(of_map.map(|(slot, (_, key))| (&key[..], slot)))
        };
        let any_lists = exhaustive || wanted.iter().any(|(map, _)| *map == Map::Lists);
        Self { features: keys(Map::Features), lists: any_lists.then(|| keys(Map::Lists)), exhaustive }
    }

    /// Sets the slot of each wanted key that the record has. Of a repeated key, the last counts.
    #[inline]
    pub fn locate<'a>(&self, record: Padded<'a>, reader: Reader<'a>, slots: &mut [Values<'a>]) -> Result<()> {
        if let Some(features) = wire::sole(record, 0x0a) {
            return self.features(features, reader, slots);
        }
        let mut fields = Fields::new(record, reader.max_nesting);
        while let Some(field) = fields.next_field()? {
            match (field, &self.lists) {
                ((1, Field::Bytes(features)), _) => self.features(features, reader, slots)?,
                ((2, Field::Bytes(lists)), Some(keys)) => {
                    let mut entries = Fields::new(lists, reader.max_nesting);
                    while let Some(entry) = entries.next_item()? {
                        self.entry(entry, Map::Lists, keys, reader, slots)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn features<'a>(&self, map: Padded<'a>, reader: Reader<'a>, slots: &mut [Values<'a>]) -> Result<()> {
        let mut entries = Fields::new(map, reader.max_nesting);
        while let Some(entry) = entries.next_item()? {
            if let Some((key, rest)) = wire::delimited(entry, 0x0a)
                && let Some(values) = short_numbers(rest)
                && let Some(slot) = self.features.get(key)
            {
                slots[slot] = values;
            } else {
                self.entry(entry, Map::Features, &self.features, reader, slots)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn entry<'a>(
        &self,
        entry: Padded<'a>,
        map: Map,
        keys: &Keys,
        reader: Reader<'a>,
        slots: &mut [Values<'a>],
    ) -> Result<()> {
        let usual = wire::delimited(entry, 0x0a).and_then(|(key, rest)| Some((key, wire::sole(rest, 0x12)?)));
        let (key, value) = match usual {
            Some(pair) => pair,
            None => unusual_entry(entry, reader)?,
        };
        match keys.get(key) {
            Some(slot) if map == Map::Lists => slots[slot] = Values { kind: Kind::Steps, data: value },
            Some(slot) => slots[slot] = reader.feature(value).map_err(|error| error.in_feature(key.bytes()))?,
            None if self.exhaustive && !value.is_empty() => return Err(unexpected(key)),
            None => {}
        }
        Ok(())
    }
}

/// A map value that is one short packed run. Its three tags and three lengths are checked with one comparison.
#[inline(always)]
fn short_numbers(value: Padded<'_>) -> Option<Values<'_>> {
    let data = value.after(6).filter(|data| data.len() < 0x80 - 4)?;
    let (word, float_list) = (value.word(), 0x000a_0212_0412 + data.len() as u64 * 0x0100_0100_0100);
    // The tags of the two numeric lists differ in one bit.
    const INT64_BIT: u64 = 0x08 << 16;
    let kind = if word & INT64_BIT == 0 { Kind::Float } else { Kind::Int64 };
    (word & (0xffff_ffff_ffff ^ INT64_BIT) == float_list).then_some(Values { kind, data })
}

/// A key and a value in any order, repeated or left out. Protobuf merges messages by joining their bytes.
#[cold]
fn unusual_entry<'a>(entry: Padded<'a>, reader: Reader<'a>) -> Result<(Padded<'a>, Padded<'a>)> {
    let (mut key, mut parts) = (Padded::EMPTY, Vec::new());
    let mut fields = Fields::new(entry, reader.max_nesting);
    while let Some(field) = fields.next_field()? {
        match field {
            (1, Field::Bytes(bytes)) => key = bytes,
            (2, Field::Bytes(part)) => parts.push(part),
            _ => {}
        }
    }
    if let [only] = parts[..] {
        return Ok((key, only));
    }
    // Each part must be whole, or a cut field would swallow the next part.
    for &part in &parts {
        let mut fields = Fields::new(part, reader.max_nesting);
        while fields.next_field()?.is_some() {}
    }
    Ok((key, Padded::join(reader.arena, &parts.iter().map(|part| part.bytes()).collect::<Vec<_>>())))
}

#[cold]
fn unexpected(key: Padded<'_>) -> Error {
    let reason = "the records that the spec was inferred from lack this feature; \
                  pass a spec, such as infer_features(filenames, max_records=None)";
    Error::invalid(reason).in_feature(key.bytes())
}
