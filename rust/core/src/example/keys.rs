//! Maps a feature's key to its slot, equally fast whatever order the keys come in.

use std::collections::HashMap;

use crate::padded::{PAD, Padded};
use crate::random::mix;

/// A key of up to [`PAD`] bytes, with zeros after it.
pub type Words = [u64; PAD / 8];

/// For each length, the bits of [`Words`] that belong to the key.
static MASKS: [Words; PAD + 1] = {
    let mut masks = [[0; PAD / 8]; PAD + 1];
    let mut len = 1;
    while len <= PAD {
        masks[len] = masks[len - 1];
        masks[len][(len - 1) / 8] |= 0xff << ((len - 1) % 8 * 8);
        len += 1;
    }
    masks
};

#[inline(always)]
pub fn mask(len: usize) -> &'static Words {
    &MASKS[len]
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Entry {
    words: Words,
    len: u32,
    slot: u32,
}

const VACANT: Entry = Entry { words: [0; PAD / 8], len: u32::MAX, slot: 0 };

/// An open-addressed table whose multiplier is chosen to make collisions rare, or absent.
pub struct Keys {
    table: Box<[Entry]>,
    multiplier: u64,
    long: HashMap<Box<[u8]>, u32>,
}

impl Keys {
    pub fn new<'k>(keys: impl IntoIterator<Item = (&'k [u8], usize)>) -> Self {
        let (short, long): (Vec<_>, Vec<_>) = keys.into_iter().partition(|(key, _)| key.len() <= PAD);
        let entries = short.into_iter().map(|(key, slot)| {
            let mut memory = [0; 2 * PAD];
            memory[..key.len()].copy_from_slice(key);
            Entry { words: words(Padded::new(&memory, key.len())), len: key.len() as u32, slot: slot as u32 }
        });
        let entries: Vec<Entry> = entries.collect();
        let size = (8 * entries.len()).next_power_of_two();
        let collisions = |&multiplier: &u64| {
            let mut taken = vec![false; size];
            entries.iter().filter(|e| std::mem::replace(&mut taken[hash(&e.words, multiplier) % size], true)).count()
        };
        let candidates = (0..if entries.len() <= 256 { 64 } else { 4 }).map(|attempt| mix(0, attempt) | 1);
        let multiplier = candidates.min_by_key(collisions).unwrap_or(1);
        let mut table = vec![VACANT; size].into_boxed_slice();
        for entry in entries {
            let mut index = hash(&entry.words, multiplier) % size;
            while table[index].len != VACANT.len {
                index = (index + 1) % size;
            }
            table[index] = entry;
        }
        Self { table, multiplier, long: long.into_iter().map(|(key, slot)| (key.into(), slot as u32)).collect() }
    }

    #[inline]
    pub fn get(&self, key: Padded<'_>) -> Option<usize> {
        if key.len() <= PAD { self.short().get(key) } else { self.long.get(key.bytes()).map(|&slot| slot as usize) }
    }

    #[inline(always)]
    pub fn short(&self) -> ShortKeys<'_> {
        ShortKeys { table: &self.table, multiplier: self.multiplier }
    }
}

/// The keys of at most [`PAD`] bytes, by value, so that a loop can keep the table in registers.
#[derive(Clone, Copy)]
pub struct ShortKeys<'a> {
    table: &'a [Entry],
    multiplier: u64,
}

impl ShortKeys<'_> {
    #[inline(always)]
    pub fn get(self, key: Padded<'_>) -> Option<usize> {
        let words = words(key);
        let mut index = hash(&words, self.multiplier);
        loop {
            let entry = &self.table[index & self.table.len().checked_sub(1)?];
            if entry.len as usize == key.len() && entry.words == words {
                return Some(entry.slot as usize);
            }
            if entry.len == VACANT.len {
                return None;
            }
            index += 1;
        }
    }
}

#[inline(always)]
fn words(key: Padded<'_>) -> Words {
    let (loaded, mask) = (bytemuck::pod_read_unaligned::<Words>(key.peek()), mask(key.len()));
    [loaded[0] & mask[0], loaded[1] & mask[1], loaded[2] & mask[2], loaded[3] & mask[3]]
}

#[inline(always)]
fn hash(words: &Words, multiplier: u64) -> usize {
    let folded = words[0] ^ words[1].rotate_left(21) ^ words[2].rotate_left(42) ^ words[3].rotate_left(55);
    let product = u128::from(folded) * u128::from(multiplier);
    (product as u64 ^ (product >> 64) as u64) as usize >> 8
}
