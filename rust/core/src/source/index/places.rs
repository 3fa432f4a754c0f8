//! Finds the records of one file, from an index that is in memory or that stays where it was saved.

use std::ops::Range;
use std::sync::Arc;

use super::format::{Builder, Footer, PAGE_FRAMES, Packed};
use crate::framing::OVERHEAD;
use crate::source::options::Compression;
use crate::source::storage::ReadAt;
use crate::{Error, Result};

/// An index of up to this size is read whole. A larger one may be mostly windows, of which few will be wanted.
const ONE_READ: u64 = 128 << 10;

/// A record's place in its file.
#[derive(Clone, Copy)]
pub struct Entry {
    pub offset: u64,
    pub len: u64,
}

pub struct Places {
    pub(super) footer: Footer,
    pub(super) index: Arc<dyn ReadAt>,
    /// Bytes that hold all the pages, and where in them those start.
    held: Option<(Arc<Vec<u8>>, usize)>,
    /// For each frame that is damage and no record, how many records come before it.
    holes: Vec<u64>,
}

/// It is not data loss, which may be skipped: the records are still there.
pub(super) fn damaged_index() -> Error {
    Error::precondition("the file's saved index is damaged, or has been replaced; delete it, or build it again")
}

impl Places {
    pub fn new(frames: Builder, packed: Option<Packed>, holes: Vec<u64>) -> Self {
        let (index, footer) = frames.finish(packed);
        let index = Arc::new(index);
        Self { footer, held: Some((Arc::clone(&index), footer.pages_at().start as usize)), index, holes }
    }

    /// A saved index, if it is one. Its pages are read now if they take at most `most_bytes`, and else when wanted.
    pub(super) fn open(index: Arc<dyn ReadAt>, most_bytes: u64) -> Option<Self> {
        let size = index.size();
        let start = size.checked_sub(size_of::<Footer>() as u64)?;
        let index = if size <= most_bytes.min(ONE_READ) { Arc::new(index.read_range(0..size).ok()?) } else { index };
        let footer = Footer::read(&index.read_range(start..size).ok()?, size)?;
        let mut places = Self { footer, index, held: None, holes: Vec::new() };
        if footer.pages_at().end - footer.pages_at().start <= most_bytes {
            places.held = Some((Arc::new(places.pages(0..footer.frames.div_ceil(PAGE_FRAMES)).ok()?), 0));
            if footer.points == 0 {
                places.index = Arc::new(Vec::new());
            }
        }
        Some(places)
    }

    pub fn records(&self) -> u64 {
        self.footer.frames - self.holes.len() as u64
    }

    /// As many as there were records before any was damaged, as far as that can be told.
    pub fn frames(&self) -> u64 {
        self.footer.frames
    }

    /// The file's uncompressed size, up to the end of its last record.
    pub fn bytes(&self) -> u64 {
        self.footer.bytes
    }

    pub fn is_compressed(&self) -> bool {
        self.footer.compression() != Compression::Plain
    }

    /// The number of the frame that holds the record at this position.
    #[inline]
    pub fn ordinal(&self, position: u64) -> u64 {
        position + self.holes.partition_point(|&before| before <= position) as u64
    }

    /// How many records have a smaller number.
    pub fn position(&self, ordinal: u64) -> u64 {
        let holes = self.holes.iter().zip(0..).take_while(|&(before, number)| before + number < ordinal).count();
        (ordinal - holes as u64).min(self.records())
    }

    /// A record's place, if that takes no read.
    #[inline]
    pub fn at_hand(&self, ordinal: u64) -> Option<Entry> {
        self.held.as_ref().map(|(bytes, start)| self.entry(&bytes[*start..], 0, ordinal))
    }

    /// Whether one read should find both of two records, of which `later` does not come first.
    pub fn are_near(earlier: u64, later: u64) -> bool {
        later / PAGE_FRAMES <= earlier / PAGE_FRAMES + 1
    }

    /// The places of some records, whose numbers rise and lie near each other.
    pub fn find(&self, ordinals: &[u64]) -> Result<Vec<Entry>> {
        let (Some(first), Some(&last)) = (ordinals.first(), ordinals.last()) else { return Ok(Vec::new()) };
        if last >= self.footer.frames {
            return Err(Error::invalid(format!("the file has no record {last}")));
        }
        if let Some(entries) = ordinals.iter().map(|&ordinal| self.at_hand(ordinal)).collect() {
            return Ok(entries);
        }
        let pages = self.pages(first / PAGE_FRAMES..last / PAGE_FRAMES + 1)?;
        Ok(ordinals.iter().map(|&ordinal| self.entry(&pages, first / PAGE_FRAMES, ordinal)).collect())
    }

    /// The index as it is saved.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        if !self.holes.is_empty() {
            return Err(Error::precondition("the index of a damaged file cannot be saved"));
        }
        let Range { start, end } = self.footer.pages_at();
        let mut bytes = self.index.read_range(0..if self.held.is_some() { start } else { end })?;
        self.held.iter().for_each(|(held, at)| bytes.extend_from_slice(&held[*at..][..(end - start) as usize]));
        bytes.extend_from_slice(bytemuck::bytes_of(&self.footer));
        Ok(bytes)
    }

    #[inline]
    fn entry(&self, pages: &[u8], first_page: u64, ordinal: u64) -> Entry {
        let page = &pages[(ordinal / PAGE_FRAMES - first_page) as usize * self.footer.page_bytes()..];
        let (offset, size) = self.footer.frame(page, ordinal);
        Entry { offset, len: size.min(self.footer.largest).saturating_sub(OVERHEAD as u64) }
    }

    fn pages(&self, numbers: Range<u64>) -> Result<Vec<u8>> {
        let at = |number: u64| self.footer.pages_at().start + number * self.footer.page_bytes() as u64;
        let pages = self.read(at(numbers.start)..at(numbers.end))?;
        self.footer.vouches_for(&pages, numbers.start).then_some(pages).ok_or_else(damaged_index)
    }

    pub(super) fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        use crate::ErrorKind::{DataLoss, NotFound};
        self.index
            .read_range(range)
            .map_err(|it| if matches!(it.kind, DataLoss | NotFound) { damaged_index() } else { it })
    }
}
