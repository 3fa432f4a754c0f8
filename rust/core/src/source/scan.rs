//! Cuts a file's bytes into chunks of checked records, and finds its way past damage.

use std::ops::Range;

use super::content::Content;
use super::options::ReadOptions;
use super::sniff;
use crate::buffer::Buffer;
use crate::framing::{self, HEADER, OVERHEAD};
use crate::padded::{PAD, Padded};
use crate::{Error, ErrorKind, Result, checksum};

/// The most that is read to confirm the length in a damaged header.
const LONGEST_GUESS: u64 = 128 << 20;
const SEARCH_BYTES: usize = 256 << 10;

/// Where a record's data lies in a chunk's buffer.
#[derive(Clone, Copy)]
pub struct Frame {
    pub start: usize,
    pub len: usize,
}

/// Bytes that hold no good record.
pub struct Gap {
    /// How many of the chunk's frames come first.
    pub after: usize,
    pub offset: u64,
    /// `None` where the rest of a stream is lost and its size unknown.
    pub length: Option<u64>,
    /// Whether it is known to have held exactly one record.
    pub is_one_record: bool,
    pub error: Error,
}

/// Records that were read together.
#[derive(Default)]
pub struct Chunk {
    pub buffer: Buffer,
    /// The file offset of the buffer's first byte.
    pub base: u64,
    pub frames: Vec<Frame>,
    pub gaps: Vec<Gap>,
    /// The part of the file that the frames and gaps account for.
    pub covers: Range<u64>,
    /// Whether reading ends here.
    pub last: bool,
}

impl Chunk {
    #[inline]
    pub fn data(&self, frame: Frame) -> Padded<'_> {
        Padded::new(&self.buffer[frame.start..], frame.len)
    }
}

pub struct Scanner {
    content: Content,
    options: ReadOptions,
    /// Its buffer holds `filled` bytes of the file, then at least [`PAD`] of no meaning.
    chunk: Chunk,
    filled: usize,
    /// The next header's place in the buffer.
    at: usize,
    /// The size of the last record of a stream's last chunk.
    last_record: usize,
    /// How the input ended, once it has.
    end: Option<Result<()>>,
}

impl Scanner {
    /// `offset` is where `content` stands: anywhere for a plain file, 0 for a stream.
    pub fn new(content: Content, options: ReadOptions, offset: u64) -> Self {
        Self {
            content,
            options,
            chunk: Chunk { base: offset, ..Chunk::default() },
            filled: 0,
            at: 0,
            last_record: 0,
            end: None,
        }
    }

    /// The records of a plain file that start in its next `length` bytes, read with `slack` more to finish the last.
    ///
    /// Unless `aligned`, the scan starts at the first thing that looks like a header. That is a guess, which lets many
    /// threads share one file: the caller must check it against the end of the chunk before.
    pub fn range(mut self, length: usize, slack: usize, aligned: bool) -> Chunk {
        let until = self.chunk.base + length as u64;
        self.fill((length + slack.max(HEADER)).min(self.remaining() as usize));
        if !aligned {
            let window = &self.chunk.buffer[..self.filled.min(length + HEADER - 1)];
            self.at = framing::find_header(window, self.remaining()).unwrap_or(length);
        }
        self.scan(until);
        self.chunk
    }

    /// The next records of a stream: `least` bytes or more if `patient`, else those that have arrived.
    pub fn next(&mut self, least: usize, patient: bool) -> Chunk {
        // A buffer that grows must be copied, so it starts with room for a record like the last.
        let size = least.max(self.last_record);
        if let Err(error) = self.chunk.buffer.resize(size.max(self.filled) + PAD, self.filled) {
            self.end = Some(Err(error));
        }
        if patient {
            self.fill(size);
        }
        self.scan(u64::MAX);
        let mut chunk = std::mem::take(&mut self.chunk);
        self.last_record = chunk.frames.last().map_or(0, |frame| frame.len + OVERHEAD);
        let rest = &chunk.buffer[self.at.min(self.filled)..self.filled];
        (self.chunk.base, self.at, self.filled) = (chunk.covers.end, 0, 0);
        match self.chunk.buffer.resize(self.last_record.max(least).max(rest.len()) + PAD, 0) {
            Ok(()) => {
                self.filled = rest.len();
                self.chunk.buffer[..rest.len()].copy_from_slice(rest);
            }
            Err(error) => self.end = Some(Err(error)),
        }
        chunk.frames.shrink_to_fit();
        chunk
    }

