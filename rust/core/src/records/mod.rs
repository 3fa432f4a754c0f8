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
mod supply;
mod table;
mod trail;
mod window;

pub use copied::Copied;
pub use files::{Access, Extent, Files, LookUp, Member, Skipped};
pub use index::{Index, Inflation};
pub use load::{find, load};
pub use parse::{parse, rows};
pub use picked::Picked;
pub use ranges::Piece;
pub use run::{COPIED_TOGETHER, Data, Origin, Records};
pub use supply::{Supply, shorter_than_saved};
pub use table::Table;
pub use window::{Early, SMALL_REMOTE_FILE, Window};
