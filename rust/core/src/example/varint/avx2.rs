//! Varints of up to four bytes, eight input bytes a step.
//!
//! Each step decodes the values that *start* in its eight bytes, so no step waits to learn where the last one ended.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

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
pub struct Avx2(());

impl Avx2 {
    #[inline]
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt")).then_some(Self(()))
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

/// One bit for each of the first 32 bytes that ends a value, padding included.
#[inline]
#[target_feature(enable = "avx2")]
fn ends(packed: Padded<'_>) -> u32 {
    !_mm256_movemask_epi8(bytemuck::pod_read_unaligned(packed.peek())) as u32
}

#[target_feature(enable = "avx2,popcnt")]
fn count(mut packed: Padded<'_>) -> usize {
    let mut count = 0;
    while let Some(rest) = packed.after(32) {
        (count, packed) = (count + ends(packed).count_ones() as usize, rest);
    }
    count + (ends(packed) & ((1 << packed.len()) - 1)).count_ones() as usize
}

#[target_feature(enable = "avx2,popcnt")]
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
        let mut too_long = _mm256_setzero_si256();
        for step in 0..4 {
            let before = (starts & ((1 << (8 * step)) - 1)).count_ones() as usize;
            // A step past the list's end has no starts, so it may read any bytes.
            let bytes = bytemuck::pod_read_unaligned(&input[(8 * step).min(length)..][..16]);
            let values = gather(bytes, (starts >> (8 * step)) as u8, &mut too_long);
            // SAFETY: at most 24 values come before these 8, and `target` has room for 32.
            unsafe { target.add(before).cast::<[__m256i; 2]>().write_unaligned(values) };
        }
        if _mm256_testz_si256(too_long, too_long) == 0 {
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

#[inline]
#[target_feature(enable = "avx2")]
fn gather(bytes: __m128i, starts: u8, too_long: &mut __m256i) -> [__m256i; 2] {
    let shuffle = bytemuck::pod_read_unaligned(&GATHER[usize::from(starts)]);
    let lanes = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bytes), shuffle);
    let high_bits = _mm256_set1_epi8(i8::MIN);
    let ends = _mm256_andnot_si256(lanes, high_bits);
    *too_long = _mm256_or_si256(*too_long, _mm256_cmpeq_epi32(ends, _mm256_setzero_si256()));
    // One less than `ends` has every bit below the first end; its other bits are high bits, which go next.
    let own = _mm256_and_si256(lanes, _mm256_add_epi32(ends, _mm256_set1_epi32(-1)));
    let pairs = _mm256_maddubs_epi16(_mm256_set1_epi16(0x8001_u16 as i16), _mm256_andnot_si256(high_bits, own));
    let values = _mm256_madd_epi16(pairs, _mm256_set1_epi32(0x4000_0001));
    let halves = [_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1)];
    [_mm256_cvtepu32_epi64(halves[0]), _mm256_cvtepu32_epi64(halves[1])]
}
