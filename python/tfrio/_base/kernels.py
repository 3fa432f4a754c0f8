"""The core's kernels, for values that have been through Python. The parser runs the same ones on its batches."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrio import _native
from tfrio._base.arrays import RaggedArray, SparseArray, as_array
from tfrio._base.dtypes import Array, DType, complex128, float64, int64
from tfrio._base.numbers import converted
from tfrio._base.traceable import traceable
from tfrio.errors import InvalidArgumentError

_CORE_DTYPES = frozenset(map(np.dtype, "?bhilqBHILQefdFD"))


def cast(leaf: Any, dtype: DType, key: Any = None) -> Any:
    """A scalar, or a dense, sparse or ragged array, as `dtype`. An error names the feature `key`, if there is one."""
    if isinstance(leaf, SparseArray):
        return type(leaf)(leaf.indices, cast(leaf.values, dtype, key), leaf.dense_shape)
    if isinstance(leaf, RaggedArray):
        return leaf.with_flat_values(cast(leaf.flat_values, dtype, key))
    return cast_dense(leaf, dtype, key)


@traceable
def cast_dense(leaf: Any, dtype: DType, key: Any) -> Any:
    array = as_array(leaf)
    if array.dtype == dtype:
        return leaf
    if array.dtype.kind == "c" and dtype.kind not in "biuc":
        warnings.warn(f"a cast to {dtype} discards the imaginary part", np.exceptions.ComplexWarning, stacklevel=2)
    try:
        return _native.cast(_for_core(array), dtype)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(str(error) if key is None else f"feature {key!r}: {error}", feature=key) from None


def _for_core(array: Array) -> Array:
    """The same numbers, in a type and a byte order that the core has."""
    if array.dtype in _CORE_DTYPES or array.dtype.name == "bfloat16":
        return array
    if array.dtype.kind == "m":
        return array.astype(int64)
    native = array.dtype.newbyteorder("=")
    return converted(array, native if native in _CORE_DTYPES else complex128 if native.kind == "c" else float64)


@traceable
def side_by_side(arrays: Sequence[Any], leading_axes: int) -> Array:
    """Arrays of one dtype, flattened after their leading axes and joined along the last."""
    return _native.side_by_side([np.asarray(array) for array in arrays], leading_axes)


def encode_png(pixels: Array, level: int = -1) -> bytes:
    """A PNG file of uint8 or uint16 pixels. `level` is zlib's."""
    return _native.encode_png(_for_core(pixels), level)
