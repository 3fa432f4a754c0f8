"""Cropping, padding, flipping and turning images."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfrio._base.arguments import integer
from tfrio._graph.table import calls
from tfrio._graph.table.basics import lift
from tfrio.compat._basic_ops import shaping
from tfrio.compat._core import arrays, dtypes, shapes
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import EagerTensor, Tensor, convert, integers, known_entries, static
from tfrio.compat._ops.random import RandomOp, Stateless


def as_image(value: Any) -> Tensor:
    """One image or a batch of them. As in TensorFlow, an unknown rank is taken to be 3."""
    image = convert(value)
    if image.dims is None:
        return shaping.ensure_shape(image, [None] * 3)
    if len(image.dims) not in (3, 4):
        raise ValueError(f"'image' (shape {image.shape}) must have either 3 or 4 dimensions.")
    if 0 in image.dims[-3:]:
        raise ValueError(f"an image needs rows, columns and channels, but the shape is {image.shape}")
    return image


def for_images(function: Callable[..., Any], lists: Sequence[Any], shared: Sequence[Any] = ()) -> Any:
    """Records `function` for one image, or for each of a batch with its item of any other list."""
    images, *others = map(lift, lists)
    if images.ndim == 3:
        return function(images, *others, *shared)
    if images.dims[0] == 1:
        return function(*(arrays.item(each, 0) for each in (images, *others)), *shared)[None]
    varying = [value for value in shared if arrays.is_traced(value)]

    def one(values: list[Any]) -> list[Any]:
        inner = iter(values[len(lists) :])
        return [function(*values[: len(lists)], *(next(inner) if arrays.is_traced(own) else own for own in shared))]

    return calls.each(one, [images, *others], varying)[0]


def _sized(image: Tensor, height: Any, width: Any) -> shapes.Dims:
    sizes = (known_entries(convert(size)) or (None,) for size in (height, width))
    return shapes.join(shapes.part(image.dims, 0, -3), *sizes, shapes.part(image.dims, -1))


@export("image.flip_left_right")
def flip_left_right(image: Any) -> Tensor:
    return shaping.reverse(as_image(image), [-2])


@export("image.flip_up_down")
def flip_up_down(image: Any) -> Tensor:
    return shaping.reverse(as_image(image), [-3])


@export("image.transpose", v1="image.transpose_image")
def transpose(image: Any, name: Any = None) -> Tensor:
    image = as_image(image)
    return shaping.transpose(image, [1, 0, 2] if image.ndim == 3 else [0, 2, 1, 3])


@op()
def _rot90(image: Array, turns: Array) -> Any:
    return np.rot90(image, arrays.number(turns), (-3, -2))


@export("image.rot90")
def rot90(image: Any, k: Any = 1, name: Any = None) -> Tensor:
    image, turns = as_image(image), integers(k, "rot90")
    *outer, height, width, channels = image.shape.as_list()
    if isinstance(turns, EagerTensor):
        sizes = (width, height) if int(turns) % 2 else (height, width)
    else:
        sizes = (height, width) if height == width else (None, None)
    return _rot90([image, turns], image.dtype, (*outer, *sizes, channels))


@RandomOp
def _random_flip(rng: Any, images: Any, *, axis: int) -> Any:
    flips = rng.random(images.shape[:-3]) < 0.5
    if images.ndim > 3:
        return np.where(flips[:, None, None, None], np.flip(images, axis), images)
    return calls.branch(flips, lambda: [np.flip(images, axis)], lambda: [images])[0]


def _flipping(direction: str, axis: int) -> None:
    def function(image: Any, seed: Any = None) -> Tensor:
        image = as_image(image)
        return _random_flip(seed, [image], image.dtype, image.dims, axis=axis)

    export(f"image.random_flip_{direction}")(function)
    export(f"image.stateless_random_flip_{direction}")(lambda image, seed: function(image, Stateless(seed)))


_flipping("left_right", -2)
_flipping("up_down", -3)


@op()
def _crop_image(image: Array, *box: Array) -> Any:
    (top, left, height, width), (rows, columns, depth) = _numbers(box), arrays.shape_of(image)[-3:]
    top = arrays.require(top, depth > 0, "the image has no channels")
    fits = (top >= 0) & (left >= 0) & (height > 0) & (width > 0) & (top + height <= rows) & (left + width <= columns)
    reason = "a {} x {} box at ({}, {}) does not fit an image of {} x {}"
    top = arrays.require(top, fits, reason, height, width, top, left, rows, columns)
    return arrays.window(arrays.window(image, -3, top, height), -2, left, width)


def _numbers(values: Sequence[Any]) -> list[Any]:
    return [value if isinstance(value, int) else arrays.number(value) for value in values]


@export("image.crop_to_bounding_box")
def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    image = as_image(image)
    box = (integers(n, "crop_to_bounding_box") for n in (offset_height, offset_width, target_height, target_width))
    return _crop_image([image, *box], image.dtype, _sized(image, target_height, target_width))


@op()
def _pad_image(image: Array, *box: Array) -> Any:
    (top, left, height, width), (rows, columns, depth) = _numbers(box), arrays.shape_of(image)[-3:]
    top = arrays.require(top, rows * columns * depth > 0, "the image is empty")
    bottom, right = height - rows - top, width - columns - left
    reason = "an image of {} x {} does not fit at ({}, {}) in a box of {} x {}"
    fits = (top >= 0) & (left >= 0) & (bottom >= 0) & (right >= 0)
    bottom = arrays.require(bottom, fits, reason, rows, columns, top, left, height, width)
    return np.pad(image, [*[(0, 0)] * (image.ndim - 3), (top, bottom), (left, right), (0, 0)])


@export("image.pad_to_bounding_box")
def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    image = as_image(image)
    box = (integers(n, "pad_to_bounding_box") for n in (offset_height, offset_width, target_height, target_width))
    return _pad_image([image, *box], image.dtype, _sized(image, target_height, target_width))


@op()
def _crop_or_pad(image: Array, height: Array, width: Array) -> Any:
    pairs = list(zip(arrays.shape_of(image)[-3:-1], new := _numbers([height, width]), strict=True))
    starts, margins = ([np.maximum(sign * (old - own), 0) // 2 for old, own in pairs] for sign in (1, -1))
    cropped = _crop_image.kernel(image, *starts, *(np.minimum(*pair) for pair in pairs))
    is_large = arrays.every(old >= own for old, own in pairs)
    return calls.branch(is_large, lambda: [cropped], lambda: [_pad_image.kernel(cropped, *margins, *new)])[0]


@export("image.resize_with_crop_or_pad", v1="image.resize_image_with_crop_or_pad")
def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    image, sizes = as_image(image), (integers(n, "resize_with_crop_or_pad") for n in (target_height, target_width))
    return _crop_or_pad([image, *sizes], image.dtype, _sized(image, target_height, target_width))


def _margin(size: Any, fraction: Any) -> Any:
    fraction = arrays.require(fraction, (fraction > 0) & (fraction <= 1), "central_fraction must be within (0, 1]")
    return arrays.number(np.trunc((size - size * fraction) / 2).astype(np.int64))


@op()
def _central_crop(image: Array, fraction: Array) -> Any:
    for axis, size in zip((-3, -2), arrays.shape_of(image)[-3:-1], strict=True):
        margin = _margin(size, fraction.astype(np.float64))
        image = arrays.window(image, axis, margin, size - 2 * margin)
    return image


@export("image.central_crop")
def central_crop(image: Any, central_fraction: Any) -> Tensor:
    image = as_image(image)
    fraction = central_fraction if isinstance(central_fraction, Tensor) else convert(central_fraction, dtypes.float64)
    *outer, height, width, channels = image.shape.as_list()
    known = isinstance(fraction, EagerTensor)
    sizes = (size - 2 * _margin(size, float(fraction)) if known and size else None for size in (height, width))
    return _central_crop([image, fraction], image.dtype, (*outer, *sizes, channels))


@op()
def _extract_patches(images: Array, *, sizes: Any, strides: Any, rates: Any, same: bool) -> Any:
    for axis, size, stride, rate in zip((-3, -2), sizes, strides, rates, strict=True):
        span, length = (size - 1) * rate + 1, images.shape[axis]
        gap = max((length - 1) // stride * stride + span - length, 0) if same else 0
        images = np.pad(
            images, [(gap // 2, gap - gap // 2) if each == axis else (0, 0) for each in range(-images.ndim, 0)]
        )
    spans = [(size - 1) * rate + 1 for size, rate in zip(sizes, rates, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(images, spans, (-3, -2))
    patches = np.moveaxis(windows[..., :: strides[0], :: strides[1], :, :: rates[0], :: rates[1]], -3, -1)
    return patches.reshape((*patches.shape[:-3], -1))


@export("image.extract_patches", v1="extract_image_patches image.extract_image_patches", ksizes="sizes")
def extract_patches(images: Any, sizes: Any, strides: Any, rates: Any, padding: str, name: Any = None) -> Tensor:
    if padding not in ("SAME", "VALID"):
        raise ValueError(f"Argument `padding` must be SAME or VALID, not {padding!r}")
    images, same = convert(images), padding == "SAME"
    count, *sides, channels = images.shape.with_rank(4)
    if any(static(argument)[::3] != (1, 1) for argument in (sizes, strides, rates)):
        raise ValueError("`sizes`, `strides` and `rates` must each be [1, rows, columns, 1]")
    sizes, strides, rates = (static(argument)[1:3] for argument in (sizes, strides, rates))
    grid = [
        side and len(range(0, side if same else side - (size - 1) * rate, stride))
        for side, size, stride, rate in zip(sides, sizes, strides, rates, strict=True)
    ]
    dims = (count, *grid, shapes.size_of((*sizes, channels)))
    return _extract_patches([images], images.dtype, dims, sizes=sizes, strides=strides, rates=rates, same=same)


@RandomOp
def _random_crop(rng: Any, x: Any, size: Any) -> Any:
    shape, sizes = arrays.shape_of(x), arrays.numbers(size)
    if len(sizes) != len(shape):
        raise ValueError(f"need a size for each of {len(shape)} axes, got {len(sizes)}")
    for axis, (own, wanted) in enumerate(zip(shape, sizes, strict=True)):
        spare = arrays.require(own - wanted, own >= wanted, "need value.shape >= size, got {} and {}", shape, sizes)
        start = rng.integers(spare + 1)  # Every axis draws, so that a mask of other channels is cropped alike.
        x = x if type(spare) is int and not spare else arrays.window(x, axis, start, wanted)
    return x


@export("image.random_crop", v1="random_crop")
def random_crop(value: Any, size: Any, seed: Any = None, name: Any = None) -> Tensor:
    x, size = convert(value), integers(size, "random_crop")
    return _random_crop(seed, [x, size], x.dtype, known_entries(size))


@export("image.stateless_random_crop")
def stateless_random_crop(value: Any, size: Any, seed: Any, name: Any = None) -> Tensor:
    return random_crop(value, size, Stateless(seed))


def _proposed_crops(rng: Any, height: Any, width: Any, ratios: Any, areas: Any, count: int) -> tuple[list[Any], Any]:
    """Heights uniform among those that give an allowed area at a random aspect ratio, and which of the crops fit."""
    ratio = ratios[0] + (ratios[1] - ratios[0]) * rng.random(count)
    least, most = (fraction * height * width for fraction in areas)
    tallest = np.rint(np.sqrt(most / ratio))
    tallest = np.where(np.rint(tallest * ratio) > width, np.floor((width + 0.5 - 1e-7) / ratio), tallest)
    tallest = np.minimum(tallest, height)
    shortest = np.minimum(np.rint(np.sqrt(least / ratio)), tallest)
    rows = shortest + np.floor(rng.random(count) * (tallest - shortest + 1))
    rows = rows + (rows * np.rint(rows * ratio) < least)
    rows = rows - (rows * np.rint(rows * ratio) > most)
    columns = np.rint(rows * ratio)
    area = rows * columns
    top, left = (np.floor(rng.random(count) * np.maximum(spare, 1)) for spare in (height - rows, width - columns))
    fits = (area >= least) & (area <= most) & (rows > 0) & (rows <= height) & (columns > 0) & (columns <= width)
    return [top, left, rows, columns], fits


@RandomOp
def _sample_distorted_bounding_box(
    rng: Any, size: Any, boxes: Any, cover: Any, *, ratios: Any, areas: Any, attempts: int, whole: bool
) -> Any:
    height, width, _ = size.astype(np.float64)
    boxes = arrays.require(boxes, (boxes >= 0) & (boxes <= 1), "all bounding box coordinates must be in [0.0, 1.0]")
    reason = "no bounding boxes provided: pass use_image_if_no_bounding_boxes=True to use the whole image"
    boxes = arrays.require(boxes, whole or boxes.size > 0, reason).reshape(-1, 4)
    (boxes,) = calls.branch(boxes.size > 0, lambda: [boxes], lambda: [np.array([[0, 0, 1, 1]], np.float32)])
    scale = np.stack([height, width] * 2).astype(np.float32)
    y0, x0, y1, x1 = np.floor(boxes * scale).astype(np.float64).T[..., None]
    crops, fits = _proposed_crops(rng, height, width, ratios, areas, attempts)
    top, left, rows, columns = crops
    high, wide = np.minimum(y1, top + rows) - np.maximum(y0, top), np.minimum(x1, left + columns) - np.maximum(x0, left)
    covers = (np.maximum(high, 0) * np.maximum(wide, 0) >= cover * (y1 - y0) * (x1 - x0)) & (y1 > y0) & (x1 > x0)
    good = fits & covers.any(0)
    first = good.argmax()
    top, left, rows, columns = (
        np.where(good[first], own[first], otherwise)
        for own, otherwise in zip(crops, (0, 0, height, width), strict=True)
    )
    box = np.stack([top, left, top + rows, left + columns]).astype(np.float32) / scale
    begin, sizes = ([n.astype(size.dtype) for n in pair] for pair in ((top, left), (rows, columns)))
    return np.stack([*begin, size.dtype.type(0)]), np.stack([*sizes, size.dtype.type(-1)]), box[None, None]


class SampleDistortedBoundingBox(NamedTuple):
    begin: Tensor
    size: Tensor
    bboxes: Tensor


@export("image.sample_distorted_bounding_box")
def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: Any = 0,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: Any = None,
) -> SampleDistortedBoundingBox:
    size = integers(image_size, "sample_distorted_bounding_box")
    results = _sample_distorted_bounding_box.multiple(
        seed or None,
        [size, convert(bounding_boxes, dtypes.float32), convert(min_object_covered, dtypes.float32)],
        [(size.dtype, (3,)), (size.dtype, (3,)), (dtypes.float32, (1, 1, 4))],
        ratios=static(aspect_ratio_range) or (0.75, 1.33),
        areas=static(area_range) or (0.05, 1.0),
        attempts=100 if max_attempts is None else integer("max_attempts", max_attempts, 1),
        whole=bool(use_image_if_no_bounding_boxes),
    )
    return SampleDistortedBoundingBox(*results)


@export(v1="image.sample_distorted_bounding_box")
def sample_distorted_bounding_box_v1(
    image_size: Any,
    bounding_boxes: Any,
    seed: Any = None,
    seed2: Any = None,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: Any = None,
) -> SampleDistortedBoundingBox:
    limits = min_object_covered, aspect_ratio_range, area_range, max_attempts
    return sample_distorted_bounding_box(
        image_size, bounding_boxes, (seed or 0) + (seed2 or 0) * 2**31, *limits, use_image_if_no_bounding_boxes
    )


@export("image.stateless_sample_distorted_bounding_box")
def stateless_sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: Any,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: Any = None,
) -> SampleDistortedBoundingBox:
    limits = min_object_covered, aspect_ratio_range, area_range, max_attempts
    return sample_distorted_bounding_box(
        image_size, bounding_boxes, Stateless(seed), *limits, use_image_if_no_bounding_boxes
    )
