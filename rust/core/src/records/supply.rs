//! Opens a file, and chooses how its chunks are made.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::files::{Access, Member};
use super::ranges::{Piece, Ranges};
use super::stream::{Stream, in_order};
use super::window::{SMALL_REMOTE_FILE, Window};
use crate::buffer::Buffer;
use crate::runtime::{Host, Lane, Task};
use crate::source::index::{bookmarked, bookmarking, trailer};
use crate::source::{Chunk, Compression, Content, Medium, Opened, ReadAt, ReadOptions, Scanner, Stored};
use crate::{Error, Result};

pub enum Supply {
    /// With the room that it has been given meanwhile, which it uses as soon as it is open.
    Opening(Task<Supply>, Arc<AtomicUsize>),
    /// All the records of a small remote file.
    Whole(Chunk),
    Plain(Ranges),
    /// A compressed file, by its index or its bookmarks.
    Inflated(Ranges, Box<Compressed>),
    Stream(Stream),
    Done,
}

pub fn shorter_than_saved() -> Error {
    Error::data_loss("the file is shorter than when the state was saved")
}

impl Supply {
    pub fn new(member: Arc<Member>, window: Window, access: Access, offset: u64) -> Self {
        window.workers.reads_pipe.fetch_or(window.medium == Medium::Pipe, Ordering::Relaxed);
        let (workers, given) = (Arc::clone(&window.workers), Arc::new(AtomicUsize::new(0)));
        let room = Arc::clone(&given);
        let task = workers.spawn(Lane::for_medium(window.medium, Lane::Stream), move || {
            let mut supply = open(&member, window, access, offset)?;
            if let room @ 1.. = room.load(Ordering::Relaxed) {
                supply.read_ahead(offset, room);
            }
            Ok(supply)
        });
        Self::Opening(task, given)
    }

    /// What starts at `offset`, or `None` to be asked again. A stream gives what lies before `offset` too.
    pub fn next(&mut self, offset: u64, host: &dyn Host) -> Result<Option<Piece>> {
        let chunk = match self {
            Self::Opening(task, _) => {
                *self = task.wait(host)?;
                return Ok(None);
            }
            Self::Whole(chunk) => Chunk { last: true, ..std::mem::take(chunk) },
            Self::Plain(ranges) => match ranges.next(offset, host)? {
                Piece::Chunk(chunk) => chunk,
                stored => return Ok(Some(stored)),
            },
            Self::Inflated(ranges, file) => match ranges.next(offset, host)? {
                Piece::Chunk(chunk) if chunk.gaps.is_empty() && chunk.last => file.check().map(|()| chunk)?,
                Piece::Chunk(chunk) if chunk.gaps.is_empty() => chunk,
                // The fault may be the index's. If it is the file's, it must be told as it would be without one.
                _ => {
                    *self = Self::Stream(file.check().map(|()| file.stream())?);
                    return Ok(None);
                }
            },
            Self::Stream(stream) => stream.next(host)?,
            Self::Done => return Ok(None),
        };
        if chunk.last {
            *self = Self::Done;
        }
        Ok(Some(Piece::Chunk(chunk)))
    }

    /// Asks for up to `room` bytes after `offset`, and tells how many it has taken, unless it is not open yet.
    pub fn read_ahead(&mut self, offset: u64, room: usize) -> Option<usize> {
        if let Self::Opening(task, given) = self {
            given.store(room, Ordering::Relaxed);
            *self = task.take_if_ok()?;
        }
        Some(match self {
            Self::Whole(chunk) => chunk.buffer.len(),
            Self::Plain(ranges) => ranges.top_up(offset, room),
            Self::Stream(stream) => stream.start(),
            Self::Opening(..) | Self::Inflated(..) | Self::Done => 0,
        })
    }
}

/// A compressed file that is entered in the middle, and so has no checksum of the whole to go by.
pub struct Compressed {
    file: Arc<dyn ReadAt>,
    compression: Compression,
    /// That of a local file when it was opened. A remote one is held to its version anyway.
    trailer: Option<Vec<u8>>,
    options: ReadOptions,
    window: Window,
}

impl Compressed {
    fn check(&self) -> Result<()> {
        match &self.trailer {
            Some(before) if *before != trailer(&*self.file, self.compression)? => {
                Err(Error::data_loss("the file was written again while it was read"))
            }
            _ => Ok(()),
        }
    }

    fn stream(&self) -> Stream {
        let stored = Stored(Opened::Seekable(Arc::clone(&self.file)), self.compression);
        Stream::new(stored.content(|file| in_order(file, &self.window)), self.options, self.window.clone())
    }
}

fn open(member: &Member, window: Window, access: Access, offset: u64) -> Result<Supply> {
    let options = ReadOptions { verify: member.options.verify && access != Access::Positions, ..member.options };
    let is_small = |file: &dyn ReadAt| window.medium == Medium::Remote && file.size() <= SMALL_REMOTE_FILE;
    let stored = match member.storage.open(&window.workers.stop)? {
        // One request, where a look at the start would make two.
        Opened::Seekable(file) if is_small(&*file) && !file.is_in_memory() => {
            let mut whole = Buffer::new(file.size() as usize)?;
            file.read_exact_at(&mut whole, 0)?;
            Stored::of(Opened::Seekable(Arc::new(whole)), &options)?
        }
        opened => Stored::of(opened, &options)?,
    };
    match stored {
        Stored(Opened::Seekable(file), Compression::Plain) => {
            let length = file.size().checked_sub(offset).ok_or_else(shorter_than_saved)?;
            if is_small(&*file) {
                let scanner = Scanner::new(Content::Plain(Arc::clone(&file)), options, offset);
                let chunk = window.meter.time(|| scanner.range(length as usize, 0, true));
                if chunk.covers.end == file.size() {
                    return Ok(Supply::Whole(chunk));
                }
            }
            if access == Access::Deferred && window.medium == Medium::Disk {
                member.file.get_or_init(|| Arc::clone(&file));
            }
            Ok(Supply::Plain(Ranges::new(file, options, window, access, offset)))
        }
        Stored(Opened::Seekable(_), _) if access == Access::Positions => Ok(Supply::Done),
        Stored(Opened::Seekable(file), compression) => {
            open_compressed(member, Compressed { file, compression, trailer: None, options, window }, offset)
        }
        _ if access == Access::Positions => Err(Error::precondition("a pipe has no random access")),
        pipe => Ok(Supply::Stream(Stream::new(pipe.content(|file| in_order(file, &window)), options, window))),
    }
}

fn open_compressed(member: &Member, own: Compressed, offset: u64) -> Result<Supply> {
    let Compressed { file, compression, options, window, .. } = &own;
    let is_local = window.medium == Medium::Disk;
    // Over a network, a stream's large reads beat the many small ones of an index.
    let divides = is_local && window.has_spare_threads;
    let indexed = if divides || offset > 0 { member.inflated(file)? } else { None };
    let content = indexed.or_else(|| divides.then(|| bookmarked(file, *compression))?);
    Ok(match content.filter(|content| offset <= content.size()) {
        Some(content) => {
            let trailer = is_local.then(|| trailer(&**file, *compression)).transpose()?;
            let (options, window) = (ReadOptions { verify: true, ..*options }, window.clone().widened());
            let ranges = Ranges::new(Arc::new(content), options, window, Access::Checked, offset);
            Supply::Inflated(ranges, Box::new(Compressed { trailer, ..own }))
        }
        None if divides => Supply::Stream(Stream::new(
            Content::Stream(bookmarking(own.file, own.compression)),
            own.options,
            own.window,
        )),
        None => Supply::Stream(own.stream()),
    })
}
