//! The wire format of `Example` and `SequenceExample`, read as the protobuf runtime reads it.
//!
//! [`Locator`] finds the wanted features of a record without building a message. [`Message`] is the plain decoder: it
//! serves surveys and error messages, and tests hold the fast path to its answers.

mod entry;
mod keys;
mod locate;
mod message;
mod survey;
mod values;
pub mod varint;
pub mod wire;

pub use locate::{Hints, Locator, Map};
pub use message::{Feature, Message, diagnosed};
pub use survey::Survey;
pub use values::{Kind, Reader, Values};

#[cfg(test)]
mod tests;
