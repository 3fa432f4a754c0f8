//! Sinks that are Python objects: file objects, pipes and remote files. `tfrio._storage.sinks` has their classes.

use std::ffi::{OsStr, OsString};
use std::io;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfrio_core::write::{Naming, Opener, Sink};
use tfrio_core::{Error, ErrorKind, Result};

use crate::errors::from_python;

/// The most that is copied into one `bytes` object.
const LARGEST_WRITE: usize = 8 << 20;

/// `open(name, provisional)` returns an object with the methods of a [`Sink`].
pub fn opener(open: Py<PyAny>) -> Opener {
    Box::new(move |name, naming| {
        let sink = in_python(|py| open.call1(py, (name, naming == Naming::Provisional)))?;
        Ok(Box::new(HostSink(sink)))
    })
}

/// A full disk becomes our error, as for a local file. Any other exception is raised as it was.
fn in_python<T>(action: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    Python::attach(|py| {
        action(py).map_err(|error| {
            let code = error.value(py).getattr("errno").and_then(|code| code.extract());
            match code.map(|code| Error::from(io::Error::from_raw_os_error(code))) {
                Ok(ours) if ours.kind == ErrorKind::ResourceExhausted => ours,
                _ => from_python(py, error),
            }
        })
    })
}

struct HostSink(Py<PyAny>);

impl HostSink {
    fn call(&self, method: &str) -> Result<()> {
        in_python(|py| self.0.call_method0(py, method).map(drop))
    }
}

impl Sink for HostSink {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let write = |part| in_python(|py| self.0.call_method1(py, "write", (PyBytes::new(py, part),)).map(drop));
        bytes.chunks(LARGEST_WRITE).try_for_each(write)
    }

    fn checkpoint(&mut self, _: &[u8]) -> Result<()> {
        self.call("checkpoint")
    }

    fn seal(&mut self) -> Result<()> {
        self.call("seal")
    }

    fn aim(&mut self, name: &OsStr) -> Result<()> {
        in_python(|py| self.0.call_method1(py, "aim", (name,)).map(drop))
    }

    fn withdraw(&mut self) -> Result<()> {
        self.call("withdraw")
    }

    fn remove_index(&mut self) -> Result<()> {
        self.call("remove_index")
    }

    fn publish(&mut self) -> Result<()> {
        self.call("publish")
    }

    fn abandon(&mut self, _: bool) -> Option<OsString> {
        // The failure that led here is the one to report.
        let _ = self.call("abandon");
        None
    }
}
