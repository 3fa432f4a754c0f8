"""The ways in which a command ends."""

from __future__ import annotations

from typing import Any, NamedTuple

BAD_DATA = 1
WRONG_CALL = 2


class Report(NamedTuple):
    """A command's result: `data` for programs and `lines` for people."""

    data: dict[str, Any]
    lines: list[str]
    status: int = 0


class UsageError(Exception):
    """The command was called wrongly."""


class DataError(Exception):
    """The input cannot be used."""
