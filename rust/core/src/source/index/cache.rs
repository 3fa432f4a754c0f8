//! Keeps what was last inflated, so that readers of neighbouring records do that work once between them.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use crate::Result;
use crate::buffer::Buffer;
use crate::process::{PerProcess, lock, usable_cores};

/// An open file, and an offset in its content.
pub type Key = (u64, u64);

/// Whoever fills it holds the lock, and others who want it wait for that.
type Slot = Arc<Mutex<Option<Arc<Buffer>>>>;

struct Entry {
    slot: Slot,
    bytes: usize,
    used_at: u64,
}

struct Cache {
    entries: HashMap<Key, Entry>,
    bytes: usize,
    most_bytes: usize,
    clock: u64,
}

impl Default for Cache {
    fn default() -> Self {
        Self { entries: HashMap::default(), bytes: 0, most_bytes: usable_cores().max(8) * (6 << 20), clock: 0 }
    }
}

static CACHE: PerProcess<Mutex<Cache>> = PerProcess::new();

/// The piece of this key, which has that many bytes. `inflate` makes it if it is not there.
pub fn piece(key: Key, bytes: usize, inflate: impl FnOnce() -> Result<Buffer>) -> Result<Arc<Buffer>> {
    let slot = lock(CACHE.get()).slot(key, bytes);
    let mut content = lock(&slot);
    let piece = content.clone().map_or_else(|| inflate().map(Arc::new), Ok)?;
    Ok(Arc::clone(content.insert(piece)))
}

/// Drops the pieces of a file that end by `offset`.
pub fn forget(file: u64, offset: u64) {
    let cache = &mut *lock(CACHE.get());
    let ended = cache.entries.extract_if(|&(own, start), entry| own == file && start + entry.bytes as u64 <= offset);
    cache.bytes -= ended.map(|(_, entry)| entry.bytes).sum::<usize>();
}

impl Cache {
    fn slot(&mut self, key: Key, bytes: usize) -> Slot {
        self.clock += 1;
        if !self.entries.contains_key(&key) {
            self.bytes += bytes;
            while self.bytes > self.most_bytes
                && let Some((&oldest, _)) = self.entries.iter().min_by_key(|(_, entry)| entry.used_at)
            {
                self.bytes -= self.entries.remove(&oldest).map_or(0, |entry| entry.bytes);
            }
        }
        let entry = self.entries.entry(key).or_insert_with(|| Entry { slot: Slot::default(), bytes, used_at: 0 });
        entry.used_at = self.clock;
        Arc::clone(&entry.slot)
    }
}
