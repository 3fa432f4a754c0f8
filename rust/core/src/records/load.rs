//! Reads and checks records that were left in their files, in file order and with as few reads as will do.

use std::sync::{Arc, Mutex};

use super::files::Member;
use super::run::{Data, Records, UNFOUND};
use super::trail::Trail;
use crate::buffer::Buffer;
use crate::framing::{self, HEADER, OVERHEAD};
use crate::padded::PAD;
use crate::parse::{Fault, Outcome};
use crate::process::lock;
use crate::runtime::{Lane, Workers};
use crate::source::index::Places;
use crate::source::{Chunk, Frame, Medium};
use crate::{Error, Result};

/// The records of one read from a disk start within this many bytes, so that they are checked and parsed in cache.
pub const WINDOW: u64 = 256 << 10;

/// A record to read.
struct Wanted<'a> {
    member: &'a Member,
    offset: u64,
    bytes: usize,
    row: usize,
}

impl Wanted<'_> {
    fn end(&self) -> u64 {
        self.offset + self.bytes as u64
    }
}

impl Records {
    /// Reads and checks the record, if it is still in its file.
    pub fn load(&mut self) -> Result<()> {
        load(std::slice::from_mut(self), 0, None).map_err(|fault| self.origin.blame(fault.error))
    }
}

/// Looks up those of `records` whose places are still unknown. A fault's row is a position among them all.
pub fn find<'a>(records: impl Iterator<Item = &'a mut Records>, workers: Option<&Workers>) -> Outcome<()> {
    let mut wanted: Vec<_> = records.enumerate().filter(|(_, record)| record.origin.offset == UNFOUND).collect();
    let Some(medium) = wanted.first().map(|(_, first)| first.origin.member.storage.medium()) else { return Ok(()) };
    let key = |record: &Records| (record.origin.member.identity(), record.origin.ordinal);
    wanted.sort_unstable_by_key(|(_, record)| key(record));
    let near = wanted.chunk_by_mut(|(_, a), (_, b)| key(a).0 == key(b).0 && Places::are_near(key(a).1, key(b).1));
    each(near.collect(), medium, workers, |group| {
        let (row, ordinals) = (group[0].0, Vec::from_iter(group.iter().map(|(_, record)| record.origin.ordinal)));
        let places = group[0].1.origin.member.places.as_ref().ok_or_else(|| Error::invalid("a record has no offset"));
        let entries = places.and_then(|places| places.find(&ordinals)).map_err(|error| Fault::at(row, error))?;
        for ((_, record), entry) in group.iter_mut().zip(entries) {
            (record.origin.offset, record.data) = (entry.offset, Data::Stored { len: entry.len });
        }
        Ok(())
    })
}

/// Makes all of some reads, side by side if each is a round trip, and gives the fault of the earliest row.
fn each<T: Send>(
    reads: Vec<T>,
    medium: Medium,
    workers: Option<&Workers>,
    read: impl Fn(T) -> Outcome<()> + Sync,
) -> Outcome<()> {
    let faults = Mutex::new(Vec::new());
    let run = |one: T| read(one).unwrap_or_else(|fault| lock(&faults).push(fault));
    match workers.filter(|_| medium == Medium::Remote) {
        Some(workers) => {
            workers.pool(Lane::Fetch)?.scope(|scope| reads.into_iter().for_each(|one| scope.spawn(|_| run(one))));
        }
        None => reads.into_iter().for_each(run),
    }
    lock(&faults).drain(..).min_by_key(|fault| fault.row).map_or(Ok(()), Err)
}

