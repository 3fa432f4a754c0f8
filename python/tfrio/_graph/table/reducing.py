"""numpy's functions that look along an axis."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np

from tfrio._base.dtypes import DType, as_dtype, bool_, float16, float64, int64, uint64
from tfrio._graph.recording import refuse
from tfrio._graph.table import basics
from tfrio._graph.table.basics import as_axes, astype, implements, lift, numeric, op, reshape, wide, with_axes
from tfrio._graph.traced import Traced, product


def _reduce(how: str, x: Traced, axis: Any, keepdims: bool) -> Traced:
    axes = sorted(as_axes(axis, x.ndim))
    for _, neighbours in itertools.groupby(enumerate(axes), lambda pair: pair[1] - pair[0]):
        run = [own for _, own in neighbours]
        dims = [1 if own in run else size for own, size in enumerate(x.dims)]
        x = op("reduce", {"how": how, "first": run[0], "last": run[-1]}, [x], x.dtype, dims)
    return x if keepdims else with_axes(x, [own for own in range(x.ndim) if own not in axes])


def _total_type(x: Traced, dtype: Any) -> DType:
    return {"b": int64, "i": int64, "u": uint64}.get(x.dtype.kind, x.dtype) if dtype is None else as_dtype(dtype)


def _total(how: str, a: Traced, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Traced:
    dtype = _total_type(numeric(a, how), dtype)
    return astype(_reduce(how, wide(astype(a, dtype)), axis, keepdims), dtype)


def _extreme(how: str, a: Traced, axis: Any = None, *, keepdims: bool = False, initial: Any = None) -> Traced:
    x: Any = wide(a) if numeric(a, how).dtype == float16 else a
    if initial is not None:
        x = np.expand_dims(x, 0) if not x.ndim else x
        for own in as_axes(axis, x.ndim):
            widths = [(0, int(own == other)) for other in range(x.ndim)]
            x = np.pad(x, widths, constant_values=basics.operand(initial, a.dtype))
    return astype(_reduce(how, x, axis, keepdims and bool(a.ndim)), a.dtype)


implements(np.sum)(functools.partial(_total, "sum"))
implements(np.prod)(functools.partial(_total, "prod"))
implements(np.min, np.amin)(functools.partial(_extreme, "min"))
implements(np.max, np.amax)(functools.partial(_extreme, "max"))


@implements(np.count_nonzero)
def _count_nonzero(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Traced:
    return _total("sum", astype(a, bool_), axis, keepdims=keepdims)


implements(np.any)(lambda a, axis=None, *, keepdims=False: _count_nonzero(a, axis, keepdims=keepdims) > 0)
implements(np.all)(lambda a, axis=None, *, keepdims=False: _count_nonzero(a == 0, axis, keepdims=keepdims) == 0)


def _float_type(x: Traced, dtype: Any) -> DType:
    found = as_dtype(dtype) if dtype is not None else x.dtype if x.dtype.kind == "f" else float64
    if found.kind != "f":
        refuse(f"a mean in {found} cannot be traced", "convert the result with astype")
    return found


def _count(x: Traced, axis: Any) -> Any:
    return product([x.size_at(own) for own in as_axes(axis, x.ndim)])


@implements(np.mean)
def _mean(a: Traced, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Traced:
    dtype = _float_type(numeric(a, "mean"), dtype)
    return astype(_reduce("sum", wide(astype(a, dtype)), axis, keepdims) / _count(a, axis), dtype)


def _variance(a: Traced, axis: Any = None, dtype: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    x = wide(astype(a, _float_type(numeric(a, "std"), dtype)))
    squares = _reduce("sum", np.square(x - _mean(x, axis, keepdims=True)), axis, keepdims)
    return squares / astype(lift(np.maximum(_count(a, axis) - ddof, 0)), x.dtype)


@implements(np.var)
def _var(a: Traced, axis: Any = None, dtype: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Traced:
    return astype(_variance(a, axis, dtype, ddof=ddof, keepdims=keepdims), _float_type(a, dtype))


@implements(np.std)
def _std(a: Traced, axis: Any = None, dtype: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Traced:
    return astype(np.sqrt(_variance(a, axis, dtype, ddof=ddof, keepdims=keepdims)), _float_type(a, dtype))


def _scan(how: str, a: Traced, axis: int | None) -> tuple[Any, Any, int]:
    """`a` with the axis last, the scan along it, and the axis."""
    x = reshape(a, [-1]) if axis is None or not a.ndim else a
    own = basics.as_axis(axis or 0, x.ndim)
    lines: Any = np.moveaxis(numeric(x, how), own, -1)
    dims = [*lines.dims[:-1], 1] if how in ("argmin", "argmax") else lines.dims
    return lines, op("scan", how, [wide(lines)], wide(lines).dtype if how == "cumsum" else int64, dims), own


@implements(np.cumsum)
def _cumsum(a: Traced, axis: int | None = None, dtype: Any = None) -> Traced:
    dtype = _total_type(a, dtype)
    _, sums, own = _scan("cumsum", astype(a, dtype), axis)
    return astype(np.moveaxis(sums, -1, own), dtype)


def _best(how: str, a: Traced, axis: int | None = None, *, keepdims: bool = False) -> Any:
    _, places, own = _scan(how, a, axis)
    if not keepdims:
        return with_axes(places, range(places.ndim - 1))
    return reshape(places, [1] * a.ndim) if axis is None else np.moveaxis(places, -1, own)


implements(np.argmin)(functools.partial(_best, "argmin"))
implements(np.argmax)(functools.partial(_best, "argmax"))


@implements(np.argsort)
def _argsort(a: Traced, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Any:
    """Every kind is stable."""
    _, order, own = _scan("argsort", a, axis)
    return np.moveaxis(order, -1, own)


@implements(np.sort)
def _sort(a: Traced, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Any:
    lines, order, own = _scan("argsort", a, axis)
    *outer, size = lines.shape
    starts = reshape(basics.arange(product(outer)), [*outer, 1]) * size
    return np.moveaxis(basics.take(lines.ravel(), order + starts), -1, own)


@implements(np.searchsorted)
def _search_sorted(a: Any, v: Any, side: str = "left") -> Traced:
    lists, values = (Traced(numeric(each, "searchsorted").node) for each in (a, v))
    if lists.ndim != 1 or side not in ("left", "right"):
        raise ValueError('searchsorted needs an array of one dimension, and the side "left" or "right"')
    inputs = [wide(astype(x, basics.promoted(lists, values))) for x in (lists, values)]
    return op("search_sorted", {"right": side == "right"}, inputs, int64, values.dims)


@implements(np.digitize)
def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    side, bins = "left" if right else "right", bins if basics.has_traced(bins) else np.asarray(bins)
    edges: Any = lift(bins) if basics.has_traced(bins) else bins
    rises, falls = np.all(edges[:-1] <= edges[1:]), np.all(edges[:-1] >= edges[1:])
    edges = basics.require(lift(edges), rises | falls, "bins must be monotonically increasing or decreasing")
    if rises is np.True_:
        return _search_sorted(edges, x, side)
    return np.where(rises, _search_sorted(edges, x, side), edges.size - _search_sorted(edges[::-1], x, side))


@implements(np.matmul)
def _matmul(left: Any, right: Any) -> Traced:
    a, b = (Traced(numeric(each, "matmul").node) for each in (left, right))
    if not a.ndim or not b.ndim:
        raise ValueError("matmul does not take scalars")
    dtype, rank = basics.promoted(a, b), max(a.ndim, b.ndim, 2)
    x, y = (basics.with_rank(wide(astype(each, dtype)), rank) for each in (a, b if b.ndim > 1 else b[:, None]))
    dims = [*basics.common_dims(x.dims[:-2], y.dims[:-2]), x.dims[-2], y.dims[-1]]
    kept = [*range(rank - 2), *[rank - 2] * (a.ndim > 1), *[rank - 1] * (b.ndim > 1)]
    return astype(with_axes(op("matmul", None, [x, y], x.dtype, dims), kept), dtype)


@implements(np.dot)
def _dot(a: Any, b: Any) -> Any:
    if lift(b).ndim > 2:
        refuse("np.dot of arrays of this rank cannot be traced", "use np.matmul")
    return _matmul(a, b) if lift(a).ndim and lift(b).ndim else Traced(lift(a).node) * Traced(lift(b).node)


@implements(np.linalg.norm)
def _norm(x: Traced, *, axis: Any = None, keepdims: bool = False) -> Any:
    return np.sqrt(_total("sum", np.square(astype(x, _float_type(x, None))), axis, keepdims=keepdims))
