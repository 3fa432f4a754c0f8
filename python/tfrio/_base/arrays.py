"""Results that are not one plain array, and descriptions of results."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np

from tfrio import _native
from tfrio._base.dtypes import Array, DType, dtype_name, int64, string
from tfrio._base.missing import unmasked
from tfrio._base.numbers import converted, of_one_dtype
from tfrio._base.traceable import Symbolic
from tfrio.errors import InvalidArgumentError

MAX_BATCH_BYTES = 2**32

_SCALARS = (int, float, np.generic)


def as_array(value: Any) -> Array:
    """`value` as numpy has it, but with exact integers, and strings as objects: numpy's drop trailing zero bytes."""
    if type(value) is np.ndarray and value.dtype.kind not in "SUT":
        return value
    if isinstance(value, bytes):
        return np.array(value, string)
    array = np.asarray(value) if isinstance(value, _SCALARS) else unmasked(value)
    if array.dtype.char in "dD" and isinstance(value, list | tuple) and (np.abs(array) >= 2.0**53).any():
        # Only now can an integer among them have lost digits.
        return np.reshape(of_one_dtype([np.asarray(item) for item in np.array(value, object).flat]), array.shape)
    if array.dtype.kind not in "SUT":
        return array
    array = np.array(value, dtype=object)
    array.flat[:] = [item.encode() if isinstance(item, str) else item for item in array.flat]
    return array


def as_array_of(value: Any, dtype: DType) -> Array:
    """`value` as an array of `dtype`, unless that would change it by more than rounding."""
    array = as_array(value)
    if dtype == array.dtype == string:
        if odd := [item for item in array.flat if not isinstance(item, bytes | str)]:
            raise InvalidArgumentError(f"expected string, found {odd[0]!r}")
        return as_array(array.tolist()) if array.size else array
    return converted(array, dtype)


def common_shape(
    first: tuple[int | None, ...] | None, second: tuple[int | None, ...] | None
) -> tuple[int | None, ...] | None:
    """What holds for a value that may have either shape. `None` is a size or a rank that is not known."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(own if own == other else None for own, other in zip(first, second, strict=True))


def as_shape(shape: Any) -> list[Any]:
    """A list of sizes, from a sequence, one size or a `TensorShape`. Unknown sizes are `None`."""
    if isinstance(shape, list | tuple):
        return [_size(size) for size in shape]
    if hasattr(shape, "as_list"):
        shape = shape.as_list()
    elif hasattr(shape, "__array__"):
        shape = np.asarray(shape).tolist()
    several = isinstance(shape, Sequence) and not isinstance(shape, str | bytes)
    return [_size(size) for size in (shape if several else [shape])]


def _size(size: Any) -> Any:
    size = getattr(size, "value", size)  # TensorFlow 1's `Dimension`
    size = size.item() if isinstance(size, np.generic) else size
    if isinstance(size, bool):
        raise TypeError(f"a size must be an integer, not {size}")
    return None if size == -1 else size


def filled(shape: Any, dtype: DType, value: Any = None) -> Array:
    """An array of `value`, which defaults to zero or the empty string."""
    if value is None:
        return np.full(shape, np.array(b"", string)) if dtype == string else np.zeros(shape, dtype)
    try:
        return np.full(shape, as_array_of(value, dtype))
    except InvalidArgumentError:
        reason = f"an array of {dtype_name(dtype)} cannot be filled with {value!r}; cast it first"
        raise InvalidArgumentError(reason) from None


class SparseArray:
    """An array of which only some places hold a value. Its length is that of its first axis.

    Each argument is also an attribute.

    Args:
        indices: The place of each value, as int64 of `[values, rank]`.
        values: The values, as a flat array.
        dense_shape: The shape of the whole array, as int64.
    """

    __slots__ = ("dense_shape", "indices", "values")

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        self.dense_shape: Array = converted(np.asarray(dense_shape), int64)
        self.values: Array = as_array(values)
        self.indices: Array = converted(np.asarray(indices), int64)
        if self.indices.ndim != 2:
            self.indices = self.indices.reshape(len(self.values), len(self.dense_shape))

    @property
    def dtype(self) -> DType:
        """The dtype of the values."""
        return self.values.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the whole array, as a tuple."""
        return tuple(self.dense_shape.tolist())

    def to_dense(self, default_value: Any = None) -> Array:
        """Returns the whole array. An index that is given twice, or lies outside the shape, is an error.

        Args:
            default_value: What stands where there is no value, which is zero or `b""` by default.
        """
        outside = ((self.indices < 0) | (self.indices >= self.dense_shape)).any(axis=1)
        if outside.any():
            raise InvalidArgumentError(f"index {self.indices[outside][0].tolist()} lies outside shape {self.shape}")
        dense = filled(self.shape, self.dtype, default_value)
        places = np.ravel_multi_index(tuple(self.indices.T), self.shape) if len(self.indices) > 1 else np.arange(0)
        if (np.diff(places) <= 0).any() and len(np.unique(places)) < len(places):
            raise InvalidArgumentError("an index is given twice, and a dense array would keep only one of its values")
        dense[tuple(self.indices.T)] = self.values
        return dense

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        # numpy would take it for one object, and compute with that.
        raise TypeError("a SparseArray is no numpy array; use its values, or to_dense()")

    def __repr__(self) -> str:
        return f"SparseArray(indices={self.indices!r}, values={self.values!r}, dense_shape={self.dense_shape!r})"


