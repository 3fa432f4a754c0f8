//! What a caller asks of one decoding.

use std::ops::Range;

use crate::channels::Format;
use crate::dct::DctMethod;
use crate::simd::Simd;

pub(crate) struct Settings {
    pub simd: Simd,
    pub dct_method: DctMethod,
    pub fancy_upscaling: bool,
    /// How many times to shrink each side: 1, 2, 4 or 8.
    pub ratio: usize,
    pub format: Format,
    /// The rows that will be asked for.
    pub rows: Range<usize>,
    /// The columns that a row is to hold, from [`super::Jpeg::columns_around`].
    pub columns: Range<usize>,
}
