"""Other libraries' arrays, whose missing values numpy would turn into real ones."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio._base.dtypes import Array, DType
from tfrio.errors import InvalidArgumentError

PERMUTED = "its tensors have permuted axes; store them in C order"
_WOULD_BE_NAN = "missing numbers would become NaN; fill them first, or give a list with None"
_PLAIN = frozenset([bool, int, float, bytes, str, type(None), np.ndarray, *np.sctypeDict.values()])
_MOST_AXES = 64


def unmasked(value: Any, dtype: DType | None = None) -> Array:
    """`value` as a plain array. numpy alone would keep what a mask hides, and take a missing number for NaN."""
    return np.asarray(_checked(value, 0), dtype)


def _checked(value: Any, depth: int) -> Any:
    if isinstance(value, list | tuple | deque):
        if depth == _MOST_AXES:
            raise InvalidArgumentError(f"the lists are nested more than {_MOST_AXES} deep")
        return value if _PLAIN.issuperset(map(type, value)) else [_checked(item, depth + 1) for item in value]
    if hasattr(value, "recordmask") and np.ma.getmaskarray(value).any():
        raise InvalidArgumentError("masked values cannot be kept; fill them first")
    if hasattr(value, "__array__") and not isinstance(value, np.ndarray):
        # By its bases too, since a subclass may come from anywhere.
        for base in type(value).__mro__:
            if convert := _BY_LIBRARY.get(base.__module__.partition(".")[0]):
                return convert(value)
    return value


def is_permuted(stored: Any) -> bool:
    """Whether Arrow's tensors of this type have their items in another order than C's."""
    axes = getattr(stored, "permutation", None) or []
    return axes != sorted(axes)


def _unless_nan(value: Any, has_nulls: bool) -> Array:
    array = np.asarray(value)
    if has_nulls and array.dtype.kind == "f":
        raise InvalidArgumentError(_WOULD_BE_NAN)
    return array


def _of_arrow(value: Any) -> Array:
    import pyarrow as pa
    import pyarrow.compute as pc

    if isinstance(value, pa.Table | pa.RecordBatch) and value.num_columns:
        return np.stack([_of_arrow(column) for column in value.columns], axis=1)
    if not isinstance(value, pa.Array | pa.ChunkedArray):
        return np.asarray(value)
    if is_permuted(value.type):
        raise InvalidArgumentError(PERMUTED)
    if pa.types.is_dictionary(value.type):  # where a null would get the value of another row
        chunks = getattr(value, "chunks", [value])
        value = pa.chunked_array([chunk.dictionary_decode() for chunk in chunks], value.type.value_type)
    items, lists = value, (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    while type(items.type) in lists:
        if (items := pc.list_flatten(items)).null_count:
            raise InvalidArgumentError(_WOULD_BE_NAN)
    if items is value or not value.null_count:
        return _unless_nan(value, value.null_count > 0)
    # A missing list of a fixed size still has its items, which would make floats of the others.
    rows = np.full(len(value), None, object)
    rows[np.asarray(value.is_valid())] = np.asarray(value.drop_null())
    return rows


def _of_polars(value: Any) -> Array:
    if hasattr(value, "iter_columns"):
        return _unless_nan(value, any(column.null_count() for column in value.iter_columns()))
    items = value
    while hasattr(items.dtype, "inner"):
        # An empty list would explode into a null.
        lists = items.drop_nulls() if hasattr(items.dtype, "size") else items.filter(items.list.len() > 0)
        items = lists.explode()
        if len(lists) and items.null_count():
            raise InvalidArgumentError(_WOULD_BE_NAN)
    if hasattr(value.dtype, "fields"):
        return _of_polars(value.struct.unnest())
    return _unless_nan(value, value.null_count() > 0)


def _of_pandas(value: Any) -> Array:
    dtypes = set(value.dtypes) if value.ndim == 2 else {value.dtype}
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return np.asarray(value)
    if value.ndim == 2:
        for _, column in value.items():
            _of_pandas(column)
        return np.asarray(value)
    if hasattr(getattr(value.dtype, "pyarrow_dtype", None), "value_type"):
        return _of_arrow(getattr(value, "array", value).__arrow_array__())
    return _unless_nan(value, value.isna().any())


_BY_LIBRARY: dict[str, Callable[[Any], Array]] = {"pyarrow": _of_arrow, "polars": _of_polars, "pandas": _of_pandas}
