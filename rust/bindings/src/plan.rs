//! Builds the core's plans, and lets them call Python.

use std::sync::Arc;

use pyo3::exceptions::{PyRuntimeError, PyStopIteration, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use tfrio_core::pipeline::{
    CacheStore, Collect, Compute, Element, Fitting, Foreign, Gives, Inner, Node, Order, Parsed, Plan, Recipe,
    Remainder, Reply, Role, Runner, Tuning, Work, unbatching, upgrade,
};
use tfrio_core::records::Access;

use crate::current::during;
use crate::errors::{OrRaise, from_python};
use crate::files::{PyFiles, PyIndex};
use crate::graph::{PyProgram, all_copied};
use crate::interpreter::{attached, call, choose, detached, options};
use crate::label::Label;
use crate::packing::{PyPacking, lists_of};
use crate::parser::PyParser;

/// A record is `bytes`, a list of elements a `list`, and parsed records a `dict`. Rows of a value of Python's are a
/// tuple of that value, their start and their end.
pub fn element_to_python<'py>(py: Python<'py>, element: &Element) -> PyResult<Bound<'py, PyAny>> {
    match element {
        Element::Records(record) if record.is_loaded() => Ok(PyBytes::new(py, record.get(0).bytes()).into_any()),
        Element::Records(record) => {
            let mut record = record.clone();
            py.detach(|| record.load()).or_raise(py)?;
            element_to_python(py, &Element::Records(record))
        }
        Element::Parts(parts) => match parts.whole.downcast_ref::<Py<PyAny>>() {
            Some(whole) => Ok((whole, parts.rows.start, parts.rows.end).into_pyobject(py)?.into_any()),
            None => element_to_python(py, &Element::part(parts.clone())),
        },
        Element::Picked(_) | Element::Loose(_) => element_to_python(py, &Element::List(vec![element.clone()])),
        Element::Number { value, .. } => Ok(value.into_pyobject(py)?.into_any()),
        Element::List(items) => {
            let list = PyList::empty(py);
            for item in items {
                match item {
                    Element::Records(run) if run.count() > 1 => {
                        run.rows().try_for_each(|row| list.append(PyBytes::new(py, row.data.bytes())))?;
                    }
                    Element::Parts(run) if run.arrays().is_none() => list.append(element_to_python(py, item)?)?,
                    Element::Parts(_) | Element::Picked(_) | Element::Loose(_) => {
                        item.clone().singles().try_for_each(|row| list.append(element_to_python(py, &row)?))?;
                    }
                    _ => list.append(element_to_python(py, item)?)?,
                }
            }
            Ok(list.into_any())
        }
        Element::Derived { value, .. } => {
            let unknown = || PyTypeError::new_err("an element of an unknown kind");
            let label = |label: &Foreign, values: Vec<_>| {
                let label = label.downcast_ref::<Label>().ok_or_else(unknown);
                let built = label.and_then(|label| label.build(py, &mut values.into_iter()));
                built.map(|built| Arc::new(built.unbind()) as Foreign).map_err(|error| from_python(py, error))
            };
            let value =
                value.downcast_ref::<Parsed>().map_or(Ok(value), |parsed| parsed.convert(label)).or_raise(py)?;
            Ok(value.downcast_ref::<Py<PyAny>>().ok_or_else(unknown)?.bind(py).clone())
        }
        Element::Packables(_) | Element::Row(_) => Err(PyTypeError::new_err("lists have left their pack")),
        Element::Hole => Err(PyTypeError::new_err("a skipped element has left its zip")),
    }
}

/// Calls `function(element)`, or `function(element, key)`.
fn apply<'py>(
    py: Python<'py>,
    function: &Py<PyAny>,
    element: &Element,
    key: Option<fn(&Recipe) -> u64>,
) -> PyResult<Bound<'py, PyAny>> {
    let (function, value) = (function.bind(py), element_to_python(py, element)?);
    let recipe = element.recipe();
    let key = key.map(|key| key(&recipe));
    let result = during(recipe, || match key {
        Some(key) => call(function, (value, key)),
        None => call(function, (value,)),
    });
    // Passed on, it would look like the end of the dataset.
    result.map_err(|error| {
        if !error.is_instance_of::<PyStopIteration>(py) {
            return error;
        }
        let replacement = PyRuntimeError::new_err("a dataset's function raised StopIteration");
        replacement.set_cause(py, Some(error));
        replacement
    })
}

