//! The inverse DCT with NEON, a line of a block in each vector.

use std::arch::aarch64::*;

use bytemuck::cast;

use crate::dct::{Block, FAST_SHIFT, Idct, ZIGZAG, fast_line, matrix, shifts};

type Lines = [int16x8_t; 8];

/// For each half of a zigzag and each row, where the row's bytes are in that half. A lookup reaches only 64 bytes.
const UNZIGZAG: [[[u8; 16]; 8]; 2] = {
    let (mut lookups, mut byte) = ([[[0xff; 16]; 8]; 2], 0);
    while byte < 128 {
        let place = 2 * ZIGZAG[byte / 2] as usize + byte % 2;
        lookups[byte / 64][place / 16][place % 16] = (byte % 64) as u8;
        byte += 1;
    }
    lookups
};

#[target_feature(enable = "neon")]
pub fn run(idct: &Idct, blocks: &[Block], lines: &mut [u8]) -> bool {
    by_size!(run_with(idct, blocks, lines))
}

#[target_feature(enable = "neon")]
fn run_with<const N: usize, const FAST: bool>(idct: &Idct, blocks: &[Block], lines: &mut [u8]) {
    let stride = blocks.len() * N;
    for (x, block) in blocks.iter().enumerate() {
        let rows = dequantized(block, &idct.steps);
        let columns = if FAST {
            let mut columns = fast(transpose(fast(rows)));
            for column in &mut columns {
                *column = vshrq_n_s16::<FAST_SHIFT>(*column);
            }
            columns
        } else {
            accurate::<N, 1>(transpose(accurate::<N, 0>(rows)))
        };
        for (y, row) in to_samples(columns).iter().enumerate().take(N) {
            lines[y * stride + x * N..][..N].copy_from_slice(&row[..N]);
        }
    }
}

#[inline]
#[target_feature(enable = "neon")]
fn dequantized(block: &Block, steps: &Block) -> Lines {
    let (mut lines, steps): (Lines, Lines) = (cast(*block), cast(*steps));
    for i in 0..8 {
        lines[i] = vmulq_s16(lines[i], steps[i]);
    }
    let [first, second]: [uint8x16x4_t; 2] = cast(lines);
    for (y, line) in lines.iter_mut().enumerate() {
        *line = cast(vqtbx4q_u8(vqtbl4q_u8(first, cast(UNZIGZAG[0][y])), second, cast(UNZIGZAG[1][y])));
    }
    lines
}

#[inline]
#[target_feature(enable = "neon")]
fn fast(lines: Lines) -> Lines {
    // The instruction doubles its product, and every factor is even.
    let scale = |x, factor: i16| vqdmulhq_n_s16(vshlq_n_s16::<2>(x), factor / 2);
    fast_line(lines, |a, b| vaddq_s16(a, b), |a, b| vsubq_s16(a, b), scale)
}

/// Fills the first `N` lines of the result.
#[inline]
#[target_feature(enable = "neon")]
fn accurate<const N: usize, const PASS: usize>(lines: Lines) -> Lines {
    let (mut out, shift) = ([vdupq_n_s16(0); 8], shifts::<N>()[PASS]);
    for (y, weights) in matrix::<N>().iter().enumerate() {
        let [mut even, mut odd] = [[vdupq_n_s32(1 << (shift - 1)); 2], [vdupq_n_s32(0); 2]];
        for k in 0..8 {
            // Negated, since the largest weight is 32768.
            let ([low, high], minus) = (if k % 2 == 0 { &mut even } else { &mut odd }, -weights[k] as i16);
            (*low, *high) =
                (vmlsl_n_s16(*low, vget_low_s16(lines[k]), minus), vmlsl_high_n_s16(*high, lines[k], minus));
        }
        let shifted = |sums| vshlq_s32(sums, vdupq_n_s32(-shift));
        let narrow = |low, high| vqmovn_high_s32(vqmovn_s32(shifted(low)), shifted(high));
        out[y] = narrow(vaddq_s32(even[0], odd[0]), vaddq_s32(even[1], odd[1]));
        out[N - 1 - y] = narrow(vsubq_s32(even[0], odd[0]), vsubq_s32(even[1], odd[1]));
    }
    out
}

#[inline]
#[target_feature(enable = "neon")]
fn transpose(mut lines: Lines) -> Lines {
    // Three perfect shuffles of 8 lines transpose them.
    for _ in 0..3 {
        let before = lines;
        for i in 0..4 {
            lines[2 * i] = vzip1q_s16(before[i], before[i + 4]);
            lines[2 * i + 1] = vzip2q_s16(before[i], before[i + 4]);
        }
    }
    lines
}

/// From columns of levels to rows of samples.
#[inline]
#[target_feature(enable = "neon")]
fn to_samples(columns: Lines) -> [[u8; 8]; 8] {
    let mut bytes = [vdupq_n_s8(0); 4];
    for i in 0..4 {
        bytes[i] = veorq_s8(vqmovn_high_s16(vqmovn_s16(columns[2 * i]), columns[2 * i + 1]), vdupq_n_s8(-128));
    }
    for _ in 0..3 {
        let before = bytes;
        for i in 0..2 {
            bytes[2 * i] = vzip1q_s8(before[i], before[i + 2]);
            bytes[2 * i + 1] = vzip2q_s8(before[i], before[i + 2]);
        }
    }
    cast(bytes)
}
