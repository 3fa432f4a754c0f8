"""`tf.SparseTensor`."""

from __future__ import annotations

from typing import Any

from tfrio.compat._basic_ops import indexing, shaping
from tfrio.compat._core import shapes
from tfrio.compat._core.composite import SparseBase
from tfrio.compat._core.names import Described, export
from tfrio.compat._core.nest import SparseTensorValue
from tfrio.compat._core.tensor import SymbolicTensor, Tensor, convert


@export("SparseTensor sparse.SparseTensor")
class SparseTensor(SparseBase, Described):
    """The `values` at `indices` of a tensor of `dense_shape`."""

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        return cls(sparse_tensor_value.indices, sparse_tensor_value.values, sparse_tensor_value.dense_shape)

    def set_shape(self, shape: Any) -> None:
        self.dims = shapes.merge(self.dims, shapes.as_dims(shape))
        if isinstance(self.dense_shape, SymbolicTensor):
            self.dense_shape.known = self.dims

    def eval(self, feed_dict: Any = None, session: Any = None) -> SparseTensorValue:
        return Tensor.eval(self, feed_dict, session)  # type: ignore[arg-type,no-any-return]

    def __mul__(self, other: Any) -> SparseTensor:
        return self.with_values(self.values * self._entries_of(other))

    def __truediv__(self, other: Any) -> SparseTensor:
        return self.with_values(self.values / self._entries_of(other))

    def _entries_of(self, other: Any) -> Any:
        dense = convert(other, self.dtype)
        return (
            dense
            if dense.dims == ()
            else indexing.gather_nd(shaping.broadcast_to(dense, self.dense_shape), self.indices)
        )

    def __repr__(self) -> str:
        return f"SparseTensor(indices={self.indices}, values={self.values}, dense_shape={self.dense_shape})"
