//! One image at a time.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfrio_core::Error;
use tfrio_core::array::Array;
use tfrio_core::dtype::DType;
use tfrio_image::{Decoder, Sample, Transform};

use crate::arrays::to_python;
use crate::errors::OrRaise;
use crate::interpreter::{detached, options};

fn dtype_of(sample: Sample) -> DType {
    match sample {
        Sample::U8 => DType::UInt8,
        Sample::U16 => DType::UInt16,
        Sample::F32 => DType::Float32,
    }
}

#[pyfunction]
pub fn transform_image<'py>(
    py: Python<'py>,
    pixels: &[u8],
    dtype: &str,
    shape: [usize; 3],
    transform: &str,
    seed: u64,
) -> PyResult<Bound<'py, PyAny>> {
    let (sample, transform): (Sample, Transform) = (options(&format!("{dtype:?}"))?, options(transform)?);
    let array = detached(py, |_| {
        let mut array = Array::new(dtype_of(transform.dtype()), transform.shape(shape, seed)?.to_vec(), usize::MAX)?;
        transform.apply(pixels, sample, shape, seed, &mut array.data)?;
        Ok(array)
    })?;
    to_python(py, array)
}

#[pyfunction]
pub fn check_decoder(py: Python<'_>, decoder: &str) -> PyResult<()> {
    options::<Decoder>(decoder)?.validate().map_err(Error::from).or_raise(py)
}

#[pyfunction]
pub fn image_shape(py: Python<'_>, data: &[u8], decoder: &str) -> PyResult<(usize, usize, usize)> {
    options::<Decoder>(decoder)?.shape(data, 0).map(Into::into).map_err(Error::from).or_raise(py)
}

#[pyfunction]
pub fn decode_image<'py>(py: Python<'py>, data: &[u8], decoder: &str, seed: u64) -> PyResult<Bound<'py, PyAny>> {
    let decoder: Decoder = options(decoder)?;
    let array = detached(py, |_| {
        let mut array =
            Array::new(dtype_of(decoder.transform.dtype()), decoder.shape(data, seed)?.to_vec(), usize::MAX)?;
        decoder.decode(data, seed, &mut array.data)?;
        Ok(array)
    })?;
    to_python(py, array)
}

#[pyfunction]
pub fn encode_jpeg<'py>(
    py: Python<'py>,
    pixels: &[u8],
    shape: [usize; 3],
    quality: u8,
    progressive: bool,
    optimize: bool,
    chroma_downsampling: bool,
) -> PyResult<Bound<'py, PyBytes>> {
    let encode = || tfrio_image::encode_jpeg(pixels, shape, quality, progressive, optimize, chroma_downsampling);
    Ok(PyBytes::new(py, &detached(py, |_| Ok(encode()?))?))
}
