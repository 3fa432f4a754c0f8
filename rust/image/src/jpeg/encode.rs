//! Writes JPEG.

use libjpeg_turbo_rs::{DctMethod, Encoder, PixelFormat, Subsampling};

use crate::error::{Error, Result, contain};
use crate::sample::Sample;

const LONGEST_SIDE: usize = 65500;
const DOTS_PER_INCH: u8 = 1;

/// Encodes 8-bit grey or RGB pixels of `shape` (height, width, channels), as `tf.io.encode_jpeg` does.
pub fn encode_jpeg(
    pixels: &[u8],
    shape: [usize; 3],
    quality: u8,
    progressive: bool,
    optimize: bool,
    chroma_downsampling: bool,
) -> Result<Vec<u8>> {
    let [height, width, channels] = shape;
    let format = match channels {
        1 => PixelFormat::Grayscale,
        3 => PixelFormat::Rgb,
        _ => return Err(Error::invalid(format!("a JPEG image needs 1 or 3 channels, found {channels}"))),
    };
    if ![height, width].iter().all(|side| (1..=LONGEST_SIDE).contains(side)) {
        let found = format!("{height} by {width}");
        return Err(Error::invalid(format!("a JPEG image needs sides of 1 to {LONGEST_SIDE} pixels, found {found}")));
    }
    if quality > 100 {
        return Err(Error::invalid(format!("quality must be from 0 to 100, found {quality}")));
    }
    Sample::U8.check_size("an image", pixels, shape)?;
    contain(|| {
        Encoder::new(pixels, width, height, format)
            .quality(quality.max(1))
            .force_baseline(true)
            .dct_method(DctMethod::IsLow)
            .subsampling(if chroma_downsampling && channels == 3 { Subsampling::S420 } else { Subsampling::S444 })
            .progressive(progressive)
            .optimize_huffman(optimize)
            .density(DOTS_PER_INCH, 300, 300)
            .encode()
            .map_err(|error| Error::invalid(format!("cannot encode the JPEG image: {error}")))
    })
}
