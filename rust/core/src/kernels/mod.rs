//! Every operation on arrays, once. The parser runs these on a batch, a graph on its values, and the host on its own.
//!
//! Those that graphs use take a [`crate::tensor::Tensor`], whose first axis is for rows. One that only pads or stacks
//! reads bytes and shapes, and so also serves types that the core does not know.

pub mod arrange;
pub mod cast;
pub mod colour;
pub mod column;
mod draws;
pub mod elementwise;
pub mod fault;
pub mod fused;
pub mod image;
mod logarithm;
mod number;
pub mod pad;
pub mod ragged;
pub mod reduce;
pub mod shapes;
pub mod stack;
pub mod strings;
#[cfg(test)]
mod tests;
pub mod warp;
