//! Runs the graph of a traced function on some rows at a time.
//!
//! A value is a column, with an entry for each row that reaches it. A branch or a filter is only a smaller set of rows,
//! so what lies in it runs for no other row and cannot fail for one.

mod calls;
mod evaluate;
mod lists;
mod op;
mod program;
mod source;

pub use evaluate::places;
pub use program::{Callees, HostFunction, Program};
pub use source::{Failure, Results, Rows, Source};
