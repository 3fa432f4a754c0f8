"""How sparse and ragged tensors are made of dense ones.

The basic ops take them, and their methods are written with those ops. So what the ops need is here, below both, and
`_structures` has the classes that users see.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, Self

import numpy as np

from tfrio.compat._core import dtypes, shapes, validation
from tfrio.compat._core.dtypes import Array, DType
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.nest import Composite
from tfrio.compat._core.shapes import Dims
from tfrio.compat._core.tensor import EagerTensor, RaggedOperand, Shaped, Tensor, convert, known_entries
from tfrio.errors import UnimplementedError


class SparseBase(Composite, Shaped):
    """The parts of a `SparseTensor`."""

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        self.indices = convert(indices, dtypes.int64)
        self.values = convert(values)
        self.dense_shape = convert(dense_shape, dtypes.int64)
        count, rank = self.indices.shape.with_rank(2)
        shapes.merge(self.values.dims, (count,))
        shapes.merge(self.dense_shape.dims, (rank,))
        self.dims: Dims = known_entries(self.dense_shape)

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    def with_values(self, new_values: Any) -> Self:
        return self.with_components([self.indices, new_values, self.dense_shape])

    def components(self) -> list[Any]:
        return [self.indices, self.values, self.dense_shape]

    def with_components(self, components: list[Any]) -> Self:
        return type(self)(*components)


class RaggedBase(Composite, RaggedOperand, Shaped):
    """The parts of a `RaggedTensor`, and what it does for the ops that are given one."""

    def __init__(self, values: Any, row_splits: Any) -> None:
        self.values: Any = values if isinstance(values, RaggedBase) else convert(values)
        self.row_splits = as_partition(row_splits)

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

    def with_values(self, new_values: Any) -> Self:
        if not isinstance(new_values, RaggedBase):
            new_values = convert(new_values)
        if isinstance(self.row_splits, EagerTensor):
            shapes.merge(shapes.part(new_values.dims, 0, 1), (int(self.row_splits.value[-1]),))
        return type(self)(new_values, self.row_splits)

    def with_flat_values(self, new_values: Any) -> Self:
        return self.with_components([new_values, *self.nested_row_splits])

    def aligned(self, other: RaggedBase, depth: int | None = None) -> Self:
        """This tensor, once it is known to have the rows of `other`: to `depth`, or as deep as both are ragged."""
        values = self.flat_values
        for own, wanted in zip(self.nested_row_splits[:depth], other.nested_row_splits, strict=False):
            if own is not wanted:
                values = validation.validated(values, validation.alike, "the lengths of the rows", own, wanted)
        return self.with_flat_values(values)

    def components(self) -> list[Any]:
        if not isinstance(self.values, RaggedBase):
            return [self.values, self.row_splits]
        flat, *inner = self.values.components()
        return [flat, self.row_splits, *inner]

    def with_components(self, components: list[Any]) -> Self:
        result: Self = reduce(type(self), reversed(components[1:]), components[0])
        return result

    def on_values(self, function: Callable[..., Any], *operands: Any) -> Self:
        return self.with_values(function(*map(self._values_of, operands)))

    def _values_of(self, operand: Any) -> Any:
        """Axes are paired from the last, and the first of `values` stands for two of them."""
        if isinstance(operand, int | float | str | bytes):
            return operand
        is_ragged = isinstance(operand, RaggedBase)
        dims = operand.dims if is_ragged else convert(operand).dims
        missing = None if dims is None or self.dims is None else len(self.dims) - len(dims)
        if missing and (is_ragged or missing < 0):
            raise UnimplementedError(f"A ragged tensor of shape {self.shape} cannot be broadcast with {dims}")
        if is_ragged:
            return (operand if operand.row_splits is self.row_splits else operand.aligned(self, depth=1)).values
        if missing not in (0, 1) or (missing and shapes.size_at(dims, 0) == 1):
            return operand
        dense = convert(operand)
        if not isinstance(operand, Tensor) and dtypes.bool_ not in (dense.dtype, self.dtype):
            dense = convert(operand, self.dtype)
        return self._for_each_value(dense[None] if missing else dense)

    def _for_each_value(self, column: Tensor) -> Tensor:
        """The cell of a dense operand for each of the values."""
        if shapes.size_at(column.dims, 1) != 1:
            dims = shapes.join((None,), shapes.part(column.dims, 2))
            return _spread_cells([column, self.row_splits], column.dtype, dims)
        if column.shape[0] == 1:
            return column[0]
        rows = self.value_rowids()
        column = validation.validated(column, validation.as_long, "the dense operand", self.row_splits, 1)
        return _spread_rows([column, rows], column.dtype, shapes.join(rows.dims, shapes.part(column.dims, 2)))

    def value_rowids(self, name: Any = None) -> Any:
        raise NotImplementedError

    def bounding_shape(self, axis: Any = None, name: Any = None, out_type: Any = None) -> Any:
        raise NotImplementedError

    def expanded(self, axis: int) -> RaggedBase:
        """`tf.expand_dims`."""
        raise NotImplementedError

    def gathered(self, indices: Any) -> Any:
        """`tf.gather` of rows, by dense indices."""
        raise NotImplementedError

    def concatenated(self, values: Any, axis: int) -> RaggedBase:
        """`tf.concat` of `values`, among which this is the first ragged one."""
        raise NotImplementedError

    @staticmethod
    def stacked(values: Any, axis: int) -> RaggedBase:
        """`tf.stack`."""
        raise NotImplementedError


@op()
def _spread_rows(column: Array, rows: Array) -> Any:
    return column[rows, 0]


@op()
def _spread_cells(dense: Array, splits: Array) -> Any:
    lengths, width = np.diff(splits), dense.shape[1]
    dense = np.broadcast_to(dense, (len(lengths), *dense.shape[1:]))
    if width == 1:
        return np.repeat(dense[:, 0], lengths, 0)
    if np.any(lengths != width):
        raise ValueError(f"rows of the lengths {lengths} cannot be broadcast with an axis of {width}")
    return dense.reshape(len(lengths) * width, *dense.shape[2:])


def as_partition(value: Any) -> Tensor:
    return convert(value) if hasattr(value, "dtype") else convert(value, dtypes.int64)


@export("is_tensor")
def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor | SparseBase | RaggedBase)
