//! Records in an order that an index gives. They stay in their files until a worker needs them, so a rank reads only its own.

use std::ops::Range;
use std::sync::Arc;

use crate::Result;
use crate::pipeline::element::Element;
use crate::pipeline::event::Event;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{self, State};
use crate::pipeline::work::rejection;
use crate::random::{Permutation, below, mix};
use crate::records::{Picked, Table};

/// The order in which an index gives out its records.
#[derive(Clone, Copy)]
pub enum Order {
    /// As reading the files would.
    Files { cycle: usize },
    /// Such that dealing them to the ranks in turn gives each one contiguous range.
    Dealt { ranks: u64 },
    /// A permutation of runs of `block` records. With `reshuffle`, it is new each epoch.
    Shuffled { seed: u64, block: u64, reshuffle: bool },
}

/// The record for each position of a pass.
pub struct Ids {
    count: u64,
    at: Box<dyn Fn(u64) -> u64 + Send + Sync>,
}

impl Ids {
    pub fn consecutive(ids: Range<u64>) -> Self {
        Self { count: ids.end - ids.start, at: Box::new(move |position| ids.start + position) }
    }

    pub fn dealt(count: u64, ranks: u64) -> Self {
        let each = count / ranks;
        let at =
            move |position| if position < each * ranks { position % ranks * each + position / ranks } else { position };
        Self { count, at: Box::new(at) }
    }

    /// Whole blocks are permuted, and the short last one is put between two of them.
    pub fn shuffled(count: u64, block: u64, key: u64) -> Self {
        let (blocks, short) = (count / block, count % block);
        let (permutation, short_at) = (Permutation::new(blocks, key), below(mix(key, u64::MAX), blocks + 1) * block);
        let at = move |position: u64| match position.checked_sub(short_at) {
            _ if block == 1 => permutation.get(position),
            Some(inside) if inside < short => blocks * block + inside,
            past => {
                let position = if past.is_some() { position - short } else { position };
                permutation.get(position / block) * block + position % block
            }
        };
        Self { count, at: Box::new(at) }
    }
}

pub struct Indexed {
    table: Arc<Table>,
    /// The records that are still to come.
    rest: Picked,
    position: u64,
    /// Whether the damage that the index left out is still to be reported.
    reports: bool,
}

impl Indexed {
    pub fn new(table: &Arc<Table>, epoch: u64, ids: Ids, reports: bool, at: state::Indexed) -> Self {
        let (own, positions) = (Arc::clone(table), at.given.min(ids.count)..ids.count);
        let rest =
            Picked::new(positions, table.mean_bytes, Arc::new(move |position| own.get((ids.at)(position), epoch)));
        Self { table: Arc::clone(table), rest, position: at.given, reports: reports && at.given == 0 }
    }

    pub fn checked(self, checked: bool) -> Input {
        if checked { Input::new(Checked(self)) } else { Input::new(self) }
    }

    /// Counts up to `most` records as given, and tells how many.
    #[inline]
    fn advance(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<usize> {
        if most == 1 && self.position.is_multiple_of(1 << 12) {
            pull.host.poll()?;
        }
        if std::mem::take(&mut self.reports) {
            pull.skipped.extend_from_slice(&self.table.index.skipped);
        }
        let count = most.min(self.rest.count());
        self.position += count as u64;
        Ok(count)
    }
}

impl Stage for Indexed {
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        Ok(match self.advance(pull, most)? {
            0 | 1 => self.rest.pop_front().map(Element::Records),
            count => Some(Element::Picked(self.rest.split_front(count))),
        })
    }

    fn skip(&mut self, pull: &mut Pull<'_>, most: u64) -> Result<u64> {
        self.advance(pull, most as usize).map(|count| self.rest.split_front(count).count() as u64)
    }

    fn at_hand(&self) -> usize {
        self.rest.count()
    }

    fn save(&self) -> State {
        State::new(state::Indexed { given: self.position }, [])
    }
}

/// Drops the records whose data is damaged.
struct Checked(Indexed);

impl Stage for Checked {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        loop {
            pull.host.poll()?;
            // It counts only once it has been read, since that may be interrupted.
            let Some(mut record) = self.0.rest.clone().pop_front() else { return self.0.next(pull, 1) };
            let loaded = record.load().map_err(|error| rejection(&record, error, true));
            if let Err(Event::Failed(error)) = loaded {
                return Err(error);
            }
            self.0.skip(pull, 1)?;
            match loaded {
                Err(Event::Dropped(skipped)) => pull.skipped.extend(skipped),
                _ => return Ok(Some(Element::Records(record))),
            }
        }
    }

    fn save(&self) -> State {
        self.0.save()
    }
}
