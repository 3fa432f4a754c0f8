"""Cropping, padding, flipping and turning images."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from tfrio._base.arguments import integer
from tfrio.compat._basic_ops import shaping
from tfrio.compat._core import batching, dtypes, shapes
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.op_def import Call
from tfrio.compat._core.tensor import EagerTensor, Tensor, convert, integers, known_entries, static
from tfrio.compat._ops.random import Stateless, random_op


def as_image(value: Any) -> Tensor:
    """One image or a batch of them. As in TensorFlow, an unknown rank is taken to be 3."""
    image = convert(value)
    if image.dims is None:
        return shaping.ensure_shape(image, [None] * 3)
    if len(image.dims) not in (3, 4):
        raise ValueError(f"'image' (shape {image.shape}) must have either 3 or 4 dimensions.")
    return image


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


@op(batching.trailing_axes)
def _rot90(image: Array, turns: Array) -> Any:
    return np.rot90(image, int(turns), (-3, -2))


@export("image.rot90")
def rot90(image: Any, k: Any = 1, name: Any = None) -> Tensor:
    image, turns = as_image(image), integers(k, "rot90")
    *outer, height, width, channels = image.shape.as_list()
    if isinstance(turns, EagerTensor):
        sizes = (width, height) if int(turns) % 2 else (height, width)
    else:
        sizes = (height, width) if height == width else (None, None)
    return _rot90([image, turns], image.dtype, (*outer, *sizes, channels))


@random_op(batching.trailing_axes)
def _random_flip(rng: np.random.Generator, images: Array, *, axis: int) -> Any:
    flipped = rng.random(images.shape[:-3]) < 0.5
    if images.ndim == 3:
        return np.flip(images, axis) if flipped else images
    result = images.copy()
    result[flipped] = np.flip(images[flipped], axis)
    return result


def _flipping(direction: str, axis: int) -> None:
    def function(image: Any, seed: Any = None) -> Tensor:
        image = as_image(image)
        return _random_flip(seed, [image], image.dtype, image.dims, axis=axis)

    export(f"image.random_flip_{direction}")(function)
    export(f"image.stateless_random_flip_{direction}")(lambda image, seed: function(image, Stateless(seed)))


_flipping("left_right", -2)
_flipping("up_down", -3)


@op(batching.trailing_axes)
def _crop_image(image: Array, *box: Array) -> Any:
    top, left, height, width = map(int, box)
    if min(top, left, height - 1, width - 1) < 0 or top + height > image.shape[-3] or left + width > image.shape[-2]:
        raise ValueError(f"a {height} x {width} box at ({top}, {left}) does not fit an image of shape {image.shape}")
    return image[..., top : top + height, left : left + width, :]


@export("image.crop_to_bounding_box")
def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    image = as_image(image)
    box = (integers(n, "crop_to_bounding_box") for n in (offset_height, offset_width, target_height, target_width))
    return _crop_image([image, *box], image.dtype, _sized(image, target_height, target_width))


@op(batching.trailing_axes)
def _pad_image(image: Array, *box: Array) -> Any:
    top, left, height, width = map(int, box)
    result = np.zeros((*image.shape[:-3], height, width, image.shape[-1]), image.dtype)
    _crop_image.kernel(result, top, left, *image.shape[-3:-1])[...] = image
    return result


@export("image.pad_to_bounding_box")
def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    image = as_image(image)
    box = (integers(n, "pad_to_bounding_box") for n in (offset_height, offset_width, target_height, target_width))
    return _pad_image([image, *box], image.dtype, _sized(image, target_height, target_width))


@op(batching.trailing_axes)
def _crop_or_pad(image: Array, height: Array, width: Array) -> Any:
    old, new = np.array(image.shape[-3:-1]), np.array([height, width])
    cropped = _crop_image.kernel(image, *np.maximum((old - new) // 2, 0), *np.minimum(old, new))
    return cropped if (new <= old).all() else _pad_image.kernel(cropped, *np.maximum((new - old) // 2, 0), *new)


@export("image.resize_with_crop_or_pad", v1="image.resize_image_with_crop_or_pad")
def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    image, sizes = as_image(image), (integers(n, "resize_with_crop_or_pad") for n in (target_height, target_width))
    return _crop_or_pad([image, *sizes], image.dtype, _sized(image, target_height, target_width))


def _margin(size: int, fraction: float) -> int:
    if not 0 < fraction <= 1:
        raise ValueError("central_fraction must be within (0, 1]")
    return int((size - size * fraction) / 2)


@op(batching.trailing_axes)
def _central_crop(image: Array, fraction: Array) -> Any:
    height, width = image.shape[-3:-1]
    top, left = _margin(height, float(fraction)), _margin(width, float(fraction))
    return image[..., top : height - top, left : width - left, :]


@export("image.central_crop")
def central_crop(image: Any, central_fraction: Any) -> Tensor:
    image = as_image(image)
    fraction = central_fraction if isinstance(central_fraction, Tensor) else convert(central_fraction, dtypes.float64)
    *outer, height, width, channels = image.shape.as_list()
    known = isinstance(fraction, EagerTensor)
    sizes = (size - 2 * _margin(size, float(fraction)) if known and size else None for size in (height, width))
    return _central_crop([image, fraction], image.dtype, (*outer, *sizes, channels))


@op(batching.trailing_axes)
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


@batching.first_only
def _crop_each(call: Call, x: Array, size: Array) -> Any:
    return call.run(x, size, batch_rank=1)


@random_op(_crop_each)
def _random_crop(rng: np.random.Generator, x: Array, size: Array, *, batch_rank: int = 0) -> Any:
    outer, shape = x.shape[:batch_rank], x.shape[batch_rank:]
    if size.shape != (len(shape),) or (size > shape).any():
        raise ValueError(f"need value.shape >= size, got {list(shape)} and {size.tolist()}")
    starts = rng.integers(shape - size + 1, size=(*outer, len(shape)))
    windows = np.lib.stride_tricks.sliding_window_view(x, size.tolist(), tuple(range(batch_rank, x.ndim)))
    return windows[(*np.indices(outer), *starts.T)]


@export("image.random_crop", v1="random_crop")
def random_crop(value: Any, size: Any, seed: Any = None, name: Any = None) -> Tensor:
    x, size = convert(value), integers(size, "random_crop")
    return _random_crop(seed, [x, size], x.dtype, known_entries(size))


@export("image.stateless_random_crop")
def stateless_random_crop(value: Any, size: Any, seed: Any, name: Any = None) -> Tensor:
    return random_crop(value, size, Stateless(seed))


def _propose_crop(
    rng: np.random.Generator, height: int, width: int, ratios: Any, areas: Any
) -> tuple[int, int, int, int] | None:
    """A height uniform among those that give an allowed area at a random aspect ratio, at a random place."""
    ratio = rng.uniform(*ratios)
    least, most = (fraction * height * width for fraction in areas)
    tallest = round(math.sqrt(most / ratio))
    if round(tallest * ratio) > width:
        tallest = int((width + 0.5 - 1e-7) / ratio)
    tallest = min(tallest, height)
    rows = int(rng.integers(min(round(math.sqrt(least / ratio)), tallest), tallest + 1))
    rows += rows * round(rows * ratio) < least
    rows -= rows * round(rows * ratio) > most
    columns = round(rows * ratio)
    if not (least <= rows * columns <= most and 0 < rows <= height and 0 < columns <= width):
        return None
    return int(rng.integers(max(height - rows, 1))), int(rng.integers(max(width - columns, 1))), rows, columns


@random_op()
def _sample_distorted_bounding_box(
    rng: np.random.Generator,
    size: Array,
    boxes: Array,
    cover: Array,
    *,
    ratios: Any,
    areas: Any,
    attempts: int,
    whole: bool,
) -> Any:
    height, width, _ = size.tolist()
    if ((boxes < 0) | (boxes > 1)).any():
        raise ValueError("all bounding box coordinates must be in [0.0, 1.0]")
    if not boxes.size and not whole:
        raise ValueError("no bounding boxes provided: pass use_image_if_no_bounding_boxes=True to use the whole image")
    scale = np.array([height, width] * 2, np.float32)
    corners = ((boxes.reshape(-1, 4) if boxes.size else np.array([[0, 0, 1, 1]])) * scale).astype(int)
    objects = [(y0, x0, y1, x1) for y0, x0, y1, x1 in corners.tolist() if y1 > y0 and x1 > x0]

    def covers(top: int, left: int, rows: int, columns: int) -> bool:
        return any(
            max(min(y1, top + rows) - max(y0, top), 0) * max(min(x1, left + columns) - max(x0, left), 0)
            >= float(cover) * (y1 - y0) * (x1 - x0)
            for y0, x0, y1, x1 in objects
        )

    proposals = (_propose_crop(rng, height, width, ratios, areas) for _ in range(attempts))
    top, left, rows, columns = next((crop for crop in proposals if crop and covers(*crop)), (0, 0, height, width))
    box = np.array([[[top, left, top + rows, left + columns]]], np.float32) / scale
    return [np.array([top, left, 0]), np.array([rows, columns, -1]), box]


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
