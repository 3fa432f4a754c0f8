//! The records of one file, in order.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::buffer::Buffer;
use crate::framing::HEADER;
use crate::pipeline::element::Element;
use crate::pipeline::recipe::unpaired;
use crate::pipeline::stage::{Pull, Stage};
use crate::pipeline::state::{self, State};
use crate::records::{
    Access, Data, Extent, Member, Origin, Piece, Ranges, Records, SMALL_REMOTE_FILE, Skipped, Stream, Window, in_order,
};
use crate::runtime::{Host, Lane, Task};
use crate::source::index::{bookmarked, bookmarking};
use crate::source::{Chunk, Compression, Content, Gap, Medium, Opened, ReadAt, ReadOptions, Scanner, Stored};
use crate::{Error, ErrorKind, Result};

enum Supply {
    /// With the room that it has been given meanwhile, which it uses as soon as it is open.
    Opening(Task<Supply>, Arc<AtomicUsize>),
    /// All the records of a small remote file.
    Whole(Chunk),
    Plain(Ranges),
    /// A compressed file, by its index or its bookmarks.
    Inflated(Ranges),
    Stream(Stream),
    Done,
}

impl Supply {
    /// Asks for up to `room` bytes after `offset`, and tells how many it has taken.
    fn read_ahead(&mut self, offset: u64, room: usize) -> usize {
        match self {
            Self::Whole(chunk) => chunk.buffer.len(),
            Self::Plain(ranges) => ranges.top_up(offset, room),
            Self::Stream(stream) => stream.start(),
            Self::Opening(..) | Self::Inflated(_) | Self::Done => 0,
        }
    }
}

pub struct File {
    /// The place of the next record.
    next: Origin,
    supply: Supply,
    window: Window,
    chunk: Arc<Chunk>,
    frame: usize,
    gap: usize,
    paired: bool,
}

impl File {
    pub fn new(member: Arc<Member>, epoch: u64, window: Window, access: Access, paired: bool, at: state::File) -> Self {
        let next = Origin { member, epoch, ordinal: at.record, offset: at.offset };
        window.workers.reads_pipe.fetch_or(window.medium == Medium::Pipe, Ordering::Relaxed);
        // Over a network, a stream's large reads beat the many small ones of an index.
        let by_index = at.offset > 0 || (window.medium == Medium::Disk && window.workers.threads > 1);
        let supply = if at.offset == u64::MAX { Supply::Done } else { opening(&next, &window, access, by_index) };
        Self { next, supply, window, chunk: Arc::default(), frame: 0, gap: 0, paired }
    }

    /// Moves on to the next chunk, or gives the length of a record that is left in the file.
    fn advance(&mut self, host: &dyn Host) -> Result<Option<u64>> {
        host.poll()?;
        let chunk = match &mut self.supply {
            Supply::Opening(task, _) => {
                self.supply = task.wait(host)?;
                return Ok(None);
            }
            Supply::Whole(chunk) => Chunk { last: true, ..std::mem::take(chunk) },
            Supply::Plain(ranges) => match ranges.next(self.next.offset, host)? {
                Piece::Stored { len } => return Ok(Some(len)),
                Piece::Chunk(chunk) => chunk,
            },
            Supply::Inflated(ranges) => match ranges.next(self.next.offset, host)? {
                Piece::Chunk(chunk) if chunk.gaps.is_empty() => chunk,
                // The fault may be the index's. If it is the file's, it must be told as it would be without one.
                _ => {
                    self.supply = opening(&self.next, &self.window, Access::Checked, false);
                    return Ok(None);
                }
            },
            Supply::Stream(stream) => stream.next(host)?,
            Supply::Done => return Ok(None),
        };
        if chunk.last {
            self.supply = Supply::Done;
        }
        // A stream is inflated from its start. What lies before the position is passed over.
        let offset = self.next.offset;
        self.frame = chunk.frames.partition_point(|frame| chunk.base + ((frame.start - HEADER) as u64) < offset);
        self.gap = chunk.gaps.partition_point(|gap| gap.offset < offset);
        if chunk.last && chunk.covers.end < offset && chunk.gaps.is_empty() {
            return Err(Error::data_loss("the file is shorter than when the state was saved"));
        }
        self.chunk = Arc::new(chunk);
        Ok(None)
    }

