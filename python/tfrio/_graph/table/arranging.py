"""numpy's functions that move, repeat and join elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrio._base import kernels
from tfrio._base.dtypes import as_dtype, string
from tfrio._graph.merging import choose
from tfrio._graph.recording import TABLE, refuse
from tfrio._graph.table import basics
from tfrio._graph.table.basics import arange, as_axes, as_axis, as_size, implements, lift, reshape, take, with_axes
from tfrio._graph.traced import Traced, product

implements(np.shape)(lambda a: a.shape)
implements(np.ndim)(lambda a: a.ndim)
implements(np.copy, array=True)(lambda a: a)
implements(np.ravel, view=True)(lambda a: reshape(a, [-1]))
implements(np.atleast_1d, view=True)(lambda a: basics.with_rank(a, max(a.ndim, 1)))
implements(np.reshape, view=True)(lambda a, shape: reshape(a, basics.as_sizes(shape)))
implements(np.broadcast_to, view=True)(lambda array, shape: basics.broadcast(array, basics.as_sizes(shape)))
implements(np.fliplr, view=True)(lambda m: np.flip(m, 1))
implements(np.flipud, view=True)(lambda m: np.flip(m, 0))
TABLE[np.size] = lambda a, axis=None: a.size if axis is None else a.size_at(axis)


@implements(np.transpose, view=True)
def _transpose(a: Traced, axes: Any = None) -> Traced:
    order = range(a.ndim)[::-1] if axes is None else as_axes(axes, a.ndim)
    if len(order) != a.ndim:
        raise ValueError(f"the axes {axes} do not match an array of {a.ndim} dimensions")
    return with_axes(a, order)


@implements(np.moveaxis, view=True)
def _move_axes(a: Traced, source: Any, destination: Any) -> Traced:
    moved = dict(zip(as_axes(destination, a.ndim), as_axes(source, a.ndim), strict=True))
    others = (axis for axis in range(a.ndim) if axis not in moved.values())
    return with_axes(a, [moved[axis] if axis in moved else next(others) for axis in range(a.ndim)])


@implements(np.swapaxes, view=True)
def _swap_axes(a: Traced, axis1: int, axis2: int) -> Traced:
    first, second = as_axis(axis1, a.ndim), as_axis(axis2, a.ndim)
    return with_axes(a, [{first: second, second: first}.get(axis, axis) for axis in range(a.ndim)])


@implements(np.expand_dims, view=True)
def _expand_dims(a: Traced, axis: Any) -> Traced:
    rank, own = a.ndim + np.size(axis), iter(range(a.ndim))
    return with_axes(a, [None if place in as_axes(axis, rank) else next(own) for place in range(rank)])


@implements(np.squeeze, view=True)
def _squeeze(a: Traced, axis: Any = None) -> Traced:
    if axis is None and None in a.dims:
        refuse("the rank after squeeze would depend on a size that varies", "give the axis")
    dropped = [own for own, size in enumerate(a.dims) if size == 1] if axis is None else as_axes(axis, a.ndim)
    return with_axes(a, [own for own in range(a.ndim) if own not in dropped])


@implements(np.flip, view=True)
def _flip(m: Traced, axis: Any = None) -> Traced:
    for own in as_axes(axis, m.ndim):
        m = basics.sliced(m, own, slice(None, None, -1))
    return m


@implements(np.rot90, view=True)
def _rot90(m: Traced, k: Any = 1, axes: Sequence[int] = (0, 1)) -> Any:
    (first, second), turns = as_axes(axes, m.ndim), as_size(k, "k") % 4
    half = choose(turns >= 2, lambda: _flip(m, axes), lambda: m)
    return choose(turns % 2 == 1, lambda: _swap_axes(_flip(half, second), first, second), lambda: half)


def _alike(arrays: Any, dtype: Any) -> list[Traced]:
    parts = [Traced(lift(each).node) for each in arrays]
    return [basics.astype(part, basics.promoted(*parts) if dtype is None else dtype) for part in parts]


@implements(np.concatenate)
def _concatenate(arrays: Any, axis: int | None = 0, *, dtype: Any = None) -> Traced:
    parts = [part if axis is not None else reshape(part, [-1]) for part in _alike(arrays, dtype)]
    return basics.join(parts, as_axis(axis or 0, parts[0].ndim))


@implements(np.stack)
def _stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Traced:
    return _concatenate([_expand_dims(part, axis) for part in _alike(arrays, dtype)], axis)


@implements(np.append)
def _append(arr: Any, values: Any, axis: int | None = None) -> Traced:
    return _concatenate([arr, values], axis)


@implements(np.vstack)
def _vstack(tup: Any) -> Traced:
    return _concatenate([basics.with_rank(part, max(part.ndim, 2)) for part in map(lift, tup)])


@implements(np.hstack)
def _hstack(tup: Any) -> Traced:
    parts = [basics.with_rank(part, max(part.ndim, 1)) for part in map(lift, tup)]
    return _concatenate(parts, int(parts[0].ndim > 1))


@implements(kernels.side_by_side)
def _side_by_side(arrays: Sequence[Traced], leading_axes: int) -> Traced:
    parts = [reshape(x, [*x.shape[:leading_axes], product(x.shape[leading_axes:])]) for x in arrays]
    return basics.join(parts, leading_axes)


@implements(np.full_like, array=True)
def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Traced:
    value = basics.operand(fill_value, lift(a).dtype if dtype is None else as_dtype(dtype))
    return basics.broadcast(value, lift(a).shape if shape is None else basics.as_sizes(shape))


implements(np.zeros_like, array=True)(lambda a, dtype=None, *, shape=None: _full_like(a, 0, dtype, shape=shape))
implements(np.ones_like, array=True)(lambda a, dtype=None, *, shape=None: _full_like(a, 1, dtype, shape=shape))


def _nested(value: Any) -> Any:
    """Lists of lists, down to scalars that may be traced."""
    return [_nested(each) for each in value] if isinstance(value, list | tuple) or np.ndim(value) else value


def _pairs(value: Any, rank: int) -> list[list[Any]]:
    """What `np.pad` takes for the start and for the end of each axis."""
    rows = _nested(value)
    while not isinstance(rows, list) or not isinstance(rows[0], list):
        rows = [rows]
    if len(rows) not in (1, rank) or any(len(row) not in (1, 2) for row in rows):
        raise ValueError(f"expected a pair for each of {rank} axes")
    return [row * (2 // len(row)) for row in rows] * (rank if len(rows) == 1 else 1)


@implements(np.pad, array=True)
def _pad(array: Traced, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Traced:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        refuse(f"np.pad's mode {mode!r} cannot be traced", "use constant, edge, reflect, symmetric or wrap")
    if array.dtype == string and mode == "constant" and not isinstance(constant_values, bytes | Traced | tuple):
        refuse("np.pad would put numbers among these strings", 'give constant_values=b""')
    x, values = array, _pairs(constant_values, array.ndim)
    for axis, widths in enumerate(_pairs(pad_width, x.ndim)):
        (before, after), shape = (as_size(width, "a width") for width in widths), list(x.shape)
        if basics.known(before) == basics.known(after) == 0:
            continue
        if mode == "constant":
            front, back = (
                _full_like(x, value, shape=[*shape[:axis], width, *shape[axis + 1 :]])
                for width, value in zip((before, after), values[axis], strict=True)
            )
            x = basics.join([front, x, back], axis)
        else:
            places = arange(before + shape[axis] + after) - before
            places = basics.require(places, np.minimum(before, after) >= 0, "a width must not be negative")
            x = take(x, _folded(places, shape[axis], mode), axis)
    return x


def _folded(places: Any, size: Any, mode: str) -> Any:
    """Where in an axis of this size each of the padded one's places is found."""
    if mode in ("edge", "wrap"):
        return np.clip(places, 0, size - 1) if mode == "edge" else places % size
    period = 2 * size - 2 * (mode == "reflect")
    return np.minimum(places % period, period - (mode == "symmetric") - places % period)


