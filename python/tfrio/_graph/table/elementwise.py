"""numpy's ufuncs, and Python's operators."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio._base import kernels
from tfrio._base.dtypes import DType, bool_, float16, float32, float64, int64, string, uint64
from tfrio._graph.recording import TABLE, current, refuse
from tfrio._graph.table import basics
from tfrio._graph.table.basics import astype, implements, lift, loop, operand, promoted, require, weak_kind
from tfrio._graph.traced import Traced, python_operator

_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_BITWISE = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_ROUNDINGS = (np.floor, np.ceil, np.trunc, np.rint)
#: The core has a loop of each one's name.
_LOOPS = (
    *(np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder, np.minimum, np.maximum),
    *(np.negative, np.absolute, np.left_shift, np.right_shift, np.sqrt, np.exp, np.expm1, np.log, np.log1p, np.log2),
    *(np.log10, np.sin, np.cos, np.tan, np.tanh, np.arctan2, *_BITWISE, *_ROUNDINGS),
)
#: These are built from others. Their operands come in the type that numpy computes in.
_BUILT: dict[np.ufunc, Callable[..., Any]] = {
    np.positive: lambda x: x,
    np.fabs: np.absolute,
    np.square: lambda x: x * x,
    np.invert: lambda x: x ^ np.invert(np.zeros((), x.dtype)),
    np.sign: lambda x: np.where(x != x, x, astype(x > 0, x.dtype) - astype(x < 0, x.dtype)),
    np.isnan: lambda x: x != x,
    np.isinf: lambda x: abs(x) == math.inf,
    np.isfinite: lambda x: abs(x) < math.inf,
    np.radians: lambda x: x * (math.pi / 180),
    np.deg2rad: lambda x: x * (math.pi / 180),
    np.degrees: lambda x: x * (180 / math.pi),
    np.rad2deg: lambda x: x * (180 / math.pi),
    np.logical_not: lambda x: ~astype(x, bool_),
    np.logical_and: lambda x, y: astype(x, bool_) & astype(y, bool_),
    np.logical_or: lambda x, y: astype(x, bool_) | astype(y, bool_),
    np.logical_xor: lambda x, y: astype(x, bool_) ^ astype(y, bool_),
}


def _resolved(ufunc: np.ufunc, values: tuple[Any, ...]) -> tuple[list[Traced], DType]:
    """The operands in the types of numpy's loop, and the type of its result. Halves are computed in float32."""
    given = [value if weak_kind(value) else basics.numeric(value, ufunc.__name__) for value in values]
    types = [promoted(*given) if weak_kind(value) else value.dtype for value in given]
    if ufunc.__name__.startswith("logical"):
        types = [bool_] * len(types)
    try:
        *types, result = ufunc.resolve_dtypes((*types, None))
    except TypeError as error:
        refuse(f"numpy's {ufunc.__name__} does not take {', '.join(map(str, types))}", f"convert with astype ({error})")
    operands = [operand(value, dtype) for value, dtype in zip(given, types, strict=True)]
    return [astype(x, float32) if x.dtype == float16 else x for x in operands], result


def _apply(ufunc: np.ufunc, *values: Any) -> Traced:
    operands, result = _resolved(ufunc, values)
    name, dtype = ufunc.__name__, operands[0].dtype
    if ufunc in _BUILT:
        return astype(_BUILT[ufunc](*operands), result)
    if ufunc in _ROUNDINGS and dtype.kind != "f":
        return operands[0]
    return astype(loop("bitwise_or" if (name, dtype) == ("add", bool_) else name, dtype, *operands), result)


@implements(np.power)
def _power(base: Any, exponent: Any) -> Traced:
    (x, y), result = _resolved(np.power, (base, exponent))
    if weak_kind(exponent) and not isinstance(exponent, Traced) and exponent in (0.5, 2):
        return astype(x * x if exponent == 2 else loop("sqrt", x.dtype, x), result)
    if x.dtype.kind == "i":
        # numpy looks only at the exponents that it uses.
        y = require(y, (y >= 0) | (x != x), "integers cannot be raised to negative powers")
    return astype(loop("power", x.dtype, x, y), result)


def _exact(value: Any, other: Any) -> Any:
    """Python's integers compare exactly with numpy's, whether they fit those or not."""
    if weak_kind(value) != "i" or promoted(other).kind not in "biu":
        return value
    if isinstance(value, Traced):
        return Traced(value.node)
    limits = np.iinfo(promoted(other, 0))
    return value if limits.min <= value <= limits.max else math.inf if value > 0 else -math.inf


def _compare(ufunc: np.ufunc, left: Any, right: Any) -> Any:
    if any(isinstance(each, str) or getattr(each, "dtype", bool_).kind in "UT" for each in (left, right)):
        refuse("a record's strings are bytes, which never equal a str", 'write b"text"')
    if left is None or right is None:
        refuse("a traced value is never None", "leave the test out")
    if ufunc in (np.greater, np.greater_equal):
        return _compare(np.less if ufunc is np.greater else np.less_equal, right, left)
    if promoted(left, right) == string:
        strings, dims = basics.aligned(lift(left), lift(right))
        return _compare(ufunc, basics.op("compare_strings", None, strings, int64, dims), 0)
    left, right = _exact(left, right), _exact(right, left)
    if not (weak_kind(left) or weak_kind(right)) and {lift(left).dtype.kind, lift(right).dtype.kind} == {"i", "u"}:
        left, right = lift(left), lift(right)
        if uint64 in (left.dtype, right.dtype):
            as_unsigned = _compare(ufunc, astype(left, uint64), astype(right, uint64))
            return where(
                (left < 0) | (right < 0), ufunc(*(-1 if x.dtype.kind == "i" else 0 for x in (left, right))), as_unsigned
            )
    return loop(ufunc.__name__, bool_, *_resolved(ufunc, (left, right))[0])


