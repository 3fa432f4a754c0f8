//! From an encoded image to its place in a batch.

use serde::Deserialize;

use crate::channels::Format;
use crate::crop::Window;
use crate::dct::DctMethod;
use crate::error::{Error, Result};
use crate::image::Image;
use crate::jpeg::Settings;
use crate::plan::Plan;
use crate::render::render;
use crate::sample::Sample;
use crate::scratch::Scratch;
use crate::simd::Simd;
use crate::source::{Recent, Stored};
use crate::tensorflow::{self, Rules};
use crate::transform::Transform;

/// The factors by which a JPEG can be shrunk as it is decoded.
const RATIOS: [usize; 4] = [1, 2, 4, 8];

/// Decodes an image, or the first frame of an animation, and transforms the result.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Decoder {
    /// 1, 3 or 4; or 0, to follow the file.
    pub channels: usize,
    dct_method: DctMethod,
    fancy_upscaling: bool,
    /// Shrinks a JPEG, as in `decode_jpeg`.
    ratio: usize,
    /// Shrinks a JPEG further, as far as the output's size allows. The output's shape stays the same.
    reduce: bool,
    /// Bounds both the stored image and the output.
    max_pixels: u64,
    /// Makes it one of TensorFlow's functions.
    tensorflow: Option<Rules>,
    /// The part of the image to transform, if not all. The rows outside it are never made into pixels.
    #[serde(skip)]
    pub part: Option<Window>,
    pub transform: Transform,
}

impl Default for Decoder {
    fn default() -> Self {
        Self {
            channels: 0,
            dct_method: DctMethod::Accurate,
            fancy_upscaling: true,
            ratio: 1,
            reduce: false,
            max_pixels: 1 << 27,
            tensorflow: None,
            part: None,
            transform: Transform::default(),
        }
    }
}

impl Decoder {
    /// Checks what can be checked without an image.
    pub fn validate(&self) -> Result<()> {
        if ![0, 1, 3, 4].contains(&self.channels) {
            return Err(Error::invalid(format!("channels must be 0, 1, 3 or 4, found {}", self.channels)));
        }
        if !RATIOS.contains(&self.ratio) {
            return Err(Error::invalid(format!("ratio must be 1, 2, 4 or 8, found {}", self.ratio)));
        }
        if self.channels != 0 {
            self.transform.check_channels(self.channels)?;
        }
        self.transform.validate()
    }

    /// The shape of the output, from the header alone.
    pub fn shape(&self, encoded: &[u8], seed: u64) -> Result<[usize; 3]> {
        Ok(self.transform.output_shape(&self.open(encoded, seed)?.1))
    }

    /// The height, width and channels of the image before it is cut or transformed.
    pub fn stored_shape(&self, encoded: &[u8]) -> Result<[usize; 3]> {
        Self { part: None, transform: Transform::default(), ..*self }.shape(encoded, 0)
    }

    /// Writes every byte of `out`, which must have exactly the size of the output.
    pub fn decode(&self, encoded: &[u8], seed: u64, out: &mut [u8]) -> Result<()> {
        self.decode_with(Simd::detect(), encoded, seed, out)
    }

