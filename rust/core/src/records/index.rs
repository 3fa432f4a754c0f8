//! Where each record of some files lies.

use std::sync::{Arc, Mutex};

use super::files::{Files, Skipped};
use super::run::Records;
use crate::framing::{HEADER, OVERHEAD};
use crate::process::lock;
use crate::runtime::{Host, Lane, Task, Workers};
use crate::source::index::{Builder, Inflating, Packed, Places, Thrift, trusted};
use crate::source::inflate::{Blocks, Inflater, Points};
use crate::source::{self, Compression, Content, InOrder, Medium, Opened, ReadOptions, Scanner, Storage, Stored};
use crate::{Error, ErrorKind, Result};

/// The access points of an index in memory, times the ratio of compression. Each has a window of up to 32 KiB.
const POINTS_IN_MEMORY: u64 = 2048;

/// What to do about a compressed file that has no saved index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inflation {
    Refuse,
    /// Inflate it, and keep so few access points that those of all files fit in memory.
    ForMemory,
    ForSaving,
}

pub struct Index {
    /// Each has its [`Places`], and a compressed one opens as its content.
    pub files: Arc<Files>,
    /// The damage that was passed over.
    pub skipped: Vec<Skipped>,
    /// For each file, whether its saved index was used.
    pub trusted: Vec<bool>,
    /// For each file, the position of the first record that is read.
    firsts: Vec<u64>,
    /// How many records come before each file, and then the total.
    starts: Vec<u64>,
}

impl Index {
    /// For the files that have no saved index that fits, `scan` is asked to show each record of those that are plain,
    /// and to tell what it has passed over.
    pub fn build(
        files: &Files,
        inflation: Inflation,
        threads: usize,
        host: &dyn Host,
        scan: impl FnOnce(Files, &mut dyn FnMut(&Records)) -> Result<Vec<Skipped>>,
    ) -> Result<Self> {
        let workers = Workers::new(threads);
        let mut places = saved(files, &workers, host)?;
        let trusted: Vec<bool> = places.iter().map(Option::is_some).collect();

        let unknown: Vec<usize> = (0..places.len()).filter(|&number| !trusted[number]).collect();
        // To refuse should not take a look at every file.
        if let Some(storage) =
            unknown.first().map(|&first| &*files.storages[first]).filter(|_| inflation == Inflation::Refuse)
            && let Err(error) = inflated(storage, files.options, inflation, 1, host)
            && error.kind != ErrorKind::DataLoss
            && error.kind != ErrorKind::NotFound
        {
            return Err(error.in_file(storage.name()));
        }
        let mut found: Vec<_> = unknown.iter().map(|_| Found::default()).collect();
        let storages = unknown.iter().map(|&number| Arc::clone(&files.storages[number])).collect();
        let mut skipped =
            scan(Files::new(storages, files.options), &mut |run| found[run.origin.member.number].add(run))?;

        let is_blamed =
            |skipped: &[Skipped], name: &str| skipped.iter().any(|it| it.error.path.as_deref() == Some(name));
        let mut inflating = Vec::new();
        for (number, Found { frames, holes }) in unknown.into_iter().zip(found) {
            let (storage, options, own) = (Arc::clone(&files.storages[number]), files.options, Arc::clone(&workers));
            if frames.frames() == 0 && !is_blamed(&skipped, storage.name()) {
                let (lane, peers) = (Lane::for_medium(storage.medium(), Lane::Stream), places.len() as u64);
                let job = move || {
                    inflated(&*storage, options, inflation, peers, &*own).map_err(|it| it.in_file(storage.name()))
                };
                inflating.push((number, workers.spawn(lane, job)));
            }
            places[number] = Some(Places::new(frames, None, holes));
        }
        for (number, task) in inflating {
            if let Some((own, lost)) = task.wait(host)? {
                places[number] = Some(own);
                skipped.extend(lost);
            }
        }

        let places: Vec<_> = places.into_iter().flatten().map(Arc::new).collect();
        let (mut firsts, mut starts) = (Vec::new(), vec![0]);
        for (number, (own, storage)) in places.iter().zip(&files.storages).enumerate() {
            let mut read = 0..own.records();
            if let Some(&extent) = files.extents.get(number) {
                if own.frames() != extent.count && !is_blamed(&skipped, storage.name()) {
                    let error = extent.mismatch(own.frames()).in_file(storage.name());
                    skipped.push(if files.options.skip { Skipped { error, length: None } } else { return Err(error) });
                }
                read = own.position(extent.start)..own.position(extent.end);
            }
            firsts.push(read.start);
            starts.push(starts[number] + read.end - read.start);
        }
        Ok(Self { files: Arc::new(by_position(files, places)), skipped, trusted, firsts, starts })
    }

    /// How many records come before each file, and then the total.
    pub fn starts(&self) -> &[u64] {
        &self.starts
    }

    /// The uncompressed size of the files, up to the end of their last records.
    pub fn bytes(&self) -> u64 {
        self.files.places.iter().map(|places| places.bytes()).sum()
    }

    pub fn total(&self) -> u64 {
        self.starts[self.firsts.len()]
    }

