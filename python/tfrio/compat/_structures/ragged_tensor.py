"""`tf.RaggedTensor`: its constructors, conversions, indexing and joining."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from tfrio._graph.table.basics import lift
from tfrio.compat._basic_ops import creation, debugging, elementwise, indexing, reductions, segments, shaping
from tfrio.compat._basic_ops.dependencies import control_dependencies
from tfrio.compat._core import arrays, dtypes, shapes, validation
from tfrio.compat._core.composite import RaggedBase, as_partition
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import Described, export, refuse
from tfrio.compat._core.tensor import SymbolicTensor, Tensor, convert, convert_alike, integers, known_entries, static
from tfrio.compat._structures.sparse_tensor import SparseTensor
from tfrio.errors import UnimplementedError


@export("RaggedTensor")
class RaggedTensor(RaggedBase, Described):
    """Rows of different lengths: row `i` is `values[row_splits[i]:row_splits[i + 1]]`."""

    @classmethod
    def from_row_splits(cls, values: Any, row_splits: Any, name: Any = None, validate: bool = True) -> RaggedTensor:
        ragged = cls(values, integers(as_partition(row_splits), "a row partition", 1))
        if validate:
            splits, count = ragged.row_splits, _rows(ragged.values, ragged.row_splits.dtype)
            good = elementwise.equal(splits[0], 0) & elementwise.equal(splits[-1], count)
            good &= reductions.reduce_all(splits[1:] >= splits[:-1])
            check = debugging.assert_(good, ["The row partition does not fit the values:", splits, count])
            with control_dependencies([check]):
                ragged.row_splits = shaping.identity(splits)
        return ragged

    @classmethod
    def from_row_lengths(cls, values: Any, row_lengths: Any, name: Any = None, validate: bool = True) -> RaggedTensor:
        return cls.from_row_limits(values, reductions.cumsum(as_partition(row_lengths)), validate=validate)

    @classmethod
    def from_row_limits(cls, values: Any, row_limits: Any, name: Any = None, validate: bool = True) -> RaggedTensor:
        return cls.from_row_splits(values, shaping.concat([[0], as_partition(row_limits)], 0), validate=validate)

    @classmethod
    def from_row_starts(cls, values: Any, row_starts: Any, name: Any = None, validate: bool = True) -> RaggedTensor:
        starts = as_partition(row_starts)
        return cls.from_row_splits(
            values, shaping.concat([starts, [_rows(values, starts.dtype)]], 0), validate=validate
        )

    @classmethod
    def from_value_rowids(
        cls, values: Any, value_rowids: Any, nrows: Any = None, name: Any = None, validate: bool = True
    ) -> RaggedTensor:
        rows = as_partition(value_rowids)
        if validate:
            rows = validation.validated(rows, validation.ascending, "the row id", *([] if nrows is None else [nrows]))
        lengths = segments.bincount(rows, minlength=nrows, dtype=rows.dtype)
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
        rows, width = shaping.shape(tensor)[0], shaping.shape(tensor)[1]
        if padding is not None:
            differs = reductions.reduce_any(~elementwise.equal(tensor, padding), tuple(range(2, len(tensor.shape))))
            ends = elementwise.cast(differs, dtypes.int32) * creation.range_(1, width + 1)
            lengths = elementwise.maximum(reductions.reduce_max(ends, 1), 0)
        lengths = creation.fill([rows], width) if lengths is None else elementwise.cast(lengths, dtypes.int32)
        lengths = elementwise.clip_by_value(lengths, 0, width)
        values = indexing.boolean_mask(tensor, creation.sequence_mask(lengths, width))
        return cls.from_row_lengths(values, elementwise.cast(lengths, row_splits_dtype), validate=False)

    @classmethod
    def from_sparse(
        cls, st_input: SparseTensor, name: Any = None, row_splits_dtype: Any = dtypes.int64
    ) -> RaggedTensor:
        st_input.shape.assert_has_rank(2)
        indices = validation.validated(st_input.indices, validation.ragged_right, "the sparse tensor")
        rows = elementwise.cast(indices[:, 0], row_splits_dtype)
        return cls.from_value_rowids(st_input.values, rows, st_input.dense_shape[0], validate=False)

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

    def nested_row_lengths(self, name: Any = None) -> tuple[Any, ...]:
        return tuple(splits[1:] - splits[:-1] for splits in self.nested_row_splits)

    def value_rowids(self, name: Any = None) -> Any:
        return shaping.repeat(creation.range_(self.nrows()), self.row_lengths())

    def bounding_shape(self, axis: Any = None, name: Any = None, out_type: Any = None) -> Any:
        dtype = out_type or self.row_splits.dtype
        longest = [reductions.reduce_max(shaping.concat([own, [0]], 0)) for own in self.nested_row_lengths()]
        outer = elementwise.cast([self.nrows(), *longest], dtype)
        shape = shaping.concat([outer, shaping.shape(self.flat_values, dtype)[1:]], 0)
        return shape if axis is None else indexing.gather(shape, axis)

    def with_row_splits_dtype(self, dtype: Any) -> RaggedTensor:
        return self.with_components([self.flat_values, *(elementwise.cast(s, dtype) for s in self.nested_row_splits)])

    def merge_dims(self, outer_axis: int, inner_axis: int) -> Any:
        outer, inner = (shapes.check_axis(axis, len(self.shape)) for axis in (outer_axis, inner_axis))
        if outer > inner:
            raise ValueError(f"outer_axis {outer_axis} must not come after inner_axis {inner_axis}")
        if outer == inner:
            return self
        if not isinstance(self.values, RaggedTensor):
            size = shaping.shape(self.values)
            first = max(outer - 1, 0)
            merged = shaping.reshape(self.values, shaping.concat([size[:first], [-1], size[inner:]], 0))
            stride = elementwise.cast(reductions.reduce_prod(size[1:inner]), self.row_splits.dtype) if outer == 1 else 1
            return RaggedTensor(merged, self.row_splits * stride) if outer else merged
        if outer == 0:
            return self.values.merge_dims(0, inner - 1)
        if outer == 1:
            joined = RaggedTensor(self.values.values, indexing.gather(self.values.row_splits, self.row_splits))
            return joined.merge_dims(1, inner - 1)
        return self.with_values(self.values.merge_dims(outer - 1, inner - 1))

    def _indices(self) -> Any:
        """The position of each of `flat_values` in the padded tensor."""
        rows = self.value_rowids()
        columns = creation.range_(_rows(rows, rows.dtype)) - indexing.gather(self.row_splits, rows)
        indices = elementwise.cast(shaping.stack([rows, columns], 1), dtypes.int64)
        if not isinstance(self.values, RaggedTensor):
            return indices
        inner = self.values._indices()
        return shaping.concat([indexing.gather(indices, inner[:, 0]), inner[:, 1:]], 1)

    def to_tensor(self, default_value: Any = None, name: Any = None, shape: Any = None) -> Tensor:
        bounds, dims = self.bounding_shape(out_type=dtypes.int64), self.dims
        fill = convert(dtypes.zero(self.dtype) if default_value is None else default_value, self.dtype)
        if fill.ndim and self.flat_values.ndim and fill.ndim >= self.flat_values.ndim:
            raise ValueError(f"default_value has the shape {fill.shape}, which is more than one of the values has")
        dense = indexing.scatter_update(shaping.broadcast_to(fill, bounds), self._indices(), self.flat_values)
        dense.set_shape(dims)
        if shape is None or (isinstance(shape, shapes.TensorShape) and not shape):
            return dense
        sizes = [
            bounds[axis] if _is_open(size) else elementwise.cast(size, dtypes.int64) for axis, size in enumerate(shape)
        ]
        dense = dense[tuple(slice(size) for size in sizes)]
        gaps = shaping.stack(sizes) - shaping.shape(dense, dtypes.int64)
        dense = shaping.pad(dense, shaping.stack([gaps * 0, gaps], 1), constant_values=fill)
        dense.set_shape(known_entries(shaping.stack(sizes)))
        return dense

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

    def expanded(self, axis: int) -> RaggedTensor:
        axis = shapes.check_axis(axis, len(self.shape) + 1)
        if axis > 1:
            return self.with_values(shaping.expand_dims(self.values, axis - 1))
        return RaggedTensor(self, creation.range_(self.nrows() + 1) if axis else shaping.stack([0, self.nrows()]))

    def gathered(self, indices: Any) -> Any:
        indices = integers(indices, "gather")
        if indices.ndim != 1:
            return indexing.gather(self, RaggedTensor.from_tensor(indices)) if indices.ndim else self[indices]
        starts, limits = (indexing.gather(ends, indices) for ends in (self.row_starts(), self.row_limits()))
        return _take(self.values, range_(starts, limits), self)

    def concatenated(self, values: Any, axis: int) -> RaggedTensor:
        parts = [_as_ragged(value, self) for value in values]
        axis = shapes.check_axis(axis, len(self.shape))
        if axis > 1:
            rows = (part.aligned(self, depth=1).values for part in parts)
            return self.with_values(shaping.concat(list(rows), axis - 1))
        joined, lengths = shaping.concat([part.values for part in parts], 0), [part.row_lengths() for part in parts]
        if axis == 0:
            return RaggedTensor.from_row_lengths(joined, shaping.concat(lengths, 0), validate=False)
        order = reductions.argsort(shaping.concat([part.value_rowids() for part in parts], 0))
        total = reductions.reduce_sum(shaping.stack(lengths), 0)
        return RaggedTensor.from_row_lengths(indexing.gather(joined, order), total, validate=False)

    @staticmethod
    def stacked(values: Any, axis: int) -> Any:
        if axis != 0:
            raise UnimplementedError("Ragged tensors can be stacked only along axis 0")
        values = values if isinstance(values, list | tuple) else [values]
        parts = [value if isinstance(value, RaggedTensor) else convert(value) for value in values]
        if all(part.dims == () for part in parts):
            return shaping.stack(convert_alike(*parts))
        lengths = [shaping.shape(part, dtypes.int32 if len(part.shape) == 1 else dtypes.int64)[0] for part in parts]
        if len(parts[0].shape) > 1:
            parts = [part if isinstance(part, RaggedTensor) else RaggedTensor.from_tensor(part) for part in parts]
        return RaggedTensor.from_row_lengths(shaping.concat(parts, 0), shaping.stack(lengths), validate=False)

    def __getitem__(self, key: Any) -> Any:
        return _getitem(self, key)

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(int(self.nrows())))

    def __bool__(self) -> bool:
        raise TypeError("A RaggedTensor may not be used as a boolean")

    def __repr__(self) -> str:
        if isinstance(self.flat_values, SymbolicTensor) or isinstance(self.row_splits, SymbolicTensor):
            return f"tf.RaggedTensor(values={self.values}, row_splits={self.row_splits})"
        return f"<tf.RaggedTensor {self.to_list()}>"


def _is_open(size: Any) -> bool:
    """Whether an entry of a requested shape leaves the size to the data."""
    return size is None or (not isinstance(size, SymbolicTensor) and int(size) < 0)


def _rows(value: Any, dtype: Any) -> Any:
    return value.nrows(dtype) if isinstance(value, RaggedTensor) else shaping.shape(value, dtype)[0]


@op()
def _ragged_range(starts: Array, limits: Array, deltas: Array) -> Any:
    deltas = arrays.require(deltas, deltas != 0, "a step must not be zero")
    gaps = (starts.astype(np.int64) if starts.dtype.kind == "i" else starts) - limits
    lengths = np.atleast_1d(
        np.maximum(-(gaps // deltas) if starts.dtype.kind == "i" else np.ceil(-gaps / deltas), 0).astype(np.int64)
    )
    splits = np.append(0, np.cumsum(lengths))

    def spread(each: Any) -> Any:
        each = arrays.broadcast(each, lengths.shape)
        return np.repeat(lift(each) if arrays.is_traced(lengths) else each, lengths)

    if (
        starts.dtype.kind == "i" and not arrays.is_traced(deltas) and np.all(deltas == 1)
    ):  # As for every gather of rows.
        shifts = spread((starts - splits[:-1]).astype(starts.dtype))
        return [shifts + arrays.arange(shifts.size).astype(starts.dtype), splits]
    first = spread(starts)
    return [first + (arrays.arange(first.size) - spread(splits[:-1])) * spread(deltas), splits]


@export("ragged.range")
def range_(starts: Any, limits: Any = None, deltas: Any = 1, dtype: Any = None, name: Any = None) -> RaggedTensor:
    bounds = [convert(bound) for bound in ((0, starts, deltas) if limits is None else (starts, limits, deltas))]
    dtype = creation.optional_dtype(dtype) or max((b.dtype for b in bounds), key=lambda d: (d.is_floating, d.size))
    vectors = [bound.shape.with_rank_at_most(1).sizes for bound in bounds if bound.dims != ()]
    rows = shapes.size_of(reduce(shapes.merge, vectors or [()]))
    return RaggedTensor(
        *_ragged_range.multiple(bounds, [(dtype, (None,)), (dtypes.int64, (None if rows is None else rows + 1,))])
    )


def _take(values: Any, positions: RaggedTensor, like: RaggedTensor) -> RaggedTensor:
    splits = elementwise.cast(positions.row_splits, like.row_splits.dtype)
    return RaggedTensor(indexing.gather(values, positions.values), splits)


@op()
def _slice_rows(splits: Array, *bounds: Array, given: tuple[bool, ...]) -> Any:
    remaining = iter(bounds)
    key = slice(*(int(next(remaining)) if present else None for present in given))
    rows = [np.arange(start, limit)[key] for start, limit in pairwise(splits)]
    return [np.concatenate([np.empty(0, np.int64), *rows]), np.cumsum([0, *map(len, rows)])]


def _getitem(x: RaggedTensor, key: Any) -> Any:
    first, *rest = (key or [slice(None)]) if isinstance(key, tuple | list) else [key]
    if first is ...:
        spare = len(x.shape) - sum(item is not None for item in rest)
        return x[(*[slice(None)] * spare, *rest)]
    if first is None:
        return shaping.expand_dims(x[tuple(rest)], 0)
    if not isinstance(first, slice):
        row = x.values[x.row_starts()[first] : x.row_limits()[first]]
        return row[tuple(rest)] if rest else row
    if any(bound is not None for bound in (first.start, first.stop, first.step)):
        x = x.gathered(creation.range_(x.nrows())[first])
    if not rest:
        return x
    second, *rest = rest
    if second is None:
        return shaping.expand_dims(x[(slice(None), *rest)], 1)
    if second is ...:
        return x.with_values(x.values[(..., *rest)])
    if not isinstance(second, slice):
        raise ValueError("Cannot index into an inner ragged dimension.")
    parts = (second.start, second.stop, second.step)
    if bounds := [convert(bound) for bound in parts if bound is not None]:
        types = [(dtypes.int64, (None,)), (dtypes.int64, x.row_splits.dims)]
        given = tuple(bound is not None for bound in parts)
        x = _take(x.values, RaggedTensor(*_slice_rows.multiple([x.row_splits, *bounds], types, given=given)), x)
    return x.with_values(x.values[(slice(None), *rest)]) if rest else x


def _as_ragged(value: Any, like: RaggedTensor) -> RaggedTensor:
    if isinstance(value, RaggedTensor):
        return value
    return RaggedTensor.from_tensor(convert(value, like.dtype), row_splits_dtype=like.row_splits.dtype)
