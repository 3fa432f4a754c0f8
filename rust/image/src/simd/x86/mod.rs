//! The kernels for x86-64. Most of their instructions work on lanes of 16 bytes, and so are written once for any width.

#[macro_use]
mod color;
#[macro_use]
mod idct;

pub mod avx2;
pub mod avx512;
