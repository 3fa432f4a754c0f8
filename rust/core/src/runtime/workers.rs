//! The threads of one pipeline. None is shared with another, so a forked child simply starts its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::host::Host;
use super::meter::Meter;
use crate::process::lock;
use crate::source::{Medium, Stop};
use crate::{Error, ErrorKind, Result};

/// How many requests are made at a time, and so the threads in each of the lanes that mostly wait.
pub const CONNECTIONS: usize = 48;
/// How long closing waits for threads. One that is stuck in the host's code ends later, by itself.
const PATIENCE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub enum Lane {
    /// One thread a core.
    Compute,
    /// Reads of remote files.
    Fetch,
    /// Streams that wait on a pipe or on fetches.
    Stream,
}

impl Lane {
    pub fn for_medium(medium: Medium, waiting: Self) -> Self {
        if medium == Medium::Disk { Self::Compute } else { waiting }
    }
}

pub struct Workers {
    pub threads: usize,
    pub stop: Stop,
    /// Set once a pipe is read. Its records must not wait for others that may never come.
    pub reads_pipe: AtomicBool,
    /// The CPU time of the threads that only choose and order elements.
    pub ordering: Meter,
    pools: Mutex<[Option<Arc<ThreadPool>>; 3]>,
    live: Arc<Monitor<usize>>,
    handles: Mutex<Vec<JoinHandle<()>>>,
}

impl Workers {
    #[expect(clippy::new_ret_no_self, reason = "workers are only ever reached through their owner")]
    pub fn new(threads: usize) -> Owner {
        let (stop, reads_pipe, ordering, pools, live, handles) = Default::default();
        Owner(Arc::new(Self { threads: threads.max(1), stop, reads_pipe, ordering, pools, live, handles }))
    }

    pub fn thread(&self, name: &str, body: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
        let live = Arc::clone(&self.live);
        let mut count = lock(&self.live.state);
        let handle = std::thread::Builder::new().name(format!("tfrio-{name}")).spawn(move || {
            body();
            live.update(|count| *count -= 1);
        })?;
        *count += 1;
        let mut handles = lock(&self.handles);
        handles.retain(|handle| !handle.is_finished());
        handles.push(handle);
        Ok(())
    }

    pub fn new_pool(&self, threads: usize) -> Result<Arc<ThreadPool>> {
        let builder =
            ThreadPoolBuilder::new().num_threads(threads).spawn_handler(|thread| self.thread("work", || thread.run()));
        builder.build().map(Arc::new).map_err(|error| Error::exhausted(format!("cannot start threads: {error}")))
    }

    pub fn pool(&self, lane: Lane) -> Result<Arc<ThreadPool>> {
        let mut pools = lock(&self.pools);
        self.poll()?;
        let threads = if matches!(lane, Lane::Compute) { self.threads } else { CONNECTIONS };
        let pool = pools[lane as usize].take().map_or_else(|| self.new_pool(threads), Ok)?;
        Ok(pools[lane as usize].insert(pool).clone())
    }

    pub fn spawn<T: Send + 'static>(&self, lane: Lane, job: impl FnOnce() -> Result<T> + Send + 'static) -> Task<T> {
        self.pool(lane).map_or_else(|error| Task::done(Err(error)), |pool| Task::spawn(&pool, job))
    }
}

/// A pipeline's own threads wait until they are told to stop.
impl Host for Workers {
    fn poll(&self) -> Result<()> {
        match self.stop.load(Ordering::Relaxed) {
            true => Err(Error::new(ErrorKind::Cancelled, "the iterator was closed")),
            false => Ok(()),
        }
    }
}

/// Ends the threads when it is dropped.
pub struct Owner(Arc<Workers>);

impl Owner {
    pub fn stop(&self) {
        let mut pools = lock(&self.pools);
        self.stop.store(true, Ordering::Relaxed);
        *pools = Default::default();
    }

    pub fn join(&self) {
        let handles = std::mem::take(&mut *lock(&self.handles));
        if !handles.is_empty() && self.live.wait_for(PATIENCE, |&count| count == 0) {
            handles.into_iter().for_each(|handle| drop(handle.join()));
        }
    }
}

impl std::ops::Deref for Owner {
    type Target = Arc<Workers>;

    fn deref(&self) -> &Arc<Workers> {
        &self.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.stop();
        self.join();
    }
}

/// A value that threads wait on.
#[derive(Default)]
pub struct Monitor<T> {
    pub state: Mutex<T>,
    changed: Condvar,
    /// Changed only under the lock. With none, a change needs no system call.
    waiters: AtomicUsize,
}

impl<T: Send> Monitor<T> {
    pub fn new(state: T) -> Self {
        Self { state: Mutex::new(state), changed: Condvar::new(), waiters: AtomicUsize::new(0) }
    }

    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut lock(&self.state));
        self.wake();
        result
    }

    /// Has those who wait look at the state again.
    pub fn wake(&self) {
        if self.waiters.load(Ordering::Relaxed) > 0 {
            self.changed.notify_all();
        }
    }

    /// Whether `ready` came to hold in time.
    pub fn wait_for(&self, timeout: Duration, ready: impl Fn(&T) -> bool) -> bool {
        let state = lock(&self.state);
        self.waiters.fetch_add(1, Ordering::Relaxed);
        let waited = self.changed.wait_timeout_while(state, timeout, |state| !ready(state));
        self.waiters.fetch_sub(1, Ordering::Relaxed);
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    /// Waits until `ready`, or until the host breaks off.
    pub fn wait(&self, host: &dyn Host, ready: impl Fn(&T) -> bool + Sync) -> Result<()> {
        if ready(&lock(&self.state)) { Ok(()) } else { host.wait(&|timeout| self.wait_for(timeout, &ready)) }
    }
}

/// The result of a job. A job whose task is dropped before it starts never runs.
pub struct Task<T>(Arc<Monitor<Option<Result<T>>>>);

impl<T> Clone for Task<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: Send + 'static> Task<T> {
    pub fn done(result: Result<T>) -> Self {
        Self(Arc::new(Monitor::new(Some(result))))
    }

    pub fn spawn(pool: &ThreadPool, job: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        let task = Self(Arc::new(Monitor::new(None)));
        let slot = Arc::downgrade(&task.0);
        pool.spawn_fifo(move || {
            if slot.strong_count() > 0 {
                let result = guarded(job);
                slot.upgrade().inspect(|slot| slot.update(|state| *state = Some(result)));
            }
        });
        task
    }

    pub fn is_done(&self) -> bool {
        lock(&self.0.state).is_some()
    }

    /// Takes the result if it is there, and no error.
    pub fn take_if_ok(&self) -> Option<T> {
        lock(&self.0.state).take_if(|result| result.is_ok())?.ok()
    }

    pub fn wait_until_done(&self, host: &dyn Host) -> Result<()> {
        self.0.wait(host, Option::is_some)
    }

    /// Waits until it is done, or until `most` has passed.
    pub fn wait_briefly(&self, host: &dyn Host, most: Duration) -> Result<()> {
        host.wait(&|turn| {
            self.0.wait_for(turn.min(most), Option::is_some);
            true
        })
    }

    /// Takes the result. After an interruption it may be called again.
    pub fn wait(&self, host: &dyn Host) -> Result<T> {
        loop {
            if let Some(result) = lock(&self.0.state).take() {
                return result;
            }
            self.wait_until_done(host)?;
        }
    }
}

/// Turns a panic into an error.
#[inline]
pub fn guarded<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::new(ErrorKind::Internal, format!("a bug in tfrio: {}", message.unwrap_or("a panic"))))
    })
}
