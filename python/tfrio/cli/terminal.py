"""Text for a terminal. Nothing that comes from a file may reach it as a control character."""

from __future__ import annotations

import json
import sys
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, TypeVar

T = TypeVar("T")

_REDRAW_SECONDS = 0.2
_CLEAR_LINE = "\r\x1b[K"


def _escaped(text: str, escape: Callable[[str], str]) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else escape(c)[1:-1] for c in text)


def printable(text: str) -> str:
    """`text` with whatever does not print spelled out as in Python."""
    return _escaped(text, ascii)


def json_line(value: Any) -> bytes:
    """One line of strict JSON, in UTF-8."""
    return _escaped(json.dumps(value, ensure_ascii=False, allow_nan=False), json.dumps).encode() + b"\n"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def byte_size(size: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} B"


def table(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> list[str]:
    """The lines of a table, with the columns numbered in `right` aligned to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - _width(cell))
        return gap + cell if column in right else cell + gap

    return ["  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in cells]


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


class Progress:
    """A running count on standard error, if that is a terminal. It leaves no trace."""

    def __init__(self, unit: str, total: int | None = None) -> None:
        self.done = 0
        self._unit = unit if total is None else f"of {total:,} {unit}"
        self._visible = sys.stderr.isatty()
        self._drawn_at = time.monotonic()

    def advance(self, steps: int = 1) -> None:
        self.done += steps
        if self._visible and time.monotonic() - self._drawn_at > _REDRAW_SECONDS:
            self._drawn_at = time.monotonic()
            self._draw(f"{self.done:,} {self._unit}")

    def over(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            yield item
            self.advance()

    def _draw(self, text: str) -> None:
        print(_CLEAR_LINE + text, end="", file=sys.stderr, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._visible:
            self._draw("")
