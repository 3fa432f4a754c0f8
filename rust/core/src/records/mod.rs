//! References to stored records, and the ways to find and load them.

mod copied;
mod files;
mod index;
mod load;
mod parse;
mod picked;
mod ranges;
mod run;
mod stream;
mod table;
mod window;

pub use copied::Copied;
pub use files::{Access, Extent, Files, LookUp, Member, Skipped};
pub use index::{Index, Inflation};
pub use load::{find, load};
pub use parse::{parse, rows};
pub use picked::Picked;
pub use ranges::{Piece, Ranges};
pub use run::{Data, Origin, Records};
pub use stream::{Stream, in_order};
pub use table::Table;
pub use window::{Early, SMALL_REMOTE_FILE, Window};
