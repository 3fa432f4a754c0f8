//! Any JPEG on any processor, through `libjpeg-turbo-rs`.

use libjpeg_turbo_rs::{DecodeLimits, Decoder, JpegError, PixelFormat, ScalingFactor};

use super::markers::{self, Segments};
use super::{DctMethod, Jpeg, Settings, corrupt};
use crate::error::{Error, Result, contain};
use crate::scratch::Scratch;

/// Each scan is a pass over the whole image, however few bytes it takes. Encoders write about ten.
const MOST_SCANS: usize = 256;

pub(super) fn decode(jpeg: &Jpeg, settings: Settings, channels: usize, out: &mut [u8]) -> Result<()> {
    // Walking to the end marker also catches a cut between two scans, which would otherwise only blur the image.
    let mut is_adobe = false;
    let mut segments = Segments { rest: jpeg.encoded };
    while let Some((marker, payload)) = segments.next()? {
        is_adobe |= marker == markers::ADOBE && payload.starts_with(b"Adobe");
    }
    if jpeg.components.len() < 4 {
        return run(jpeg, settings, if channels == 1 { PixelFormat::Grayscale } else { PixelFormat::Rgb }, out);
    }
    let mut inks = Scratch::new(out.len() / 3 * 4)?;
    run(jpeg, settings, PixelFormat::Cmyk, &mut inks)?;
    for (rgb, inks) in out.as_chunks_mut().0.iter_mut().zip(inks.as_chunks::<4>().0) {
        // Adobe stores the light that an ink leaves, and others the ink.
        let [red, green, blue, white] = inks.map(|ink| u16::from(if is_adobe { ink } else { !ink }));
        *rgb = [red, green, blue].map(|light| (light * white / 255) as u8);
    }
    Ok(())
}

fn run(jpeg: &Jpeg, settings: Settings, format: PixelFormat, out: &mut [u8]) -> Result<()> {
    contain(|| {
        // The library finds the frame header again; it may not believe a larger one than was admitted.
        let [max_height, max_width] = jpeg.size;
        let limits =
            DecodeLimits { max_height, max_width, max_pixels: u64::MAX, max_scans: MOST_SCANS, max_memory: None };
        let image = Decoder::new_with_limits(jpeg.encoded, limits)?
            .with_output_format(format)
            .with_scale(ScalingFactor::try_new(1, settings.ratio as u32)?)
            .with_fast_dct(settings.dct_method == DctMethod::Fast)
            .with_fast_upsample(!settings.fancy_upscaling)
            .with_block_smoothing(true)
            .decode_image_into(out)?;
        if [image.height, image.width] != jpeg.size(settings.ratio) {
            return Err(corrupt("its headers disagree about its size"));
        }
        Ok(())
    })
}

impl From<JpegError> for Error {
    fn from(error: JpegError) -> Self {
        match error {
            JpegError::UnexpectedEof => corrupt("its data ends before its last pixel"),
            JpegError::AllocationFailed { .. } => Self::limit(format!("cannot decode the JPEG image: {error}")),
            JpegError::CorruptData(cause) => corrupt(cause),
            _ => Self::invalid(format!("cannot decode the JPEG image: {error}")),
        }
    }
}
