//! Many records that are not neighbours, as a rule that tells which comes where.
//!
//! The ordering thread moves one of these at the price of a single record, and a worker spells it out.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use super::run::Records;

#[derive(Clone)]
pub struct Picked {
    at: Arc<dyn Fn(u64) -> Records + Send + Sync>,
    positions: Range<u64>,
    /// About what each takes in its file.
    bytes_each: usize,
}

impl Picked {
    pub fn new(positions: Range<u64>, bytes_each: usize, at: Arc<dyn Fn(u64) -> Records + Send + Sync>) -> Self {
        Self { at, positions, bytes_each }
    }

    /// Of single records.
    pub fn of(records: Vec<Records>) -> Self {
        let bytes_each = records.iter().map(Records::bytes).sum::<u64>() as usize / records.len().max(1);
        Self::new(0..records.len() as u64, bytes_each, Arc::new(move |position| records[position as usize].clone()))
    }

    /// Takes `block` records of each part in turn. All parts have the same number of whole blocks.
    pub fn woven(parts: Vec<Self>, block: u64) -> Self {
        let (count, ways) = (parts.iter().map(Self::count).sum::<usize>(), parts.len() as u64);
        let bytes_each = parts.iter().map(|part| part.bytes_each).sum::<usize>() / parts.len();
        let at = move |position: u64| {
            let (turn, within) = (position / block, position % block);
            parts[(turn % ways) as usize].get(turn / ways * block + within)
        };
        Self::new(0..count as u64, bytes_each, Arc::new(at))
    }

    /// The record at `first`, and every `step`th after it.
    pub fn every(self, step: u64, first: u64) -> Self {
        let count = (self.count() as u64 - first).div_ceil(step);
        Self::new(0..count, self.bytes_each, Arc::new(move |position| self.get(first + position * step)))
    }

    #[inline]
    pub fn count(&self) -> usize {
        (self.positions.end - self.positions.start) as usize
    }

    pub fn bytes(&self) -> usize {
        self.count().saturating_mul(self.bytes_each)
    }

    #[inline]
    fn get(&self, index: u64) -> Records {
        (self.at)(self.positions.start + index)
    }

    #[inline]
    pub fn pop_front(&mut self) -> Option<Records> {
        self.positions.next().map(&*self.at)
    }

    pub fn split_front(&mut self, count: usize) -> Self {
        let start = self.positions.start;
        self.positions.start += count as u64;
        Self { positions: start..self.positions.start, ..self.clone() }
    }
}

impl From<Records> for Picked {
    fn from(run: Records) -> Self {
        let (count, bytes) = (run.count(), run.bytes() as usize);
        let run = LazyLock::new(|| run.with_own_member()); // by the worker that first needs it
        Self::new(0..count as u64, bytes / count, Arc::new(move |index| run.single(index as usize)))
    }
}
