//! The content of a compressed file, read by position as if it were a plain one.

use std::io::Read;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::cache;
use crate::buffer::Buffer;
use crate::process::lock;
use crate::source::inflate::Inflater;
use crate::source::storage::ReadAt;
use crate::{Error, Result};

/// What lies between two points is inflated in pieces of this size. That is one piece, unless a block is huge.
pub(super) const PIECE: u64 = 2 << 20;

pub(super) type Reader = Inflater<Box<dyn Read + Send>>;

pub struct Inflated {
    /// Where in the content each point is, and then its size.
    bounds: Vec<u64>,
    /// Gives a reader from the point of this number to the next.
    enter: Box<dyn Fn(usize) -> Result<Reader> + Send + Sync>,
    /// Tells its pieces in the cache from those of other files.
    name: u64,
    /// The reader that last made a piece of a huge block, and the offset that it stands at.
    resting: Mutex<Option<(u64, Reader)>>,
}

impl Inflated {
    pub(super) fn new(bounds: Vec<u64>, enter: impl Fn(usize) -> Result<Reader> + Send + Sync + 'static) -> Self {
        static NAMES: AtomicU64 = AtomicU64::new(0);
        Self { bounds, enter: Box::new(enter), name: NAMES.fetch_add(1, Ordering::Relaxed), resting: Mutex::default() }
    }

    /// Whether its points are close enough for threads to share the work.
    pub fn is_divisible(&self) -> bool {
        (0..self.bounds.len() - 1).map(|number| self.span(number)).all(|span| span.end <= span.start + 8 * PIECE)
    }

    /// The content from this point to the next.
    fn span(&self, number: usize) -> Range<u64> {
        self.bounds[number]..self.bounds[number + 1].min(self.size())
    }

    fn point_before(&self, offset: u64) -> usize {
        self.bounds[..self.bounds.len() - 1].partition_point(|&start| start <= offset) - 1
    }

    /// The piece that holds `offset`, and where that starts.
    fn piece(&self, offset: u64) -> Result<(u64, Arc<Buffer>)> {
        let number = self.point_before(offset);
        let span = self.span(number);
        let (start, length) =
            (offset - (offset - span.start) % PIECE, |start: u64| PIECE.min(span.end - start) as usize);
        let inflate = |reader: &mut Reader, start: u64| {
            let mut piece = Buffer::new(length(start))?;
            reader.read_exact(&mut piece).map_err(|error| match error.kind() {
                std::io::ErrorKind::UnexpectedEof => Error::data_loss("the file holds less than its index says"),
                _ => error.into(),
            })?;
            Ok(piece)
        };
        let cached = |start: u64, make: &mut dyn FnMut() -> Result<Buffer>| {
            cache::piece((self.name, start), length(start), make)
        };
        if span.end - span.start <= PIECE {
            return Ok((start, cached(start, &mut || inflate(&mut (self.enter)(number)?, start))?));
        }
        // Pieces that follow no point are made in turn, by one reader, and those on the way are kept too.
        let mut resting = if span.end - span.start > 8 * PIECE { Some(lock(&self.resting)) } else { None };
        let piece = cached(start, &mut || {
            let known = resting.as_mut().and_then(|it| it.take()).filter(|(at, _)| (span.start..=start).contains(at));
            let (at, mut reader) = known.map_or_else(|| (self.enter)(number).map(|it| (span.start, it)), Ok)?;
            for earlier in (at..start).step_by(PIECE as usize) {
                let mut piece = inflate(&mut reader, earlier)?;
                if resting.is_some() {
                    cached(earlier, &mut || Ok(std::mem::take(&mut piece)))?;
                }
            }
            let piece = inflate(&mut reader, start)?;
            if let Some(resting) = resting.as_mut().filter(|_| start + PIECE < span.end) {
                **resting = Some((start + PIECE, reader));
            }
            Ok(piece)
        })?;
        Ok((start, piece))
    }
}

impl ReadAt for Inflated {
    fn size(&self) -> u64 {
        self.bounds[self.bounds.len() - 1]
    }

    fn is_inflated(&self) -> bool {
        true
    }

    fn forget_before(&self, offset: u64) {
        cache::forget(self.name, offset);
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        if offset >= self.size() {
            return Ok(0);
        }
        // The reader of the range before may be making the first piece. Going backwards leaves it the time.
        let (first, last) = (self.point_before(offset), self.point_before(offset + buffer.len().max(1) as u64 - 1));
        for span in (first + 1..=last.min(first + 3)).rev().map(|number| self.span(number)) {
            if (1..=PIECE).contains(&span.end.saturating_sub(span.start)) {
                let _ = self.piece(span.start); // a fault shows when its turn comes
            }
        }
        let (start, piece) = self.piece(offset)?;
        Ok((&piece[(offset - start) as usize..]).read(buffer)?)
    }
}

impl Drop for Inflated {
    fn drop(&mut self) {
        cache::forget(self.name, u64::MAX);
    }
}
