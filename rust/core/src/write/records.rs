//! One file of records: its buffer, its compression and its index.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek};

use super::append;
use super::deflate::{BLOCK, Compression, Deflater};
use super::index::Index;
use super::local::{LocalFile, local_files};
use super::sink::{IndexPlace, Naming, Opener, Sink};
use crate::framing::{self, OVERHEAD};
use crate::process::usable_cores;
use crate::source::index::Packed;
use crate::{Error, Result};

const PLAIN_BUFFER: usize = 256 << 10;
/// What the buffers of a set of shards may hold together, as far as the smallest useful buffer allows.
const BUFFER_BUDGET: usize = 64 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Format {
    pub compression: Option<Compression>,
    /// Where an index is written too, if one is.
    pub index: Option<IndexPlace>,
}

pub struct RecordFile {
    name: String,
    sink: Box<dyn Sink>,
    deflater: Option<Deflater>,
    index: Option<Index>,
    buffer: Vec<u8>,
    /// A power of two for a plain file, and a whole number of blocks for a compressed one.
    limit: usize,
    /// Whether this continues a file that has records.
    continues: bool,
}

impl RecordFile {
    /// Starts one of `peers` files that are written at the same time.
    pub fn create(open: &mut Opener, name: &OsStr, naming: Naming, format: Format, peers: usize) -> Result<Self> {
        let located = |error: Error| error.in_file(&name.to_string_lossy());
        let mut sink = open(name, naming).map_err(located)?;
        let index = format.index.map(|place| Index::open(open, place, name, naming)).transpose();
        let index = index.map_err(located).inspect_err(|_| drop(sink.abandon(false)))?;
        Ok(Self::new(name, sink, index, format, peers))
    }

    pub fn append(name: &OsStr, format: Format, sync: bool) -> Result<Self> {
        let mut index = None;
        let mut resume = || -> Result<_> {
            let mut file = LocalFile::lock_for_append(name)?;
            index = format
                .index
                .map(|place| Index::open(&mut local_files(sync), place, name, Naming::Final))
                .transpose()?;
            let container = format.compression.map(|compression| compression.container);
            let (count, packed) = append::check(&file, container, index.as_mut().map(|index| &mut index.frames))?;
            // TensorFlow stops at an empty gzip member, so a stream without records is replaced, not continued.
            let (position, mut empty_stream) = (if count > 0 { file.metadata()?.len() } else { 0 }, Vec::new());
            if count == 0 {
                file.rewind()?;
                file.read_to_end(&mut empty_stream)?;
            }
            let mut sink = LocalFile::resume(file, name, position, empty_stream, sync)?;
            sink.remove_index()?;
            Ok((sink, count > 0, packed.filter(|_| count > 0)))
        };
        match resume() {
            Ok((sink, continues, packed)) => {
                let mut file = Self { continues, ..Self::new(name, Box::new(sink), index, format, 1) };
                if let (Some(deflater), Some(packed), Some(index)) = (&mut file.deflater, packed, &file.index) {
                    deflater.note_points_after(packed, index.frames.bytes());
                }
                Ok(file)
            }
            Err(error) => {
                index.and_then(|mut index| index.sink.abandon(false));
                Err(error.in_file(&name.to_string_lossy()))
            }
        }
    }

    fn new(name: &OsStr, sink: Box<dyn Sink>, index: Option<Index>, format: Format, peers: usize) -> Self {
        let share = BUFFER_BUDGET / peers;
        let (deflater, limit) = match format.compression {
            None => (None, 1 << share.clamp(8 << 10, PLAIN_BUFFER).ilog2()),
            Some(settings) => {
                let cores = usable_cores();
                let mut deflater = Deflater::new(settings, cores);
                if index.is_some() {
                    deflater.note_points_after(Packed::new(settings.container.into()), 0);
                }
                (Some(deflater), (share / BLOCK).clamp(1, 8 * cores) * BLOCK)
            }
        };
        let name = name.to_string_lossy().into_owned();
        Self { name, sink, deflater, index, buffer: Vec::new(), limit, continues: false }
    }

    /// Whether this many bytes of frames would only be buffered.
    pub fn has_room(&self, size: usize) -> bool {
        self.buffer.len() + size < self.limit
    }

    pub fn write_record(&mut self, data: &[u8]) -> Result<()> {
        self.located(|file| {
            file.push(&[&framing::header(data.len() as u64), data, &framing::footer(data)])?;
            file.index.iter_mut().for_each(|index| index.frames.push((data.len() + OVERHEAD) as u64));
            Ok(())
        })
    }

