"""Names for element types. Each is a numpy dtype; strings are object arrays of `bytes`."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]

bool_: DType = np.dtype(np.bool_)
int8: DType = np.dtype(np.int8)
int16: DType = np.dtype(np.int16)
int32: DType = np.dtype(np.int32)
int64: DType = np.dtype(np.int64)
uint8: DType = np.dtype(np.uint8)
uint16: DType = np.dtype(np.uint16)
uint32: DType = np.dtype(np.uint32)
uint64: DType = np.dtype(np.uint64)
float16: DType = np.dtype(np.float16)
float32: DType = np.dtype(np.float32)
float64: DType = np.dtype(np.float64)
complex64: DType = np.dtype(np.complex64)
complex128: DType = np.dtype(np.complex128)
string: DType = np.dtype(object)


def as_dtype(value: Any) -> DType:
    """The dtype that `value` names: numpy's, a string, or TensorFlow's."""
    name = value if isinstance(value, np.dtype | type) else getattr(value, "name", value)
    if isinstance(name, str) and name == "string":
        return string
    if isinstance(name, str) and name == "bfloat16":
        import ml_dtypes  # numpy has no such type of its own

        extension: DType = np.dtype(ml_dtypes.bfloat16)
        return extension
    try:
        dtype: DType | None = None if name is None else np.dtype(name)
    except TypeError:
        dtype = None
    # numpy takes any class that it does not know for `object`.
    if dtype is not None and dtype.kind == "O" and isinstance(name, type) and name not in (object, np.object_):
        dtype = None
    if dtype is not None and dtype.kind in "OSUT":
        return string
    if dtype is None or not dtype.isnative or (dtype.char not in "?bhilqBHILQefdFD" and dtype.name != "bfloat16"):
        raise TypeError(f"{value!r} is not a dtype that tfrio knows")
    return dtype


def dtype_name(dtype: DType) -> str:
    """The name that the core and TensorFlow use."""
    return "string" if dtype == string else dtype.name
