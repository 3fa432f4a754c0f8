//! The core's kernels, for arrays that Python holds.

use numpy::{PyArrayDescr, PyArrayDescrMethods, PyReadonlyArray1};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use tfrio_core::Error;
use tfrio_core::kernels::pad::{self, Filler, Padding, Report};
use tfrio_core::kernels::shapes::Shapes;
use tfrio_core::kernels::{self, ragged, stack};

use crate::arrays::{dtype_of, to_python};
use crate::borrowed::{Borrowed, rearranged, run};
use crate::errors::OrRaise;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(cast, module)?)?;
    module.add_function(wrap_pyfunction!(lost_id, module)?)?;
    module.add_function(wrap_pyfunction!(pad_lists, module)?)?;
    module.add_function(wrap_pyfunction!(pad_rows, module)?)?;
    module.add_function(wrap_pyfunction!(side_by_side, module)?)
}

#[pyfunction]
fn cast<'py>(py: Python<'py>, array: Borrowed<'py>, dtype: Bound<'py, PyArrayDescr>) -> PyResult<Bound<'py, PyAny>> {
    let to = dtype_of(&dtype).ok_or_else(|| PyTypeError::new_err(format!("cannot cast to {dtype}")))?;
    let from = array.view()?;
    to_python(py, run(py, from.data.len(), || kernels::cast::array(from, to).map_err(|fault| fault.error))?)
}

#[pyfunction]
fn side_by_side<'py>(py: Python<'py>, arrays: Vec<Borrowed<'py>>, leading_axes: usize) -> PyResult<Bound<'py, PyAny>> {
    let shape = stack::shape(arrays.iter().map(|array| &array.shape[..]), leading_axes).or_raise(py)?;
    let parts: Vec<_> = arrays.iter().map(Borrowed::bytes).collect();
    // SAFETY: the rows of the parts fill that shape.
    unsafe { rearranged(py, &arrays, &shape, |out| stack::side_by_side(parts.into_iter(), &shape, out)) }
}

/// The padded batch, and the shape of each row without its padding.
#[pyfunction]
fn pad_rows<'py>(
    py: Python<'py>,
    rows: Vec<Borrowed<'py>>,
    filler: Borrowed<'py>,
    sizes: Vec<Option<usize>>,
    multiples: Vec<usize>,
    truncate: bool,
    limit: usize,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let rank = sizes.len();
    if rows.iter().any(|row| row.shape.len() != rank) || !filler.shape.is_empty() {
        return Err(PyValueError::new_err(format!("expected rows of rank {rank}, and one value to pad them with")));
    }
    let shapes = Shapes { rows: rows.len(), rank, sizes: rows.iter().flat_map(|row| &row.shape).copied().collect() };
    let padding = Padding { sizes, multiples, truncate, ..Padding::default() };
    let shape = pad::batch_shape(&shapes, &padding, filler.dtype.itemsize(), limit).or_raise(py)?;
    let (data, element): (Vec<_>, _) = (rows.iter().map(Borrowed::bytes).collect(), Filler::new(filler.bytes()));
    let arrange = |out: &mut [u8]| element.copy_rows(data.into_iter(), &shapes, out, &shape[1..]);
    // SAFETY: each slot gets the elements of its row, and the filler wherever there are none.
    let padded = unsafe { rearranged(py, rows.iter().chain([&filler]), &shape, arrange) }?;
    Ok((padded, to_python(py, pad::report(&shapes, &shape[1..], Report::Shape).or_raise(py)?)?))
}

/// The dense form of an array with one ragged axis. `filler` is one element, or one item of the values.
#[pyfunction]
fn pad_lists<'py>(
    py: Python<'py>,
    values: Borrowed<'py>,
    splits: PyReadonlyArray1<'py, i64>,
    filler: Borrowed<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    // A negative split becomes a huge one, and is refused with it.
    let splits = [splits.as_array().iter().map(|&at| at as usize).collect()];
    let shape = ragged::dense_shape(&splits, &values.shape).or_raise(py)?;
    if !values.shape[1..].ends_with(&filler.shape) {
        return Err(Error::invalid(format!("cannot pad with values of shape {:?}", filler.shape))).or_raise(py);
    }
    let (data, own, element) = (values.bytes(), &values.shape, Filler::new(filler.bytes()));
    // SAFETY: each list's slot gets its items, and the filler wherever there are none.
    unsafe {
        rearranged(py, [&values, &filler], &shape, |out| ragged::pad_lists(&splits, data, own, &element, out, &shape))
    }
}

#[pyfunction]
fn lost_id(changed: PyReadonlyArray1<'_, f64>) -> PyResult<Option<f64>> {
    Ok(tfrio_core::write::lost_id(changed.as_slice()?))
}
