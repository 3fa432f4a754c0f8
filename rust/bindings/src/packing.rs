//! How elements are packed, and those that come from Python.

use std::sync::Arc;

use pyo3::prelude::*;
use tfrio_core::kernels::column::Column;
use tfrio_core::pipeline::{Packable, Packing};
use tfrio_core::tensor::Tensor;

use crate::arrays::prepare;
use crate::graph::copied;
use crate::interpreter::options;
use crate::label::Label;

#[pyclass(name = "Packing", module = "tfrio._native", frozen)]
pub struct PyPacking(pub Arc<Packing>);

#[pymethods]
impl PyPacking {
    /// `names` are those of a row's arrays.
    #[new]
    fn new(py: Python<'_>, keys: &str, names: Vec<Py<PyAny>>, limit: usize) -> PyResult<Self> {
        prepare(py)?;
        Ok(Self(Arc::new(Packing { keys: options(keys)?, limit, label: Arc::new(Label::flat(py, names)?) })))
    }
}

/// An element to pack, from a pair of its `Packing` and its lists.
pub fn lists_of(pair: &Bound<'_, PyAny>) -> PyResult<Packable> {
    let (packing, lists): (Bound<'_, PyPacking>, Vec<Bound<'_, PyAny>>) = pair.extract()?;
    let columns = lists.iter().map(|list| Ok(Column::Together(Tensor::row_of(copied(list)?))));
    Ok(Packable { packing: Arc::clone(&packing.get().0), columns: columns.collect::<PyResult<_>>()? })
}
