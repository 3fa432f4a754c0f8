"""`tf.ragged`."""

from __future__ import annotations

from typing import Any

import numpy as np

import tfrio
from tfrio.compat._basic_ops import creation, elementwise, indexing, reductions
from tfrio.compat._core import dtypes, nest, validation
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import EagerTensor, Tensor, checked, convert
from tfrio.compat._structures import specs
from tfrio.compat._structures.ragged_tensor import RaggedTensor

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
        if not all(map(_is_list, items)):
            raise ValueError("All the values of a ragged tensor must be nested to the same depth")
        levels.append((items, np.cumsum([0, *map(len, items)])))
        items = [item for row in items for item in row]
    if ragged_rank is None:
        ragged_rank = len(levels) - len(inner_shape or ())
    if _is_list(items) and not items:  # Empty lists are as deep as they are asked to be.
        levels += [([], np.array([0]))] * (ragged_rank - len(levels))
    if not 0 <= ragged_rank <= len(levels):
        raise ValueError(f"ragged_rank and inner_shape do not fit lists that are {len(levels) + _is_list(items)} deep")
    values = convert(levels[ragged_rank][0] if ragged_rank < len(levels) else items, creation.optional_dtype(dtype))
    if inner_shape is not None and values.shape[0]:
        values.shape[1:].assert_is_compatible_with(inner_shape)
    splits = [elementwise.cast(level[1], row_splits_dtype) for level in levels[:ragged_rank]]
    return RaggedTensor.from_nested_row_splits(values, splits)


@export("ragged.stack")
def stack(values: Any, axis: int = 0, name: Any = None) -> Any:
    return RaggedTensor.stacked(values, axis)


@export("ragged.boolean_mask")
def boolean_mask(data: Any, mask: Any, name: Any = None) -> Any:
    data, mask = specs.as_value(data), specs.as_value(mask)
    checked(mask.flat_values if isinstance(mask, RaggedTensor) else mask, dtypes.BOOL, "ragged.boolean_mask")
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
