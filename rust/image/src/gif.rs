//! GIF, through the `gif` crate. As in TensorFlow, the image is as large as its largest frame, and each frame is drawn
//! over those before it, whatever they say of their disposal.

use std::io::Read;

use gif::{DecodeOptions, Decoder, DecodingError, MemoryLimit};

use crate::channels::{Format, convert};
use crate::error::{Error, Result, contain};
use crate::scratch::Scratch;

pub(crate) const SIGNATURE: &[u8] = b"GIF8";

/// No LZW code stands for more pixels than this, and the long ones take more than a byte.
const MOST_INFLATION: usize = 4096;

/// A GIF file whose frames have been counted.
pub(crate) struct Gif<'a> {
    encoded: &'a [u8],
    pub size: [usize; 2],
    pub frames: usize,
}

impl<'a> Gif<'a> {
    /// `admit` sees the height and width before anything is allocated for them.
    pub fn open(encoded: &'a [u8], admit: impl FnOnce([usize; 2]) -> Result<()>) -> Result<Self> {
        contain(|| {
            let (mut decoder, mut size, mut frames) = (decoder(encoded, true)?, [0; 2], 0);
            while let Some(frame) = decoder.read_next_frame()? {
                let own = [frame.height, frame.width].map(usize::from);
                if own[0] * own[1] / MOST_INFLATION > encoded.len() {
                    return Err(Error::too_short("GIF", encoded, own));
                }
                (size, frames) = ([size[0].max(own[0]), size[1].max(own[1])], frames + 1);
            }
            if size.contains(&0) {
                return Err(corrupt("it has no pixels"));
            }
            admit(size).map(|()| Self { encoded, size, frames })
        })
    }

    /// Writes as many frames as `out` has room for. What nothing has been drawn on is transparent black.
    pub fn decode(&self, to: Format, out: &mut [u8]) -> Result<()> {
        let [height, width] = self.size;
        let (mut canvas, mut indices) = (Scratch::new(height * width * 4)?, Scratch::new(height * width)?);
        canvas.fill(0);
        contain(|| {
            let mut decoder = decoder(self.encoded, false)?;
            for out in out.chunks_exact_mut(height * width * to.pixel_size()) {
                let frame = decoder.next_frame_info()?.ok_or_else(|| corrupt("a frame is missing"))?;
                let [top, left, rows, columns] = [frame.top, frame.left, frame.height, frame.width].map(usize::from);
                let (transparent, indices) = (frame.transparent, &mut indices[..rows * columns]);
                if !indices.is_empty() {
                    decoder.read_into_buffer(indices)?;
                }
                let palette: &[[u8; 3]] = decoder.palette()?.as_chunks().0;
                let lines = canvas.as_chunks_mut().0.chunks_exact_mut(width).skip(top);
                for (line, indices) in lines.zip(indices.chunks_exact(columns.max(1))) {
                    let drawn = line.iter_mut().skip(left).zip(indices).filter(|pair| Some(*pair.1) != transparent);
                    for (pixel, &index) in drawn {
                        let color = palette.get(usize::from(index)).ok_or_else(|| corrupt("a colour is missing"))?;
                        *pixel = [color[0], color[1], color[2], u8::MAX];
                    }
                }
                convert(&canvas, Format { channels: 4, wide: false }, out, to);
            }
            Ok(())
        })
    }
}

fn decoder(encoded: &[u8], skips_pixels: bool) -> Result<Decoder<impl Read>> {
    let mut options = DecodeOptions::new();
    options.set_memory_limit(MemoryLimit::Unlimited); // The pixels go into our own memory.
    options.skip_frame_decoding(skips_pixels);
    // Some encoders leave out the byte that ends the file.
    Ok(options.read_info(encoded.chain(&b";"[..]))?)
}

fn corrupt(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("corrupt GIF image: {cause}"))
}

impl From<DecodingError> for Error {
    fn from(error: DecodingError) -> Self {
        match error {
            DecodingError::UnexpectedEof | DecodingError::Io(_) => Self::invalid("the GIF image is cut short"),
            _ => corrupt(error),
        }
    }
}
