"""A lowered plan that is running."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple, Self

from tfrio import _native
from tfrio.errors import SkippedDataWarning

_MOST_WARNINGS = 100


class Skipped(NamedTuple):
    """Something that a pass has left out. A field that does not apply is `None`.

    Attributes:
        path: The name of the file.
        offset: Where the loss starts, in uncompressed bytes.
        length: Its size in bytes. It is `None` where the rest of a compressed or missing file was lost.
        reason: What was wrong.
        record: The record's number in its file, from 0.
        feature: The key of the feature that was at fault.
    """

    path: str | None
    offset: int | None
    length: int | None
    reason: str
    record: int | None
    feature: str | None


class Run(_native.Iterator):
    """Gives the elements of a plan, and tells of what is skipped. The core calls the methods with an underscore."""

    def __init__(self, outer: list[Skipped] | None = None) -> None:
        """A pass that runs inside a step of another adds its skips to that one's list too."""
        self.skipped: list[Skipped] = []
        self._outer = outer

    def _finish(self) -> None:
        """The last element has been given."""

    def _report(self, entries: list[tuple[Any, ...]]) -> None:
        first = len(self.skipped)
        self.skipped += [Skipped(*entry[:-1]) for entry in entries]
        if self._outer is not None:
            self._outer += self.skipped[first:]
        for number, (*_, message) in enumerate(entries, first + 1):
            if number <= _MOST_WARNINGS:
                more = "; further skips are only listed in the iterator's `skipped`" * (number == _MOST_WARNINGS)
                try:
                    warnings.warn(f"skipped {message}{more}", SkippedDataWarning, stacklevel=2)
                except SkippedDataWarning:
                    self.close()  # it takes an element's place, so going on would lose that one
                    raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
