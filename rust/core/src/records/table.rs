//! Random access to the records of an index.

use std::sync::Arc;

use super::files::Member;
use super::index::Index;
use super::load::load;
use super::parse::parse;
use super::run::{Data, Origin, Records, UNFOUND};
use crate::array::Value;
use crate::framing::OVERHEAD;
use crate::parse::Parser;
use crate::runtime::{Workers, guarded};
use crate::source::Medium;
use crate::source::index::Entry;
use crate::{Error, ErrorKind, Result};

/// An index and its files, each opened when first read.
pub struct Table {
    pub index: Arc<Index>,
    /// What a record takes in its file.
    pub mean_bytes: usize,
    members: Vec<Arc<Member>>,
}

impl Table {
    pub fn new(index: &Arc<Index>) -> Self {
        Self::of(index, (0..).map_while(|number| index.files.member(number)).map(Arc::new).collect())
    }

    pub fn of(index: &Arc<Index>, members: Vec<Arc<Member>>) -> Self {
        let frames: u64 = index.files.places.iter().map(|places| places.frames()).sum();
        Self { index: Arc::clone(index), mean_bytes: OVERHEAD.max((index.bytes() / frames.max(1)) as usize), members }
    }

    #[inline]
    pub fn get(&self, id: u64, epoch: u64) -> Records {
        let (number, ordinal) = self.index.get(id);
        let unfound = Entry { offset: UNFOUND, len: (self.mean_bytes - OVERHEAD) as u64 };
        let Entry { offset, len } = self.index.files.places[number].at_hand(ordinal).unwrap_or(unfound);
        Records::new(Origin { member: Arc::clone(&self.members[number]), epoch, ordinal, offset }, Data::Stored { len })
    }

    /// Reads and checks these records. A negative id counts from the end.
    pub fn read(&self, ids: &[i64], epoch: u64) -> Result<Vec<Records>> {
        let total = self.index.total();
        let record = |&id: &i64| match if id < 0 { total.checked_add_signed(id) } else { Some(id as u64) } {
            Some(position) if position < total => Ok(self.get(position, epoch)),
            _ => Err(Error::new(ErrorKind::OutOfRange, format!("index {id} is out of range for {total} records"))),
        };
        let mut records = ids.iter().map(record).collect::<Result<Vec<_>>>()?;
        let remote = records.len() > 1 && records[0].origin.member.storage.medium() == Medium::Remote;
        let workers = remote.then(|| Workers::new(1));
        match load(&mut records, 0, workers.as_deref().map(|workers| &**workers)) {
            Ok(()) => Ok(records),
            Err(fault) => Err(fault.row.iter().fold(fault.error, |error, &row| records[row].origin.blame(error))),
        }
    }

    /// Reads these records and parses each by itself.
    pub fn parse(&self, ids: &[i64], epoch: u64, parser: &Parser) -> Result<Vec<Vec<Value>>> {
        let parse_one =
            |record: &mut [Records]| parse(parser, record, None).map_err(|fault| record[0].origin.blame(fault.error));
        guarded(|| self.read(ids, epoch)?.chunks_mut(1).map(parse_one).collect())
    }
}
