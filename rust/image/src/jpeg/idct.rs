//! The inverse DCT, with the arithmetic of libjpeg-turbo's vector code, rounding and overflow included.

use crate::dct::{Block, FAST_SHIFT, Idct, ZIGZAG, fast_line, matrix, shifts};
use crate::simd::Simd;

impl Idct {
    /// Turns an even number of blocks that lie side by side into `size` whole lines of samples.
    pub fn run(&self, simd: Simd, blocks: &[Block], lines: &mut [u8]) {
        if simd.idct(self, blocks, lines) {
            return;
        }
        match self.size {
            8 if self.is_fast => self.run_with(blocks, lines, fast),
            8 => self.run_with(blocks, lines, accurate::<8>),
            4 => self.run_with(blocks, lines, accurate::<4>),
            2 => self.run_with(blocks, lines, accurate::<2>),
            _ => self.run_with(blocks, lines, |block| [[((i32::from(block[0][0]) + 4) >> 3) as i16]]),
        }
    }

    fn run_with<const N: usize>(
        &self,
        blocks: &[Block],
        lines: &mut [u8],
        transform: impl Fn(&Square<8>) -> Square<N>,
    ) {
        let stride = blocks.len() * N;
        for (x, block) in blocks.iter().enumerate() {
            let mut rows = [[0; 8]; 8];
            for (i, place) in ZIGZAG.into_iter().enumerate() {
                rows.as_flattened_mut()[usize::from(place)] = block[i].wrapping_mul(self.steps[i]);
            }
            for (y, line) in transform(&rows).into_iter().enumerate() {
                let samples = line.map(|level| (level.clamp(-128, 127) + 128) as u8);
                lines[y * stride + x * N..][..N].copy_from_slice(&samples);
            }
        }
    }
}

type Square<const N: usize> = [[i16; N]; N];

/// Transforms each column, and returns the results as rows. Twice over, that transforms a block.
#[inline(always)]
fn columns<const WIDTH: usize, const N: usize>(
    rows: &[[i16; WIDTH]; 8],
    line: impl Fn([i16; 8]) -> [i16; N],
) -> [[i16; N]; WIDTH] {
    let mut results = [[0; N]; WIDTH];
    for (x, result) in results.iter_mut().enumerate() {
        *result = line(std::array::from_fn(|y| rows[y][x]));
    }
    results
}

fn fast(block: &Square<8>) -> Square<8> {
    let scale = |x: i16, factor: i16| ((i32::from(x << 2) * i32::from(factor)) >> 16) as i16;
    let line = |x| fast_line(x, i16::wrapping_add, i16::wrapping_sub, scale);
    columns(&columns(block, line), |x| line(x).map(|level| level >> FAST_SHIFT))
}

fn accurate<const N: usize>(block: &Square<8>) -> Square<N> {
    let [first, second] = shifts::<N>();
    columns(&columns(block, |x| accurate_line::<N>(x, first)), |x| accurate_line(x, second))
}

#[inline(always)]
fn accurate_line<const N: usize>(x: [i16; 8], shift: i32) -> [i16; N] {
    let mut line = [0; N];
    for (i, weights) in matrix::<N>().iter().enumerate() {
        let mut sums = [1 << (shift - 1), 0i32];
        for k in 0..8 {
            sums[k % 2] = sums[k % 2].wrapping_add(weights[k] * i32::from(x[k]));
        }
        let narrow = |sum: i32| (sum >> shift).clamp(i16::MIN.into(), i16::MAX.into()) as i16;
        line[i] = narrow(sums[0].wrapping_add(sums[1]));
        line[N - 1 - i] = narrow(sums[0].wrapping_sub(sums[1]));
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dct::DctMethod;
    use crate::random::Random;

    #[test]
    fn the_kernels_agree_with_their_twins_even_on_overflow() {
        let mut random = Random(0);
        for (size, method) in
            [(8, DctMethod::Fast), (8, DctMethod::Accurate), (4, DctMethod::Fast), (2, DctMethod::Fast)]
        {
            for shift in 0..16 {
                let idct = Idct::new(&std::array::from_fn(|_| 1 + random.below(4) as i16), size, method);
                let blocks: [Block; 6] =
                    std::array::from_fn(|_| std::array::from_fn(|_| random.next() as i16 >> shift));
                let [portable, narrow, wide] = Simd::all().map(|simd| {
                    let mut lines = vec![0; blocks.len() * size * size];
                    idct.run(simd, &blocks, &mut lines);
                    lines
                });
                assert!(narrow == portable && wide == portable);
            }
        }
    }
}
