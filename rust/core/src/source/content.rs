//! Opens a file, and inflates it if need be.

use std::io::{Cursor, Read};
use std::sync::Arc;

use super::inflate::Inflater;
use super::options::{Compression, ReadOptions};
use super::sniff;
use super::storage::{InOrder, Opened, ReadAt, Stop, Storage};
use crate::{Error, ErrorKind, Result, framing};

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
        _ => Box::new(Inflater::new(input, compression)),
    })
}
