"""Numeric feature columns, which turn parsed features into one float matrix."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from tfrio.compat._basic_ops import elementwise, shaping
from tfrio.compat._core import dtypes, shapes
from tfrio.compat._core.names import export, refuse
from tfrio.compat._core.tensor import convert
from tfrio.compat._ops import parsing
from tfrio.compat._structures.sparse_tensor import SparseTensor


class NumericColumn(NamedTuple):
    key: str
    shape: tuple[int, ...]
    default_value: Any
    dtype: dtypes.DType
    normalizer_fn: Any

    @property
    def name(self) -> str:
        return self.key

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.key: parsing.FixedLenFeature(self.shape, self.dtype, self.default_value)}


@export("feature_column.numeric_column")
def numeric_column(
    key: str, shape: Any = (1,), default_value: Any = None, dtype: Any = dtypes.float32, normalizer_fn: Any = None
) -> NumericColumn:
    dims, dtype = shapes.as_dims(shape), dtypes.as_dtype(dtype)
    if not shapes.is_static(dims) or 0 in dims:
        raise ValueError(f"The shape of the column {key!r} must be positive integers, but is {shape}")
    if dtype.kind not in dtypes.REAL:
        raise ValueError(f"The dtype of the column {key!r} must be convertible to float, but is {dtype.name}")
    if default_value is not None:
        default_value = tuple(np.broadcast_to(default_value, dims).ravel().tolist())
    return NumericColumn(key, dims, default_value, dtype, normalizer_fn)


def _as_list(feature_columns: Any) -> list[NumericColumn]:
    return [feature_columns] if isinstance(feature_columns, NumericColumn) else list(feature_columns)


@export("feature_column.make_parse_example_spec")
def make_parse_example_spec(feature_columns: Any) -> dict[str, Any]:
    return {key: spec for column in _as_list(feature_columns) for key, spec in column.parse_example_spec.items()}


@export(v1="feature_column.input_layer")
def input_layer(
    features: Any,
    feature_columns: Any,
    weight_collections: Any = None,
    trainable: bool = True,
    cols_to_vars: Any = None,
    cols_to_output_tensors: Any = None,
) -> Any:
    """The columns side by side, in the order of their names."""
    refuse("feature_column.input_layer", cols_to_vars=cols_to_vars)
    columns = sorted(_as_list(feature_columns), key=lambda column: column.name)
    if not columns or len({column.name for column in columns}) < len(columns):
        raise ValueError("feature_columns must not be empty, and their names must differ")
    blocks = {}
    for column in columns:
        if column.key not in features:
            raise ValueError(f"Feature {column.key} is not in features dictionary.")
        if isinstance(features[column.key], SparseTensor):
            raise ValueError(f"The numeric column {column.key} must be a dense tensor")
        values = convert(features[column.key])
        values = values[:, None] if len(values.shape.with_rank_at_least(1)) == 1 else values
        values = elementwise.cast(column.normalizer_fn(values) if column.normalizer_fn else values, dtypes.float32)
        blocks[column] = shaping.reshape(values, [shaping.shape(values)[0], math.prod(column.shape)])
    if cols_to_output_tensors is not None:
        cols_to_output_tensors.update(blocks)
    return shaping.concat(list(blocks.values()), 1)