    /// The file that holds record `id`, and the record's number in it.
    #[inline]
    pub fn get(&self, id: u64) -> (usize, u64) {
        let number = self.starts.partition_point(|&start| start <= id) - 1;
        (number, self.files.places[number].ordinal(self.firsts[number] + id - self.starts[number]))
    }
}

fn by_position(files: &Files, places: Vec<Arc<Places>>) -> Files {
    let content = |(storage, places): (&Arc<dyn Storage>, &Arc<Places>)| -> Arc<dyn Storage> {
        let (storage, places) = (Arc::clone(storage), Arc::clone(places));
        if places.is_compressed() { Arc::new(Inflating { storage, places }) } else { storage }
    };
    // A stream that is entered in the middle has no checksum of its own to go by.
    let verify = files.options.verify || places.iter().any(|places| places.is_compressed());
    let (storages, extents) = (files.storages.iter().zip(&places).map(content).collect(), files.extents.clone());
    Files { extents, places, ..Files::new(storages, ReadOptions { verify, ..files.options }) }
}

/// Each file's saved index, where it has one that fits.
fn saved(files: &Files, workers: &Workers, host: &dyn Host) -> Result<Vec<Option<Places>>> {
    let start = |(number, storage): (usize, &Arc<dyn Storage>)| {
        let Some(saved) = files.saved.as_ref().map_or(Ok(None), |look_up| look_up(number))? else {
            return Ok(Task::done(Ok(None)));
        };
        let (storage, options) = (Arc::clone(storage), files.options);
        let thrift = Thrift::for_one_of(files.storages.len(), storage.medium());
        Ok(workers.spawn(Lane::for_medium(storage.medium(), Lane::Fetch), move || {
            match storage.open(&Arc::default()) {
                Ok(Opened::Seekable(file)) => Ok(trusted(&*saved, &file, &options, thrift)),
                _ => Ok(None),
            }
        }))
    };
    let tasks: Vec<_> = files.storages.iter().enumerate().map(start).collect::<Result<_>>()?;
    tasks.into_iter().map(|task| task.wait(host)).collect()
}

/// The frames of one file, as a scan shows them.
#[derive(Default)]
struct Found {
    frames: Builder,
    holes: Vec<u64>,
}

impl Found {
    fn add(&mut self, run: &Records) {
        self.skip_to(run.origin.ordinal, run.origin.offset);
        match run.count() {
            1 => self.frames.push(run.bytes()),
            count => (0..count).for_each(|index| self.frames.push((run.get(index).len() + OVERHEAD) as u64)),
        }
    }

    /// Each stretch of damage has had a number, as a record would.
    fn skip_to(&mut self, ordinal: u64, offset: u64) {
        while self.frames.frames() < ordinal {
            self.holes.push(self.frames.frames() - self.holes.len() as u64);
            self.frames.push(offset - self.frames.bytes());
        }
    }
}

/// The index of a file, if it is compressed, and what was passed over in it.
fn inflated(
    storage: &dyn Storage,
    options: ReadOptions,
    inflation: Inflation,
    peers: u64,
    host: &dyn Host,
) -> Result<Option<(Places, Vec<Skipped>)>> {
    let Stored(Opened::Seekable(file), compression @ (Compression::Gzip | Compression::Zlib)) =
        source::open_stored(storage, &options)?
    else {
        return Ok(None);
    };
    let least_spacing = match inflation {
        Inflation::Refuse => return Err(Error::precondition("the file is compressed, and has no saved index")),
        Inflation::ForMemory => file.size().saturating_mul(peers) / POINTS_IN_MEMORY,
        Inflation::ForSaving => 0,
    };
    let points = Arc::new(Mutex::new(Points { least_spacing, ..Points::default() }));
    let input_bytes = file.size().clamp(1, if storage.medium() == Medium::Disk { 256 << 10 } else { 16 << 20 });
    let codec = Blocks::new(compression, Arc::clone(&points));
    let content =
        Content::Stream(Box::new(Inflater::with(InOrder::boxed(Arc::clone(&file)), input_bytes as usize, codec)));
    let mut scanner = Scanner::new(content, ReadOptions { verify: false, ..options }, 0);
    let (mut found, mut skipped, mut ordinal, mut is_done) = (Found::default(), Vec::new(), 0, false);
    while !is_done {
        host.poll()?;
        let chunk = scanner.next(512 << 10, true);
        let mut gaps = chunk.gaps.iter().peekable();
        for at in 0..=chunk.frames.len() {
            while let Some(gap) = gaps.next_if(|gap| gap.after == at) {
                let error = gap.error.clone().in_file(storage.name()).at_record(ordinal).at_offset(gap.offset);
                if !options.skip || error.kind != ErrorKind::DataLoss {
                    return Err(error);
                }
                skipped.push(Skipped { error, length: gap.length });
                ordinal += 1;
            }
            if let Some(frame) = chunk.frames.get(at) {
                found.skip_to(ordinal, chunk.base + (frame.start - HEADER) as u64);
                found.frames.push((frame.len + OVERHEAD) as u64);
                ordinal += 1;
            }
        }
        is_done = chunk.last;
    }
    let packed = Packed::of(&*file, compression, std::mem::take(&mut *lock(&points)))?;
    Ok(Some((Places::new(found.frames, Some(packed), found.holes), skipped)))
}
