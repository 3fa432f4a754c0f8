//! Byte slices that may be read a little past their end, so that parsers can use wide loads with no tail case.

use std::marker::PhantomData;

/// How far past its end a [`Padded`] may be read.
pub const PAD: usize = 32;

/// A slice followed by [`PAD`] readable bytes of any value.
#[derive(Clone, Copy)]
pub struct Padded<'a> {
    start: *const u8,
    len: usize,
    memory: PhantomData<&'a [u8]>,
}

// SAFETY: this is a shared slice in all but name.
unsafe impl Send for Padded<'_> {}
// SAFETY: as above.
unsafe impl Sync for Padded<'_> {}

impl<'a> Padded<'a> {
    pub const EMPTY: Self = Self::new(&[0; PAD], 0);

    /// The first `len` bytes of `memory`. Panics unless [`PAD`] more follow them.
    #[inline]
    pub const fn new(memory: &'a [u8], len: usize) -> Self {
        assert!(memory.len() >= PAD && len <= memory.len() - PAD);
        Self { start: memory.as_ptr(), len, memory: PhantomData }
    }

    /// Joins `parts` in an arena.
    pub fn join(arena: &'a bumpalo::Bump, parts: &[&[u8]]) -> Self {
        let len = parts.iter().map(|part| part.len()).sum();
        let memory = arena.alloc_slice_fill_copy(len + PAD, 0);
        parts.iter().fold(0, |at, part| {
            memory[at..at + part.len()].copy_from_slice(part);
            at + part.len()
        });
        Self::new(memory, len)
    }

    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The bytes and their padding.
    #[inline]
    pub fn with_padding(self) -> &'a [u8] {
        // SAFETY: every constructor keeps `len + PAD` bytes from `start` inside a slice that lives for `'a`.
        unsafe { std::slice::from_raw_parts(self.start, self.len + PAD) }
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        // SAFETY: a prefix of `with_padding`.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }

    /// The first [`PAD`] bytes, however short the slice is.
    #[inline]
    pub fn peek(self) -> &'a [u8; PAD] {
        // SAFETY: a prefix of `with_padding`.
        unsafe { &*self.start.cast() }
    }

    /// The first eight bytes, little-endian, however short the slice is.
    #[inline]
    pub fn word(self) -> u64 {
        bytemuck::pod_read_unaligned::<u64>(&self.peek()[..8]).to_le()
    }

    #[inline]
    pub fn split_at(self, at: usize) -> Option<(Self, Self)> {
        let rest = self.len.checked_sub(at)?;
        Some((Self { len: at, ..self }, Self { start: self.start.wrapping_add(at), len: rest, ..self }))
    }

    #[inline]
    pub fn after(self, at: usize) -> Option<Self> {
        Some(self.split_at(at)?.1)
    }
}