    fn scan(&mut self, until: u64) {
        self.chunk.covers.start = self.offset();
        while !self.chunk.last && self.offset() < until {
            checksum::inlined(
                #[inline(always)]
                || self.take_good_records(until),
            );
            if self.offset() < until && !self.take_difficult_record() {
                break;
            }
        }
        self.chunk.covers.end = self.offset();
    }

    /// The hot loop: whole, undamaged records that are already in the buffer.
    #[inline(always)]
    fn take_good_records(&mut self, until: u64) {
        let bytes = &self.chunk.buffer[..self.filled];
        let (mut at, until) = (self.at, (until - self.chunk.base).min(bytes.len() as u64) as usize);
        while at < until
            && let Some(length) =
                framing::length(&bytes[at..]).filter(|&length| length <= self.options.max_record_bytes)
            && let Some(frame) = bytes[at..].get(..(length as usize).saturating_add(OVERHEAD))
            && (!self.options.verify || framing::data_is_intact(frame))
        {
            self.chunk.frames.push(Frame { start: at + HEADER, len: length as usize });
            at += frame.len();
        }
        self.at = at;
    }

    /// Reads more, or accounts for a fault. False ends the chunk here.
    #[cold]
    fn take_difficult_record(&mut self) -> bool {
        let have = self.filled.saturating_sub(self.at);
        let length = framing::length(&self.chunk.buffer[self.filled - have..self.filled]);
        let limit = self.options.max_record_bytes;
        let need = match length {
            None if have < HEADER => HEADER,
            None => {
                return self.resynchronise(self.complaint("corrupted record: its length does not match its checksum"));
            }
            Some(length) if length > limit => {
                let reason = format!("the record claims {length} bytes, more than max_record_bytes={limit}");
                let (error, size) = (Error::data_loss(reason), length.saturating_add(OVERHEAD as u64));
                if !matches!(self.content, Content::Plain(_)) || size > self.remaining() - self.at as u64 {
                    return self.resynchronise(error);
                }
                // The length is good, so the record is passed over unread.
                self.lose_record(size as usize, error);
                return true;
            }
            Some(length) => (length as usize).saturating_add(OVERHEAD),
        };
        if have >= need {
            let error = Error::data_loss("corrupted record: its data does not match its checksum");
            self.lose_record(need, error);
            return true;
        }
        // A stream hands over what it has before it waits for more.
        if self.at > 0 && matches!(self.content, Content::Stream(_)) {
            return false;
        }
        if !self.fill(self.at.saturating_add(need)) {
            let left = self.known_end().saturating_sub(self.offset());
            let part = if length.is_some() { "record" } else { "header" };
            let cut = format!("the file is truncated: it ends {left} bytes into a {part} of {need} bytes");
            self.finish(self.offset(), (left > 0).then(|| self.complaint(&cut)));
        }
        true
    }

    /// Goes to the next record after a bad header.
    fn resynchronise(&mut self, error: Error) -> bool {
        // Counted from the damage, so that what is found does not depend on where the chunk starts.
        let (from, limit) = (self.offset(), self.options.max_record_bytes.min(self.remaining() - self.at as u64));
        if !self.options.skip {
            self.add_gap(from, None, error);
            return true;
        }
        if let Some(size) = self.size_of_damaged_record() {
            self.lose_record(size, error);
        } else {
            let mut start = self.at + 1;
            self.at = loop {
                match framing::find_header(&self.chunk.buffer[start..self.filled], limit) {
                    Some(found) => break start + found,
                    // Searching on would drop bytes that this chunk needs, so the next chunk does it.
                    None if !self.chunk.frames.is_empty() => return false,
                    None => self.discard(start.max(self.filled - (HEADER - 1))),
                }
                start = 0;
                if !self.fill(SEARCH_BYTES.min(self.remaining() as usize).max(HEADER)) && self.filled < HEADER {
                    self.finish(from, Some(error));
                    return true;
                }
            };
            self.add_gap(from, Some(self.offset() - from), error);
        }
        true
    }

    /// A header that was hit in only one part still tells its record's size. Using that, and not a search, keeps
    /// records nested in the data from being taken for the file's own.
    fn size_of_damaged_record(&mut self) -> Option<usize> {
        let header = *self.chunk.buffer[self.at..].first_chunk()?;
        let mut lengths = framing::plausible_lengths(&header);
        let claimed = lengths.next()?;
        let length = lengths.next().unwrap_or(claimed);
        let size = (length <= LONGEST_GUESS).then(|| length as usize + OVERHEAD)?;
        // Reading far ahead for each of many wrong guesses would make the search quadratic.
        if length == claimed && size > SEARCH_BYTES && !self.may_end_a_record(self.offset() + size as u64) {
            return None;
        }
        let intact = |scanner: &Self| framing::data_is_intact(&scanner.chunk.buffer[scanner.at..][..size]);
        (self.fill(self.at + size) && (length != claimed || intact(self))).then_some(size)
    }

