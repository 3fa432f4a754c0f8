//! Huffman tables.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use super::bits::{Bits, signed};
use super::markers::corrupt;
use crate::error::Result;

/// Codes of up to this many bits are found in one step.
const SHORT_BITS: u32 = 9;
/// How far [`Pairs`] look ahead.
pub(super) const PAIR_BITS: u32 = 12;
const PAIR_COUNT: usize = 1 << PAIR_BITS;
/// Enough for the tables of two encoders.
const MOST_CACHED: usize = 8;

thread_local! {
    /// Most datasets come from one encoder with fixed tables, which take longer to build than a small image to decode.
    static RECENT: RefCell<Vec<Rc<Table>>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct Table {
    /// As in the file: how many codes have each length from 1 to 16, and then their symbols.
    definition: Vec<u8>,
    /// The length and symbol of the code that starts these bits. The length is 0 if it is longer than they are.
    short: [[u8; 2]; 1 << SHORT_BITS],
    /// For each length, the first 16 bits that start with a longer code.
    limits: [u32; 17],
    /// For each length, what to add to a code to find its symbol in `definition`.
    offsets: [u32; 17],
    pairs: OnceCell<Box<Pairs>>,
}

impl Table {
    /// Reads one definition from the front of `payload`.
    pub fn parse(payload: &mut &[u8]) -> Result<Rc<Self>> {
        let invalid = || corrupt("a Huffman table is invalid");
        let count: usize = payload.iter().take(16).map(|&count| usize::from(count)).sum();
        let definition = payload.split_off(..16 + count).ok_or_else(invalid)?;
        RECENT.with_borrow_mut(|recent| {
            let table = match recent.iter().position(|table| table.definition == definition) {
                Some(index) => recent.remove(index),
                None => Rc::new(Self::build(definition).ok_or_else(invalid)?),
            };
            recent.truncate(MOST_CACHED - 1);
            recent.insert(0, Rc::clone(&table));
            Ok(table)
        })
    }

    fn build(definition: &[u8]) -> Option<Self> {
        let (mut short, mut limits, mut offsets) = ([[0; 2]; 1 << SHORT_BITS], [0; 17], [0; 17]);
        let (mut code, mut index) = (0, 16u32);
        for (length, &count) in (1..=16).zip(definition) {
            if code + u32::from(count) > 1 << length {
                return None;
            }
            offsets[length as usize] = index.wrapping_sub(code);
            if let Some(spare) = SHORT_BITS.checked_sub(length) {
                let symbols = &definition[index as usize..][..count.into()];
                for (entries, &symbol) in short[(code << spare) as usize..].chunks_mut(1 << spare).zip(symbols) {
                    entries.fill([length as u8, symbol]);
                }
            }
            code += u32::from(count);
            index += u32::from(count);
            limits[length as usize] = code << (16 - length);
            code <<= 1;
        }
        Some(Self { definition: definition.to_vec(), short, limits, offsets, pairs: OnceCell::new() })
    }

    /// The length and symbol of the code at the top of 16 bits.
    #[inline(always)]
    fn find(&self, window: u32) -> Option<(u32, u8)> {
        let [length, symbol] = self.short[(window >> (16 - SHORT_BITS)) as usize];
        if length != 0 {
            return Some((length.into(), symbol));
        }
        let longer = self.limits[SHORT_BITS as usize + 1..].iter().filter(|&&limit| window >= limit).count();
        let length = SHORT_BITS + 1 + longer as u32;
        let index = self.offsets.get(length as usize)?.wrapping_add(window >> (16 - length));
        Some((length, *self.definition.get(index as usize)?))
    }

    /// Reads a symbol as its two halves, and leaves at least 40 bits ready.
    #[inline(always)]
    pub fn read(&self, bits: &mut Bits) -> Option<(u32, u32)> {
        bits.refill();
        let (length, symbol) = self.find(bits.peek(16))?;
        bits.skip(length);
        Some(((symbol >> 4).into(), (symbol & 15).into()))
    }

    pub fn pairs(&self) -> &Pairs {
        self.pairs.get_or_init(|| Pairs::build(self))
    }
}

/// The next two AC coefficients of a sequential scan. If only one fits, the second is a zero in the same place.
#[derive(Clone, Copy)]
pub(super) struct Pair(u32);

impl Pair {
    /// Added to the second offset, it ends the block. Modulo 64, the zero that goes with it lands on an unread place.
    pub const END: u8 = 128;
    /// Its first offset leaves any block, which sends the reader to its slow path.
    const UNKNOWN: Self = Self::new([64; 2], [0; 2]);

    const fn new(offsets: [u8; 2], values: [i8; 2]) -> Self {
        Self(u32::from_le_bytes([offsets[0], offsets[1], values[0] as u8, values[1] as u8]))
    }

    /// How far each coefficient lies past the next position in the block, and their values.
    #[inline(always)]
    pub fn parts(self) -> ([u8; 2], [i8; 2]) {
        let [first, second, first_value, second_value] = self.0.to_le_bytes();
        ([first, second], [first_value as i8, second_value as i8])
    }
}

/// What the next `PAIR_BITS` bits hold. Each lookup has to wait for the one before it, so the time goes by the number
/// of lookups, and most bits of a photograph are in coefficients short enough to take two at once.
pub(super) struct Pairs {
    /// The bits that each pair takes. The next lookup waits for these alone, so they are kept dense.
    pub lengths: [u8; PAIR_COUNT],
    pub pairs: [Pair; PAIR_COUNT],
}

impl Pairs {
    /// Files with tables of their own pay for this each time, so it works on whole runs of entries.
    fn build(table: &Table) -> Box<Self> {
        let mut this = Box::new(const { Self { lengths: [0; PAIR_COUNT], pairs: [Pair::UNKNOWN; PAIR_COUNT] } });
        let (mut singles, mut index) = (Vec::with_capacity(256), 0);
        while index < PAIR_COUNT {
            let single = Self::single(table, index as u32);
            singles.extend(single.map(|(length, pair)| (index, length, pair)));
            index += single.map_or(1, |(length, _)| PAIR_COUNT >> length);
        }
        // What a second coefficient adds depends only on the bits that the first leaves: entries `n..2 * n` serve
        // every first coefficient that has a run of `n`.
        let most_left = singles.iter().fold(0, |most, (_, length, _)| most.max(PAIR_BITS - length));
        let (mut lengths, mut seconds) = (vec![0; 2 << most_left], vec![0; 2 << most_left]);
        for &(index, length, pair) in &singles {
            let (offsets, values) = pair.parts();
            for left in length..=most_left {
                let start = (PAIR_COUNT + index) >> (PAIR_BITS - left);
                let run = start..start + (1 << (left - length));
                lengths[run.clone()].fill(length as u8);
                seconds[run].fill(Pair::new([0, 1 + offsets[1]], [0, values[0]]).0);
            }
        }
        for (index, length, pair) in singles {
            let n = PAIR_COUNT >> length;
            let (run_lengths, run_pairs) = (&mut this.lengths[index..index + n], &mut this.pairs[index..index + n]);
            if pair.parts().0[1] == Pair::END {
                run_lengths.fill(length as u8);
                run_pairs.fill(pair);
            } else {
                run_lengths.iter_mut().zip(&lengths[n..]).for_each(|(both, second)| *both = length as u8 + second);
                run_pairs.iter_mut().zip(&seconds[n..]).for_each(|(both, second)| *both = Pair(pair.0 + second));
            }
        }
        this
    }

    /// The first coefficient in `index` and its length, if all of it is there.
    fn single(table: &Table, index: u32) -> Option<(u32, Pair)> {
        let (code_length, symbol) = table.find(index << (16 - PAIR_BITS))?;
        let (zeros, size) = (symbol >> 4, u32::from(symbol & 15));
        let length = code_length + size;
        let value = signed((index >> PAIR_BITS.checked_sub(length)?) % (1 << size), size);
        let offsets = if size == 0 && zeros != 15 { [0, Pair::END] } else { [zeros; 2] };
        Some((length, Pair::new(offsets, [value.try_into().ok()?, 0])))
    }
}
