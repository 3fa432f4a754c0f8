//! Files that Python reads for the core: URLs, file objects and pipes.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use tfrio_core::buffer::Buffer;
use tfrio_core::padded::PAD;
use tfrio_core::source::{Medium, Opened, ReadAt, Stop, Storage};
use tfrio_core::{Error, ErrorKind, Result};

use crate::errors::OrRaise;
use crate::interpreter::{attached, call};

/// The bytes of a reply, gathered as they arrive in a buffer that the core then takes over.
#[pyclass(name = "Body", module = "tfrio._native")]
pub struct PyBody(Buffer);

#[pymethods]
impl PyBody {
    #[new]
    fn new(py: Python<'_>, expected: usize) -> PyResult<Self> {
        let mut buffer = Buffer::new(expected.saturating_add(PAD)).or_raise(py)?;
        buffer.resize(0, 0).map(|()| Self(buffer)).or_raise(py)
    }

    fn append(&mut self, py: Python<'_>, piece: &[u8]) -> PyResult<()> {
        let end = self.0.len();
        self.0.resize(end + piece.len(), end).map(|()| self.0[end..].copy_from_slice(piece)).or_raise(py)
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __bytes__(&self) -> &[u8] {
        &self.0
    }
}

/// What Python has read.
enum Reply<'a> {
    Lent(&'a [u8]),
    Given(Buffer),
}

impl<'a> Reply<'a> {
    fn of(reply: &'a Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(match reply.cast::<PyBody>() {
            Ok(body) => Self::Given(std::mem::take(&mut body.try_borrow_mut()?.0)),
            Err(_) => Self::Lent(reply.cast::<PyBytes>()?.as_bytes()),
        })
    }

    fn into_file(self) -> Arc<dyn ReadAt> {
        match self {
            Self::Lent(bytes) => Arc::new(bytes.to_vec()),
            Self::Given(buffer) => Arc::new(buffer),
        }
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Lent(bytes) => bytes,
            Self::Given(buffer) => buffer,
        }
    }
}

pub struct Hosted {
    pub open: Py<PyAny>,
    pub name: String,
    pub size: Option<u64>,
    pub medium: Medium,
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
        attached(|py| {
            let opened = call(self.open.bind(py), ())?;
            if !opened.is_instance_of::<PyTuple>() {
                return Ok(Opened::Seekable(Reply::of(&opened)?.into_file()));
            }
            Ok(match opened.extract()? {
                (Some(size), read) => Opened::Seekable(Arc::new(HostedFile { read, size })),
                (None, read) => Opened::Stream(Box::new(HostedPipe { read, stop: stop.clone() })),
            })
        })
    }
}

/// Calls `read` for `count` bytes, and hands its reply to `take`.
fn read_with(
    read: &Py<PyAny>,
    offset: u64,
    count: usize,
    take: impl FnOnce(Reply<'_>) -> Result<usize> + Send,
) -> Result<Option<usize>> {
    attached(|py| {
        let reply = call(read.bind(py), (offset, count))?;
        if reply.is_none() {
            return Ok(None);
        }
        match Reply::of(&reply)? {
            reply if reply.bytes().len() > count => {
                Err(PyValueError::new_err("a read gave more bytes than were asked for"))
            }
            // A large range takes a millisecond to copy, which other connections can use.
            reply if reply.bytes().len() > 1 << 20 => Ok(Some(py.detach(|| take(reply)))),
            reply => Ok(Some(take(reply))),
        }
    })?
    .transpose()
}

fn read_into(read: &Py<PyAny>, buffer: &mut [u8], offset: u64) -> Result<Option<usize>> {
    read_with(read, offset, buffer.len(), |reply| reply.bytes().read_at(buffer, 0))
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
        let take = |reply: Reply<'_>| match reply {
            Reply::Lent(bytes) => bytes.read_into_empty(buffer, room, count, 0),
            Reply::Given(body) => {
                let len = body.len();
                *buffer = body;
                buffer.resize(room, len).map(|()| len)
            }
        };
        Ok(read_with(&self.read, offset, count, take)?.unwrap_or(0))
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
