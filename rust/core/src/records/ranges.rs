//! One file on many threads: a plain one, or the content of a compressed one that has an index.
//!
//! With small records, each task reads a range of bytes and guesses where its first record starts. The guess holds if
//! the range before ended there; if not, the range is read again from the right place. With large records, guessing
//! would read much twice, so their headers are followed one by one instead.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::files::Access;
use super::trail::Trail;
use super::window::Window;
use crate::Result;
use crate::framing::{self, HEADER, OVERHEAD};
use crate::runtime::{Host, Lane, Task};
use crate::source::{Chunk, Content, Medium, ReadAt, ReadOptions, Scanner};

/// A header that takes this long to read came from the disk, not from the page cache.
const COLD: Duration = Duration::from_micros(50);
const WARM_AHEAD: u64 = 32 << 20;

pub enum Piece {
    Chunk(Chunk),
    Stored { len: u64 },
}

pub struct Ranges {
    file: Arc<dyn ReadAt>,
    options: ReadOptions,
    window: Window,
    access: Access,
    pending: VecDeque<(Range<u64>, Task<Chunk>)>,
    /// Whether the last pending range is known to end where a record does.
    aligned: bool,
    /// The size of recent records.
    typical: u64,
    /// How far the system has been asked to read ahead.
    warmed: u64,
    trail: Trail,
}

impl Ranges {
    /// Reads the first range on the calling thread, so that a small file takes one task in all.
    pub fn new(file: Arc<dyn ReadAt>, options: ReadOptions, window: Window, access: Access, offset: u64) -> Self {
        let pending = VecDeque::new();
        let trail = file.stamp().filter(|_| access == Access::Deferred).map_or(Trail::None, Trail::of);
        let mut ranges = Self { file, options, window, access, pending, aligned: false, typical: 0, warmed: 0, trail };
        ranges.typical = ranges.record_size(offset).unwrap_or(0);
        if ranges.is_large() {
            return ranges;
        }
        let first = offset..ranges.file.size().min(offset + ranges.window.block as u64);
        // A remote file may be opened long before its turn, so it waits until it is given room.
        if ranges.window.medium != Medium::Remote {
            ranges.pending.push_back((first.clone(), Task::done(ranges.scan(first, true)())));
        }
        ranges
    }

    /// What starts at `offset`.
    pub fn next(&mut self, offset: u64, host: &dyn Host) -> Result<Piece> {
        self.file.forget_before(offset);
        loop {
            self.pending.drain(..self.pending.partition_point(|(range, _)| range.end <= offset));
            if offset >= self.file.size() {
                return Ok(Piece::Chunk(Chunk { covers: offset..offset, last: true, ..Chunk::default() }));
            }
            if self.pending.is_empty()
                && self.defers()
                && let Some(size) = self.follow(offset)
            {
                return Ok(Piece::Stored { len: size - OVERHEAD as u64 });
            }
            self.top_up(offset, self.window.budget);
            let Some((range, task)) = self.pending.front() else { continue };
            let again = if range.start > offset {
                offset..range.start
            } else {
                // Waking once for several ranges keeps this thread's share of the time small.
                if self.window.medium == Medium::Disk && !task.is_done() {
                    self.pending[self.pending.len() / 2].1.wait_until_done(host)?;
                }
                let (chunk, end) = (task.wait(host)?, range.end);
                self.pending.pop_front();
                if chunk.covers.start == offset && (chunk.last || chunk.covers.end > offset) {
                    self.typical = (chunk.covers.end - offset).checked_div(chunk.frames.len() as u64).unwrap_or(0);
                    return Ok(Piece::Chunk(chunk));
                }
                offset..end
            };
            self.pending.push_front(self.submit(again, true));
        }
    }

    fn is_large(&self) -> bool {
        match (self.window.medium, self.access) {
            // Following headers would inflate it all on this thread.
            _ if self.file.is_inflated() => false,
            (Medium::Disk, Access::Positions) => self.typical >= 8 << 10,
            (Medium::Disk, _) => self.typical >= 24 << 10,
            (_, access) => access == Access::Positions && self.typical >= 1 << 20,
        }
    }

    fn defers(&self) -> bool {
        self.is_large() && self.access != Access::Checked
    }

    /// Asks for the `budget` bytes after `offset`, and tells how many have been asked for.
    pub fn top_up(&mut self, offset: u64, budget: usize) -> usize {
        loop {
            let (start, aligned) = self.pending.back().map_or((offset, true), |(range, _)| (range.end, self.aligned));
            // Huge records still get two at a time, so that one is read while the other is used.
            let asked = start.saturating_sub(offset) as usize;
            let full = asked >= budget && self.pending.len() > usize::from(self.is_large());
            if start >= self.file.size() || full || self.defers() || (self.is_large() && !aligned) {
                return asked;
            }
            let (mut end, enough) = (start, self.file.size().min(start + self.window.block as u64));
            while end < enough && self.is_large() {
                end += self.follow(end).unwrap_or(0);
            }
            self.aligned = end > start;
            self.pending.push_back(self.submit(start..if self.aligned { end } else { enough }, aligned));
        }
    }

    /// The size of the record at `offset`. If it is damaged, records count as small, so that a scan reports it.
    fn follow(&mut self, offset: u64) -> Option<u64> {
        let known = self.trail.size_at(offset).filter(|size| size - OVERHEAD as u64 <= self.options.max_record_bytes);
        let size = known.or_else(|| self.read_header(offset));
        self.typical = size.map_or(0, |size| (3 * self.typical + size) / 4);
        size
    }

    fn read_header(&mut self, offset: u64) -> Option<u64> {
        let began = Instant::now();
        let size = self.record_size(offset);
        if self.access != Access::Positions && offset + WARM_AHEAD / 2 > self.warmed && began.elapsed() > COLD {
            self.file.will_need(offset, WARM_AHEAD);
            self.warmed = offset + WARM_AHEAD;
        }
        size.inspect(|&size| self.trail.note(offset, size))
    }

    fn record_size(&self, offset: u64) -> Option<u64> {
        let (mut header, left) = ([0; HEADER], (self.file.size() - offset).checked_sub(OVERHEAD as u64)?);
        self.file.read_exact_at(&mut header, offset).ok()?;
        framing::length(&header)
            .filter(|&len| len <= left.min(self.options.max_record_bytes))
            .map(|len| len + OVERHEAD as u64)
    }

    fn scan(&self, range: Range<u64>, aligned: bool) -> impl FnOnce() -> Result<Chunk> + use<> {
        let scanner = Scanner::new(Content::Plain(Arc::clone(&self.file)), self.options, range.start);
        // Enough to finish the last record, as a rule. The next range reads these bytes again.
        let longest = (self.typical + (3 * self.typical).min(96 << 10)) as usize + 2048;
        let slack = if self.is_large() { 0 } else { longest.min(self.window.block) };
        let meter = Arc::clone(&self.window.meter);
        move || Ok(meter.time(|| scanner.range((range.end - range.start) as usize, slack, aligned)))
    }

    fn submit(&self, range: Range<u64>, aligned: bool) -> (Range<u64>, Task<Chunk>) {
        let lane = Lane::for_medium(self.window.medium, Lane::Fetch);
        (range.clone(), self.window.workers.spawn(lane, self.scan(range, aligned)))
    }
}
