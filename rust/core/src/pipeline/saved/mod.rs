//! A pipeline's position as JSON: counters, and where the elements that stages hold came from. Never payloads.

pub mod document;
mod restore;
mod write;

pub use restore::{Restorer, Start};
pub use write::{FirstInner, dump};
