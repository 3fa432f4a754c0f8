//! What belongs to one process: its cores, its signals, and its identity across `fork`.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

/// The longest that a wait goes without a look for a signal, or for an order to stop.
pub const TURN: Duration = Duration::from_millis(20);

static FORKS: AtomicU64 = AtomicU64::new(0);

/// Tells a forked child from its parent, for the price of one load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(u64);

impl Process {
    #[inline]
    pub fn current() -> Self {
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            // SAFETY: the handler only changes an atomic, which is allowed between `fork` and `exec`.
            unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        });
        Self(FORKS.load(Ordering::Relaxed))
    }

    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Ordering::Relaxed)
    }
}

/// The cores that this process may use, by affinity and cgroup quota.
pub fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Locks a mutex whose holder may have panicked. The panic itself is reported as an error elsewhere.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
