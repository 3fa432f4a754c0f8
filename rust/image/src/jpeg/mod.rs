//! JPEG, with libjpeg-turbo's pixels.

mod encode;
mod general;
mod markers;

use serde::Deserialize;

pub use self::encode::encode_jpeg;
use self::markers::Segments;
use crate::channels::{Format, convert};
use crate::error::{Error, Result};
use crate::scratch::Scratch;

pub(crate) const SIGNATURE: &[u8] = b"\xff\xd8\xff";

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
pub(crate) enum DctMethod {
    #[serde(rename = "INTEGER_ACCURATE")]
    Accurate,
    #[serde(rename = "INTEGER_FAST")]
    Fast,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub dct_method: DctMethod,
    pub fancy_upscaling: bool,
    pub ratio: usize,
}

/// A JPEG file that has been read up to its frame header.
pub(crate) struct Jpeg<'a> {
    encoded: &'a [u8],
    size: [usize; 2],
    /// The id, sampling factors and quantization table of each component.
    components: &'a [[u8; 3]],
}

impl<'a> Jpeg<'a> {
    /// `admit` sees the height and width before anything is allocated for them.
    pub fn open(encoded: &'a [u8], admit: impl FnOnce([usize; 2]) -> Result<()>) -> Result<Self> {
        let mut segments = Segments { rest: encoded };
        let (marker, frame) = loop {
            match segments.next()? {
                None | Some((markers::SCAN, _)) => return Err(corrupt("it has no frame header")),
                Some((marker, frame)) if markers::is_frame(marker) => break (marker, frame),
                Some(_) => {}
            }
        };
        let [precision, height_high, height_low, width_high, width_low, count, ref components @ ..] = *frame else {
            return Err(corrupt("its frame header is too short"));
        };
        let size = [[height_high, height_low], [width_high, width_low]].map(|side| u16::from_be_bytes(side).into());
        if size.contains(&0) || components.len() != 3 * usize::from(count) {
            return Err(corrupt("its frame header is invalid"));
        }
        if precision != 8 || ![1, 3, 4].contains(&count) {
            let found = format!("{count} of {precision} bits");
            return Err(Error::invalid(format!("a JPEG image needs 1, 3 or 4 components of 8 bits, found {found}")));
        }
        admit(size)?;
        // A Huffman code spends at least a bit on each block. Half of that allows for the oddest sampling.
        if marker <= markers::PROGRESSIVE_FRAME && size[0] / 8 * (size[1] / 8) / 16 > encoded.len() {
            return Err(Error::too_short("JPEG", encoded, size));
        }
        Ok(Self { encoded, size, components: components.as_chunks().0 })
    }

    pub fn size(&self, ratio: usize) -> [usize; 2] {
        self.size.map(|side| side.div_ceil(ratio))
    }

    /// What `channels=0` gives.
    pub fn channels(&self) -> usize {
        self.components.len().min(3)
    }

    pub fn decode(&self, settings: Settings, to: Format, out: &mut [u8]) -> Result<()> {
        // Grey is the stored luma, except in CMYK, which has none.
        let channels = if to.channels == 1 && self.components.len() < 4 { 1 } else { 3 };
        let from = Format { channels, wide: false };
        if from == to {
            return self.decode_plain(settings, channels, out);
        }
        let [height, width] = self.size(settings.ratio);
        let mut pixels = Scratch::new(height * width * channels)?;
        self.decode_plain(settings, channels, &mut pixels)?;
        convert(&pixels, from, out, to);
        Ok(())
    }

    /// Decodes to 8-bit grey or RGB.
    fn decode_plain(&self, settings: Settings, channels: usize, out: &mut [u8]) -> Result<()> {
        general::decode(self, settings, channels, out)
    }
}

fn corrupt(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("corrupt JPEG image: {cause}"))
}
