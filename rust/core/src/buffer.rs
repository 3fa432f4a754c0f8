//! Aligned byte buffers that return to a pool, since touching fresh pages costs more than filling them.

use std::cell::Cell;
use std::ops::{Deref, DerefMut, RangeInclusive};
use std::sync::Mutex;

use crate::process::{PerProcess, lock};
use crate::{Error, Result};

const ALIGN: usize = 64;
/// Smaller buffers are left to the allocator, which needs no lock. Each larger one stands for so much work that the
/// pool's lock is rarely wanted.
const SMALLEST_POOLED: usize = 32 << 10;
/// Up to this size, what a thread has just used is likely to be in its core's own cache.
const LARGEST_WARM: usize = 512 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// What the pool may hold while an iterator runs, and once none does.
const BUSY_BYTES: usize = 1 << 30;
const IDLE_BYTES: usize = 128 << 20;

thread_local! {
    /// The last such buffer that this thread gave back. From the pool, it would as likely go to another core.
    static WARM: Cell<Box<[u8]>> = Cell::default();
}

/// Bytes aligned to a cache line. **A new buffer may hold what an earlier one did**, so write all that you hand out.
#[derive(Default)]
pub struct Buffer {
    memory: Box<[u8]>,
    start: usize,
    len: usize,
}

impl Buffer {
    /// It may take one that is up to half as large again, which is likelier to be in cache than a new one.
    pub fn new(len: usize) -> Result<Self> {
        Self::with_excess(len, len / 2)
    }

    /// For one that will be kept long. It takes at most a quarter more than its length.
    pub fn snug(len: usize) -> Result<Self> {
        Self::with_excess(len, 0)
    }

    fn with_excess(len: usize, excess: usize) -> Result<Self> {
        let refused = || Error::exhausted(format!("out of memory for a buffer of {len} bytes"));
        let capacity = size_class(len).ok_or_else(refused)?;
        let reused = (capacity >= SMALLEST_POOLED).then(|| reuse(capacity..=capacity.saturating_add(excess)));
        let memory = reused.flatten().or_else(|| allocate(capacity)).ok_or_else(refused)?;
        Ok(Self { start: memory.as_ptr().align_offset(ALIGN), memory, len })
    }

    /// Changes the length, keeping the first `keep` bytes.
    pub fn resize(&mut self, len: usize, keep: usize) -> Result<()> {
        if len > self.memory.len() - self.start {
            let mut larger = Self::new(len)?;
            larger[..keep].copy_from_slice(&self[..keep]);
            *self = larger;
        }
        self.len = len;
        Ok(())
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.memory[self.start..self.start + self.len]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory[self.start..self.start + self.len]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if (SMALLEST_POOLED..=LARGEST_WARM).contains(&self.memory.len()) {
            self.memory = swap_warm(std::mem::take(&mut self.memory));
        }
        if self.memory.len() >= SMALLEST_POOLED {
            lock(pool()).put(std::mem::take(&mut self.memory));
        }
    }
}

/// A thread that is ending keeps nothing.
fn swap_warm(memory: Box<[u8]>) -> Box<[u8]> {
    WARM.try_with(|warm| warm.replace(memory)).unwrap_or_default()
}

fn reuse(capacities: RangeInclusive<usize>) -> Option<Box<[u8]>> {
    let warm = swap_warm(Box::default());
    if capacities.contains(&warm.len()) {
        return Some(warm);
    }
    swap_warm(warm);
    lock(pool()).take(capacities)
}

/// Four sizes for each power of two, with room to align. They are mimalloc's own, so it does not round them up again.
fn size_class(len: usize) -> Option<usize> {
    let needed = len.checked_add(ALIGN)?;
    needed.checked_next_multiple_of(needed.checked_next_power_of_two()? / 8)
}

fn allocate(capacity: usize) -> Option<Box<[u8]>> {
    let memory = bytemuck::try_zeroed_slice_box::<u8>(capacity).ok()?;
    #[cfg(target_os = "linux")]
    if capacity >= 2 * HUGE_PAGE {
        let pages = &memory[memory.as_ptr().align_offset(HUGE_PAGE)..];
        // SAFETY: the range lies in memory that we own, and this advice does not change its contents.
        unsafe { libc::madvise(pages.as_ptr().cast_mut().cast(), pages.len(), libc::MADV_HUGEPAGE) };
    }
    Some(memory)
}

#[derive(Default)]
struct Pool {
    free: std::collections::BTreeMap<usize, Vec<Box<[u8]>>>,
    bytes: usize,
    users: usize,
}

impl Pool {
    /// The buffer that came back last, as the likeliest to be in cache.
    fn take(&mut self, capacities: RangeInclusive<usize>) -> Option<Box<[u8]>> {
        let memory = self.free.range_mut(capacities).find_map(|(_, class)| class.pop())?;
        self.bytes -= memory.len();
        Some(memory)
    }

    fn put(&mut self, memory: Box<[u8]>) {
        self.bytes += memory.len();
        self.free.entry(memory.len()).or_default().push(memory);
        self.trim();
    }

    fn trim(&mut self) {
        while self.bytes > if self.users > 0 { BUSY_BYTES } else { IDLE_BYTES } {
            self.bytes -= self.free.values_mut().rev().find_map(Vec::pop).map_or(0, |memory| memory.len());
        }
    }
}

fn pool() -> &'static Mutex<Pool> {
    static POOL: PerProcess<Mutex<Pool>> = PerProcess::new();
    POOL.get()
}

/// Lets the pool grow while it lives.
pub struct PoolLease(&'static Mutex<Pool>);

impl PoolLease {
    pub fn take() -> Self {
        let pool = pool();
        lock(pool).users += 1;
        Self(pool)
    }
}

impl Drop for PoolLease {
    fn drop(&mut self) {
        let mut pool = lock(self.0);
        pool.users -= 1;
        if pool.users == 0 && pool.bytes > IDLE_BYTES {
            // Those that stay should be neighbours. Scattered, they would keep the pages of the others from the system.
            pool.free.values_mut().for_each(|class| class.sort_unstable_by_key(|memory| memory.as_ptr()));
        }
        pool.trim();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_are_aligned_and_keep_their_prefix() {
        for len in [0, 1, 63, 512, 5000, 1 << 22] {
            let mut buffer = Buffer::new(len).unwrap();
            assert_eq!((buffer.len(), buffer.as_ptr() as usize % ALIGN), (len, 0));
            buffer.fill(7);
            buffer.resize(3 * len + 1, len).unwrap();
            assert!(buffer[..len].iter().all(|&byte| byte == 7));
        }
    }

    #[test]
    fn a_thread_gets_its_last_buffer_again_if_that_fits() {
        let address = |len: usize| Buffer::new(len).unwrap().as_ptr().addr();
        let first = address(300 << 10);
        let others = std::thread::spawn(move || address(300 << 10)).join().unwrap();
        assert!(others != first && address(1 << 20) != first);
        assert_eq!(address(300 << 10), first);
    }

    #[test]
    fn a_size_is_rounded_up_once() {
        let kibibytes = [100, 112, 128].map(|len| size_class(len << 10).unwrap() >> 10);
        assert_eq!(kibibytes, [112, 128, 160]);
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        assert!(Buffer::new(usize::MAX).is_err());
        assert!(Buffer::new(1 << 60).is_err());
    }
}
