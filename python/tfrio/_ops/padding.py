"""Keeps the mark of `distribute(remainder="pad")` on elements that go through Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tfrio import _nest
from tfrio._parse.schema import PADDING_KEY
from tfrio.errors import InvalidArgumentError


def marked(element: Any, marks: Any) -> Any:
    """`element` with the marks in it if it is a dict, or else in the first dict of its tuple."""
    if (holder := next(iter(_dicts(element)), None)) is None:
        raise InvalidArgumentError(
            f'distribute(remainder="pad") repeats elements, and a map has left no dict to hold their {PADDING_KEY!r} '
            "mark. Have it return a dict, or put distribute before it and have it read the mark"
        )
    return _swapped(element, holder, {**holder, PADDING_KEY: marks})


def has_dict(element: Any) -> bool:
    return bool(_dicts(element))


def keeping_marks(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, with its element's marks put back on its result unless it has read them."""

    def call(element: Any, *more: Any) -> Any:
        holder = next((part for part in _dicts(element) if PADDING_KEY in part), None)
        if holder is None:
            return function(element, *more)
        watched = _Watched(holder)
        result = _swapped(function(_swapped(element, holder, watched), *more), watched, dict(watched))
        kept = watched.was_read or any(PADDING_KEY in part for part in _dicts(result))
        return result if kept else marked(result, holder[PADDING_KEY])

    return call


def _dicts(element: Any) -> list[Mapping[Any, Any]]:
    if _nest.is_tuple(element):
        return [found for part in element for found in _dicts(part)]
    return [element] if isinstance(element, Mapping) else []


def _swapped(element: Any, old: Any, new: Any) -> Any:
    if _nest.is_tuple(element):
        return _nest.tuple_like(element, [_swapped(part, old, new) for part in element])
    return new if element is old else element


class _Watched(dict[Any, Any]):
    """Notices whether the marks are asked for by name."""

    was_read = False

    def _asked(self, key: Any) -> Any:
        self.was_read |= key == PADDING_KEY
        return key

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self._asked(key))

    def __delitem__(self, key: Any) -> None:
        super().__delitem__(self._asked(key))

    def get(self, key: Any, default: Any = None) -> Any:
        return super().get(self._asked(key), default)

    def pop(self, key: Any, *default: Any) -> Any:
        return super().pop(self._asked(key), *default)
