//! Files, their indexes, and random access to them.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfrio_core::pipeline::build_index;
use tfrio_core::records::{Extent, Files, Index, Inflation, LookUp, Table};
use tfrio_core::source::index::Places;
use tfrio_core::source::{self, Local, Medium, Memory, Storage};

use crate::errors::OrRaise;
use crate::hosted::Hosted;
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

    /// `open()` gives a size and `read(offset, count)`, or all the content. A pipe's size is `None`, and its `read` may
    /// give `None` for "nothing yet". `size` is what the file had when it was last seen.
    #[staticmethod]
    #[pyo3(signature = (open, name, pipe, size=None))]
    fn hosted(open: Py<PyAny>, name: String, pipe: bool, size: Option<u64>) -> Self {
        Self(Arc::new(Hosted { open, name, size, medium: if pipe { Medium::Pipe } else { Medium::Remote } }))
    }

    fn starts_with_record(&self, py: Python<'_>) -> PyResult<bool> {
        detached(py, |_| source::starts_with_record(&*self.0).map_err(|error| error.in_file(self.0.name())))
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
