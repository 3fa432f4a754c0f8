//! One image at a time.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfrio_core::Error;
use tfrio_core::kernels::image;
use tfrio_image::{Decoder, Transform, take_salvaged};

use crate::arrays::to_python;
use crate::borrowed::Borrowed;
use crate::errors::OrRaise;
use crate::interpreter::{detached, options};

#[pyfunction]
pub fn transform_image<'py>(
    py: Python<'py>,
    pixels: Borrowed<'py>,
    transform: &str,
    seed: u64,
) -> PyResult<Bound<'py, PyAny>> {
    let (pixels, transform): (_, Transform) = (pixels.view()?, options(transform)?);
    to_python(py, detached(py, |_| image::transform(pixels, &transform, seed))?)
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
    let pixels = detached(py, |_| image::decode(data, &decoder, seed))?;
    if take_salvaged() {
        report_salvaged(py)?;
    }
    to_python(py, pixels)
}

/// Warns that a damaged JPEG has been decoded.
#[cold]
pub fn report_salvaged(py: Python<'_>) -> PyResult<()> {
    py.import("tfrio._schema.images")?.call_method0("report_salvaged").map(drop)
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

#[pyfunction]
pub fn encode_png<'py>(py: Python<'py>, pixels: Borrowed<'py>, level: i64) -> PyResult<Bound<'py, PyBytes>> {
    let pixels = pixels.view()?;
    Ok(PyBytes::new(py, &detached(py, |_| image::encode_png(pixels, level))?))
}
