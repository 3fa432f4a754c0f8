//! YCbCr to RGB with AVX2.

use std::arch::x86_64::*;

use bytemuck::{cast, pod_read_unaligned};

const RUN: usize = 32;

/// For each third of 16 interleaved pixels and each colour, the shuffle that puts that colour's bytes in place.
const SPREADS: [[[u8; 32]; 3]; 3] = {
    let (mut spreads, mut byte) = ([[[0x80; 32]; 3]; 3], 0);
    while byte < 48 {
        spreads[byte / 16][byte % 3][byte % 16] = (byte / 3) as u8;
        spreads[byte / 16][byte % 3][byte % 16 + 16] = (byte / 3) as u8;
        byte += 1;
    }
    spreads
};

#[target_feature(enable = "avx2")]
pub fn run(rows: [&[u8]; 3], out: &mut [[u8; 3]]) -> bool {
    let Some(last) = out.len().checked_sub(RUN) else { return false };
    let [lumas, blues, reds] = rows;
    for run in 0..out.len().div_ceil(RUN) {
        // The last run overlaps the one before it.
        let x = (run * RUN).min(last);
        let load = |row: &[u8]| -> __m256i { pod_read_unaligned(&row[x..x + RUN]) };
        let (luma, blue, red, zero) = (load(lumas), load(blues), load(reds), _mm256_setzero_si256());
        let low = convert(
            _mm256_unpacklo_epi8(luma, zero),
            _mm256_unpacklo_epi8(blue, zero),
            _mm256_unpacklo_epi8(red, zero),
        );
        let high = convert(
            _mm256_unpackhi_epi8(luma, zero),
            _mm256_unpackhi_epi8(blue, zero),
            _mm256_unpackhi_epi8(red, zero),
        );
        let mut thirds = [zero; 3];
        for color in 0..3 {
            let bytes = _mm256_packus_epi16(low[color], high[color]);
            for (third, spreads) in thirds.iter_mut().zip(SPREADS) {
                *third = _mm256_or_si256(*third, _mm256_shuffle_epi8(bytes, cast(spreads[color])));
            }
        }
        let pixels = [
            _mm256_permute2x128_si256::<0x20>(thirds[0], thirds[1]),
            _mm256_permute2x128_si256::<0x30>(thirds[2], thirds[0]),
            _mm256_permute2x128_si256::<0x31>(thirds[1], thirds[2]),
        ];
        out[x..x + RUN].as_flattened_mut().copy_from_slice(bytemuck::bytes_of(&pixels));
    }
    true
}

/// The twin's factors do not fit 16 bits, so each is split into a whole number and a fraction that rounds the same.
#[inline]
#[target_feature(enable = "avx2")]
fn convert(luma: __m256i, blue: __m256i, red: __m256i) -> [__m256i; 3] {
    let (blue, red) = (_mm256_sub_epi16(blue, _mm256_set1_epi16(128)), _mm256_sub_epi16(red, _mm256_set1_epi16(128)));
    let green = |pairs| {
        let sum = _mm256_madd_epi16(pairs, cast([[-22554i16, 18734]; 8]));
        _mm256_srai_epi32::<16>(_mm256_add_epi32(sum, _mm256_set1_epi32(1 << 15)))
    };
    let green = _mm256_packs_epi32(green(_mm256_unpacklo_epi16(blue, red)), green(_mm256_unpackhi_epi16(blue, red)));
    [
        _mm256_add_epi16(_mm256_add_epi16(luma, red), _mm256_mulhrs_epi16(red, _mm256_set1_epi16(13173))),
        _mm256_add_epi16(_mm256_sub_epi16(luma, red), green),
        _mm256_add_epi16(
            _mm256_add_epi16(luma, _mm256_add_epi16(blue, blue)),
            _mm256_mulhrs_epi16(blue, _mm256_set1_epi16(-7471)),
        ),
    ]
}
