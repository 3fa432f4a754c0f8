"""Arithmetic, comparisons and casts, applied to each entry."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from tfrio.compat._core import batching, dtypes, shapes, validation
from tfrio.compat._core.composite import RaggedTensor, SparseTensor
from tfrio.compat._core.dtypes import BOOL, FLOAT, INEXACT, INTEGER, NUMBER, REAL, STRING, Array, DType, DTypeError
from tfrio.compat._core.graph import Kernel, Op, op
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import (
    Tensor,
    checked,
    convert,
    convert_alike,
    describes_shape,
    known_entries,
    with_known,
)
from tfrio.errors import InvalidArgumentError, UnimplementedError


def _spellings(names: str) -> str:
    """A leading `+` stands for the top level and `tf.math` both."""
    return " ".join(f"{name[1:]} math.{name[1:]}" if name[0] == "+" else name for name in names.split())


def _publish(function: Callable[..., Any], label: str, names: str, v1: str) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = label
    return export(_spellings(names), v1=v1)(function)


def _label(names: str) -> str:
    return names.split()[0].lstrip("+").rpartition(".")[2]


def on_values(function: Callable[..., Any], *operands: Any) -> Any:
    """Applies an elementwise function to ragged operands, which must have the same rows, and dense ones."""
    leader = next(operand for operand in operands if isinstance(operand, RaggedTensor))
    values = []
    for operand in operands:
        if isinstance(operand, RaggedTensor):
            same = operand.row_splits is leader.row_splits
            values.append(operand.values if same else _same_rows(operand, leader))
        elif not isinstance(operand, int | float | str | bytes) and convert(operand).ndim == len(leader.shape):
            values.append(_for_each_value(convert(operand), leader))
        else:
            values.append(operand)
    return leader.with_values(function(*values))


def _for_each_value(column: Tensor, leader: RaggedTensor) -> Any:
    """Repeats each row of a dense operand for the values in that row of `leader`."""
    if shapes.size_at(column.dims, 1) != 1:
        raise UnimplementedError("A ragged tensor combines with a dense one only if that has one column")
    if column.shape[0] == 1:
        return column[0]
    rows = leader.value_rowids()
    column = validation.validated(column, validation.as_long, "the dense operand", leader.row_splits, 1)
    return _spread_rows([column, rows], column.dtype, shapes.join(rows.dims, shapes.part(column.dims, 2)))


@op()
def _spread_rows(column: Array, rows: Array) -> Any:
    return column[rows, 0]


def _same_rows(operand: RaggedTensor, leader: RaggedTensor) -> Any:
    flat = _require_same_rows.like(operand.flat_values, operand.row_splits, leader.row_splits)
    return operand.with_flat_values(flat).values


@op()
def _require_same_rows(values: Array, splits: Array, other_splits: Array) -> Any:
    if not np.array_equal(splits, other_splits):
        raise ValueError("the ragged tensors have rows of different lengths")
    return values


def unary(
    names: str, kernel: Kernel, kinds: str, result: Callable[[DType], DType] | None = None, v1: str = ""
) -> Callable[..., Any]:
    """Defines and publishes a function of one tensor."""
    operation = Op(_label(names), kernel, batching.elementwise)

    def function(x: Any, name: Any = None) -> Any:
        if isinstance(x, RaggedTensor | SparseTensor):
            return x.with_values(function(x.values))
        x = checked(x, kinds, operation.name)
        return operation([x], result(x.dtype) if result else x.dtype, x.dims)

    return _publish(function, operation.name, names, v1)


def _widened(x: Array, y: Array) -> tuple[Array, Array]:
    """Repeats a value for each channel along an image's rows, which gives numpy's inner loop a useful length."""
    if x.size > 4096 and x.ndim > 2 and y.ndim and 1 < y.shape[-1] < 8 and y.shape[-2:-1] in ((), (1,)):
        y = np.repeat(y if y.ndim > 1 else y[None], x.shape[-2], -2)
    return x, y


def _of_two_tensors(label: str, kernel: Kernel, kinds: str, result: DType | None = None) -> Callable[..., Any]:
    operation = Op(label, lambda x, y: kernel(*_widened(x, y)), batching.elementwise)

    def function(x: Any, y: Any, name: Any = None) -> Any:
        if isinstance(x, RaggedTensor) or isinstance(y, RaggedTensor):
            return on_values(function, x, y)
        x, y = convert_alike(x, y)
        checked(x, kinds, operation.name)
        return operation([x, y], result or x.dtype, shapes.broadcast(x.dims, y.dims))

    return function


def binary(names: str, kernel: Kernel, kinds: str, result: DType | None = None, v1: str = "") -> Callable[..., Any]:
    """Defines and publishes a function of two tensors of one dtype, which broadcast."""
    label = _label(names)
    return _publish(_of_two_tensors(label, kernel, kinds, result), label, names, v1)


def _dividing(kernel: Kernel) -> Kernel:
    def divide(x: Array, y: Array) -> Any:
        if y.dtype.kind in INTEGER and x.size and not y.all():
            raise InvalidArgumentError("Integer division by zero")
        return kernel(x, y)

    return divide


def _floor_divide(x: Array, y: Array) -> Any:
    # numpy corrects the quotient by the remainder, so 1.0 // 0.1 is 9 there and 10 in TensorFlow.
    return np.floor_divide(x, y) if x.dtype.kind in INTEGER else np.floor(x / y)


def _truncating_divide(x: Array, y: Array) -> Any:
    return (x - np.fmod(x, y)) // y if x.dtype.kind in INTEGER else np.trunc(x / y)


def _shifting(shift: np.ufunc) -> Kernel:
    return lambda x, y: shift(x, np.clip(y, 0, 8 * y.itemsize - 1))  # As TensorFlow does on a CPU.


def _square_root(x: Array, *, from_zero: bool = False) -> Any:
    return np.sqrt(np.maximum(x, 0) if from_zero else x)


def _in_python(function: Callable[[float], float]) -> Kernel:
    return np.vectorize(function, otypes=[float])


def _boolean(_: DType) -> DType:
    return dtypes.bool_


def _real(dtype: DType) -> DType:
    return dtype.real_dtype


EVERY = NUMBER + BOOL + STRING

add = binary("+add", np.add, NUMBER + STRING)
subtract = binary("+subtract", np.subtract, NUMBER)
multiply = binary("+multiply", np.multiply, NUMBER)
realdiv = binary("realdiv", np.true_divide, INEXACT)
floordiv = binary("math.floordiv", _dividing(_floor_divide), REAL, v1="floordiv floor_div")
truncatediv = binary("truncatediv", _dividing(_truncating_divide), REAL)
binary("math.floormod math.mod", _dividing(np.mod), REAL, v1="floormod mod")
binary("truncatemod", _dividing(np.fmod), REAL)
binary("math.divide_no_nan", lambda x, y: np.where(y == 0, 0, x / y), INEXACT, v1="div_no_nan")
binary("math.multiply_no_nan", lambda x, y: np.where(y == 0, 0, x * y), INEXACT)
binary("math.squared_difference", lambda x, y: np.square(x - y), REAL, v1="squared_difference")
binary("math.xlogy", lambda x, y: np.where(x == 0, 0, x * np.log(y)), FLOAT)
binary("+pow", np.power, NUMBER)
maximum = binary("+maximum", np.maximum, REAL)
minimum = binary("+minimum", np.minimum, REAL)
equal = binary("+equal", np.equal, EVERY, dtypes.bool_)
binary("+not_equal", np.not_equal, EVERY, dtypes.bool_)
binary("+less", np.less, REAL, dtypes.bool_)
binary("+less_equal", np.less_equal, REAL, dtypes.bool_)
binary("+greater", np.greater, REAL, dtypes.bool_)
binary("+greater_equal", np.greater_equal, REAL, dtypes.bool_)
binary("+logical_and", np.logical_and, BOOL)
binary("+logical_or", np.logical_or, BOOL)
binary("math.logical_xor", np.logical_xor, BOOL, v1="logical_xor")
binary("bitwise.bitwise_and", np.bitwise_and, INTEGER)
binary("bitwise.bitwise_or", np.bitwise_or, INTEGER)
binary("bitwise.bitwise_xor", np.bitwise_xor, INTEGER)
binary("bitwise.left_shift", _shifting(np.left_shift), INTEGER)
binary("bitwise.right_shift", _shifting(np.right_shift), INTEGER)

unary("+logical_not", np.logical_not, BOOL)
unary("bitwise.invert", np.invert, INTEGER)
unary("+abs", np.abs, "ifc", _real)
unary("+negative", np.negative, "ifc")
unary("+sign", np.sign, "if")
square = unary("+square", np.square, NUMBER)
sqrt = unary("+sqrt", _square_root, INEXACT)
rsqrt = unary("math.rsqrt", lambda x: 1 / np.sqrt(x), INEXACT, v1="rsqrt")
unary("math.reciprocal", np.reciprocal, INEXACT, v1="reciprocal")
exp = unary("+exp", np.exp, INEXACT)
unary("math.expm1", np.expm1, INEXACT, v1="expm1")
log = unary("math.log", np.log, INEXACT, v1="log")
unary("math.log1p", np.log1p, INEXACT, v1="log1p")
unary("+floor", np.floor, FLOAT)
unary("math.ceil", np.ceil, FLOAT, v1="ceil")
round_ = unary("+round", np.round, REAL)
unary("math.rint", np.rint, FLOAT, v1="rint")
unary("+sin", np.sin, INEXACT)
unary("+cos", np.cos, INEXACT)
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
unary("math.real", np.real, NUMBER, _real, v1="real")
unary("math.imag", np.imag, NUMBER, _real, v1="imag")
unary("math.angle", np.angle, INEXACT, _real, v1="angle")
unary("math.conj", np.conj, NUMBER, v1="conj")


_atan2 = _of_two_tensors("atan2", np.arctan2, FLOAT)


@export("atan2 math.atan2")
def atan2(y: Any, x: Any, name: Any = None) -> Any:
    return _atan2(y, x)


@export("truediv math.truediv divide math.divide")
def divide(x: Any, y: Any, name: Any = None) -> Any:
    """Python 3's division: integers become float32 up to 16 bits, and float64 above."""
    if isinstance(x, RaggedTensor) or isinstance(y, RaggedTensor):
        return on_values(divide, x, y)
    x, y = convert_alike(x, y)
    if x.dtype.is_integer:
        x, y = (cast(value, dtypes.float32 if x.dtype.size <= 2 else dtypes.float64) for value in (x, y))
    return realdiv(x, y)


