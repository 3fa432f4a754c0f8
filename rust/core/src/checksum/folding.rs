//! 256-bit carry-less folding on x86-64, beside the CRC instruction.

use std::arch::x86_64::*;

use super::backend::{Backend, shift};
use super::instruction::{begin, words};

/// Bytes that one round gives to the CRC instruction, and then to the four vectors.
const STRIPE: usize = 128;

pub fn backend() -> Option<Backend> {
    // SAFETY: offered only where `can_fold` holds.
    can_fold().then_some(Backend { name: "vpclmulqdq-256", crc32c: |data| unsafe { folded(data) } })
}

/// The checksum, where this kernel is the best that the CPU has.
#[inline(always)]
pub fn crc32c(data: &[u8]) -> Option<u32> {
    // SAFETY: `can_fold` detects every feature that `folded` enables.
    (can_fold() && !is_x86_feature_detected!("avx512vl")).then(|| unsafe { folded(data) })
}

#[inline]
fn can_fold() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("vpclmulqdq")
}

/// The CRC instruction and the multiplier are separate units, so each takes every other stripe. A scalar stripe starts
/// from zero and its result seeds the vector stripe after it, which keeps it off the loop's critical path.
#[target_feature(enable = "avx2,vpclmulqdq")]
fn folded(data: &[u8]) -> u32 {
    let Some(rest) = data.len().checked_sub(STRIPE) else { return !begin(data) };
    let (head, stripes) = data.split_at(rest % (2 * STRIPE));
    let (stripes, _) = stripes.as_chunks::<STRIPE>();
    let mut lanes = seeded(begin(head), &stripes[0]);
    for [scalar, vector] in stripes[1..].as_chunks().0 {
        let next = seeded(words(0, scalar), vector);
        for (lane, next) in lanes.iter_mut().zip(next) {
            *lane = fold::<{ 2 * STRIPE }>(*lane, next);
        }
    }
    let last = fold::<64>(fold::<32>(lanes[0], lanes[1]), fold::<32>(lanes[2], lanes[3]));
    !words(0, bytemuck::bytes_of(&last))
}

#[inline]
#[target_feature(enable = "avx2")]
fn seeded(crc: u32, stripe: &[u8; STRIPE]) -> [__m256i; 4] {
    let mut lanes: [__m256i; 4] = bytemuck::pod_read_unaligned(stripe);
    lanes[0] = _mm256_xor_si256(lanes[0], _mm256_zextsi128_si256(_mm_cvtsi32_si128(crc as i32)));
    lanes
}

/// Moves `lane` forward by `BYTES` and adds the data that lies there.
#[inline]
#[target_feature(enable = "avx2,vpclmulqdq")]
fn fold<const BYTES: usize>(lane: __m256i, next: __m256i) -> __m256i {
    let (low, high) = const { (shift(1 << 31, BYTES * 8 + 31) as i64, shift(1 << 31, BYTES * 8 - 33) as i64) };
    let factors = _mm256_set_epi64x(high, low, high, low);
    let (low, high) = (_mm256_clmulepi64_epi128(lane, factors, 0x00), _mm256_clmulepi64_epi128(lane, factors, 0x11));
    _mm256_xor_si256(_mm256_xor_si256(low, next), high)
}
