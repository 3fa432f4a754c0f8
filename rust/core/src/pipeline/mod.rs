//! Runs a [`Plan`]: a tree of stages, each of which pulls elements from its inputs.
//!
//! Stages that choose and order elements run on one thread, so order never depends on timing. They pass references to
//! records, not their bytes. Reading, checksumming and parsing are tasks for the workers, taken back in the order in
//! which they were given out.

mod build;
mod collect;
mod compute;
mod element;
mod event;
mod packable;
mod packing;
mod parsed;
mod parts;
mod plan;
mod recipe;
mod run;
mod runner;
mod saved;
mod stage;
mod stages;
mod state;
mod tile;
mod undelivered;
mod version1;
mod work;

pub use build::Tuning;
pub use collect::Collect;
pub use compute::{Compute, Gives};
pub use element::Element;
pub use packable::{Packable, PackedKey, Packing};
pub use parsed::{Foreign, Parsed};
pub use parts::Parts;
pub use plan::{Expand, Inner, Node, Plan};
pub use recipe::Recipe;
pub use run::{Pipeline, Stats, build_index};
pub use runner::Runner;
pub use stages::{CacheStore, Classify, Fitting, Order, Remainder, unbatching};
pub use version1::upgrade;
pub use work::{Function, Reply, Role, Work};

#[cfg(test)]
mod tests;
