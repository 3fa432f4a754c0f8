//! The inverse DCT with AVX2, on two blocks at once: one in each half of a vector.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_ref};

use crate::dct::{Block, FAST_SHIFT, Idct, ZIGZAG, fast_line, matrix, shifts};

type Lines = [__m256i; 8];

/// For each row of a block and each eighth of its zigzag, the shuffle that takes what the row needs from there.
const UNZIGZAG: [[[u8; 32]; 8]; 8] = {
    let (mut shuffles, mut byte) = ([[[0x80; 32]; 8]; 8], 0);
    while byte < 128 {
        let place = 2 * ZIGZAG[byte / 2] as usize + byte % 2;
        shuffles[place / 16][byte / 16][place % 16] = (byte % 16) as u8;
        shuffles[place / 16][byte / 16][place % 16 + 16] = (byte % 16) as u8;
        byte += 1;
    }
    shuffles
};

#[target_feature(enable = "avx2")]
pub fn run(idct: &Idct, blocks: &[Block], lines: &mut [u8]) -> bool {
    match idct.size {
        8 if idct.is_fast => run_with::<8, true>(idct, blocks, lines),
        8 => run_with::<8, false>(idct, blocks, lines),
        4 => run_with::<4, false>(idct, blocks, lines),
        2 => run_with::<2, false>(idct, blocks, lines),
        _ => return false,
    }
    true
}

