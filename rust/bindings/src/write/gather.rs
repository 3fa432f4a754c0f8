//! Copies Python values into the core's lists. What is common is read here; `tfrio._write.values` converts the rest.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::iter::once;

use numpy::{Element, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyFloat, PyInt, PyList, PyMapping, PyString, PyTuple, PyType};
use tfrio_core::Error;
use tfrio_core::error::printable;
use tfrio_core::prefetch::prefetch_line;
use tfrio_core::write::{Batch, Column, Kind, List, Values, example};

use super::warned::Warned;
use crate::errors::{OrRaise, to_python};

/// As deep as a numpy array can be. It also stops a list that holds itself.
const DEEPEST: usize = 64;

type Object<'py> = Bound<'py, PyAny>;

thread_local! {
    /// The last call's memory. Fresh pages would cost more than the copy into them.
    static SPARE: Cell<Values> = Cell::default();
    static KEY_ORDER: RefCell<Vec<usize>> = RefCell::default();
}

/// Encodes an `Example`, or a `SequenceExample` unless `sequences` is `None`.
pub fn example(features: &Object<'_>, sequences: &Object<'_>, warned: &Warned) -> PyResult<Vec<u8>> {
    let mut gatherer = Gatherer::new(features.py(), warned);
    let features = if features.is_none() && !sequences.is_none() { Vec::new() } else { items(features)? };
    let sequences = (!sequences.is_none()).then(|| items(sequences)).transpose()?;
    let lists = gatherer.each(&features, Gatherer::list)?;
    let mut columns = sequences.as_ref().map(|items| gatherer.each(items, Gatherer::column)).transpose()?;
    let encode = |order: &mut _| example::encode(&gatherer.values, &lists, order, columns.as_deref_mut());
    KEY_ORDER.with_borrow_mut(encode).or_raise(gatherer.py)
}

pub fn with_batch(
    columns: &Object<'_>,
    warned: &Warned,
    action: impl FnOnce(&Batch<'_>) -> PyResult<()>,
) -> PyResult<()> {
    let mut gatherer = Gatherer::new(columns.py(), warned);
    let items = items(columns)?;
    let columns = gatherer.each(&items, Gatherer::column)?;
    action(&Batch::new(&gatherer.values, columns).or_raise(gatherer.py)?)
}

/// The content of `bytes`, of `str` as UTF-8, or of a `bytearray`.
pub fn bytes_of<'a>(value: &'a Object<'_>) -> PyResult<Cow<'a, [u8]>> {
    if let Ok(array) = value.cast::<PyByteArray>() {
        return Ok(array.to_vec().into());
    }
    Ok(text_of(value)?.ok_or_else(|| wrong_type("expected bytes or str", value))?.into())
}

#[inline]
pub fn text_of<'a>(value: &'a Object<'_>) -> PyResult<Option<&'a [u8]>> {
    // The exact type is told without a call into Python.
    if let Ok(bytes) = value.cast_exact::<PyBytes>() {
        return Ok(Some(bytes.as_bytes()));
    }
    if let Ok(text) = value.cast_exact::<PyString>().or_else(|_| value.cast()) {
        return Ok(Some(text.to_str()?.as_bytes()));
    }
    Ok(value.cast::<PyBytes>().ok().map(|bytes| bytes.as_bytes()))
}

/// Calls a function of `tfrio._write.values`.
pub fn convert<'py>(function: &str, value: &Object<'py>) -> PyResult<Object<'py>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let py = value.py();
    MODULE
        .get_or_try_init(py, || py.import("tfrio._write.values").map(Bound::unbind))?
        .bind(py)
        .call_method1(function, (value,))
}

fn items<'py>(mapping: &Object<'py>) -> PyResult<Vec<(Object<'py>, Object<'py>)>> {
    if let Ok(dict) = mapping.cast_exact::<PyDict>() {
        let mut items = Vec::with_capacity(dict.len());
        // A number may lie on the cache line after its object's header. Fetched one by one, these misses add up.
        let contents = |value: &Object<'_>| value.as_ptr().wrapping_add(1).cast();
        items.extend(dict.iter().inspect(|(_, value)| prefetch_line(contents(value))));
        return Ok(items);
    }
    let mapping = mapping.cast::<PyMapping>().map_err(|_| wrong_type("expected a dict of features", mapping))?;
    mapping.items()?.extract()
}

fn wrong_type(expected: &str, found: &Object<'_>) -> PyErr {
    match found.get_type().name() {
        Ok(name) => PyTypeError::new_err(format!("{expected}, found {name}")),
        Err(error) => error,
    }
}

/// Names the feature in an error about its value.
fn in_feature(py: Python<'_>, error: PyErr, key: &[u8]) -> PyErr {
    let reason = error.value(py).to_string();
    if error.is_instance_of::<PyTypeError>(py) {
        PyTypeError::new_err(format!("feature '{}': {reason}", printable(&String::from_utf8_lossy(key))))
    } else if error.is_instance_of::<PyValueError>(py) {
        to_python(py, &Error::invalid(reason).in_feature(key))
    } else {
        error
    }
}

struct Gatherer<'a, 'py> {
    py: Python<'py>,
    values: Values,
    warned: &'a Warned,
}

impl Drop for Gatherer<'_, '_> {
    fn drop(&mut self) {
        self.values.clear();
        SPARE.set(std::mem::take(&mut self.values));
    }
}

impl<'a, 'py> Gatherer<'a, 'py> {
    fn new(py: Python<'py>, warned: &'a Warned) -> Self {
        Self { py, values: SPARE.take(), warned }
    }