@export(v1="div")
def div(x: Any, y: Any, name: Any = None) -> Any:
    """Python 2's division: integers stay integers."""
    x, y = convert_alike(x, y)
    return floordiv(x, y) if x.dtype.is_integer else realdiv(x, y)


@export("add_n math.add_n")
def add_n(inputs: Any, name: Any = None) -> Any:
    return reduce(add, convert_alike(*inputs))


@export("scalar_mul math.scalar_mul")
def scalar_mul(scalar: Any, x: Any, name: Any = None) -> Any:
    convert(scalar).shape.assert_has_rank(0)
    return multiply(convert(x), scalar)


@export("clip_by_value")
def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: Any = None) -> Any:
    return maximum(minimum(t, clip_value_max), clip_value_min)


@op(batching.elementwise)
def _complex(real: Array, imag: Array) -> Any:
    return real + 1j * imag


@export("complex dtypes.complex")
def complex_(real: Any, imag: Any, name: Any = None) -> Tensor:
    real, imag = convert_alike(checked(real, FLOAT, "complex"), imag)
    dtype = dtypes.complex128 if real.dtype is dtypes.float64 else dtypes.complex64
    return _complex([real, imag], dtype, shapes.broadcast(real.dims, imag.dims))


@op(batching.elementwise)
def _cast(x: Array, *, dtype: DType) -> Any:
    return (x.real if x.dtype.kind == "c" and not dtype.is_complex else x).astype(dtype.numpy)