#[target_feature(enable = "avx2")]
fn run_with<const N: usize, const FAST: bool>(idct: &Idct, blocks: &[Block], lines: &mut [u8]) {
    let stride = blocks.len() * N;
    let steps = side_by_side(&idct.steps, &idct.steps);
    for (x, [left, right]) in blocks.as_chunks().0.iter().enumerate() {
        let mut zigzag = side_by_side(left, right);
        for i in 0..8 {
            zigzag[i] = _mm256_mullo_epi16(zigzag[i], steps[i]);
        }
        let rows = [
            row::<0>(zigzag),
            row::<1>(zigzag),
            row::<2>(zigzag),
            row::<3>(zigzag),
            row::<4>(zigzag),
            row::<5>(zigzag),
            row::<6>(zigzag),
            row::<7>(zigzag),
        ];
        let columns = if FAST {
            let mut columns = fast(transpose(fast(rows)));
            for column in &mut columns {
                *column = _mm256_srai_epi16::<FAST_SHIFT>(*column);
            }
            columns
        } else {
            accurate::<N, 1>(transpose(accurate::<N, 0>(rows)))
        };
        let samples = to_samples(columns);
        for y in 0..N {
            let both: &[[u8; 8]; 2] = &cast_ref::<_, [[[u8; 8]; 2]; 8]>(&samples)[y];
            let out = &mut lines[y * stride + x * 2 * N..][..2 * N];
            if N == 8 {
                out.copy_from_slice(both.as_flattened());
            } else {
                out[..N].copy_from_slice(&both[0][..N]);
                out[N..].copy_from_slice(&both[1][..N]);
            }
        }
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn side_by_side(left: &Block, right: &Block) -> Lines {
    let (left, right) = (left.as_chunks::<8>().0, right.as_chunks::<8>().0);
    let mut rows = [_mm256_setzero_si256(); 8];
    for y in 0..8 {
        rows[y] = _mm256_set_m128i(cast(right[y]), cast(left[y]));
    }
    rows
}

/// `Y` is a constant so that the shuffles that take nothing compile to nothing.
#[inline]
#[target_feature(enable = "avx2")]
fn row<const Y: usize>(zigzag: Lines) -> __m256i {
    let mut row = _mm256_setzero_si256();
    for i in 0..8 {
        row = _mm256_or_si256(row, _mm256_shuffle_epi8(zigzag[i], cast(UNZIGZAG[Y][i])));
    }
    row
}

#[inline]
#[target_feature(enable = "avx2")]
fn fast(lines: Lines) -> Lines {
    let scale = |x, factor| _mm256_mulhi_epi16(_mm256_slli_epi16::<2>(x), _mm256_set1_epi16(factor));
    fast_line(lines, |a, b| _mm256_add_epi16(a, b), |a, b| _mm256_sub_epi16(a, b), scale)
}

/// Fills the first `N` lines of the result.
#[inline]
#[target_feature(enable = "avx2")]
fn accurate<const N: usize, const PASS: usize>(lines: Lines) -> Lines {
    let mut out = [_mm256_setzero_si256(); 8];
    line_and_mirror::<N, PASS, 0>(&lines, &mut out);
    line_and_mirror::<N, PASS, 1>(&lines, &mut out);
    line_and_mirror::<N, PASS, 2>(&lines, &mut out);
    line_and_mirror::<N, PASS, 3>(&lines, &mut out);
    out
}

/// `Y` is a constant so that the weights are too. In a loop they are built anew for every block.
#[inline]
#[target_feature(enable = "avx2")]
fn line_and_mirror<const N: usize, const PASS: usize, const Y: usize>(lines: &Lines, out: &mut Lines) {
    let Some(weights) = matrix::<N>().get(Y) else { return };
    let shift = shifts::<N>()[PASS];
    // Negated, since the largest weight is 32768.
    let minus = |a: usize, b: usize| {
        let weights = cast([[-weights[a] as i16, -weights[b] as i16]; 8]);
        let (low, high) = (_mm256_unpacklo_epi16(lines[a], lines[b]), _mm256_unpackhi_epi16(lines[a], lines[b]));
        [_mm256_madd_epi16(low, weights), _mm256_madd_epi16(high, weights)]
    };
    let add = |a: [__m256i; 2], b: [__m256i; 2]| [_mm256_add_epi32(a[0], b[0]), _mm256_add_epi32(a[1], b[1])];
    let sub = |a: [__m256i; 2], b: [__m256i; 2]| [_mm256_sub_epi32(a[0], b[0]), _mm256_sub_epi32(a[1], b[1])];
    let narrow = |[low, high]: [__m256i; 2]| {
        let shift = _mm_cvtsi32_si128(shift);
        _mm256_packs_epi32(_mm256_sra_epi32(low, shift), _mm256_sra_epi32(high, shift))
    };
    let even = sub(sub([_mm256_set1_epi32(1 << (shift - 1)); 2], minus(0, 4)), minus(2, 6));
    let minus_odd = add(minus(1, 3), minus(5, 7));
    out[Y] = narrow(sub(even, minus_odd));
    out[N - 1 - Y] = narrow(add(even, minus_odd));
}

#[inline]
#[target_feature(enable = "avx2")]
fn transpose(mut lines: Lines) -> Lines {
    // Three perfect shuffles of 8 lines transpose them.
    for _ in 0..3 {
        let before = lines;
        for i in 0..4 {
            lines[2 * i] = _mm256_unpacklo_epi16(before[i], before[i + 4]);
            lines[2 * i + 1] = _mm256_unpackhi_epi16(before[i], before[i + 4]);
        }
    }
    lines
}

/// From columns of levels to rows of samples: in each vector, a row of both blocks and then the next row.
#[inline]
#[target_feature(enable = "avx2")]
fn to_samples(columns: Lines) -> [__m256i; 4] {
    let mut bytes = [_mm256_setzero_si256(); 4];
    for i in 0..4 {
        bytes[i] = _mm256_xor_si256(_mm256_packs_epi16(columns[2 * i], columns[2 * i + 1]), _mm256_set1_epi8(-128));
    }
    for _ in 0..3 {
        let before = bytes;
        for i in 0..2 {
            bytes[2 * i] = _mm256_unpacklo_epi8(before[i], before[i + 2]);
            bytes[2 * i + 1] = _mm256_unpackhi_epi8(before[i], before[i + 2]);
        }
    }
    for rows in &mut bytes {
        *rows = _mm256_permute4x64_epi64::<0b11_01_10_00>(*rows);
    }
    bytes
}
