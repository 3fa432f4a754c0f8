//! Sample types. Pixels travel as little-endian bytes, so no buffer needs to be aligned.

use serde::Deserialize;

use crate::error::{Error, Result};

/// The type of one channel of one pixel.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
pub enum Sample {
    #[default]
    #[serde(rename = "uint8")]
    U8,
    #[serde(rename = "uint16")]
    U16,
    #[serde(rename = "float32")]
    F32,
}

impl Sample {
    /// The bytes that one sample takes.
    pub fn size(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U16 => 2,
            Self::F32 => 4,
        }
    }

    /// The bytes that an image of this shape takes.
    pub(crate) fn size_of(self, shape: [usize; 3]) -> Result<usize> {
        let size = shape.into_iter().try_fold(self.size(), usize::checked_mul);
        size.ok_or_else(|| Error::limit(format!("an image of shape {shape:?} does not fit in memory")))
    }

    pub(crate) fn check_size(self, what: &str, buffer: &[u8], shape: [usize; 3]) -> Result<()> {
        let (expected, found) = (self.size_of(shape)?, buffer.len());
        if found != expected {
            return Err(Error::invalid(format!("{what} of shape {shape:?} takes {expected} bytes, found {found}")));
        }
        Ok(())
    }

    /// Refuses pixels of this type that a narrower one would clip.
    pub(crate) fn check_range(self, pixels: &[u8], to: Self) -> Result<()> {
        if to.size() >= self.size() {
            return Ok(());
        }
        let (name, most) = if to == Self::U8 { ("uint8", 255.0) } else { ("uint16", 65535.0) };
        let is_outside = |value: &f32| !(-0.5..most + 0.5).contains(value);
        let outside = match self {
            Self::F32 => pixels.as_chunks::<4>().0.iter().map(load).find(is_outside),
            _ => pixels.as_chunks::<2>().0.iter().map(load).find(is_outside),
        };
        outside.map_or(Ok(()), |value| {
            Err(Error::invalid(format!("the value {value} does not fit {name}: output_dtype does not scale pixels")))
        })
    }
}

/// Reads the sample that takes `N` bytes.
#[inline(always)]
pub(crate) fn load<const N: usize>(sample: &[u8; N]) -> f32 {
    match *sample.as_slice() {
        [value] => value.into(),
        [low, high] => u16::from_le_bytes([low, high]).into(),
        [a, b, c, d] => f32::from_le_bytes([a, b, c, d]),
        _ => unreachable!("no sample takes {N} bytes"),
    }
}

/// Makes the sample that takes `N` bytes. Integers saturate, and round to nearest with ties to even.
#[inline(always)]
pub(crate) fn store<const N: usize>(value: f32) -> [u8; N] {
    // Adding 2^23 leaves the rounded integer in the low bits. Unlike a cast, that vectorises.
    let rounded = |most: f32| value.max(0.0).min(most) + 8_388_608.0;
    let bytes = match N {
        1 => rounded(255.0),
        2 => rounded(65535.0),
        _ => value,
    }
    .to_le_bytes();
    std::array::from_fn(|i| bytes[i])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_round_to_even_and_saturate() {
        let values = [-3.0, 0.5, 1.5, 2.51, 254.5, 300.0, f32::NAN, f32::INFINITY];
        assert_eq!(values.map(|value| store::<1>(value)[0]), [0, 0, 2, 3, 254, 255, 0, 255]);
        assert_eq!(values.map(|value| u16::from_le_bytes(store(value))), [0, 0, 2, 3, 254, 300, 0, 65535]);
    }
}
