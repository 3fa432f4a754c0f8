//! Reuses the memory of the small records that a shuffle buffer copies.
//!
//! Left to themselves, workers would free these copies, and would fight the thread that made them for the allocator.

use std::collections::VecDeque;
use std::sync::Arc;

use super::element::Element;
use super::records::{Data, Records};
use crate::prefetch::prefetch;

const LARGEST_RECORD: usize = 8 << 10;
/// More than the records on their way to a parser usually take. It is reached where a later stage keeps them.
const MOST_BYTES: usize = 16 << 20;
/// How many records before its reuse memory is brought into cache.
const LEAD: usize = 8;

#[derive(Default)]
pub struct Copies {
    /// The memory of records that have been given out, oldest first.
    lent: VecDeque<Arc<[u8]>>,
    bytes: usize,
}

impl Copies {
    /// As [`Element::detached`].
    #[inline]
    pub fn detach(&mut self, element: Element) -> Element {
        let Element::Records(record) = element else { return element.detached() };
        record.prefetch_following();
        self.lent.get(LEAD).inspect(|memory| prefetch(&memory[..]));
        let is_back = self.lent.front().is_some_and(|memory| Arc::strong_count(memory) == 1);
        Element::Records(record.detached(if is_back { self.take_oldest() } else { None }))
    }

    /// Keeps the memory of an element that is given out, to use again once the element is gone.
    #[inline]
    pub fn lend(&mut self, element: &Element) {
        if let Element::Records(Records { data: Data::Own { memory, .. }, .. }) = element
            && memory.len() <= LARGEST_RECORD
        {
            self.bytes += memory.len();
            self.lent.push_back(Arc::clone(memory));
            while self.bytes > MOST_BYTES {
                self.take_oldest();
            }
        }
    }

    fn take_oldest(&mut self) -> Option<Arc<[u8]>> {
        self.lent.pop_front().inspect(|memory| self.bytes -= memory.len())
    }
}
