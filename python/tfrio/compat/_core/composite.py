"""Sparse and ragged tensors, each made of dense ones."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from tfrio.compat._core import dtypes, shapes, validation
from tfrio.compat._core.dtypes import DType
from tfrio.compat._core.names import api, export, refuse
from tfrio.compat._core.nest import Composite, SparseTensorValue
from tfrio.compat._core.shapes import Dims
from tfrio.compat._core.tensor import (
    Described,
    EagerTensor,
    Operators,
    Shaped,
    SymbolicTensor,
    Tensor,
    convert,
    known_entries,
    static,
)
from tfrio.errors import UnimplementedError


@export("SparseTensor sparse.SparseTensor")
class SparseTensor(Composite, Shaped, Described):
    """The `values` at `indices` of a tensor of `dense_shape`."""

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        self.indices = convert(indices, dtypes.int64)
        self.values = convert(values)
        self.dense_shape = convert(dense_shape, dtypes.int64)
        count, rank = self.indices.shape.with_rank(2)
        shapes.merge(self.values.dims, (count,))
        shapes.merge(self.dense_shape.dims, (rank,))
        self.dims: Dims = known_entries(self.dense_shape)

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        return cls(sparse_tensor_value.indices, sparse_tensor_value.values, sparse_tensor_value.dense_shape)

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    def set_shape(self, shape: Any) -> None:
        self.dims = shapes.merge(self.dims, shapes.as_dims(shape))
        if isinstance(self.dense_shape, SymbolicTensor):
            self.dense_shape.known = self.dims

    def with_values(self, new_values: Any) -> SparseTensor:
        return self.with_components([self.indices, new_values, self.dense_shape])

    def components(self) -> list[Any]:
        return [self.indices, self.values, self.dense_shape]

    def with_components(self, components: list[Any]) -> SparseTensor:
        return SparseTensor(*components)

    def eval(self, feed_dict: Any = None, session: Any = None) -> SparseTensorValue:
        return Tensor.eval(self, feed_dict, session)  # type: ignore[arg-type,no-any-return]

    def __mul__(self, other: Any) -> SparseTensor:
        return self.with_values(self.values * self._entries_of(other))

    def __truediv__(self, other: Any) -> SparseTensor:
        return self.with_values(self.values / self._entries_of(other))

    def _entries_of(self, other: Any) -> Any:
        dense = convert(other, self.dtype)
        return (
            dense if dense.dims == () else api("gather_nd")(api("broadcast_to")(dense, self.dense_shape), self.indices)
        )

    def __repr__(self) -> str:
        return f"SparseTensor(indices={self.indices}, values={self.values}, dense_shape={self.dense_shape})"


@export("RaggedTensor")
class RaggedTensor(Composite, Operators, Shaped, Described):
    """Rows of different lengths: row `i` is `values[row_splits[i]:row_splits[i + 1]]`."""

    def __init__(self, values: Any, row_splits: Any) -> None:
        self.values: Any = values if isinstance(values, RaggedTensor) else convert(values)
        self.row_splits = _partition(row_splits)

    @classmethod
    def from_row_splits(cls, values: Any, row_splits: Any, name: Any = None, validate: bool = True) -> RaggedTensor:
        ragged = cls(values, row_splits)
        if validate:
            splits, count = ragged.row_splits, _rows(ragged.values, ragged.row_splits.dtype)
            good = api("equal")(splits[0], 0) & api("equal")(splits[-1], count)
            good &= api("reduce_all")(splits[1:] >= splits[:-1])
            check = api("Assert")(good, ["The row partition does not fit the values:", splits, count])
            with api("control_dependencies")([check]):
                ragged.row_splits = api("identity")(splits)
        return ragged

    @classmethod
    def from_row_lengths(cls, values: Any, row_lengths: Any, name: Any = None, validate: bool = True) -> RaggedTensor:
        return cls.from_row_limits(values, api("cumsum")(_partition(row_lengths)), validate=validate)

    @classmethod
    def from_row_limits(cls, values: Any, row_limits: Any, name: Any = None, validate: bool = True) -> RaggedTensor:
        return cls.from_row_splits(values, api("concat")([[0], _partition(row_limits)], 0), validate=validate)

    @classmethod
    def from_row_starts(cls, values: Any, row_starts: Any, name: Any = None, validate: bool = True) -> RaggedTensor:
        starts = _partition(row_starts)
        return cls.from_row_splits(values, api("concat")([starts, [_rows(values, starts.dtype)]], 0), validate=validate)

    @classmethod
    def from_value_rowids(
        cls, values: Any, value_rowids: Any, nrows: Any = None, name: Any = None, validate: bool = True
    ) -> RaggedTensor:
        rows = _partition(value_rowids)
        if validate:
            rows = validation.validated(rows, validation.ascending, "the row id", *([] if nrows is None else [nrows]))
        lengths = api("math.bincount")(rows, minlength=nrows, dtype=rows.dtype)
        return cls.from_row_lengths(values, lengths, validate=validate)

    @classmethod
    def from_nested_row_splits(
        cls, flat_values: Any, nested_row_splits: Any, name: Any = None, validate: bool = True
    ) -> Any:
        for splits in reversed(nested_row_splits):
            flat_values = cls.from_row_splits(flat_values, splits, validate=validate)
        return flat_values

    @classmethod
    def from_nested_row_lengths(
        cls, flat_values: Any, nested_row_lengths: Any, name: Any = None, validate: bool = True
    ) -> Any:
        for lengths in reversed(nested_row_lengths):
            flat_values = cls.from_row_lengths(flat_values, lengths, validate=validate)
        return flat_values

    @classmethod
    def from_tensor(
        cls,
        tensor: Any,
        lengths: Any = None,
        padding: Any = None,
        ragged_rank: int = 1,
        name: Any = None,
        row_splits_dtype: Any = dtypes.int64,
    ) -> RaggedTensor:
        refuse("RaggedTensor.from_tensor", ragged_rank=None if ragged_rank == 1 else ragged_rank)
        if lengths is not None and padding is not None:
            raise ValueError("Give `lengths` or `padding`, but not both")
        tensor = convert(tensor)
        rows, width = api("shape")(tensor)[0], api("shape")(tensor)[1]
        if padding is not None:
            differs = api("reduce_any")(~api("equal")(tensor, padding), tuple(range(2, len(tensor.shape))))
            ends = api("cast")(differs, dtypes.int32) * api("range")(1, width + 1)
            lengths = api("maximum")(api("reduce_max")(ends, 1), 0)
        lengths = api("fill")([rows], width) if lengths is None else api("cast")(lengths, dtypes.int32)
        lengths = api("clip_by_value")(lengths, 0, width)
        values = api("boolean_mask")(tensor, api("sequence_mask")(lengths, width))
        return cls.from_row_lengths(values, api("cast")(lengths, row_splits_dtype), validate=False)

    @classmethod
    def from_sparse(
        cls, st_input: SparseTensor, name: Any = None, row_splits_dtype: Any = dtypes.int64
    ) -> RaggedTensor:
        st_input.shape.assert_has_rank(2)
        indices = validation.validated(st_input.indices, validation.ragged_right, "the sparse tensor")
        rows = api("cast")(indices[:, 0], row_splits_dtype)
        return cls.from_value_rowids(st_input.values, rows, st_input.dense_shape[0], validate=False)

    @property
    def dtype(self) -> DType:
        return self.flat_values.dtype

    @property
    def dims(self) -> Dims:
        splits = shapes.size_at(self.row_splits.dims, 0)
        return shapes.join((None if splits is None else splits - 1, None), shapes.part(self.values.dims, 1))

    @property
    def flat_values(self) -> Tensor:
        return self.components()[0]  # type: ignore[no-any-return]

    @property
    def nested_row_splits(self) -> tuple[Tensor, ...]:
        return tuple(self.components()[1:])

    @property
    def ragged_rank(self) -> int:
        return len(self.nested_row_splits)

    def nrows(self, out_type: Any = None, name: Any = None) -> Any:
        return _rows(self.row_splits, out_type or self.row_splits.dtype) - 1

    def row_starts(self, name: Any = None) -> Any:
        return self.row_splits[:-1]

    def row_limits(self, name: Any = None) -> Any:
        return self.row_splits[1:]

    def row_lengths(self, axis: int = 1, name: Any = None) -> Any:
        axis = shapes.check_axis(axis, len(self.shape))
        if axis > self.ragged_rank:
            raise UnimplementedError(f"tfrio.compat does not support row_lengths of axis {axis}, which is not ragged")
        if axis > 1:
            return self.with_values(self.values.row_lengths(axis - 1))
        return self.row_limits() - self.row_starts() if axis else self.nrows()

    def value_rowids(self, name: Any = None) -> Any:
        return api("repeat")(api("range")(self.nrows()), self.row_lengths())

    def bounding_shape(self, axis: Any = None, name: Any = None, out_type: Any = None) -> Any:
        dtype = out_type or self.row_splits.dtype
        longest = [api("reduce_max")(api("concat")([s[1:] - s[:-1], [0]], 0)) for s in self.nested_row_splits]
        outer = api("cast")([self.nrows(), *longest], dtype)
        shape = api("concat")([outer, api("shape")(self.flat_values, dtype)[1:]], 0)
        return shape if axis is None else api("gather")(shape, axis)

    def with_values(self, new_values: Any) -> RaggedTensor:
        if not isinstance(new_values, RaggedTensor):
            new_values = convert(new_values)
        if isinstance(self.row_splits, EagerTensor):
            shapes.merge(shapes.part(new_values.dims, 0, 1), (int(self.row_splits.value[-1]),))
        return RaggedTensor(new_values, self.row_splits)

    def with_flat_values(self, new_values: Any) -> RaggedTensor:
        return self.with_components([new_values, *self.nested_row_splits])

    def aligned(self, other: RaggedTensor, depth: int | None = None) -> RaggedTensor:
        """This tensor, once it is known to have the rows of `other`: to `depth`, or as deep as both are ragged."""
        values = self.flat_values
        for own, wanted in zip(self.nested_row_splits[:depth], other.nested_row_splits, strict=False):
            if own is not wanted:
                values = validation.validated(values, validation.alike, "the lengths of the rows", own, wanted)
        return self.with_flat_values(values)

    def with_row_splits_dtype(self, dtype: Any) -> RaggedTensor:
        return self.with_components([self.flat_values, *(api("cast")(s, dtype) for s in self.nested_row_splits)])

    def merge_dims(self, outer_axis: int, inner_axis: int) -> Any:
        outer, inner = (shapes.check_axis(axis, len(self.shape)) for axis in (outer_axis, inner_axis))
        if outer == inner:
            return self
        if not isinstance(self.values, RaggedTensor):
            size = api("shape")(self.values)
            first = max(outer - 1, 0)
            merged = api("reshape")(self.values, api("concat")([size[:first], [-1], size[inner:]], 0))
            stride = api("cast")(api("reduce_prod")(size[1:inner]), self.row_splits.dtype) if outer == 1 else 1
            return RaggedTensor(merged, self.row_splits * stride) if outer else merged
        if outer == 0:
            return self.values.merge_dims(0, inner - 1)
        if outer == 1:
            joined = RaggedTensor(self.values.values, api("gather")(self.values.row_splits, self.row_splits))
            return joined.merge_dims(1, inner - 1)
        return self.with_values(self.values.merge_dims(outer - 1, inner - 1))

    def _indices(self) -> Any:
        """The position of each of `flat_values` in the padded tensor."""
        rows = self.value_rowids()
        columns = api("range")(_rows(rows, rows.dtype)) - api("gather")(self.row_splits, rows)
        indices = api("cast")(api("stack")([rows, columns], 1), dtypes.int64)
        if not isinstance(self.values, RaggedTensor):
            return indices
        inner = self.values._indices()
        return api("concat")([api("gather")(indices, inner[:, 0]), inner[:, 1:]], 1)

    def to_tensor(self, default_value: Any = None, name: Any = None, shape: Any = None) -> Tensor:
        bounds, dims = self.bounding_shape(out_type=dtypes.int64), self.dims
        fill = convert(dtypes.zero(self.dtype) if default_value is None else default_value, self.dtype)
        dense = api("tensor_scatter_nd_update")(api("broadcast_to")(fill, bounds), self._indices(), self.flat_values)
        dense.set_shape(dims)
        if shape is None:
            return dense  # type: ignore[no-any-return]
        sizes = [bounds[axis] if _is_open(size) else api("cast")(size, dtypes.int64) for axis, size in enumerate(shape)]
        dense = dense[tuple(slice(size) for size in sizes)]
        gaps = api("stack")(sizes) - api("shape")(dense, dtypes.int64)
        dense = api("pad")(dense, api("stack")([gaps * 0, gaps], 1), constant_values=fill)
        dense.set_shape(known_entries(api("stack")(sizes)))
        return dense  # type: ignore[no-any-return]

    def to_sparse(self, name: Any = None) -> SparseTensor:
        self.flat_values.shape.assert_has_rank(1)
        return SparseTensor(self._indices(), self.flat_values, self.bounding_shape(out_type=dtypes.int64))

    def to_list(self) -> list[Any]:
        nested = isinstance(self.values, RaggedTensor)
        items = self.values.to_list() if nested else self.values.numpy().tolist()
        return [items[start:stop] for start, stop in pairwise(static(self.row_splits))]

    def numpy(self) -> Any:
        values = self.values.numpy()
        rows = [values[start:stop] for start, stop in pairwise(static(self.row_splits))]
        if len({len(row) for row in rows}) == 1:
            return np.array(rows, values.dtype)
        return np.fromiter(rows, object, len(rows))

    def components(self) -> list[Any]:
        if not isinstance(self.values, RaggedTensor):
            return [self.values, self.row_splits]
        flat, *inner = self.values.components()
        return [flat, self.row_splits, *inner]

    def with_components(self, components: list[Any]) -> RaggedTensor:
        return RaggedTensor.from_nested_row_splits(components[0], components[1:], validate=False)  # type: ignore[no-any-return]

    def __getitem__(self, key: Any) -> Any:
        return api("__operators__.ragged_getitem")(self, key)

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(int(self.nrows())))

    def __bool__(self) -> bool:
        raise TypeError("A RaggedTensor may not be used as a boolean")

    def __repr__(self) -> str:
        if isinstance(self.flat_values, SymbolicTensor) or isinstance(self.row_splits, SymbolicTensor):
            return f"tf.RaggedTensor(values={self.values}, row_splits={self.row_splits})"
        return f"<tf.RaggedTensor {self.to_list()}>"


def _partition(value: Any) -> Tensor:
    return convert(value) if hasattr(value, "dtype") else convert(value, dtypes.int64)


def _is_open(size: Any) -> bool:
    """Whether an entry of a requested shape leaves the size to the data."""
    return size is None or (not isinstance(size, SymbolicTensor) and int(size) < 0)


def _rows(value: Any, dtype: Any) -> Any:
    return value.nrows(dtype) if isinstance(value, RaggedTensor) else api("shape")(value, dtype)[0]


@export("is_tensor")
def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor | SparseTensor | RaggedTensor)
