//! The core's arrays as numpy's, without a copy.

use std::ffi::c_int;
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
use tfrio_core::{Error, ErrorKind};

use crate::errors::OrRaise;

/// An array's base. Its buffer returns to the pool when numpy lets go.
#[pyclass(module = "tfrio._native")]
struct Memory(Buffer);

/// Does now what converting would first have to ask of Python's code, where Ctrl-C would cost an element.
pub fn prepare(py: Python<'_>) -> PyResult<()> {
    ragged_class(py)?;
    sparse_class(py)?;
    // A spec that names bfloat16 has imported its package.
    let has_bfloat16 = py.import("sys")?.getattr("modules")?.contains("ml_dtypes")?;
    let mut dtypes = DType::ALL.into_iter().filter(|&dtype| dtype != DType::BFloat16 || has_bfloat16);
    dtypes.try_for_each(|dtype| descriptor(py, dtype).map(drop))
}

fn ragged_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    CLASS.import(py, "tfrio._base.arrays", "RaggedArray")
}

fn sparse_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    CLASS.import(py, "tfrio._base.arrays", "SparseArray")
}

pub fn value_to_python(py: Python<'_>, value: Value) -> PyResult<Bound<'_, PyAny>> {
    let is_sparse = matches!(value, Value::Sparse { .. });
    let parts = match value {
        Value::Dense(array) => return to_python(py, array),
        other => other.into_parts().or_raise(py)?,
    };
    let parts = parts.into_iter().map(|part| to_python(py, part)).collect::<PyResult<Vec<_>>>()?;
    if is_sparse { sparse(&parts) } else { ragged(&parts) }
}

/// From the values and each level's row splits, the outermost first.
pub fn ragged<'py>(parts: &[Bound<'py, PyAny>]) -> PyResult<Bound<'py, PyAny>> {
    let py = parts[0].py();
    parts[1..].iter().rev().try_fold(parts[0].clone(), |values, splits| {
        assemble(ragged_class(py)?, [(intern!(py, "values"), values), (intern!(py, "row_splits"), splits.clone())])
    })
}

/// From the values, the indices and the shape.
pub fn sparse<'py>(parts: &[Bound<'py, PyAny>]) -> PyResult<Bound<'py, PyAny>> {
    let py = parts[0].py();
    let names = [intern!(py, "values"), intern!(py, "indices"), intern!(py, "dense_shape")];
    assemble(sparse_class(py)?, [0, 1, 2].map(|at| (names[at], parts[at].clone())))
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
    // The dtype comes from Python, so it cannot be taken on trust that numpy reads just the bytes that the core wrote.
    if dtype.itemsize() != array.dtype.size() || dtype.has_object() {
        return Err(Error::new(ErrorKind::Internal, format!("numpy's {dtype} is not {}", array.dtype))).or_raise(py);
    }
    if array.shape.is_empty() && array.data.len() == dtype.itemsize() {
        // SAFETY: as checked above, the data holds one element of this dtype, which numpy copies.
        return unsafe {
            let scalar =
                PY_ARRAY_API.PyArray_Scalar(py, array.data.as_mut_ptr().cast(), dtype.as_dtype_ptr(), null_mut());
            Bound::from_owned_ptr_or_err(py, scalar)
        };
    }
    // SAFETY: as checked above, the dtype holds no objects.
    unsafe { wrap(dtype, &array.shape, array.data) }
}

/// An array that lies in `buffer`.
///
/// # Safety
///
/// Any objects in the buffer must outlive the array, which holds no references to them.
pub unsafe fn wrap<'py>(
    dtype: &Bound<'py, PyArrayDescr>,
    shape: &[usize],
    buffer: Buffer,
) -> PyResult<Bound<'py, PyAny>> {
    let py = dtype.py();
    let fits = Array::bytes_for(dtype.itemsize(), shape).is_some_and(|bytes| bytes <= buffer.len());
    let Some(rank) = c_int::try_from(shape.len()).ok().filter(|_| fits) else {
        let reason = format!("{} bytes are no array of {dtype} with shape {shape:?}", buffer.len());
        return Err(Error::new(ErrorKind::Internal, reason)).or_raise(py);
    };
    let memory = Bound::new(py, Memory(buffer))?;
    let data = memory.borrow_mut().0.as_mut_ptr();
    // SAFETY: as checked above, the buffer holds this shape of this dtype, and each size is within `npy_intp`. `memory`
    // owns the buffer, Rust never touches it again, and the array holds `memory` as its base. numpy takes over the
    // references to the dtype and the base, and only reads the shape.
    unsafe {
        let object = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            dtype.clone().into_dtype_ptr(),
            rank,
            shape.as_ptr().cast_mut().cast::<npy_intp>(),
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

/// The core's name for a numpy type of numbers, if it has one.
pub fn dtype_of(descriptor: &Bound<'_, PyArrayDescr>) -> Option<DType> {
    use DType::*;
    let candidates: &[DType] = match descriptor.kind() {
        _ if descriptor.is_native_byteorder() == Some(false) => &[],
        b'b' => &[Bool],
        b'i' => &[Int8, Int16, Int32, Int64],
        b'u' => &[UInt8, UInt16, UInt32, UInt64],
        b'f' => &[Float16, Float32, Float64],
        b'c' => &[Complex64, Complex128],
        _ if descriptor.typeobj().name().is_ok_and(|name| name == "bfloat16") => &[BFloat16],
        _ => &[],
    };
    candidates.iter().copied().find(|dtype| dtype.size() == descriptor.itemsize())
}

fn descriptor(py: Python<'_>, dtype: DType) -> PyResult<&Bound<'_, PyArrayDescr>> {
    static KNOWN: [PyOnceLock<Py<PyArrayDescr>>; 32] = [const { PyOnceLock::new() }; 32];
    let look_up = || {
        let named = py.import("tfrio._base.dtypes")?.call_method1("as_dtype", (dtype.to_string(),))?;
        PyResult::Ok(named.cast_into::<PyArrayDescr>()?.unbind())
    };
    Ok(KNOWN[dtype as usize].get_or_try_init(py, look_up)?.bind(py))
}
