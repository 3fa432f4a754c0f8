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

/// A file as it is stored, and its compression.
pub struct Stored(pub Opened, pub Compression);

pub fn open_stored(storage: &dyn Storage, options: &ReadOptions) -> Result<Stored> {
    Stored::of(storage.open(&Stop::default())?, options)
}

impl Stored {
    pub fn of(opened: Opened, options: &ReadOptions) -> Result<Self> {
        let (head, opened) = match opened {
            Opened::Seekable(file) if file.is_inflated() => {
                return Ok(Self(Opened::Seekable(file), Compression::Plain));
            }
            Opened::Seekable(file) => {
                (file.read_range(0..file.size().min(sniff::HEAD as u64))?, Opened::Seekable(file))
            }
            Opened::Stream(mut stream) => {
                let mut head = Vec::new();
                stream.by_ref().take(framing::HEADER as u64).read_to_end(&mut head)?;
                (head.clone(), Opened::Stream(Box::new(Cursor::new(head).chain(stream))))
            }
        };
        Ok(Self(opened, sniff::compression(&head, options.compression)?))
    }

    /// `in_order` chooses how a compressed, seekable file is read through.
    pub fn content(self, in_order: impl FnOnce(Arc<dyn ReadAt>) -> Box<dyn Read + Send>) -> Content {
        match self {
            Self(Opened::Seekable(file), Compression::Plain) => Content::Plain(file),
            Self(Opened::Stream(stream), Compression::Plain) => Content::Stream(stream),
            Self(Opened::Seekable(file), kind) => Content::Stream(Box::new(Inflater::new(in_order(file), kind))),
            Self(Opened::Stream(stream), kind) => Content::Stream(Box::new(Inflater::new(stream, kind))),
        }
    }
}

pub fn open(storage: &dyn Storage, options: &ReadOptions) -> Result<Content> {
    open_stored(storage, options).map(|stored| stored.content(InOrder::boxed))
}

/// Whether a file, inflated if need be, starts with a record's header.
pub fn starts_with_record(storage: &dyn Storage) -> Result<bool> {
    let input = match open(storage, &ReadOptions::default())? {
        Content::Plain(file) => InOrder::boxed(file),
        Content::Stream(stream) => stream,
    };
    let mut head = Vec::new();
    match input.take(framing::HEADER as u64).read_to_end(&mut head).map_err(Error::from) {
        Err(error) if error.kind != ErrorKind::DataLoss => Err(error),
        _ => Ok(framing::length(&head).is_some()),
    }
}
