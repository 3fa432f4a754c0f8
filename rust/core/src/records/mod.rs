//! References to stored records, and the ways to find and load them.

mod copies;
mod files;
mod index;
mod load;
mod parse;
mod ranges;
mod run;
mod stream;
mod table;
mod window;

pub use copies::Copies;
pub use files::{Access, Extent, Files, Member, Skipped};
pub use index::{Entry, Index};
pub use load::load;
pub use parse::{parse, rows};
pub use ranges::{Piece, Ranges};
pub use run::{Data, Origin, Records};
pub use stream::{Stream, in_order};
pub use table::Table;
pub use window::Window;