class RaggedArray:
    """An array whose rows differ in length. Row `i` is `values[row_splits[i]:row_splits[i + 1]]`.

    It has a length, and can be indexed, sliced and iterated by row. A slice takes no step. Each argument is also an
    attribute.

    Args:
        values: The values of all the rows, which may be a `RaggedArray` in turn.
        row_splits: Where each row starts, and then where the last one ends.
    """

    __slots__ = ("row_splits", "values")

    def __init__(self, values: Any, row_splits: Any) -> None:
        self.values: Any = values if isinstance(values, RaggedArray) else as_array(values)
        self.row_splits: Array = np.asarray(row_splits)

    @property
    def flat_values(self) -> Array:
        """The innermost values, as a plain array."""
        flat: Array = self.values.flat_values if isinstance(self.values, RaggedArray) else self.values
        return flat

    @property
    def dtype(self) -> DType:
        """The dtype of the values."""
        return self.flat_values.dtype

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The shape, with `None` for each ragged axis."""
        return (len(self), None, *self.values.shape[1:])

    def row_lengths(self) -> Array:
        """Returns the number of values in each row."""
        return np.diff(self.row_splits)

    def with_flat_values(self, values: Array) -> RaggedArray:
        """Returns a `RaggedArray` with the same rows and other values.

        Args:
            values: What takes the place of `flat_values`. Its first axis must be as long.
        """
        nested = isinstance(self.values, RaggedArray)
        return RaggedArray(self.values.with_flat_values(values) if nested else values, self.row_splits)

    def to_dense(self, default_value: Any = None) -> Array:
        """Returns an array in which every row is padded to the longest.

        Args:
            default_value: What to pad with, which is zero or `b""` by default.
        """
        values = self.values.to_dense(default_value) if isinstance(self.values, RaggedArray) else self.values
        filler = filled(values.shape[1:] if np.ndim(default_value) else (), self.dtype, default_value)
        return _native.pad_lists(values, converted(self.row_splits, int64), filler)

    def to_list(self) -> list[Any]:
        """Returns the rows as nested lists."""
        values = self.values.to_list() if isinstance(self.values, RaggedArray) else self.values.tolist()
        return [values[start:end] for start, end in itertools.pairwise(self.row_splits.tolist())]

    def __len__(self) -> int:
        return len(self.row_splits) - 1

    def __getitem__(self, index: int | slice) -> Any:
        rows = range(len(self))[index]
        if isinstance(rows, int):
            return self.values[self.row_splits[rows] : self.row_splits[rows + 1]]
        if rows.step != 1:
            raise ValueError("a slice of a RaggedArray takes no step")
        splits = self.row_splits[rows.start : rows.start + len(rows) + 1]
        return RaggedArray(self.values[splits[0] : splits[-1]], splits - splits[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"RaggedArray(values={self.values!r}, row_splits={self.row_splits!r})"


class ArraySpec(NamedTuple):
    """The description of one array of a dataset's elements, as `Dataset.element_spec` gives it.

    Attributes:
        shape: The sizes. A size, or the whole shape, is `None` where it may vary.
        dtype: The dtype of the values.
        kind: `"dense"` for a numpy array, `"sparse"` for a `SparseArray`, or `"ragged"` for a `RaggedArray`.
    """

    shape: tuple[int | None, ...] | None
    dtype: DType
    kind: Literal["dense", "sparse", "ragged"] = "dense"

    @classmethod
    def like(cls, value: Any) -> ArraySpec:
        """Returns the spec that has a value's dtype, rank and kind, and leaves its sizes open.

        Args:
            value: An array of any kind, or what numpy can make one of.
        """
        if isinstance(value, SparseArray):
            return cls((None,) * len(value.shape), value.dtype, "sparse")
        if isinstance(value, RaggedArray):
            return cls((None,) * len(value.shape), value.dtype, "ragged")
        array = value if isinstance(value, Symbolic) else as_array(value)
        return cls((None,) * array.ndim, array.dtype)


def is_fixed(spec: ArraySpec | None) -> bool:
    """Whether every element is known to be a dense array of one shape."""
    return spec is not None and spec.kind == "dense" and spec.shape is not None and None not in spec.shape
