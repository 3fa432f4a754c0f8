"""Converts the less common values that a writer is given into ones that the native module reads directly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrio._base.dtypes import Array, float64
from tfrio._base.missing import unmasked
from tfrio._base.numbers import converted


def as_record(record: Any) -> bytes:
    """A protobuf message, or anything that lends its bytes."""
    if hasattr(record, "SerializeToString"):
        return bytes(record.SerializeToString(deterministic=True))
    if isinstance(record, np.ndarray) and record.dtype.kind in "OSUT":
        if record.ndim == 0:
            item = record.item()
            return item.encode() if isinstance(item, str) else as_record(item)
        raise TypeError("a record is one string, not an array of them; write_records takes many")
    try:
        if not isinstance(record, np.number):
            return bytes(memoryview(record))
    except TypeError:
        if hasattr(record, "__array__"):
            return as_record(np.asarray(record))
    raise TypeError(f"a record is bytes or a protobuf message, not {type(record).__name__}; write_example takes a dict")


def as_value(value: Any) -> bytes | list[Any] | Array:
    """One feature's value."""
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if _is_sparse(value):
        if len(value.dense_shape) != 1 or not np.array_equal(np.ravel(value.indices), np.arange(len(value.values))):
            raise ValueError(_GAPS)
        return unmasked(value.values)
    if hasattr(value, "row_splits"):
        raise TypeError("a feature is a flat list; write a ragged value's values and row_splits as two features")
    if hasattr(value, "__array__"):
        return unmasked(value)
    if isinstance(value, Sequence):
        return list(value)
    raise TypeError(f"expected numbers, strings, or lists or arrays of them, found {type(value).__name__}")


def as_flat(array: Array) -> list[Any] | Array:
    """The elements in C order: as a list, or as a fresh array of int64, float32 or float64."""
    dtype = array.dtype
    if dtype.kind in "OSUT":
        return list(array.ravel().tolist())
    if dtype.kind == "u" and dtype.itemsize == 8:
        if array.size and int(array.max()) >= 1 << 63:
            raise ValueError(f"{array.max()} does not fit int64")
        return array.astype(np.int64, order="C")
    for wider in (np.int64, np.float32, np.float64):
        if np.can_cast(dtype, wider):
            return array.astype(wider, order="C")
    if dtype.kind == "f":
        return converted(array, float64).copy()
    raise TypeError(f"a feature cannot hold {dtype}; convert it, or store it with serialize_tensor")


def as_column(column: Any) -> tuple[list[Any] | Array, Array | None]:
    """A list or array with a row for each record and `None`, or all values and where they split into rows."""
    if _is_sparse(column):
        return unmasked(column.values), _sparse_splits(column)
    if hasattr(column, "row_splits"):
        if hasattr(column.values, "row_splits"):
            raise TypeError("a feature is a flat list, so a column can have only one ragged dimension")
        values = unmasked(column.values)
        splits = np.asarray(column.row_splits).astype(np.int64, casting="same_kind")
        return values, splits * int(np.prod(values.shape[1:]))
    if hasattr(column, "__array__") and (array := unmasked(column)).ndim:
        return (list(array) if array.dtype.kind == "O" else array), None
    if isinstance(column, Sequence) and not isinstance(column, str | bytes | bytearray | memoryview):
        return list(column), None
    raise TypeError(f"expected a list or array with a row for each record or step, found one {type(column).__name__}")


_GAPS = "a sparse value is written as lists, so each row's indices must run 0, 1, 2, ...; write others as features"


def _is_sparse(value: Any) -> bool:
    return hasattr(value, "dense_shape") and hasattr(value, "indices")


def _sparse_splits(column: Any) -> Array:
    shape = np.asarray(column.dense_shape)
    if shape.shape != (2,):
        raise ValueError(f"a sparse column has two dimensions, not {shape.size}")
    rows, positions = np.asarray(column.indices, np.int64).reshape(-1, 2).T
    splits = np.searchsorted(rows, np.arange(shape[0] + 1)).astype(np.int64)
    in_order = splits[0] == 0 and splits[-1] == len(rows) and (np.diff(rows) >= 0).all()
    if not in_order or not np.array_equal(positions, np.arange(len(rows)) - splits[rows]):
        raise ValueError(_GAPS)
    return splits