@implements(np.roll)
def _roll(a: Traced, shift: Any, axis: Any = None) -> Traced:
    if axis is None:
        return reshape(_roll(reshape(a, [-1]), shift, 0), a.shape)
    shifts, axes = basics.as_sizes(shift), np.ravel(axis).tolist()
    count = np.broadcast_shapes(len(shifts), len(axes))[0]
    for steps, own in zip(shifts * (count // len(shifts)), axes * (count // len(axes)), strict=True):
        size = a.size_at(own := as_axis(own, a.ndim))
        a = take(a, (arange(size) - steps) % size, own)
    return a


@implements(np.repeat)
def _repeat(a: Traced, repeats: Any, axis: int | None = None) -> Traced:
    x = reshape(a, [-1]) if axis is None or not a.ndim else a
    own, shape = as_axis(axis or 0, x.ndim), list(x.shape)
    if not isinstance(repeats, list | tuple) and not np.ndim(repeats):
        count = as_size(repeats, "a count")
        spread = basics.broadcast(_expand_dims(x, own + 1), [*shape[: own + 1], count, *shape[own + 1 :]])
        return reshape(spread, [*shape[:own], product([shape[own], count]), *shape[own + 1 :]])
    counts: Any = basics.broadcast(basics.integers(repeats, "the counts"), [shape[own]])
    counts = basics.require(counts, counts >= 0, "a count must not be negative")
    if x.ndim == 1 and x.dtype.kind in "biuf":
        return basics.op("repeat", None, [x, counts], x.dtype, [None])
    return take(x, _repeat(arange(shape[own]), counts), own)


@implements(np.tile)
def _tile(A: Any, reps: Any) -> Traced:
    counts = basics.as_sizes(reps)
    x = basics.with_rank(lift(A), max(lift(A).ndim, len(counts)))
    pairs = list(zip([1] * (x.ndim - len(counts)) + counts, x.shape, strict=True))
    spread = basics.broadcast(_expand_dims(x, range(0, 2 * x.ndim, 2)), [size for pair in pairs for size in pair])
    return reshape(spread, [product(pair) for pair in pairs])


@implements(np.diff)
def _diff(a: Traced, n: int = 1, axis: int = -1) -> Traced:
    for _ in range(n):
        later, earlier = (basics.sliced(a, as_axis(axis, a.ndim), part) for part in (slice(1, None), slice(None, -1)))
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a
