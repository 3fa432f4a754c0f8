"""Picking entries out of tensors, and writing them in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfrio.compat._basic_ops import creation, elementwise, reductions, shaping
from tfrio.compat._core import arrays, dtypes, shapes, validation
from tfrio.compat._core.composite import RaggedBase
from tfrio.compat._core.dtypes import BOOL, NUMBER, Array
from tfrio.compat._core.graph import Op, op
from tfrio.compat._core.names import export, refuse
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
    for axis, (start, stop, step) in enumerate(
        zip(begin, end, [None] * len(begin) if strides is None else strides, strict=True)
    ):
        bit = 1 << axis
        if bit & (ellipsis_mask | new_axis_mask):
            key.append(... if bit & ellipsis_mask else None)
        elif bit & shrink_axis_mask:
            key.append(start)
        else:
            key.append(slice(None if bit & begin_mask else start, None if bit & end_mask else stop, step))
    return convert(input_)[tuple(key)]


@op()
def _slice(x: Array, begin: Array, size: Array) -> Any:
    shape, reason = arrays.shape_of(x), "size {} from {} does not fit shape {}"
    for axis, (start, count, limit) in enumerate(zip(arrays.numbers(begin), arrays.numbers(size), shape, strict=True)):
        if arrays.is_traced(count):
            count = np.where(count == -1, limit - start, count)
        elif count == -1:
            if not arrays.is_traced(start) and start == 0:
                continue
            count = limit - start
        fits = (start >= 0) & (count >= 0) & (start + count <= limit)
        x = arrays.window(x, axis, arrays.require(start, fits, reason, size, begin, shape), count)
    return x


@export("slice")
def slice_(input_: Any, begin: Any, size: Any, name: Any = None) -> Tensor:
    x, begin, size = convert(input_), integers(begin, "slice", 1), integers(size, "slice", 1)
    sizes, dims = known_entries(size), shapes.unknown(x.ndim)
    if sizes is not None:
        starts = known_entries(begin) or (None,) * len(sizes)
        dims = tuple(
            count if count != -1 else None if limit is None or start is None else limit - start
            for start, count, limit in zip(starts, sizes, x.shape.with_rank(len(sizes)), strict=True)
        )
    return _slice([x, begin, size], x.dtype, dims)


@op()
def _gather(params: Array, indices: Array, *, axis: int, batch_dims: int) -> Any:
    indices = validation.in_range("index", indices, params.shape[axis])
    if not batch_dims:
        return arrays.take(params, indices, axis)
    fits, reason = arrays.are_equal(params.shape[:batch_dims], indices.shape[:batch_dims]), "shapes {} and {} differ"
    indices = arrays.require(indices, fits, f"{reason} in their first {batch_dims} axes", params.shape, indices.shape)
    axis, inner = axis % params.ndim, indices.ndim - batch_dims
    picked = np.moveaxis(params, axis, batch_dims)[(*arrays.grid(indices.shape, batch_dims), indices)]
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
    axis, batch_dims = static(axis), static(batch_dims)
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


def flat_places(indices: Array, shape: Sequence[Any]) -> Any:
    """Where each index, which lies along the last axis, is among the axes of `shape` that it covers."""
    if (depth := len(indices.T)) > len(shape):
        raise ValueError(f"indices of {depth} axes are too deep for a rank of {len(shape)}")
    places: Any = arrays.broadcast(np.int64(0), indices.shape[:-1])
    for axis in range(depth):
        own = validation.in_range("index", indices[..., axis], shape[axis]).astype(np.int64)
        places = places * shape[axis] + own if axis else own
    return places


@op()
def _gather_nd(params: Array, indices: Array, *, batch_dims: int) -> Any:
    shape, end = arrays.shape_of(params), batch_dims + len(indices.T)
    places = flat_places(indices, shape[batch_dims:])
    merged = params.reshape([*shape[:batch_dims], arrays.product(shape[batch_dims:end]), *shape[end:]])
    return _gather.kernel(merged, places, axis=batch_dims, batch_dims=batch_dims)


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
    if not condition.ndim:
        return np.argwhere(condition)
    return np.flatnonzero(condition)[:, None] if condition.ndim == 1 else np.stack(np.nonzero(condition), 1)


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
        dims = shapes.merge(x.dims, y.dims)
        if condition.ndim:
            shapes.merge(condition.dims, shapes.part(dims, 0, 1 if condition.ndim == 1 else None))
        if condition.ndim == 1 and x.ndim:
            condition = condition[(..., *[None] * (x.ndim - 1))]
    return where(condition, x, y)


def scattered(x: Array, places: Any, depth: int, updates: Array, how: str | None) -> Any:
    """`x` with `updates` at `places` among its first `depth` axes. `how` is as for `arrays.updated`."""
    inner = arrays.shape_of(x)[depth:]
    fits, reason = arrays.are_equal(updates.shape, [*places.shape, *inner]), "updates of shape {} do not fit {} into {}"
    places = arrays.require(places, fits, reason, updates.shape, places.shape, x.shape)
    if inner:
        places = (places[..., None] * arrays.product(inner) + arrays.arange(arrays.product(inner))).reshape(
            updates.shape
        )
    return arrays.updated(x, places, updates, how)


def _scatter(label: str, how: str | None, v1: str) -> Callable[..., Tensor]:
    def kernel(x: Array, indices: Array, updates: Array) -> Any:
        updates = -updates if label.endswith("sub") else updates
        return scattered(x, flat_places(indices, arrays.shape_of(x)), len(indices.T), updates, how)

    operation = Op(label, kernel)

    def function(tensor: Any, indices: Any, updates: Any, name: Any = None) -> Tensor:
        x, updates = convert_alike(tensor, updates)
        return operation.like(x, integers(indices, label), updates)

    return export(label, v1=v1)(function)


scatter_update = _scatter("tensor_scatter_nd_update", None, "tensor_scatter_update")
_scatter_add = _scatter("tensor_scatter_nd_add", "sum", "tensor_scatter_add")
_scatter("tensor_scatter_nd_sub", "sum", "tensor_scatter_sub")
_scatter("tensor_scatter_nd_max", "max", "")
_scatter("tensor_scatter_nd_min", "min", "")


@export("scatter_nd", v1="manip.scatter_nd")
def scatter_nd(indices: Any, updates: Any, shape: Any, name: Any = None) -> Tensor:
    updates = convert(updates)
    return _scatter_add(creation.zeros(shape, updates.dtype), indices, updates)


@export("dynamic_partition")
def dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: Any = None) -> list[Tensor]:
    ids = integers(partitions, "dynamic_partition")
    ids = validation.validated(ids, validation.in_range, "the partition", num_partitions)
    return [boolean_mask(data, elementwise.equal(ids, number)) for number in range(num_partitions)]


@export("dynamic_stitch")
def dynamic_stitch(indices: Any, data: Any, name: Any = None) -> Tensor:
    pairs = list(zip((integers(own, "dynamic_stitch") for own in indices), convert_alike(*data), strict=True))
    places = shaping.concat([shaping.reshape(own, [-1, 1]) for own, _ in pairs], 0)
    inner = shaping.shape(pairs[0][1])[len(pairs[0][0].shape) :]
    rows = shaping.concat([shaping.reshape(part, shaping.concat([[-1], inner], 0)) for _, part in pairs], 0)
    count = elementwise.maximum(reductions.reduce_max(places), -1) + 1
    return scatter_update(creation.zeros(shaping.concat([[count], inner], 0), rows.dtype), places, rows)


@export("unravel_index")
def unravel_index(indices: Any, dims: Any, name: Any = None) -> Any:
    flat, sizes = convert_alike(integers(indices, "unravel_index"), dims)
    flat = validation.validated(flat, validation.in_range, "index", reductions.reduce_prod(sizes))
    steps = reductions.cumprod(sizes, exclusive=True, reverse=True)
    return shaping.transpose(flat[..., None] // steps % sizes)
