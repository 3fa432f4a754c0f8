//! Seeded property tests: the fast path against the plain decoder, on any valid encoding and on damaged ones.

use bumpalo::Bump;

use super::wire::DEFAULT_MAX_NESTING;
use super::*;
use crate::array::Array;
use crate::dtype::DType;
use crate::padded::Padded;
use crate::random::testing::Dice;

const KEYS: [&[u8]; 7] = [b"", b"a", b"a\0", b"label", &[b'k'; 32], &[b'k'; 33], &[b'k'; 200]];

fn varint_bytes(mut value: u64) -> Vec<u8> {
    let mut out = Vec::new();
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
    out
}

/// Writes messages, choosing a legal but unusual form one time in `rarity`.
struct Writer {
    dice: Dice,
    rarity: usize,
}

impl Writer {
    fn odd(&mut self) -> bool {
        self.dice.below(self.rarity) == 0
    }

    fn field(&mut self, number: u8, content: &[u8]) -> Vec<u8> {
        let mut length = varint_bytes(content.len() as u64);
        if self.odd() {
            *length.last_mut().unwrap() |= 0x80;
            length.push(0);
        }
        let unknown: &[u8] = if self.odd() { b"\x78\x05\x7b\x08\x01\x7c" } else { b"" };
        [&[number << 3 | 2], &length[..], content, unknown].concat()
    }

    fn repeated(&mut self, mut make: impl FnMut(&mut Self) -> Vec<u8>) -> Vec<u8> {
        let times = if self.odd() { self.dice.below(3) } else { 1 };
        (0..times).flat_map(|_| make(self)).collect()
    }

    fn feature(&mut self) -> Vec<u8> {
        self.repeated(|w| {
            let (kind, shortest) = (1 + w.dice.below(3) as u8, w.dice.below(64));
            let list = w.repeated(|w| {
                let count = [0, 1, 1, 3, 70][w.dice.below(5)];
                let mut value = || match kind {
                    1 => w.dice.bytes(9),
                    2 => (w.dice.any() as u32).to_le_bytes().to_vec(),
                    _ => varint_bytes(w.dice.any() >> shortest.max(w.dice.below(64))),
                };
                let values: Vec<_> = (0..count).map(|_| value()).collect();
                match kind {
                    1 => values.iter().flat_map(|value| w.field(1, value)).collect(),
                    _ if w.odd() => {
                        values.iter().flat_map(|v| [&[if kind == 2 { 13 } else { 8 }], &v[..]].concat()).collect()
                    }
                    _ => w.field(1, &values.concat()),
                }
            });
            w.field(kind, &list)
        })
    }

    fn steps(&mut self) -> Vec<u8> {
        (0..self.dice.below(4)).flat_map(|_| self.wrapped(1, Self::feature)).collect()
    }

    fn wrapped(&mut self, number: u8, make: impl FnOnce(&mut Self) -> Vec<u8>) -> Vec<u8> {
        let content = make(self);
        self.field(number, &content)
    }

    fn map(&mut self, value: fn(&mut Self) -> Vec<u8>) -> Vec<u8> {
        let entry = |w: &mut Self| {
            let key = w.repeated(|w| w.wrapped(1, |w| KEYS[w.dice.below(KEYS.len())].to_vec()));
            let value = w.repeated(|w| w.wrapped(2, value));
            if w.odd() { [value, key].concat() } else { [key, value].concat() }
        };
        (0..self.dice.below(6)).flat_map(|_| self.wrapped(1, entry)).collect()
    }

    fn record(&mut self) -> Vec<u8> {
        let features = self.repeated(|w| w.wrapped(1, |w| w.map(Self::feature)));
        let lists = if self.dice.below(2) == 0 { self.wrapped(2, |w| w.map(Self::steps)) } else { Vec::new() };
        [features, lists].concat()
    }
}

fn owned(values: Values<'_>) -> crate::Result<Feature> {
    let dtype = match values.kind {
        Kind::Bytes => DType::String,
        Kind::Float => DType::Float32,
        Kind::Int64 => DType::Int64,
        _ => return Ok(Feature::Unset),
    };
    let mut array = Array::new(dtype, vec![values.count(values.kind, DEFAULT_MAX_NESTING)?], usize::MAX)?;
    values.write(&mut array.data, &mut array.text, DEFAULT_MAX_NESTING)?;
    Ok(match dtype {
        DType::String => Feature::Bytes(array.strings().map(<[u8]>::to_vec).collect()),
        DType::Float32 => Feature::Float(array.values().to_vec()),
        _ => Feature::Int64(array.values().to_vec()),
    })
}

