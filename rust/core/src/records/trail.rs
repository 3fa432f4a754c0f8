//! Remembers where a local file's large records start, so that later passes need not read each header to find the next.
//!
//! Those reads take a twelfth of a pass over the page cache, all on one thread. A header is still checked with its record.

use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use foldhash::HashMap;

use crate::process::{PerProcess, lock};
use crate::source::Stamp;

/// For all trails together. That is enough for 24 GiB of records, and files beyond the page cache gain nothing.
const MOST_BYTES: usize = 8 << 20;
/// What a trail takes besides its offsets, with room for the map to grow.
const ENTRY_BYTES: usize = 160;
/// Some file systems tell the time so coarsely that a younger file could change again and keep its stamp.
const SETTLED: Duration = Duration::from_secs(3);
/// The first header in each stretch of this size is read anyway, which shows when the file has left the page cache.
const STRETCH: u64 = 1 << 20;

#[derive(Default)]
struct Kept {
    trails: HashMap<Stamp, Arc<[u64]>>,
    bytes: usize,
}

static KEPT: PerProcess<Mutex<Kept>> = PerProcess::new();

/// Its offsets are those of a file's records, and then of its end.
pub enum Trail {
    Known(Arc<[u64]>),
    Growing(Stamp, Vec<u64>),
    None,
}

impl Trail {
    pub fn of(stamp: Stamp) -> Self {
        let age = UNIX_EPOCH.elapsed().ok().and_then(|now| now.checked_sub(stamp.changed));
        if age.is_none_or(|age| age < SETTLED) {
            return Self::None;
        }
        lock(KEPT.get()).trails.get(&stamp).cloned().map_or_else(|| Self::Growing(stamp, vec![0]), Self::Known)
    }

    /// The size of the record at `offset`, unless its header is to be read.
    pub fn size_at(&self, offset: u64) -> Option<u64> {
        let Self::Known(offsets) = self else { return None };
        let number = offsets.binary_search(&offset).ok()?;
        let (before, end) = (offsets[..number].last()?, offsets.get(number + 1)?);
        (before / STRETCH == offset / STRETCH).then_some(end - offset)
    }

    /// Notes a header that was read. A trail is kept once it leads through its whole file.
    pub fn note(&mut self, offset: u64, size: u64) {
        let Self::Growing(stamp, offsets) = self else { return };
        if offsets.last() != Some(&offset) || bytes_of(offsets) >= MOST_BYTES {
            return;
        }
        offsets.push(offset + size);
        if offset + size == stamp.size {
            let (mut kept, bytes) = (lock(KEPT.get()), bytes_of(offsets));
            if kept.bytes + bytes > MOST_BYTES {
                *kept = Kept::default();
            }
            if kept.trails.insert(*stamp, offsets[..].into()).is_none() {
                kept.bytes += bytes;
            }
        }
    }

    /// For a file that is not as its trail says. A write through a memory map need not change the stamp.
    pub fn forget(stamp: Stamp) {
        let mut kept = lock(KEPT.get());
        kept.bytes -= kept.trails.remove(&stamp).map_or(0, |offsets| bytes_of(&offsets));
    }
}

fn bytes_of(offsets: &[u64]) -> usize {
    size_of_val(offsets) + ENTRY_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZES: [u64; 5] = [300_000, 400_000, 500_000, 600_000, 700_000];

    fn stamp(inode: u64) -> Stamp {
        Stamp { file: (0, inode), size: SIZES.iter().sum(), changed: Duration::ZERO }
    }

    /// Follows these records, and tells the sizes that it knew beforehand.
    fn pass(stamp: Stamp, records: impl IntoIterator<Item = usize>) -> Vec<u64> {
        let mut trail = Trail::of(stamp);
        let follow = |number: usize| {
            let offset = SIZES[..number].iter().sum();
            trail.note(offset, SIZES[number]);
            trail.size_at(offset)
        };
        records.into_iter().filter_map(follow).collect()
    }

    #[test]
    fn a_second_pass_reads_one_header_in_each_stretch() {
        assert!(pass(stamp(1), 0..5).is_empty());
        assert_eq!(pass(stamp(1), 0..5), [400_000, 500_000, 700_000]);
        assert_eq!([1, stamp(1).size].map(|offset| Trail::of(stamp(1)).size_at(offset)), [None; 2]);
        Trail::forget(stamp(1));
        assert!(pass(stamp(1), 0..5).is_empty());
    }

    #[test]
    fn a_pass_that_leaves_out_a_record_leaves_no_trail() {
        for records in [[0, 1, 2, 3], [1, 2, 3, 4], [0, 1, 3, 4]] {
            pass(stamp(2), records);
        }
        assert!(pass(stamp(2), 0..5).is_empty());
    }

    #[test]
    fn a_file_that_has_changed_or_may_do_so_unseen_has_no_trail() {
        let now = UNIX_EPOCH.elapsed().unwrap();
        for changed in [Duration::ZERO, Duration::from_nanos(1), now, now, 2 * now, 2 * now] {
            assert!(pass(Stamp { changed, ..stamp(3) }, 0..5).is_empty());
        }
    }
}
