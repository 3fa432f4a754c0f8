//! The base of `tfrio.Iterator`. Its `__next__` is native, so that a loop over records runs no Python of ours.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyBytes, PyTuple};
use tfrio_core::pipeline::{Pipeline, Skipped};
use tfrio_core::process::Process;
use tfrio_core::{Error, ErrorKind};

use crate::errors::{OrRaise, to_python};
use crate::interpreter::{Courtesy, Turn, detached};
use crate::plan::{PyPlan, element_to_python};

#[pyclass(name = "Iterator", module = "tfrio._native", frozen, subclass)]
pub struct PyIterator {
    process: Process,
    run: Mutex<Run>,
    /// Which thread holds `run`, to tell a call from inside the dataset's own function.
    holder: AtomicUsize,
}

#[derive(Default)]
struct Run {
    pipeline: Option<Pipeline>,
    closed: bool,
    courtesy: Courtesy,
}

struct Held<'a> {
    run: MutexGuard<'a, Run>,
    holder: &'a AtomicUsize,
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.holder.store(0, Ordering::Relaxed);
    }
}

impl PyIterator {
    #[inline]
    fn hold(&self, py: Python<'_>) -> PyResult<Held<'_>> {
        thread_local!(static MARK: u8 = const { 0 });
        let thread = MARK.with(|mark| std::ptr::from_ref(mark).addr());
        let refusal = if !self.process.is_current() {
            "an iterator cannot be used after a fork; call iter() on its dataset in the child"
        } else if self.holder.load(Ordering::Relaxed) == thread {
            "an iterator cannot be used from inside one of its dataset's functions"
        } else {
            let run = self.run.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
            self.holder.store(thread, Ordering::Relaxed);
            return Ok(Held { run, holder: &self.holder });
        };
        Err(to_python(py, &Error::precondition(refusal)))
    }
}

impl Run {
    fn close(&mut self, py: Python<'_>) {
        if let Some(pipeline) = self.pipeline.as_mut().filter(|_| !self.closed) {
            py.detach(|| pipeline.close());
        }
        self.closed = true;
    }
}

fn report(iterator: &Bound<'_, PyIterator>, skipped: Vec<Skipped>) -> PyResult<()> {
    let entry = |Skipped { error, length }: Skipped| {
        (
            error.path.clone(),
            error.offset,
            length,
            error.reason.clone(),
            error.record,
            error.feature.clone(),
            error.to_string(),
        )
    };
    iterator.call_method1("_report", (skipped.into_iter().map(entry).collect::<Vec<_>>(),)).map(drop)
}

#[pymethods]
impl PyIterator {
    #[new]
    #[pyo3(signature = (*_arguments))]
    fn new(_arguments: &Bound<'_, PyTuple>) -> Self {
        Self { process: Process::current(), run: Mutex::default(), holder: AtomicUsize::new(0) }
    }

    fn _start(&self, py: Python<'_>, plan: &PyPlan, epoch: u64, threads: usize, state: Option<&str>) -> PyResult<()> {
        let pipeline = detached(py, |host| Pipeline::new(&plan.0, epoch, threads, state, host))?;
        let old = std::mem::replace(&mut *self.hold(py)?.run, Run { pipeline: Some(pipeline), ..Run::default() });
        py.detach(|| drop(old));
        Ok(())
    }

    fn _save(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.hold(py)?.run.pipeline.as_ref().map(Pipeline::save).transpose().or_raise(py)
    }

    fn _count(this: &Bound<'_, Self>) -> PyResult<u64> {
        let Some(mut pipeline) = this.get().hold(this.py())?.run.pipeline.take() else { return Ok(0) };
        let (count, skipped) = detached(this.py(), move |host| Ok((pipeline.count(host)?, pipeline.take_skipped())))?;
        report(this, skipped).map(|()| count)
    }

    /// Ends the threads and closes the files now, rather than when the iterator is collected.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        if self.process.is_current() {
            self.hold(py)?.run.close(py);
        }
        Ok(())
    }

    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__<'py>(this: &Bound<'py, Self>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = this.py();
        if let Some(record) = this.get().hold(py)?.run.pipeline.as_mut().and_then(Pipeline::record_at_hand) {
            return Ok(Some(PyBytes::new(py, record).into_any()));
        }
        loop {
            py.check_signals()?;
            let mut held = this.get().hold(py)?;
            let Run { pipeline: Some(pipeline), closed: false, courtesy } = &mut *held.run else { return Ok(None) };
            let result = courtesy.poll().and_then(|()| pipeline.next(&Turn::new(py)));
            let skipped = pipeline.take_skipped();
            if result.as_ref().map_or_else(|error| error.kind != ErrorKind::Interrupted, Option::is_none) {
                held.run.close(py);
            }
            drop(held);
            if !skipped.is_empty() {
                report(this, skipped)?;
            }
            match result {
                Ok(Some(element)) => return element_to_python(py, &element).map(Some),
                Ok(None) => return this.call_method0("_finish").map(|_| None),
                Err(error) if Turn::is_over(&error) => py.detach(|| ()),
                Err(error) => return Err(to_python(py, &error)),
            }
        }
    }
}

impl Drop for PyIterator {
    fn drop(&mut self) {
        let run = std::mem::take(self.run.get_mut().unwrap_or_else(PoisonError::into_inner));
        if self.process.is_current() {
            Python::try_attach(|py| py.detach(|| drop(run)));
        } else {
            // Its threads stayed in the parent, perhaps holding its locks.
            std::mem::forget(run);
        }
    }
}
