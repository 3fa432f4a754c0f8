//! Images as arrays. The work on pixels is `tfrio_image`'s.

use tfrio_image::{Decoder, Sample, Transform};

use crate::array::{Array, View};
use crate::dtype::DType;
use crate::{Error, Result};

fn sample_of(dtype: DType) -> Result<Sample> {
    match dtype {
        DType::UInt8 => Ok(Sample::U8),
        DType::UInt16 => Ok(Sample::U16),
        DType::Float32 => Ok(Sample::F32),
        other => Err(Error::invalid(format!("images are uint8, uint16 or float32, not {other}"))),
    }
}

pub fn dtype_of(transform: &Transform) -> DType {
    match transform.dtype() {
        Sample::U8 => DType::UInt8,
        Sample::U16 => DType::UInt16,
        Sample::F32 => DType::Float32,
    }
}

fn result_of(transform: &Transform, shape: [usize; 3]) -> Result<Array> {
    Array::new(dtype_of(transform), shape.to_vec(), usize::MAX)
}

/// An image without a channel axis is grey.
fn image_shape(shape: &[usize]) -> Result<[usize; 3]> {
    match *shape {
        [height, width] => Ok([height, width, 1]),
        [height, width, channels] => Ok([height, width, channels]),
        _ => Err(Error::invalid(format!("expected the shape of an image, found {shape:?}"))),
    }
}

pub fn transformed_shape(shape: &[usize], transform: &Transform, seed: u64) -> Result<[usize; 3]> {
    Ok(transform.shape(image_shape(shape)?, seed)?)
}

/// Writes the result to the start of `out`, such as a slot of a batch. The pixels need not be aligned.
pub fn transform_into(pixels: View<'_>, transform: &Transform, seed: u64, out: &mut [u8]) -> Result<()> {
    let (sample, shape) = (sample_of(pixels.dtype)?, image_shape(pixels.shape)?);
    let size = transform.shape(shape, seed)?.iter().product::<usize>() * transform.dtype().size();
    Ok(transform.apply(pixels.data, sample, shape, seed, &mut out[..size])?)
}

pub fn transform(pixels: View<'_>, transform: &Transform, seed: u64) -> Result<Array> {
    let mut array = result_of(transform, transformed_shape(pixels.shape, transform, seed)?)?;
    transform_into(pixels, transform, seed, &mut array.data).map(|()| array)
}

pub fn decode(encoded: &[u8], decoder: &Decoder, seed: u64) -> Result<Array> {
    let mut array = result_of(&decoder.transform, decoder.shape(encoded, seed)?)?;
    decoder.decode(encoded, seed, &mut array.data)?;
    Ok(array)
}

/// `level` is zlib's, with -1 for its default.
pub fn encode_png(pixels: View<'_>, level: i64) -> Result<Vec<u8>> {
    Ok(tfrio_image::encode_png(pixels.data, sample_of(pixels.dtype)?, image_shape(pixels.shape)?, level)?)
}