    /// The same with these instructions, for comparing them.
    pub fn decode_with(&self, simd: Simd, encoded: &[u8], seed: u64, out: &mut [u8]) -> Result<()> {
        let (image, mut plan) = self.open(encoded, seed)?;
        let transform = &self.transform;
        transform.check_output(&plan, out)?;
        let reduction = if matches!(image, Image::Jpeg(_)) { self.reduction(&plan) } else { 1 };
        plan.window = plan.window.shrunk(reduction);
        let ratio = self.ratio * reduction;
        let [height, width] = self.size_of(&image, ratio);
        let sample = if transform.dtype() == Sample::U16 { Sample::U16 } else { Sample::U8 };
        let format = Format { channels: plan.channels, wide: sample == Sample::U16 };
        let row_len = width * format.pixel_size();
        let is_plain =
            plan.window == Window::whole([height, width]) && transform.only_crops(&plan) && sample == transform.dtype();
        let pads = format.wide && self.tensorflow.is_some_and(|rules| rules.pads) && !matches!(image, Image::Png(_));
        let mut whole = |decode: &mut dyn FnMut(&mut [u8]) -> Result<()>| {
            if is_plain {
                return decode(out);
            }
            let mut pixels = Scratch::new(height * row_len)?;
            decode(&mut pixels)?;
            render(simd, transform, &plan, &mut Stored { pixels: &pixels, height }, sample, out);
            Ok(())
        };
        match image {
            Image::Png(mut png) => whole(&mut |pixels| png.decode(format, pixels))?,
            Image::Gif(gif) => whole(&mut |pixels| gif.decode(format, pixels))?,
            Image::Bmp(bmp) => whole(&mut |pixels| bmp.decode(format, pixels))?,
            Image::Webp(mut webp) => whole(&mut |pixels| webp.decode(format, pixels))?,
            Image::Jpeg(jpeg) => {
                let Self { dct_method, fancy_upscaling, .. } = *self;
                let [rows, columns] = [0, 1].map(|axis| plan.window.range(axis));
                let columns = jpeg.columns_around(columns, ratio);
                let row_len = columns.len() * format.pixel_size();
                plan.window.start[1] -= columns.start;
                let settings = Settings { simd, dct_method, fancy_upscaling, ratio, format, rows, columns };
                let mut picture = jpeg.decode(&settings).or_else(|error| {
                    let rules = self.tensorflow.ok_or(error)?;
                    let salvaged = jpeg.salvage(&settings, rules.try_recover_truncated, rules.acceptable_fraction);
                    salvaged.inspect(|_| tensorflow::note_salvaged())
                })?;
                if is_plain {
                    out.chunks_exact_mut(row_len).enumerate().for_each(|(y, row)| picture.write_row(y, row));
                } else {
                    let mut source =
                        Recent::new(row_len, transform.rows_revisited(&plan), |y, row| picture.write_row(y, row))?;
                    render(simd, transform, &plan, &mut source, sample, out);
                }
            }
        }
        if pads {
            out.iter_mut().step_by(2).for_each(|low| *low = 0);
        }
        Ok(())
    }

    /// The height and width of the frames that are wanted, one below the other.
    fn size_of(&self, image: &Image, ratio: usize) -> [usize; 2] {
        let [height, width] = image.size(ratio);
        [if self.tensorflow.is_some_and(|rules| rules.all_frames) { height * image.frames() } else { height }, width]
    }

    /// How many more times a JPEG can be shrunk, with its window still as large as the output.
    fn reduction(&self, plan: &Plan) -> usize {
        let is_allowed = |factor: usize| self.reduce && RATIOS.contains(&(self.ratio * factor));
        let fits = |factor: usize| (0..2).all(|axis| plan.window.size[axis] / factor >= plan.size[axis]);
        RATIOS.into_iter().rfind(|&factor| is_allowed(factor) && fits(factor)).unwrap_or(1)
    }

    fn open<'a>(&self, encoded: &'a [u8], seed: u64) -> Result<(Image<'a>, Plan)> {
        self.validate()?;
        let image = Image::open(encoded, self.tensorflow.is_some(), |size| self.check_pixels("the image", size))?;
        let size = self.size_of(&image, self.ratio);
        if let Some(rules) = self.tensorflow {
            rules.check(&image, self.channels, self.transform.dtype() == Sample::U16)?;
            self.check_pixels("the stack of all frames", size)?;
        }
        let Window { start, size: [height, width] } = self.part.unwrap_or(Window::whole(size));
        let channels = if self.channels == 0 { image.channels() } else { self.channels };
        let mut plan = self.transform.plan([height, width, channels], seed)?;
        plan.window.start = [0, 1].map(|axis| start[axis] + plan.window.start[axis]);
        self.check_pixels("the resized image", plan.size)?;
        Ok((image, plan))
    }

    fn check_pixels(&self, what: &str, [height, width]: [usize; 2]) -> Result<()> {
        let most = self.max_pixels;
        if height as u128 * width as u128 > most.into() {
            return Err(Error::limit(format!("{what} has {height} by {width} pixels, more than max_pixels={most}")));
        }
        Ok(())
    }
}
