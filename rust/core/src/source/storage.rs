//! What a file must offer to be read, wherever it lies.

use std::io::Read;
use std::ops::{Deref, Range};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::buffer::Buffer;
use crate::{Error, Result};

/// Set when the reader has gone away, to end a wait on a pipe.
pub type Stop = Arc<AtomicBool>;

/// One version of a local file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    /// Its device and inode.
    pub file: (u64, u64),
    pub size: u64,
    /// The time of its last change, since 1970.
    pub changed: Duration,
}

/// A file that can be opened, perhaps many times.
pub trait Storage: Send + Sync {
    fn name(&self) -> &str;
    fn medium(&self) -> Medium;
    fn open(&self, stop: &Stop) -> Result<Opened>;

    /// The size, if that is cheap to tell without opening the file.
    fn size_hint(&self) -> Option<u64> {
        None
    }
}

/// What a read costs, which decides its size and the threads that make it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Disk,
    /// Each read is a round trip.
    Remote,
    /// A read may wait for ever.
    Pipe,
}

pub enum Opened {
    Seekable(Arc<dyn ReadAt>),
    Stream(Box<dyn Read + Send>),
}

pub trait ReadAt: Send + Sync {
    /// The size when the file was opened.
    fn size(&self) -> u64;

    /// Reads some bytes, perhaps fewer than fit.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize>;

    /// The same for up to `count` bytes, into an empty buffer that is given the size `room`.
    ///
    /// A file whose reads are long waits sizes it afterwards. Its many reads then share a few buffers, still in cache.
    fn read_into_empty(&self, buffer: &mut Buffer, room: usize, count: usize, offset: u64) -> Result<usize> {
        buffer.resize(room, 0)?;
        self.read_at(&mut buffer[..count], offset)
    }

    /// Whether these are the bytes that a compressed file inflates to, of which even a few cost much to read.
    fn is_inflated(&self) -> bool {
        false
    }

    fn is_in_memory(&self) -> bool {
        false
    }

    /// As it was when the file was opened, if that is a local one.
    fn stamp(&self) -> Option<Stamp> {
        None
    }

    /// A hint that these bytes will soon be read.
    fn will_need(&self, _offset: u64, _length: u64) {}

    /// A hint that no earlier bytes will be.
    fn forget_before(&self, _offset: u64) {}

    /// Reads at least one byte of a range that lies within [`ReadAt::size`].
    fn read_some_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        self.at_least_one(self.read_at(buffer, offset)?, offset)
    }

    /// Fails if a read at `offset`, which lies within the size, gave a `count` of 0.
    fn at_least_one(&self, count: usize, offset: u64) -> Result<usize> {
        match count {
            0 => Err(Error::data_loss(format!(
                "the file shrank while it was read: it had {} bytes, and now has none at {offset}",
                self.size()
            ))),
            count => Ok(count),
        }
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        let mut filled = 0;
        while filled < buffer.len() {
            filled += self.read_some_at(&mut buffer[filled..], offset + filled as u64)?;
        }
        Ok(())
    }

    fn read_range(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.read_exact_at(&mut bytes, range.start).map(|()| bytes)
    }
}

/// Reads a seekable file, or a range of it, from start to end.
pub struct InOrder {
    file: Arc<dyn ReadAt>,
    rest: Range<u64>,
}

impl InOrder {
    pub fn boxed(file: Arc<dyn ReadAt>) -> Box<dyn Read + Send> {
        Box::new(Self { rest: 0..file.size(), file })
    }

    pub fn within(file: Arc<dyn ReadAt>, range: Range<u64>) -> Self {
        Self { file, rest: range }
    }
}

impl Read for InOrder {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let wanted = (self.rest.end - self.rest.start).min(buffer.len() as u64) as usize;
        let count = if wanted == 0 { 0 } else { self.file.read_some_at(&mut buffer[..wanted], self.rest.start)? };
        self.rest.start += count as u64;
        Ok(count)
    }
}

/// A file in memory.
pub struct Memory(pub Arc<Vec<u8>>);

impl Storage for Memory {
    fn name(&self) -> &str {
        "memory"
    }

    fn medium(&self) -> Medium {
        Medium::Disk
    }

    fn open(&self, _: &Stop) -> Result<Opened> {
        Ok(Opened::Seekable(self.0.clone()))
    }
}

impl<T: Deref<Target = [u8]> + Send + Sync> ReadAt for T {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        Ok(self.get(offset as usize..).unwrap_or_default().read(buffer)?)
    }

    fn is_in_memory(&self) -> bool {
        true
    }
}
