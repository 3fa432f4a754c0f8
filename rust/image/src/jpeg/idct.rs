//! The inverse DCT, with the arithmetic of libjpeg-turbo's vector code, rounding and overflow included.

use serde::Deserialize;

use super::frame::{Block, ZIGZAG};
use crate::simd::Simd;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
pub(crate) enum DctMethod {
    #[serde(rename = "INTEGER_ACCURATE")]
    Accurate,
    #[serde(rename = "INTEGER_FAST")]
    Fast,
}

/// The accurate transform from 8 coefficients to `N` samples is a product with a matrix of integers. These are the
/// first half of its rows; the second half mirrors them, with the odd columns negated.
pub(crate) const fn matrix<const N: usize>() -> &'static [[i32; 8]] {
    match N {
        8 => &[
            [8192, 11363, 10703, 9633, 8192, 6437, 4433, 2260],
            [8192, 9633, 4433, -2259, -8192, -11362, -10704, -6436],
            [8192, 6437, -4433, -11362, -8192, 2261, 10704, 9633],
            [8192, 2260, -10703, -6436, 8192, 9633, -4433, -11363],
        ],
        4 => {
            &[[16384, 20995, 15137, 7373, 0, -4926, -6270, -4176], [16384, 8697, -15137, -17799, 0, 11893, 6270, -1730]]
        }
        _ => &[[32768, 29692, 0, -10426, 0, 6967, 0, -5906]],
    }
}

/// The bits to drop after the columns and after the rows.
pub(crate) const fn shifts<const N: usize>() -> [i32; 2] {
    let extra = (8 / N).ilog2() as i32;
    [11 + extra, 18 + extra]
}

/// The fast transform of one line, after Arai, Agui and Nakajima, for any type of lane. `scale(x, factor)` is the high
/// half of the product of `x << 2` and `factor`.
#[inline(always)]
pub(crate) fn fast_line<V: Copy>(
    x: [V; 8],
    add: impl Fn(V, V) -> V,
    sub: impl Fn(V, V) -> V,
    scale: impl Fn(V, i16) -> V,
) -> [V; 8] {
    const ROOT_TWO: i16 = 362 << 6;
    let (sum04, difference04, sum26) = (add(x[0], x[4]), sub(x[0], x[4]), add(x[2], x[6]));
    let turned26 = sub(scale(sub(x[2], x[6]), ROOT_TWO), sum26);
    let even = [add(sum04, sum26), add(difference04, turned26), sub(difference04, turned26), sub(sum04, sum26)];

    let (sum17, difference17, sum53, difference53) =
        (add(x[1], x[7]), sub(x[1], x[7]), add(x[5], x[3]), sub(x[5], x[3]));
    let shared = scale(add(difference53, difference17), 473 << 6);
    let odd0 = add(sum17, sum53);
    let odd1 = sub(add(sub(scale(difference53, -413 << 6), difference53), shared), odd0);
    let odd2 = sub(scale(sub(sum17, sum53), ROOT_TWO), odd1);
    let odd3 = add(sub(scale(difference17, 277 << 6), shared), odd2);
    [
        add(even[0], odd0),
        add(even[1], odd1),
        add(even[2], odd2),
        sub(even[3], odd3),
        add(even[3], odd3),
        sub(even[2], odd2),
        sub(even[1], odd1),
        sub(even[0], odd0),
    ]
}

/// The bits to drop after the fast transform.
pub(crate) const FAST_SHIFT: i32 = 5;

/// The gain that the fast transform leaves out at each frequency, to be made up when dequantizing.
const FAST_GAINS: [f64; 8] = [1.0, 1.387039845, 1.306562965, 1.175875602, 1.0, 0.785694958, 0.5411961, 0.275899379];

/// The same for each coefficient of a block, in units of 2^-14.
const FAST_SCALES: [i32; 64] = {
    let (mut scales, mut i) = ([0; 64], 0);
    while i < 64 {
        let place = ZIGZAG[i] as usize;
        scales[i] = (FAST_GAINS[place / 8] * FAST_GAINS[place % 8] * 16384.0 + 0.5) as i32;
        i += 1;
    }
    scales
};

/// Turns the blocks of one component into samples.
pub(crate) struct Idct {
    /// What each coefficient is multiplied by first.
    pub steps: Block,
    /// The side of the square that a block gives: 8, 4, 2 or 1.
    pub size: usize,
    pub is_fast: bool,
}

impl Idct {
    pub fn new(quantization: &Block, size: usize, method: DctMethod) -> Self {
        let is_fast = method == DctMethod::Fast && size == 8;
        let scaled = |i: usize| ((i32::from(quantization[i] as u16) * FAST_SCALES[i] + (1 << 11)) >> 12) as i16;
        Self { steps: if is_fast { std::array::from_fn(scaled) } else { *quantization }, size, is_fast }
    }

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
                let [fast, portable] = [Simd::detect(), Simd::default()].map(|simd| {
                    let mut lines = vec![0; blocks.len() * size * size];
                    idct.run(simd, &blocks, &mut lines);
                    lines
                });
                assert_eq!(fast, portable);
            }
        }
    }
}
