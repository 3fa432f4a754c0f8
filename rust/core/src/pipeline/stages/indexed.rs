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
use crate::records::{Entry, Table};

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
    at: Box<dyn Fn(u64) -> u64 + Send>,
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
    epoch: u64,
    position: u64,
    /// Whether the damage that the index left out is still to be reported.
    reports: bool,
    ids: Ids,
    /// The entries from `position` on, last first. Looking many up at once overlaps their cache misses.
    looked_up: Vec<(usize, Entry)>,
}

impl Indexed {
    pub fn new(table: &Arc<Table>, epoch: u64, ids: Ids, reports: bool, at: state::Indexed) -> Self {
        Self { table: Arc::clone(table), epoch, position: at.given, reports, ids, looked_up: Vec::new() }
    }

    pub fn checked(self, checked: bool) -> Input {
        if checked { Input::new(Checked(self)) } else { Input::new(self) }
    }
}

impl Stage for Indexed {
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        if self.looked_up.is_empty() {
            let positions = self.position..self.ids.count.min(self.position + most.min(64) as u64);
            let ids: Vec<u64> = positions.rev().map(&self.ids.at).collect();
            self.looked_up.extend(ids.into_iter().map(|id| self.table.index.get(id)));
        }
        let entry = self.looked_up.last().copied();
        self.skip(pull, 1)?;
        Ok(entry.map(|entry| Element::Records(self.table.get(entry, self.epoch))))
    }

    #[inline]
    fn skip(&mut self, pull: &mut Pull<'_>, most: u64) -> Result<u64> {
        if self.position.is_multiple_of(1 << 12) {
            pull.host.poll()?;
            if std::mem::take(&mut self.reports) && self.position == 0 {
                pull.skipped.extend_from_slice(&self.table.index.skipped);
            }
        }
        let count = most.min(self.ids.count.saturating_sub(self.position));
        self.position += count;
        self.looked_up.truncate(self.looked_up.len().saturating_sub(count as usize));
        Ok(count)
    }

    fn save(&self) -> State {
        State::new(state::Indexed { given: self.position }, [])
    }
}

/// Drops the records whose data is damaged.
struct Checked(Indexed);

impl Stage for Checked {
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        loop {
            pull.host.poll()?;
            let Some(Element::Records(mut record)) = self.0.next(pull, most)? else { return Ok(None) };
            match record.load().map_err(|error| rejection(&record, error, true)) {
                Err(Event::Failed(error)) => {
                    // It may be an interruption, after which the record is read again.
                    self.0.position -= 1;
                    self.0.looked_up.clear();
                    return Err(error);
                }
                Err(Event::Dropped(skipped)) => pull.skipped.extend(skipped),
                _ => return Ok(Some(Element::Records(record))),
            }
        }
    }

    fn save(&self) -> State {
        self.0.save()
    }
}
