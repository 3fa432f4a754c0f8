"""What a kernel uses where numpy would need a value. Each takes arrays, and the traced values of the core's graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrio._base.dtypes import int64
from tfrio._graph.table import basics
from tfrio._graph.table.basics import has_traced, lift
from tfrio._graph.traced import Traced, product

__all__ = ["product"]


def is_traced(*values: Any) -> bool:
    return has_traced(values)


def require(x: Any, condition: Any, reason: str, *numbers: Any) -> Any:
    """`x`, but an error unless all of `condition` is true. The `numbers`, integers or lists, fill the reason's `{}`."""
    if is_traced(condition):
        return basics.require(lift(x), condition, reason, *numbers)
    if not np.all(condition):
        raise ValueError(reason if is_traced(numbers) else reason.format(*(np.asarray(n).tolist() for n in numbers)))
    return x


def every(conditions: Any) -> Any:
    """Python's `all`."""
    result: Any = True
    for condition in conditions:
        result = condition if result is True else result if condition is True else result & condition
    return result


def are_equal(first: Sequence[Any], second: Sequence[Any]) -> Any:
    """Of two shapes."""
    return len(first) == len(second) and every(one == other for one, other in zip(first, second, strict=True))


def item(x: Any, index: int) -> Any:
    """`x[index]`. If `x` has just been stacked, that is the part itself, so that what is known of it is kept."""
    node: Any = x.node if isinstance(x, Traced) else None
    if node and node.op == "concatenate" and node.attrs == 0 and node.dims[0] == len(node.inputs):
        if all(part.dims[0] == 1 and None not in part.dims for part in node.inputs):
            return item(Traced(node.inputs[index]), 0)
    elif node and node.op == "axes" and node.attrs == [None, *range(len(node.inputs[0].dims))] and index in (0, -1):
        return Traced(node.inputs[0])
    elif node and node.op == "constant":
        return lift(node.attrs[index, ...])
    return x[index]


def number(x: Any) -> Any:
    """One integer: Python's if it is known, and else an int64."""
    if not isinstance(x, Traced):
        return int(np.asarray(x).item())
    if x.ndim:
        return number(item(basics.reshape(x, [1]), 0))
    return int(x.node.attrs) if x.node.op == "constant" else Traced(basics.astype(x, int64).node)


def numbers(vector: Any) -> list[Any]:
    """The `number` of each entry."""
    if not isinstance(vector, Traced):
        return [int(entry) for entry in np.ravel(vector)]
    return [number(item(vector, place)) for place in range(len(vector))] if vector.ndim else [number(vector)]


def shape_of(x: Any) -> list[Any]:
    """Unlike `x.shape`, it has no stand-ins for Python's integers, whose arithmetic costs checks."""
    return [number(size) for size in x.shape]


def arange(count: Any) -> Any:
    return basics.arange(count) if is_traced(count) else np.arange(count)


def broadcast(x: Any, shape: Sequence[Any]) -> Any:
    return np.broadcast_to(lift(x) if is_traced(shape) else x, shape)


def take(x: Any, indices: Any, axis: int = 0) -> Any:
    return np.take(lift(x) if is_traced(indices) else x, indices, axis)


def grid(shape: Sequence[Any], count: int) -> list[Any]:
    """For each of the first `count` axes, its indices, which broadcast against `shape`."""
    return [arange(shape[axis])[(..., *[None] * (len(shape) - axis - 1))] for axis in range(count)]


def window(x: Any, axis: int, start: Any, count: Any) -> Any:
    """`count` places from `start` on, which the caller has checked to exist."""
    if not is_traced(x, start, count):
        return x[(*[slice(None)] * (axis % x.ndim), slice(start, start + count))]
    node: Any = basics.sliced(lift(x), axis := axis % x.ndim, slice(start, start + count)).node
    return Traced(node.but(dims=(*node.dims[:axis], basics.known(count), *node.dims[axis + 1 :])))


def updated(x: Any, places: Any, values: Any, how: str | None = None) -> Any:
    """A copy of `x` with `values` at some flat `places`, or combined with what is there: by "sum", "min" or "max"."""
    values = broadcast(values, places.shape)
    if is_traced(x, places, values):
        operands = lift(x).ravel(), lift(places), lift(values)
        return (basics.put(*operands) if how is None else basics.accumulate(how, *operands)).reshape(x.shape)
    result = np.array(x, order="C")
    write: Any = {None: np.put, "sum": np.add.at, "min": np.minimum.at, "max": np.maximum.at}[how]
    write(result.reshape(-1), places, values)
    return result
