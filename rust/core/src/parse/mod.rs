//! Records into arrays. A spec is compiled once; a batch then locates its features row by row, and fills its arrays
//! column by column.

mod batch;
mod decoders;
mod dense;
mod items;
mod lists;
mod located;
mod measured;
mod nested;
mod parser;
mod sparse;
pub mod spec;
pub mod tensor;
#[cfg(test)]
mod tests;
mod tile;

pub use batch::Batch;
pub use located::Located;
pub use parser::Parser;
pub use tile::{Memo, Row};

pub use crate::kernels::fault::{Fault, Outcome};
