//! PNG, through the `png` crate.

use std::borrow::Cow;
use std::io::Cursor;

use png::{
    BitDepth, ColorType, DecodingError, DeflateCompression, Encoder, EncodingError, Filter, Limits, Reader,
    Transformations,
};

use crate::channels::{Format, convert, desaturate};
use crate::error::{Error, Result, contain};
use crate::sample::Sample;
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

    pub fn decode(&mut self, to: Format, out: &mut [u8]) -> Result<()> {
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

/// Encodes pixels of `shape` (height, width, channels). `level` is zlib's, with -1 for its default.
pub fn encode_png(pixels: &[u8], sample: Sample, shape: [usize; 3], level: i64) -> Result<Vec<u8>> {
    const COLORS: [ColorType; 4] = [ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba];
    let (Ok(height @ 1..), Ok(width @ 1..), channels @ 1..=4) = (shape[0].try_into(), shape[1].try_into(), shape[2])
    else {
        return Err(Error::invalid(format!("a PNG image needs pixels of 1 to 4 channels, found shape {shape:?}")));
    };
    sample.check_size("an image", pixels, shape)?;
    let (depth, pixels): (_, Cow<[u8]>) = match sample {
        Sample::U8 => (BitDepth::Eight, pixels.into()),
        Sample::U16 => (BitDepth::Sixteen, pixels.chunks_exact(2).flat_map(|pair| [pair[1], pair[0]]).collect()),
        Sample::F32 => return Err(Error::invalid("a PNG image holds uint8 or uint16, not float32")),
    };
    let compression = match level {
        -1 => DeflateCompression::Level(6),
        0 => DeflateCompression::NoCompression,
        1..=9 => DeflateCompression::Level(level as u8),
        _ => return Err(Error::invalid(format!("compression must be from -1 to 9, found {level}"))),
    };
    let mut encoded = Vec::new();
    let mut encoder = Encoder::new(&mut encoded, width, height);
    encoder.set_color(COLORS[channels - 1]);
    encoder.set_depth(depth);
    encoder.set_deflate_compression(compression);
    encoder.set_filter(Filter::Adaptive);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(encoded)
}

impl From<EncodingError> for Error {
    fn from(error: EncodingError) -> Self {
        Self::invalid(format!("cannot encode the PNG image: {error}"))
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
