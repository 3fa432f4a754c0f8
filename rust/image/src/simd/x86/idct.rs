//! The inverse DCT, on one block in each lane of a vector.

use crate::dct::ZIGZAG;

/// For each row of a block and each eighth of its zigzag, the shuffle that takes what the row needs from there.
pub const UNZIGZAG: [[[u8; 16]; 8]; 8] = {
    let (mut shuffles, mut byte) = ([[[0x80; 16]; 8]; 8], 0);
    while byte < 128 {
        let place = 2 * ZIGZAG[byte / 2] as usize + byte % 2;
        shuffles[place / 16][byte / 16][place % 16] = (byte % 16) as u8;
        byte += 1;
    }
    shuffles
};

/// The kernel, for the `Vector` and the operations that are in scope.
macro_rules! idct_for {
    ($features:literal) => {
        use crate::dct::{Block, FAST_SHIFT, Idct, fast_line, matrix, shifts};
        use crate::simd::x86::idct::UNZIGZAG;

        type Lines = [Vector; 8];

        #[target_feature(enable = $features)]
        pub fn run(idct: &Idct, blocks: &[Block], lines: &mut [u8]) -> bool {
            blocks.len() >= LANES && by_size!(run_with(idct, blocks, lines))
        }

        #[target_feature(enable = $features)]
        fn run_with<const N: usize, const FAST: bool>(idct: &Idct, blocks: &[Block], lines: &mut [u8]) {
            let stride = blocks.len() * N;
            let steps = side_by_side(&[idct.steps; LANES]);
            for x in (0..blocks.len()).step_by(LANES) {
                // The last blocks may overlap those before them.
                let x = x.min(blocks.len() - LANES);
                let mut zigzag = side_by_side(&blocks[x..x + LANES]);
                for i in 0..8 {
                    zigzag[i] = multiply16(zigzag[i], steps[i]);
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
                        *column = shift_right16(*column, _mm_cvtsi32_si128(FAST_SHIFT));
                    }
                    columns
                } else {
                    accurate::<N, 1>(transpose(accurate::<N, 0>(rows)))
                };
                let samples = to_samples(columns);
                for y in 0..N {
                    let row = &cast_ref::<_, [[[u8; 8]; LANES]; 8]>(&samples)[y];
                    let out = &mut lines[y * stride + x * N..][..LANES * N];
                    if N == 8 {
                        out.copy_from_slice(row.as_flattened());
                    } else {
                        out.chunks_exact_mut(N).zip(row).for_each(|(out, own)| out.copy_from_slice(&own[..N]));
                    }
                }
            }
        }

        #[inline]
        #[target_feature(enable = $features)]
        fn side_by_side(blocks: &[Block]) -> Lines {
            let mut rows = [zero(); 8];
            for (y, row) in rows.iter_mut().enumerate() {
                *row = joined(std::array::from_fn(|lane| cast(blocks[lane].as_chunks::<8>().0[y])));
            }
            rows
        }

        /// `Y` is a constant so that the shuffles that take nothing compile to nothing.
        #[inline]
        #[target_feature(enable = $features)]
        fn row<const Y: usize>(zigzag: Lines) -> Vector {
            let mut row = zero();
            for i in 0..8 {
                row = or(row, shuffle(zigzag[i], cast([UNZIGZAG[Y][i]; LANES])));
            }
            row
        }

        #[inline]
        #[target_feature(enable = $features)]
        fn fast(lines: Lines) -> Lines {
            let scale = |x, factor| multiply_high(shift_left16(x, _mm_cvtsi32_si128(2)), splat16(factor));
            fast_line(lines, |a, b| add16(a, b), |a, b| subtract16(a, b), scale)
        }

        /// Fills the first `N` lines of the result.
        #[inline]
        #[target_feature(enable = $features)]
        fn accurate<const N: usize, const PASS: usize>(lines: Lines) -> Lines {
            let mut out = [zero(); 8];
            line_and_mirror::<N, PASS, 0>(&lines, &mut out);
            line_and_mirror::<N, PASS, 1>(&lines, &mut out);
            line_and_mirror::<N, PASS, 2>(&lines, &mut out);
            line_and_mirror::<N, PASS, 3>(&lines, &mut out);
            out
        }

        /// `Y` is a constant so that the weights are too. In a loop they are built anew for every block.
        #[inline]
        #[target_feature(enable = $features)]
        fn line_and_mirror<const N: usize, const PASS: usize, const Y: usize>(lines: &Lines, out: &mut Lines) {
            let Some(weights) = matrix::<N>().get(Y) else { return };
            let shift = shifts::<N>()[PASS];
            // Negated, since the largest weight is 32768.
            let minus = |a: usize, b: usize| {
                let weights = cast([[-weights[a] as i16, -weights[b] as i16]; 4 * LANES]);
                let (low, high) = (zip_low16(lines[a], lines[b]), zip_high16(lines[a], lines[b]));
                [multiply_pairs(low, weights), multiply_pairs(high, weights)]
            };
            let add = |a: [Vector; 2], b: [Vector; 2]| [add32(a[0], b[0]), add32(a[1], b[1])];
            let sub = |a: [Vector; 2], b: [Vector; 2]| [subtract32(a[0], b[0]), subtract32(a[1], b[1])];
            let narrow = |[low, high]: [Vector; 2]| {
                let shift = _mm_cvtsi32_si128(shift);
                narrow32(shift_right32(low, shift), shift_right32(high, shift))
            };
            let even = sub(sub([splat32(1 << (shift - 1)); 2], minus(0, 4)), minus(2, 6));
            let minus_odd = add(minus(1, 3), minus(5, 7));
            out[Y] = narrow(sub(even, minus_odd));
            out[N - 1 - Y] = narrow(add(even, minus_odd));
        }

        #[inline]
        #[target_feature(enable = $features)]
        fn transpose(mut lines: Lines) -> Lines {
            // Three perfect shuffles of 8 lines transpose them.
            for _ in 0..3 {
                let before = lines;
                for i in 0..4 {
                    lines[2 * i] = zip_low16(before[i], before[i + 4]);
                    lines[2 * i + 1] = zip_high16(before[i], before[i + 4]);
                }
            }
            lines
        }

        /// From columns of levels to rows of samples: in each vector, a row of all the blocks and then the next row.
        #[inline]
        #[target_feature(enable = $features)]
        fn to_samples(columns: Lines) -> [Vector; 4] {
            let mut bytes = [zero(); 4];
            for i in 0..4 {
                bytes[i] = xor(narrow16(columns[2 * i], columns[2 * i + 1]), splat8(-128));
            }
            for _ in 0..3 {
                let before = bytes;
                for i in 0..2 {
                    bytes[2 * i] = zip_low8(before[i], before[i + 2]);
                    bytes[2 * i + 1] = zip_high8(before[i], before[i + 2]);
                }
            }
            for rows in &mut bytes {
                *rows = low_halves_first(*rows);
            }
            bytes
        }
    };
}
