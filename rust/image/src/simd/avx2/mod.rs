//! The kernels for x86-64.

pub mod color;
pub mod idct;
pub mod stretch;

pub fn is_detected() -> bool {
    use std::arch::is_x86_feature_detected as has;
    has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt")
}
