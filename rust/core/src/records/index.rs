//! Where each record of some plain files lies, in eight bytes a record.

use std::fmt::Write;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use super::files::{Files, Skipped};
use super::run::Records;
use crate::framing::{self, HEADER, OVERHEAD};
use crate::runtime::{Host, Lane, Workers};
use crate::source::{InOrder, Medium, Opened, ReadAt, Storage};
use crate::{Error, Result};

/// In a saved index. Two 64-bit numbers take 40 bytes.
const LONGEST_LINE: u64 = 128;

pub struct Index {
    pub files: Arc<Files>,
    /// The damage that was passed over.
    pub skipped: Vec<Skipped>,
    /// For each file, whether its saved index was used.
    pub trusted: Vec<bool>,
    parts: Vec<Part>,
    /// How many records come before each file, and then the total.
    starts: Vec<u64>,
}

/// One file.
#[derive(Default)]
struct Part {
    /// Where each record starts, and then where the last one ends.
    offsets: Vec<u64>,
    breaks: Vec<Break>,
    /// The position of the first record that is read.
    first: usize,
}

/// A record that follows damage.
struct Break {
    position: usize,
    ordinal: u64,
    previous_end: u64,
}

/// A record's place in its file.
#[derive(Clone, Copy)]
pub struct Entry {
    pub ordinal: u64,
    pub offset: u64,
    pub len: u64,
}

impl Index {
    /// `saved` may hold an index file for each file. One that does not fit is ignored, and `scan` is asked to
    /// show each record of that file, and to tell what it has passed over.
    pub fn build(
        files: &Arc<Files>,
        saved: &[Option<Arc<dyn Storage>>],
        threads: usize,
        host: &dyn Host,
        scan: impl FnOnce(Files, &mut dyn FnMut(&Records)) -> Result<Vec<Skipped>>,
    ) -> Result<Self> {
        let parts = Part::read_all(files, saved, threads, host)?;
        let trusted: Vec<bool> = parts.iter().map(Option::is_some).collect();
        let mut parts: Vec<Part> = parts.into_iter().map(Option::unwrap_or_default).collect();

        let unknown: Vec<usize> = (0..parts.len()).filter(|&number| !trusted[number]).collect();
        let storages = unknown.iter().map(|&number| Arc::clone(&files.storages[number])).collect();
        let mut skipped = scan(Files { storages, options: files.options, extents: Vec::new() }, &mut |records| {
            parts[unknown[records.origin.member.number]].push(records);
        })?;
        parts.iter_mut().for_each(|part| part.offsets.shrink_to_fit());

        let mut starts = vec![0];
        for (number, (part, storage)) in parts.iter_mut().zip(&files.storages).enumerate() {
            let mut end = part.len();
            if let Some(&extent) = files.extents.get(number) {
                let (found, name) =
                    (part.len().checked_sub(1).map_or(0, |last| part.get(last).ordinal + 1), storage.name());
                if found != extent.count && !skipped.iter().any(|it| it.error.path.as_deref() == Some(name)) {
                    let error = extent.mismatch(found).in_file(name);
                    skipped.push(if files.options.skip { Skipped { error, length: None } } else { return Err(error) });
                }
                (part.first, end) = (part.position_of(extent.start), part.position_of(extent.end));
            }
            starts.push(starts[number] + (end - part.first) as u64);
        }
        Ok(Self { files: Arc::clone(files), skipped, trusted, parts, starts })
    }

    /// How many records come before each file, and then the total.
    pub fn starts(&self) -> &[u64] {
        &self.starts
    }

    /// The size of the files, up to the end of their last records.
    pub fn bytes(&self) -> u64 {
        self.parts.iter().filter_map(|part| part.offsets.last()).sum()
    }

    pub fn total(&self) -> u64 {
        self.starts[self.parts.len()]
    }

    /// The file that holds record `id`, and the record's place in it.
    #[inline]
    pub fn get(&self, id: u64) -> (usize, Entry) {
        let number = self.starts.partition_point(|&start| start <= id) - 1;
        (number, self.parts[number].get(self.parts[number].first + (id - self.starts[number]) as usize))
    }

    /// One file's index in DALI's format: a line of `offset size` for each frame.
    pub fn text(&self, number: usize) -> Result<String> {
        let part = self.parts.get(number).ok_or_else(|| Error::invalid(format!("there is no file number {number}")))?;
        let mut text = String::new();
        for entry in (0..part.len()).map(|position| part.get(position)) {
            let _ = writeln!(text, "{} {}", entry.offset, entry.len + OVERHEAD as u64);
        }
        Ok(text)
    }
}

