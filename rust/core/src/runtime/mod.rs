//! Threads, waiting and cancelling.

mod host;
mod workers;

pub use host::Host;
pub use workers::{Lane, Monitor, Owner, Task, Workers, guarded};
