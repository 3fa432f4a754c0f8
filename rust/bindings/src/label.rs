//! The structure that the core's flat results get in Python.

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyTuple, PyType};
use tfrio_core::array::Value;

use crate::arrays::{prepare, ragged, sparse, value_to_python};

/// Building one runs no Python code, where Ctrl-C would cost the element.
pub enum Label {
    Value,
    /// Made of this many arrays.
    Ragged(usize),
    Sparse,
    /// The dict has the keys already, since a copy of it is made faster than one that grows.
    Dict(Py<PyDict>, Vec<(Py<PyAny>, Label)>),
    Tuple(Py<PyType>, Vec<Label>),
}

impl Label {
    pub fn flat(py: Python<'_>, keys: Vec<Py<PyAny>>) -> PyResult<Self> {
        Self::dict(py, keys.into_iter().map(|key| (key, Self::Value)).collect())
    }

    fn dict(py: Python<'_>, entries: Vec<(Py<PyAny>, Self)>) -> PyResult<Self> {
        let blank = entries.iter().map(|(key, _)| (key, py.None())).into_py_dict(py)?;
        Ok(Self::Dict(blank.unbind(), entries))
    }

    /// Each leaf of `model` is the kind of an array, and how many parts it has.
    pub fn of(model: &Bound<'_, PyAny>) -> PyResult<Self> {
        prepare(model.py())?;
        Self::of_part(model)
    }

    fn of_part(model: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(dict) = model.cast::<PyDict>() {
            let entries = dict.iter().map(|(key, part)| Ok((key.unbind(), Self::of_part(&part)?)));
            return Self::dict(model.py(), entries.collect::<PyResult<_>>()?);
        }
        if let Ok(tuple) = model.cast::<PyTuple>() {
            let parts = tuple.iter().map(|part| Self::of_part(&part)).collect::<PyResult<_>>()?;
            return Ok(Self::Tuple(model.get_type().unbind(), parts));
        }
        Ok(match &*model.getattr("kind")?.extract::<String>()? {
            "ragged" => Self::Ragged(model.getattr("parts")?.len()?),
            "sparse" => Self::Sparse,
            _ => Self::Value,
        })
    }

    pub fn build<'py>(&self, py: Python<'py>, values: &mut impl Iterator<Item = Value>) -> PyResult<Bound<'py, PyAny>> {
        let mut next = || value_to_python(py, values.next().ok_or_else(|| PyValueError::new_err("too few results"))?);
        match self {
            Self::Value => next(),
            Self::Ragged(count) => ragged(&(0..*count).map(|_| next()).collect::<PyResult<Vec<_>>>()?),
            Self::Sparse => sparse(&[next()?, next()?, next()?]),
            Self::Dict(blank, entries) => {
                let dict = blank.bind(py).copy()?;
                entries.iter().try_for_each(|(key, part)| dict.set_item(key, part.build(py, values)?))?;
                Ok(dict.into_any())
            }
            Self::Tuple(class, parts) => {
                let items = parts.iter().map(|part| part.build(py, values)).collect::<PyResult<Vec<_>>>()?;
                py.get_type::<PyTuple>().call_method1(intern!(py, "__new__"), (class, items))
            }
        }
    }
}
