"""How TensorFlow Datasets lays a feature out in a record."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio._base.dtypes import DType, float32, int64, string
from tfrio._schema.features import FixedLenFeature, FixedLenSequenceFeature, RaggedFeature
from tfrio._schema.tfds import FeatureInfo, Shape
from tfrio.errors import UnimplementedError


def has_stored_shape(feature: FeatureInfo) -> bool:
    return feature.encoding in ("bytes", "zlib") and feature.item_shape.count(None) > 1


def specs_for(feature: FeatureInfo) -> dict[str, Any]:
    """The spec of its values, and then that of their shape if the records hold it."""
    if has_stored_shape(feature):
        rank = len(feature.item_shape)
        return {
            f"{feature.key}/value": _spec(feature, f"{feature.key}/value", (), string),
            f"{feature.key}/shape": _spec(feature, f"{feature.key}/shape", (rank,), int64),
        }
    if feature.encoding != "none":
        return {feature.key: _spec(feature, feature.key, (), string)}
    if feature.dtype.kind == "c":
        raise UnimplementedError(
            f"feature {feature.key!r}: TFDS cannot store complex numbers without an encoding", feature=feature.key
        )
    stored = string if feature.dtype == string else int64 if feature.dtype.kind in "biu" else float32
    return {feature.key: _spec(feature, feature.key, feature.item_shape, stored)}


def _spec(feature: FeatureInfo, key: str, item: Shape, dtype: DType) -> Any:
    shape = (*feature.lengths, *item)
    if len(feature.lengths) > 1 and None not in item:
        rows = [RaggedFeature.RowLengths(f"{key}/ragged_row_lengths_{n}") for n in range(len(feature.lengths) - 1)]
        items = [RaggedFeature.UniformRowLength(size) for size in item if size is not None]
        return RaggedFeature(dtype, f"{key}/ragged_flat_values", [*rows, *items], int64)
    if None not in shape:
        return FixedLenFeature(shape, dtype, _default(feature, shape, dtype))
    if shape.count(None) == 1:
        return FixedLenSequenceFeature([size for size in shape if size is not None], dtype, allow_missing=True)
    raise UnimplementedError(f"feature {key!r}: TFDS cannot store the shape {shape} without an encoding", feature=key)


def _default(feature: FeatureInfo, shape: Shape, stored: DType) -> Any:
    """What TFDS gives for a value that is left out."""
    if not feature.is_optional or feature.encoding != "none":
        return None
    kind = feature.dtype.kind
    least = b"" if stored == string else np.iinfo(feature.dtype).min if kind in "iu" else 0
    with np.errstate(over="ignore"):
        return np.full(shape, np.finfo(feature.dtype).min if kind == "f" else least, stored)
