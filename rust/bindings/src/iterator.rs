//! The base of `tfrio.Iterator`. Its `__next__` is native, so that a loop over records runs no Python of ours.

use pyo3::exceptions::PyException;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use tfrio_core::pipeline::{Element, Pipeline};
use tfrio_core::process::Process;
use tfrio_core::records::Skipped;
use tfrio_core::{Error, ErrorKind};

use crate::errors::{OrRaise, to_python};
use crate::exclusive::{Exclusive, Held};
use crate::images::report_salvaged;
use crate::interpreter::{TimeSlice, Turn, detached};
use crate::plan::{PyPlan, element_to_python, tuning_of};

#[pyclass(name = "Iterator", module = "tfrio._native", frozen, subclass)]
pub struct PyIterator {
    process: Process,
    run: Exclusive<Run>,
}

/// The fields of a [`tfrio_core::runtime::Reading`].
type StageStats = (&'static str, usize, Option<usize>, u64, u64, f64);

#[derive(Default)]
struct Run {
    pipeline: Option<Pipeline>,
    closed: bool,
    time_slice: TimeSlice,
    /// Whether each element goes through the method `_present`.
    presents: bool,
    delivered: u64,
    /// Before the element of this number, from 1, the method `_reach` is called. It gives the next such number.
    milestone: Option<u64>,
    /// Whether it has warned of a damaged JPEG, which it does once.
    has_warned: bool,
}

impl PyIterator {
    fn hold<'a>(&'a self, py: Python<'a>) -> PyResult<Held<'a, Run>> {
        let refuse = |reason: &str| to_python(py, &Error::precondition(reason));
        if !self.process.is_current() {
            return Err(refuse("an iterator cannot be used after a fork; call iter() on its dataset in the child"));
        }
        self.run.hold(py).ok_or_else(|| refuse("an iterator cannot be used from inside one of its dataset's functions"))
    }

    /// The next record, if it takes no more than a copy.
    #[inline]
    fn record_at_hand<'py>(&self, py: Python<'py>) -> Option<PyResult<Bound<'py, PyAny>>> {
        let copy = |run: &mut Run| {
            let record =
                run.pipeline.as_mut().filter(|_| !run.presents && run.milestone.is_none())?.record_at_hand()?;
            // SAFETY: the thread is attached, and the pointer and the length are those of one slice.
            Some(unsafe { pyo3::ffi::PyBytes_FromStringAndSize(record.as_ptr().cast(), record.len() as _) })
        };
        // SAFETY: making `bytes` runs no Python code, since the garbage collector does not track them.
        let bytes = self.process.is_current().then(|| unsafe { self.run.briefly(py, copy) })??;
        // SAFETY: it is a new reference, or null with an exception set.
        Some(unsafe { Bound::from_owned_ptr_or_err(py, bytes) })
    }

    /// Ctrl-C may come in any Python code that this runs, so an element counts as delivered only after the last.
    #[inline(never)]
    fn pull<'py>(this: &Bound<'py, Self>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = this.py();
        loop {
            py.check_signals()?;
            let mut held = this.get().hold(py)?;
            let Run { pipeline: Some(pipeline), closed: false, time_slice, presents, delivered, milestone, has_warned } =
                &mut *held
            else {
                return Ok(None);
            };
            let turn = Turn::new(py);
            let result = time_slice.poll().and_then(|()| pipeline.next(&turn));
            let skipped = match &result {
                Err(error) if error.kind == ErrorKind::Interrupted && !error.is_end_of_turn() => {
                    return Err(to_python(py, error));
                }
                _ => pipeline.take_skipped(),
            };
            let due = milestone.filter(|&number| number <= *delivered + 1);
            let warns = tfrio_image::take_salvaged() && !std::mem::replace(has_warned, true);
            let tell = |skipped| report(this, skipped).and_then(|()| if warns { report_salvaged(py) } else { Ok(()) });
            match result {
                Ok(Some(element)) if skipped.is_empty() && !warns && due.is_none() && !turn.has_waited() => {
                    let presents = *presents;
                    *delivered += 1;
                    drop(held);
                    return Self::hand_over(this, element, presents).map(Some);
                }
                Ok(Some(element)) => {
                    pipeline.put_back(element);
                    drop(held);
                    tell(skipped)?;
                    if let Some(number) = due {
                        let next = this.call_method1("_reach", (number,))?.extract()?;
                        this.get().hold(py)?.milestone = next;
                    }
                }
                Err(error) if error.is_end_of_turn() => {
                    drop(held);
                    tell(skipped)?;
                    py.detach(|| ());
                }
                end => {
                    drop(held);
                    tell(skipped)?;
                    if end.is_ok() {
                        this.call_method0("_finish")?;
                    }
                    this.get().close(py)?;
                    return end.map(|_| None).or_raise(py);
                }
            }
        }
    }

    fn hand_over<'py>(this: &Bound<'py, Self>, element: Element, presents: bool) -> PyResult<Bound<'py, PyAny>> {
        let py = this.py();
        let present = |value| if presents { this.call_method1(intern!(py, "_present"), (value,)) } else { Ok(value) };
        element_to_python(py, &element).and_then(present).or_else(|error| {
            let mut held = this.get().hold(py)?;
            held.delivered = held.delivered.saturating_sub(1);
            held.pipeline.as_mut().into_iter().for_each(|pipeline| pipeline.put_back(element.clone()));
            if error.is_instance_of::<PyException>(py) {
                held.close(py);
            }
            Err(error)
        })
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
    if skipped.is_empty() {
        return Ok(());
    }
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
    #[pyo3(signature = (*_arguments, **_keywords))]
    fn new(_arguments: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Self {
        Self { process: Process::current(), run: Exclusive::default() }
    }

    fn _start(
        this: &Bound<'_, Self>,
        plan: &PyPlan,
        epoch: u64,
        tuning: (usize, Option<usize>),
        state: Option<&str>,
        milestone: Option<u64>,
        key: u64,
    ) -> PyResult<()> {
        let (py, presents) = (this.py(), this.hasattr("_present")?);
        let pipeline = Some(detached(py, |host| Pipeline::keyed(&plan.0, epoch, key, tuning_of(tuning), state, host))?);
        let old =
            std::mem::replace(&mut *this.get().hold(py)?, Run { pipeline, presents, milestone, ..Run::default() });
        py.detach(|| drop(old));
        Ok(())
    }

    fn _save(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.hold(py)?.pipeline.as_ref().map(Pipeline::save).transpose().or_raise(py)
    }

    /// The stages, the seconds of ordering, and those that the consumer has waited.
    fn _stats(&self, py: Python<'_>) -> PyResult<(Vec<StageStats>, f64, f64)> {
        let Some(stats) = self.hold(py)?.pipeline.as_ref().map(Pipeline::stats) else { return Ok(Default::default()) };
        let stages =
            stats.stages.iter().map(|it| (it.kind, it.node, it.feeds, it.elements, it.bytes, it.busy.as_secs_f64()));
        Ok((stages.collect(), stats.ordering.as_secs_f64(), stats.waited.as_secs_f64()))
    }

    fn _count(this: &Bound<'_, Self>) -> PyResult<u64> {
        let py = this.py();
        let mut held = this.get().hold(py)?;
        let Run { pipeline: Some(pipeline), closed: false, .. } = &mut *held else { return Ok(0) };
        let (count, skipped) = (detached(py, |host| pipeline.count(host)), pipeline.take_skipped());
        if count.as_ref().err().is_none_or(|error| error.is_instance_of::<PyException>(py)) {
            held.close(py);
        }
        drop(held);
        report(this, skipped).and(count)
    }

    /// Ends the threads and closes the files now, rather than when the iterator is collected.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        if self.process.is_current() {
            self.hold(py)?.close(py);
        }
        Ok(())
    }

    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__<'py>(this: &Bound<'py, Self>) -> PyResult<Option<Bound<'py, PyAny>>> {
        this.get().record_at_hand(this.py()).map_or_else(|| Self::pull(this), |record| record.map(Some))
    }
}

impl Drop for PyIterator {
    fn drop(&mut self) {
        let run = std::mem::take(self.run.get_mut());
        if self.process.is_current() {
            Python::try_attach(|py| py.detach(|| drop(run)));
        } else {
            // Its threads stayed in the parent, perhaps holding its locks.
            std::mem::forget(run);
        }
    }
}
