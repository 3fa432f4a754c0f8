"""The ops that a tensor needs for itself: those behind its operators, its indexing, its length and its conversion.

Here they are only described, in terms of arrays and shapes. `tensor.py` applies them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tfrio.compat._core import arrays, dtypes, shapes
from tfrio.compat._core.dtypes import BOOL, INEXACT, INTEGER, NUMBER, REAL, STRING, Array, DType
from tfrio.compat._core.op_def import Kernel, OpDef
from tfrio.compat._core.shapes import Dims, TensorShape
from tfrio.errors import InvalidArgumentError


class Unary(NamedTuple):
    """An op on each entry of a tensor whose dtype is of one of `kinds`. `result` gives the dtype if it changes."""

    op: OpDef
    kinds: str
    result: Callable[[DType], DType] | None


class Binary(NamedTuple):
    """An op on two tensors that broadcast, of one dtype among `kinds`. `result` is the dtype if it changes."""

    op: OpDef
    kinds: str
    result: DType | None


def unary(name: str, kernel: Kernel, kinds: str, result: Callable[[DType], DType] | None = None) -> Unary:
    return Unary(OpDef(name, kernel), kinds, result)


def binary(name: str, kernel: Kernel, kinds: str, result: DType | None = None) -> Binary:
    return Binary(OpDef(name, kernel), kinds, result)


def dividing(kernel: Kernel) -> Kernel:
    def divide(x: Array, y: Array) -> Any:
        if y.dtype.kind in INTEGER and (arrays.is_traced(y) or not y.all()):
            y = arrays.require(y, (y != 0) | (x.size == 0), "Integer division by zero")
        return kernel(x, y)

    return divide


def _floor_divide(x: Array, y: Array) -> Any:
    # numpy corrects the quotient by the remainder, so 1.0 // 0.1 is 9 there and 10 in TensorFlow.
    return np.floor_divide(x, y) if x.dtype.kind in INTEGER else np.floor(x / y)


def real_dtype(dtype: DType) -> DType:
    return dtype.real_dtype


ADD = binary("add", np.add, NUMBER + STRING)
SUBTRACT = binary("subtract", np.subtract, NUMBER)
MULTIPLY = binary("multiply", np.multiply, NUMBER)
REALDIV = binary("realdiv", np.true_divide, INEXACT)
FLOORDIV = binary("floordiv", dividing(_floor_divide), REAL)
FLOORMOD = binary("floormod", dividing(np.mod), REAL)
POW = binary("pow", np.power, NUMBER)
EQUAL = binary("equal", np.equal, NUMBER + BOOL + STRING, dtypes.bool_)
LESS = binary("less", np.less, REAL, dtypes.bool_)
LESS_EQUAL = binary("less_equal", np.less_equal, REAL, dtypes.bool_)
GREATER = binary("greater", np.greater, REAL, dtypes.bool_)
GREATER_EQUAL = binary("greater_equal", np.greater_equal, REAL, dtypes.bool_)
LOGICAL_AND = binary("logical_and", np.logical_and, BOOL)
LOGICAL_OR = binary("logical_or", np.logical_or, BOOL)
LOGICAL_XOR = binary("logical_xor", np.logical_xor, BOOL)
BITWISE_AND = binary("bitwise_and", np.bitwise_and, INTEGER)
BITWISE_OR = binary("bitwise_or", np.bitwise_or, INTEGER)
BITWISE_XOR = binary("bitwise_xor", np.bitwise_xor, INTEGER)
LOGICAL_NOT = unary("logical_not", np.logical_not, BOOL)
INVERT = unary("invert", np.invert, INTEGER)
ABS = unary("abs", np.abs, "ifc", real_dtype)
NEGATIVE = unary("negative", np.negative, "ifc")


def _cast(x: Array, *, dtype: DType) -> Any:
    """Unlike the core's cast, TensorFlow's lets values overflow. Both reach float16 by way of float32."""
    x = x.real if x.dtype.kind == "c" and not dtype.is_complex else x
    return (x.astype(np.float32) if dtype.numpy == np.float16 else x).astype(dtype.numpy)


def _matmul(a: Array, b: Array) -> Any:
    if min(a.ndim, b.ndim) < 2:
        raise ValueError("the operands must be matrices")
    return np.matmul(a, b)


def product_dims(a: Dims, b: Dims) -> Dims:
    if not shapes.compatible((shapes.size_at(a, -1),), (shapes.size_at(b, -2),)):
        raise InvalidArgumentError(f"Matrix size-incompatible: {TensorShape(a)} and {TensorShape(b)}")
    outer = shapes.broadcast(shapes.part(a, 0, -2), shapes.part(b, 0, -2))
    return shapes.join(outer, (shapes.size_at(a, -2), shapes.size_at(b, -1)))


def _stack(*parts: Array, axis: int) -> Any:
    return np.stack(parts, axis)


#: Marks, in the key of a slice, a number that arrives as an input.
INPUT = "input"


def _strided_slice(x: Array, *bounds: Array, key: tuple[Any, ...]) -> Any:
    if bounds:
        numbers = map(arrays.number, bounds)
        key = map_key(lambda item: next(numbers) if item == INPUT else item, key)
    return arrays.item(x, key[0]) if len(key) == 1 and type(key[0]) is int else x[key]


def map_key(function: Callable[[Any], Any], key: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(
        slice(function(item.start), function(item.stop), function(item.step))
        if isinstance(item, slice)
        else function(item)
        for item in key
    )


def sliced_dims(dims: Dims, key: tuple[Any, ...]) -> Dims:
    if dims is None:
        return None
    spare = len(dims) - sum(item is not None and item is not ... for item in key)
    if spare < 0:
        raise InvalidArgumentError(f"Too many indices for a tensor of rank {len(dims)}")
    at = key.index(...) if ... in key else len(key)
    sizes = iter(dims)
    result: list[int | None] = []
    for item in (*key[:at], *[slice(None)] * spare, *key[at + 1 :]):
        size = 1 if item is None else next(sizes)
        if item is None or isinstance(item, slice):
            dynamic = item is not None and INPUT in (item.start, item.stop, item.step)
            result.append(None if size is None or dynamic else len(range(size)[item or slice(None)]))
        elif size is not None and item != INPUT and not -size <= item < size:
            raise InvalidArgumentError(f"Index {item} is out of bounds for an axis of size {size}")
    return tuple(result)


def _boolean_mask(x: Array, mask: Array, *, axis: int) -> Any:
    if not mask.ndim:
        raise ValueError("the mask cannot be a scalar")
    key: Any = (*[slice(None)] * axis, mask)
    return x[key]


CAST = OpDef("cast", _cast)
MATMUL = OpDef("matmul", _matmul)
SHAPE = OpDef("shape", lambda x: x.shape)
STACK = OpDef("stack", _stack)
STRIDED_SLICE = OpDef("strided_slice", _strided_slice)
BOOLEAN_MASK = OpDef("boolean_mask", _boolean_mask)
