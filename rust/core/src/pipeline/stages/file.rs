//! The records of one file, in order.

use std::sync::Arc;

use crate::framing::HEADER;
use crate::pipeline::element::Element;
use crate::pipeline::recipe::unpaired;
use crate::pipeline::stage::{Pull, Stage};
use crate::pipeline::state::{self, State};
use crate::records::{
    Access, Data, Extent, Member, Origin, Piece, Records, Skipped, Supply, Window, shorter_than_saved,
};
use crate::runtime::Host;
use crate::source::{Chunk, Gap};
use crate::{Error, ErrorKind, Result};

pub struct File {
    /// The place of the next record.
    next: Origin,
    supply: Supply,
    chunk: Arc<Chunk>,
    frame: usize,
    gap: usize,
    paired: bool,
}

impl File {
    pub fn new(member: Arc<Member>, epoch: u64, window: Window, access: Access, paired: bool, at: state::File) -> Self {
        let supply = match at.offset {
            u64::MAX => Supply::Done,
            offset => Supply::new(Arc::clone(&member), window, access, offset),
        };
        let next = Origin { member, epoch, ordinal: at.record, offset: at.offset };
        Self { next, supply, chunk: Arc::default(), frame: 0, gap: 0, paired }
    }

    /// Moves on to the next chunk, or gives the length of a record that is left in the file.
    fn advance(&mut self, host: &dyn Host) -> Result<Option<u64>> {
        host.poll()?;
        let chunk = match self.supply.next(self.next.offset, host)? {
            None => return Ok(None),
            Some(Piece::Stored { len }) => return Ok(Some(len)),
            Some(Piece::Chunk(chunk)) => chunk,
        };
        // A stream is inflated from its start. What lies before the position is passed over.
        let offset = self.next.offset;
        self.frame = chunk.frames.partition_point(|frame| chunk.base + ((frame.start - HEADER) as u64) < offset);
        self.gap = chunk.gaps.partition_point(|gap| gap.offset < offset);
        if chunk.last && chunk.covers.end < offset && chunk.gaps.is_empty() {
            return Err(shorter_than_saved());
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
        let taken = self.supply.read_ahead(self.next.offset.max(self.chunk.covers.end), room);
        taken.unwrap_or_else(|| self.next.member.storage.size_hint().map_or(room, |size| size as usize))
    }

    fn save(&self) -> State {
        State::new(state::File { record: self.next.ordinal, offset: self.next.offset }, [])
    }
}
