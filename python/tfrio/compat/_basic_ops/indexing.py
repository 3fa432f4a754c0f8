"""Picking entries out of tensors, and writing them in."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio.compat._basic_ops import creation, elementwise
from tfrio.compat._core import batching, dtypes, shapes, validation
from tfrio.compat._core.composite import RaggedBase
from tfrio.compat._core.dtypes import BOOL, NUMBER, Array
from tfrio.compat._core.graph import Op, op
from tfrio.compat._core.names import export, refuse
from tfrio.compat._core.op_def import Call, Kernel
from tfrio.compat._core.tensor import (
    EagerTensor,
    SymbolicTensor,
    Tensor,
    cast_dense,
    checked,
    convert,
    convert_alike,
    describes_shape,
    integers,
    known_entries,
    mask_dense,
    static,
    with_known,
)
from tfrio.errors import UnimplementedError


@export("strided_slice")
def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    *,
    name: Any = None,
) -> Any:
    key: list[Any] = []
    for axis in range(len(begin)):
        bit, step = 1 << axis, None if strides is None else strides[axis]
        if bit & (ellipsis_mask | new_axis_mask):
            key.append(... if bit & ellipsis_mask else None)
        elif bit & shrink_axis_mask:
            key.append(begin[axis])
        else:
            key.append(slice(None if bit & begin_mask else begin[axis], None if bit & end_mask else end[axis], step))
    return convert(input_)[tuple(key)]


@batching.first_only
def _slice_each(call: Call, x: Array, begin: Array, size: Array) -> Any:
    return call.run(x, np.append(0, begin), np.append(-1, size))


@op(_slice_each)
def _slice(x: Array, begin: Array, size: Array) -> Any:
    key = []
    for start, count, limit in zip(begin.tolist(), size.tolist(), x.shape, strict=True):
        stop = limit if count == -1 else start + count
        if not 0 <= start <= stop <= limit:
            raise ValueError(f"size {size.tolist()} from {begin.tolist()} does not fit shape {list(x.shape)}")
        key.append(slice(start, stop))
    return x[tuple(key)]


@export("slice")
def slice_(input_: Any, begin: Any, size: Any, name: Any = None) -> Tensor:
    x, begin, size = convert(input_), integers(begin, "slice"), integers(size, "slice")
    sizes, dims = known_entries(size), shapes.unknown(x.ndim)
    if sizes is not None:
        starts = known_entries(begin) or (None,) * len(sizes)
        dims = tuple(
            count if count != -1 else None if limit is None or start is None else limit - start
            for start, count, limit in zip(starts, sizes, x.shape.with_rank(len(sizes)), strict=True)
        )
    return _slice([x, begin, size], x.dtype, dims)


def _gather_each(call: Call) -> Kernel | None:
    axis, batch_dims = call.attrs["axis"], call.attrs["batch_dims"]
    if call.batched == (True, True):
        return lambda params, indices: call.run(params, indices, axis=batching.shifted(axis), batch_dims=batch_dims + 1)
    if batch_dims:
        return None
    if call.batched[0]:
        return lambda params, indices: call.run(params, indices, axis=batching.shifted(axis))
    return lambda params, indices: np.moveaxis(call.run(params, indices), axis % params.ndim, 0)


@op(_gather_each)
def _gather(params: Array, indices: Array, *, axis: int, batch_dims: int) -> Any:
    validation.in_range("index", indices, params.shape[axis])
    if not batch_dims:
        return np.take(params, indices, axis)
    if params.shape[:batch_dims] != indices.shape[:batch_dims]:
        raise ValueError(f"shapes {params.shape} and {indices.shape} differ in their first {batch_dims} axes")
    axis, inner = axis % params.ndim, indices.ndim - batch_dims
    grid = np.indices(indices.shape, sparse=True)[:batch_dims]
    picked = np.moveaxis(params, axis, batch_dims)[(*grid, indices)]
    return np.moveaxis(picked, range(batch_dims, batch_dims + inner), range(axis, axis + inner))


@export("gather", v1_order="params indices validate_indices name axis batch_dims")
def gather(
    params: Any,
    indices: Any,
    validate_indices: bool | None = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: Any = None,
) -> Any:
    axis = static(axis)
    if isinstance(params, RaggedBase) or isinstance(indices, RaggedBase):
        refuse("gather of a ragged tensor", axis=axis or None, batch_dims=batch_dims or None)
        if isinstance(indices, RaggedBase):
            return indices.with_values(gather(params, indices.values))
        return params.gathered(indices)
    params, indices = convert(params), integers(indices, "gather")
    if batch_dims < 0:
        batch_dims += len(indices.shape)
    axis = batch_dims if axis is None else axis
    inner = shapes.part(indices.dims, batch_dims)
    dims = None if inner is None else shapes.splice(params.dims, axis, *inner)
    result = _gather([params, indices], params.dtype, dims, axis=axis, batch_dims=batch_dims)
    if (
        isinstance(params, SymbolicTensor)
        and params.known
        and isinstance(indices, EagerTensor)
        and describes_shape(result)
    ):
        return with_known(result, tuple(params.known[index] for index in indices.value.flat))
    return result


@export("nn.embedding_lookup")
def embedding_lookup(params: Any, ids: Any, *, name: Any = None) -> Any:
    shards = params if isinstance(params, list | tuple) else [params]
    if len(shards) != 1:
        raise UnimplementedError("A list of `params` is a sharded table, which tfrio.compat lacks: pass one tensor")
    return gather(shards[0], ids)


def _coordinates(indices: Array, shape: tuple[int, ...]) -> tuple[Array, ...]:
    if indices.shape[-1] > len(shape):
        raise ValueError(f"indices of {indices.shape[-1]} axes are too deep for shape {list(shape)}")
    validation.in_range("index", indices, np.array(shape[: indices.shape[-1]]))
    return tuple(np.moveaxis(indices, -1, 0))


@op()
def _gather_nd(params: Array, indices: Array, *, batch_dims: int) -> Any:
    grid = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
    if not indices.shape[-1]:  # An index of no axes picks everything.
        return np.broadcast_to(params[tuple(grid)], (*indices.shape[:-1], *params.shape[batch_dims:])).copy()
    return params[(*grid, *_coordinates(indices, params.shape[batch_dims:]))]


@export("gather_nd", v1="manip.gather_nd", v1_order="params indices name batch_dims")
def gather_nd(params: Any, indices: Any, batch_dims: int = 0, name: Any = None) -> Tensor:
    params, indices = convert(params), integers(indices, "gather_nd")
    depth = shapes.size_at(indices.dims, -1)
    inner = None if depth is None else shapes.part(params.dims, batch_dims + depth)
    dims = shapes.join(shapes.part(indices.dims, 0, -1), inner)
    return _gather_nd([params, indices], params.dtype, dims, batch_dims=batch_dims)


@export("boolean_mask", v1_order="tensor mask name axis")
def boolean_mask(tensor: Any, mask: Any, axis: Any = None, name: Any = "boolean_mask") -> Any:
    if isinstance(tensor, RaggedBase):
        mask = validation.validated(mask, validation.as_long, "the mask", tensor.row_splits, 1)
        return gather(tensor, where(mask)[:, 0], axis=axis)
    return mask_dense(convert(tensor), cast_dense(convert(mask), dtypes.bool_), static(axis) or 0)


@op()
def _where(condition: Array) -> Any:
    return np.argwhere(condition)


@export("where", v1="where_v2")
def where(condition: Any, x: Any = None, y: Any = None, name: Any = None) -> Any:
    if (x is None) != (y is None):
        raise ValueError("x and y must both be non-None or both be None.")
    if x is not None:
        return elementwise.select(condition, x, y)
    condition = checked(condition, BOOL + NUMBER, "where")
    return _where([condition], dtypes.int64, (None, condition.ndim))


@export(v1="where")
def where_v1(condition: Any, x: Any = None, y: Any = None, name: Any = None) -> Any:
    """Unlike TF2's, a vector condition chooses whole rows."""
    if x is not None and y is not None:
        condition, (x, y) = convert(condition), convert_alike(x, y)
        shapes.merge(x.dims, y.dims)
        if condition.ndim == 1 and x.ndim:
            condition = condition[(..., *[None] * (x.ndim - 1))]
    return where(condition, x, y)


