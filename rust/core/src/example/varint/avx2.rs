//! The steps of [`super::vector`] with AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;

use crate::padded::Padded;

/// Marks the lanes that have held a value of more than four bytes.
pub type Faults = __m256i;

#[inline]
pub fn is_detected() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt")
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn has_any(faults: Faults) -> bool {
    _mm256_testz_si256(faults, faults) == 0
}

/// One bit for each of the first 32 bytes that ends a value, padding included.
#[inline]
#[target_feature(enable = "avx2")]
pub fn ends(packed: Padded<'_>) -> u32 {
    !_mm256_movemask_epi8(bytemuck::pod_read_unaligned(packed.peek())) as u32
}

/// The values whose bytes `shuffle` puts into lanes.
#[inline]
#[target_feature(enable = "avx2")]
pub fn gather(bytes: __m128i, shuffle: &[u8; 32], too_long: &mut Faults) -> [i64; 8] {
    let lanes = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bytes), cast(*shuffle));
    let high_bits = _mm256_set1_epi8(i8::MIN);
    let ends = _mm256_andnot_si256(lanes, high_bits);
    *too_long = _mm256_or_si256(*too_long, _mm256_cmpeq_epi32(ends, _mm256_setzero_si256()));
    // One less than `ends` has every bit below the first end; its other bits are high bits, which go next.
    let own = _mm256_and_si256(lanes, _mm256_add_epi32(ends, _mm256_set1_epi32(-1)));
    let pairs = _mm256_maddubs_epi16(_mm256_set1_epi16(0x8001_u16 as i16), _mm256_andnot_si256(high_bits, own));
    let values = _mm256_madd_epi16(pairs, _mm256_set1_epi32(0x4000_0001));
    let halves = [_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1)];
    cast([_mm256_cvtepu32_epi64(halves[0]), _mm256_cvtepu32_epi64(halves[1])])
}
