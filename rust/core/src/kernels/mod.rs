//! Every operation on arrays, once. The parser runs these on a batch, a graph on its values, and the host on its own.
//!
//! Those that graphs use take a [`crate::tensor::Tensor`], whose first axis is for rows. One that only pads or stacks
//! reads bytes and shapes, and so also serves types that the core does not know.

pub mod arrange;
pub mod audio;
pub mod cast;
mod colour;
pub mod column;
pub mod decode;
mod draws;
pub mod elementwise;
pub mod fault;
pub mod fused;
pub mod image;
pub mod lists;
mod logarithm;
mod number;
pub mod pack;
pub mod pad;
pub mod ragged;
pub mod reduce;
pub mod rows;
pub mod shapes;
pub mod stack;
pub mod strings;
#[cfg(test)]
mod tests;
pub mod warp;
