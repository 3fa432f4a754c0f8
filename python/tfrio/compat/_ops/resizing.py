"""`tf.image.resize` in each method, with TF2's half-pixel centres and TF1's corners."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

import tfrio
from tfrio.compat._basic_ops import elementwise, shaping
from tfrio.compat._core import batching, context, dtypes, shapes, validation
from tfrio.compat._core.dtypes import REAL, Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export, refuse
from tfrio.compat._core.tensor import Tensor, checked, convert, known_entries
from tfrio.compat._ops import image_geometry

#: Where an output pixel lies in the input: TF2's way, TF1's, and TF1's with `align_corners`.
HALF_PIXEL, LEGACY, CORNERS = "half_pixel", "legacy", "corners"

#: The core's name for each.
BILINEAR_METHODS = {HALF_PIXEL: "bilinear", LEGACY: "bilinear_legacy", CORNERS: "bilinear_align_corners"}

_F = np.float32


@export("image.ResizeMethod")
class ResizeMethod:
    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


@export(v1="image.ResizeMethod")
class ResizeMethodV1:
    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = range(4)


_V1_METHODS = {0: "bilinear", 1: "nearest", 2: "bicubic", 3: "area"}


def _cubic(x: Array, a: float) -> Any:
    return np.where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a)


def _mitchell(x: Array) -> Any:
    return np.where(x < 1, (7 / 6 * x - 2) * x * x + 8 / 9, ((-7 / 18 * x + 2) * x - 10 / 3) * x + 16 / 9)


#: The radius and shape of each filter that can be widened to antialias.
_FILTERS: dict[str, tuple[float, Callable[[Array], Any]]] = {
    "bicubic": (2, lambda x: _cubic(x, -0.5)),
    "lanczos3": (3, lambda x: np.sinc(x) * np.sinc(x / 3)),
    "lanczos5": (5, lambda x: np.sinc(x) * np.sinc(x / 5)),
    "gaussian": (1.5, lambda x: np.exp(-2 * x * x)),
    "mitchellcubic": (2, _mitchell),
}


def _scale(size: int, new: int, grid: str) -> np.float32:
    return _F(size - 1) / _F(new - 1) if grid == CORNERS and new > 1 else _F(size) / _F(new)


def _sources(size: int, new: int, grid: str) -> Array:
    """The input position of each output pixel, in float32 as TensorFlow computes it."""
    steps, scale = np.arange(new, dtype=_F), _scale(size, new, grid)
    return (steps + _F(0.5)) * scale - _F(0.5) if grid == HALF_PIXEL else steps * scale


def _nearest(size: int, new: int, grid: str) -> Array:
    steps, scale = np.arange(new, dtype=_F), _scale(size, new, grid)
    positions = (steps + _F(0.5)) * scale if grid == HALF_PIXEL else steps * scale + _F(0.5 * (grid == CORNERS))
    return np.minimum(positions.astype(np.intp), size - 1)


def _in_core(images: Array, size: tuple[int, int], method: str, antialias: bool) -> Array:
    """Has the core resize each image: planned or not, a resize then gives the same pixels."""
    if images.ndim > 3:
        return np.reshape(
            [_in_core(each, size, method, antialias) for each in images], (*images.shape[:-3], *size, images.shape[-1])
        )
    pixels = images if images.dtype == np.uint8 else images.astype(_F, copy=False)
    return tfrio.transform_image(pixels, size=size, output_dtype=_F, method=method, antialias=antialias)


@lru_cache(maxsize=256)
def _taps(size: int, new: int, method: str, grid: str, antialias: bool) -> tuple[Array, Array]:
    """The input pixels that make up each output pixel, and their weights."""
    scale = _scale(size, new, grid)
    if method == "area":
        starts, ends = np.arange(new, dtype=_F)[:, None] * scale, np.arange(1, new + 1, dtype=_F)[:, None] * scale
        taps = np.floor(starts) + np.arange(np.ceil(scale) + 1)
        weights = np.maximum(np.minimum(taps + 1, ends) - np.maximum(taps, starts), 0)
    elif method == "bicubic" and not antialias:
        positions = _sources(size, new, grid)[:, None]
        taps = np.floor(positions) + np.arange(-1, 3)
        # TensorFlow looks the weights up in a table of 1024 steps.
        distances = np.abs(np.rint((positions - np.floor(positions)) * 1024) / 1024 - np.arange(-1, 3))
        weights = (
            _cubic(distances, -0.5) * ((taps >= 0) & (taps < size)) if grid == HALF_PIXEL else _cubic(distances, -0.75)
        )
    else:
        (radius, shape), width = _FILTERS[method], max(float(scale), 1) if antialias else 1
        centres = (np.arange(new, dtype=_F)[:, None] + _F(0.5)) * (_F(1) / (_F(new) / _F(size)))
        taps = np.ceil(centres - radius * width - 0.5) + np.arange(2 * np.ceil(radius * width) + 1)
        distances = np.abs(taps + 0.5 - centres) / width
        weights = shape(distances) * ((distances < radius) & (taps >= 0) & (taps < size))
    return np.clip(taps, 0, size - 1).astype(np.intp), (weights / weights.sum(1, keepdims=True)).astype(_F)


def _filter(x: Array, axis: int, taps: Array, weights: Array) -> Any:
    spread = (slice(None), *[None] * (-axis - 1))
    return sum(np.take(x, at, axis) * weight[spread] for at, weight in zip(taps.T, weights.T, strict=True))


@op(batching.trailing_axes, costly=True)
def _resize(images: Array, size: Array, *, method: str, grid: str, antialias: bool) -> Any:
    height, width = size.tolist()
    if images.ndim < 3 or min(height, width, *images.shape[-3:]) <= 0:
        raise ValueError(f"cannot resize images of shape {list(images.shape)} to {size.tolist()}")
    if method == "bilinear":
        return _in_core(images, (height, width), BILINEAR_METHODS[grid], antialias)
    if method in ("area", "bicubic") and grid == HALF_PIXEL and not antialias:
        return _in_core(images, (height, width), method, False)
    for axis, new in ((-3, height), (-2, width)):
        if method == "nearest":
            images = np.take(images, _nearest(images.shape[axis], new, grid), axis)
        else:
            images = _filter(
                images.astype(_F, copy=False), axis, *_taps(images.shape[axis], new, method, grid, antialias)
            )
    return images


def _fitted(images: Tensor, size: Any) -> Any:
    """The largest size within `size` that keeps the aspect ratio."""
    old = elementwise.cast(shaping.shape(images)[-3:-1], dtypes.float32)
    factors = elementwise.cast(size, dtypes.float32) / old
    return elementwise.cast(elementwise.round_(elementwise.minimum(factors[0], factors[1]) * old), dtypes.int32)


def _resized(
    images: Any, size: Any, method: Any, grid: str, antialias: bool = False, keep_ratio: bool = False
) -> Tensor:
    images = checked(images, REAL, "image.resize")
    if images.dims is None:
        raise ValueError("'images' contains no shape.")
    if len(images.dims) not in (3, 4):
        raise ValueError("'images' must have either 3 or 4 dimensions.")
    if method not in (*_FILTERS, *_V1_METHODS.values()):
        raise ValueError(f"Resize method is not implemented: {method}")
    size = convert(size)
    if not size.dtype.is_integer or not shapes.compatible(size.dims, (2,)):
        raise ValueError("'size' must be a 1-D int32 Tensor of 2 elements: new_height, new_width")
    if keep_ratio:
        size = _fitted(images, size)
    dims = shapes.join(images.dims[:-3], known_entries(size) or (None, None), images.dims[-1:])
    dtype = images.dtype if method == "nearest" else dtypes.float32
    return _resize([images, size], dtype, dims, method=method, grid=grid, antialias=antialias)


@export("image.resize")
def resize(
    images: Any,
    size: Any,
    method: Any = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: Any = None,
) -> Tensor:
    return _resized(images, size, method, HALF_PIXEL, antialias, preserve_aspect_ratio)


@export(v1="image.resize image.resize_images")
def resize_images(
    images: Any,
    size: Any,
    method: Any = ResizeMethodV1.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: Any = None,
) -> Tensor:
    images, method = convert(images), _V1_METHODS.get(method, method)
    if method not in _V1_METHODS.values():
        raise ValueError(f"Resize method is not implemented: {method}")
    result = _resized(images, size, method, CORNERS if align_corners else LEGACY, keep_ratio=preserve_aspect_ratio)
    # When the size is known not to change, TF1 returns the input, dtype and all. A function that runs for each element
    # knows sizes that a traced one would not, and its dtypes must not depend on them.
    unchanged = shapes.is_static(shapes.part(images.dims, -3, -1)) and images.dims == result.dims
    return images if unchanged and (context.building() or context.thread.frame is None) else result


def _v1_method(method: str) -> Callable[..., Tensor]:
    def function(
        images: Any, size: Any, align_corners: bool = False, name: Any = None, half_pixel_centers: bool = False
    ) -> Tensor:
        refuse("image.resize_* with align_corners", half_pixel_centers=align_corners and half_pixel_centers)
        return _resized(
            images, size, method, CORNERS if align_corners else HALF_PIXEL if half_pixel_centers else LEGACY
        )

    return function


export(v1="image.resize_bilinear")(_v1_method("bilinear"))
export(v1="image.resize_nearest_neighbor")(_v1_method("nearest"))
export(v1="image.resize_bicubic")(_v1_method("bicubic"))
export(v1="image.resize_area")(_v1_method("area"))


def _fit_and_pad(image: Any, height: Any, width: Any, resize_to: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    image = convert(image)
    old, target = (elementwise.cast(size, dtypes.float32) for size in (shaping.shape(image)[-3:-1], [height, width]))
    exact = old / elementwise.maximum(*(old / target))
    margins = elementwise.maximum(elementwise.cast((target - exact) // 2, dtypes.int32), 0)
    resized = resize_to(image, elementwise.cast(exact, dtypes.int32))
    return image_geometry.pad_to_bounding_box(resized, margins[0], margins[1], height, width)


@export("image.resize_with_pad")
def resize_with_pad(
    image: Any, target_height: Any, target_width: Any, method: Any = ResizeMethod.BILINEAR, antialias: bool = False
) -> Tensor:
    return _fit_and_pad(
        image, target_height, target_width, lambda x, size: resize(x, size, method, antialias=antialias)
    )


@export(v1="image.resize_image_with_pad")
def resize_image_with_pad(
    image: Any,
    target_height: Any,
    target_width: Any,
    method: Any = ResizeMethodV1.BILINEAR,
    align_corners: bool = False,
) -> Tensor:
    return _fit_and_pad(
        image, target_height, target_width, lambda x, size: resize_images(x, size, method, align_corners)
    )


def _sample_along(image: Array, axis: int, low: Any, high: Any, count: int, nearest: bool) -> tuple[Array, Array]:
    last = _F(image.shape[axis] - 1)
    steps = np.arange(count, dtype=_F) * ((high - low) * last / _F(max(count - 1, 1)))
    positions = low * last + steps if count > 1 else np.array([_F(0.5) * (low + high) * last])
    inside = (positions >= 0) & (positions <= last)
    positions = np.clip(np.floor(positions + _F(0.5)) if nearest else positions, 0, last)
    first, second = (np.take(image, edge(positions).astype(np.intp), axis).astype(_F) for edge in (np.floor, np.ceil))
    return first + (second - first) * (positions % 1)[(slice(None), *[None] * (2 - axis))], inside


@op(costly=True)
def _crop_and_resize(images: Array, boxes: Array, sources: Array, size: Array, *, nearest: bool, outside: float) -> Any:
    validation.in_range("the box index", sources, len(images))
    crops = np.empty((len(boxes), *size, images.shape[3]), _F)
    for crop, (top, left, bottom, right), source in zip(crops, boxes, sources, strict=True):
        rows, rows_inside = _sample_along(images[source], 0, top, bottom, size[0], nearest)
        crop[...], columns_inside = _sample_along(rows, 1, left, right, size[1], nearest)
        crop[~(rows_inside[:, None] & columns_inside)] = outside
    return crops


@export("image.crop_and_resize", box_ind="box_indices")
def crop_and_resize(
    image: Any,
    boxes: Any,
    box_indices: Any,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: Any = None,
) -> Tensor:
    refuse("image.crop_and_resize", method=None if method in ("bilinear", "nearest") else method)
    images, boxes, size = checked(image, REAL, "crop_and_resize"), convert(boxes, dtypes.float32), convert(crop_size)
    sources = convert(box_indices, dtypes.int32)
    dims = shapes.join((boxes.shape[0],), known_entries(size), (images.shape[-1],))
    attrs = {"nearest": method == "nearest", "outside": extrapolation_value}
    return _crop_and_resize([images, boxes, sources, size], dtypes.float32, dims, **attrs)
