//! The one place where errors cross between the core and Python.

use pyo3::exceptions::{PyException, PyFileNotFoundError};
use pyo3::prelude::*;
use tfrio_core::{Error, ErrorKind};

/// The exception for a core error: the original one if Python raised it, else a class of `tfrio.errors`.
pub fn to_python(py: Python<'_>, error: &Error) -> PyErr {
    if let Some(original) = error.cause.as_ref().and_then(|cause| cause.downcast_ref::<PyErr>()) {
        if error.record.is_some() && error.kind != ErrorKind::Interrupted {
            // The exception matters more than its note.
            let _ = original.add_note(py, format!("raised for {}", error.place()));
        }
        return original.clone_ref(py);
    }
    let build = || {
        let class = py.import("tfrio.errors")?.getattr(format!("{:?}Error", error.kind))?;
        let exception = class.call1((error.to_string(), &error.path, error.record, error.offset, &error.feature))?;
        if let Some(code) = error.os_code {
            exception.setattr("errno", code)?;
        }
        Ok(PyErr::from_value(exception))
    };
    build().unwrap_or_else(|failure: PyErr| failure)
}

/// Carries an exception through the core. `KeyboardInterrupt` and its kin are never taken for bad data.
pub fn from_python(py: Python<'_>, exception: PyErr) -> Error {
    let kind = match () {
        () if exception.is_instance_of::<PyFileNotFoundError>(py) => ErrorKind::NotFound,
        () if exception.is_instance_of::<PyException>(py) => ErrorKind::Foreign,
        () => ErrorKind::Interrupted,
    };
    Error::new(kind, exception.to_string()).caused_by(exception)
}

pub trait OrRaise<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T>;
}

impl<T> OrRaise<T> for tfrio_core::Result<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T> {
        self.map_err(|error| to_python(py, &error))
    }
}
