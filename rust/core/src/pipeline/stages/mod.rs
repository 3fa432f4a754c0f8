//! Each stage is written once, for records and for the host's values alike.

mod ahead;
mod batch;
mod cache;
mod combine;
mod distribute;
mod interleave;
mod map;
mod sequence;
mod shuffle;
mod slice;

pub use ahead::Ahead;
pub use batch::{Batch, Bucket};
pub use cache::{Cache, CacheStore};
pub use combine::{Sample, Zip};
pub use distribute::Distribute;
pub use interleave::Interleave;
pub use map::Map;
pub use sequence::Sequence;
pub use shuffle::Shuffle;
pub use slice::{Range, Slice};

use super::element::Element;
use super::stage::{Input, Pull, Resume, Stage, State};
