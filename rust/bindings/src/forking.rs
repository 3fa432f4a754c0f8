//! Keeps `fork` from catching one of the core's threads on its way into Python.
//!
//! Such a thread makes its thread state under a lock, without the GIL. A child of Python 3.11 that is forked just then
//! waits for that lock for ever.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCFunction};

static FORKING: AtomicUsize = AtomicUsize::new(0);
static ENTERING: AtomicUsize = AtomicUsize::new(0);
const PAUSE: Duration = Duration::from_micros(100);

/// Held by a thread that Python does not know yet, until it has the GIL.
pub struct Entering(());

impl Entering {
    pub fn begin() -> Option<Self> {
        // SAFETY: it only reads a thread-local value, and needs no GIL.
        if !unsafe { pyo3::ffi::PyGILState_GetThisThreadState() }.is_null() {
            return None;
        }
        loop {
            ENTERING.fetch_add(1, SeqCst);
            let entering = Self(());
            if FORKING.load(SeqCst) == 0 {
                return Some(entering);
            }
            drop(entering);
            sleep(PAUSE);
        }
    }
}

impl Drop for Entering {
    fn drop(&mut self) {
        ENTERING.fetch_sub(1, SeqCst);
    }
}

pub fn register(py: Python<'_>) -> PyResult<()> {
    let hook = |action: fn(Python<'_>)| PyCFunction::new_closure(py, None, None, move |args, _| action(args.py()));
    let before = hook(|py| {
        FORKING.fetch_add(1, SeqCst);
        // The wait has an end, since a thread that enters while Python shuts down never arrives.
        let waits = (0..10_000).take_while(|_| ENTERING.load(SeqCst) > 0);
        waits.for_each(|_| py.detach(|| sleep(PAUSE)));
    })?;
    let in_parent = hook(|_| _ = FORKING.fetch_sub(1, SeqCst))?;
    let in_child = hook(|_| [&FORKING, &ENTERING].iter().for_each(|count| count.store(0, SeqCst)))?;
    let hooks = [("before", before), ("after_in_parent", in_parent), ("after_in_child", in_child)];
    py.import("os")?.call_method("register_at_fork", (), Some(&hooks.into_py_dict(py)?)).map(drop)
}
