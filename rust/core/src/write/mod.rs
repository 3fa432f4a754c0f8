//! Writing: values become messages, messages become frames, and frames reach a file that appears only when whole.
//!
//! [`Values`] holds what is to be written, and [`example`], [`Batch`] and [`tensor`] encode it. A [`Writer`] passes
//! records to one file or to a set of shards, each of which buffers, compresses and indexes them for a [`Sink`].

mod append;
mod batch;
mod column;
mod deflate;
pub mod example;
mod index;
mod local;
mod publishing;
mod records;
mod rounding;
mod shards;
mod sink;
pub mod tensor;
#[cfg(test)]
mod tests;
mod values;
pub mod wire;
mod writer;

pub use batch::Batch;
pub use column::Column;
pub use deflate::{Compression, Container};
pub use local::local_files;
pub use publishing::Publisher;
pub use records::Format;
pub use rounding::lost_id;
pub use shards::{Split, shard_suffix};
pub use sink::{IndexPlace, Naming, Opener, Sink};
pub use values::{Kind, List, Values};
pub use writer::Writer;
