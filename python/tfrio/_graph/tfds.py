"""The graph that makes a TensorFlow Datasets example of the lists in its record."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrio._base.dtypes import float32, int64, string, uint8
from tfrio._graph import composite
from tfrio._graph.graph import Graph, split
from tfrio._graph.nodes import Place, behind
from tfrio._graph.table import sounds
from tfrio._graph.table.basics import astype, lift, op, require, reshape
from tfrio._graph.traced import Traced, product
from tfrio._graph.tracing import Tracer, inputs_for
from tfrio._schema.decoders import AudioFeature, ImageFeature
from tfrio._schema.tfds import FeatureInfo, map_features
from tfrio._schema.tfds_specs import specs_for
from tfrio.errors import UnimplementedError


def examples(features: Mapping[str, Any], parsed_spec: Any, decode: bool, limit: int) -> Graph:
    def arrange(parsed: Mapping[str, Any]) -> Any:
        return map_features(
            lambda feature: _feature(feature, [parsed[key] for key in specs_for(feature)], decode), features
        )

    return Tracer(inputs_for(parsed_spec), limit).ours(arrange, "decoded_features" if decode else "features")


def _feature(feature: FeatureInfo, stored: list[Any], decode: bool) -> Any:
    """A sequence within a sequence is made of its flat values."""
    (values, *splits), inner = split(stored[0]), []
    if feature.encoding == "none":
        values = astype(
            values if splits or None not in feature.shape[1:] else _shaped(values, feature.shape), feature.dtype
        )
    elif feature.encoding != "file":
        values, *inner = _unpacked(feature, values, split(stored[1])[0] if stored[1:] else None)
    elif decode:
        values = (_image if feature.kind == "image" else _sound)(feature, values)
    parts = [values, *splits, *inner]
    for node in behind(part.node for part in parts):
        node.place = Place(feature=feature.key)
    return composite.of_parts("ragged" if parts[1:] else "dense", parts)


def _shaped(values: Traced, shape: tuple[int | None, ...]) -> Traced:
    return reshape(values, [values.size_at(0) if size is None else size for size in shape])


def _unpacked(feature: FeatureInfo, strings: Any, shapes: Any) -> list[Any]:
    """The numbers in some strings, and then row splits for each axis on which the steps of an episode may differ."""
    lead, item, strings = strings.shape, feature.item_shape, reshape(strings, [-1])
    if feature.encoding == "zlib":
        strings = op("inflate", None, [strings], string, strings.dims)
    lengths: Any = op("string_length", None, [strings], int64, strings.dims)
    known = product([feature.dtype.itemsize, *(size for size in item if size is not None)])
    shapes = None if shapes is None else reshape(shapes, [-1, len(item)])
    sizes: list[Any] = [
        size if size is not None else lengths // known if shapes is None else shapes[:, axis]
        for axis, size in enumerate(item)
    ]
    fits = np.all(lengths == product([feature.dtype.itemsize, *sizes]))
    data = require(op("bytes", None, [strings], uint8, [None]), fits, f"its bytes do not fill the shape {item}")
    numbers = op("reinterpret", None, [data], feature.dtype, [None])
    if not (feature.in_steps and None in item):
        for axis in (axis for axis, size in enumerate(item) if size is None):
            own, sizes[axis] = sizes[axis], sizes[axis].max(initial=0)
            numbers = require(
                numbers, np.all(own == sizes[axis]), "its items differ in shape, so they cannot be stacked"
            )
        return [reshape(numbers, [*lead, *sizes])]
    levels, rows, splits = len(item) - item[::-1].index(None), np.ones_like(lengths), []
    for size in sizes[:levels]:
        splits.append(np.append(0, np.cumsum(np.repeat(size + 0 * lengths, rows))))
        rows = rows * size
    return [reshape(numbers, [rows.sum(), *item[levels:]]), *splits]


def _image(feature: FeatureInfo, strings: Traced) -> Traced:
    """TFDS decodes a JPEG with the fast transform, and keeps each float as the four bytes of a PNG's pixel."""
    is_float, (height, width, channels) = feature.dtype == float32, feature.item_shape
    spec = ImageFeature(
        4 if is_float else channels or 0, None, uint8 if is_float else feature.dtype, dct_method="INTEGER_FAST"
    )
    dims = [*strings.dims, height, width, spec.channels or None]
    pixels = op("decode", spec.decoder(), [strings, lift(0)], spec.dtype, dims)
    return op("reinterpret", None, [pixels], float32, [*dims[:-1], 1]) if is_float else pixels


def _sound(feature: FeatureInfo, strings: Traced) -> Any:
    if feature.file_format not in (None, "wav", "flac"):
        reason = f"only WAV and FLAC are decoded, not {feature.file_format!r}; pass decode=False to get the files"
        raise UnimplementedError(f"feature {feature.key!r}: {reason}", feature=feature.key)
    is_flat = len(feature.item_shape) < 2
    samples: Any = sounds.decoded(
        strings, AudioFeature(1 if is_flat else feature.item_shape[1], "int32"), unscaled=True
    )
    return astype(samples[..., 0] if is_flat else samples, feature.dtype)
