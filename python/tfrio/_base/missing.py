"""Other libraries' arrays, whose missing values numpy would turn into real ones."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio._base.dtypes import Array
from tfrio.errors import InvalidArgumentError


def unmasked(value: Any) -> Array:
    """`value` as a plain array. numpy alone would keep what a mask hides, and take a missing number for NaN."""
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "recordmask") and np.ma.getmaskarray(value).any():
        raise InvalidArgumentError("masked values cannot be kept; fill them first")
    if hasattr(getattr(value, "dtype", None), "pyarrow_dtype"):  # pandas' wrapper
        value = getattr(value, "array", value).__arrow_array__()
    if hasattr(value, "chunks") and hasattr(getattr(value, "type", None), "index_type"):
        # Arrow would give a null in a dictionary's column the value of another row.
        value = value.cast(value.type.value_type)
    for column in _columns(value):
        unmasked(column)
    array = np.asarray(value)
    if _has_made_nan(value, array):
        raise InvalidArgumentError("missing numbers would become NaN; fill them first, or give a list with None")
    return array


def _has_made_nan(value: Any, array: Array) -> bool:
    if hasattr(value, "null_count") and not _columns(value):  # Arrow and Polars
        if not _has_nan(array):
            return False
        rows = value.to_pylist() if hasattr(value, "to_pylist") else value.to_list()
        # A whole list that is missing stays `None`.
        return _has_none([row for row in rows if row is not None] if array.dtype.kind == "O" else rows)
    # pandas gives floats for its integers only if some are missing.
    dtype: Any = getattr(value, "dtype", None)
    dtype = dtype.categories.dtype if hasattr(dtype, "categories") else dtype
    return array.dtype.kind == "f" and getattr(dtype, "kind", "f") in "biu"


def _columns(table: Any) -> list[Any]:
    """Those of a table of pandas, Arrow or Polars."""
    if hasattr(table, "iterrows"):
        return [column for _, column in table.items()]
    each = getattr(table, "itercolumns", None) or getattr(table, "iter_columns", list)
    return list(each())


def _has_nan(array: Any) -> bool:
    kind = array.dtype.kind if isinstance(array, np.ndarray) else None
    return any(map(_has_nan, array.flat)) if kind == "O" else kind == "f" and bool(np.isnan(array).any())


def _has_none(items: Any) -> bool:
    return items is None or (isinstance(items, list) and any(map(_has_none, items)))