    /// Reports a gap and moves past it, or fails.
    fn pass(&mut self, pull: &mut Pull<'_>, gap: &Gap) -> Result<()> {
        let error = Origin { offset: gap.offset, ..self.next.clone() }.blame(gap.error.clone());
        if !self.next.member.options.skip || error.kind != ErrorKind::DataLoss {
            return Err(error);
        }
        if self.paired && !gap.is_one_record {
            return Err(unpaired(error));
        }
        pull.skipped.push(Skipped { error, length: gap.length });
        self.next.offset = gap.length.map_or(u64::MAX, |length| gap.offset + length);
        (self.next.ordinal, self.gap) = (self.next.ordinal + 1, self.gap + 1);
        Ok(())
    }

    /// Whether the record of this number is among those to read.
    #[inline]
    fn is_wanted(&self, ordinal: u64) -> bool {
        self.next.member.extent.is_none_or(|extent| (extent.start..extent.end).contains(&ordinal))
    }

    /// How many records of the chunk come before its end or its next gap.
    #[inline]
    fn ready(&self) -> usize {
        self.chunk.gaps.get(self.gap).map_or(self.chunk.frames.len(), |gap| gap.after).saturating_sub(self.frame)
    }

    /// How many records may come as one run, which is wanted either whole or not at all.
    #[inline]
    fn longest_run(&self, most: usize) -> usize {
        let (Some(Extent { start, end, count }), at) = (self.next.member.extent, self.next.ordinal) else {
            return most;
        };
        let room = [start, end, count].into_iter().find(|&bound| bound > at).map_or(1, |bound| (bound - at) as usize);
        if self.is_wanted(at) { room.min(most) } else { room }
    }

    #[inline]
    fn deliver(&mut self, data: Data) -> Option<Element> {
        let (is_wanted, records) = (self.is_wanted(self.next.ordinal), Records::new(self.next.clone(), data));
        self.next.ordinal += records.count() as u64;
        self.next.offset += records.bytes();
        is_wanted.then_some(Element::Records(records))
    }

    /// Reports that the rest of the file is lost, or fails.
    fn give_up(&mut self, pull: &mut Pull<'_>, error: Error) -> Result<()> {
        let error = error.in_file(self.next.member.storage.name());
        if !self.next.member.options.skip {
            return Err(error);
        }
        if self.paired {
            return Err(unpaired(error));
        }
        pull.skipped.push(Skipped { error: error.at_offset(self.next.offset), length: None });
        (self.supply, self.next.offset) = (Supply::Done, u64::MAX);
        Ok(())
    }
}

fn opening(next: &Origin, window: &Window, access: Access, by_index: bool) -> Supply {
    let (member, offset, own) = (Arc::clone(&next.member), next.offset, window.clone());
    let given = Arc::new(AtomicUsize::new(0));
    let room = Arc::clone(&given);
    let task = window.workers.spawn(Lane::for_medium(window.medium, Lane::Stream), move || {
        let mut supply = open(&member, own, access, offset, by_index)?;
        if let room @ 1.. = room.load(Ordering::Relaxed) {
            supply.read_ahead(offset, room);
        }
        Ok(supply)
    });
    Supply::Opening(task, given)
}

