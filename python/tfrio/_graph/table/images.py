"""Decoding, transforming and colouring images."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio._base.arguments import choice
from tfrio._base.dtypes import float32, float64, int64, string, uint8
from tfrio._graph.recording import refuse
from tfrio._graph.table import basics, draws
from tfrio._graph.table.basics import astype, implements, lift, op
from tfrio._graph.traced import Traced
from tfrio._schema import images
from tfrio._schema.decoders import ImageFeature
from tfrio.errors import InvalidArgumentError


def _seed(feature: Any) -> Traced:
    """Specs with one seed crop and flip alike, as an image and its mask must."""
    if not feature.is_random:
        return lift(0)
    return astype(draws.new_key() if feature.seed is None else draws.key_for(feature.seed), int64)


def _encoded(data: Any, function: str) -> Traced:
    if isinstance(data, str) or (x := lift(data)).dtype != string:
        refuse(f"{function} takes the bytes of a file", "parse the feature as a string")
    return x


@implements(images.decode_image)
def _decode_image(data: Any, feature: ImageFeature | None = None) -> Traced:
    x, feature = _encoded(data, "decode_image"), images.checked_feature(feature)
    dims = [*x.dims, *feature.transformed_shape(None, None, feature.channels or None)]
    return op("decode", feature.decoder(), [x, _seed(feature)], feature.dtype, dims)


@implements(images.image_shape)
def _image_shape(data: Any) -> tuple[Traced, ...]:
    if (x := _encoded(data, "image_shape")).ndim:
        refuse("image_shape takes one string", "index the array first")
    shape = op("image_shape", images.ANY_SIZE, [x], int64, [3])
    return tuple(Traced(shape[axis].node, is_weak=True) for axis in range(3))


@implements(images.transform_image)
def _transform_image(pixels: Any, *, size: Any = None, **options: Any) -> Any:
    x = lift(pixels)
    if images.is_mask(x.dtype, options):
        return images.transform_mask(x, basics.arange, {"size": size, **options})
    sides = list(size) if basics.has_traced(size) else [None, None]
    varies = [isinstance(side, Traced) for side in sides]
    stand_in = [1 if isinstance(side, Traced) else side for side in sides] if any(varies) else size
    feature = images.transforming(x.dtype, x.ndim, size=stand_in, **options)
    if not feature.is_image:
        return x
    dims = list(feature.transformed_shape(*(*x.dims, 1)[:3]))
    for axis, is_traced in enumerate(varies, feature.layout == "CHW"):
        dims[axis] = None if is_traced else dims[axis]
    inputs = [x, _seed(feature), *(basics.as_size(side) for side in sides if isinstance(side, Traced))]
    attrs = {"transform": feature.transform(feature.result_dtype), "sides": varies}
    return op("transform", attrs, inputs, feature.result_dtype, dims)


def _one_number(value: Any, name: str) -> Traced:
    if (x := basics.numeric(value, name)).ndim:
        raise InvalidArgumentError(f"{name} must be one number, not an array of the shape {x.dims}")
    return x


def _in_floats(image: Any, change: Callable[[Any], Any], saturate: bool) -> Traced:
    """As `tf.image`, which scales integers to the range from 0 to 1 and back."""
    x = basics.numeric(image, "a change of colour")
    if x.dtype.kind == "f":
        return astype(change(astype(x, float32)), x.dtype)
    if x.dtype.kind == "b" or x.dtype.itemsize > 2:
        raise InvalidArgumentError(f"an image is of floats, or of integers of 8 or 16 bits, not of {x.dtype}")
    limits = np.iinfo(x.dtype)
    scaled = change(astype(x, float32) * (1 / limits.max)) * (limits.max + 0.5)
    return astype(np.clip(scaled, limits.min, limits.max) if saturate else scaled, x.dtype)


def adjust_contrast(image: Any, factor: Any) -> Traced:
    def change(x: Any) -> Any:
        if x.ndim < 3:
            raise InvalidArgumentError(f"an image needs height, width and channels, not the shape {x.dims}")
        mean = x.mean((-3, -2), keepdims=True)
        return (x - mean) * astype(_one_number(factor, "factor"), float32) + mean

    return _in_floats(image, change, saturate=True)


def adjust(how: str, image: Any, amount: Any) -> Traced:
    def change(x: Traced) -> Traced:
        if x.dims[-1:] not in ((3,), (None,)):
            raise InvalidArgumentError(f"adjust_{how} needs 3 channels, not the shape {x.dims}")
        pixels = basics.require(x, x.shape[-1] == 3, f"adjust_{how} needs 3 channels, not {{}}", x.shape[-1])
        return basics.loop(how, float32, pixels, astype(_one_number(amount, "the amount"), float32))

    return _in_floats(image, change, saturate=False)


def warp(image: Any, matrix: Any, method: str, fill: Any, edges: str = "constant", size: Any = None) -> Any:
    x, is_nearest = basics.numeric(image, "warp"), choice("method", method, "bilinear", "nearest") == "nearest"
    if x.ndim == 2:
        return warp(x[..., None], matrix, method, fill, edges, size)[..., 0]
    if x.ndim != 3 or (numbers := basics.numeric(matrix, "warp")).ndim != 2:
        raise InvalidArgumentError("warp needs an image of 2 or 3 dimensions, and a matrix of 3 by 3")
    numbers = basics.require(
        numbers, (numbers.size_at(0) == 3) & (numbers.size_at(1) == 3), "the matrix must be 3 by 3"
    )
    if not is_nearest and x.dtype.kind != "f" and (x.dtype.kind == "b" or x.dtype.itemsize > 2):
        raise InvalidArgumentError(f'{x.dtype} is for labels, which must not be blended; pass method="nearest"')
    outside = basics.broadcast(basics.narrow(basics.numeric(fill, "fill"), x.dtype), [x.size_at(2)])
    own = x.dtype if is_nearest or x.dtype == uint8 else float32
    sides = map(lift, size or (x.size_at(0), x.size_at(1)))
    inputs = [astype(x, own), astype(numbers, float64), astype(outside, own), *sides]
    warped: Any = op(
        "warp",
        {"nearest": is_nearest, "edges": edges},
        inputs,
        own,
        [*(map(basics.known, size) if size else x.dims[:2]), x.dims[2]],
    )
    return astype(np.rint(warped) if own != x.dtype and x.dtype.kind != "f" else warped, x.dtype)
