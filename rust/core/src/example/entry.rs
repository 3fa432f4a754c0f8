//! The commonest map entry: a short key, then one short packed run or string.
//!
//! Its bytes are `0a L 0a K key 12 N+4 kind N+2 0a N data`, with every length in one byte.

use super::keys::{Words, mask};
use super::values::{Kind, Values};
use crate::padded::{PAD, Padded};

/// `0a L 0a K`
const HEAD: usize = 4;
/// `12 N+4 kind N+2 0a N`
const TAGS: usize = 6;
/// What one more byte of data adds to the tags, read as a number.
const PER_BYTE: u64 = 0x0100_0100_0100;
const TAG_BITS: u64 = (1 << (8 * TAGS)) - 1;

/// The key and the values of such an entry at the start of `map`, and what follows it.
#[inline(always)]
pub fn short(map: Padded<'_>) -> Option<(Padded<'_>, Values<'_>, Padded<'_>)> {
    let head = map.word() as usize;
    let (length, key_length) = (head >> 8 & 0xff, head >> 24 & 0xff);
    if head & 0x00ff_80ff != 0x000a_000a || key_length > PAD {
        return None;
    }
    let (entry, rest) = map.split_at(2 + length)?;
    let (start, data) = entry.split_at(HEAD + key_length + TAGS)?;
    let (key, tags) = start.after(HEAD)?.split_at(key_length)?;
    let values = match (tags.word() & TAG_BITS) ^ (tags_of(Kind::Unset) + data.len() as u64 * PER_BYTE) {
        0x08_0000 => Values { kind: Kind::Bytes, data: entry.after(start.len() - 2)? },
        0x10_0000 => Values { kind: Kind::Float, data },
        0x18_0000 => Values { kind: Kind::Int64, data },
        _ => return None,
    };
    Some((key, values, rest))
}

/// The tags of an entry with no data.
const fn tags_of(kind: Kind) -> u64 {
    0x000a_0202_0412 | (kind as u64) << 19
}

/// An entry that an earlier record had at some position. Most writers keep their keys in one order, so checking that
/// the next record has it too replaces parsing the entry and looking up its key.
#[derive(Clone, Copy)]
pub struct Guess {
    /// The entry's first bytes, and which of their bits must agree.
    start: Words,
    relevant: Words,
    /// The tags, less what the entry's length contributes.
    tags: u64,
    tags_at: u8,
    /// Where the values start, from the tags: a string keeps its own tag and length.
    values_at: u8,
    kind: Kind,
    pub slot: u32,
}

impl Guess {
    /// For the entry at the start of `map`, which [`short`] has read.
    pub fn of(map: Padded<'_>, key: Padded<'_>, kind: Kind, slot: u32) -> Option<Self> {
        let tags_at = HEAD + key.len();
        if tags_at > PAD {
            return None;
        }
        let mut relevant = *mask(tags_at);
        relevant[0] &= !0x7f00;
        let mut start: Words = bytemuck::pod_read_unaligned(map.peek());
        start.iter_mut().zip(relevant).for_each(|(word, relevant)| *word &= relevant);
        let tags = tags_of(kind).wrapping_sub((tags_at + TAGS) as u64 * PER_BYTE);
        let values_at = if kind == Kind::Bytes { TAGS - 2 } else { TAGS };
        Some(Self { start, relevant, tags, tags_at: tags_at as u8, values_at: values_at as u8, kind, slot })
    }

    /// The values and what follows them, if `map` starts with this key and kind.
    #[inline(always)]
    pub fn check<'a>(&self, map: Padded<'a>) -> Option<(Values<'a>, Padded<'a>)> {
        let (entry, rest) = map.split_at(2 + usize::from(map.peek()[1]))?;
        let tags = entry.after(self.tags_at.into())?;
        let found: Words = bytemuck::pod_read_unaligned(map.peek());
        let differs = |i: usize| (found[i] & self.relevant[i]) ^ self.start[i];
        let expected = self.tags.wrapping_add(entry.len() as u64 * PER_BYTE);
        if differs(0) | differs(1) | differs(2) | differs(3) != 0 || tags.word() & TAG_BITS != expected {
            return None;
        }
        Some((Values { kind: self.kind, data: tags.after(self.values_at.into())? }, rest))
    }
}
