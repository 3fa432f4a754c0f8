//! Hints to the cache, for memory that the CPU would not fetch in time by itself.

/// Asks for the line at `address` to be brought into cache. Any address will do.
#[inline]
pub fn prefetch_line(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 CPU has SSE, and a prefetch neither faults nor changes memory.
        unsafe { _mm_prefetch(address.cast(), _MM_HINT_T0) };
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: every such CPU has this instruction, which neither faults nor changes memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    };
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// Asks for `value` to be brought into cache.
#[inline]
pub fn prefetch<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    (0..size_of_val(value)).step_by(64).for_each(|offset| prefetch_line(start.wrapping_add(offset)));
}

/// Asks for the first line of each of some scattered blocks.
///
/// Each lies on a page that the CPU has to look up, which it does side by side only for hints that come together.
#[inline]
pub fn prefetch_starts<'a>(blocks: impl Iterator<Item = &'a [u8]>) {
    blocks.for_each(|block| prefetch_line(block.as_ptr()));
}

/// Asks for `bytes` to be brought into cache, and taken out of every other core's, since they will be written.
#[inline]
pub fn prefetch_to_write(bytes: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    for line in bytes.chunks(64) {
        // SAFETY: it neither faults nor changes memory, and an x86-64 CPU that lacks it does nothing.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) line.as_ptr(), options(nostack, readonly, preserves_flags))
        };
    }
    #[cfg(not(target_arch = "x86_64"))]
    prefetch(bytes);
}

/// For a loop that has come to `len` bytes at `at`: asks for those that it will use some turns later.
///
/// A miss holds up what follows it, whereas many of these hints are served at once.
#[inline]
pub fn prefetch_ahead(bytes: &[u8], at: usize, len: usize) {
    const DISTANCE: usize = 8 << 10;
    if let Some(later) = bytes.get(at + DISTANCE..) {
        prefetch(&later[..len.min(DISTANCE).min(later.len())]);
    }
}
