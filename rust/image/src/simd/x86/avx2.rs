//! The kernels with AVX2.

use std::arch::x86_64::{
    __m256i as Vector, _mm256_add_epi16 as add16, _mm256_add_epi32 as add32, _mm256_madd_epi16 as multiply_pairs,
    _mm256_mulhi_epi16 as multiply_high, _mm256_mulhrs_epi16 as multiply_rounded, _mm256_mullo_epi16 as multiply16,
    _mm256_or_si256 as or, _mm256_packs_epi16 as narrow16, _mm256_packs_epi32 as narrow32,
    _mm256_packus_epi16 as narrow_unsigned, _mm256_set1_epi8 as splat8, _mm256_set1_epi16 as splat16,
    _mm256_set1_epi32 as splat32, _mm256_setzero_si256 as zero, _mm256_shuffle_epi8 as shuffle,
    _mm256_sll_epi16 as shift_left16, _mm256_sra_epi16 as shift_right16, _mm256_sra_epi32 as shift_right32,
    _mm256_sub_epi16 as subtract16, _mm256_sub_epi32 as subtract32, _mm256_unpackhi_epi8 as zip_high8,
    _mm256_unpackhi_epi16 as zip_high16, _mm256_unpacklo_epi8 as zip_low8, _mm256_unpacklo_epi16 as zip_low16,
    _mm256_xor_si256 as xor, *,
};

use bytemuck::{cast, cast_ref, pod_read_unaligned};

const LANES: usize = 2;

pub fn is_detected() -> bool {
    use std::arch::is_x86_feature_detected as has;
    has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt")
}

pub mod idct {
    use super::*;

    idct_for!("avx2");

    #[inline]
    #[target_feature(enable = "avx2")]
    fn joined([low, high]: [__m128i; LANES]) -> Vector {
        _mm256_set_m128i(high, low)
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn low_halves_first(lanes: Vector) -> Vector {
        _mm256_permute4x64_epi64::<0b11_01_10_00>(lanes)
    }
}

pub mod color {
    use super::*;

    color_for!("avx2");

    /// For each third of 16 interleaved pixels and each colour, the shuffle that puts that colour's bytes in place.
    const SPREADS: [[[u8; 16]; 3]; 3] = {
        let (mut spreads, mut byte) = ([[[0x80; 16]; 3]; 3], 0);
        while byte < 48 {
            spreads[byte / 16][byte % 3][byte % 16] = (byte / 3) as u8;
            byte += 1;
        }
        spreads
    };

    #[inline]
    #[target_feature(enable = "avx2")]
    fn interleaved(colors: [Vector; 3]) -> [Vector; 3] {
        let mut thirds = [zero(); 3];
        for color in 0..3 {
            for (third, spreads) in thirds.iter_mut().zip(SPREADS) {
                *third = or(*third, shuffle(colors[color], cast([spreads[color]; LANES])));
            }
        }
        [
            _mm256_permute2x128_si256::<0x20>(thirds[0], thirds[1]),
            _mm256_permute2x128_si256::<0x30>(thirds[2], thirds[0]),
            _mm256_permute2x128_si256::<0x31>(thirds[1], thirds[2]),
        ]
    }
}

pub mod stretch {
    use super::*;
    use crate::simd::Gathers;

    #[target_feature(enable = "avx2")]
    pub fn run(source: &[u8], gathers: &Gathers, row: &mut [f32]) -> bool {
        let window = |start: u32| pod_read_unaligned(&source[start as usize..start as usize + 16]);
        for (gather, out) in gathers.narrow.iter().zip(row.as_chunks_mut::<8>().0) {
            let bytes = _mm256_set_m128i(window(gather.starts[1]), window(gather.starts[0]));
            let pairs = shuffle(bytes, cast(gather.picks));
            let before = _mm256_cvtepi32_ps(_mm256_and_si256(pairs, splat32(0xffff)));
            let rise = _mm256_cvtepi32_ps(multiply_pairs(pairs, cast([[-1i16, 1]; 8])));
            *out = cast(_mm256_add_ps(before, _mm256_mul_ps(rise, cast(gather.weights))));
        }
        !gathers.narrow.is_empty()
    }
}
