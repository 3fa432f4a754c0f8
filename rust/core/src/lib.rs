//! TFRecord framing, Example parsing and a parallel reading pipeline. This crate knows no Python.
//!
//! Each group of modules below uses only the groups before it. `docs/architecture.md` tells how they fit.

#[cfg(target_endian = "big")]
compile_error!("values are copied between records and arrays as they are, which needs a little-endian machine");

pub mod array;
pub mod buffer;
pub mod dtype;
pub mod error;
pub mod padded;
pub mod prefetch;
pub mod process;
pub mod random;
pub mod stock;
pub mod strided;
pub mod tensor;

pub mod checksum;
pub mod framing;

pub mod source;

pub mod write;

pub mod example;

pub mod kernels;

pub mod parse;

pub mod graph;

pub mod runtime;

pub mod records;

pub mod pipeline;

pub use error::{Error, ErrorKind, Result};
