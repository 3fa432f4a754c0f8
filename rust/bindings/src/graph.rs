//! Graphs, and running one on arrays that Python holds.

use std::sync::Arc;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfrio_core::Result;
use tfrio_core::array::{Array, intern};
use tfrio_core::dtype::DType;
use tfrio_core::graph::{Callees, HostFunction, Program, Rows, Source};
use tfrio_core::kernels::column::Column;
use tfrio_core::tensor::{Budget, Tensor};

use crate::arrays::to_python;
use crate::borrowed::Borrowed;
use crate::current::draw_key;
use crate::errors::OrRaise;
use crate::images::report_salvaged;
use crate::interpreter::{attached, call, detached, options};

#[pyclass(name = "Program", module = "tfrio._native", frozen)]
pub struct PyProgram(pub Arc<Program>);

#[pymethods]
impl PyProgram {
    #[new]
    fn new(
        py: Python<'_>,
        description: &str,
        constants: Vec<Bound<'_, PyAny>>,
        programs: Vec<PyRef<'_, Self>>,
        functions: Vec<Py<PyAny>>,
    ) -> PyResult<Self> {
        let constants = constants.iter().map(copied).collect::<PyResult<_>>()?;
        let programs = programs.iter().map(|program| Arc::clone(&program.0)).collect();
        let callees = Callees { programs, functions: functions.into_iter().map(for_rows).collect() };
        Ok(Self(Arc::new(options::<Program>(description)?.prepared(constants, callees).or_raise(py)?)))
    }

    /// The results for one element, given the parts of each of its values. Its draws are those of the running element.
    fn run<'py>(&self, py: Python<'py>, values: Vec<Vec<Bound<'py, PyAny>>>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let tensors = |parts: &Vec<_>| parts.iter().map(|part| copied(part).map(Tensor::row_of)).collect();
        let (values, key) = (values.iter().map(tensors).collect::<PyResult<_>>()?, draw_key());
        let arrays = detached(py, |host| {
            let results = self.0.run(&mut Element { values, key }, 1, &|| host.poll());
            let columns = results.map_err(|failure| failure.error)?.columns;
            let (rows, budget): (Vec<_>, _) =
                (columns.into_iter().map(|it| it.row(0)).collect(), Budget::new(self.0.limit));
            rows.into_iter().map(|row| row.into_row(&budget)).collect::<Result<Vec<_>>>()
        })?;
        if tfrio_image::take_salvaged() {
            report_salvaged(py)?;
        }
        arrays.into_iter().map(|array| to_python(py, array)).collect()
    }
}

/// Takes the interpreter's lock once for all the rows. `function` takes a list of arrays. It gives another, and
/// anything that is to live until the run ends.
fn for_rows(function: Py<PyAny>) -> HostFunction {
    Box::new(move |rows, budget| {
        attached(|py| {
            let results = |row: Vec<Array>| {
                let arguments = row.into_iter().map(|array| to_python(py, array)).collect::<PyResult<Vec<_>>>()?;
                let (arrays, held): (Bound<'_, PyAny>, Option<Py<PyAny>>) =
                    call(function.bind(py), (arguments,))?.extract()?;
                budget.hold(held.map(|held| Arc::new(held) as _));
                all_copied(&arrays)
            };
            rows.into_iter().map(results).collect()
        })
    })
}

struct Element {
    values: Vec<Vec<Tensor>>,
    key: u64,
}

impl Source for Element {
    fn read(&mut self, value: usize, part: usize, _: &Rows, _: &Budget) -> Result<Column> {
        Ok(Column::Together(self.values[value][part].clone()))
    }

    fn key(&self, _: usize) -> u64 {
        self.key
    }
}

pub fn all_copied(arrays: &Bound<'_, PyAny>) -> PyResult<Vec<Array>> {
    arrays.try_iter()?.map(|array| copied(&array?)).collect()
}

/// An array of numbers, or of objects that are `bytes`.
pub fn copied(array: &Bound<'_, PyAny>) -> PyResult<Array> {
    let (py, borrowed) = (array.py(), array.extract::<Borrowed<'_>>()?);
    if let Ok(view) = borrowed.view() {
        let mut copy = Array::new(view.dtype, borrowed.shape.clone(), usize::MAX).or_raise(py)?;
        copy.data.copy_from_slice(view.data);
        return Ok(copy);
    }
    let mut copy = Array::new(DType::String, borrowed.shape.clone(), usize::MAX).or_raise(py)?;
    for (at, item) in array.getattr("flat")?.try_iter()?.enumerate() {
        let item = item?;
        let string =
            item.cast::<PyBytes>().map_err(|_| PyTypeError::new_err(format!("expected bytes, found {item:?}")))?;
        copy.values_mut()[at] = intern(&mut copy.text, string.as_bytes());
    }
    Ok(copy)
}
