//! The content of a compressed file, read by position as if it were a plain one.

use std::io::{Cursor, Read};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::cache;
use super::places::{Places, damaged_index};
use crate::buffer::Buffer;
use crate::checksum::crc32c;
use crate::process::lock;
use crate::source::inflate::{Fast, Inflater, Point, WINDOW};
use crate::source::storage::{InOrder, Medium, Opened, ReadAt, Stop, Storage};
use crate::{Error, Result};

/// What lies between two points is inflated in pieces of this size. That is one piece, unless a block is huge.
const PIECE: u64 = 2 << 20;
const LARGEST_READ: u64 = 4 << 20;

/// A compressed file and its index, which open as [`Inflated`].
pub struct Inflating {
    pub storage: Arc<dyn Storage>,
    pub places: Arc<Places>,
}

impl Storage for Inflating {
    fn name(&self) -> &str {
        self.storage.name()
    }

    fn medium(&self) -> Medium {
        self.storage.medium()
    }

    fn open(&self, stop: &Stop) -> Result<Opened> {
        match self.storage.open(stop)? {
            Opened::Seekable(file) if file.size() == self.places.footer.file_size => {
                Ok(Opened::Seekable(Arc::new(Inflated::new(file, Arc::clone(&self.places))?)))
            }
            _ => Err(Error::data_loss("the file has changed since its index was made")),
        }
    }
}

type Reader = Inflater<Box<dyn Read + Send>>;

pub struct Inflated {
    file: Arc<dyn ReadAt>,
    places: Arc<Places>,
    points: Vec<Point>,
    /// Tells its pieces in the cache from those of other files.
    name: u64,
    /// The reader that last made a piece of a huge block, and the offset that it stands at.
    resting: Mutex<Option<(u64, Reader)>>,
}

impl Inflated {
    pub fn new(file: Arc<dyn ReadAt>, places: Arc<Places>) -> Result<Self> {
        static NAMES: AtomicU64 = AtomicU64::new(0);
        let bytes = places.read(places.footer.points_at())?;
        let points: Vec<Point> = bytemuck::pod_collect_to_vec(&bytes);
        let rise = |a: &Point, b: &Point| a.offset < b.offset && a.bit < b.bit && a.window_end < b.window_end;
        let is_sound = crc32c(&bytes) == places.footer.points_checksum
            && points.is_sorted_by(rise)
            && points.first().map_or(places.bytes() == 0, |first| first.offset == 0)
            && points
                .last()
                .is_none_or(|last| last.window_end == places.footer.window_bytes && last.bit / 8 < file.size());
        if !is_sound {
            return Err(damaged_index());
        }
        Ok(Self { file, places, points, name: NAMES.fetch_add(1, Ordering::Relaxed), resting: Mutex::default() })
    }

    /// Whether its points are close enough for threads to share the work.
    pub fn is_divisible(&self) -> bool {
        (0..self.points.len()).map(|number| self.span(number)).all(|span| span.end <= span.start + 8 * PIECE)
    }

    /// The content from this point to the next.
    fn span(&self, number: usize) -> Range<u64> {
        let next = self.points.get(number + 1).map_or(u64::MAX, |next| next.offset);
        self.points[number].offset..next.min(self.size())
    }

    /// Whether the file starts with the content that the windows were cut from, and ends where the index does.
    pub(super) fn ends_fit(&self) -> Result<bool> {
        let Some(last) = self.points.len().checked_sub(1) else { return Ok(false) };
        if let Some(second) = self.points.get(1) {
            let window = self.window(1)?;
            if self.read_range(second.offset.saturating_sub(window.len() as u64)..second.offset)? != window {
                return Ok(false);
            }
        }
        let rest = std::io::copy(&mut self.reader(last)?, &mut std::io::sink())?;
        Ok(self.points[last].offset + rest == self.size())
    }

    fn window(&self, number: usize) -> Result<Vec<u8>> {
        let start = number.checked_sub(1).map_or(0, |before| self.points[before].window_end);
        let window = self.places.read(start..self.points[number].window_end)?;
        sirocco::decompress(sirocco::Format::Zlib, &window, WINDOW).map_err(|_| damaged_index())
    }

    fn reader(&self, number: usize) -> Result<Reader> {
        let (point, next, window) = (self.points[number], self.points.get(number + 1), self.window(number)?);
        let (start, end) = (point.bit / 8, next.map_or(self.file.size(), |next| next.bit / 8 + 1));
        let mut head = self.file.read_range(start..end.min(start + LARGEST_READ))?;
        let (codec, first) = Fast::resumed(self.places.footer.compression(), &window, head[0], point.bit as u32 % 8)?;
        head[0] = first;
        let rest = InOrder::within(Arc::clone(&self.file), start + head.len() as u64..end);
        let length = head.len();
        Ok(Inflater::with(Box::new(Cursor::new(head).chain(rest)), length, codec))
    }

    /// The piece that holds `offset`, and where that starts.
    fn piece(&self, offset: u64) -> Result<(u64, Arc<Buffer>)> {
        let number = self.points.partition_point(|point| point.offset <= offset) - 1;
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
            return Ok((start, cached(start, &mut || inflate(&mut self.reader(number)?, start))?));
        }
        // Pieces that follow no point are made in turn, by one reader, and those on the way are kept too.
        let mut resting = if span.end - span.start > 8 * PIECE { Some(lock(&self.resting)) } else { None };
        let piece = cached(start, &mut || {
            let known = resting.as_mut().and_then(|it| it.take()).filter(|(at, _)| (span.start..=start).contains(at));
            let (at, mut reader) = known.map_or_else(|| self.reader(number).map(|it| (span.start, it)), Ok)?;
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
        self.places.bytes()
    }

    fn is_inflated(&self) -> bool {
        true
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        if offset >= self.size() {
            return Ok(0);
        }
        let (start, piece) = self.piece(offset)?;
        Ok((&piece[(offset - start) as usize..]).read(buffer)?)
    }
}

impl Drop for Inflated {
    fn drop(&mut self) {
        cache::forget(self.name);
    }
}