@export("cast dtypes.cast")
def cast(x: Any, dtype: Any, name: Any = None) -> Any:
    if isinstance(x, SparseTensor | RaggedTensor):
        return x.with_values(cast(x.values, dtype))
    x, dtype = convert(x), dtypes.as_dtype(dtype)
    if x.dtype is dtype:
        return x
    if dtypes.string in (x.dtype, dtype):
        raise UnimplementedError(f"Cast {x.dtype.name} to {dtype.name} is not supported: see tf.strings")
    result = _cast([x], dtype, x.dims, dtype=dtype)
    return with_known(result, known_entries(x)) if describes_shape(x) and describes_shape(result) else result


def _cast_to(dtype: DType) -> Callable[..., Any]:
    return lambda x, name=None: cast(x, dtype)


for _name, _dtype in [
    ("to_float", dtypes.float32),
    ("to_double", dtypes.float64),
    ("to_int32", dtypes.int32),
    ("to_int64", dtypes.int64),
    ("to_bfloat16", dtypes.bfloat16),
]:
    export(v1=_name)(_cast_to(_dtype))


def _range_of(dtype: DType) -> tuple[Any, Any]:
    """As Python's numbers, which compare exactly."""
    return (float(dtype.min), float(dtype.max)) if dtype.is_floating else (dtype.min, dtype.max)


@export("saturate_cast dtypes.saturate_cast")
def saturate_cast(value: Any, dtype: Any, name: Any = None) -> Any:
    value, dtype = convert(value), dtypes.as_dtype(dtype)
    source, (low, high) = value.dtype, _range_of(dtype)
    own_low, own_high = _range_of(source)
    limits = np.array([max(low, own_low), min(high, own_high)], object).astype(source.numpy)
    if source.is_floating:  # A limit may have been rounded outwards.
        outside = [not low <= limit <= high for limit in limits.astype(np.float64).tolist()]
        limits = np.where(outside, np.nextafter(limits, np.zeros_like(limits)), limits)
    return cast(clip_by_value(value, *limits), dtype)


@op(batching.trailing_axes)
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


@op(batching.elementwise)
def _select(condition: Array, x: Array, y: Array) -> Any:
    return np.where(condition, x, y)


def select(condition: Any, x: Any, y: Any) -> Any:
    """`tf.where` with three arguments."""
    if any(isinstance(operand, RaggedTensor) for operand in (condition, x, y)):
        return on_values(select, condition, x, y)
    condition, (x, y) = checked(condition, BOOL, "where"), convert_alike(x, y)
    return _select([condition, x, y], x.dtype, shapes.broadcast(condition.dims, shapes.broadcast(x.dims, y.dims)))
