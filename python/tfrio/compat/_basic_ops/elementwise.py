"""Arithmetic, comparisons and casts, applied to each entry."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from tfrio.compat._core import dtypes, operators, shapes
from tfrio.compat._core.composite import RaggedBase, SparseBase
from tfrio.compat._core.dtypes import BOOL, FLOAT, INEXACT, INTEGER, NUMBER, REAL, STRING, Array, DType, DTypeError
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.op_def import Kernel
from tfrio.compat._core.operators import dividing, real_dtype
from tfrio.compat._core.tensor import (
    Tensor,
    apply_binary,
    apply_unary,
    cast_dense,
    checked,
    convert,
    convert_alike,
    first_ragged,
    true_divide,
)


def _spellings(names: str) -> str:
    """A leading `+` stands for the top level and `tf.math` both."""
    return " ".join(f"{name[1:]} math.{name[1:]}" if name[0] == "+" else name for name in names.split())


def _publish(function: Callable[..., Any], label: str, names: str, v1: str) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = label
    return export(_spellings(names), v1=v1)(function)


def _label(names: str) -> str:
    return names.split()[0].lstrip("+").rpartition(".")[2]


def _publish_unary(names: str, rule: operators.Unary, v1: str = "") -> Callable[..., Any]:
    def function(x: Any, name: Any = None) -> Any:
        return x.with_values(function(x.values)) if isinstance(x, SparseBase) else apply_unary(rule, x)

    return _publish(function, rule.op.name, names, v1)


def _publish_binary(names: str, rule: operators.Binary, v1: str = "") -> Callable[..., Any]:
    def function(x: Any, y: Any, name: Any = None) -> Any:
        return apply_binary(rule, x, y)

    return _publish(function, rule.op.name, names, v1)


def unary(
    names: str, kernel: Kernel, kinds: str, result: Callable[[DType], DType] | None = None, v1: str = ""
) -> Callable[..., Any]:
    """Defines and publishes a function of one tensor."""
    return _publish_unary(names, operators.unary(_label(names), kernel, kinds, result), v1)


def binary(names: str, kernel: Kernel, kinds: str, result: DType | None = None, v1: str = "") -> Callable[..., Any]:
    """Defines and publishes a function of two tensors of one dtype, which broadcast."""
    return _publish_binary(names, operators.binary(_label(names), kernel, kinds, result), v1)


def _truncating_divide(x: Array, y: Array) -> Any:
    return (x - np.fmod(x, y)) // y if x.dtype.kind in INTEGER else np.trunc(x / y)


def _shifting(shift: np.ufunc) -> Kernel:
    return lambda x, y: shift(x, np.clip(y, 0, 8 * y.itemsize - 1))  # As TensorFlow does on a CPU.


def _in_python(function: Callable[[float], float]) -> Kernel:
    return np.vectorize(function, otypes=[float])


def _boolean(_: DType) -> DType:
    return dtypes.bool_


add = _publish_binary("+add", operators.ADD)
subtract = _publish_binary("+subtract", operators.SUBTRACT)
multiply = _publish_binary("+multiply", operators.MULTIPLY)
realdiv = _publish_binary("realdiv", operators.REALDIV)
floordiv = _publish_binary("math.floordiv", operators.FLOORDIV, v1="floordiv floor_div")
binary("truncatediv", dividing(_truncating_divide), REAL)
_publish_binary("math.floormod math.mod", operators.FLOORMOD, v1="floormod mod")
binary("truncatemod", dividing(np.fmod), REAL)
binary("math.divide_no_nan", lambda x, y: np.where(y == 0, 0, x / y), INEXACT, v1="div_no_nan")
binary("math.multiply_no_nan", lambda x, y: np.where(y == 0, 0, x * y), INEXACT)
binary("math.squared_difference", lambda x, y: np.square(x - y), REAL, v1="squared_difference")
binary("math.xlogy", lambda x, y: np.where(x == 0, 0, x * np.log(y)), FLOAT)
pow_ = _publish_binary("+pow", operators.POW)
maximum = binary("+maximum", np.maximum, REAL)
minimum = binary("+minimum", np.minimum, REAL)
equal = _publish_binary("+equal", operators.EQUAL)
binary("+not_equal", np.not_equal, NUMBER + BOOL + STRING, dtypes.bool_)
less = _publish_binary("+less", operators.LESS)
_publish_binary("+less_equal", operators.LESS_EQUAL)
greater = _publish_binary("+greater", operators.GREATER)
_publish_binary("+greater_equal", operators.GREATER_EQUAL)
_publish_binary("+logical_and", operators.LOGICAL_AND)
_publish_binary("+logical_or", operators.LOGICAL_OR)
_publish_binary("math.logical_xor", operators.LOGICAL_XOR, v1="logical_xor")
_publish_binary("bitwise.bitwise_and", operators.BITWISE_AND)
_publish_binary("bitwise.bitwise_or", operators.BITWISE_OR)
_publish_binary("bitwise.bitwise_xor", operators.BITWISE_XOR)
binary("bitwise.left_shift", _shifting(np.left_shift), INTEGER)
binary("bitwise.right_shift", _shifting(np.right_shift), INTEGER)

_publish_unary("+logical_not", operators.LOGICAL_NOT)
_publish_unary("bitwise.invert", operators.INVERT)
abs_ = _publish_unary("+abs", operators.ABS)
_publish_unary("+negative", operators.NEGATIVE)
sign = unary("+sign", np.sign, "if")
square = unary("+square", np.square, NUMBER)
sqrt = unary("+sqrt", np.sqrt, INEXACT)
rsqrt = unary("math.rsqrt", lambda x: 1 / np.sqrt(x), INEXACT, v1="rsqrt")
unary("math.reciprocal", lambda x: 1 / x, INEXACT, v1="reciprocal")
exp = unary("+exp", np.exp, INEXACT)
unary("math.expm1", np.expm1, INEXACT, v1="expm1")
log = unary("math.log", np.log, INEXACT, v1="log")
unary("math.log1p", np.log1p, INEXACT, v1="log1p")
unary("+floor", np.floor, FLOAT)
unary("math.ceil", np.ceil, FLOAT, v1="ceil")
round_ = unary("+round", np.round, REAL)
unary("math.rint", np.rint, FLOAT, v1="rint")
sin = unary("+sin", np.sin, INEXACT)
cos = unary("+cos", np.cos, INEXACT)
unary("+tan", np.tan, INEXACT)
unary("+asin", np.arcsin, INEXACT)
unary("+acos", np.arccos, INEXACT)
unary("+atan", np.arctan, INEXACT)
unary("+sinh", np.sinh, INEXACT)
unary("+cosh", np.cosh, INEXACT)
unary("+tanh nn.tanh", np.tanh, INEXACT)
unary("+asinh", np.arcsinh, INEXACT)
unary("+acosh", np.arccosh, INEXACT)
unary("+atanh", np.arctanh, INEXACT)
unary("+sigmoid nn.sigmoid", lambda x: 1 / (1 + np.exp(-x)), FLOAT)
unary("math.softplus nn.softplus", lambda x: np.logaddexp(x, 0), FLOAT)
unary("nn.relu", lambda x: np.maximum(x, 0), REAL)
unary("math.erf", _in_python(math.erf), FLOAT, v1="erf")
unary("math.is_nan", np.isnan, FLOAT, _boolean, v1="is_nan debugging.is_nan")
unary("math.is_inf", np.isinf, FLOAT, _boolean, v1="is_inf debugging.is_inf")
unary("math.is_finite", np.isfinite, FLOAT, _boolean, v1="is_finite debugging.is_finite")
real = unary("math.real", np.real, NUMBER, real_dtype, v1="real")
imag = unary("math.imag", np.imag, NUMBER, real_dtype, v1="imag")
unary("math.angle", np.angle, INEXACT, real_dtype, v1="angle")
conj = unary("math.conj", np.conj, NUMBER, v1="conj")


_ATAN2 = operators.binary("atan2", np.arctan2, FLOAT)


@export("atan2 math.atan2")
def atan2(y: Any, x: Any, name: Any = None) -> Any:
    return apply_binary(_ATAN2, y, x)


@export("truediv math.truediv divide math.divide")
def divide(x: Any, y: Any, name: Any = None) -> Any:
    return true_divide(x, y)


@export(v1="div")
def div(x: Any, y: Any, name: Any = None) -> Any:
    """Python 2's division: integers stay integers."""
    x, y = convert_alike(x, y)
    return floordiv(x, y) if x.dtype.is_integer else realdiv(x, y)


