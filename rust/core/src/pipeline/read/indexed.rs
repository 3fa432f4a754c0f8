//! Records by position. They stay in their files until a worker needs them, so a rank reads only its own.

use std::sync::Arc;

use super::index::{Entry, Index};
use crate::array::Value;
use crate::parse::Parser;
use crate::pipeline::element::Element;
use crate::pipeline::load::load;
use crate::pipeline::parse::parse;
use crate::pipeline::plan::{Context, Node, Order, Plan, Site};
use crate::pipeline::records::{Data, Member, Origin, Records};
use crate::pipeline::stage::{Input, Pull, Resume, Stage, State};
use crate::pipeline::workers::{Workers, guarded};
use crate::random::{Permutation, below, mix};
use crate::source::Medium;
use crate::{Error, ErrorKind, Result};

/// An index and its files, each opened when first read.
pub struct Table {
    index: Arc<Index>,
    members: Vec<Arc<Member>>,
}

impl Table {
    pub fn new(index: &Arc<Index>) -> Result<Self> {
        Self::at(
            &Site::root(&Arc::new(Node::Indexed { index: Arc::clone(index), order: Order::Files { cycle: 1 } })),
            index,
        )
    }

    fn at(site: &Arc<Site>, index: &Arc<Index>) -> Result<Self> {
        let members = (0..index.files.storages.len()).map(|number| Member::new(site, number)).collect::<Result<_>>()?;
        Ok(Self { index: Arc::clone(index), members })
    }

    #[inline]
    fn get(&self, (number, entry): (usize, Entry), epoch: u64) -> Records {
        let origin =
            Origin { member: Arc::clone(&self.members[number]), epoch, ordinal: entry.ordinal, offset: entry.offset };
        Records::new(origin, Data::Stored { len: entry.len })
    }

    /// Reads and checks these records. A negative id counts from the end.
    pub fn read(&self, ids: &[i64], epoch: u64) -> Result<Vec<Records>> {
        let total = self.index.total();
        let record = |&id: &i64| match if id < 0 { total.checked_add_signed(id) } else { Some(id as u64) } {
            Some(position) if position < total => Ok(self.get(self.index.get(position), epoch)),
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
        let parse =
            |record: &mut [Records]| parse(parser, record, None).map_err(|fault| record[0].origin.blame(fault.error));
        guarded(|| self.read(ids, epoch)?.chunks_mut(1).map(parse).collect())
    }
}

pub fn indexed(context: &Context, node: &Plan, index: &Arc<Index>, order: Order, from: Resume<'_>) -> Result<Input> {
    let (table, epoch, total) = (Arc::new(Table::at(&context.site(node), index)?), context.epoch, index.total());
    let stage = move |count, reports, from: &Resume<'_>, id_at| {
        Input::new(Indexed {
            table: Arc::clone(&table),
            epoch,
            position: from.number(0),
            count,
            reports,
            id_at,
            looked_up: Vec::new(),
        })
    };
    let id_at: IdAt = match order {
        Order::Files { cycle: 1 } => Box::new(|position| position),
        Order::Files { cycle } => {
            let starts = index.starts().to_vec();
            return Ok(Input::new(super::each_file(starts.len() - 1, cycle, 0, from, move |number, from| {
                let first = starts[number];
                Ok(stage(starts[number + 1] - first, number == 0, &from, Box::new(move |position| first + position)))
            })?));
        }
        Order::Dealt { hands } => {
            let each = total / hands;
            Box::new(
                move |position| {
                    if position < each * hands { position % hands * each + position / hands } else { position }
                },
            )
        }
        Order::Shuffled { seed, block } => shuffled(total, block, context.key(seed, true)),
    };
    Ok(stage(total, true, &from, id_at))
}

type IdAt = Box<dyn Fn(u64) -> u64 + Send>;

/// Whole blocks are permuted, and the short last one is put between two of them.
fn shuffled(total: u64, block: u64, key: u64) -> IdAt {
    let (blocks, short) = (total / block, total % block);
    let (permutation, short_at) = (Permutation::new(blocks, key), below(mix(key, u64::MAX), blocks + 1) * block);
    Box::new(move |position| match position.checked_sub(short_at) {
        _ if block == 1 => permutation.get(position),
        Some(inside) if inside < short => blocks * block + inside,
        past => {
            let position = if past.is_some() { position - short } else { position };
            permutation.get(position / block) * block + position % block
        }
    })
}

struct Indexed {
    table: Arc<Table>,
    epoch: u64,
    position: u64,
    count: u64,
    /// Whether the damage that the index left out is still to be reported.
    reports: bool,
    id_at: IdAt,
    /// The entries from `position` on, last first. Looking many up at once overlaps their cache misses.
    looked_up: Vec<(usize, Entry)>,
}

impl Stage for Indexed {
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        if self.looked_up.is_empty() {
            let positions = self.position..self.count.min(self.position + most.min(64) as u64);
            let ids: Vec<u64> = positions.rev().map(&self.id_at).collect();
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
        let count = most.min(self.count.saturating_sub(self.position));
        self.position += count;
        self.looked_up.truncate(self.looked_up.len().saturating_sub(count as usize));
        Ok(count)
    }

    fn save(&self) -> State {
        State::of(&[self.position], [])
    }
}
