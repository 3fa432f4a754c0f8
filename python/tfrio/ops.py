"""What numpy lacks, or cannot pass a traced value to. Each works inside `tfrio.jit`, and on arrays at hand."""

from __future__ import annotations

from typing import Any

from tfrio._base.dtypes import float32
from tfrio._graph.eager import run
from tfrio._graph.table import images, indexing, making
from tfrio._graph.table import strings as _strings

__all__ = [
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "arange",
    "full",
    "hash_bucket",
    "lookup",
    "one_hot",
    "take",
    "warp",
]


def hash_bucket(strings: Any, num_buckets: int) -> Any:
    """The int64 bucket of each string, as `tf.strings.to_hash_bucket_fast`. An integer is hashed as its digits."""
    return run(_strings.hash_bucket, strings, num_buckets)


def lookup(keys: Any, vocabulary: Any, *, default: int = -1, oov_buckets: int = 0) -> Any:
    """The int64 position of each string or integer in a list.

    One that is not there gets `default`, or is hashed into `oov_buckets` that follow the list, as in TensorFlow's
    `StaticVocabularyTable`.
    """
    return run(_strings.lookup, keys, vocabulary, default, oov_buckets)


def adjust_contrast(image: Any, factor: Any) -> Any:
    """Moves each channel away from its mean by `factor`, as `tf.image.adjust_contrast`."""
    return run(images.adjust_contrast, image, factor)


def adjust_saturation(image: Any, factor: Any) -> Any:
    """Scales the saturation of RGB pixels, as `tf.image.adjust_saturation`."""
    return run(images.adjust, "saturation", image, factor)


def adjust_hue(image: Any, delta: Any) -> Any:
    """Turns the hue of RGB pixels by the share `delta` of the circle, as `tf.image.adjust_hue`."""
    return run(images.adjust, "hue", image, delta)


def warp(image: Any, matrix: Any, *, method: str = "bilinear", fill: Any = 0) -> Any:
    """An image of the same shape and dtype, whose pixel `(x, y)` comes from where `matrix @ (x, y, 1)` points.

    `method` is "bilinear" or "nearest". `fill` is what lies outside the image: a number, or one for each channel.
    """
    return run(images.warp, image, matrix, method, fill)


def take(table: Any, indices: Any, axis: int = 0) -> Any:
    """`np.take`, for a constant table and traced indices."""
    return run(indexing.take_along, table, indices, axis)


def arange(*bounds: Any) -> Any:
    """`np.arange`, for traced bounds."""
    return run(making.arange, *bounds)


def full(shape: Any, value: Any, dtype: Any = None) -> Any:
    """`np.full`, for a traced shape or value."""
    return run(making.full, shape, value, dtype)


def one_hot(indices: Any, depth: Any, dtype: Any = float32) -> Any:
    """A last axis of `depth` with a 1 at each index. As in `tf.one_hot`, an index outside it gives only zeros."""
    return run(making.one_hot, indices, depth, dtype)
