//! Reads the coefficients of one block, for each kind of scan. `None` means that the bits make no sense.

use super::bits::Bits;
use super::huffman::{PAIR_BITS, Pair, Pairs, Table};
use crate::dct::Block;

/// Reads a DC difference and adds it to `last`.
#[inline(always)]
pub(super) fn dc(bits: &mut Bits, table: &Table, last: &mut i16) -> Option<i16> {
    let (0, size) = table.read(bits)? else { return None };
    *last = last.wrapping_add(bits.take_signed(size));
    Some(*last)
}

/// Reads all AC coefficients into a block of zeros. At least `PAIR_BITS` bits must be ready.
#[inline(always)]
pub(super) fn sequential_ac(bits: &mut Bits, table: &Table, pairs: &Pairs, block: &mut Block) -> Option<()> {
    let mut next = 1;
    while next < 64 {
        // Looking before refilling keeps the refill off the chain that each lookup waits for.
        let index = bits.peek(PAIR_BITS) as usize;
        let ((offsets, values), length) = (pairs.pairs[index].parts(), pairs.lengths[index]);
        let first = next + usize::from(offsets[0]);
        // After the last coefficient of a block, the rest of a pair would belong to the next block.
        if first < 63 {
            bits.refill();
            bits.skip(length.into());
            next += usize::from(offsets[1]);
            block[next % 64] = values[1].into();
            block[first] = values[0].into();
        } else {
            let (zeros, size) = table.read(bits)?;
            if size == 0 && zeros != 15 {
                return Some(());
            }
            next += zeros as usize;
            block[next % 64] = bits.take_signed(size);
        }
        next += 1;
    }
    (next == 64 || next > usize::from(Pair::END)).then_some(())
}

/// The coefficients that a progressive scan holds, and the bit of them that it ends at.
#[derive(Clone, Copy)]
pub(super) struct Band {
    pub first: usize,
    pub last: usize,
    pub shift: u32,
}

/// Reads the high bits of a band. `idle` counts the blocks to come that have nothing new in it.
#[inline(always)]
pub(super) fn first_ac(bits: &mut Bits, table: &Table, band: Band, idle: &mut u32, block: &mut Block) -> Option<()> {
    if *idle > 0 {
        *idle -= 1;
        return Some(());
    }
    let mut next = band.first;
    while next <= band.last {
        let (zeros, size) = table.read(bits)?;
        if size == 0 && zeros != 15 {
            *idle = (1 << zeros) + bits.take(zeros) - 1;
            return Some(());
        }
        next += zeros as usize;
        block[next % 64] = bits.take_signed(size) << band.shift;
        next += 1;
    }
    (next == band.last + 1).then_some(())
}

/// Reads one more bit of a band: corrections to the coefficients that are not zero, and the signs of new ones.
#[inline(always)]
pub(super) fn refine_ac(bits: &mut Bits, table: &Table, band: Band, idle: &mut u32, block: &mut Block) -> Option<()> {
    let step = 1 << band.shift;
    // A bit for each position still to come, so that runs are passed without a branch on every coefficient.
    let in_band = (u64::MAX << band.first) & (u64::MAX >> (63 - band.last));
    let mut known = in_band & nonzero(block);
    let mut zero = in_band & !known;
    while *idle == 0 && known | zero != 0 {
        let (zeros, size) = table.read(bits)?;
        let value = match size {
            0 if zeros != 15 => {
                *idle = (1 << zeros) + bits.take(zeros);
                break;
            }
            0 => 0,
            1 => bits.take_signed(1) * step,
            _ => return None,
        };
        for _ in 0..zeros {
            zero &= zero.wrapping_sub(1);
        }
        let passed = known & (zero ^ zero.checked_sub(1)?);
        correct(bits, passed, step, block);
        block[zero.trailing_zeros() as usize % 64] = value;
        known ^= passed;
        zero &= zero - 1;
    }
    correct(bits, known, step, block);
    *idle = idle.saturating_sub(1);
    Some(())
}

#[inline(always)]
fn nonzero(block: &Block) -> u64 {
    let mut flags = [0; 64];
    flags.iter_mut().zip(block).for_each(|(flag, &coefficient)| *flag = u8::from(coefficient != 0));
    // The product gathers the low bits of eight bytes in its top byte.
    let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rfold(0, |mask, eight| mask << 8 | gather(eight))
}

/// Reads a bit for each of `positions`, and where it is set moves the coefficient a step away from zero.
#[inline(always)]
fn correct(bits: &mut Bits, mut positions: u64, step: i16, block: &mut Block) {
    while positions != 0 {
        bits.refill();
        let coefficient = &mut block[positions.trailing_zeros() as usize];
        *coefficient = coefficient.wrapping_add(coefficient.signum() * step * bits.take(1) as i16);
        positions &= positions - 1;
    }
}
