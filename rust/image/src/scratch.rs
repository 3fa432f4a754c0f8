//! Working memory that each thread keeps from one image to the next.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use crate::error::{Error, Result};

/// A larger buffer is freed after use, so that one huge image does not pin memory for the rest of a run.
const MOST_KEPT: usize = 16 << 20;

/// A cache line.
const ALIGNMENT: usize = 64;

thread_local! {
    static IDLE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Aligned bytes that hold whatever their last user left, and return to the thread's pool when dropped.
pub(crate) struct Scratch {
    bytes: Vec<u8>,
    start: usize,
    len: usize,
}

impl Scratch {
    pub fn new(len: usize) -> Result<Self> {
        let mut bytes = IDLE.with_borrow_mut(Vec::pop).unwrap_or_default();
        let room = len.saturating_add(ALIGNMENT);
        if bytes.len() < room {
            bytes.clear();
            bytes
                .try_reserve_exact(room)
                .map_err(|_| Error::limit(format!("cannot allocate {len} bytes to decode the image")))?;
            bytes.resize(room, 0);
        }
        Ok(Self { start: bytes.as_ptr().addr().wrapping_neg() % ALIGNMENT, bytes, len })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.bytes.capacity() <= MOST_KEPT {
            IDLE.with_borrow_mut(|idle| idle.push(std::mem::take(&mut self.bytes)));
        }
    }
}

impl Deref for Scratch {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[self.start..][..self.len]
    }
}

impl DerefMut for Scratch {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..][..self.len]
    }
}

/// Zeros that start on a cache line, since a vector that straddles two takes twice the time.
pub(crate) struct Floats {
    values: Vec<f32>,
    start: usize,
}

impl Floats {
    pub fn new(len: usize) -> Self {
        let mut values = vec![0.0; len + ALIGNMENT / 4];
        let start = values.as_ptr().addr().wrapping_neg() % ALIGNMENT / 4;
        values.truncate(start + len);
        Self { values, start }
    }
}

impl Deref for Floats {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values[self.start..]
    }
}

impl DerefMut for Floats {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values[self.start..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_buffers_are_reused_and_huge_ones_freed() {
        Scratch::new(10).unwrap().fill(7);
        assert_eq!(*Scratch::new(4).unwrap(), [7; 4]);
        drop(Scratch::new(MOST_KEPT + 1).unwrap());
        assert!(IDLE.with_borrow(Vec::is_empty));
    }

    #[test]
    fn a_failed_allocation_is_an_error() {
        assert!(Scratch::new(usize::MAX).is_err_and(|error| error.is_limit()));
    }
}
