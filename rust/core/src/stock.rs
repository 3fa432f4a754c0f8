//! Small blocks of memory that a thread keeps for its next use, and passes to other threads in bundles.
//!
//! What an allocator gives has long left every cache. It also takes a miss for each block that another thread has freed,
//! which comes to tens of milliseconds when a shuffle buffer is emptied.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::process::{PerProcess, lock};

const THREAD_BYTES: usize = 4 << 20;
const DEPOT_BYTES: usize = 96 << 20;

/// Blocks of one size.
struct Bundle<T> {
    blocks: Vec<T>,
    size: usize,
}

impl<T> Bundle<T> {
    const EMPTY: Self = Self { blocks: Vec::new(), size: 0 };

    fn bytes(&self) -> usize {
        self.blocks.len() * self.size
    }
}

/// What the threads have no room for, by class. Each count spares a look under its lock.
pub struct Depot<T, const CLASSES: usize> {
    shelves: [(AtomicUsize, Mutex<Vec<Bundle<T>>>); CLASSES],
    bytes: AtomicUsize,
    /// Whether it has overflowed since a block was last wanted. It then keeps nothing, since some of a shuffle
    /// buffer's blocks lie on every page that it had, and would keep them all from the system.
    is_shut: AtomicBool,
}

impl<T, const CLASSES: usize> Default for Depot<T, CLASSES> {
    fn default() -> Self {
        Self { shelves: std::array::from_fn(|_| Default::default()), bytes: 0.into(), is_shut: false.into() }
    }
}

impl<T, const CLASSES: usize> Depot<T, CLASSES> {
    fn take(&self, class: usize) -> Option<Bundle<T>> {
        let (count, shelf) = &self.shelves[class];
        let bundle = (count.load(Relaxed) > 0).then(|| lock(shelf).pop())??;
        count.fetch_sub(1, Relaxed);
        self.bytes.fetch_sub(bundle.bytes(), Relaxed);
        Some(bundle)
    }

    fn put(&self, class: usize, bundle: Bundle<T>) {
        if self.bytes.load(Relaxed) + bundle.bytes() > DEPOT_BYTES {
            self.is_shut.store(true, Relaxed);
            (0..CLASSES).for_each(|class| while self.take(class).is_some() {});
        } else if !bundle.blocks.is_empty() && !self.is_shut.load(Relaxed) {
            let (count, shelf) = &self.shelves[class];
            self.bytes.fetch_add(bundle.bytes(), Relaxed);
            count.fetch_add(1, Relaxed);
            lock(shelf).push(bundle);
        }
    }
}

/// One thread's blocks, which go to the depot when it ends. All the blocks of a class have one size.
pub struct Stock<T: Send + 'static, const CLASSES: usize> {
    by_class: [Bundle<T>; CLASSES],
    bytes: usize,
    depot: &'static PerProcess<Depot<T, CLASSES>>,
}

impl<T: Send, const CLASSES: usize> Stock<T, CLASSES> {
    pub const fn new(depot: &'static PerProcess<Depot<T, CLASSES>>) -> Self {
        Self { by_class: [Bundle::EMPTY; CLASSES], bytes: 0, depot }
    }

    /// The blocks that it has of a class. The last is taken first.
    #[inline]
    pub fn blocks(&self, class: usize) -> &[T] {
        &self.by_class[class].blocks
    }

    #[inline]
    pub fn take(&mut self, class: usize) -> Option<T> {
        if self.by_class[class].blocks.is_empty() {
            self.refill(class);
        }
        let own = &mut self.by_class[class];
        own.blocks.pop().inspect(|_| self.bytes -= own.size)
    }

    #[inline]
    pub fn put(&mut self, class: usize, block: T, size: usize) {
        if self.bytes >= THREAD_BYTES {
            self.hand_in_largest();
        }
        self.by_class[class].blocks.push(block);
        (self.by_class[class].size, self.bytes) = (size, self.bytes + size);
    }

    #[cold]
    fn refill(&mut self, class: usize) {
        let depot = self.depot.get();
        if depot.is_shut.load(Relaxed) {
            depot.is_shut.store(false, Relaxed);
        }
        if let Some(bundle) = depot.take(class) {
            self.bytes += bundle.bytes();
            self.by_class[class] = bundle;
        }
    }

    /// Its older half, which is the less likely to be in cache.
    #[cold]
    fn hand_in_largest(&mut self) {
        let class = (0..CLASSES).max_by_key(|&class| self.by_class[class].bytes()).unwrap_or(0);
        self.hand_in(class, self.by_class[class].blocks.len().div_ceil(2));
    }

    fn hand_in(&mut self, class: usize, blocks: usize) {
        let own = &mut self.by_class[class];
        let bundle = Bundle { blocks: own.blocks.drain(..blocks).collect(), size: own.size };
        self.bytes -= bundle.bytes();
        self.depot.get().put(class, bundle);
    }
}

impl<T: Send, const CLASSES: usize> Drop for Stock<T, CLASSES> {
    fn drop(&mut self) {
        (0..CLASSES).for_each(|class| self.hand_in(class, self.by_class[class].blocks.len()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_thread_has_left_is_kept_whole_or_not_at_all() {
        static DEPOT: PerProcess<Depot<usize, 2>> = PerProcess::new();
        let most = DEPOT_BYTES >> 20;
        for (left, kept) in [(most, most), (most + 20, 0), (10, 10)] {
            let mut stock = Stock::new(&DEPOT);
            (0..left).for_each(|block| stock.put(block % 2, block, 1 << 20));
            drop(stock);
            let mut stock = Stock::new(&DEPOT);
            let [even, odd] = [0, 1].map(|class| Vec::from_iter(std::iter::from_fn(|| stock.take(class))));
            assert!(even.iter().all(|block| block % 2 == 0) && odd.iter().all(|block| block % 2 == 1));
            assert_eq!((even.len() + odd.len(), stock.bytes), (kept, 0));
        }
    }
}
