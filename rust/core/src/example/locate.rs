//! Finds the wanted features of a record in one pass, and never looks inside the others.

use tfrio_image::Simd;

use super::entry::{self, Guess};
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

/// How many keys in a row a record may lack without ending the guessing.
const MOST_MISSING: usize = 4;
const MOST_GUESSES: usize = 1 << 14;

/// What earlier records have shown about the order of keys. It changes the speed, never the result.
#[derive(Default)]
pub struct Hints {
    /// Every key that has been seen, in the order in which records have them.
    guesses: Vec<Guess>,
    /// Records to go before guesses are learned again. Where the order keeps changing, learning only costs.
    pause: u32,
}

impl Hints {
    const PAUSE: u32 = 64;
    /// How many new keys a record may bring, as optional ones do, before its order counts as another.
    const MOST_NEW: usize = 8;

    #[inline]
    fn after_record(&mut self, learned: usize) {
        self.pause = self.pause.saturating_sub(1);
        if learned > Self::MOST_NEW && learned < self.guesses.len() || self.guesses.len() > MOST_GUESSES {
            self.guesses.clear();
            self.pause = Self::PAUSE;
        }
    }

    /// For too few records to be worth learning from.
    pub fn unused() -> Self {
        Self { guesses: Vec::new(), pause: u32::MAX }
    }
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
    ///
    /// Gives whether the record has any entry. One that has none may be another type of message.
    #[inline]
    pub fn locate<'a>(
        &self,
        record: Padded<'a>,
        reader: Reader<'a>,
        hints: &mut Hints,
        slots: &mut [Values<'a>],
    ) -> Result<bool> {
        if let Some(features) = wire::sole(record, 0x0a) {
            return self.features(features, reader, hints, slots);
        }
        let (mut fields, mut any) = (Fields::new(record, reader.max_nesting), false);
        while let Some(field) = fields.next_field()? {
            match (field, &self.lists) {
                ((1, Field::Bytes(features)), _) => any |= self.features(features, reader, hints, slots)?,
                ((2, Field::Bytes(lists)), Some(keys)) => {
                    let mut entries = Fields::new(lists, reader.max_nesting);
                    while let Some(entry) = entries.next_item()? {
                        self.entry(entry, Map::Lists, keys, reader, slots)?;
                        any = true;
                    }
                }
                ((2, Field::Bytes(lists)), None) => any |= wire::delimited(lists, 0x0a).is_some(),
                _ => {}
            }
        }
        Ok(any)
    }

    fn features<'a>(
        &self,
        mut map: Padded<'a>,
        reader: Reader<'a>,
        hints: &mut Hints,
        slots: &mut [Values<'a>],
    ) -> Result<bool> {
        let (mut position, mut learned, mut has_any) = (0, 0, false);
        while let before @ 1.. = map.len() {
            map = Simd::detect().vectorize(
                #[inline(always)]
                || guessed_entries(map, &hints.guesses[position..], &mut position, slots),
            );
            if hints.pause > 0 {
                map = self.short_entries(map, slots);
            } else if let Some((key, values, _)) = entry::short(map)
                && let slot = self.features.get(key)
                && (slot.is_some() || !self.exhaustive)
                && let Some(guess) = Guess::of(map, key, values.kind, slot.map_or(u32::MAX, |slot| slot as u32))
            {
                hints.guesses.insert(position, guess);
                (position, learned) = (position + 1, learned + 1);
            }
            has_any |= map.len() < before;
            let mut entries = Fields::new(map, reader.max_nesting);
            let Some(entry) = entries.next_item()? else { break };
            self.entry(entry, Map::Features, &self.features, reader, slots)?;
            (map, has_any) = (entries.rest(), true);
        }
        hints.after_record(learned);
        Ok(has_any)
    }

    /// Takes short entries in any order, and gives what is left.
    #[inline(always)]
    fn short_entries<'a>(&self, mut map: Padded<'a>, slots: &mut [Values<'a>]) -> Padded<'a> {
        let keys = self.features.short();
        while let Some((key, values, rest)) = entry::short(map) {
            match keys.get(key).and_then(|slot| slots.get_mut(slot)) {
                Some(slot) => *slot = values,
                None if self.exhaustive => break,
                None => {}
            }
            map = rest;
        }
        map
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

/// Takes entries for as long as they are as guessed, and gives what is left.
#[inline(always)]
fn guessed_entries<'a>(
    mut map: Padded<'a>,
    guesses: &[Guess],
    position: &mut usize,
    slots: &mut [Values<'a>],
) -> Padded<'a> {
    let (mut left, mut untried) = (guesses, guesses.iter());
    while let Some(guess) = untried.next() {
        match guess.check(map) {
            Some((values, rest)) => {
                if let Some(slot) = slots.get_mut(guess.slot as usize) {
                    *slot = values;
                }
                (map, left) = (rest, untried.as_slice());
            }
            None if left.len() - untried.len() > MOST_MISSING => break,
            None => {}
        }
    }
    *position += guesses.len() - left.len();
    map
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