for _ufunc in (*_LOOPS, *_BUILT, *_COMPARISONS):
    implements(_ufunc)(functools.partial(_compare if _ufunc in _COMPARISONS else _apply, _ufunc))
implements(np.divmod)(lambda x, y: (np.floor_divide(x, y), np.remainder(x, y)))


def _is_bytes(value: Any) -> bool:
    return value.dtype == string and not value.is_array if isinstance(value, Traced) else isinstance(value, bytes)


def _is_count(value: Any) -> bool:
    return isinstance(value, Traced) and not value.is_array and value.dtype.kind in "biu"


def _operator(ufunc: np.ufunc, *values: Any) -> Any:
    """Between Python's own numbers, it gives another, by Python's rules."""
    if ufunc in _COMPARISONS and all(map(_is_bytes, values)):
        return Traced(current().call(ufunc, *values).node, is_weak=True)
    if ufunc is np.multiply and any(isinstance(each, list | tuple) for each in values) and any(map(_is_count, values)):
        refuse("a list cannot be repeated a traced number of times", "use tfrio.ops.full, np.tile or np.pad")
    if not all(map(weak_kind, values)):
        # numpy's operator squares, which gives int8 for booleans.
        squares = ufunc is np.power and type(values[1]) is int and values[1] == 2 and values[0].ndim
        return np.square(values[0]) if squares else current().call(ufunc, *values)
    if ufunc is np.invert and values[0].dtype == bool_:
        refuse("~ of Python's True is -2, and comparing sizes, single draws or bytes gives Python's bool", "use not")
    if ufunc not in _COMPARISONS + _BITWISE:
        values = tuple(operand(value, int64) if weak_kind(value) == "b" else value for value in values)
    if ufunc is np.power and weak_kind(values[1]) == "i" and not isinstance(values[1], Traced) and values[1] < 0:
        values = values[0], float(values[1])
    result = current().call(ufunc, *values)
    if ufunc in (np.divide, np.floor_divide, np.remainder):
        result = require(result, values[1] != 0, "division by zero")
    if ufunc in (np.multiply, np.power, np.left_shift) and result.dtype == int64:
        x, y = (operand(value, float64) for value in values)
        rough = np.multiply(x, np.power(2.0, y)) if ufunc is np.left_shift else ufunc(x, y)
        result = require(result, abs(rough) < 2.0**63, "the integer does not fit in 64 bits")
    return Traced(result.node, is_weak=True)


TABLE[python_operator] = _operator


@implements(np.where, array=True)
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return np.nonzero(condition)
    dtype, flags = promoted(*choices), astype(basics.numeric(condition, "np.where's condition"), bool_)
    # Unlike a ufunc, it may wrap one of Python's integers that does not fit.
    x, y = (
        operand(np.where(False, np.zeros((), dtype), each).astype(dtype) if type(each) is int else each, dtype)
        for each in choices
    )
    if dtype.kind not in "Oc":
        return loop("where", dtype, flags, x, y)
    first, second = (basics.reshape(basics.arange(each.size), each.shape) for each in (x, y))
    return basics.take(basics.join([x.ravel(), y.ravel()], 0), where(flags, first, second + x.size))


@implements(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    x, bounds = lift(a), {np.maximum: min if a_min is None else a_min, np.minimum: max if a_max is None else a_max}
    own, x = x.dtype, astype(x, promoted(Traced(x.node), *(bound for bound in bounds.values() if bound is not None)))
    for ufunc, bound in bounds.items():
        if weak_kind(bound) == "i" and own.kind in "iu":
            # numpy leaves out a bound that lies beyond what the type can hold.
            end = np.iinfo(own).min if ufunc is np.maximum else np.iinfo(own).max
            is_beyond = bound < end if ufunc is np.maximum else bound > end
            if isinstance(bound, Traced):
                bound = Traced(where(is_beyond, end, bound).node, is_weak=True) if end < 2**63 else bound
            elif is_beyond:
                continue
        x = Traced(x.node) if bound is None else ufunc(Traced(x.node), bound)
    return x


@implements(np.round, np.around)
def _round(a: Traced, decimals: int = 0) -> Any:
    x, scale = Traced(a.node), 10.0 ** abs(decimals)
    if x.dtype.kind in "iu" and decimals >= 0:
        return x
    rounded = np.rint(x) if not decimals else np.rint(x * scale) / scale if decimals > 0 else np.rint(x / scale) * scale
    return rounded if x.dtype == bool_ else astype(rounded, x.dtype)


@implements(np.nan_to_num)
def _nan_to_num(x: Traced, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Any:
    if x.dtype.kind != "f":
        return basics.numeric(x, "nan_to_num")
    largest = np.finfo(x.dtype).max
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
    for_nan, for_high, for_low = (operand(value, x.dtype) for value in (nan, high, low))
    return where(x != x, for_nan, where(x == math.inf, for_high, where(x == -math.inf, for_low, x)))


@implements(kernels.cast_dense)
def _checked_cast(array: Traced, dtype: DType, key: Any) -> Traced:
    node = basics.narrow(array, dtype).node
    return Traced(
        node.but(place=node.place._replace(feature=key)) if isinstance(key, str) and node.op == "narrow" else node
    )
