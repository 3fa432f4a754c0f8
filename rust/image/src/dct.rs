//! JPEG's blocks, and the arithmetic that the portable inverse DCT shares with the vector one.

use serde::Deserialize;

/// The 64 coefficients of 8 by 8 samples, in the file's zigzag order. The inverse DCT puts them in rows: doing so as
/// they are read would make each store wait for a lookup.
pub(crate) type Block = [i16; 64];

/// Where each coefficient of a block belongs, counting row by row.
pub(crate) const ZIGZAG: [u8; 64] = [
    0, 1, 8, 16, 9, 2, 3, 10, 17, 24, 32, 25, 18, 11, 4, 5, 12, 19, 26, 33, 40, 48, 41, 34, 27, 20, 13, 6, 7, 14, 21,
    28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54,
    47, 55, 62, 63,
];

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
}