fn open(member: &Member, window: Window, access: Access, offset: u64, by_index: bool) -> Result<Supply> {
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
    if let Stored(Opened::Seekable(file), kind @ (Compression::Gzip | Compression::Zlib)) = &stored {
        if access == Access::Positions {
            return Ok(Supply::Done);
        }
        if by_index {
            let content = member.inflated(file)?.or_else(|| bookmarked(file, *kind));
            if let Some(content) = content.filter(|content| offset <= content.size()) {
                // A stream that is entered in the middle has no checksum of its own to go by.
                let (options, window) = (ReadOptions { verify: true, ..options }, window.widened());
                return Ok(Supply::Inflated(Ranges::new(Arc::new(content), options, window, Access::Checked, offset)));
            }
            if window.medium == Medium::Disk {
                let content = Content::Stream(bookmarking(Arc::clone(file), *kind));
                return Ok(Supply::Stream(Stream::new(content, options, window)));
            }
        }
    }
    match stored.content(|file| in_order(file, &window)) {
        Content::Plain(file) if offset > file.size() => {
            Err(Error::data_loss("the file is shorter than when the state was saved"))
        }
        Content::Plain(file) => {
            if is_small(&*file) {
                let scanner = Scanner::new(Content::Plain(Arc::clone(&file)), options, offset);
                let chunk = window.meter.time(|| scanner.range((file.size() - offset) as usize, 0, true));
                if chunk.covers.end == file.size() {
                    return Ok(Supply::Whole(chunk));
                }
            }
            if access == Access::Deferred && window.medium == Medium::Disk {
                member.file.get_or_init(|| Arc::clone(&file));
            }
            Ok(Supply::Plain(Ranges::new(file, options, window, access, offset)))
        }
        Content::Stream(_) if access == Access::Positions => Err(Error::precondition("a pipe has no random access")),
        content => Ok(Supply::Stream(Stream::new(content, options, window))),
    }
}

impl Stage for File {
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        loop {
            if let ready @ 1.. = self.ready() {
                let frames = self.frame as u32..(self.frame + self.longest_run(most).min(ready)) as u32;
                self.frame = frames.end as usize;
                match self.deliver(Data::Shared { chunk: Arc::clone(&self.chunk), frames }) {
                    None => continue,
                    element => return Ok(element),
                }
            }
            if self.gap < self.chunk.gaps.len() {
                let (chunk, is_wanted) = (Arc::clone(&self.chunk), self.is_wanted(self.next.ordinal));
                self.pass(pull, &chunk.gaps[self.gap])?;
                if self.paired && is_wanted {
                    return Ok(Some(Element::Hole));
                }
                continue;
            }
            if matches!(self.supply, Supply::Done) {
                let found = Some(self.next.ordinal).filter(|_| self.next.offset != u64::MAX);
                return match (self.next.member.extent, found) {
                    (Some(extent), Some(found)) if found != extent.count => {
                        self.give_up(pull, extent.mismatch(found)).map(|()| None)
                    }
                    _ => Ok(None),
                };
            }
            match self.advance(pull.host).map(|len| len.and_then(|len| self.deliver(Data::Stored { len }))) {
                Ok(None) => {}
                Err(error) if error.kind == ErrorKind::NotFound => self.give_up(pull, error)?,
                other => return other.map_err(|error| error.in_file(self.next.member.storage.name())),
            }
        }
    }

    fn at_hand(&self) -> usize {
        if self.is_wanted(self.next.ordinal) { self.longest_run(self.ready()).min(self.ready()) } else { 0 }
    }

    fn read_ahead(&mut self, room: usize) -> usize {
        if let Supply::Opening(task, given) = &self.supply {
            given.store(room, Ordering::Relaxed);
            match task.take_if_ok() {
                Some(supply) => self.supply = supply,
                None => return self.next.member.storage.size_hint().map_or(room, |size| size as usize),
            }
        }
        self.supply.read_ahead(self.next.offset.max(self.chunk.covers.end), room)
    }

    fn save(&self) -> State {
        State::new(state::File { record: self.next.ordinal, offset: self.next.offset }, [])
    }
}
