//! Where records come from: storage, compression, and the scan that cuts bytes into checked frames.

mod inflate;
mod local;
mod scan;
mod sniff;

use std::io::{Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use local::Local;
pub use scan::{Chunk, Frame, Gap, Scanner};
use serde::Deserialize;
pub use sniff::{HEAD, compression};

use crate::{Error, ErrorKind, Result, framing};

/// Set when the reader has gone away, to end a wait on a pipe.
pub type Stop = Arc<AtomicBool>;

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

    /// A hint that these bytes will soon be read.
    fn will_need(&self, _offset: u64, _length: u64) {}

    /// Reads at least one byte of a range that lies within [`ReadAt::size`].
    fn read_some_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        match self.read_at(buffer, offset)? {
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Compression {
    #[serde(rename = "")]
    Plain,
    #[serde(rename = "GZIP")]
    Gzip,
    #[serde(rename = "ZLIB")]
    Zlib,
}

impl Compression {
    /// As an argument spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::Gzip => "GZIP",
            Self::Zlib => "ZLIB",
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct ReadOptions {
    /// What the caller says that the files are. Their content decides; a disagreement is an error.
    pub compression: Option<Compression>,
    /// Whether to check the data's checksum. The length's is always checked.
    pub verify: bool,
    /// Whether to go on after damage.
    pub skip: bool,
    pub max_record_bytes: u64,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { compression: None, verify: true, skip: false, max_record_bytes: 1 << 31 }
    }
}

/// The uncompressed bytes of a file.
pub enum Content {
    Plain(Arc<dyn ReadAt>),
    Stream(Box<dyn Read + Send>),
}

/// Opens a file and tells its compression. `in_order` chooses how a compressed, seekable file is read through.
pub fn open(
    storage: &dyn Storage,
    options: &ReadOptions,
    stop: &Stop,
    in_order: impl FnOnce(Arc<dyn ReadAt>) -> Box<dyn Read + Send>,
) -> Result<Content> {
    let (compression, stream): (_, Box<dyn Read + Send>) = match storage.open(stop)? {
        Opened::Seekable(file) => {
            let mut head = vec![0; file.size().min(sniff::HEAD as u64) as usize];
            file.read_exact_at(&mut head, 0)?;
            match sniff::compression(&head, options.compression)? {
                Compression::Plain => return Ok(Content::Plain(file)),
                compression => (compression, in_order(file)),
            }
        }
        Opened::Stream(mut stream) => {
            let mut head = Vec::new();
            stream.by_ref().take(framing::HEADER as u64).read_to_end(&mut head)?;
            (sniff::compression(&head, options.compression)?, Box::new(Cursor::new(head).chain(stream)))
        }
    };
    Ok(self::stream(stream, compression))
}

/// Whether a file, inflated if need be, starts with a record's header.
pub fn starts_with_record(storage: &dyn Storage) -> Result<bool> {
    let input = match open(storage, &ReadOptions::default(), &Stop::default(), InOrder::boxed)? {
        Content::Plain(file) => InOrder::boxed(file),
        Content::Stream(stream) => stream,
    };
    let mut head = Vec::new();
    match input.take(framing::HEADER as u64).read_to_end(&mut head).map_err(Error::from) {
        Err(error) if error.kind != ErrorKind::DataLoss => Err(error),
        _ => Ok(framing::length(&head).is_some()),
    }
}

/// The uncompressed bytes of a stream.
pub fn stream(input: Box<dyn Read + Send>, compression: Compression) -> Content {
    Content::Stream(match compression {
        Compression::Plain => input,
        _ => Box::new(inflate::Inflater::new(input, compression)),
    })
}

/// Reads a seekable file from its start.
pub struct InOrder {
    file: Arc<dyn ReadAt>,
    offset: u64,
}

impl InOrder {
    pub fn boxed(file: Arc<dyn ReadAt>) -> Box<dyn Read + Send> {
        Box::new(Self { file, offset: 0 })
    }
}

impl Read for InOrder {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let wanted = (self.file.size() - self.offset).min(buffer.len() as u64) as usize;
        let count = if wanted == 0 { 0 } else { self.file.read_some_at(&mut buffer[..wanted], self.offset)? };
        self.offset += count as u64;
        Ok(count)
    }
}

/// A file in memory.
impl ReadAt for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        Ok(self.get(offset as usize..).unwrap_or_default().read(buffer)?)
    }
}
