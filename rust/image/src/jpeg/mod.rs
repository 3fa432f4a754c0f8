//! A JPEG decoder that gives libjpeg-turbo's pixels, bit for bit.
//!
//! `markers` splits a file into segments, which define the `frame` and the `tables`. Each `scan` reads `coefficients`,
//! which the `idct` turns into a `plane` for each component. The `picture` upsamples and converts them, a row at a
//! time. A file with a single scan, the usual kind, holds only one row of coefficients at once. A damaged file
//! can be read a second time, to `salvage` it.

mod arithmetic;
mod bits;
mod coefficients;
mod color;
mod encode;
mod entropy;
mod file;
mod frame;
mod huffman;
mod idct;
mod markers;
mod picture;
mod plane;
mod salvage;
mod scan;
mod settings;
mod tables;

pub use self::encode::encode_jpeg;
pub(crate) use self::file::{Jpeg, SIGNATURE};
pub(crate) use self::settings::Settings;
