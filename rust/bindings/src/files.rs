//! Files, their indexes, and random access to them.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfrio_core::buffer::Buffer;
use tfrio_core::pipeline::build_index;
use tfrio_core::records::{Extent, Files, Index, Inflation, LookUp, Table};
use tfrio_core::source::index::Places;
use tfrio_core::source::{self, Local, Medium, Memory, Opened, ReadAt, Stop, Storage};
use tfrio_core::{Error, ErrorKind, Result};

use crate::errors::OrRaise;
use crate::interpreter::{attached, call, choose, detached, options};
use crate::parser::PyParser;

#[pyclass(name = "Storage", module = "tfrio._native", frozen)]
pub struct PyStorage(Arc<dyn Storage>);

#[pymethods]
impl PyStorage {
    #[staticmethod]
    #[pyo3(signature = (path, name, pipe, pinned = false))]
    fn local(path: PathBuf, name: &Bound<'_, pyo3::types::PyString>, pipe: bool, pinned: bool) -> Self {
        let file = Local::new(path, name.to_string_lossy().into(), if pipe { Medium::Pipe } else { Medium::Disk });
        Self(Arc::new(if pinned { file.pinned() } else { file }))
    }

    #[staticmethod]
    fn memory(bytes: &[u8]) -> Self {
        Self(Arc::new(Memory(Arc::new(bytes.to_vec()))))
    }

    /// `open()` gives a size and `read(offset, count)`. A pipe's size is `None`, and its `read` may give `None` for
    /// "nothing yet". `size` is what the file had when it was last seen.
    #[staticmethod]
    #[pyo3(signature = (open, name, pipe, size=None))]
    fn hosted(open: Py<PyAny>, name: String, pipe: bool, size: Option<u64>) -> Self {
        Self(Arc::new(Hosted { open, name, size, medium: if pipe { Medium::Pipe } else { Medium::Remote } }))
    }

    fn starts_with_record(&self, py: Python<'_>) -> PyResult<bool> {
        detached(py, |_| source::starts_with_record(&*self.0).map_err(|error| error.in_file(self.0.name())))
    }
}

struct Hosted {
    open: Py<PyAny>,
    name: String,
    size: Option<u64>,
    medium: Medium,
}

impl Storage for Hosted {
    fn name(&self) -> &str {
        &self.name
    }

    fn medium(&self) -> Medium {
        self.medium
    }

    fn size_hint(&self) -> Option<u64> {
        self.size
    }

    fn open(&self, stop: &Stop) -> Result<Opened> {
        let (size, read): (Option<u64>, _) = attached(|py| call(self.open.bind(py), ())?.extract())?;
        Ok(match size {
            Some(size) => Opened::Seekable(Arc::new(HostedFile { read, size })),
            None => Opened::Stream(Box::new(HostedPipe { read, stop: stop.clone() })),
        })
    }
}

/// Calls `read` for `count` bytes, and lends its reply to `take`.
fn read_with(
    read: &Py<PyAny>,
    offset: u64,
    count: usize,
    take: impl FnOnce(&[u8]) -> Result<usize> + Send,
) -> Result<Option<usize>> {
    attached(|py| {
        let Some(reply): Option<Bound<'_, PyBytes>> = call(read.bind(py), (offset, count))?.extract()? else {
            return Ok(None);
        };
        match reply.as_bytes() {
            reply if reply.len() > count => Err(PyValueError::new_err("a read gave more bytes than were asked for")),
            // A large range takes a millisecond to copy, which other connections can use.
            reply if reply.len() > 1 << 20 => Ok(Some(py.detach(|| take(reply)))),
            reply => Ok(Some(take(reply))),
        }
    })?
    .transpose()
}

fn read_into(read: &Py<PyAny>, buffer: &mut [u8], offset: u64) -> Result<Option<usize>> {
    read_with(read, offset, buffer.len(), |reply| reply.read_at(buffer, 0))
}

struct HostedFile {
    read: Py<PyAny>,
    size: u64,
}

impl ReadAt for HostedFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        Ok(read_into(&self.read, buffer, offset)?.unwrap_or(0))
    }

    fn read_into_empty(&self, buffer: &mut Buffer, room: usize, count: usize, offset: u64) -> Result<usize> {
        Ok(read_with(&self.read, offset, count, |reply| reply.read_into_empty(buffer, room, count, 0))?.unwrap_or(0))
    }
}

