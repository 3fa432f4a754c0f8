//! Hints to the cache, for memory that the CPU would not fetch in time by itself.

/// Asks for `bytes` to be brought into cache.
#[inline]
pub fn prefetch(bytes: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    for line in bytes.chunks(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 CPU has SSE, and a prefetch changes no memory.
        unsafe { _mm_prefetch(line.as_ptr().cast(), _MM_HINT_T0) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = bytes;
}

/// For a loop that is about to write `len` bytes at `at`: asks for those that it will write some turns later.
///
/// A store that misses the cache holds up those behind it, whereas many of these hints are served at once.
#[inline]
pub fn prefetch_ahead(out: &[u8], at: usize, len: usize) {
    const DISTANCE: usize = 8 << 10;
    if let Some(later) = out.get(at + DISTANCE..) {
        prefetch(&later[..len.min(DISTANCE).min(later.len())]);
    }
}
