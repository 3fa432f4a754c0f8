//! Living beside the interpreter: signals, calls into Python from any thread, and its shutdown.

use std::cell::Cell;
use std::time::{Duration, Instant};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tfrio_core::process::TURN;
use tfrio_core::runtime::{Host, guarded};
use tfrio_core::{Error, ErrorKind, Result};

use crate::errors::{OrRaise, from_python};
use crate::forking::Entering;

/// A host that holds the GIL except while it waits, and breaks off after one turn. Its caller then handles signals
/// with no lock held, so that a handler may save the iterator's state, and calls again.
pub struct Turn<'py> {
    py: Python<'py>,
    began: Cell<Option<Instant>>,
    waited: Cell<bool>,
}

impl<'py> Turn<'py> {
    pub fn new(py: Python<'py>) -> Self {
        Self { py, began: Cell::new(None), waited: Cell::new(false) }
    }

    /// Whether it has slept, which is when most signals arrive.
    pub fn has_waited(&self) -> bool {
        self.waited.get()
    }
}

impl Host for Turn<'_> {
    fn poll(&self) -> Result<()> {
        let began = self.began.get().unwrap_or_else(Instant::now);
        self.began.set(Some(began));
        if began.elapsed() < TURN { Ok(()) } else { Err(Error::end_of_turn()) }
    }

    fn wait(&self, ready: &(dyn Fn(Duration) -> bool + Sync)) -> Result<()> {
        self.waited.set(true);
        if self.py.detach(|| ready(TURN)) { Ok(()) } else { Err(Error::end_of_turn()) }
    }
}

/// Ends a turn now and then across many short calls. A loop in C, such as `list`, never lets go of the GIL by itself.
#[derive(Default)]
pub struct TimeSlice {
    calls: u32,
    began: Option<Instant>,
}

impl TimeSlice {
    #[inline]
    pub fn poll(&mut self) -> Result<()> {
        self.calls = self.calls.wrapping_add(1);
        if self.calls.is_multiple_of(64) && self.began.get_or_insert_with(Instant::now).elapsed() > TURN {
            self.began = None;
            return Err(Error::end_of_turn());
        }
        Ok(())
    }
}

/// A host without the GIL, which takes it once a turn to handle signals.
struct Detached(Cell<Instant>);

impl Host for Detached {
    fn poll(&self) -> Result<()> {
        if self.0.get().elapsed() < TURN {
            return Ok(());
        }
        self.0.set(Instant::now());
        attached(|py| py.check_signals())
    }
}

/// Runs a long job without the GIL. Ctrl-C ends it.
pub fn detached<T: Send>(py: Python<'_>, job: impl FnOnce(&dyn Host) -> Result<T> + Send) -> PyResult<T> {
    py.detach(|| guarded(|| job(&Detached(Cell::new(Instant::now()))))).or_raise(py)
}

/// Runs Python code for the core, on any thread.
pub fn attached<T>(action: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    let entering = Entering::begin();
    Python::try_attach(|py| {
        drop(entering);
        action(py).map_err(|exception| from_python(py, exception))
    })
    .unwrap_or_else(|| Err(Error::new(ErrorKind::Cancelled, "Python is shutting down")))
}

/// Calls a function that may still be running when the interpreter shuts down.
///
/// Python then ends the thread with `pthread_exit`, and unwinding through Rust would abort the process. So the thread
/// sleeps until the process ends, as Python 3.14 has its own threads do.
pub fn call<'py, A>(function: &Bound<'py, PyAny>, arguments: A) -> PyResult<Bound<'py, PyAny>>
where
    A: IntoPyObject<'py, Target = PyTuple, Output = Bound<'py, PyTuple>>,
{
    unsafe extern "C-unwind" {
        fn PyObject_CallObject(
            function: *mut pyo3::ffi::PyObject,
            arguments: *mut pyo3::ffi::PyObject,
        ) -> *mut pyo3::ffi::PyObject;
    }
    struct SleepForEver;
    impl Drop for SleepForEver {
        fn drop(&mut self) {
            loop {
                std::thread::park();
            }
        }
    }
    let (arguments, guard) = (arguments.into_pyobject(function.py()).map_err(Into::into)?, SleepForEver);
    // SAFETY: the thread is attached, and both pointers are live objects, the second a tuple.
    let result = unsafe { PyObject_CallObject(function.as_ptr(), arguments.as_ptr()) };
    std::mem::forget(guard);
    // SAFETY: the call gives a new reference, or null with an exception set.
    unsafe { Bound::from_owned_ptr_or_err(function.py(), result) }
}

/// Options that Python has written as JSON.
pub fn options<T: serde::de::DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// An option that Python has given by name.
pub fn choose<T: Copy>(name: &str, choices: &[(&str, T)]) -> PyResult<T> {
    let found = choices.iter().find(|(own, _)| *own == name);
    found.map(|&(_, choice)| choice).ok_or_else(|| PyValueError::new_err(format!("unknown choice {name:?}")))
}
