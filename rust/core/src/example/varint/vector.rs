//! Varints of up to four bytes, eight input bytes a step.
//!
//! Each step decodes the values that *start* in its eight bytes, so no step waits to learn where the last one ended.

use std::mem::MaybeUninit;

#[cfg(target_arch = "x86_64")]
use super::avx2::{Faults, ends, gather, has_any, is_detected};
#[cfg(target_arch = "aarch64")]
use super::neon::{Faults, ends, gather, has_any, is_detected};
use crate::padded::Padded;

/// For each set of starts among eight bytes: the shuffle that puts four bytes from each start into its own lane.
static GATHER: [[u8; 32]; 256] = {
    let mut table = [[0x80; 32]; 256];
    let mut entry = 0;
    while entry < 256 * 8 * 4 {
        let (starts, position, byte) = (entry / 32, entry / 4 % 8, entry % 4);
        if starts >> position & 1 == 1 {
            let lane = (starts & ((1usize << position) - 1)).count_ones() as usize;
            table[starts][4 * lane + byte] = (position + byte) as u8;
        }
        entry += 1;
    }
    table
};

/// Proof that the CPU has the features that the kernels enable.
#[derive(Clone, Copy)]
pub struct Vector(());

impl Vector {
    #[inline]
    pub fn detect() -> Option<Self> {
        is_detected().then_some(Self(()))
    }

    #[inline]
    pub fn count(self, packed: Padded<'_>) -> usize {
        // SAFETY: `self` exists only where the features were detected.
        unsafe { count(packed) }
    }

    /// `None` also where a value is longer than four bytes.
    #[inline]
    pub fn decode(self, packed: Padded<'_>, out: &mut [i64]) -> Option<usize> {
        // SAFETY: `self` exists only where the features were detected.
        unsafe { decode(packed, out) }
    }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,popcnt"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn count(mut packed: Padded<'_>) -> usize {
    let mut count = 0;
    while let Some(rest) = packed.after(32) {
        (count, packed) = (count + ends(packed).count_ones() as usize, rest);
    }
    count + (ends(packed) & ((1 << packed.len()) - 1)).count_ones() as usize
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,popcnt"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn decode(mut packed: Padded<'_>, out: &mut [i64]) -> Option<usize> {
    if *packed.bytes().last()? >= 0x80 {
        return None;
    }
    let (mut count, mut carry) = (0, 1);
    while !packed.is_empty() {
        let (ends, length) = (u64::from(ends(packed)), packed.len().min(32));
        let starts = ((ends << 1 | carry) & ((1 << length) - 1)) as u32;
        let (input, found) = (packed.with_padding(), starts.count_ones() as usize);
        let mut spill = MaybeUninit::<[i64; 32]>::uninit();
        let room = out.get_mut(count..).filter(|room| room.len() >= found)?;
        let direct = room.len() >= 32;
        let target: *mut i64 = if direct { room.as_mut_ptr() } else { spill.as_mut_ptr().cast() };
        let mut too_long: Faults = bytemuck::Zeroable::zeroed();
        for step in 0..4 {
            let before = (starts & ((1 << (8 * step)) - 1)).count_ones() as usize;
            // A step past the list's end has no starts, so it may read any bytes.
            let bytes = bytemuck::pod_read_unaligned(&input[(8 * step).min(length)..][..16]);
            let values = gather(bytes, &GATHER[usize::from((starts >> (8 * step)) as u8)], &mut too_long);
            // SAFETY: at most 24 values come before these 8, and `target` has room for 32.
            unsafe { target.add(before).cast::<[i64; 8]>().write_unaligned(values) };
        }
        if has_any(too_long) {
            return None;
        }
        if !direct {
            // SAFETY: the steps wrote the first `found` values of `spill`, and `room` has that many.
            unsafe { target.copy_to_nonoverlapping(room.as_mut_ptr(), found) };
        }
        (count, carry, packed) = (count + found, ends >> 31, packed.after(length)?);
    }
    Some(count)
}
