//! Every operation on arrays, once. The parser runs these on a batch, and the host on arrays of its own.
//!
//! A kernel that computes reads a [`crate::array::View`]. One that only moves elements reads bytes and shapes, and so
//! also serves types that the core does not know.

pub mod cast;
pub mod fault;
pub mod hash;
pub mod image;
pub mod pad;
pub mod ragged;
pub mod shapes;
pub mod stack;
#[cfg(test)]
mod tests;