    /// Reads every value that is not `None`.
    fn each<'k, T>(
        &mut self,
        items: &'k [(Object<'_>, Object<'_>)],
        read: impl Fn(&mut Self, &Object<'_>) -> PyResult<T>,
    ) -> PyResult<Vec<(&'k [u8], T)>> {
        let (mut entries, mut rounded) = (Vec::with_capacity(items.len()), Vec::new());
        for (key, value) in items.iter().filter(|(_, value)| !value.is_none()) {
            let name = text_of(key)?.ok_or_else(|| wrong_type("a feature's key must be a str", key))?;
            entries.push((name, read(self, value).map_err(|error| in_feature(self.py, error, name))?));
            if self.values.end_feature().map_err(|error| to_python(self.py, &error.in_feature(name)))? {
                rounded.reserve(items.len() - rounded.len());
                rounded.push(name);
            }
        }
        if !rounded.is_empty() {
            self.warned.tell(self.py, &rounded, entries.iter().map(|entry| entry.0))?;
        }
        Ok(entries)
    }

    #[inline]
    fn list(&mut self, value: &Object<'_>) -> PyResult<List> {
        let mut list = List::default();
        self.push(&mut list, value, 0)?;
        Ok(list)
    }

    fn column(&mut self, value: &Object<'_>) -> PyResult<Column> {
        if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
            let row =
                |row: PyResult<Object<'_>>| row.and_then(|it| (!it.is_none()).then(|| self.list(&it)).transpose());
            let rows = value.try_iter()?.map(row).collect::<PyResult<_>>()?;
            return Column::uneven(&mut self.values, rows).or_raise(self.py);
        }
        if let Some(array) = plain_array(value)
            && let Some(&rows) = array.shape().first()
            && array.dtype().kind() != b'O'
        {
            self.values.stagger();
            return Ok(Column::even(self.list(value)?, rows));
        }
        match convert("as_column", value)?.extract::<(Object<'_>, Option<Bound<'_, PyArrayDyn<i64>>>)>()? {
            (rows, None) => self.column(&rows),
            (all, Some(splits)) => Column::split(self.list(&all)?, &splits.to_vec()?).or_raise(self.py),
        }
    }

    fn push(&mut self, list: &mut List, value: &Object<'_>, depth: usize) -> PyResult<()> {
        static INTEGER: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        static FLOAT32: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = self.py;
        let pushed = if let Ok(float) = value.cast_exact::<PyFloat>() {
            self.values.push_doubles(list, once(float.value()))
        } else if value.is_exact_instance_of::<PyInt>() {
            self.values.push_ints(list, once(int64(value)?))
        } else if let Some(text) = text_of(value)? {
            self.values.push_string(list, text)
        } else if depth > DEEPEST {
            Err(Error::invalid(format!("lists are nested more than {DEEPEST} deep")))
        } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
            return value.try_iter()?.try_for_each(|item| self.push(list, &item?, depth + 1));
        } else if let Some(array) = plain_array(value) {
            return self.push_array(list, array, depth);
        } else if value.is_instance_of::<PyInt>() || value.is_instance(INTEGER.import(py, "numpy", "integer")?)? {
            self.values.push_ints(list, once(int64(value)?))
        } else if value.is_instance_of::<PyFloat>() || value.is_instance(FLOAT32.import(py, "numpy", "float32")?)? {
            self.values.push_doubles(list, once(value.extract()?))
        } else {
            return self.push(list, &convert("as_value", value)?, depth + 1);
        };
        pushed.or_raise(py)
    }

    fn push_array(&mut self, list: &mut List, array: &Bound<'_, PyUntypedArray>, depth: usize) -> PyResult<()> {
        let (values, dtype) = (&mut self.values, array.dtype());
        let pushed = match (dtype.kind(), dtype.itemsize()) {
            (b'i', 8) => read(array, |ints: &[i64]| values.push_ints(list, ints.iter().copied())),
            (b'i', 4) => read(array, |ints: &[i32]| values.push_ints(list, ints.iter().map(|&int| int.into()))),
            (b'u', 1) => read(array, |ints: &[u8]| values.push_ints(list, ints.iter().map(|&int| int.into()))),
            (b'f', 4) => read(array, |floats: &[f32]| values.push_floats(list, floats)),
            (b'f', 8) => read(array, |doubles: &[f64]| values.push_doubles(list, doubles.iter().copied())),
            // No element shows the kind, and object arrays are how strings are held.
            (b'O' | b'S' | b'U' | b'T', _) if array.is_empty() => Some(values.declare(list, Kind::Bytes)),
            _ => None,
        };
        match pushed {
            Some(result) => result.or_raise(self.py),
            None => self.push(list, &convert("as_flat", array)?, depth + 1),
        }
    }
}

fn int64(value: &Object<'_>) -> PyResult<i64> {
    value.extract().map_err(|error: PyErr| match error.is_instance_of::<PyOverflowError>(value.py()) {
        true => PyValueError::new_err(format!("{value} does not fit int64")),
        false => error,
    })
}

/// A subclass may mean more than its memory holds, as a masked array does.
fn plain_array<'a, 'py>(value: &'a Object<'py>) -> Option<&'a Bound<'py, PyUntypedArray>> {
    value.cast_exact().ok()
}

/// Shows `action` the elements, if they lie in order, aligned and in this machine's byte order.
fn read<T: Element, R>(array: &Bound<'_, PyUntypedArray>, action: impl FnOnce(&[T]) -> R) -> Option<R> {
    let typed = array.cast::<PyArrayDyn<T>>().ok().filter(|_| array.is_c_contiguous() && array.is_aligned())?;
    Some(action(typed.try_readonly().ok()?.as_slice().ok()?))
}
