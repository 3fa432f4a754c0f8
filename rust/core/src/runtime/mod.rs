//! Threads, waiting and cancelling.

mod host;
mod meter;
mod workers;

pub use host::Host;
pub use meter::{Meter, Reading};
pub use workers::{CONNECTIONS, Lane, Monitor, Owner, Task, Workers, guarded};
