//! Image decoding, cropping, resizing and normalising, with TensorFlow's pixels.
//!
//! Work comes in two steps, so that a caller can lay out a batch before filling it: `shape` reads only a header, and
//! [`Decoder::decode`] or [`Transform::apply`] then writes into the caller's memory. Both steps take a seed, from
//! which the random crop and flip follow. Nothing here starts a thread.

mod bmp;
mod channels;
mod crop;
mod dct;
mod decoder;
mod error;
mod gif;
mod image;
mod jpeg;
mod method;
mod plan;
mod png;
mod random;
mod render;
mod resize;
mod sample;
mod scratch;
mod simd;
mod source;
mod tensorflow;
#[cfg(test)]
mod tests;
mod transform;
mod webp;

pub use crop::Window;
pub use decoder::Decoder;
pub use error::Error;
pub use jpeg::encode_jpeg;
pub use png::encode_png;
pub use sample::Sample;
pub use simd::Simd;
pub use tensorflow::take_salvaged;
pub use transform::Transform;