    pub fn write_frames(&mut self, bytes: &[u8]) -> Result<()> {
        self.located(|file| {
            file.push(&[bytes])?;
            if let Some(index) = &mut file.index {
                frames(bytes).for_each(|frame| index.frames.push(frame.len() as u64));
            }
            Ok(())
        })
    }

    pub fn flush(&mut self) -> Result<()> {
        self.located(|file| {
            let ending = file.drain_to_end()?;
            file.sink.checkpoint(&ending)
        })
    }

    pub fn seal(&mut self) -> Result<()> {
        self.located(|file| {
            let ending = file.drain_to_end()?;
            if !ending.is_empty() {
                file.sink.write(&ending)?;
            }
            file.buffer = Vec::new();
            file.sink.seal()?;
            // Last, since an index that is older than its file is not trusted.
            let packed = file.deflater.take().and_then(Deflater::into_packed);
            file.index.as_mut().map_or(Ok(()), |index| index.seal(packed))
        })
    }

    pub fn aim(&mut self, name: &OsStr) -> Result<()> {
        self.name = name.to_string_lossy().into_owned();
        self.located(|file| {
            file.sink.aim(name)?;
            file.index.as_mut().map_or(Ok(()), |index| index.sink.aim(&index.place.of(name)))
        })
    }

    pub fn withdraw(&mut self) -> Result<()> {
        self.located(|file| file.sink.withdraw())
    }

    /// In this order, no index ever stands beside another file's data.
    pub fn publish(&mut self) -> Result<()> {
        self.located(|file| {
            file.sink.remove_index()?;
            file.sink.publish()?;
            file.index.as_mut().map_or(Ok(()), |index| index.sink.publish())
        })
    }

    /// With `drain`, buffered records join the partial data first. After a failed write they must not.
    pub fn abandon(&mut self, drain: bool) -> Option<OsString> {
        if drain && !self.buffer.is_empty() {
            let _ = self.drain();
        }
        self.index.take().and_then(|mut index| index.sink.abandon(false));
        self.sink.abandon(true)
    }

    fn located(&mut self, action: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        action(self).map_err(|error| error.in_file(&self.name))
    }

    /// `parts` make up whole frames.
    fn push(&mut self, parts: &[&[u8]]) -> Result<()> {
        if self.deflater.is_none() && !self.sink.is_hidden() {
            return self.push_whole(parts);
        }
        parts.iter().try_for_each(|part| self.push_in_blocks(part))
    }

    /// Ends each write where a record does, for a file that may be read as it grows.
    fn push_whole(&mut self, parts: &[&[u8]]) -> Result<()> {
        let size = parts.iter().map(|part| part.len()).sum();
        if !self.has_room(size) {
            self.drain()?;
        }
        if !self.has_room(size) {
            return parts.iter().try_for_each(|part| self.sink.write(part));
        }
        parts.iter().for_each(|part| self.buffer.extend_from_slice(part));
        Ok(())
    }

    /// Passes on only full buffers. The system caches such aligned writes in large pages, which is faster.
    fn push_in_blocks(&mut self, mut bytes: &[u8]) -> Result<()> {
        while let Some((head, rest)) = bytes.split_at_checked(self.limit - self.buffer.len()) {
            self.buffer.extend_from_slice(head);
            self.drain()?;
            bytes = rest;
            if self.deflater.is_none() && bytes.len() >= self.limit {
                let blocks;
                (blocks, bytes) = bytes.split_at(bytes.len() / self.limit * self.limit);
                self.sink.write(blocks)?;
            }
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn drain(&mut self) -> Result<()> {
        match &mut self.deflater {
            // Nothing is added to a continued file until there are records: an empty member would hide later ones.
            Some(deflater) if !self.buffer.is_empty() || !(deflater.is_started() || self.continues) => {
                self.sink.write(&deflater.compress(&self.buffer)?)?;
            }
            None if !self.buffer.is_empty() => self.sink.write(&self.buffer)?,
            _ => {}
        }
        self.buffer.clear();
        Ok(())
    }

    /// Returns what the file then lacks to be whole.
    fn drain_to_end(&mut self) -> Result<Vec<u8>> {
        self.drain()?;
        Ok(self.deflater.as_ref().filter(|deflater| deflater.is_started()).map(Deflater::ending).unwrap_or_default())
    }
}

/// Splits frames that were made here, and so need no check.
pub fn frames(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = framing::claimed_length(bytes.first_chunk()?) as usize;
        bytes.split_off(..length + OVERHEAD)
    })
}
