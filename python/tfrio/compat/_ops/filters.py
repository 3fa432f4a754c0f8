"""What augmentation does to whole batches of images: blurs, and projective transforms."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio._base.arguments import choice
from tfrio._graph.eager import run
from tfrio._graph.table.images import warp
from tfrio.compat._core import dtypes, shapes
from tfrio.compat._core.dtypes import FLOAT, REAL, Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export, refuse
from tfrio.compat._core.tensor import Tensor, checked, convert, integers, known_entries, static


def _slides(size: int, taps: int, stride: int, is_padded: bool) -> int:
    return -(-(size if is_padded else size - taps + 1) // stride)


@op(costly=True)
def _depthwise_conv2d(x: Array, kernel: Array, *, strides: tuple[int, int], is_padded: bool) -> Any:
    if x.shape[3] != kernel.shape[2]:
        raise ValueError(f"the input has {x.shape[3]} channels, and the filter {kernel.shape[2]}")
    axes = list(zip(x.shape[1:3], kernel.shape, strides, strict=False))
    lacking = [max((_slides(*axis, is_padded) - 1) * axis[2] + axis[1] - axis[0], 0) for axis in axes]
    x = np.pad(x, [(0, 0), *((count // 2, count - count // 2) for count in lacking), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(x, kernel.shape[:2], (1, 2))[:, :: strides[0], :: strides[1]]
    result = np.einsum("nhwcij,ijcm->nhwcm", windows, kernel)
    return result.reshape(*result.shape[:3], kernel.shape[2] * kernel.shape[3])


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
    if rows.shape not in ((1, 8), (len(images), 8)):
        raise ValueError(f"the transforms must have the shape [1, 8] or [{len(images)}, 8], not {list(rows.shape)}")
    if size.shape != (2,) or size.min() < 1:
        raise ValueError(f"output_shape must be two sizes above 0, not {size.tolist()}")
    # A blend is cut off to an integer, where the core would round it.
    pixels = images if method == "nearest" else images.astype(np.float32, copy=False)
    outside, result = fill.astype(images.dtype), np.empty((len(images), *size, images.shape[3]), images.dtype)
    for out, image, row in zip(result, pixels, np.broadcast_to(rows, (len(images), 8)), strict=True):
        out[...] = run(warp, image, np.append(row, 1).reshape(3, 3), method, outside, edges, size.tolist())
    return result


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
