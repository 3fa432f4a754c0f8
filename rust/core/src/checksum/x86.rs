//! The CRC instruction, alone and beside 256-bit carry-less folding.

use std::arch::x86_64::*;

use super::backend::{Backend, POLYNOMIAL, shift};

/// Below this length the instruction alone wins.
const SHORT: usize = 256;
/// Bytes that one round gives to the CRC instruction, and then to the four vectors.
const STRIPE: usize = 128;

pub fn backends() -> impl Iterator<Item = Backend> {
    // SAFETY: offered only where SSE 4.2 is detected.
    let short = Backend { name: "sse4.2", crc32c: |data| !unsafe { begin(data) } };
    // SAFETY: offered only where `can_fold` holds.
    let long = Backend { name: "vpclmulqdq-256", crc32c: |data| unsafe { folded(data) } };
    [is_x86_feature_detected!("sse4.2").then_some(short), can_fold().then_some(long)].into_iter().flatten()
}

/// The checksum, where one of these kernels is the best that the CPU has.
#[inline(always)]
pub fn crc32c(data: &[u8]) -> Option<u32> {
    if data.len() < SHORT {
        // SAFETY: SSE 4.2 was just detected.
        is_x86_feature_detected!("sse4.2").then(|| !unsafe { begin(data) })
    } else {
        // SAFETY: `can_fold` detects every feature that `folded` enables.
        (can_fold() && !is_x86_feature_detected!("avx512vl")).then(|| unsafe { folded(data) })
    }
}

#[inline]
fn can_fold() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("vpclmulqdq")
}

/// Runs `work`, compiled so that the CRC instruction can be inlined in it.
#[inline(always)]
pub fn with_instruction<T>(work: impl FnOnce() -> T) -> T {
    #[target_feature(enable = "sse4.2")]
    fn run<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    // SAFETY: SSE 4.2 was just detected.
    if is_x86_feature_detected!("sse4.2") { unsafe { run(work) } } else { work() }
}

/// The state after `data`. Zeros go before it to fill a word, since a loop over odd bytes is a mispredicted branch.
#[inline]
#[target_feature(enable = "sse4.2")]
fn begin(data: &[u8]) -> u32 {
    /// For each count of zero bytes, the state that they turn into the initial one.
    static BEFORE_ZEROS: [u32; 8] = {
        let (mut states, mut count) = ([!0; 8], 1);
        while count < 8 {
            (states[count], count) = (unshift(states[count - 1], 8), count + 1);
        }
        states
    };
    let Some(first) = data.first_chunk() else { return data.iter().fold(!0, |crc, &byte| _mm_crc32_u8(crc, byte)) };
    let zeros = data.len().wrapping_neg() % 8;
    let crc = _mm_crc32_u64(BEFORE_ZEROS[zeros].into(), u64::from_le_bytes(*first) << (8 * zeros));
    words(crc as u32, &data[8 - zeros..])
}

/// Undoes [`shift`].
const fn unshift(mut value: u32, mut bits: usize) -> u32 {
    while bits > 0 {
        let carry = value >> 31;
        (value, bits) = ((value ^ (carry * POLYNOMIAL)) << 1 | carry, bits - 1);
    }
    value
}

/// Goes on over whole words.
#[inline]
#[target_feature(enable = "sse4.2")]
fn words(crc: u32, data: &[u8]) -> u32 {
    data.as_chunks().0.iter().fold(u64::from(crc), |crc, word| _mm_crc32_u64(crc, u64::from_le_bytes(*word))) as u32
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
