//! Where records come from: storage, compression, and the scan that cuts bytes into checked frames.

mod content;
pub mod index;
pub mod inflate;
mod local;
mod options;
mod scan;
mod sniff;
mod storage;

pub use content::{Content, Stored, open, open_stored, starts_with_record};
pub use local::Local;
pub use options::{Compression, ReadOptions};
pub use scan::{Chunk, Frame, Gap, Scanner};
pub use sniff::{HEAD, compression};
pub use storage::{InOrder, Medium, Memory, Opened, ReadAt, Stamp, Stop, Storage};
