//! numpy's arrays as the core's kernels read them, without a copy.

use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ORDER};
use numpy::{PY_ARRAY_API, PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use tfrio_core::array::{Array, View};
use tfrio_core::buffer::Buffer;
use tfrio_core::{Error, Result};

use crate::arrays::{dtype_of, wrap};
use crate::errors::OrRaise;
use crate::interpreter::detached;

/// Less work than this is done sooner than another thread could take the GIL and give it back.
const WORTH_DETACHING_BYTES: usize = 64 << 10;

/// A C-contiguous, aligned array: the caller's own if it is one, or else a copy.
pub struct Borrowed<'py> {
    array: Bound<'py, PyUntypedArray>,
    /// A copy, since Python can assign to an array's `shape`.
    pub shape: Vec<usize>,
    pub dtype: Bound<'py, PyArrayDescr>,
}

impl<'py> FromPyObject<'_, 'py> for Borrowed<'py> {
    type Error = PyErr;

    fn extract(object: pyo3::Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let mut array = object.cast::<PyUntypedArray>()?.to_owned();
        if !(array.is_c_contiguous() && array.is_aligned()) {
            array = copied(&array)?;
        }
        Ok(Self { shape: array.shape().to_vec(), dtype: array.dtype(), array })
    }
}

impl Borrowed<'_> {
    pub fn bytes(&self) -> &[u8] {
        match self.shape.iter().product::<usize>() * self.dtype.itemsize() {
            // numpy calls an empty array aligned wherever it lies.
            0 => bytemuck::cast_slice::<u64, u8>(&[]),
            // SAFETY: a contiguous array has this many bytes, and numpy neither frees nor moves them while we hold a
            // reference. As with numpy's own functions, the caller must not write to them during the call.
            len => unsafe {
                std::slice::from_raw_parts((*_PyArray_GET_ITEM_DATA(self.array.as_array_ptr())).data.cast(), len)
            },
        }
    }

    pub fn view(&self) -> PyResult<View<'_>> {
        let unknown = || PyTypeError::new_err(format!("{} is not a dtype that tfrio knows", self.dtype));
        Ok(View { dtype: dtype_of(&self.dtype).ok_or_else(unknown)?, shape: &self.shape, data: self.bytes() })
    }
}

fn copied<'py>(array: &Bound<'py, PyUntypedArray>) -> PyResult<Bound<'py, PyUntypedArray>> {
    // SAFETY: the argument is an array, and the result is null or a new reference to one.
    unsafe {
        let copy = PY_ARRAY_API.PyArray_NewCopy(array.py(), array.as_array_ptr(), NPY_ORDER::NPY_CORDER);
        Ok(Bound::from_owned_ptr_or_err(array.py(), copy)?.cast_into_unchecked())
    }
}

/// Runs a kernel over this many bytes, without the GIL if that pays.
pub fn run<T: Send>(py: Python<'_>, bytes: usize, kernel: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    if bytes < WORTH_DETACHING_BYTES { kernel().or_raise(py) } else { detached(py, |_| kernel()) }
}

/// A new array of the type of the `sources`, which may be any that numpy has, objects too.
///
/// # Safety
///
/// `arrange` must fill all of its argument with whole elements of the `sources`.
pub unsafe fn rearranged<'a, 'py: 'a>(
    py: Python<'py>,
    sources: impl IntoIterator<Item = &'a Borrowed<'py>>,
    shape: &[usize],
    arrange: impl FnOnce(&mut [u8]) + Send,
) -> PyResult<Bound<'py, PyAny>> {
    let mut dtypes = sources.into_iter().map(|source| &source.dtype);
    // The elements of numpy's `StringDType` point into memory of their own array.
    let first = dtypes.next().filter(|first| !first.has_object() || matches!(first.kind(), b'O' | b'V'));
    let Some(dtype) = first.filter(|first| dtypes.all(|dtype| dtype.is_equiv_to(first))) else {
        return Err(PyTypeError::new_err("expected arrays of one dtype, with any strings as objects"));
    };
    let too_large = || Error::exhausted(format!("an array of {dtype} with shape {shape:?} does not fit in memory"));
    let mut out = Array::bytes_for(dtype.itemsize(), shape).ok_or_else(too_large).and_then(Buffer::new).or_raise(py)?;
    if dtype.has_object() {
        arrange(&mut out);
        // SAFETY: the sources hold the objects, and we the GIL, until numpy's copy has references of its own.
        return Ok(copied(unsafe { wrap(dtype, shape, out) }?.cast()?)?.into_any());
    }
    run(py, out.len(), || {
        arrange(&mut out);
        Ok(())
    })?;
    // SAFETY: the dtype holds no objects.
    unsafe { wrap(dtype, shape, out) }
}
