//! Each stage is written once, for records and for the host's values alike.

mod ahead;
mod batch;
mod cache;
mod combine;
mod deal;
mod distribute;
mod feed;
mod file;
mod indexed;
mod interleave;
mod map;
mod pack;
mod sequence;
mod shuffle;
mod slice;
mod unbatch;

pub use ahead::{Ahead, Pace};
pub use batch::{Batch, Bucket, Classify};
pub use cache::{Cache, CacheStore};
pub use combine::{Sample, Zip};
pub use deal::Deal;
pub use distribute::{Distribute, Remainder, Share};
pub use file::File;
pub use indexed::{Ids, Indexed, Order};
pub use interleave::{Interleave, Turns};
pub use map::Map;
pub use pack::{Fitting, Pack};
pub use sequence::Sequence;
pub use shuffle::Shuffle;
pub use slice::{Counted, Range, Slice};
pub use unbatch::{Rows, unbatching};
