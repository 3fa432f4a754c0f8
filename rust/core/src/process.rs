//! What belongs to one process: its cores, its descriptors, its signals, and its identity across `fork`.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering};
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

/// A value that a forked child makes anew, since a thread that it lacks may hold a lock in the parent's.
pub struct PerProcess<T>(AtomicPtr<(Process, T)>);

impl<T: Default + Sync> PerProcess<T> {
    #[expect(clippy::new_without_default, reason = "it is only of use as a static")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn get(&'static self) -> &'static T {
        loop {
            let known = self.0.load(Ordering::Acquire);
            // SAFETY: the pointer is null or comes from the `Box::leak` below, and is never freed.
            match unsafe { known.as_ref() } {
                Some((owner, value)) if owner.is_current() => return value,
                _ => {
                    let fresh = Box::leak(Box::new((Process::current(), T::default())));
                    let _ = self.0.compare_exchange(known, fresh, Ordering::AcqRel, Ordering::Acquire);
                }
            }
        }
    }
}

/// A part of the process's descriptors, which may stay open. Files beyond it are opened anew for each use.
pub struct Allowance {
    divisor: u64,
    taken: AtomicUsize,
}

/// One descriptor of an [`Allowance`].
pub struct Permit(&'static Allowance);

impl Allowance {
    pub const fn one_in(divisor: u64) -> Self {
        Self { divisor, taken: AtomicUsize::new(0) }
    }

    pub fn permit(&'static self) -> Option<Permit> {
        let most = (most_descriptors().min(1 << 16) / self.divisor) as usize;
        let taken = self.taken.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |n| (n < most).then_some(n + 1));
        taken.ok().map(|_| Permit(self))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.taken.fetch_sub(1, Ordering::Relaxed);
    }
}

fn most_descriptors() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is a valid place for the answer. A failure leaves it at zero.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    limit.rlim_cur
}

/// Linux doubles its table of descriptors as it fills, and each time halts the threads that open files for about 10 ms.
/// So once the `newest` shows that hundreds are open, this has the table grow once, for thousands.
pub fn make_room_for_descriptors(newest: &File) {
    static HAS_ROOM: AtomicBool = AtomicBool::new(false);
    if newest.as_raw_fd() >= 248 && !HAS_ROOM.swap(true, Ordering::Relaxed) {
        let far = most_descriptors().min(4096) as libc::c_int - 1;
        // SAFETY: it closes only the copy that it has made, or else -1.
        unsafe { libc::close(libc::fcntl(newest.as_raw_fd(), libc::F_DUPFD_CLOEXEC, far)) };
    }
}

/// The cores that this process may use, by affinity and cgroup quota.
pub fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The CPU time that this thread has used.
pub fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the answer. A failure leaves it at zero.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Locks a mutex whose holder may have panicked. The panic itself is reported as an error elsewhere.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
