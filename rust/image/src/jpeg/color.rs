//! From the rows of a JPEG's components to grey or RGB.

use super::frame::Frame;
use super::tables::Tables;
use crate::simd::Simd;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ColorSpace {
    Grey,
    YCbCr,
    Rgb,
    /// Adobe stores the light that an ink leaves, and others the ink.
    Cmyk {
        is_adobe: bool,
    },
    Ycck,
}

impl ColorSpace {
    /// JPEG itself does not say, so this follows libjpeg's reading of the conventions.
    pub fn of(frame: &Frame, tables: &Tables) -> Self {
        let is_named_rgb = frame.components.iter().map(|component| component.id).eq(*b"RGB");
        match (frame.components.len(), tables.adobe_transform) {
            (1, _) => Self::Grey,
            (3, _) if tables.is_jfif => Self::YCbCr,
            (3, Some(0)) => Self::Rgb,
            (3, None) if is_named_rgb => Self::Rgb,
            (3, _) => Self::YCbCr,
            (_, None) => Self::Cmyk { is_adobe: false },
            (_, Some(0)) => Self::Cmyk { is_adobe: true },
            _ => Self::Ycck,
        }
    }

    /// Fills `out` from a row of each component.
    pub fn to_rgb(self, simd: Simd, rows: [&[u8]; 4], out: &mut [[u8; 3]]) {
        let [first, second, third, fourth] = rows;
        match self {
            Self::Grey => simd.vectorize(
                #[inline(always)]
                || {
                    for (pixel, &grey) in out.iter_mut().zip(first) {
                        *pixel = [grey; 3];
                    }
                },
            ),
            Self::YCbCr | Self::Ycck => ycbcr_to_rgb(simd, [first, second, third], out),
            Self::Rgb | Self::Cmyk { .. } => {
                out.iter_mut().enumerate().for_each(|(x, pixel)| *pixel = [first[x], second[x], third[x]]);
            }
        }
        let (color_mask, black_mask) = match self {
            Self::Cmyk { is_adobe: true } => (0, 0),
            Self::Cmyk { is_adobe: false } => (0xff, 0xff),
            Self::Ycck => (0xff, 0),
            _ => return,
        };
        for (pixel, black) in out.iter_mut().zip(fourth) {
            *pixel = pixel.map(|color| (u16::from(color ^ color_mask) * u16::from(black ^ black_mask) / 255) as u8);
        }
    }
}

fn ycbcr_to_rgb(simd: Simd, rows: [&[u8]; 3], out: &mut [[u8; 3]]) {
    if simd.ycbcr_to_rgb(rows, out) {
        return;
    }
    for (((pixel, &luma), &blue), &red) in out.iter_mut().zip(rows[0]).zip(rows[1]).zip(rows[2]) {
        let (blue, red) = (i32::from(blue) - 128, i32::from(red) - 128);
        let offsets = [91881 * red, -22554 * blue - 46802 * red, 116130 * blue];
        *pixel = offsets.map(|offset| (i32::from(luma) + ((offset + (1 << 15)) >> 16)).clamp(0, 255) as u8);
    }
}

/// The grey of a file that stores no luma.
pub(super) fn luma([red, green, blue]: [u8; 3]) -> u8 {
    ((19595 * u32::from(red) + 38470 * u32::from(green) + 7471 * u32::from(blue) + (1 << 15)) >> 16) as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_agrees_with_its_twin_on_every_chroma() {
        let (blues, reds): (Vec<u8>, Vec<u8>) = (0..=u16::MAX).map(|both| <(u8, u8)>::from(both.to_le_bytes())).unzip();
        for luma in [0, 77, 255] {
            let [portable, narrow, wide] = Simd::all().map(|simd| {
                let mut pixels = vec![[0; 3]; blues.len()];
                ycbcr_to_rgb(simd, [&vec![luma; blues.len()], &blues, &reds], &mut pixels);
                pixels
            });
            assert!(narrow == portable && wide == portable);
        }
    }
}