/// Loads those of `records` that need it. Records that lie at most `gap` bytes apart share a read. A fault's row is a
/// position in `records`, though not always the first that is bad.
pub fn load(records: &mut [Records], gap: u64, workers: Option<&Workers>) -> Outcome<()> {
    find(records.iter_mut(), workers)?;
    let stored = records.iter().enumerate().filter(|(_, record)| !record.is_loaded());
    let mut wanted: Vec<_> = stored
        .map(|(row, record)| Wanted {
            member: &record.origin.member,
            offset: record.origin.offset,
            bytes: record.bytes() as usize,
            row,
        })
        .collect();
    let Some(medium) = wanted.first().map(|first| first.member.storage.medium()) else { return Ok(()) };
    wanted.sort_unstable_by_key(|record| (record.member.identity() as u128) << 64 | u128::from(record.offset));

    let size = |stretch: &[Wanted<'_>]| stretch.iter().map(|record| record.bytes).sum::<usize>();
    let mut start = wanted[0].offset;
    let together = |a: &Wanted<'_>, b: &Wanted<'_>| {
        let near = a.member.identity() == b.member.identity() && (a.end()..=a.end() + gap).contains(&b.offset);
        let together = near && (medium != Medium::Disk || b.offset - start < WINDOW);
        start = if together { start } else { b.offset };
        together
    };
    let mut buffer = Buffer::new(size(&wanted) + PAD)?;
    let (mut reads, mut rest) = (Vec::new(), &mut buffer[..]);
    for stretch in wanted.chunk_by(together) {
        let out;
        (out, rest) = rest.split_at_mut(size(stretch));
        reads.push((stretch, out));
    }
    each(reads, medium, workers, |(stretch, out)| read(stretch, out))?;

    let (mut frames, mut at) = (vec![Frame { start: 0, len: 0 }; records.len()], 0);
    for record in wanted {
        frames[record.row] = Frame { start: at + HEADER, len: record.bytes - OVERHEAD };
        at += record.bytes;
    }
    let chunk = Arc::new(Chunk { buffer, frames, ..Chunk::default() });
    for (record, row) in records.iter_mut().zip(0..).filter(|(record, _)| !record.is_loaded()) {
        record.data = Data::Shared { chunk: Arc::clone(&chunk), frames: row..row + 1 };
    }
    Ok(())
}

/// Puts the frames of a stretch end to end in `out`.
fn read(stretch: &[Wanted<'_>], mut out: &mut [u8]) -> Outcome<()> {
    let (first, span) = (&stretch[0], (stretch[stretch.len() - 1].end() - stretch[0].offset) as usize);
    let file = first.member.seekable().map_err(|error| Fault::at(first.row, error))?;
    let mut with_holes = (span > out.len()).then(|| Buffer::new(span)).transpose()?;
    let whole = file.read_exact_at(with_holes.as_deref_mut().unwrap_or(out), first.offset);
    for record in stretch {
        let frame;
        (frame, out) = out.split_at_mut(record.bytes);
        let filled = match (&whole, &with_holes) {
            (Err(error), _) if stretch.len() == 1 => Err(error.clone()),
            // Record by record, to keep those before the failure.
            (Err(_), _) => file.read_exact_at(frame, record.offset),
            (Ok(()), holes) => {
                holes.iter().for_each(|all| {
                    frame.copy_from_slice(&all[(record.offset - first.offset) as usize..][..record.bytes])
                });
                Ok(())
            }
        };
        filled
            .and_then(|()| check(frame, record.member.options.verify))
            .inspect_err(|_| file.stamp().into_iter().for_each(Trail::forget))
            .map_err(|error| Fault::at(record.row, error))?;
    }
    Ok(())
}

fn check(frame: &[u8], verify: bool) -> Result<()> {
    Err(Error::data_loss(match framing::length(frame) {
        None => "corrupted record: its length does not match its checksum, or the file's index is stale",
        Some(length) if length != (frame.len() - OVERHEAD) as u64 => {
            "the record's length differs from the index: the file has changed, or its saved index is wrong"
        }
        Some(_) if verify && !framing::data_is_intact(frame) => {
            "corrupted record: its data does not match its checksum"
        }
        Some(_) => return Ok(()),
    }))
}
