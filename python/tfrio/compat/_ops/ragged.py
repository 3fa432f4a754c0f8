"""`tf.ragged`, and the indexing and joining of ragged tensors."""

from __future__ import annotations

from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

import tfrio
from tfrio.compat._core import dtypes, nest, shapes, validation
from tfrio.compat._core.composite import RaggedTensor
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export, refuse
from tfrio.compat._core.tensor import EagerTensor, Tensor, convert, integers
from tfrio.compat._ops import creation, elementwise, indexing, reductions, shaping
from tfrio.errors import UnimplementedError

export(v1="ragged.RaggedTensorValue")(tfrio.RaggedArray)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) > 0


@export("ragged.constant")
def constant(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    name: Any = None,
    row_splits_dtype: Any = dtypes.int64,
) -> Any:
    levels = []
    items = list(pylist) if _is_list(pylist) else pylist
    while _is_list(items) and any(map(_is_list, items)):
        levels.append((items, np.cumsum([0, *map(len, items)])))
        items = [item for row in items for item in row]
    if ragged_rank is None:
        ragged_rank = len(levels) - len(inner_shape or ())
    if _is_list(items) and not items:  # Empty lists are as deep as they are asked to be.
        levels += [([], np.array([0]))] * (ragged_rank - len(levels))
    values = convert(levels[ragged_rank][0] if ragged_rank < len(levels) else items, creation.optional_dtype(dtype))
    if inner_shape is not None and values.shape[0]:
        values.shape[1:].assert_is_compatible_with(inner_shape)
    splits = [elementwise.cast(level[1], row_splits_dtype) for level in levels[:ragged_rank]]
    return RaggedTensor.from_nested_row_splits(values, splits)


@op()
def _ragged_range(starts: Array, limits: Array, deltas: Array) -> Any:
    starts, limits, deltas = np.broadcast_arrays(*np.atleast_1d(starts, limits, deltas))
    if not deltas.all():
        raise ValueError("a step must not be zero")
    lengths = np.maximum(-((starts - limits) // deltas), 0).astype(np.int64)
    splits = np.append(0, np.cumsum(lengths))
    steps = np.arange(splits[-1]) - np.repeat(splits[:-1], lengths)
    return [np.repeat(starts, lengths) + steps * np.repeat(deltas, lengths), splits]


@export("ragged.range")
def range_(starts: Any, limits: Any = None, deltas: Any = 1, dtype: Any = None, name: Any = None) -> RaggedTensor:
    bounds = [convert(bound) for bound in ((0, starts, deltas) if limits is None else (starts, limits, deltas))]
    dtype = creation.optional_dtype(dtype) or max((b.dtype for b in bounds), key=lambda d: (d.is_floating, d.size))
    rows = shapes.size_of(reduce(shapes.broadcast, (bound.dims for bound in bounds)))
    return RaggedTensor(*_ragged_range.multiple(bounds, [(dtype, (None,)), (dtypes.int64, (rows and rows + 1,))]))


def _take(values: Any, positions: RaggedTensor, like: RaggedTensor) -> RaggedTensor:
    splits = elementwise.cast(positions.row_splits, like.row_splits.dtype)
    return RaggedTensor(indexing.gather(values, positions.values), splits)


@export("__operators__.ragged_gather")
def gather(params: Any, indices: Any, axis: int, batch_dims: int) -> Any:
    refuse("gather of a ragged tensor", axis=axis or None, batch_dims=batch_dims or None)
    if isinstance(indices, RaggedTensor):
        return indices.with_values(indexing.gather(params, indices.values))
    indices = integers(indices, "gather")
    if indices.ndim != 1:
        return gather(params, RaggedTensor.from_tensor(indices), 0, 0) if indices.ndim else params[indices]
    starts, limits = (indexing.gather(ends, indices) for ends in (params.row_starts(), params.row_limits()))
    return _take(params.values, range_(starts, limits), params)


@op()
def _slice_rows(splits: Array, *bounds: Array, given: tuple[bool, ...]) -> Any:
    remaining = iter(bounds)
    key = slice(*(int(next(remaining)) if present else None for present in given))
    rows = [np.arange(start, limit)[key] for start, limit in pairwise(splits)]
    return [np.concatenate([np.empty(0, np.int64), *rows]), np.cumsum([0, *map(len, rows)])]


@export("__operators__.ragged_getitem")
def getitem(x: RaggedTensor, key: Any) -> Any:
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
        x = gather(x, creation.range_(x.nrows())[first], 0, 0)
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


@export("__operators__.ragged_concat")
def concat(values: Any, axis: int) -> RaggedTensor:
    leader = next(value for value in values if isinstance(value, RaggedTensor))
    parts = [_as_ragged(value, leader) for value in values]
    axis = shapes.check_axis(axis, len(leader.shape))
    if axis > 1:
        rows = (part.aligned(leader, depth=1).values for part in parts)
        return leader.with_values(shaping.concat(list(rows), axis - 1))
    joined, lengths = shaping.concat([part.values for part in parts], 0), [part.row_lengths() for part in parts]
    if axis == 0:
        return RaggedTensor.from_row_lengths(joined, shaping.concat(lengths, 0), validate=False)
    order = reductions.argsort(shaping.concat([part.value_rowids() for part in parts], 0))
    total = reductions.reduce_sum(shaping.stack(lengths), 0)
    return RaggedTensor.from_row_lengths(indexing.gather(joined, order), total, validate=False)


@export("ragged.stack")
def stack(values: Any, axis: int = 0, name: Any = None) -> RaggedTensor:
    if axis != 0:
        raise UnimplementedError("Ragged tensors can be stacked only along axis 0")
    parts = [value if isinstance(value, RaggedTensor) else convert(value) for value in values]
    lengths = [shaping.shape(part, dtypes.int32 if len(part.shape) == 1 else dtypes.int64)[0] for part in parts]
    if len(parts[0].shape) > 1:
        parts = [part if isinstance(part, RaggedTensor) else RaggedTensor.from_tensor(part) for part in parts]
    return RaggedTensor.from_row_lengths(shaping.concat(parts, 0), shaping.stack(lengths), validate=False)


@export("ragged.boolean_mask")
def boolean_mask(data: Any, mask: Any, name: Any = None) -> Any:
    mask = mask if isinstance(mask, RaggedTensor) else convert(mask)
    if len(mask.shape) == 1:
        return indexing.boolean_mask(data, mask)
    data, mask = (x if isinstance(x, RaggedTensor) else RaggedTensor.from_tensor(x) for x in (data, mask))
    data = data.aligned(mask)
    kept = boolean_mask(data.values, mask.values)
    if len(mask.shape) > 2:
        return data.with_values(kept)
    lengths = reductions.reduce_sum(elementwise.cast(mask, data.row_splits.dtype), 1)
    return RaggedTensor.from_row_lengths(kept, lengths, validate=False)


@export("ragged.map_flat_values")
def map_flat_values(op: Any, *args: Any, **kwargs: Any) -> Any:
    ragged = [leaf for leaf in nest.flatten((args, kwargs)) if isinstance(leaf, RaggedTensor)]
    flat_args, flat_kwargs = nest.map_structure(
        lambda leaf: leaf.aligned(ragged[0]).flat_values if isinstance(leaf, RaggedTensor) else leaf, (args, kwargs)
    )
    result: Tensor = op(*flat_args, **flat_kwargs)
    if not ragged:
        return result
    if isinstance(result, EagerTensor):
        result = validation.validated(result, validation.fills, "the result", ragged[0].nested_row_splits[-1])
    return ragged[0].with_flat_values(result)
