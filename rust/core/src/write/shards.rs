//! Deals records to a set of files, and publishes the set so that it never looks whole before it is.

use std::ffi::OsString;

use super::records::{Format, RecordFile};
use super::sink::{Naming, Opener};
use crate::Result;

#[derive(Clone, Copy, Debug)]
pub enum Split {
    /// This many files, at least one, which take a record each in turn.
    RoundRobin(usize),
    /// One file after another, each with at most this many bytes before compression, or else a single record.
    Size(u64),
}

pub fn shard_suffix(number: usize, count: usize) -> String {
    format!("-{number:05}-of-{count:05}")
}

pub struct Dealer {
    open: Opener,
    prefix: OsString,
    /// What follows a shard's numbers, such as `.gz`.
    ending: OsString,
    format: Format,
    split: Split,
    /// The shard whose turn it is, or the bytes in the last one.
    progress: u64,
}

impl Dealer {
    pub fn new(open: Opener, prefix: OsString, ending: OsString, format: Format, split: Split) -> Self {
        Self { open, prefix, ending, format, split, progress: 0 }
    }

    pub fn start(&mut self, files: &mut Vec<RecordFile>) -> Result<()> {
        let Split::RoundRobin(count) = self.split else { return self.add_sized(files) };
        for number in 0..count {
            let name = self.name(number, count);
            files.push(RecordFile::create(&mut self.open, &name, Naming::Final, self.format, count)?);
        }
        Ok(())
    }

    /// The file for the next frame, unless it has yet to be opened.
    pub fn peek(&self, files: &[RecordFile], frame: usize) -> Option<usize> {
        match self.split {
            Split::RoundRobin(_) => Some(self.progress as usize),
            Split::Size(most) => (self.progress == 0 || self.progress + frame as u64 <= most).then(|| files.len() - 1),
        }
    }

    pub fn deal<'a>(&mut self, files: &'a mut Vec<RecordFile>, frame: usize) -> Result<&'a mut RecordFile> {
        let number = self.peek(files, frame).unwrap_or(files.len());
        if number == files.len() {
            files[number - 1].seal()?;
            self.add_sized(files)?;
        }
        self.progress = match self.split {
            Split::RoundRobin(count) => (self.progress + 1) % count as u64,
            Split::Size(_) => self.progress + frame as u64,
        };
        Ok(&mut files[number])
    }

    pub fn close(&self, files: &mut [RecordFile]) -> Result<()> {
        let count = files.len();
        if let Split::Size(_) = self.split {
            files[count - 1].seal()?;
            files.iter_mut().enumerate().try_for_each(|(number, file)| file.aim(&self.name(number, count)))?;
        } else {
            files.iter_mut().try_for_each(RecordFile::seal)?;
        }
        // The last shard is missing from now until the end, so a mixture of old and new shards is never complete.
        if let [_, .., last] = files {
            last.withdraw()?;
        }
        files.iter_mut().try_for_each(RecordFile::publish)
    }

    fn add_sized(&mut self, files: &mut Vec<RecordFile>) -> Result<()> {
        let name = self.name(files.len(), 0);
        files.push(RecordFile::create(&mut self.open, &name, Naming::Provisional, self.format, 1)?);
        self.progress = 0;
        Ok(())
    }

    fn name(&self, number: usize, count: usize) -> OsString {
        let mut name = self.prefix.clone();
        name.push(shard_suffix(number, count));
        name.push(&self.ending);
        name
    }
}