def _scatter(label: str, write: Callable[[Array, Any, Array], None], v1: str) -> Callable[..., Tensor]:
    def kernel(x: Array, indices: Array, updates: Array) -> Any:
        if updates.shape != indices.shape[:-1] + x.shape[indices.shape[-1] :]:
            raise ValueError(f"updates of shape {updates.shape} do not fit indices {indices.shape} into {x.shape}")
        result = x.copy()
        write(result, _coordinates(indices, x.shape), updates)
        return result

    operation = Op(label, kernel)

    def function(tensor: Any, indices: Any, updates: Any, name: Any = None) -> Tensor:
        x, updates = convert_alike(tensor, updates)
        return operation.like(x, integers(indices, label), updates)

    return export(label, v1=v1)(function)


scatter_update = _scatter("tensor_scatter_nd_update", np.ndarray.__setitem__, "tensor_scatter_update")
_scatter_add = _scatter("tensor_scatter_nd_add", np.add.at, "tensor_scatter_add")
_scatter("tensor_scatter_nd_sub", np.subtract.at, "tensor_scatter_sub")
_scatter("tensor_scatter_nd_max", np.maximum.at, "")
_scatter("tensor_scatter_nd_min", np.minimum.at, "")


@export("scatter_nd", v1="manip.scatter_nd")
def scatter_nd(indices: Any, updates: Any, shape: Any, name: Any = None) -> Tensor:
    updates = convert(updates)
    return _scatter_add(creation.zeros(shape, updates.dtype), indices, updates)


@export("dynamic_partition")
def dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: Any = None) -> list[Tensor]:
    ids = integers(partitions, "dynamic_partition")
    ids = validation.validated(ids, validation.in_range, "the partition", num_partitions)
    return [boolean_mask(data, elementwise.equal(ids, number)) for number in range(num_partitions)]
