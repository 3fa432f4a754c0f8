//! The index of one file. **Users store it**, so a change needs a new version, and the old one must still be read.
//!
//! All numbers are little-endian. An index holds, in this order:
//!
//! 1. For a compressed file, a window for each access point, and then the [`super::inflate::Point`]s.
//! 2. Pages of 64 frames each: the first one's offset, each one's size in 1, 2, 4 or 8 bytes, and a checksum. All pages
//!    have one size, so any record is found with one small read.
//! 3. The [`format::Footer`].

mod bookmarks;
mod cache;
mod dali;
mod entrances;
mod format;
mod inflated;
mod places;
mod saved;
#[cfg(test)]
mod tests;

pub use bookmarks::{bookmarked, bookmarking};
pub use dali::starts_as_dali;
pub use entrances::{Entrances, Inflating};
pub use format::{Builder, Packed, trailer};
pub use inflated::Inflated;
pub use places::{Entry, Places};
pub use saved::{Thrift, trusted};