fn fast(record: Padded<'_>, locator: &Locator, hints: &mut Hints) -> crate::Result<Message> {
    let arena = Bump::new();
    let reader = Reader { arena: &arena, max_nesting: DEFAULT_MAX_NESTING };
    let (mut slots, mut message) = ([Values::MISSING; 2 * KEYS.len()], Message::default());
    locator.locate(record, reader, hints, &mut slots)?;
    for (values, key) in slots.into_iter().zip(KEYS.iter().cycle()).filter(|(values, _)| values.kind != Kind::Missing) {
        if values.kind == Kind::Steps {
            let (steps, mut items) =
                (message.lists.entry(key.to_vec()).or_default(), values.items(DEFAULT_MAX_NESTING));
            while let Some(step) = items.next_item()? {
                steps.push(owned(reader.feature(step)?)?);
            }
        } else {
            message.features.insert(key.to_vec(), owned(values)?);
        }
    }
    Ok(message)
}

#[test]
fn the_fast_path_agrees_with_the_plain_decoder() {
    let wanted: Vec<_> =
        [Map::Features, Map::Lists].iter().flat_map(|&map| KEYS.map(|key| (map, key.to_vec()))).collect();
    let locator = Locator::new(&wanted, false);
    for seed in 0..20_000 {
        let mut writer = Writer { dice: Dice(seed), rarity: [4, 30, 1000][seed as usize % 3] };
        let mut record = writer.record();
        // The hints come from the record as it was, so that damage is met by guesses that nearly fit.
        let (arena, mut hints) = (Bump::new(), Hints::default());
        fast(Padded::join(&arena, &[&record]), &locator, &mut hints).unwrap();
        let damaged = seed % 2 == 1 && !record.is_empty();
        if damaged {
            let at = writer.dice.below(record.len());
            record[at] ^= 1 << writer.dice.below(8);
        }
        let record = Padded::join(&arena, &[&record]);
        // The fast path may accept damage where it does not look, but must never misread what is valid.
        let found = fast(record, &locator, &mut hints);
        assert_eq!(found.as_ref().ok(), fast(record, &locator, &mut Hints::unused()).as_ref().ok(), "seed {seed}");
        match Message::decode(record) {
            Ok(mut expected) => {
                expected.features.retain(|key, _| KEYS.contains(&&key[..]));
                expected.lists.retain(|key, _| KEYS.contains(&&key[..]));
                assert_eq!(found.unwrap(), Message { has_unknown_fields: false, ..expected }, "seed {seed}");
            }
            Err(error) => assert!(damaged, "seed {seed}: {error}"),
        }
    }
}

#[test]
fn every_varint_kernel_agrees_with_its_portable_twin() {
    let mut dice = Dice(1);
    for _ in 0..20_000 {
        let shortest = [0, 36, 43, 50, 57][dice.below(5)];
        let values: Vec<i64> = (0..[1, dice.below(90)][dice.below(4).min(1)])
            .map(|_| (dice.any() >> shortest.max(dice.below(64))) as i64)
            .collect();
        let bytes: Vec<u8> = values.iter().flat_map(|&value| varint_bytes(value as u64)).collect();
        let memory = [&bytes[..], &dice.any().to_le_bytes().repeat(4)].concat();
        let packed = Padded::new(&memory, bytes.len());
        assert_eq!([varint::count(packed), varint::count_portable(packed)], [values.len(); 2]);
        assert_eq!(varint::single(packed), values.first().copied().filter(|_| values.len() == 1));
        for decode in [varint::decode, varint::decode_portable] {
            let mut out = vec![0; values.len() + dice.below(10)];
            assert_eq!(decode(packed, &mut out), Some(values.len()));
            assert_eq!(out[..values.len()], values);
            if let Some(too_few) = values.len().checked_sub(1) {
                assert_eq!(decode(packed, &mut out[..too_few]), None);
            }
        }
    }
}

#[test]
fn nesting_is_limited() {
    let arena = Bump::new();
    let nested = |depth| Message::decode(Padded::join(&arena, &[&vec![0x7b; depth], &vec![0x7c; depth]]));
    assert!(nested(DEFAULT_MAX_NESTING).is_ok());
    assert!(nested(1_000_000).unwrap_err().to_string().contains("max_nesting=100"));
}
