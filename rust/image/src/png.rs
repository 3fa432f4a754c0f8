//! PNG, through the `png` crate.

use std::io::Cursor;

use png::{BitDepth, ColorType, DecodingError, Limits, Reader, Transformations};

use crate::channels::{Format, convert, desaturate};
use crate::error::{Error, Result, contain};
use crate::scratch::Scratch;

pub(crate) const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

/// No deflate stream inflates to more than this many times its size.
const MOST_INFLATION: u128 = 1032;

/// A PNG file that has been read up to its pixels.
pub(crate) struct Png<'a> {
    reader: Reader<Cursor<&'a [u8]>>,
}

impl<'a> Png<'a> {
    /// `admit` sees the height and width before anything is allocated for them.
    pub fn open(encoded: &'a [u8], admit: impl FnOnce([usize; 2]) -> Result<()>) -> Result<Self> {
        contain(|| {
            // Rows are bounded by `admit`, and chunks by the file, since the compressed kinds are ignored.
            let mut decoder = png::Decoder::new_with_limits(Cursor::new(encoded), Limits { bytes: usize::MAX });
            decoder.set_ignore_text_chunk(true);
            decoder.set_ignore_iccp_chunk(true);
            decoder.set_transformations(Transformations::EXPAND);
            let info = decoder.read_header_info()?;
            let size = [info.height as usize, info.width as usize];
            admit(size)?;
            let bits = size[0] as u128 * size[1] as u128 * info.bits_per_pixel() as u128;
            if bits / 8 > encoded.len() as u128 * MOST_INFLATION {
                return Err(Error::too_short("PNG", encoded, size));
            }
            Ok(Self { reader: decoder.read_info()? })
        })
    }

    pub fn size(&self) -> [usize; 2] {
        let info = self.reader.info();
        [info.height as usize, info.width as usize]
    }

    /// What `channels=0` gives. A transparent colour adds a channel only to a palette.
    pub fn channels(&self) -> usize {
        match self.reader.info().color_type {
            ColorType::Indexed => self.reader.output_color_type().0.samples(),
            stored => stored.samples(),
        }
    }

    pub fn decode(mut self, to: Format, out: &mut [u8]) -> Result<()> {
        let (colors, depth) = self.reader.output_color_type();
        let from = Format { channels: colors.samples(), wide: depth == BitDepth::Sixteen };
        if from == to && !from.wide {
            return self.read(out);
        }
        let [height, width] = self.size();
        let mut pixels = Scratch::new(height * width * from.pixel_size())?;
        self.read(&mut pixels)?;
        if let Some(gamma) = self.gamma().filter(|_| from.channels >= 3 && to.channels < 3) {
            desaturate(&mut pixels, from, gamma);
        }
        convert(&pixels, from, out, to);
        Ok(())
    }

    /// The exponent that took light to samples, if the file names one that libpng would not take for 1.
    fn gamma(&self) -> Option<f64> {
        let scaled = self.reader.info().gamma()?.into_scaled();
        (scaled != 0 && !(95_000..=105_000).contains(&scaled)).then(|| f64::from(scaled) / 100_000.0)
    }

    fn read(&mut self, out: &mut [u8]) -> Result<()> {
        contain(|| {
            // An animation may declare a first frame smaller than the image, which would leave part of `out` stale.
            if self.reader.next_frame(out)?.buffer_size() != out.len() {
                return Err(Error::invalid("corrupt PNG image: its first frame does not fill it"));
            }
            Ok(self.reader.finish()?)
        })
    }
}

impl From<DecodingError> for Error {
    fn from(error: DecodingError) -> Self {
        match error {
            DecodingError::IoError(_) => Self::invalid("the PNG image is cut short"),
            _ => Self::invalid(format!("corrupt PNG image: {error}")),
        }
    }
}
