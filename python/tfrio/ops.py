"""Functions that numpy lacks, or cannot pass a traced value to. Each works inside `tfrio.jit`, and on plain arrays."""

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
    """Returns the int64 bucket of each string, as `tf.strings.to_hash_bucket_fast` does.

    Args:
        strings: Strings or integers. An integer is hashed as its digits.
        num_buckets: The number of buckets.
    """
    return run(_strings.hash_bucket, strings, num_buckets)


def lookup(keys: Any, vocabulary: Any, *, default: int = -1, oov_buckets: int = 0) -> Any:
    """Returns the int64 position of each key in a vocabulary.

    Args:
        keys: Strings or integers.
        vocabulary: A constant list or flat array of the same sort, with no entry twice.
        default: The result for a key that is not there.
        oov_buckets: If it is not 0, such a key is hashed into this many buckets that follow the vocabulary, as in
            TensorFlow's `StaticVocabularyTable`. It cannot be given with `default`.
    """
    return run(_strings.lookup, keys, vocabulary, default, oov_buckets)


def adjust_contrast(image: Any, factor: Any) -> Any:
    """Moves each channel away from its mean, as `tf.image.adjust_contrast` does.

    Args:
        image: Floats, or integers of 8 or 16 bits, whose last axes are height, width and channels.
        factor: The number that multiplies each distance from the mean.
    """
    return run(images.adjust_contrast, image, factor)


def adjust_saturation(image: Any, factor: Any) -> Any:
    """Scales the saturation of RGB pixels, as `tf.image.adjust_saturation` does.

    Args:
        image: Floats, or integers of 8 or 16 bits, with 3 channels on the last axis.
        factor: The number that multiplies the saturation.
    """
    return run(images.adjust, "saturation", image, factor)


def adjust_hue(image: Any, delta: Any) -> Any:
    """Turns the hue of RGB pixels, as `tf.image.adjust_hue` does.

    Args:
        image: Floats, or integers of 8 or 16 bits, with 3 channels on the last axis.
        delta: The share of the whole circle to turn by.
    """
    return run(images.adjust, "hue", image, delta)


def warp(image: Any, matrix: Any, *, method: str = "bilinear", fill: Any = 0) -> Any:
    """Rotates, shears or shifts an image, and keeps its shape and dtype.

    Args:
        image: An array of height, width and perhaps channels.
        matrix: A 3 by 3 matrix. The result's pixel `(x, y)` comes from where `matrix @ (x, y, 1)` points.
        method: `"bilinear"` or `"nearest"`. Booleans and integers of more than 16 bits are taken for labels, and need
            `"nearest"`.
        fill: What lies outside the image, as one number or one for each channel.
    """
    return run(images.warp, image, matrix, method, fill)


def take(table: Any, indices: Any, axis: int = 0) -> Any:
    """Does what `np.take` does, also for a constant table and traced indices.

    Args:
        table: The array to take from.
        indices: The integer positions to take.
        axis: The axis that they count along.
    """
    return run(indexing.take_along, table, indices, axis)


def arange(*bounds: Any) -> Any:
    """Does what `np.arange` does, also for traced bounds.

    Args:
        *bounds: A stop, or a start, a stop and perhaps a step.
    """
    return run(making.arange, *bounds)


def full(shape: Any, value: Any, dtype: Any = None) -> Any:
    """Does what `np.full` does, also for a traced shape or value.

    Args:
        shape: The shape of the result.
        value: What to fill it with.
        dtype: The dtype of the result, which is that of `value` by default.
    """
    return run(making.full, shape, value, dtype)


def one_hot(indices: Any, depth: Any, dtype: Any = float32) -> Any:
    """Adds a last axis that has a 1 at each index and zeros elsewhere, as `tf.one_hot` does.

    Args:
        indices: Integers. One that lies outside the axis gives only zeros.
        depth: The size of the new axis.
        dtype: The dtype of the result.
    """
    return run(making.one_hot, indices, depth, dtype)
