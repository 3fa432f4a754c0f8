//! A writer's life: open, then closed, abandoned or failed for good.

use std::ffi::{OsStr, OsString};

use super::batch::Batch;
use super::records::{Format, RecordFile, frames};
use super::shards::{Dealer, Split};
use super::sink::{Naming, Opener};
use crate::framing::OVERHEAD;
use crate::process::usable_cores;
use crate::{Error, Result};

/// More threads than this encode faster than one can write.
const MOST_ENCODERS: usize = 4;

enum State {
    Open,
    Closed,
    Failed(Error),
}

/// Writes one file or a set of shards. Dropping it publishes nothing.
pub struct Writer {
    name: String,
    files: Vec<RecordFile>,
    dealer: Option<Dealer>,
    state: State,
    encoders: usize,
    partial: Vec<OsString>,
}

impl Writer {
    pub fn create(mut open: Opener, name: &OsStr, format: Format) -> Result<Self> {
        Ok(Self::new(name, vec![RecordFile::create(&mut open, name, Naming::Final, format, 1)?], None))
    }

    /// Continues a local file in place, or starts it.
    pub fn append(name: &OsStr, format: Format, sync: bool) -> Result<Self> {
        Ok(Self::new(name, vec![RecordFile::append(name, format, sync)?], None))
    }

    pub fn sharded(open: Opener, prefix: &OsStr, ending: &OsStr, format: Format, split: Split) -> Result<Self> {
        let dealer = Dealer::new(open, prefix.to_owned(), ending.to_owned(), format, split);
        let mut writer = Self::new(prefix, Vec::new(), Some(dealer));
        writer.attempt(|files, dealer| dealer.map_or(Ok(()), |dealer| dealer.start(files)))?;
        Ok(writer)
    }

    fn new(name: &OsStr, files: Vec<RecordFile>, dealer: Option<Dealer>) -> Self {
        let (name, encoders) = (name.to_string_lossy().into_owned(), (usable_cores() - 1).min(MOST_ENCODERS));
        Self { name, files, dealer, state: State::Open, encoders, partial: Vec::new() }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Open)
    }

    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    /// Where the data of a failed or abandoned writer was left.
    pub fn partial_files(&self) -> &[OsString] {
        &self.partial
    }

    /// Whether a record of this length would only be buffered.
    pub fn has_room(&self, length: usize) -> bool {
        let frame = length + OVERHEAD;
        let number = self.dealer.as_ref().map_or(Some(0), |dealer| dealer.peek(&self.files, frame));
        number.is_some_and(|number| self.files[number].has_room(frame))
    }

    pub fn write(&mut self, record: &[u8]) -> Result<()> {
        self.attempt(|files, dealer| match dealer {
            Some(dealer) => dealer.deal(files, record.len() + OVERHEAD)?.write_record(record),
            None => files[0].write_record(record),
        })
    }

    pub fn write_batch(&mut self, batch: &Batch<'_>) -> Result<()> {
        let encoders = self.encoders;
        self.attempt(|files, mut dealer| {
            batch.encode(encoders, |bytes| match &mut dealer {
                Some(dealer) => frames(bytes).try_for_each(|it| dealer.deal(files, it.len())?.write_frames(it)),
                None => files[0].write_frames(bytes),
            })
        })
    }

    /// Makes the records so far last, and publishes them. Shards appear only together, so they cannot be flushed.
    pub fn flush(&mut self) -> Result<()> {
        if self.dealer.is_some() {
            return Err(Error::precondition("shards cannot be flushed").in_file(&self.name));
        }
        self.attempt(|files, _| files[0].flush())
    }

    /// Does nothing on a closed writer, and fails again on a failed one.
    pub fn close(&mut self) -> Result<()> {
        if let State::Closed = self.state {
            return Ok(());
        }
        self.attempt(|files, dealer| match dealer {
            Some(dealer) => dealer.close(files),
            None => files[0].seal().and_then(|()| files[0].publish()),
        })?;
        self.state = State::Closed;
        Ok(())
    }

    /// Closes without publishing.
    pub fn abandon(&mut self) {
        if self.is_open() {
            self.give_up(State::Closed);
        }
    }

    fn give_up(&mut self, state: State) {
        let drain = matches!(state, State::Closed);
        self.partial = self.files.iter_mut().filter_map(|file| file.abandon(drain)).collect();
        self.state = state;
    }

    fn attempt(&mut self, action: impl FnOnce(&mut Vec<RecordFile>, Option<&mut Dealer>) -> Result<()>) -> Result<()> {
        match &self.state {
            State::Open => action(&mut self.files, self.dealer.as_mut())
                .inspect_err(|error| self.give_up(State::Failed(error.clone()))),
            State::Closed => Err(Error::precondition("the writer is closed").in_file(&self.name)),
            State::Failed(error) => Err(error.clone()),
        }
    }
}
