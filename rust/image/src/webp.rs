//! WebP, through the `image-webp` crate.

use std::io::Cursor;

use image_webp::{DecodingError, WebPDecoder};

use crate::channels::{Format, convert};
use crate::error::{Error, Result, contain};
use crate::scratch::Scratch;

pub(crate) fn has_signature(encoded: &[u8]) -> bool {
    encoded.starts_with(b"RIFF") && encoded.get(8..12) == Some(b"WEBP")
}

/// A WebP file whose chunks have been found.
pub(crate) struct Webp<'a> {
    decoder: WebPDecoder<Cursor<&'a [u8]>>,
    pub size: [usize; 2],
}

impl<'a> Webp<'a> {
    /// `admit` sees the height and width before anything is allocated for them.
    pub fn open(encoded: &'a [u8], admit: impl FnOnce([usize; 2]) -> Result<()>) -> Result<Self> {
        // The crate would read a cut animation as one of fewer frames.
        if u32::from_le_bytes(bytemuck::pod_read_unaligned(&encoded[4..8])) as usize > encoded.len() - 8 {
            return Err(Error::invalid("the WebP image is cut short"));
        }
        let decoder = contain(|| Ok(WebPDecoder::new(Cursor::new(encoded))?))?;
        let (width, height) = decoder.dimensions();
        let size = [height as usize, width as usize];
        admit(size).map(|()| Self { decoder, size })
    }

    /// An animation always has alpha, as in TensorFlow.
    pub fn channels(&self) -> usize {
        3 + usize::from(self.decoder.has_alpha() || self.decoder.is_animated())
    }

    pub fn frames(&self) -> usize {
        if self.decoder.is_animated() { self.decoder.num_frames() as usize } else { 1 }
    }

    /// Writes as many frames as `out` has room for.
    pub fn decode(&mut self, to: Format, out: &mut [u8]) -> Result<()> {
        let from = Format { channels: 3 + usize::from(self.decoder.has_alpha()), wide: false };
        let mut read = |pixels: &mut [u8]| {
            contain(|| match self.decoder.is_animated() {
                true => Ok(self.decoder.read_frame(pixels).map(drop)?),
                false => Ok(self.decoder.read_image(pixels)?),
            })
        };
        let area = self.size[0] * self.size[1];
        out.chunks_exact_mut(area * to.pixel_size()).try_for_each(|out| {
            if from == to {
                return read(out);
            }
            let mut pixels = Scratch::new(area * from.pixel_size())?;
            read(&mut pixels).map(|()| convert(&pixels, from, out, to))
        })
    }
}

impl From<DecodingError> for Error {
    fn from(error: DecodingError) -> Self {
        Self::invalid(format!("corrupt WebP image: {error}"))
    }
}
