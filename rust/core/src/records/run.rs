//! References to stored records, which know where they came from.

use std::ops::Range;
use std::sync::Arc;

use super::copied::Copied;
use super::files::Member;
use crate::Error;
use crate::framing::OVERHEAD;
use crate::graph::Results;
use crate::padded::Padded;
use crate::parse::{Memo, Row};
use crate::prefetch::prefetch_ahead;
use crate::source::{Chunk, Frame};

/// The offset of a record that is still to be looked up in a saved index. Until then its length is a guess.
pub const UNFOUND: u64 = u64::MAX;

/// How many records are copied in a loop of their own. With no references to count there, they overlap their waits
/// for memory, and the lists of them stay in the first-level cache.
pub const COPIED_TOGETHER: usize = 128;

#[derive(Clone)]
pub struct Origin {
    pub member: Arc<Member>,
    pub epoch: u64,
    pub ordinal: u64,
    pub offset: u64,
}

impl Origin {
    /// Names the record among those of its source, in this epoch. The next record has the next number.
    #[inline]
    pub fn place(&self) -> u64 {
        let epoch = self.epoch.wrapping_mul(0xd6e8_feb8_6659_fd93);
        self.member.key.wrapping_add(epoch).wrapping_add(self.ordinal)
    }

    pub fn blame(&self, error: Error) -> Error {
        let error = error.in_file(self.member.storage.name()).at_record(self.ordinal);
        if self.offset == UNFOUND { error } else { error.at_offset(self.offset) }
    }
}

/// One record, or a run of records that follow each other in a file.
#[derive(Clone)]
pub struct Records {
    pub origin: Origin,
    pub data: Data,
    /// Whether they only fill up a rank's share.
    pub padding: bool,
    /// What a bucketing stage sorts by, once measured.
    pub length: u32,
    pub memo: Option<Arc<Memo>>,
    /// What a graph has made of them on the way to their batch, from `ready_row` on.
    pub ready: Option<Arc<Results>>,
    pub ready_row: u16,
}

#[derive(Clone)]
pub enum Data {
    Shared {
        chunk: Arc<Chunk>,
        frames: Range<u32>,
    },
    Own(Copied),
    /// Still in the file. Whoever needs the bytes reads and checks them, so they arrive in that thread's cache.
    Stored {
        len: u64,
    },
}

impl Records {
    #[inline]
    pub fn new(origin: Origin, data: Data) -> Self {
        Self { origin, data, padding: false, length: 0, memo: None, ready: None, ready_row: 0 }
    }

    #[inline]
    pub fn count(&self) -> usize {
        if let Data::Shared { frames, .. } = &self.data { frames.len() } else { 1 }
    }

    /// The bytes that they take in their file.
    #[inline]
    pub fn bytes(&self) -> u64 {
        match &self.data {
            Data::Shared { chunk, frames } => {
                let (first, last) = (chunk.frames[frames.start as usize], chunk.frames[frames.end as usize - 1]);
                (last.start + last.len - first.start + OVERHEAD) as u64
            }
            Data::Own(copy) => (copy.size() + OVERHEAD) as u64,
            Data::Stored { len } => len + OVERHEAD as u64,
        }
    }

    pub fn is_loaded(&self) -> bool {
        !matches!(self.data, Data::Stored { .. })
    }

    /// The data of record `index`, which must be loaded.
    #[inline]
    pub fn get(&self, index: usize) -> Padded<'_> {
        match &self.data {
            Data::Shared { chunk, frames } => chunk.data(chunk.frames[frames.start as usize + index]),
            Data::Own(copy) => copy.get(),
            Data::Stored { .. } => unreachable!("a record was used before it was loaded"),
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let (identity, memo) = (self.origin.place().wrapping_add(self.origin.member.source_key), self.memo.as_deref());
        (0..self.count()).map(move |index| Row {
            data: self.get(index),
            identity: identity.wrapping_add(index as u64),
            padding: self.padding,
            memo,
        })
    }

