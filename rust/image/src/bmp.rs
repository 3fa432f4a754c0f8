//! BMP without compression, which is a header and rows of pixels.

use crate::channels::{Format, convert};
use crate::error::{Error, Result};

pub(crate) const SIGNATURE: &[u8] = b"BM";

/// The kind of compression that is none, but names the bits of each channel.
const BIT_FIELDS: u32 = 3;

/// A BMP file that holds all the rows that its header names.
pub(crate) struct Bmp<'a> {
    rows: &'a [u8],
    is_top_down: bool,
    bits: usize,
    /// Blue, green, red and a spare byte, for pixels of up to 8 bits.
    palette: Option<&'a [[u8; 4]]>,
    /// Where red, green, blue and alpha lie in any other pixel.
    masks: [u32; 4],
    pub size: [usize; 2],
    pub channels: usize,
}

impl<'a> Bmp<'a> {
    /// `admit` sees the height and width before anything is allocated for them. TensorFlow takes the bytes of a pixel
    /// as they are, whatever the palette or the masks say.
    pub fn open(encoded: &'a [u8], as_tensorflow: bool, admit: impl FnOnce([usize; 2]) -> Result<()>) -> Result<Self> {
        let word = |at: usize| {
            let bytes = encoded.get(at..at + 4).ok_or_else(|| Error::invalid("the BMP image is cut short"))?;
            Ok::<_, Error>(u32::from_le_bytes(bytemuck::pod_read_unaligned(bytes)))
        };
        let (start, header, bits) = (word(10)? as usize, word(14)? as usize, word(26)? as usize >> 16);
        let (width, height, compression) = (word(18)? as i32, word(22)? as i32, word(30)?);
        if !(40..=124).contains(&header) || start < 14 + header || width <= 0 || height == 0 {
            return Err(Error::invalid("corrupt BMP image: its header is invalid, or older than Windows 3"));
        }
        let depths: &[usize] = if as_tensorflow { &[8, 24, 32] } else { &[1, 4, 8, 16, 24, 32] };
        if !depths.contains(&bits) || compression != 0 && (compression != BIT_FIELDS || bits < 16) {
            let found = format!("{bits} bits and compression {compression}");
            return Err(Error::invalid(format!("a BMP image needs {depths:?} bits and no compression, found {found}")));
        }
        let size = [height.unsigned_abs() as usize, width as usize];
        admit(size)?;
        let len = size[0].saturating_mul((size[1] * bits).div_ceil(32) * 4);
        let rows =
            encoded.get(start..start.saturating_add(len)).ok_or_else(|| Error::too_short("BMP", encoded, size))?;
        let masks = match bits {
            16.. if compression == BIT_FIELDS && !as_tensorflow => {
                [word(54)?, word(58)?, word(62)?, if header >= 56 { word(66)? } else { 0 }]
            }
            ..=8 => [0xff, 0xff, 0xff, 0],
            16 => [0x7c00, 0x3e0, 0x1f, 0],
            _ => [0xff_0000, 0xff00, 0xff, if bits == 32 { 0xff00_0000 } else { 0 }],
        };
        let palette = (bits <= 8 && !as_tensorflow).then(|| encoded[14 + header..start].as_chunks().0);
        let is_grey = |&[blue, green, red, _]: &[u8; 4]| blue == green && green == red;
        let is_grey = bits <= 8 && palette.is_none_or(|palette| palette.iter().take(1 << bits).all(is_grey));
        let channels = if is_grey { 1 } else { 3 + usize::from(masks[3] != 0) };
        Ok(Self { rows, is_top_down: height < 0, bits, palette, masks, size, channels })
    }

    pub fn decode(&self, to: Format, out: &mut [u8]) -> Result<()> {
        let [height, width] = self.size;
        let (stride, mut line) = (self.rows.len() / height, vec![[0; 4]; width]);
        for (y, out) in out.chunks_exact_mut(width * to.pixel_size()).enumerate() {
            let row = &self.rows[if self.is_top_down { y } else { height - 1 - y } * stride..][..stride];
            if let Some(palette) = self.palette {
                for (pixel, at) in line.iter_mut().zip((0..).step_by(self.bits)) {
                    let index = usize::from(row[at / 8] << (at % 8) >> (8 - self.bits));
                    let color =
                        palette.get(index).ok_or_else(|| Error::invalid("corrupt BMP image: a colour is missing"))?;
                    *pixel = [color[2], color[1], color[0], u8::MAX];
                }
            } else {
                for (pixel, bytes) in line.iter_mut().zip(row.chunks_exact(self.bits / 8)) {
                    let value = bytes.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte));
                    *pixel = self.masks.map(|mask| field(value, mask));
                }
            }
            convert(line.as_flattened(), Format { channels: 4, wide: false }, out, to);
        }
        Ok(())
    }
}

/// The bits under `mask`, scaled to a byte. With no mask it is an opaque alpha.
#[inline(always)]
fn field(value: u32, mask: u32) -> u8 {
    match mask.trailing_zeros() {
        32 => u8::MAX,
        shift if mask >> shift == 0xff => (value >> shift) as u8,
        _ => (u64::from(value & mask) * 255 / u64::from(mask)) as u8,
    }
}
