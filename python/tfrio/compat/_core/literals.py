"""Python and numpy values as arrays, with the dtypes that TensorFlow gives them."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio.compat._core import dtypes
from tfrio.compat._core.dtypes import Array, DType, DTypeError
from tfrio.compat._core.nest import Composite
from tfrio.compat._core.shapes import TensorShape


def as_bytes(text: Any, encoding: str = "utf-8") -> bytes:
    if isinstance(text, str):
        return text.encode(encoding)
    if isinstance(text, bytes | bytearray):
        return bytes(text)
    raise TypeError(f"Expected binary or unicode string, got {text!r}")


def _first_leaf(value: Any) -> Any:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return value


def to_array(value: Any, dtype: DType | None) -> Array:
    if value is None or isinstance(value, Composite):
        raise DTypeError(f"Cannot convert {'None' if value is None else type(value).__name__} to a dense tensor")
    if isinstance(value, TensorShape):
        value.assert_is_fully_defined()
        return np.array(value.sizes, (dtype or dtypes.int32).numpy)
    leaf = _first_leaf(value)
    array = np.array(value, object) if isinstance(leaf, str | bytes) else exact_array(value, dtype)
    if array.dtype.kind in "OSUT":
        if dtype not in (None, dtypes.string):
            raise DTypeError(f"Cannot convert {_brief(value)} to a tensor of dtype {dtype.name}")
        try:
            return np.array([as_bytes(item) for item in array.flat], object).reshape(array.shape)
        except TypeError:
            raise DTypeError(f"Cannot convert {_brief(value)} to a tensor") from None
    from_python, listed = not hasattr(leaf, "dtype"), isinstance(value, list | tuple)
    if dtype is None:
        return _with_default_dtype(array) if from_python or (listed and array.dtype.kind in dtypes.INTEGER) else array
    if array.size and not _converts(array, dtype, from_python or (listed and isinstance(leaf, np.generic))):
        raise DTypeError(f"Cannot convert {_brief(value)} to a tensor of dtype {dtype.name}")
    with np.errstate(all="ignore"):
        return array.astype(dtype.numpy, copy=False)


def exact_array(value: Any, dtype: DType | None = None) -> Array:
    """`np.array`, except that it turns neither integers into floats nor numbers into text."""
    array = np.array(value)
    if isinstance(value, np.ndarray) or array.dtype.kind not in "fOSU":
        return array
    if array.dtype.kind in "SU":
        return np.array(value, object)
    if np.asarray(_first_leaf(value)).dtype.kind == "f":
        return array
    items = np.array(value, object).ravel()
    if not items.size or not all(isinstance(item, int) or np.asarray(item).dtype.kind in "iu" for item in items):
        return array
    if dtype is not None and dtype.is_floating:
        return array.astype(np.float64)
    numbers = [int(item) for item in items]
    for limits in map(np.iinfo, (np.int64, np.uint64)):
        if limits.min <= min(numbers) and max(numbers) <= limits.max:
            return np.array(numbers, limits.dtype).reshape(array.shape)
    raise DTypeError(f"No 64-bit dtype holds the integers {_brief(value)}")


#: The kinds of dtype that a Python value of each kind may take.
_WIDER_KINDS = {"b": "biufc", "i": "iufc", "u": "iufc", "f": "fc", "c": "c"}


def _converts(array: Array, dtype: DType, from_python: bool) -> bool:
    """numpy's numbers are cast to any dtype of numbers; Python's must keep their meaning."""
    if dtype.is_bool and array.dtype.kind == "i" and np.isin(array, (0, 1)).all():
        return True
    if from_python and dtype.is_integer and {array.dtype.kind, dtype.kind} == {"i", "u"}:
        # TensorFlow lets an int64 wrap to fewer bits, and nothing else.
        return int(array.min()) >= 0 if dtype is dtypes.uint64 else int(array.max()) < 2**63
    return dtype.kind in (_WIDER_KINDS.get(array.dtype.kind, "f") if from_python else "biufc")


def _with_default_dtype(array: Array) -> Array:
    if array.dtype.kind in dtypes.INTEGER:
        fits = int(array.min(initial=0)) >= -(2**31) and int(array.max(initial=0)) < 2**31
        return array.astype(np.int32) if fits else array
    try:
        with np.errstate(over="raise", under="ignore"):
            return array.astype(np.float32) if array.dtype.kind == "f" else array
    except FloatingPointError:
        raise DTypeError(f"{_brief(array.tolist())} is out of range for float32: pass dtype=tf.float64") from None


def _brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
