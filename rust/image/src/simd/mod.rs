//! Vector code, chosen at run time. All of the crate's `unsafe` is in this file: the calls that need the processor to
//! have been checked. A kernel that returns `false` has done nothing, and its caller runs the portable twin.
#![cfg_attr(not(target_arch = "x86_64"), allow(unused))]

#[cfg(target_arch = "x86_64")]
mod color;
mod gather;
#[cfg(target_arch = "x86_64")]
mod idct;
#[cfg(target_arch = "x86_64")]
mod stretch;

pub(crate) use self::gather::Gather;
use crate::dct::{Block, Idct};

/// The instructions to use. The default is the portable code.
#[derive(Clone, Copy, Default)]
pub struct Simd {
    /// Whether the processor has AVX2, BMI1, BMI2 and LZCNT.
    has_avx2: bool,
}

impl Simd {
    #[inline]
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            Self { has_avx2: has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") }
        }
        #[cfg(not(target_arch = "x86_64"))]
        Self::default()
    }

    pub(crate) fn has_kernels(self) -> bool {
        self.has_avx2
    }

    /// Runs portable code, compiled for the best instructions at hand. Mark the closure `#[inline(always)]`.
    #[inline(always)]
    pub fn vectorize<T>(self, work: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt")]
            fn run<T>(work: impl FnOnce() -> T) -> T {
                work()
            }
            // SAFETY: only `detect` sets the flag, having found these features.
            return unsafe { run(work) };
        }
        work()
    }

    pub(crate) fn idct(self, idct: &Idct, blocks: &[Block], lines: &mut [u8]) -> bool {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            // SAFETY: only `detect` sets the flag, having found AVX2.
            return unsafe { idct::run(idct, blocks, lines) };
        }
        false
    }

    pub(crate) fn ycbcr_to_rgb(self, rows: [&[u8]; 3], out: &mut [[u8; 3]]) -> bool {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            // SAFETY: only `detect` sets the flag, having found AVX2.
            return unsafe { color::ycbcr_to_rgb(rows, out) };
        }
        false
    }

    pub(crate) fn stretch(self, source: &[u8], gathers: &[Gather], row: &mut [f32]) -> bool {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            // SAFETY: only `detect` sets the flag, having found AVX2.
            return unsafe { stretch::run(source, gathers, row) };
        }
        false
    }
}
