"""Keeps the mark of `distribute(remainder="pad")` on elements that go through Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tfrio import _native
from tfrio._base import nest
from tfrio._schema.schema import PADDING_KEY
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


def refuse_padding(step: Any, later: str) -> None:
    if step.marks_padding:
        raise InvalidArgumentError(
            f'{later} would lose the mark of distribute(remainder="pad"); put distribute after it'
        )


def _for_rows(marks: Any, rows: list[Any], reason: str) -> Any:
    if len(marks) not in rows:
        raise InvalidArgumentError(reason)
    return marks


def keeping_marks(
    function: Callable[..., Any], is_batched: bool | None = None, check: Callable[..., Any] = _for_rows
) -> Callable[..., Any]:
    """`function`, with its element's marks put back on its result unless it has read them.

    If `is_batched` is given, an element that has no place for marks, such as a record, has those of the running pass.
    `check` gives back the marks of a batch if one of some numbers of rows is theirs.
    """

    def call(element: Any, *more: Any) -> Any:
        if (holder := next((part for part in _dicts(element) if PADDING_KEY in part), None)) is None:
            result, (_, marks) = function(element, *more), _native.current_element() or (0, [])
            if is_batched is None or has_dict(element) or not has_dict(result):
                return result
            return _put_back(result, np.array(marks) if is_batched else np.bool_(any(marks)), check)
        watched = _Watched(holder)
        result = _swapped(function(_swapped(element, holder, watched), *more), watched, dict(watched))
        kept = watched.was_read or any(PADDING_KEY in part for part in _dicts(result))
        return result if kept else _put_back(result, holder[PADDING_KEY], check)

    return call


def _put_back(result: Any, marks: Any, check: Callable[..., Any]) -> Any:
    if getattr(marks, "ndim", 0) and (
        rows := [leaf.shape[0] for leaf in nest.leaves(result) if getattr(leaf, "shape", ())]
    ):
        marks = check(marks, rows, f"a map that changes the number of rows must carry {PADDING_KEY!r} along itself")
    return marked(result, marks)


def _dicts(element: Any) -> list[Mapping[Any, Any]]:
    """Outer ones first."""
    if not isinstance(element, Mapping) and not nest.is_tuple(element):
        return []
    inner = [found for key in nest.keys(element) for found in _dicts(element[key])]
    return [element, *inner] if isinstance(element, Mapping) else inner


def _swapped(element: Any, old: Any, new: Any) -> Any:
    if element is old:
        return new
    if not any(part is old for part in _dicts(element)):
        return element
    return nest.rebuild(element, {key: _swapped(element[key], old, new) for key in nest.keys(element)})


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
