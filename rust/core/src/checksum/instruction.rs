//! The CRC instruction of x86-64 and of Arm.

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::{__crc32cb as add_byte, __crc32cd as add_word};
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{_mm_crc32_u8 as add_byte, _mm_crc32_u64 as add_word};

use super::backend::{Backend, POLYNOMIAL};

/// Below this length the instruction alone wins.
pub const SHORT: usize = 256;

#[inline(always)]
fn is_detected() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("sse4.2");
    #[cfg(target_arch = "aarch64")]
    return std::arch::is_aarch64_feature_detected!("crc");
}

pub fn backend() -> Option<Backend> {
    // SAFETY: offered only where the instruction is detected.
    is_detected().then_some(Backend { name: "instruction", crc32c: |data| !unsafe { begin(data) } })
}

#[inline(always)]
pub fn crc32c(data: &[u8]) -> Option<u32> {
    // SAFETY: the instruction was just detected.
    is_detected().then(|| !unsafe { begin(data) })
}

/// Runs `work`, compiled so that the CRC instruction can be inlined in it.
#[inline(always)]
pub fn with_instruction<T>(work: impl FnOnce() -> T) -> T {
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "sse4.2"))]
    #[cfg_attr(target_arch = "aarch64", target_feature(enable = "crc"))]
    fn run<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    // SAFETY: the instruction was just detected.
    if is_detected() { unsafe { run(work) } } else { work() }
}

/// The state after `data`. Zeros go before it to fill a word, since a loop over odd bytes is a mispredicted branch.
#[inline]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "sse4.2"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "crc"))]
pub fn begin(data: &[u8]) -> u32 {
    /// For each count of zero bytes, the state that they turn into the initial one.
    static BEFORE_ZEROS: [u32; 8] = {
        let (mut states, mut count) = ([!0; 8], 1);
        while count < 8 {
            (states[count], count) = (unshift(states[count - 1], 8), count + 1);
        }
        states
    };
    let Some(first) = data.first_chunk() else { return data.iter().fold(!0, |crc, &byte| add_byte(crc, byte)) };
    let zeros = data.len().wrapping_neg() % 8;
    let crc = add_word(BEFORE_ZEROS[zeros] as _, u64::from_le_bytes(*first) << (8 * zeros));
    words(crc as _, &data[8 - zeros..])
}

/// Undoes [`super::shift`].
const fn unshift(mut value: u32, mut bits: usize) -> u32 {
    while bits > 0 {
        let carry = value >> 31;
        (value, bits) = ((value ^ (carry * POLYNOMIAL)) << 1 | carry, bits - 1);
    }
    value
}

/// Goes on over whole words.
#[inline]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "sse4.2"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "crc"))]
pub fn words(crc: u32, data: &[u8]) -> u32 {
    data.as_chunks().0.iter().fold(crc as _, |crc, word| add_word(crc, u64::from_le_bytes(*word))) as _
}
