//! The core's arrays as numpy's, without a copy.

use std::ptr::null_mut;

use numpy::npyffi::{self, NpyTypes, npy_intp};
use numpy::{PY_ARRAY_API, PyArray1, PyArrayDescr, PyArrayDescrMethods, PyArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyString, PyType};
use tfrio_core::array::{Array, Value};
use tfrio_core::buffer::Buffer;
use tfrio_core::dtype::DType;

/// An array's base. Its buffer returns to the pool when numpy lets go.
#[pyclass(module = "tfrio._native")]
struct Memory(Buffer);

pub fn value_to_python(py: Python<'_>, value: Value) -> PyResult<Bound<'_, PyAny>> {
    static RAGGED: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static SPARSE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    match value {
        Value::Dense(array) => to_python(py, array),
        Value::Ragged { values, splits } => {
            splits.into_iter().rev().try_fold(to_python(py, values)?, |values, splits| {
                let slots = [(intern!(py, "values"), values), (intern!(py, "row_splits"), to_python(py, splits)?)];
                assemble(RAGGED.import(py, "tfrio._arrays", "RaggedArray")?, slots)
            })
        }
        Value::Sparse { indices, values, shape } => {
            let shape = PyArray1::from_iter(py, shape.into_iter().map(|size| size as i64));
            let slots = [
                (intern!(py, "indices"), to_python(py, indices)?),
                (intern!(py, "values"), to_python(py, values)?),
                (intern!(py, "dense_shape"), shape.into_any()),
            ];
            assemble(SPARSE.import(py, "tfrio._arrays", "SparseArray")?, slots)
        }
    }
}

/// Makes an instance without its `__init__`. Python code could be interrupted, and the element would then be lost.
fn assemble<'py, const N: usize>(
    class: &Bound<'py, PyType>,
    slots: [(&Bound<'py, PyString>, Bound<'py, PyAny>); N],
) -> PyResult<Bound<'py, PyAny>> {
    let instance = class.call_method1(intern!(class.py(), "__new__"), (class,))?;
    slots.into_iter().try_for_each(|(name, value)| instance.setattr(name, value))?;
    Ok(instance)
}

/// An array with no axes becomes a numpy scalar, or `bytes`.
pub fn to_python(py: Python<'_>, mut array: Array) -> PyResult<Bound<'_, PyAny>> {
    if array.dtype == DType::String {
        return strings(py, &array);
    }
    let dtype = descriptor(py, array.dtype)?;
    if array.shape.is_empty() {
        // SAFETY: the data holds one element of this dtype, which numpy copies.
        return unsafe {
            let scalar =
                PY_ARRAY_API.PyArray_Scalar(py, array.data.as_mut_ptr().cast(), dtype.as_dtype_ptr(), null_mut());
            Bound::from_owned_ptr_or_err(py, scalar)
        };
    }
    let memory = Bound::new(py, Memory(array.data))?;
    let data = memory.borrow_mut().0.as_mut_ptr();
    // SAFETY: `Array::new` sized the buffer for this shape and dtype, and keeps each size within `npy_intp`. `memory`
    // owns the buffer, Rust never touches it again, and the array holds `memory` as its base. numpy takes over the
    // references to the dtype and the base.
    unsafe {
        let object = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            dtype.clone().into_dtype_ptr(),
            array.shape.len() as _,
            array.shape.as_mut_ptr().cast::<npy_intp>(),
            null_mut(),
            data.cast(),
            npyffi::NPY_ARRAY_WRITEABLE,
            null_mut(),
        );
        let object = Bound::from_owned_ptr_or_err(py, object)?;
        match PY_ARRAY_API.PyArray_SetBaseObject(py, object.as_ptr().cast(), memory.into_ptr()) {
            0 => Ok(object),
            _ => Err(PyErr::fetch(py)),
        }
    }
}

fn strings<'py>(py: Python<'py>, array: &Array) -> PyResult<Bound<'py, PyAny>> {
    let mut strings = array.strings().map(|string| PyBytes::new(py, string).into_any());
    if let Some(only) = array.shape.is_empty().then(|| strings.next()).flatten() {
        return Ok(only);
    }
    let flat = PyArray1::from_vec(py, strings.map(Bound::unbind).collect());
    Ok(if array.shape.len() == 1 { flat.into_any() } else { flat.reshape(&array.shape[..])?.into_any() })
}

fn descriptor(py: Python<'_>, dtype: DType) -> PyResult<&Bound<'_, PyArrayDescr>> {
    static KNOWN: [PyOnceLock<Py<PyArrayDescr>>; 32] = [const { PyOnceLock::new() }; 32];
    let look_up = || {
        let named = py.import("tfrio._dtypes")?.call_method1("as_dtype", (dtype.to_string(),))?;
        PyResult::Ok(named.cast_into::<PyArrayDescr>()?.unbind())
    };
    Ok(KNOWN[dtype as usize].get_or_try_init(py, look_up)?.bind(py))
}
