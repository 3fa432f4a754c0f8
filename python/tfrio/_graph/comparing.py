"""The comparisons that Python makes itself, and so no traced value can take over: `in`, `is`, and those of tuples."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection, Mapping, Set
from typing import Any

import numpy as np

from tfrio._base.dtypes import float64, int64, string
from tfrio._graph.merging import truth
from tfrio._graph.recording import refuse
from tfrio._graph.table.basics import astype, has_traced, weak_kind
from tfrio._graph.traced import Traced


def negated(value: Any) -> Any:
    return truth(value) == False  # noqa: E712


def _are_sequences(left: Any, right: Any) -> bool:
    return all(isinstance(each, tuple | list) for each in (left, right)) and has_traced([left, right])


def _equal(left: Any, right: Any) -> Any:
    if not _are_sequences(left, right):
        return left == right
    if isinstance(left, list) != isinstance(right, list) or len(left) != len(right):
        return False
    return functools.reduce(operator.and_, map(_is_alike, left, right), True)


def _is_alike(left: Any, right: Any) -> Any:
    """As containers compare their items."""
    return left is right or (left is not None and right is not None and truth(_equal(left, right)))


def _is(left: Any, right: Any) -> Any:
    are_traced = isinstance(left, Traced) and isinstance(right, Traced)
    if are_traced and left is not right and set(left.memories) & set(right.memories):
        refuse("whether these are one array may depend on a branch", "test the branch's condition")
    return left == right if weak_kind(left) == weak_kind(right) == "b" else left is right


def _is_in(value: Any, container: Any) -> Any:
    if isinstance(container, Traced | np.ndarray) and container.ndim and has_traced([value, container]):
        return truth(np.any(container == value))
    if isinstance(container, bytes | str) and isinstance(value, Traced):
        refuse("a string cannot be searched for a traced value", "look in a tuple of whole strings")
    if not isinstance(container, Collection) or isinstance(container, bytes | str | Traced):
        return value in container
    if not has_traced(value) and (isinstance(container, range | Set | Mapping) or not has_traced(list(container))):
        return value in container
    if isinstance(value, Traced) and (found := _is_among(value, container)) is not None:
        return truth(found)
    if isinstance(container, Set | Mapping):
        value = _exact(value)
    return functools.reduce(operator.or_, (_is_alike(value, item) for item in container), False)


def _exact(value: Any) -> Any:
    """A set goes by the hash, so there a float32 equals only the number that it exactly is."""
    if isinstance(value, tuple):
        return tuple(map(_exact, value))
    return astype(value, float64) if isinstance(value, Traced) and value.dtype.kind == "f" else value


def _is_among(value: Any, items: Collection[Any]) -> Any:
    """In a few operations however many the items are, or `None`."""
    is_whole = value.dtype.kind in "iu" and np.can_cast(value.dtype, int64)
    if is_whole and isinstance(items, range) and items:
        low, high = sorted((items[0], items[-1]))
        if (step := abs(items.step)) < 2**63:
            return (value >= low) & (value <= high) & (astype(value, int64) % step == low % step)
    kinds = set(map(type, items))
    if value.dtype == string and kinds <= {bytes}:
        return np.isin(value, list(items))
    if is_whole and kinds <= {int, np.int64, np.int32} and all(-(2**63) <= item < 2**63 for item in items):
        return np.isin(value, list(items))
    if value.dtype.kind == "f" and kinds <= {int, float}:
        with np.errstate(over="ignore"):
            return np.isin(value, np.array(list(items), float64 if isinstance(items, Set | Mapping) else value.dtype))
    return None


#: By the names that `ast` has for them.
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "Eq": _equal,
    "NotEq": lambda left, right: negated(_equal(left, right)) if _are_sequences(left, right) else left != right,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "Is": _is,
    "IsNot": lambda left, right: negated(_is(left, right)),
    "In": _is_in,
    "NotIn": lambda value, container: negated(_is_in(value, container)),
}