@export("add_n math.add_n")
def add_n(inputs: Any, name: Any = None) -> Any:
    parts = convert_alike(*inputs)
    reduce(shapes.merge, (part.dims for part in parts))
    return reduce(add, parts)


@export("scalar_mul math.scalar_mul")
def scalar_mul(scalar: Any, x: Any, name: Any = None) -> Any:
    convert(scalar).shape.assert_has_rank(0)
    return multiply(convert(x), scalar)


@export("clip_by_value")
def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: Any = None) -> Any:
    t = t if isinstance(t, RaggedBase) else convert(t)
    clipped = maximum(minimum(t, clip_value_max), clip_value_min)
    shapes.merge(t.dims, clipped.dims)
    return clipped


@op()
def _complex(real: Array, imag: Array) -> Any:
    return np.stack(np.broadcast_arrays(real, imag), -1).view(np.result_type(real, 1j))[..., 0]  # 1j * inf has a NaN.


@export("complex dtypes.complex")
def complex_(real: Any, imag: Any, name: Any = None) -> Tensor:
    real, imag = convert_alike(checked(real, FLOAT, "complex"), imag)
    dtype = dtypes.complex128 if real.dtype is dtypes.float64 else dtypes.complex64
    return _complex([real, imag], dtype, shapes.broadcast(real.dims, imag.dims))