impl Part {
    fn len(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    /// How many records have a smaller number.
    fn position_of(&self, ordinal: u64) -> usize {
        let (before, after) = self.breaks.split_at(self.breaks.partition_point(|gap| gap.ordinal <= ordinal));
        let position = before.last().map_or(ordinal, |gap| gap.position as u64 + (ordinal - gap.ordinal));
        (position as usize).min(after.first().map_or(self.len(), |gap| gap.position))
    }

    fn push(&mut self, records: &Records) {
        let (previous_end, mut offset) = (self.offsets.pop().unwrap_or(0), records.origin.offset);
        if offset != previous_end {
            self.breaks.push(Break { position: self.offsets.len(), ordinal: records.origin.ordinal, previous_end });
        }
        self.offsets.push(offset);
        for index in 0..records.count() - 1 {
            offset += (records.get(index).len() + OVERHEAD) as u64;
            self.offsets.push(offset);
        }
        self.offsets.push(records.origin.offset + records.bytes());
    }

    #[inline]
    fn get(&self, position: usize) -> Entry {
        let (before, after) = self.breaks.split_at(self.breaks.partition_point(|gap| gap.position <= position));
        let ordinal = before.last().map_or(position as u64, |gap| gap.ordinal + (position - gap.position) as u64);
        let next = after.first().filter(|gap| gap.position == position + 1);
        let (offset, end) = (self.offsets[position], next.map_or(self.offsets[position + 1], |gap| gap.previous_end));
        Entry { ordinal, offset, len: end - offset - OVERHEAD as u64 }
    }

    /// Each file's saved index, where it has one that fits.
    fn read_all(
        files: &Files,
        saved: &[Option<Arc<dyn Storage>>],
        threads: usize,
        host: &dyn Host,
    ) -> Result<Vec<Option<Self>>> {
        let (workers, limit) = (Workers::new(threads), files.options.max_record_bytes);
        let start = |(number, storage): (usize, &Arc<dyn Storage>)| {
            let (saved, storage) = (saved.get(number)?.clone()?, Arc::clone(storage));
            let lane = Lane::for_medium(storage.medium(), Lane::Fetch);
            Some(workers.spawn(lane, move || Ok(Self::read(&*saved, &*storage, limit))))
        };
        let tasks: Vec<_> = files.storages.iter().enumerate().map(start).collect();
        tasks.into_iter().map(|task| task.map_or(Ok(None), |task| task.wait(host))).collect()
    }

    /// A saved index, if its frames tile the file and agree with the headers that are looked at. Each header is checked
    /// again when its record is read.
    fn read(saved: &dyn Storage, storage: &dyn Storage, max_record_bytes: u64) -> Option<Self> {
        let open = |storage: &dyn Storage| match storage.open(&Arc::default()) {
            Ok(Opened::Seekable(file)) => Some(file),
            _ => None,
        };
        let (saved, file) = (open(saved)?, open(storage)?);
        if saved.size() / LONGEST_LINE > file.size() / OVERHEAD as u64 {
            return None;
        }
        let mut text = BufReader::with_capacity(1 << 20, InOrder::boxed(saved));
        let (mut part, mut line, mut end) = (Self { offsets: vec![0], ..Self::default() }, String::new(), 0u64);
        while text.by_ref().take(LONGEST_LINE).read_line(&mut line).ok()? > 0 {
            if line.len() as u64 == LONGEST_LINE {
                return None;
            }
            let mut numbers =
                line.trim_start_matches('\u{feff}').split_ascii_whitespace().map(|word| word.parse::<u64>().ok());
            if let Some(offset) = numbers.next() {
                let size = numbers.next()??;
                let fits = offset? == end
                    && size.checked_sub(OVERHEAD as u64)? <= max_record_bytes
                    && numbers.next().is_none();
                end = end.checked_add(size).filter(|&end| fits && end <= file.size())?;
                part.offsets.push(end);
            }
            line.clear();
        }
        let samples = if storage.medium() == Medium::Disk { 1024 } else { 4 };
        (end == file.size() && part.agrees_with(&*file, samples)).then_some(part)
    }

    fn agrees_with(&self, file: &dyn ReadAt, samples: usize) -> bool {
        // A short index is checked whole. Of a long one, a few samples catch what many would.
        let samples = if self.len() > samples { samples.min(64) } else { samples };
        (0..self.len()).step_by(self.len().div_ceil(samples).max(1)).chain(self.len().checked_sub(1)).all(|position| {
            let (entry, mut header) = (self.get(position), [0; HEADER]);
            file.read_exact_at(&mut header, entry.offset).is_ok() && framing::length(&header) == Some(entry.len)
        })
    }
}
