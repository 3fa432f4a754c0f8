"""Edges within an image, and the likeness of two."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio.compat._basic_ops import elementwise, shaping
from tfrio.compat._basic_ops.reductions import reduce_mean, reduce_sum
from tfrio.compat._core import arrays, dtypes, shapes
from tfrio.compat._core.dtypes import FLOAT, Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import Tensor, checked, convert
from tfrio.compat._ops.image_colour import convert_image_dtype

_PLANE, _IMAGE = (-3, -2), (-3, -2, -1)


def _steps(x: Any) -> tuple[Any, Any]:
    return x[..., 1:, :, :] - x[..., :-1, :, :], x[..., 1:, :] - x[..., :-1, :]


@export("image.total_variation")
def total_variation(images: Any, name: Any = None) -> Any:
    x = convert(images)
    x.shape.with_rank_at_least(3).with_rank_at_most(4)
    down, across = (reduce_sum(abs(step), _IMAGE) for step in _steps(x))
    return down + across


@export("image.image_gradients")
def image_gradients(image: Any) -> tuple[Tensor, Tensor]:
    down, across = _steps(shaping.ensure_shape(image, [None] * 4))
    return shaping.pad(down, [[0, 0], [0, 1], [0, 0], [0, 0]]), shaping.pad(across, [[0, 0], [0, 0], [0, 1], [0, 0]])


def _filtered(x: Any, down: Any, across: Any) -> Any:
    """A separable filter, at each place where all of it fits."""
    x = sum(x[..., n : n + 1 - len(down) or None, :, :] * weight for n, weight in enumerate(down))
    return sum(x[..., n : n + 1 - len(across) or None, :] * weight for n, weight in enumerate(across))


@export("image.sobel_edges")
def sobel_edges(image: Any) -> Any:
    x = shaping.pad(checked(image, FLOAT, "sobel_edges"), [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
    return shaping.stack([_filtered(x, (-1, 0, 1), (1, 2, 1)), _filtered(x, (1, 2, 1), (-1, 0, 1))], -1)


@op()
def _comparable(first: Array, second: Array, *, least: int) -> Any:
    own, other = arrays.shape_of(first)[-3:], arrays.shape_of(second)[-3:]
    fits = len(own) == 3 and arrays.are_equal(own, other) & (own[0] >= least) & (own[1] >= least)
    return arrays.require(first, fits, f"images need one shape, with sides from {least}, not {{}} and {{}}", own, other)


def _in_floats(first: Any, second: Any, peak: Any) -> list[Any]:
    first = convert(first)
    return [convert_image_dtype(x, dtypes.float32) for x in (first, second, elementwise.cast(peak, first.dtype))]


@export("image.psnr")
def psnr(a: Any, b: Any, max_val: Any, name: Any = None) -> Any:
    a, b, peak = _in_floats(a, b, max_val)
    error = reduce_mean(elementwise.square(_comparable.like(a, b, least=0) - b), _IMAGE)
    return (2 * elementwise.log(peak) - elementwise.log(error)) * float(10 / np.log(10))


def _likeness(x: Any, y: Any, peak: Any, size: int, sigma: float, k1: float, k2: float) -> tuple[Any, Any]:
    """The two factors of SSIM at each place: that of brightness, and that of contrast and structure."""
    bell = np.exp(-0.5 * ((np.arange(size) - (size - 1) / 2) / sigma) ** 2)
    weights, x = (bell / bell.sum()).tolist(), _comparable.like(x, y, least=size)
    mean_x, mean_y, products, squares = (_filtered(z, weights, weights) for z in (x, y, x * y, x * x + y * y))
    joint, apart, c1, c2 = 2 * mean_x * mean_y, mean_x * mean_x + mean_y * mean_y, (k1 * peak) ** 2, (k2 * peak) ** 2
    return (joint + c1) / (apart + c1), (2 * products - joint + c2) / (squares - apart + c2)


@export("image.ssim")
def ssim(
    img1: Any,
    img2: Any,
    max_val: Any,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
    return_index_map: bool = False,
) -> Any:
    x, y, peak = _in_floats(img1, img2, max_val)
    brightness, structure = _likeness(x, y, peak, filter_size, filter_sigma, k1, k2)
    return reduce_mean(brightness * structure, -1 if return_index_map else _IMAGE)


@op()
def _halved(x: Array) -> Any:
    for axis, size in zip(_PLANE, arrays.shape_of(x)[-3:], strict=False):
        even = 2 * arrays.arange((size + 1) // 2)
        x = (arrays.take(x, even, axis) + arrays.take(x, np.minimum(even + 1, size - 1), axis)) / 2
    return x


@export("image.ssim_multiscale")
def ssim_multiscale(
    img1: Any,
    img2: Any,
    max_val: Any,
    power_factors: Any = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Any:
    (x, y, peak), product = _in_floats(img1, img2, max_val), 1.0
    for scale, power in enumerate(power_factors, 1):
        brightness, structure = _likeness(x, y, peak, filter_size, filter_sigma, k1, k2)
        term = reduce_mean(brightness * structure if scale == len(power_factors) else structure, _PLANE)
        product *= elementwise.maximum(term, 0.0) ** power
        x, y = (_halved([z], z.dtype, shapes.splice(shapes.splice(z.dims, -3, None), -2, None)) for z in (x, y))
    return reduce_mean(product, -1)