    /// False if a look at `offset` shows neither a header nor the end. A stream cannot be looked into.
    fn may_end_a_record(&self, offset: u64) -> bool {
        let (Content::Plain(file), mut header) = (&self.content, [0; HEADER]) else { return true };
        offset == file.size() || (file.read_exact_at(&mut header, offset).is_ok() && framing::length(&header).is_some())
    }

    /// Ends the file, with the input's own failure if it had one.
    fn finish(&mut self, from: u64, error: Option<Error>) {
        let failure = self.end.clone().and_then(Result::err);
        let known = failure.is_none() || matches!(self.content, Content::Plain(_));
        if let Some(error) = failure.or(error) {
            self.add_gap(from, known.then(|| self.known_end() - from), error);
        }
        self.chunk.last = true;
    }

    fn add_gap(&mut self, offset: u64, length: Option<u64>, error: Error) {
        self.chunk.last |= !self.options.skip || error.kind != ErrorKind::DataLoss;
        self.chunk.gaps.push(Gap { after: self.chunk.frames.len(), offset, length, is_one_record: false, error });
    }

    /// Passes over one record of `size` bytes.
    fn lose_record(&mut self, size: usize, error: Error) {
        self.add_gap(self.offset(), Some(size as u64), error);
        self.chunk.gaps.last_mut().into_iter().for_each(|gap| gap.is_one_record = true);
        self.at += size;
    }

    /// At the start of a file, the likelier cause is that it is no TFRecord file at all.
    fn complaint(&self, reason: &str) -> Error {
        let head = &self.chunk.buffer[..self.filled];
        let at_start = self.offset() == 0 && framing::length(head).is_none();
        if at_start && let Some(complaint) = sniff::foreign(head) {
            return Error::data_loss(complaint);
        }
        // A length often starts with a zero byte or two.
        let header = &head[self.at.min(self.filled)..self.filled.min(self.at + HEADER)];
        Error::data_loss(if header.len() > 2 && header.iter().all(|&byte| byte == 0) {
            format!("{reason}; there are only zero bytes in place of a header, as an unfinished copy or a crash leaves")
        } else if at_start {
            format!("{reason}, or this is not a TFRecord file, plain or compressed with GZIP or ZLIB")
        } else {
            reason.into()
        })
    }

    fn offset(&self) -> u64 {
        self.chunk.base + self.at as u64
    }

    /// Bytes from the buffer's start to the file's end, as far as that is known.
    fn remaining(&self) -> u64 {
        match &self.content {
            Content::Plain(file) => file.size().saturating_sub(self.chunk.base),
            Content::Stream(_) => u64::MAX,
        }
    }

    fn known_end(&self) -> u64 {
        match &self.content {
            Content::Plain(file) => file.size(),
            Content::Stream(_) => self.chunk.base + self.filled as u64,
        }
    }

    fn discard(&mut self, count: usize) {
        self.chunk.buffer.copy_within(count..self.filled, 0);
        (self.chunk.base, self.filled, self.at) = (self.chunk.base + count as u64, self.filled - count, 0);
    }

    /// Reads until the buffer holds `need` bytes. False if the input ends first.
    fn fill(&mut self, need: usize) -> bool {
        while self.filled < need && need as u64 <= self.remaining() && self.end.is_none() {
            match self.read(need) {
                Ok(0) => self.end = Some(Ok(())),
                Ok(count) => self.filled += count,
                Err(error) => self.end = Some(Err(error)),
            }
        }
        self.filled >= need
    }

    fn read(&mut self, need: usize) -> Result<usize> {
        let (buffer, filled) = (&mut self.chunk.buffer, self.filled);
        let room = buffer.len().saturating_sub(PAD);
        match &mut self.content {
            Content::Plain(file) => {
                if filled == 0 {
                    let count = file.read_into_empty(buffer, need.max(room) + PAD, need, self.chunk.base)?;
                    return file.at_least_one(count, self.chunk.base);
                }
                buffer.resize(need.max(room) + PAD, filled)?;
                file.read_some_at(&mut buffer[filled..need], self.chunk.base + filled as u64)
            }
            Content::Stream(stream) => {
                // A length is only a claim, so memory grows as the data arrives.
                let room = if filled < room { room } else { need.min(2 * room).max(room + SEARCH_BYTES) };
                buffer.resize(room + PAD, filled)?;
                Ok(stream.read(&mut buffer[filled..room])?)
            }
        }
    }
}
