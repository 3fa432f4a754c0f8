"""What augmentation does to whole batches of images: blurs, and projective transforms."""

from __future__ import annotations

from functools import reduce
from itertools import starmap
from typing import Any

import numpy as np

from tfrio._base.arguments import choice
from tfrio._graph.eager import run
from tfrio._graph.table.images import warp
from tfrio.compat._core import arrays, dtypes, shapes
from tfrio.compat._core.dtypes import FLOAT, REAL, Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export, refuse
from tfrio.compat._core.tensor import Tensor, checked, convert, integers, known_entries, static
from tfrio.compat._ops.image_geometry import for_images


def _slides(size: int, taps: int, stride: int, is_padded: bool) -> int:
    return -(-(size if is_padded else size - taps + 1) // stride)


@op(costly=True)
def _depthwise_conv2d(x: Array, kernel: Array, *, strides: tuple[int, int], is_padded: bool) -> Any:
    (count, *sides, channels), (*taps, own, times) = arrays.shape_of(x), kernel.shape
    x = arrays.require(x, channels == own, "the input has {} channels, and the filter {}", channels, own)
    slides = [_slides(*axis, is_padded) for axis in zip(sides, taps, strides, strict=True)]
    spans = [(own - 1) * stride + 1 for own, stride in zip(slides, strides, strict=True)]
    lacking = [np.maximum(span + own - 1 - size, 0) for span, own, size in zip(spans, taps, sides, strict=True)]
    x = np.pad(x, [(0, 0), *((gap // 2, gap - gap // 2) for gap in lacking), (0, 0)])

    def term(row: int, column: int) -> Any:
        part = arrays.window(arrays.window(x, 1, row, spans[0]), 2, column, spans[1])[:, :: strides[0], :: strides[1]]
        return part * kernel[row, column, :, 0] if times == 1 else part[..., None] * kernel[row, column]

    return reduce(np.add, starmap(term, np.ndindex(*taps))).reshape([count, *slides, channels * times])


@export(
    "nn.depthwise_conv2d", v1_order="input filter strides padding rate name data_format dilations", rate="dilations"
)
def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: Any = None,
) -> Tensor:
    refuse(
        "nn.depthwise_conv2d",
        data_format=None if data_format == "NHWC" else data_format,
        dilations=None if static(dilations) == (1, 1) else dilations,
        padding=None if padding in ("SAME", "VALID") else padding,
    )
    x, steps = checked(input, FLOAT, "nn.depthwise_conv2d"), static(strides)
    if len(steps) != 4 or steps != (1, steps[1], steps[1], 1) or steps[1] < 1:
        raise ValueError(f"strides must be [1, n, n, 1], not {strides}")
    kernel, is_padded = convert(filter, x.dtype), padding == "SAME"
    (batch, *sides, _), (*taps, channels, times) = x.shape.with_rank(4), kernel.shape.with_rank(4)
    sides = [size and own and _slides(size, own, steps[1], is_padded) for size, own in zip(sides, taps, strict=True)]
    dims = shapes.as_dims([batch, *sides, channels and times and channels * times])
    return _depthwise_conv2d([x, kernel], x.dtype, dims, strides=steps[1:3], is_padded=is_padded)


@op(costly=True)
def _projective_transform(images: Array, rows: Array, size: Array, fill: Array, *, method: str, edges: str) -> Any:
    count, (given, width), sides = images.shape[0], rows.shape, arrays.numbers(size)
    reason = "the transforms must have the shape [1, 8] or [{}, 8], not {}"
    rows = arrays.require(rows, (width == 8) & ((given == 1) | (given == count)), reason, count, rows.shape)
    sides[0] = arrays.require(sides[0], np.minimum(*sides) > 0, "output_shape must be above 0, not {}", size)

    def transformed(image: Any, row: Any, outside: Any, *sides: Any) -> Any:
        # A blend is cut off to an integer, where the core would round it.
        pixels = image if method == "nearest" else image.astype(np.float32)
        return warp(pixels, np.append(row, 1).reshape(3, 3), method, outside, edges, sides).astype(image.dtype)

    return run(
        for_images, transformed, [images, arrays.broadcast(rows, [count, 8])], [fill.astype(images.dtype), *sides]
    )


@export("raw_ops.ImageProjectiveTransformV2 raw_ops.ImageProjectiveTransformV3")
def projective_transform(
    *,
    images: Any,
    transforms: Any,
    output_shape: Any,
    interpolation: str,
    fill_value: Any = 0.0,
    fill_mode: str = "CONSTANT",
    name: Any = None,
) -> Tensor:
    x, size = checked(images, REAL, "a projective transform"), integers(output_shape, "a projective transform")
    batch, _, _, channels = x.shape.with_rank(4)
    return _projective_transform(
        [x, convert(transforms, dtypes.float32), size, convert(fill_value, dtypes.float32)],
        x.dtype,
        shapes.as_dims([batch, *(known_entries(size) or (None, None)), channels]),
        method=choice("interpolation", interpolation, "NEAREST", "BILINEAR").lower(),
        edges=choice("fill_mode", fill_mode, "CONSTANT", "NEAREST", "REFLECT", "WRAP").lower(),
    )
