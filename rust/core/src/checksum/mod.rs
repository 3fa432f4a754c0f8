//! CRC32C, with the fastest kernel that this CPU has.
//!
//! `crc-fast` folds long inputs with AVX-512, SSE or PMULL. It has no 256-bit kernel and a set-up cost that shows on
//! records of a kilobyte, so CPUs with VPCLMULQDQ but no AVX-512 get one of ours. Short inputs use the CRC instruction.

mod backend;
#[cfg(target_arch = "x86_64")]
mod folding;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod instruction;

pub use backend::Backend;
use backend::shift;

/// Every backend that this CPU can run, the portable one first.
pub fn backends() -> Vec<Backend> {
    let everywhere =
        [Backend { name: "portable", crc32c: portable }, Backend { name: "crc-fast", crc32c: crc_fast::crc32_iscsi }];
    let special: [Option<Backend>; _] = [
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        instruction::backend(),
        #[cfg(target_arch = "x86_64")]
        folding::backend(),
    ];
    everywhere.into_iter().chain(special.into_iter().flatten()).collect()
}

/// Runs a loop over many short records, compiled so that their checksums need no calls. Mark it `#[inline(always)]`.
#[inline(always)]
pub fn inlined<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    return instruction::with_instruction(work);
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    work()
}

#[inline(always)]
pub fn crc32c(data: &[u8]) -> u32 {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if data.len() < instruction::SHORT
        && let Some(crc) = instruction::crc32c(data)
    {
        return crc;
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(crc) = folding::crc32c(data) {
        return crc;
    }
    crc_fast::crc32_iscsi(data)
}

/// The checksum as TFRecord stores it.
#[inline(always)]
pub fn masked(data: &[u8]) -> u32 {
    crc32c(data).rotate_right(15).wrapping_add(0xa282_ead8)
}

fn portable(data: &[u8]) -> u32 {
    !data.iter().fold(!0, |crc, &byte| shift(crc ^ u32::from(byte), 8))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_standard_check_value() {
        assert_eq!(portable(b"123456789"), 0xe306_9283);
    }

    #[test]
    fn every_backend_agrees_over_lengths_and_alignments() {
        let data: Vec<u8> = (0..70_064u32).map(|i| (i.wrapping_mul(2_654_435_761) >> 13) as u8).collect();
        for length in (0..1100).chain([4095, 4096, 4097, 70_000]) {
            for start in [0, 1, 3, 8, 17, 63] {
                let slice = &data[start..start + length];
                let expected = portable(slice);
                assert_eq!(crc32c(slice), expected);
                for backend in &backends()[1..] {
                    assert_eq!((backend.crc32c)(slice), expected, "{} at {start}+{length}", backend.name);
                }
            }
        }
    }
}
