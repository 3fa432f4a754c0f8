//! The structure that the core's flat results get in Python.

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};
use tfrio_core::array::Value;

use crate::arrays::{prepare, ragged, sparse, value_to_python};

/// Building one runs no Python code, where Ctrl-C would cost the element.
pub enum Label {
    Value,
    /// Made of this many arrays.
    Ragged(usize),
    Sparse,
    Dict(Vec<(Py<PyAny>, Label)>),
    Tuple(Py<PyType>, Vec<Label>),
}

impl Label {
    pub fn flat(keys: Vec<Py<PyAny>>) -> Self {
        Self::Dict(keys.into_iter().map(|key| (key, Self::Value)).collect())
    }

    /// Each leaf of `model` is the kind of an array, and how many parts it has.
    pub fn of(model: &Bound<'_, PyAny>) -> PyResult<Self> {
        prepare(model.py())?;
        Self::of_part(model)
    }

    fn of_part(model: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(dict) = model.cast::<PyDict>() {
            let entries = dict.iter().map(|(key, part)| Ok((key.unbind(), Self::of_part(&part)?)));
            return entries.collect::<PyResult<_>>().map(Self::Dict);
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
            Self::Dict(entries) => {
                let dict = PyDict::new(py);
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
