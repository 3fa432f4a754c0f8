//! Reuses the memory of the small records that a shuffle buffer copies.
//!
//! Left to themselves, workers would free these copies, and would fight the thread that made them for the allocator.

use std::collections::VecDeque;
use std::sync::Arc;

use super::run::{Data, Records};
use crate::prefetch::prefetch;

const LARGEST_RECORD: usize = 8 << 10;
/// More than the records on their way to a parser usually take. It is reached where a later stage keeps them.
const MOST_BYTES: usize = 16 << 20;
/// What a lent record costs besides its bytes.
const ENTRY_BYTES: usize = 64;
/// How many records before its reuse memory is brought into cache.
const LEAD: usize = 8;

pub struct Copies {
    /// The memory of records that have been given out, oldest first.
    lent: VecDeque<Arc<[u8]>>,
    bytes: usize,
    most_bytes: usize,
}

impl Copies {
    /// For one of `peers` buffers that run side by side.
    pub fn new(peers: usize) -> Self {
        Self { lent: VecDeque::new(), bytes: 0, most_bytes: MOST_BYTES / peers }
    }

    /// As [`Records::detached`].
    #[inline]
    pub fn detach(&mut self, record: Records) -> Records {
        record.prefetch_following();
        self.lent.get(LEAD).inspect(|memory| prefetch(&memory[..]));
        // Where the oldest is still out though a younger one is back, it is a straggler that would block the rest.
        let is_back = |age: usize| self.lent.get(age).is_some_and(|memory| Arc::strong_count(memory) == 1);
        let spare = if is_back(0) || is_back(LEAD / 2) { self.take_oldest() } else { None };
        record.detached(spare)
    }

    /// Keeps the memory of a record that is given out, to use again once the record is gone.
    #[inline]
    pub fn lend(&mut self, record: &Records) {
        if let Data::Own { memory, .. } = &record.data
            && memory.len() <= LARGEST_RECORD
            && Arc::strong_count(memory) == 1
        {
            self.bytes += memory.len() + ENTRY_BYTES;
            self.lent.push_back(Arc::clone(memory));
            while self.bytes > self.most_bytes {
                self.take_oldest();
            }
        }
    }

    fn take_oldest(&mut self) -> Option<Arc<[u8]>> {
        self.lent.pop_front().inspect(|memory| self.bytes -= memory.len() + ENTRY_BYTES)
    }
}