/// From the number of threads and, if it is not the usual one, the size of a group.
pub fn tuning_of((threads, group_bytes): (usize, Option<usize>)) -> Tuning {
    let usual = Tuning::for_threads(threads);
    Tuning { group_bytes: group_bytes.unwrap_or(usual.group_bytes).max(1), ..usual }
}

#[pyclass(name = "Cache", module = "tfrio._native", frozen)]
#[derive(Default)]
pub struct PyCache(Arc<CacheStore>);

#[pymethods]
impl PyCache {
    #[new]
    fn new() -> Self {
        Self::default()
    }
}

#[pyclass(name = "Plan", module = "tfrio._native", frozen)]
pub struct PyPlan(pub Plan);

impl From<Node> for PyPlan {
    fn from(node: Node) -> Self {
        Self(Arc::new(node))
    }
}

/// A program, the parser of its records, whether to skip those that are bad, and whether a thread may pull them.
type Graph<'py> = (PyRef<'py, PyProgram>, Option<PyRef<'py, PyParser>>, bool, bool);

fn plans(inputs: &[PyRef<'_, PyPlan>]) -> Vec<Plan> {
    inputs.iter().map(|input| input.input()).collect()
}

impl PyPlan {
    fn input(&self) -> Plan {
        Arc::clone(&self.0)
    }

    fn computing(&self, (program, parser, skips, background): Graph<'_>, gives: Gives, ends: bool) -> Self {
        let runner = Runner::new(Arc::clone(&program.0), parser.map(|it| Arc::clone(&it.parser)), skips);
        let work = Arc::new(Work::Compute(Compute { runner, gives, ends }));
        Node::Ahead { input: self.input(), work, background }.into()
    }
}

#[pymethods]
impl PyPlan {
    #[staticmethod]
    fn range(count: u64) -> Self {
        Node::Range { count }.into()
    }

    /// The rows of a value of Python's, in runs.
    #[staticmethod]
    fn rows(whole: Py<PyAny>, count: u64) -> Self {
        Node::Rows { whole: Arc::new(whole), count }.into()
    }

    #[staticmethod]
    fn epoch() -> Self {
        Node::Epoch.into()
    }

    #[staticmethod]
    fn files(files: &PyFiles, cycle: usize, deferred: bool) -> Self {
        Node::Files {
            files: Arc::clone(&files.0),
            cycle,
            access: if deferred { Access::Deferred } else { Access::Checked },
        }
        .into()
    }

    #[staticmethod]
    fn indexed(index: &PyIndex, cycle: usize, checked: bool) -> Self {
        Node::Indexed { index: Arc::clone(&index.0), order: Order::Files { cycle }, checked }.into()
    }

    #[staticmethod]
    fn dealt(index: &PyIndex, ranks: u64) -> Self {
        Node::Indexed { index: Arc::clone(&index.0), order: Order::Dealt { ranks }, checked: false }.into()
    }

    #[staticmethod]
    fn permuted(index: &PyIndex, seed: u64, block: u64, reshuffle: bool, checked: bool) -> Self {
        Node::Indexed { index: Arc::clone(&index.0), order: Order::Shuffled { seed, block, reshuffle }, checked }.into()
    }

    #[staticmethod]
    fn concatenate(inputs: Vec<PyRef<'_, Self>>) -> Self {
        Node::Concatenate { inputs: plans(&inputs) }.into()
    }

    #[staticmethod]
    fn zip(inputs: Vec<(PyRef<'_, Self>, bool)>) -> Self {
        let (inputs, paired) = inputs.iter().map(|(input, paired)| (input.input(), *paired)).unzip();
        Node::Zip { inputs, paired }.into()
    }

    #[staticmethod]
    fn sample(
        inputs: Vec<PyRef<'_, Self>>,
        weights: Vec<f64>,
        seed: u64,
        reshuffle: bool,
        stop_on_empty: bool,
    ) -> Self {
        Node::Sample { inputs: plans(&inputs), weights, seed, reshuffle, stop_on_empty }.into()
    }

    /// What tells its last stage in an iterator's stats.
    #[getter]
    fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Today's position for one of version 1, which was saved by a plan of this `shape`.
    fn upgrade(&self, py: Python<'_>, shape: &Self, position: &str, epoch: u64, threads: usize) -> PyResult<String> {
        detached(py, |host| upgrade(position, &self.0, &shape.0, epoch, Tuning::for_threads(threads), host))
    }

    fn slice(&self, skip: u64, block: u64, period: u64, take: u64) -> Self {
        Node::Slice { input: self.input(), skip, block, period, take }.into()
    }

    fn counted(&self, count: u64) -> Self {
        Node::Counted { input: self.input(), count }.into()
    }

    fn repeat(&self, count: u64, patience: u32) -> Self {
        Node::Repeat { input: self.input(), count, patience }.into()
    }

    fn shuffle(&self, size: usize, seed: u64, reshuffle: bool) -> Self {
        Node::Shuffle { input: self.input(), size, seed, reshuffle }.into()
    }

    fn batch(&self, size: usize, drop_remainder: bool) -> Self {
        Node::Batch { input: self.input(), size, drop_remainder }.into()
    }

    /// Buckets records by the length that `check` measured.
    fn bucket_by_length(&self, boundaries: Vec<u64>, sizes: Vec<usize>, drop_remainder: bool) -> Self {
        let classify = Arc::new(move |element: &Element| {
            let length = if let Element::Records(record) = element { record.length.into() } else { 0 };
            let bucket = boundaries.partition_point(|&boundary| boundary <= length);
            Ok((bucket as i64, sizes[bucket]))
        });
        Node::Bucket { input: self.input(), classify, drop_remainder }.into()
    }

    fn bucket(&self, function: Py<PyAny>, drop_remainder: bool) -> Self {
        let classify = Arc::new(move |element: &Element| attached(|py| apply(py, &function, element, None)?.extract()));
        Node::Bucket { input: self.input(), classify, drop_remainder }.into()
    }

    /// `function` gives a plan, and `None` or a function that describes it.
    fn interleave(&self, function: Py<PyAny>, cycle: usize, block: usize) -> Self {
        let expand = move |element: &Element, describe: bool| {
            attached(|py| {
                let (plan, description): (Bound<'_, Self>, Option<Bound<'_, PyAny>>) =
                    apply(py, &function, element, Some(Recipe::order_key))?.extract()?;
                let description = description.filter(|_| describe).map(|words| call(&words, ())?.extract());
                Ok(Inner { plan: plan.get().input(), description: description.transpose()? })
            })
        };
        Node::Interleave { input: self.input(), expand: Box::new(expand), cycle, block }.into()
    }

    /// `model` has the structure of a row, and `levels` the number of arrays of row splits that each value has.
    fn unbatch(
        &self,
        levels: Vec<usize>,
        model: &Bound<'_, PyAny>,
        skips: bool,
        cycle: usize,
        block: usize,
    ) -> PyResult<Self> {
        let expand = unbatching(levels, Arc::new(Label::of(model)?), skips);
        Ok(Node::Interleave { input: self.input(), expand, cycle, block }.into())
    }

    /// The elements must have been made with a `Packing`.
    fn pack(&self, split: bool, truncate: bool, open_rows: usize, skips: bool) -> Self {
        Node::Pack { input: self.input(), fitting: Fitting { split, truncate, open_rows, skips } }.into()
    }

    fn fill_packed(&self, skip: bool, background: bool) -> Self {
        Node::Ahead { input: self.input(), work: Arc::new(Work::Pack { skip }), background }.into()
    }

    fn distribute(&self, rank: u64, world: u64, remainder: &str, block: u64, tell: bool) -> PyResult<Self> {
        let remainder =
            choose(remainder, &[("drop", Remainder::Drop), ("pad", Remainder::Pad), ("uneven", Remainder::Uneven)])?;
        Ok(Node::Distribute { input: self.input(), block, rank, world, remainder, tell }.into())
    }

    fn cache(&self, store: &PyCache) -> Self {
        Node::Cache { input: self.input(), store: Arc::downgrade(&store.0) }.into()
    }

    fn prefetch(&self, count: usize) -> Self {
        Node::Ahead { input: self.input(), work: Arc::new(Work::Hold { count }), background: true }.into()
    }

    fn check(&self, parser: Option<&PyParser>, skip: bool, background: bool) -> Self {
        let work = Arc::new(Work::Check { parser: parser.map(|parser| Arc::clone(&parser.parser)), skip });
        Node::Ahead { input: self.input(), work, background }.into()
    }

    fn copy_records(&self, background: bool) -> Self {
        Node::Ahead { input: self.input(), work: Arc::new(Work::Copy), background }.into()
    }

    fn gather(&self, skip: bool) -> Self {
        Node::Ahead { input: self.input(), work: Arc::new(Work::Gather { skip }), background: true }.into()
    }

    fn parse(&self, parser: &PyParser, skip: bool, whole: bool, background: bool) -> Self {
        let work = Work::Parse { parser: Arc::clone(&parser.parser), label: parser.label.clone(), skip, whole };
        Node::Ahead { input: self.input(), work: Arc::new(work), background }.into()
    }

    /// Runs a graph on each element. `model` has the structure of its results, or is their `Packing`.
    fn compute(&self, graph: Graph<'_>, model: &Bound<'_, PyAny>, ends: bool) -> PyResult<Self> {
        let gives = match model.cast::<PyPacking>() {
            Ok(packing) => Gives::Packable(Arc::clone(&packing.get().0)),
            Err(_) => Gives::Elements(Arc::new(Label::of(model)?)),
        };
        Ok(self.computing(graph, gives, ends))
    }

    fn compute_batches(
        &self,
        graph: Graph<'_>,
        model: &Bound<'_, PyAny>,
        layouts: &str,
        whole: bool,
        skips: bool,
    ) -> PyResult<Self> {
        let collect = Collect { label: Arc::new(Label::of(model)?), layouts: options(layouts)?, whole, skips };
        Ok(self.computing(graph, Gives::Batches(collect), false))
    }

    fn sieve(&self, graph: Graph<'_>, keeps: bool, measures: bool, ends: bool) -> Self {
        self.computing(graph, Gives::Records { keeps, measures }, ends)
    }

    /// With no `threads`, the function runs on the thread that pulls.
    fn call(&self, function: Py<PyAny>, mode: &str, keyed: bool, skip: bool, threads: usize) -> PyResult<Self> {
        type Interpret = fn(Bound<'_, PyAny>) -> PyResult<Reply>;
        let map: Interpret = |result| Ok(Reply::Value(Arc::new(result.unbind())));
        let lists: Interpret = |result| lists_of(&result).map(Reply::Lists);
        // Only a graph takes these, so they need no label.
        let arrays: Interpret =
            |result| Ok(Reply::Value(Parsed::dense(&(Arc::new(()) as Foreign), all_copied(&result)?)));
        let filter: Interpret = |result| Ok(if result.is_truthy()? { Reply::Keep } else { Reply::Drop });
        let take_while: Interpret = |result| Ok(if result.is_truthy()? { Reply::Keep } else { Reply::End });
        let modes = [
            ("map", (map, Role::Map)),
            ("lists", (lists, Role::Map)),
            ("arrays", (arrays, Role::Map)),
            ("filter", (filter, Role::Filter)),
            ("take_while", (take_while, Role::Filter)),
            ("check", (filter, Role::Check)),
        ];
        let (interpret, role) = choose(mode, &modes)?;
        let key = keyed.then_some(Recipe::identity as fn(&Recipe) -> u64);
        let function = Box::new(move |element: &Element| attached(|py| interpret(apply(py, &function, element, key)?)));
        let (input, work) = (self.input(), Arc::new(Work::Call { function, role, skip, threads }));
        Ok(if threads == 0 { Node::Map { input, work } } else { Node::Ahead { input, work, background: false } }.into())
    }
}
