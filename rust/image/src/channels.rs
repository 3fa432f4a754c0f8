//! Changes the channels and depth of decoded pixels, by the rules that TensorFlow asks of libpng.

/// Rec. 601 weights of red, green and blue, in units of 2^-15.
const LUMA: [u32; 3] = [9797, 19234, 3737];

/// How pixels are laid out: grey, grey and alpha, RGB or RGBA.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Format {
    pub channels: usize,
    /// Whether samples take 16 bits: big-endian in a source, as in PNG, and little-endian in an output.
    pub wide: bool,
}

impl Format {
    pub fn pixel_size(self) -> usize {
        self.channels << usize::from(self.wide)
    }
}

/// Repeats or mixes colours, drops alpha or adds an opaque one, and keeps the high byte or repeats the only one.
pub(crate) fn convert(source: &[u8], from: Format, out: &mut [u8], to: Format) {
    // The common cases get a loop of their own, with the layouts known.
    let narrow = |channels| Format { channels, wide: false };
    match (from.wide || to.wide, from.channels, to.channels) {
        (false, 1, 3) => convert_pixels(source, narrow(1), out, narrow(3)),
        (false, 3, 1) => convert_pixels(source, narrow(3), out, narrow(1)),
        (false, 4, 3) => convert_pixels(source, narrow(4), out, narrow(3)),
        _ => convert_pixels(source, from, out, to),
    }
}

#[inline(always)]
fn convert_pixels(source: &[u8], from: Format, out: &mut [u8], to: Format) {
    for (pixel, out) in source.chunks_exact(from.pixel_size()).zip(out.chunks_exact_mut(to.pixel_size())) {
        let sample = |i: usize| match from.wide {
            true => u32::from(u16::from_be_bytes([pixel[2 * i], pixel[2 * i + 1]])),
            false => u32::from(pixel[i]),
        };
        for channel in 0..to.channels {
            let is_alpha = to.channels.is_multiple_of(2) && channel == to.channels - 1;
            let value = if is_alpha {
                if from.channels.is_multiple_of(2) { sample(from.channels - 1) } else { u32::MAX }
            } else if from.channels < 3 {
                sample(0)
            } else if to.channels < 3 {
                // libpng rounds 16-bit grey and truncates 8-bit grey.
                (LUMA[0] * sample(0) + LUMA[1] * sample(1) + LUMA[2] * sample(2) + (u32::from(from.wide) << 14)) >> 15
            } else {
                sample(channel)
            };
            let [low, high] = if from.wide { (value as u16).to_le_bytes() } else { [value as u8; 2] };
            match to.wide {
                true => out[2 * channel..][..2].copy_from_slice(&[low, high]),
                false => out[channel] = high,
            }
        }
    }
}