struct HostedPipe {
    read: Py<PyAny>,
    stop: Stop,
}

impl Read for HostedPipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.stop.load(Ordering::Relaxed) {
            if let Some(count) = read_into(&self.read, buffer, 0)? {
                return Ok(count);
            }
        }
        Err(Error::new(ErrorKind::Cancelled, "the reader was closed").into())
    }
}

#[pyclass(name = "Files", module = "tfrio._native", frozen)]
pub struct PyFiles(pub Arc<Files>);

#[pymethods]
impl PyFiles {
    /// `saved` gives the saved index of the file of some number, or `None`.
    #[new]
    fn new(
        storages: Vec<PyRef<'_, PyStorage>>,
        read_options: &str,
        extents: Vec<[u64; 3]>,
        saved: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let extents = extents.into_iter().map(|[count, start, end]| Extent { count, start, end }).collect();
        let storages = storages.iter().map(|storage| Arc::clone(&storage.0)).collect();
        let look_up = |saved: Py<PyAny>| -> LookUp {
            Arc::new(move |number| {
                attached(|py| {
                    let found: Option<Bound<'_, PyStorage>> = call(saved.bind(py), (number,))?.extract()?;
                    Ok(found.map(|storage| Arc::clone(&storage.get().0)))
                })
            })
        };
        Ok(Self(Arc::new(Files { extents, saved: saved.map(look_up), ..Files::new(storages, options(read_options)?) })))
    }
}

#[pyclass(name = "Index", module = "tfrio._native", frozen)]
pub struct PyIndex(pub Arc<Index>);

#[pymethods]
impl PyIndex {
    #[new]
    fn new(py: Python<'_>, files: &PyFiles, inflation: &str, threads: usize) -> PyResult<Self> {
        let choices =
            [("refuse", Inflation::Refuse), ("memory", Inflation::ForMemory), ("saving", Inflation::ForSaving)];
        let inflation = choose(inflation, &choices)?;
        detached(py, |host| build_index(&files.0, inflation, threads, host)).map(|index| Self(Arc::new(index)))
    }

    #[getter]
    fn starts(&self) -> &[u64] {
        self.0.starts()
    }

    #[getter]
    fn stored_bytes(&self) -> u64 {
        self.0.bytes()
    }

    #[getter]
    fn trusted(&self) -> &[bool] {
        &self.0.trusted
    }

    #[getter]
    fn damaged(&self) -> bool {
        !self.0.skipped.is_empty()
    }

    #[getter]
    fn has_compressed(&self) -> bool {
        self.0.files.places.iter().any(|places| places.is_compressed())
    }

    /// One file's index as it is saved.
    fn saved<'py>(&self, py: Python<'py>, number: usize, dali: bool) -> PyResult<Bound<'py, PyBytes>> {
        let (places, name) = (self.places(number)?, self.0.files.storages[number].name());
        let bytes = py.detach(|| if dali { places.to_dali() } else { places.to_bytes() });
        Ok(PyBytes::new(py, &bytes.map_err(|error| error.in_file(name)).or_raise(py)?))
    }

    /// Where the record of that number starts in its file.
    fn offset(&self, py: Python<'_>, number: usize, ordinal: u64) -> PyResult<u64> {
        let places = self.places(number)?;
        py.detach(|| places.find(&[ordinal])).map(|found| found[0].offset).or_raise(py)
    }
}

impl PyIndex {
    fn places(&self, number: usize) -> PyResult<&Arc<Places>> {
        self.0
            .files
            .places
            .get(number)
            .ok_or_else(|| PyValueError::new_err(format!("there is no file number {number}")))
    }
}

#[pyclass(name = "Table", module = "tfrio._native", frozen)]
pub struct PyTable(Table);

#[pymethods]
impl PyTable {
    #[new]
    fn new(index: &PyIndex) -> Self {
        Self(Table::new(&index.0))
    }

    fn read<'py>(
        &self,
        py: Python<'py>,
        ids: Vec<i64>,
        epoch: u64,
        parser: Option<&PyParser>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let Some(parser) = parser else {
            let records = detached(py, |_| self.0.read(&ids, epoch))?;
            return Ok(records.iter().map(|record| PyBytes::new(py, record.get(0).bytes()).into_any()).collect());
        };
        let parsed = detached(py, |_| self.0.parse(&ids, epoch, &parser.parser))?;
        parsed.into_iter().map(|values| parser.label.build(py, &mut values.into_iter())).collect()
    }
}
