//! What the fuzz targets check. `make fuzz` runs them.

mod files;
mod index;
mod records;

pub use files::{framing, resync};
pub use index::index;
pub use records::{example, image, sequence, tensor};
