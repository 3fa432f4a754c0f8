//! The kernels with AVX-512.

use std::arch::x86_64::{
    __m512i as Vector, _mm512_add_epi16 as add16, _mm512_add_epi32 as add32, _mm512_madd_epi16 as multiply_pairs,
    _mm512_mulhi_epi16 as multiply_high, _mm512_mulhrs_epi16 as multiply_rounded, _mm512_mullo_epi16 as multiply16,
    _mm512_or_si512 as or, _mm512_packs_epi16 as narrow16, _mm512_packs_epi32 as narrow32,
    _mm512_packus_epi16 as narrow_unsigned, _mm512_set1_epi8 as splat8, _mm512_set1_epi16 as splat16,
    _mm512_set1_epi32 as splat32, _mm512_setzero_si512 as zero, _mm512_shuffle_epi8 as shuffle,
    _mm512_sll_epi16 as shift_left16, _mm512_sra_epi16 as shift_right16, _mm512_sra_epi32 as shift_right32,
    _mm512_sub_epi16 as subtract16, _mm512_sub_epi32 as subtract32, _mm512_unpackhi_epi8 as zip_high8,
    _mm512_unpackhi_epi16 as zip_high16, _mm512_unpacklo_epi8 as zip_low8, _mm512_unpacklo_epi16 as zip_low16,
    _mm512_xor_si512 as xor, *,
};

use bytemuck::{cast, cast_ref, pod_read_unaligned};

const LANES: usize = 4;

/// The processors that have VBMI are those that do not slow their clocks for wide vectors.
pub fn is_detected() -> bool {
    use std::arch::is_x86_feature_detected as has;
    super::avx2::is_detected()
        && has!("fma")
        && has!("f16c")
        && has!("avx512bw")
        && has!("avx512vl")
        && has!("avx512vbmi")
}

pub mod idct {
    use super::*;

    idct_for!("avx512bw");

    #[inline]
    #[target_feature(enable = "avx512bw")]
    fn joined([first, second, third, fourth]: [__m128i; LANES]) -> Vector {
        let two = _mm512_inserti32x4::<1>(_mm512_castsi128_si512(first), second);
        _mm512_inserti32x4::<3>(_mm512_inserti32x4::<2>(two, third), fourth)
    }

    #[inline]
    #[target_feature(enable = "avx512bw")]
    fn low_halves_first(lanes: Vector) -> Vector {
        _mm512_permutexvar_epi64(cast([0u64, 2, 4, 6, 1, 3, 5, 7]), lanes)
    }
}

pub mod color {
    use super::*;

    color_for!("avx512vbmi");

    /// For each third of the interleaved pixels: where each byte is among the reds and greens, and which bytes are blue.
    const SPREADS: [([u8; 64], u64); 3] = {
        let (mut spreads, mut byte) = ([([0; 64], 0); 3], 0);
        while byte < 192 {
            spreads[byte / 64].0[byte % 64] = (byte / 3 + 64 * (byte % 3 % 2)) as u8;
            spreads[byte / 64].1 |= ((byte % 3 == 2) as u64) << (byte % 64);
            byte += 1;
        }
        spreads
    };

    #[inline]
    #[target_feature(enable = "avx512vbmi")]
    fn interleaved([reds, greens, blues]: [Vector; 3]) -> [Vector; 3] {
        let third = |(places, is_blue): ([u8; 64], u64)| {
            let others = _mm512_permutex2var_epi8(reds, cast(places), greens);
            _mm512_mask_permutexvar_epi8(others, is_blue, cast(places), blues)
        };
        [third(SPREADS[0]), third(SPREADS[1]), third(SPREADS[2])]
    }
}

pub mod stretch {
    use super::*;
    use crate::simd::Gathers;

    #[target_feature(enable = "avx512vbmi")]
    pub fn run(source: &[u8], gathers: &Gathers, row: &mut [f32]) -> bool {
        for (gather, out) in gathers.wide.iter().zip(row.as_chunks_mut::<16>().0) {
            let start = gather.starts[0] as usize;
            let bytes = pod_read_unaligned(&source[start..start + 64]);
            let pairs = _mm512_maskz_permutexvar_epi8(0x5555_5555_5555_5555, cast(gather.picks), bytes);
            let before = _mm512_cvtepi32_ps(_mm512_and_si512(pairs, splat32(0xffff)));
            let rise = _mm512_cvtepi32_ps(multiply_pairs(pairs, cast([[-1i16, 1]; 16])));
            *out = cast(_mm512_add_ps(before, _mm512_mul_ps(rise, cast(gather.weights))));
        }
        !gathers.wide.is_empty()
    }
}
