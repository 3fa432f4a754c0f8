//! The writing side of the native module.

mod gather;
mod host;
mod warned;
mod writer;

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfrio_core::Error;
use tfrio_core::dtype::DType;
use tfrio_core::write::{Publisher, tensor};

use self::warned::Warned;
use crate::errors::OrRaise;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<writer::PyWriter>()?;
    module.add_function(wrap_pyfunction!(publish_folder, module)?)?;
    module.add_function(wrap_pyfunction!(remove_file, module)?)?;
    module.add_function(wrap_pyfunction!(remove_indexes, module)?)?;
    module.add_function(wrap_pyfunction!(starts_as_dali, module)?)?;
    module.add_function(wrap_pyfunction!(serialize_example, module)?)?;
    module.add_function(wrap_pyfunction!(serialize_tensor, module)?)?;
    module.add_function(wrap_pyfunction!(shard_suffix, module)?)
}

/// An index need not be synced, since every reader checks it.
#[pyfunction]
fn publish_folder(
    py: Python<'_>,
    stage: PathBuf,
    folder: PathBuf,
    replaced: Vec<PathBuf>,
    are_indexes: bool,
) -> PyResult<()> {
    py.detach(|| Publisher { sync: !are_indexes }.adopt(&stage, &folder, &replaced, are_indexes)).or_raise(py)
}

#[pyfunction]
fn remove_file(py: Python<'_>, path: PathBuf) -> PyResult<()> {
    py.detach(|| Publisher { sync: false }.remove(&path)).or_raise(py)
}

#[pyfunction]
fn remove_indexes(py: Python<'_>, file: PathBuf) -> PyResult<()> {
    py.detach(|| Publisher { sync: false }.remove_indexes(&[&file])).or_raise(py)
}

#[pyfunction]
fn starts_as_dali(head: &[u8]) -> bool {
    tfrio_core::source::index::starts_as_dali(head)
}

#[pyfunction]
fn serialize_example<'py>(
    features: &Bound<'py, PyAny>,
    sequences: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyBytes>> {
    static WARNED: Warned = Warned::new();
    Ok(PyBytes::new(features.py(), &gather::example(features, sequences, &WARNED)?))
}

#[pyfunction]
fn serialize_tensor<'py>(
    py: Python<'py>,
    dtype: &str,
    shape: Vec<u64>,
    parts: Vec<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyBytes>> {
    let known = DType::ALL.into_iter().find(|known| known.to_string() == dtype);
    let dtype = known.ok_or_else(|| Error::invalid(format!("a tensor cannot hold {dtype}"))).or_raise(py)?;
    let parts = parts.iter().map(gather::bytes_of).collect::<PyResult<Vec<_>>>()?;
    let parts: Vec<&[u8]> = parts.iter().map(AsRef::as_ref).collect();
    Ok(PyBytes::new(py, &tensor::encode(dtype, &shape, &parts).or_raise(py)?))
}

#[pyfunction]
fn shard_suffix(number: usize, count: usize) -> String {
    tfrio_core::write::shard_suffix(number, count)
}
