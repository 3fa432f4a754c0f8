"""Changes of type that nobody asked for by name. They keep each number, up to a float's rounding, or refuse it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfrio import _native
from tfrio._base.dtypes import Array, DType, dtype_name, float64, int64, uint64
from tfrio.errors import InvalidArgumentError

#: Up to here, float32 holds every whole number.
LAST_WHOLE = 2.0**24


def converted(array: Array, dtype: DType) -> Array:
    """`array` as `dtype`. The rules for floats are the writers', which `docs/writing.md` gives."""
    if array.dtype == dtype:
        return array
    if not array.size:
        return array.astype(dtype)
    if array.dtype.kind in "OSUTmM" or dtype.kind == "O" or (array.dtype.kind == "c" and dtype.kind != "c"):
        raise InvalidArgumentError(f"expected {dtype_name(dtype)}, found {array.flat[:1].tolist()[0]!r}")
    with np.errstate(all="ignore"):
        result = array.astype(dtype)
        if dtype.kind in "biu":
            lost = result != array
        elif array.dtype.kind in "biu":
            lost = (result.real.astype(array.dtype) != array) | np.isinf(result)
        else:
            lost = _more_than_rounded(array, result)
    if lost.any():
        raise InvalidArgumentError(f"{array[lost][0]!s} does not fit {dtype}, where it would be {result[lost][0]!s}")
    return result


def _more_than_rounded(array: Array, result: Array) -> Array:
    changed = (result != array) & np.isfinite(array)
    lost = np.asarray(changed & (np.isinf(result) | (result == 0)))
    if array.dtype.kind == "f" and changed.any():
        doubles = array.astype(float64, copy=False)
        if (whole := _native.lost_id(doubles[changed])) is not None:
            lost |= doubles == whole
    return lost


def _common_dtype(arrays: Sequence[Array]) -> DType:
    """numpy's, except that integers stay integers, and that an empty array has no say."""
    dtypes = {array.dtype for array in arrays if array.size} or {arrays[0].dtype}
    dtype = np.result_type(*dtypes)
    if dtype.kind == "f" and all(own.kind in "biu" for own in dtypes):
        return int64 if any((array < 0).any() for array in arrays) else uint64
    return dtype


def of_one_dtype(arrays: Sequence[Array]) -> Sequence[Array]:
    """Parts that numpy can join without changing them."""
    if len({array.dtype for array in arrays}) == 1:
        return arrays
    dtype = _common_dtype(arrays)
    return [array.astype(dtype) if dtype.kind in "OmM" else converted(array, dtype) for array in arrays]
