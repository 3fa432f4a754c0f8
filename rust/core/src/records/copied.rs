//! The bytes of one record, in memory that the thread which last read them keeps for its next copy.

use std::cell::RefCell;
use std::sync::Arc;

use crate::Result;
use crate::buffer::Buffer;
use crate::padded::Padded;
use crate::prefetch::{prefetch_starts, prefetch_to_write};
use crate::process::PerProcess;
use crate::stock::{Depot, Stock};

/// Larger records are left to the pool of buffers.
const LARGEST: usize = 32 << 10;
/// How many copies before its use memory is fetched.
const LEAD: usize = 4;
const LOOKED_UP_TOGETHER: usize = 16;
const CLASSES: usize = 8 * (LARGEST.ilog2() as usize + 1) + 1;

pub struct Copied {
    memory: Memory,
    len: usize,
}

/// The record and its padding, and perhaps more.
enum Memory {
    Small(Box<[u8]>),
    Large(Arc<Buffer>),
}

static DEPOT: PerProcess<Depot<Box<[u8]>, CLASSES>> = PerProcess::new();

thread_local! {
    static SPARE: RefCell<Stock<Box<[u8]>, CLASSES>> = const { RefCell::new(Stock::new(&DEPOT)) };
}

/// The number and the size of the smallest class that holds `size` bytes. There are eight for each power of two.
#[inline]
fn class(size: usize) -> (usize, usize) {
    let shift = (size.max(64) - 1).ilog2() - 3;
    let steps = size.max(64).div_ceil(1 << shift);
    (8 * shift as usize + steps, steps << shift)
}

impl Copied {
    #[inline]
    pub fn of(data: Padded<'_>) -> Result<Self> {
        let (bytes, len) = (data.with_padding(), data.len());
        if bytes.len() > LARGEST {
            let mut memory = Buffer::snug(bytes.len())?;
            memory.copy_from_slice(bytes);
            return Ok(Self { memory: Memory::Large(Arc::new(memory)), len });
        }
        Ok(Self::small(data))
    }

    #[inline]
    fn small(data: Padded<'_>) -> Self {
        let (bytes, len) = (data.with_padding(), data.len());
        let (number, size) = class(bytes.len());
        let take = |spare: &mut Stock<Box<[u8]>, CLASSES>| {
            let later = spare.blocks(number).iter().rev().skip(LEAD).map(|block| &**block);
            if later.len().is_multiple_of(LOOKED_UP_TOGETHER) {
                prefetch_starts(later.clone().take(LOOKED_UP_TOGETHER));
            }
            later.take(1).for_each(prefetch_to_write);
            spare.take(number)
        };
        let mut memory = SPARE.with_borrow_mut(take).unwrap_or_else(|| vec![0; size].into());
        memory[..bytes.len()].copy_from_slice(bytes);
        Self { memory: Memory::Small(memory), len }
    }

    #[inline]
    pub fn get(&self) -> Padded<'_> {
        match &self.memory {
            Memory::Small(memory) => Padded::new(memory, self.len),
            Memory::Large(memory) => Padded::new(memory, self.len),
        }
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.len
    }
}

impl Clone for Copied {
    fn clone(&self) -> Self {
        match &self.memory {
            Memory::Small(_) => Self::small(self.get()),
            Memory::Large(memory) => Self { memory: Memory::Large(Arc::clone(memory)), len: self.len },
        }
    }
}

impl Drop for Copied {
    #[inline]
    fn drop(&mut self) {
        let Memory::Small(memory) = &mut self.memory else { return };
        let (number, size) = class(memory.len());
        let _ = SPARE.try_with(|spare| spare.borrow_mut().put(number, std::mem::take(memory), size));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::padded::PAD;

    #[test]
    fn memory_is_used_again_but_never_while_a_clone_has_it() {
        let bytes: Vec<u8> = (0..2 * LARGEST).map(|at| (at % 251) as u8).collect();
        for len in (0..300).chain(LARGEST - 2 * PAD..LARGEST + 2) {
            let kept = Copied::of(Padded::new(&bytes, len)).unwrap().clone();
            let first = Copied::of(Padded::new(&bytes[1..], len)).unwrap().get().bytes().as_ptr();
            let second = Copied::of(Padded::new(&bytes[2..], len)).unwrap();
            assert!(kept.get().bytes() == &bytes[..len] && second.get().bytes() == &bytes[2..][..len]);
            assert!(len + PAD > LARGEST || second.get().bytes().as_ptr() == first);
        }
    }
}
