"""Elements are dicts and tuples, nested to any depth, with arrays for leaves. As in tf.data, a list is a leaf."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from tfrio._base.arrays import ArraySpec
from tfrio.errors import InvalidArgumentError


def is_tuple(value: Any) -> bool:
    return isinstance(value, tuple) and not isinstance(value, ArraySpec)


def tuple_like(model: Any, items: list[Any]) -> Any:
    """A plain or named tuple, as `model` is."""
    return tuple(items) if type(model) is tuple else type(model)(*items)


def keys(nest: Any) -> Iterable[Any]:
    """The keys of a dict, or the positions of a tuple."""
    return nest if isinstance(nest, Mapping) else range(len(nest))


def rebuild(model: Any, parts: dict[Any, Any]) -> Any:
    """A dict or a tuple, as `model` is, from a part for each of its `keys`."""
    return parts if isinstance(model, Mapping) else tuple_like(model, list(parts.values()))


def check_alike(first: Any, others: Any, what: str = "the elements") -> None:
    """Raises unless all are dicts with the same keys, or tuples of the same length."""
    for other in others:
        if isinstance(first, Mapping):
            alike = isinstance(other, Mapping) and other.keys() == first.keys()
        else:
            alike = is_tuple(other) and len(other) == len(first)
        if not alike:
            raise InvalidArgumentError(f"{what} differ in structure: {_outline(first)} and {_outline(other)}")


def _outline(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"a dict with the keys {list(value)}"
    return f"a tuple of {len(value)}" if is_tuple(value) else "a single value"


def map_leaves(function: Callable[[Any], Any], nest: Any) -> Any:
    if isinstance(nest, Mapping):
        return {key: map_leaves(function, value) for key, value in nest.items()}
    if is_tuple(nest):
        return tuple_like(nest, [map_leaves(function, value) for value in nest])
    return function(nest)


def leaves(nest: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, nest)
    return found


def with_paths(nest: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each leaf, after the keys that lead to it."""
    if isinstance(nest, Mapping) or is_tuple(nest):
        for key in keys(nest):
            yield from with_paths(nest[key], (*path, key))
    else:
        yield path, nest


def pack(model: Any, values: Any) -> Any:
    """`values` in the structure of `model`."""
    remaining = iter(values)
    return map_leaves(lambda _: next(remaining), model)


def spread(function: Callable[..., Any], element: Any, *more: Any) -> Any:
    """Calls `function` as tf.data does: a plain tuple gives one argument for each of its parts."""
    return function(*element, *more) if type(element) is tuple else function(element, *more)
