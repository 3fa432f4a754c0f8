"""`x[key]`, and `x[key] = value`."""

from __future__ import annotations

import copy
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrio._base.dtypes import bool_, string
from tfrio._graph.recording import TABLE, refuse
from tfrio._graph.table import basics
from tfrio._graph.table.basics import arange, implements, lift, reshape, take, with_axes
from tfrio._graph.traced import Traced, product


def _item(item: Any) -> Any:
    if isinstance(item, slice):  # A view keeps its key, and a bound may be written to later.
        return slice(*map(copy.copy, (item.start, item.stop, item.step)))
    if item is None or item is ... or type(item) is int:
        return item
    if isinstance(item, list | tuple) and not item:
        return basics.integers(item)
    return Traced(x.node) if (x := lift(item)).dtype == bool_ else Traced(basics.integers(x).node)


def _is_mask(item: Any) -> bool:
    return isinstance(item, Traced) and item.dtype == bool_


def _items(x: Traced, key: Any) -> list[Any]:
    if x.dtype == string and not x.ndim:
        if isinstance(key, str):
            refuse(f"a string has no key {key!r}", "if it is a record, put parse(features) before this step")
        refuse("the bytes of a string cannot be indexed", "parse them with RawFeature")
    return [_item(item) for item in (key if isinstance(key, tuple) else (key,))]


def _merged(x: Traced, first: int, count: int) -> Traced:
    """With `count` axes from `first` on as one."""
    shape = x.shape if count != 1 else ()
    return (
        reshape(x, [*shape[:first], product(shape[first : first + count]), *shape[first + count :]])
        if shape or not count
        else x
    )


def _fitting(x: Traced, mask: Traced, axis: int) -> Traced:
    for own, size in enumerate(mask.shape):
        mask = basics.require(
            mask, (size == x.size_at(axis + own)) | (size == 0), "a boolean index differs in size from its axis"
        )
    return mask


def _indexed(x: Traced, items: Sequence[Any]) -> Traced:
    used = sum(item.ndim if _is_mask(item) else item is not None and item is not ... for item in items)
    if used > x.ndim or sum(item is ... for item in items) > 1:
        raise IndexError(f"too many indices for an array of {x.ndim} dimensions")
    axis, rest, arrays, first = 0, x.ndim - used, {}, None
    for item in items:
        if item is ...:
            axis += rest
            continue
        if item is None:
            x = with_axes(x, [*range(axis), None, *range(axis, x.ndim)])
        elif isinstance(item, slice):
            x = basics.sliced(x, axis, item)
        else:
            first = axis if first is None else first
            if _is_mask(item):
                x, item = _merged(x, axis, item.ndim), basics.nonzero(_fitting(x, item, axis))
            if isinstance(item, int) or not item.ndim:
                x = take(x, item, axis)
                continue
            arrays[axis] = item
        axis += 1
    if not arrays:
        return x
    # The axes of the index arrays come where those are, unless something else stands between them.
    places = [place for place, item in enumerate(items) if isinstance(item, int | Traced)]
    start = first if first is not None and places[-1] - places[0] < len(places) else 0
    others = [axis for axis in range(x.ndim) if axis not in arrays]
    x = with_axes(x, [*others[:start], *arrays, *others[start:]])
    if len(arrays) == 1:
        return take(x, arrays.popitem()[1], start)
    if not all(type(size := x.size_at(start + own)) is int and size for own in range(len(arrays))):
        # numpy checks the indices once they are broadcast, so an empty axis is no fault if that leaves none.
        zeros: Any = sum(np.zeros_like(index, np.int8) for index in arrays.values())
        arrays = {axis: basics.broadcast(index, zeros.shape) for axis, index in arrays.items()}
    flat: Any = 0
    for axis, index in enumerate(arrays.values(), start):
        flat = flat * x.size_at(axis) + take(arange(x.size_at(axis)), index)
    return take(_merged(x, start, len(arrays)), flat, start)


def _get(x: Traced, key: Any) -> Traced:
    items = _items(x, key)
    result = _indexed(x, items)
    # An array as an index makes a copy, even one of rank 0.
    copies = any(isinstance(item, Traced) and (item.ndim or _is_mask(item)) for item in items) or any(
        item.is_array if isinstance(item, Traced) else isinstance(item, np.ndarray)
        for item in (key if isinstance(key, tuple) else (key,))
    )
    if copies or (not result.ndim and not any(item is ... for item in items)):
        return Traced(result.node)
    view = Traced(result.node, memories=x.memories)
    view.base = x, tuple(items)
    return view


def _set(x: Traced, key: Any, value: Any) -> None:
    items = _items(x, key)
    if not x.is_array:
        refuse("a scalar cannot be written to", "assign to the variable")
    new = basics.operand(value, x.dtype)
    if len(items) == 1 and _is_mask(mask := items[0]) and not new.ndim and mask.ndim <= x.ndim:
        flags = with_axes(_fitting(x, mask, 0), [*range(mask.ndim), *[None] * (x.ndim - mask.ndim)])
        return x.assign(np.where(flags, new, x).reshape(x.shape))
    places = _indexed(reshape(arange(x.size), x.shape), items)
    new = basics.broadcast(with_axes(new, range(max(new.ndim - places.ndim, 0), new.ndim)), places.shape)
    return x.assign(reshape(basics.put(reshape(x, [-1]), places, new), x.shape))


TABLE.update({operator.getitem: _get, operator.setitem: _set})


@implements(np.take)
def take_along(a: Any, indices: Any, axis: int | None = None) -> Traced:
    x = reshape(lift(a), [-1]) if axis is None or not lift(a).ndim else lift(a)
    return take(x, indices, basics.as_axis(axis or 0, x.ndim))


@implements(np.flatnonzero)
def _flat_nonzero(a: Traced) -> Traced:
    return basics.nonzero(basics.numeric(a, "nonzero"))


@implements(np.nonzero)
def _nonzero(a: Traced) -> tuple[Traced, ...]:
    if not a.ndim:
        refuse("nonzero takes no scalar", "use np.flatnonzero")
    flat, shape = _flat_nonzero(a), a.shape
    return tuple(flat // product(shape[axis + 1 :]) % shape[axis] for axis in range(a.ndim))