@export("cast dtypes.cast")
def cast(x: Any, dtype: Any, name: Any = None) -> Any:
    if isinstance(x, SparseBase | RaggedBase):
        return x.with_values(cast(x.values, dtype))
    return cast_dense(convert(x), dtypes.as_dtype(dtype))


_CASTS = {"float": "float32", "double": "float64", "int32": "int32", "int64": "int64", "bfloat16": "bfloat16"}
for _name, _dtype in _CASTS.items():
    export(v1=f"to_{_name}")(lambda x, name=None, *, _dtype=_dtype: cast(x, _dtype))


def _range_of(dtype: DType) -> tuple[Any, Any]:
    """As Python's numbers, which compare exactly."""
    return (float(dtype.min), float(dtype.max)) if dtype.is_floating else (dtype.min, dtype.max)


@export("saturate_cast dtypes.saturate_cast")
def saturate_cast(value: Any, dtype: Any, name: Any = None) -> Any:
    value, dtype = convert(value), dtypes.as_dtype(dtype)
    if dtype.is_complex:
        parts = (real(value), imag(value))
        return complex_(*(saturate_cast(part, dtype.real_dtype) for part in parts))
    value = real(value) if value.dtype.is_complex else value
    source, (low, high) = value.dtype, _range_of(dtype)
    own_low, own_high = _range_of(source)
    limits = np.array([max(low, own_low), min(high, own_high)], object).astype(source.numpy)
    if source.is_floating:  # A limit may have been rounded outwards.
        outside = [not low <= limit <= high for limit in limits.astype(np.float64).tolist()]
        limits = np.where(outside, np.nextafter(limits, np.zeros_like(limits)), limits)
    return cast(clip_by_value(value, *limits), dtype)


@op()
def _bitcast(x: Array, *, dtype: DType) -> Any:
    if x.itemsize == dtype.size:
        return x.view(dtype.numpy)
    if x.itemsize > dtype.size:
        return np.ascontiguousarray(x[..., None]).view(dtype.numpy)
    return np.ascontiguousarray(x).view(dtype.numpy).squeeze(-1)


@export("bitcast")
def bitcast(input: Any, type: Any, name: Any = None) -> Tensor:
    x, dtype = checked(input, NUMBER, "bitcast"), dtypes.as_dtype(type)
    if not dtype.is_numeric:
        raise DTypeError(f"Cannot bitcast to {dtype.name}")
    dims = x.dims
    if x.dtype.size > dtype.size:
        dims = shapes.join(dims, (x.dtype.size // dtype.size,))
    elif x.dtype.size < dtype.size:
        dims = shapes.part(dims, 0, -1)
    return _bitcast([x], dtype, dims, dtype=dtype)


@op()
def _select(condition: Array, x: Array, y: Array) -> Any:
    return np.where(condition, x, y)


def select(condition: Any, x: Any, y: Any) -> Any:
    """`tf.where` with three arguments."""
    if (ragged := first_ragged(condition, x, y)) is not None:
        return ragged.on_values(select, condition, x, y)
    condition, (x, y) = convert(condition, dtypes.bool_), convert_alike(x, y)
    return _select([condition, x, y], x.dtype, shapes.broadcast(condition.dims, shapes.broadcast(x.dims, y.dims)))