    /// Takes the first `count` records of a longer run.
    #[inline]
    pub fn split_front(&mut self, count: usize) -> Self {
        let mut front = self.clone();
        if let (Data::Shared { frames: taken, .. }, Data::Shared { frames: rest, .. }) =
            (&mut front.data, &mut self.data)
        {
            rest.start += count as u32;
            taken.end = rest.start;
        }
        self.ready_row = self.ready_row.wrapping_add(count as u16);
        self.origin.ordinal += count as u64;
        self.origin.offset += front.bytes();
        front
    }

    /// Record `index` of a run.
    #[inline]
    pub fn single(&self, index: usize) -> Self {
        let Data::Shared { chunk, frames } = &self.data else { return self.clone() };
        let own = frames.start + index as u32;
        self.single_with(index, Data::Shared { chunk: Arc::clone(chunk), frames: own..own + 1 })
    }

    #[inline(always)]
    fn single_with(&self, index: usize, data: Data) -> Self {
        let mut origin = self.origin.clone();
        if let Data::Shared { chunk, frames } = &self.data {
            let frames = &chunk.frames[frames.start as usize..];
            origin.offset += (frames[index].start - frames[0].start) as u64;
        }
        origin.ordinal += index as u64;
        let (memo, ready, ready_row) =
            (self.memo.clone(), self.ready.clone(), self.ready_row.wrapping_add(index as u16));
        Self { origin, data, memo, ready, ready_row, ..*self }
    }

    /// For a run that is about to be taken apart: all cores would otherwise count references in one cache line.
    pub fn with_own_member(mut self) -> Self {
        if self.count() > 1 {
            self.origin.member = Arc::new(Member::clone(&self.origin.member));
        }
        self
    }

    /// Has them carry these results, from `row` on. A copy of a record is then let go of.
    #[inline]
    pub fn carry(&mut self, results: Option<Arc<Results>>, row: usize) {
        if let (Some(_), Data::Own(copy)) = (&results, &self.data) {
            self.data = Data::Stored { len: copy.size() as u64 };
        }
        (self.ready, self.ready_row) = (results, row as u16);
    }

    /// A copy of one record, if that would let go of more than its own size again.
    #[inline]
    pub fn copied(&self) -> Option<Copied> {
        let Data::Shared { chunk, frames } = &self.data else { return None };
        copy_of(chunk, chunk.frames[frames.start as usize])
    }

    /// The records of a run one by one, each with such a copy. That spares counting references to their chunk.
    pub fn for_each_detached(self, mut give: impl FnMut(Self)) {
        let run = self.with_own_member();
        let Data::Shared { chunk, frames } = &run.data else { return give(run) };
        let (frames, mut copies) = (&chunk.frames[frames.start as usize..frames.end as usize], Vec::new());
        for (first, some) in (0..).step_by(COPIED_TOGETHER).zip(frames.chunks(COPIED_TOGETHER)) {
            copies.extend(some.iter().map(|&frame| copy_of(chunk, frame)));
            for (index, copy) in (first..).zip(copies.drain(..)) {
                give(copy.map_or_else(|| run.single(index), |copy| run.single_with(index, Data::Own(copy))));
            }
        }
    }

    #[inline]
    pub fn detached(self) -> Self {
        match self.copied() {
            Some(copy) => Self { data: Data::Own(copy), ..self },
            None => self,
        }
    }
}

#[inline(always)]
fn copy_of(chunk: &Chunk, frame: Frame) -> Option<Copied> {
    // Without the memory for a copy, the record stays in its chunk.
    (frame.len < chunk.buffer.len() / 2).then(|| {
        // What follows it in its chunk will be copied next.
        prefetch_ahead(&chunk.buffer, frame.start, frame.len);
        Copied::of(chunk.data(frame)).ok()
    })?
}
