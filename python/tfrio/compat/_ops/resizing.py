"""`tf.image.resize` in each method, with TF2's half-pixel centres and TF1's corners."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import tfrio
from tfrio._graph.eager import run
from tfrio._graph.table import basics, calls
from tfrio._graph.traced import Traced
from tfrio.compat._basic_ops import elementwise, shaping
from tfrio.compat._core import arrays, context, dtypes, shapes, validation
from tfrio.compat._core.dtypes import REAL, Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export, refuse
from tfrio.compat._core.tensor import Tensor, checked, convert, known_entries
from tfrio.compat._ops import image_geometry

#: Where an output pixel lies in the input: TF2's way, TF1's, and TF1's with `align_corners`. Each ends a method's name.
HALF_PIXEL, LEGACY, CORNERS = "", "_legacy", "_align_corners"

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


_FILTERS = ("bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic")


def _unscaled(image: Any) -> tuple[Any, list[Any]]:
    """The bytes that an image is, but for the arithmetic with a constant for each channel that has made floats of them.

    Interpolation is linear, so that can as well be done after it, on fewer pixels.
    """
    node, steps = image.node, list[Any]()
    while node.op == "elementwise" and node.attrs in ("add", "subtract", "multiply", "divide"):
        pixels, other = node.inputs
        if (other.inputs[0] if other.op == "axes" else other).op != "constant" or other.dims[:-1] != (1, 1):
            break
        if other.dims[-1] not in (1, pixels.dims[-1]):
            break
        steps.insert(0, (node.attrs, Traced(other)))
        node = pixels
    is_cast = (node.op, node.attrs if node.op == "elementwise" else None) == ("elementwise", "astype")
    return (Traced(node.inputs[0]), steps) if is_cast and node.inputs[0].dtype == np.uint8 else (image, [])


def _resized_image(image: Any, *size: Any, method: str, antialias: bool) -> Any:
    size = tuple(map(arrays.number, size))
    if method.startswith("nearest"):
        return tfrio.transform_image(image, size=size, method=method)
    pixels, steps = _unscaled(image) if image.dtype == _F else (image, [])
    pixels = pixels if pixels.dtype == np.uint8 else pixels.astype(_F)
    resized: Any = tfrio.transform_image(pixels, size=size, output_dtype=_F, method=method, antialias=antialias)
    for name, constant in steps:
        resized = basics.loop(name, np.dtype(_F), resized, constant)
    return resized


@op(costly=True)
def _resize(images: Array, size: Array, **options: Any) -> Any:
    height, width = arrays.numbers(size)
    height = arrays.require(height, (height > 0) & (width > 0), "cannot resize images to {}", size)
    resized = run(image_geometry.for_images, partial(_resized_image, **options), [images], [height, width])
    # An empty batch has no image to tell its sizes.
    return resized.reshape(images.shape[0], height, width, images.shape[3]) if images.ndim > 3 else resized


def _fitted(images: Tensor, size: Any) -> Any:
    """The largest size within `size` that keeps the aspect ratio."""
    old = elementwise.cast(shaping.shape(images)[-3:-1], dtypes.float32)
    factors = elementwise.cast(size, dtypes.float32) / old
    return elementwise.cast(elementwise.round_(elementwise.minimum(factors[0], factors[1]) * old), dtypes.int32)


def _possible(dims: shapes.Dims) -> shapes.Dims:
    if math.prod(size or 1 for size in dims or ()) >= 2**63:
        raise tfrio.errors.InvalidArgumentError(f"no tensor can have the shape {dims}")
    return dims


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
    dims = _possible(shapes.join(images.dims[:-3], known_entries(size) or (None, None), images.dims[-1:]))
    dtype = images.dtype if method == "nearest" else dtypes.float32
    name = method + ("" if (method, grid) == ("area", LEGACY) else grid)
    return _resize([images, size], dtype, dims, method=name, antialias=antialias and method not in ("nearest", "area"))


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
    image = image_geometry.as_image(image)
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


def _sample_along(image: Any, axis: int, low: Any, high: Any, count: Any, nearest: bool) -> tuple[Any, Any]:
    last = basics.astype(image.shape[axis] - 1, _F)
    steps = basics.astype(arrays.arange(count), _F) * (
        (high - low) * last / basics.astype(np.maximum(count - 1, 1), _F)
    )
    positions = np.where(count > 1, low * last + steps, 0.5 * (low + high) * last + 0 * steps)
    inside = (positions >= 0) & (positions <= last)
    positions = np.clip(np.floor(positions + 0.5) if nearest else positions, 0, last)
    first, second = (np.take(image, edge(positions).astype(np.int64), axis).astype(_F) for edge in (np.floor, np.ceil))
    return first + (second - first) * (positions % 1)[(slice(None), *[None] * (2 - axis))], inside


@op(costly=True)
def _crop_and_resize(images: Array, boxes: Array, sources: Array, size: Array, *, nearest: bool, outside: float) -> Any:
    def crop(values: list[Any]) -> list[Any]:
        (top, left, bottom, right), source, images, *sides = values
        height, width = (own if known is None else known for own, known in zip(sides, fixed, strict=True))
        image = images[validation.in_range("the box index", source, images.shape[0])]
        rows, rows_inside = _sample_along(image, 0, top, bottom, height, nearest)
        pixels, columns_inside = _sample_along(rows, 1, left, right, width, nearest)
        return [np.where((rows_inside[:, None] & columns_inside)[..., None], pixels, outside)]

    sides = arrays.numbers(size)
    boxes = arrays.require(boxes, np.isfinite(boxes), "the boxes must be finite")
    boxes = arrays.require(boxes, np.minimum(*sides) > 0, "crop_size must be above 0, not {}", size)
    boxes = validation.as_long("boxes", boxes, sources)
    fixed = list(map(basics.known, sides))
    return run(lambda: calls.each(crop, [boxes, sources], [images, *sides])[0])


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
    images = shaping.ensure_shape(checked(image, REAL, "crop_and_resize"), [None] * 4)
    boxes = shaping.ensure_shape(convert(boxes, dtypes.float32), [None, 4])
    sources, size = shaping.ensure_shape(convert(box_indices, dtypes.int32), [None]), convert(crop_size)
    size.shape.assert_is_compatible_with([2])
    dims = _possible(shapes.join((boxes.shape[0],), known_entries(size), (images.shape[-1],)))
    attrs = {"nearest": method == "nearest", "outside": extrapolation_value}
    return _crop_and_resize([images, boxes, sources, size], dtypes.float32, dims, **attrs)
