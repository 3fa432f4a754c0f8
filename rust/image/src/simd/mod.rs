//! Vector code, chosen at run time. All of the crate's `unsafe` is in this file: the calls that need the processor to
//! have been checked. A kernel that returns `false` has done nothing, and its caller runs the portable twin.
#![cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(unused))]

#[cfg(target_arch = "x86_64")]
mod avx2;
mod gather;
#[cfg(target_arch = "aarch64")]
mod neon;

#[cfg(target_arch = "x86_64")]
use self::avx2 as kernels;
pub(crate) use self::gather::Gather;
#[cfg(target_arch = "aarch64")]
use self::neon as kernels;
use crate::dct::{Block, Idct};

/// The instructions to use. The default is the portable code.
#[derive(Clone, Copy, Default)]
pub struct Simd {
    /// Whether the processor has all that the kernels enable.
    has_kernels: bool,
    /// Whether it also has an AVX-512 that does not slow its clock.
    is_wide: bool,
}

/// Calls a kernel if `simd` has them, and else gives `false`.
macro_rules! kernel {
    ($simd:ident, $name:ident($($argument:ident),*)) => {{
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if $simd.has_kernels {
            // SAFETY: only `detect` sets the flag, having found what the kernels enable.
            return unsafe { kernels::$name::run($($argument),*) };
        }
        false
    }};
}

impl Simd {
    #[inline]
    pub fn detect() -> Self {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        return Self { has_kernels: kernels::is_detected(), is_wide: kernels::is_wide() };
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        Self::default()
    }

    pub(crate) fn has_kernels(self) -> bool {
        self.has_kernels
    }

    /// Runs portable code, compiled for the best instructions at hand. Mark the closure `#[inline(always)]`.
    #[inline(always)]
    pub fn vectorize<T>(self, work: impl FnOnce() -> T) -> T {
        // On Arm, all code is compiled for NEON.
        #[cfg(target_arch = "x86_64")]
        if self.has_kernels {
            #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt")]
            fn run<T>(work: impl FnOnce() -> T) -> T {
                work()
            }
            // SAFETY: only `detect` sets the flag, having found these features.
            return unsafe { run(work) };
        }
        work()
    }

    /// As [`Simd::vectorize`], for a loop that gains enough from AVX-512 to be compiled a third time.
    #[inline(always)]
    pub fn vectorize_widely<T>(self, work: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        if self.is_wide {
            #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vbmi")]
            fn run<T>(work: impl FnOnce() -> T) -> T {
                work()
            }
            // SAFETY: only `detect` sets the flag, having found these features.
            return unsafe { run(work) };
        }
        self.vectorize(work)
    }

    pub(crate) fn idct(self, idct: &Idct, blocks: &[Block], lines: &mut [u8]) -> bool {
        kernel!(self, idct(idct, blocks, lines))
    }

    pub(crate) fn ycbcr_to_rgb(self, rows: [&[u8]; 3], out: &mut [[u8; 3]]) -> bool {
        kernel!(self, color(rows, out))
    }

    pub(crate) fn stretch(self, source: &[u8], gathers: &[Gather], row: &mut [f32]) -> bool {
        kernel!(self, stretch(source, gathers, row))
    }
}
