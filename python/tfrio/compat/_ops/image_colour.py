"""Image dtypes, colour spaces and colour adjustments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio import ops
from tfrio.compat._basic_ops import elementwise, reductions, shaping
from tfrio.compat._basic_ops.elementwise import cast
from tfrio.compat._core import arrays, context, dtypes, shapes, validation
from tfrio.compat._core.dtypes import FLOAT, REAL, Array
from tfrio.compat._core.graph import Op, op
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import EagerTensor, Tensor, checked, convert
from tfrio.compat._ops import random
from tfrio.compat._ops.random import Stateless


@export("image.convert_image_dtype")
def convert_image_dtype(image: Any, dtype: Any, saturate: bool = False, name: Any = None) -> Any:
    image, dtype = checked(image, REAL, "convert_image_dtype"), dtypes.as_dtype(dtype)
    source, narrow = image.dtype, elementwise.saturate_cast if saturate else cast
    if source is dtype or (source.is_floating and dtype.is_floating):
        return cast(image, dtype)
    if dtype.is_floating:
        return cast(image, dtype) * (1 / source.max)
    if source.is_floating:
        return narrow(image * (dtype.max + 0.5), dtype)
    if source.max > dtype.max:
        return narrow(image // ((source.max + 1) // (dtype.max + 1)), dtype)
    return narrow(image, dtype) * ((dtype.max + 1) // (source.max + 1))


def _in_floats(image: Any, change: Callable[[Tensor], Any], saturate: bool) -> Any:
    """Applies `change` on the scale from 0 to 1, and converts back."""
    image = convert(image)
    floats = image if image.dtype in (dtypes.float16, dtypes.float32) else convert_image_dtype(image, dtypes.float32)
    return convert_image_dtype(change(floats), image.dtype, saturate)


def _with_channels(value: Any, count: int, what: str) -> Tensor:
    image = convert(value)
    if not shapes.compatible(shapes.part(image.dims, -1), (count,)):
        raise ValueError(f"{what} needs {count} channels, but the shape is {image.shape}")
    return image


@op()
def _rgb_to_hsv(rgb: Array) -> Any:
    red, green, blue = np.moveaxis(rgb, -1, 0)
    value, least = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    spread = value - least
    sixths = np.where(
        red == value,
        (green - blue) / spread,
        np.where(green == value, (blue - red) / spread + 2, (red - green) / spread + 4),
    )
    hue = np.where(spread > 0, sixths / 6, 0)
    return np.stack([hue + (hue < 0), np.where(value > 0, spread / value, 0), value], -1)


@op()
def _hsv_to_rgb(hsv: Array) -> Any:
    hue, saturation, value = np.moveaxis(hsv, -1, 0)
    pure = (np.abs(hue * 6 - 3) - 1, 2 - np.abs(hue * 6 - 2), 2 - np.abs(hue * 6 - 4))
    return np.stack([(1 - saturation + saturation * np.clip(channel, 0, 1)) * value for channel in pure], -1)


@export("image.rgb_to_hsv")
def rgb_to_hsv(images: Any, name: Any = None) -> Tensor:
    return _rgb_to_hsv.like(_with_channels(checked(images, FLOAT, "rgb_to_hsv"), 3, "rgb_to_hsv"))


@export("image.hsv_to_rgb")
def hsv_to_rgb(images: Any, name: Any = None) -> Tensor:
    return _hsv_to_rgb.like(_with_channels(checked(images, FLOAT, "hsv_to_rgb"), 3, "hsv_to_rgb"))


def _mixing(name: str, *rows: list[float]) -> None:
    def function(images: Any) -> Any:
        x = _with_channels(checked(images, FLOAT, name), 3, name)
        return shaping.stack([x[..., 0] * a + x[..., 1] * b + x[..., 2] * c for a, b, c in rows], -1)

    export(f"image.{name}")(function)


_LUMA = [0.299, 0.587, 0.114]
_mixing("rgb_to_yiq", _LUMA, [0.59590059, -0.27455667, -0.32134392], [0.2115, -0.52273617, 0.31119955])
_mixing("rgb_to_yuv", _LUMA, [-0.14714119, -0.28886916, 0.43601035], [0.61497538, -0.51496512, -0.10001026])
_mixing("yiq_to_rgb", [1, 0.95598634, 0.6208248], [1, -0.27201283, -0.64720424], [1, -1.10674021, 1.70423049])
_mixing("yuv_to_rgb", [1, 0, 1.13988303], [1, -0.394642334, -0.58062185], [1, 2.03206185, 0])


@export("image.rgb_to_grayscale")
def rgb_to_grayscale(images: Any, name: Any = None) -> Any:
    images = _with_channels(images, 3, "rgb_to_grayscale")
    rgb = convert_image_dtype(images, dtypes.float32)
    return convert_image_dtype(rgb[..., :1] * 0.2989 + rgb[..., 1:2] * 0.5870 + rgb[..., 2:] * 0.1140, images.dtype)


@export("image.grayscale_to_rgb")
def grayscale_to_rgb(images: Any, name: Any = None) -> Tensor:
    return shaping.repeat(_with_channels(images, 1, "grayscale_to_rgb"), 3, -1)


@export("image.per_image_standardization")
def per_image_standardization(image: Any) -> Any:
    image = cast(image, dtypes.float32)
    image.shape.with_rank_at_least(3)
    floor = elementwise.rsqrt(cast(reductions.reduce_prod(shaping.shape(image)[-3:]), dtypes.float32))
    deviation = elementwise.maximum(reductions.reduce_std(image, (-3, -2, -1), keepdims=True), floor)
    return (image - reductions.reduce_mean(image, (-3, -2, -1), keepdims=True)) / deviation


@export("image.adjust_brightness")
def adjust_brightness(image: Any, delta: Any) -> Any:
    return _in_floats(image, lambda x: x + cast(delta, x.dtype), saturate=True)


_adjust_contrast, _adjust_saturation, _adjust_hue = map(
    op(costly=True), (ops.adjust_contrast, ops.adjust_saturation, ops.adjust_hue)
)


def _adjusted(adjust: Op, image: Any, amount: Any, saturate: bool = False) -> Any:
    return _in_floats(image, lambda x: adjust.like(x, cast(amount, dtypes.float32)), saturate)


@export("image.adjust_contrast")
def adjust_contrast(images: Any, contrast_factor: Any) -> Any:
    return _adjusted(_adjust_contrast, images, contrast_factor, saturate=True)


def _not_negative(what: str, x: Array) -> Any:
    return arrays.require(x, x >= 0, f"{what} must not be negative")


@export("image.adjust_gamma")
def adjust_gamma(image: Any, gamma: Any = 1, gain: Any = 1) -> Any:
    if isinstance(gamma, Tensor):
        gamma = validation.validated(gamma, _not_negative, "gamma")
    else:
        _not_negative("gamma", np.asarray(gamma))
    return _in_floats(image, lambda x: gain * x**gamma, saturate=True)


@export("image.adjust_saturation")
def adjust_saturation(image: Any, saturation_factor: Any, name: Any = None) -> Any:
    return _adjusted(_adjust_saturation, _with_channels(image, 3, "adjust_saturation"), saturation_factor)


@export("image.adjust_hue")
def adjust_hue(image: Any, delta: Any, name: Any = None) -> Any:
    # As in TensorFlow, a graph takes any delta.
    if not context.building() and isinstance(known := convert(delta), EagerTensor) and np.any(abs(known.value) > 1):
        raise ValueError(f"delta must be from -1 to 1, but is {known.value}")
    return _adjusted(_adjust_hue, _with_channels(image, 3, "adjust_hue"), delta)


def _randomly_up_to(label: str, adjust: Callable[[Any, Any], Any], limit: float) -> None:
    def function(image: Any, max_delta: Any, seed: Any = None) -> Any:
        if not isinstance(max_delta, Tensor) and not 0 <= max_delta <= limit:
            raise ValueError(f"max_delta must be between 0 and {limit}, but is {max_delta}")
        return adjust(image, random.uniform([], -max_delta, max_delta, seed=seed))

    export(f"image.random_{label}")(function)
    export(f"image.stateless_random_{label}")(
        lambda image, max_delta, seed: function(image, max_delta, Stateless(seed))
    )


def _randomly_between(label: str, adjust: Callable[[Any, Any], Any]) -> None:
    def function(image: Any, lower: Any, upper: Any, seed: Any = None) -> Any:
        if not isinstance(lower, Tensor) and not isinstance(upper, Tensor) and not 0 <= lower < upper:
            raise ValueError(f"Need 0 <= lower < upper, but got {lower} and {upper}")
        return adjust(image, random.uniform([], lower, upper, seed=seed))

    def stateless(image: Any, lower: Any, upper: Any, seed: Any) -> Any:
        return function(image, lower, upper, Stateless(seed))

    export(f"image.random_{label}")(function)
    export(f"image.stateless_random_{label}")(stateless)


_randomly_up_to("brightness", adjust_brightness, np.inf)
_randomly_up_to("hue", adjust_hue, 0.5)
_randomly_between("contrast", adjust_contrast)
_randomly_between("saturation", adjust_saturation)
