//! The core's writer, made safe to share between threads and to inherit through `fork`.

use std::ffi::OsString;

use pyo3::prelude::*;
use tfrio_core::process::Process;
use tfrio_core::write::{Compression, Container, Format, IndexPlace, Split, Writer, local_files};
use tfrio_core::{Error, Result};

use super::warned::Warned;
use super::{gather, host};
use crate::errors::{OrRaise, to_python};
use crate::exclusive::Exclusive;

/// `tfrio._write.options.Deflate`, whose ranges have been checked.
#[derive(FromPyObject)]
struct Deflate {
    gzip: bool,
    level: u8,
    window_bits: u8,
    mem_level: u8,
    strategy: u8,
    independent_blocks: bool,
}

impl From<Deflate> for Compression {
    fn from(Deflate { gzip, level, window_bits, mem_level, strategy, independent_blocks }: Deflate) -> Self {
        let container = if gzip { Container::Gzip } else { Container::Zlib };
        Self { container, level, window_bits, mem_level, strategy, independent_blocks }
    }
}

#[pyclass(name = "Writer", module = "tfrio._native", frozen)]
pub struct PyWriter {
    name: String,
    /// `None` only while this is dropped.
    writer: Option<Exclusive<Writer>>,
    process: Process,
    warned: Warned,
}

#[pymethods]
impl PyWriter {
    #[new]
    #[pyo3(signature = (
        name, deflate, opener, *, index, sync, append=false, num_shards=None, max_shard_bytes=None, ending=None
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        py: Python<'_>,
        name: OsString,
        deflate: Option<Deflate>,
        opener: Option<Py<PyAny>>,
        index: Option<&str>,
        sync: bool,
        append: bool,
        num_shards: Option<usize>,
        max_shard_bytes: Option<u64>,
        ending: Option<OsString>,
    ) -> PyResult<Self> {
        let index = index.map(|format| if format == "dali" { IndexPlace::Dali } else { IndexPlace::Hidden });
        let format = Format { compression: deflate.map(Compression::from), index };
        let open = opener.map_or_else(|| local_files(sync), host::opener);
        let writer = py.detach(|| match num_shards.map(Split::RoundRobin).or(max_shard_bytes.map(Split::Size)) {
            Some(split) => Writer::sharded(open, &name, &ending.unwrap_or_default(), format, split),
            None if append => Writer::append(&name, format, sync),
            None => Writer::create(open, &name, format),
        });
        Ok(Self {
            name: name.to_string_lossy().into_owned(),
            writer: Some(Exclusive::new(writer.or_raise(py)?)),
            process: Process::current(),
            warned: Warned::new(),
        })
    }

    fn write(&self, record: &Bound<'_, PyAny>) -> PyResult<()> {
        match gather::text_of(record)? {
            Some(bytes) => self.put(record.py(), bytes),
            None => self.put(record.py(), &gather::bytes_of(&gather::convert("as_record", record)?)?),
        }
    }

    fn write_records(&self, records: &Bound<'_, PyAny>) -> PyResult<()> {
        records.try_iter()?.try_for_each(|record| {
            records.py().check_signals()?;
            self.write(&record?)
        })
    }

    fn write_example(&self, features: &Bound<'_, PyAny>, sequences: &Bound<'_, PyAny>) -> PyResult<()> {
        self.put(features.py(), &gather::example(features, sequences, &self.warned)?)
    }

    fn write_batch(&self, columns: &Bound<'_, PyAny>) -> PyResult<()> {
        let py = columns.py();
        gather::with_batch(columns, &self.warned, |batch| self.with(py, |it| py.detach(|| it.write_batch(batch))))
    }

    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |writer| py.detach(|| writer.flush()))
    }

    /// Returns the number of files.
    fn close(&self, py: Python<'_>) -> PyResult<usize> {
        self.with(py, |writer| py.detach(|| writer.close().map(|()| writer.file_count())))
    }

    /// Closes without publishing, and says where the partial data is, unless an earlier error has said so.
    fn abandon(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.with(py, |writer| {
            let was_open = writer.is_open();
            py.detach(|| writer.abandon());
            Ok(partial_note(writer).filter(|_| was_open))
        })
    }

    #[getter]
    fn is_open(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(!self.is_inherited() && self.with(py, |writer| Ok(writer.is_open()))?)
    }

    #[getter]
    fn is_inherited(&self) -> bool {
        !self.process.is_current()
    }
}

impl PyWriter {
    fn put(&self, py: Python<'_>, record: &[u8]) -> PyResult<()> {
        // Giving up the GIL costs more than copying a small record into the buffer.
        self.with(py, |it| if it.has_room(record.len()) { it.write(record) } else { py.detach(|| it.write(record)) })
    }

    fn with<T>(&self, py: Python<'_>, action: impl FnOnce(&mut Writer) -> Result<T>) -> PyResult<T> {
        let refuse = |reason| Err(Error::precondition(reason).in_file(&self.name)).or_raise(py);
        let Some(shared) = self.writer.as_ref().filter(|_| !self.is_inherited()) else {
            return refuse("this writer belongs to the parent process; open one in each process, each to its own file");
        };
        let Some(mut writer) = shared.hold(py) else {
            return refuse("the writer was called from within one of its own calls");
        };
        if shared.is_poisoned() {
            return refuse("an earlier call broke this writer");
        }
        let result = action(&mut writer).map_err(|error| (error, partial_note(&writer)));
        drop(writer);
        result.map_err(|(error, note)| {
            let exception = to_python(py, &error);
            if let Some(note) = note {
                let _ = exception.value(py).call_method1("add_note", (note,));
            }
            exception
        })
    }
}

impl Drop for PyWriter {
    fn drop(&mut self) {
        let writer = self.writer.take();
        if self.is_inherited() {
            // Dropping a Python file would flush the parent's data, and a thread of the parent may have been writing.
            std::mem::forget(writer);
        } else if let Some(mut writer) = writer {
            writer.get_mut().abandon();
        }
    }
}

fn partial_note(writer: &Writer) -> Option<String> {
    let (first, others) = writer.partial_files().split_first()?;
    let others = if others.is_empty() { String::new() } else { format!(" and {} more like it", others.len()) };
    Some(format!("The partial data was not published. It is in {}{others}.", first.display()))
}
