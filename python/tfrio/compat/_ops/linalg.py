"""Products of matrices and tensors, inverses and bands."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio.compat._basic_ops import creation, elementwise, shaping
from tfrio.compat._basic_ops.reductions import axes_of, reduced
from tfrio.compat._core import dtypes, shapes
from tfrio.compat._core.dtypes import INEXACT, Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import Tensor, checked, convert, convert_alike, matmul_dense, static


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
