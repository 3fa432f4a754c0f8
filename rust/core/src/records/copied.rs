//! The bytes of one record, in memory that the thread which last read them keeps for its next copy.
//!
//! What an allocator would give has long left every cache, and counting references to it would wait for that each time.
//! Copying a record would then take longer than parsing it.

use std::cell::RefCell;
use std::sync::Arc;

use crate::Result;
use crate::buffer::Buffer;
use crate::padded::Padded;
use crate::prefetch::prefetch_to_write;

/// Larger records are left to the pool of buffers.
const LARGEST: usize = 32 << 10;
const SPARE_BYTES: usize = 4 << 20;
/// How many copies before its use memory is fetched.
const LEAD: usize = 3;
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

struct Spare {
    by_class: [Vec<Box<[u8]>>; CLASSES],
    bytes: usize,
}

thread_local! {
    static SPARE: RefCell<Spare> = const { RefCell::new(Spare { by_class: [const { Vec::new() }; CLASSES], bytes: 0 }) };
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
        let take = |spare: &mut Spare| {
            let alike = &mut spare.by_class[number];
            alike.iter().nth_back(LEAD).inspect(|later| prefetch_to_write(later));
            alike.pop().inspect(|_| spare.bytes -= size)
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
        let _ = SPARE.try_with(|spare| {
            let spare = &mut *spare.borrow_mut();
            if spare.bytes < SPARE_BYTES {
                spare.bytes += memory.len();
                spare.by_class[class(memory.len()).0].push(std::mem::take(memory));
            }
        });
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
