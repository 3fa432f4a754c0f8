//! Resizes a row of bytes with AVX2, eight samples at a time.

use std::arch::x86_64::*;

use bytemuck::{cast, pod_read_unaligned};

use crate::simd::Gather;

#[target_feature(enable = "avx2")]
pub fn run(source: &[u8], gathers: &[Gather], row: &mut [f32]) -> bool {
    let window = |start: u32| pod_read_unaligned(&source[start as usize..start as usize + Gather::REACH]);
    for (gather, out) in gathers.iter().zip(row.as_chunks_mut::<8>().0) {
        let bytes = _mm256_set_m128i(window(gather.starts[1]), window(gather.starts[0]));
        let pairs = _mm256_shuffle_epi8(bytes, cast(gather.picks));
        let before = _mm256_cvtepi32_ps(_mm256_and_si256(pairs, _mm256_set1_epi32(0xffff)));
        let rise = _mm256_cvtepi32_ps(_mm256_madd_epi16(pairs, cast([[-1i16, 1]; 8])));
        *out = cast(_mm256_add_ps(before, _mm256_mul_ps(rise, cast(gather.weights))));
    }
    !gathers.is_empty()
}
