"""Products of matrices and tensors, inverses and bands."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from tfrio.compat._basic_ops import creation, elementwise, shaping
from tfrio.compat._basic_ops.reductions import axes_of, reduced
from tfrio.compat._core import arrays, dtypes, shapes
from tfrio.compat._core.dtypes import FLOAT, INEXACT, Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export, refuse, renamed
from tfrio.compat._core.tensor import Tensor, checked, convert, convert_alike, matmul_dense, static
from tfrio.errors import InvalidArgumentError


@export("matmul linalg.matmul")
def matmul(a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False, *, name: Any = None) -> Tensor:
    pairs = zip(convert_alike(a, b), (transpose_a, transpose_b), strict=True)
    return matmul_dense(*(shaping.matrix_transpose(x) if flip else x for x, flip in pairs))


@op()
def _dot(a: Array, b: Array) -> Any:
    return np.tensordot(a, b, (-1, -min(b.ndim, 2)))  # np.dot uses no BLAS above rank 2.


def dot(a: Any, b: Any) -> Tensor:
    """Multiplies every row of `a` by every matrix of `b`."""
    a, b = convert_alike(a, b)
    return _dot([a, b], a.dtype, shapes.join(reduced(a.dims, (-1,), False), reduced(b.dims, (-2,), False)))


@export("linalg.matvec")
def matvec(a: Any, b: Any, transpose_a: bool = False, *, name: Any = None) -> Any:
    return matmul(a, convert_alike(a, b)[1][..., None], transpose_a)[..., 0]


@op()
def _tensordot(a: Array, b: Array, *, axes: Any) -> Any:
    return np.tensordot(a, b, axes)


@export("tensordot linalg.tensordot")
def tensordot(a: Any, b: Any, axes: Any, name: Any = None) -> Tensor:
    (a, b), axes = convert_alike(a, b), static(axes)
    axes = (tuple(range(-axes, 0)), tuple(range(axes))) if isinstance(axes, int) else tuple(map(axes_of, axes))
    dims = shapes.join(reduced(a.dims, axes[0], False), reduced(b.dims, axes[1], False))
    return _tensordot([a, b], a.dtype, dims, axes=axes)


@op()
def _einsum(*operands: Array, equation: str) -> Any:
    return np.einsum(equation, *operands)


@export("einsum linalg.einsum")
def einsum(equation: str, *inputs: Any, name: Any = None) -> Tensor:
    operands = convert_alike(*inputs)
    terms, arrow, result = equation.replace(" ", "").partition("->")
    dims = None
    if arrow and "." not in equation and all(operand.dims is not None for operand in operands):
        pairs = zip(terms.replace(",", ""), shapes.join(*(operand.dims for operand in operands)) or (), strict=True)
        dims = tuple(map({letter: size for letter, size in pairs if size is not None}.get, result))
    return _einsum(operands, operands[0].dtype, dims, equation=equation)


@op()
def _matrix_inverse(x: Array) -> Any:
    return np.linalg.inv(x)


@export("linalg.inv", v1="matrix_inverse")
def inv(input: Any, *, name: Any = None) -> Tensor:
    return _matrix_inverse.like(checked(input, INEXACT, "inv"))


@export("linalg.band_part", v1="matrix_band_part")
def band_part(input: Any, num_lower: Any, num_upper: Any, name: Any = None) -> Any:
    x = convert(input)
    below = creation.range_(shaping.shape(x)[-2])[:, None] - creation.range_(shaping.shape(x)[-1])
    lower, upper = (elementwise.cast(limit, dtypes.int32) for limit in (num_lower, num_upper))
    return elementwise.select(
        ((lower < 0) | (below <= lower)) & ((upper < 0) | (-below <= upper)), x, dtypes.zero(x.dtype)
    )


@op(costly=True)
def _convolve(x: Array, filters: Array, *, strides: list[int], rates: list[int], is_padded: bool) -> Any:
    (_, *sides, _), taps = arrays.shape_of(x), filters.shape[:-2]
    spans, gaps = [], []
    for size, own, stride, rate in zip(sides, taps, strides, rates, strict=True):
        reach = (own - 1) * rate
        spans.append((size - 1 - (0 if is_padded else reach)) // stride * stride + 1)
        gaps.append(np.maximum(spans[-1] + reach - size, 0))
    x = np.pad(x, [(0, 0), *((gap // 2, gap - gap // 2) for gap in gaps), (0, 0)])

    def term(tap: tuple[int, ...]) -> Any:
        part = x
        for axis, (place, span, stride, rate) in enumerate(zip(tap, spans, strides, rates, strict=True), 1):
            span = arrays.require(span, span > -stride, "the filter is larger than the input")
            part = arrays.window(part, axis, place * rate, np.maximum(span, 0))
            part = part[(*[slice(None)] * axis, slice(None, None, stride))]
        return part @ filters[tap]

    return reduce(np.add, map(term, np.ndindex(*taps)))


def _convolution(rank: int, **spellings: str) -> None:
    label = f"nn.conv{rank}d"

    def for_each_axis(what: str, value: Any) -> list[int]:
        given = list(axes_of(1 if value is None else value) or ())
        given = given[1:-1] if len(given) == rank + 2 and given[0] == given[-1] == 1 else given
        if len(given) not in (1, rank) or min(given) < 1:
            raise InvalidArgumentError(f"{label} cannot take the {what} {value}")
        return given * (rank // len(given))

    def function(
        input: Any,
        filters: Any,
        strides: Any,
        padding: Any,
        data_format: Any = None,
        dilations: Any = None,
        name: Any = None,
    ) -> Tensor:
        refuse(
            label,
            data_format=None if data_format in ("NWC", "NHWC", "NDHWC") else data_format,
            padding=None if padding in ("SAME", "VALID") else padding,
        )
        x = checked(input, FLOAT, label)
        kernel, steps, rates = (
            convert(filters, x.dtype),
            for_each_axis("strides", strides),
            for_each_axis("dilations", dilations),
        )
        (batch, *sides, channels), (*taps, own, count) = x.shape.with_rank(rank + 2), kernel.shape.with_rank(rank + 2)
        shapes.merge((channels,), (own,))
        sides = [
            size and tap and max(-(((tap - 1) * rate * (padding == "VALID") - size) // step), 0)
            for size, tap, step, rate in zip(sides, taps, steps, rates, strict=True)
        ]
        dims = shapes.as_dims([batch, *sides, count])
        return _convolve([x, kernel], x.dtype, dims, strides=steps, rates=rates, is_padded=padding == "SAME")

    export(label)(renamed(function, **spellings))


_convolution(1, value="input", stride="strides")
_convolution(2, filter="filters")
_convolution(3, filter="filters")
