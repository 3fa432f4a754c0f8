//! The kernels for 64-bit Arm.

pub mod color;
pub mod idct;
pub mod stretch;

pub fn is_detected() -> bool {
    std::arch::is_aarch64_feature_detected!("neon")
}
