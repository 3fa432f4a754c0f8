//! Vector code, chosen at run time. All of the crate's `unsafe` is in this file: the calls that need the processor to
//! have been checked. A kernel that returns `false` has done nothing, and its caller runs the portable twin.
#![cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(unused))]

/// Calls the version of an inverse DCT that fits its size and method, and tells whether there is one.
macro_rules! by_size {
    ($run:ident($idct:ident, $blocks:ident, $lines:ident)) => {{
        match $idct.size {
            8 if $idct.is_fast => $run::<8, true>($idct, $blocks, $lines),
            8 => $run::<8, false>($idct, $blocks, $lines),
            4 => $run::<4, false>($idct, $blocks, $lines),
            2 => $run::<2, false>($idct, $blocks, $lines),
            _ => {}
        }
        $idct.size > 1
    }};
}

mod gather;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use self::gather::Gathers;
use self::gather::{Between, Gather};
#[cfg(target_arch = "aarch64")]
use self::neon as kernels;
#[cfg(target_arch = "x86_64")]
use self::x86::{avx2 as kernels, avx512};
use crate::dct::{Block, Idct};

/// The instructions to use. The default is the portable code.
#[derive(Clone, Copy, Default)]
pub struct Simd {
    /// Whether the processor has all that the kernels enable.
    has_kernels: bool,
    /// Whether it also has all that the kernels for AVX-512 enable.
    is_wide: bool,
}

/// Calls a kernel if `simd` has them, and else gives `false`.
macro_rules! kernel {
    ($simd:ident, $name:ident($($argument:ident),*)) => {{
        #[cfg(target_arch = "x86_64")]
        // SAFETY: only `detect` sets the flag, having found what these kernels enable.
        if $simd.is_wide && unsafe { avx512::$name::run($($argument),*) } {
            return true;
        }
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if $simd.has_kernels {
            // SAFETY: only `detect` sets the flag, having found what the kernels enable.
            return unsafe { kernels::$name::run($($argument),*) };
        }
        false
    }};
}

impl Simd {
    /// Short loops ask each time, so the answer is kept, and without a lock that a fork could inherit.
    #[inline]
    pub fn detect() -> Self {
        /// One more than the number of flags that are set. The second is never set without the first.
        static LEVEL: AtomicU8 = AtomicU8::new(0);
        match LEVEL.load(Relaxed) {
            0 => {
                let found = Self::ask_processor();
                LEVEL.store(1 + u8::from(found.has_kernels) + u8::from(found.is_wide), Relaxed);
                found
            }
            level => Self { has_kernels: level > 1, is_wide: level > 2 },
        }
    }

    #[cold]
    fn ask_processor() -> Self {
        #[cfg(target_arch = "x86_64")]
        return Self { has_kernels: kernels::is_detected(), is_wide: avx512::is_detected() };
        #[cfg(target_arch = "aarch64")]
        return Self { has_kernels: kernels::is_detected(), is_wide: false };
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        Self::default()
    }

    /// All that this processor can run, with the portable code first.
    #[cfg(test)]
    pub(crate) fn all() -> [Self; 3] {
        [Self::default(), Self { is_wide: false, ..Self::detect() }, Self::detect()]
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
            #[target_feature(enable = "avx512bw,avx512vl,avx512vbmi")]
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

    pub(crate) fn gathers(self, samples: &[Between], source_len: usize) -> Gathers {
        let wide = self.is_wide.then(|| Gather::plan(samples, source_len)).flatten();
        let narrow = (self.has_kernels && wide.is_none()).then(|| Gather::plan(samples, source_len)).flatten();
        Gathers { narrow: narrow.unwrap_or_default(), wide: wide.unwrap_or_default() }
    }

    pub(crate) fn stretch(self, source: &[u8], gathers: &Gathers, row: &mut [f32]) -> bool {
        kernel!(self, stretch(source, gathers, row))
    }
}
