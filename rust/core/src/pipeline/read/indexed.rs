//! Records in an order that an index gives. They stay in their files until a worker needs them, so a rank reads only its own.

use std::sync::Arc;

use super::index::{Entry, Index};
use super::table::Table;
use crate::Result;
use crate::pipeline::element::{Element, unpaired};
use crate::pipeline::plan::{Context, Order, Plan};
use crate::pipeline::stage::{Input, Pull, Resume, Stage, State};
use crate::pipeline::work::{Event, rejection};
use crate::random::{Permutation, below, mix};

pub fn indexed(
    context: &Context,
    node: &Plan,
    index: &Arc<Index>,
    order: Order,
    checked: bool,
    from: Resume<'_>,
) -> Result<Input> {
    let paired = context.paired;
    if let Some(gap) = index.skipped.first().filter(|_| paired) {
        return Err(unpaired(gap.error.clone()));
    }
    let (table, epoch, total) = (Arc::new(Table::at(&context.site(node), index)?), context.epoch, index.total());
    let stage = move |count, reports, from: &Resume<'_>, id_at| {
        let stage = Indexed {
            table: Arc::clone(&table),
            epoch,
            position: from.number(0),
            count,
            reports,
            id_at,
            looked_up: Vec::new(),
        };
        if checked && !paired { Input::new(Checked(stage)) } else { Input::new(stage) }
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
        Order::Shuffled { seed, block, reshuffle } => shuffled(total, block, context.key(seed, reshuffle)),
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
