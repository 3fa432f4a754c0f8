//! Changes the channels and depth of decoded pixels, by the rules that TensorFlow asks of libpng.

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

    #[inline(always)]
    fn sample(self, pixel: &[u8], channel: usize) -> u32 {
        match self.wide {
            true => u16::from_be_bytes([pixel[2 * channel], pixel[2 * channel + 1]]).into(),
            false => pixel[channel].into(),
        }
    }
}

/// Rec. 601's mix, in libpng's integers.
#[inline(always)]
fn luma([red, green, blue]: [u32; 3], rounds: bool) -> u32 {
    (9797 * red + 19234 * green + 3737 * blue + (u32::from(rounds) << 14)) >> 15
}

/// Turns the colours of a source grey by mixing light rather than samples, as libpng does where a file gives its gamma.
pub(crate) fn desaturate(pixels: &mut [u8], format: Format, gamma: f64) {
    let most = if format.wide { u16::MAX } else { u8::MAX.into() };
    let curve = |exponent: f64| -> Vec<u32> {
        let full = f64::from(most);
        (0..=most).map(|level| (full * (f64::from(level) / full).powf(exponent)).round() as u32).collect()
    };
    let (to_light, from_light) = (curve(gamma.recip()), curve(gamma));
    for pixel in pixels.chunks_exact_mut(format.pixel_size()) {
        let color = [0, 1, 2].map(|channel| format.sample(pixel, channel));
        if color != [color[0]; 3] {
            let grey = from_light[luma(color.map(|level| to_light[level as usize]), true) as usize] as u16;
            match format.wide {
                true => pixel[..6].copy_from_slice([grey.to_be_bytes(); 3].as_flattened()),
                false => pixel[..3].fill(grey as u8),
            }
        }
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
        let sample = |channel| from.sample(pixel, channel);
        for channel in 0..to.channels {
            let is_alpha = to.channels.is_multiple_of(2) && channel == to.channels - 1;
            let value = if is_alpha {
                if from.channels.is_multiple_of(2) { sample(from.channels - 1) } else { u32::MAX }
            } else if from.channels < 3 {
                sample(0)
            } else if to.channels < 3 {
                // libpng rounds 16-bit grey and truncates 8-bit grey.
                luma([0, 1, 2].map(sample), from.wide)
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
