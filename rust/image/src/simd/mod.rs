//! Vector code, chosen at run time. All of the crate's `unsafe` is in this folder.

/// Proof that the processor has AVX2, BMI1, BMI2 and LZCNT.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
pub(crate) struct Avx2(());

#[cfg(target_arch = "x86_64")]
impl Avx2 {
    pub fn detect() -> Option<Self> {
        use std::arch::is_x86_feature_detected as has;
        (has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt")).then_some(Self(()))
    }

    /// Runs `work`, compiled for these instructions as far as it is inlined.
    #[inline(always)]
    pub fn vectorize<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt")]
        fn run<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` exists only where `detect` found these features.
        unsafe { run(work) }
    }
}

/// The instructions to use. The default is the portable code.
#[derive(Clone, Copy, Default)]
pub(crate) struct Simd {
    #[cfg(target_arch = "x86_64")]
    pub avx2: Option<Avx2>,
}

impl Simd {
    pub fn detect() -> Self {
        Self {
            #[cfg(target_arch = "x86_64")]
            avx2: Avx2::detect(),
        }
    }

    /// Runs portable code with the widest vectors at hand. Mark the closure `#[inline(always)]`.
    #[inline(always)]
    pub fn vectorize<T>(self, work: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = self.avx2 {
            return avx2.vectorize(work);
        }
        work()
    }
}
