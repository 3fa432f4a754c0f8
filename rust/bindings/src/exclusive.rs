//! A value that one Python thread uses at a time, even while that thread has let go of the GIL.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::sync::MutexExt;

const NOBODY: usize = 0;

#[derive(Default)]
pub struct Exclusive<T> {
    value: UnsafeCell<T>,
    turn: Mutex<()>,
    /// The thread that has a [`Held`]. It is changed only with the GIL.
    holder: AtomicUsize,
}

// SAFETY: `hold` and `briefly` give the value to one thread at a time.
unsafe impl<T: Send> Sync for Exclusive<T> {}

impl<T> Exclusive<T> {
    pub fn new(value: T) -> Self {
        Self { value: UnsafeCell::new(value), turn: Mutex::new(()), holder: AtomicUsize::new(NOBODY) }
    }

    /// Waits without the GIL, which the holder may need in order to finish. `None` if this thread is the holder.
    #[inline]
    pub fn hold<'a>(&'a self, py: Python<'a>) -> Option<Held<'a, T>> {
        thread_local!(static MARK: u8 = const { 0 });
        let thread = MARK.with(|mark| std::ptr::from_ref(mark).addr());
        if self.holder.load(Ordering::Relaxed) == thread {
            return None;
        }
        let turn = self.turn.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
        self.holder.store(thread, Ordering::Relaxed);
        Some(Held { owner: self, _turn: turn, _value: PhantomData })
    }

    /// Uses the value under the GIL alone, which saves two atomic operations. `None` if it is held.
    ///
    /// # Safety
    ///
    /// `action` must neither release the GIL nor run Python code.
    #[inline]
    pub unsafe fn briefly<R>(&self, py: Python<'_>, action: impl FnOnce(&mut T) -> Option<R>) -> Option<R> {
        if cfg!(Py_GIL_DISABLED) {
            return action(&mut *self.hold(py)?);
        }
        if self.holder.load(Ordering::Relaxed) != NOBODY {
            return None;
        }
        // SAFETY: no `Held` exists, and none can be made while this thread keeps the GIL.
        action(unsafe { &mut *self.value.get() })
    }

    /// Whether a holder has panicked.
    pub fn is_poisoned(&self) -> bool {
        self.turn.is_poisoned()
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

/// It is not `Send`, so it cannot be dropped without the GIL.
pub struct Held<'a, T> {
    owner: &'a Exclusive<T>,
    _turn: MutexGuard<'a, ()>,
    _value: PhantomData<&'a mut T>,
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the mutex keeps other holders out, and `holder` keeps `briefly` out.
        unsafe { &*self.owner.value.get() }
    }
}

impl<T> DerefMut for Held<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`.
        unsafe { &mut *self.owner.value.get() }
    }
}

impl<T> Drop for Held<'_, T> {
    fn drop(&mut self) {
        self.owner.holder.store(NOBODY, Ordering::Relaxed);
    }
}
