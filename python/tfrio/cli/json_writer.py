"""Records as JSON Lines. Where plain JSON would lose something, a feature is tagged: `{"$base64": "/w=="}`."""

from __future__ import annotations

import base64
import itertools
import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

from tfrio.cli.content import is_text
from tfrio.cli.rows import FEATURE_LISTS, WHOLE_RECORD, Feature, Row, as_row, short_float
from tfrio.cli.terminal import json_line
from tfrio.errors import OpError

_LOOKAHEAD_RECORDS = 1000
_LOOKAHEAD_BYTES = 4 << 20


def json_lines(records: Iterable[bytes]) -> Iterator[bytes]:
    """A line for each record. The first records decide which keys are written as single values, not as lists."""
    rest = iter(records)
    first, fault = _look_ahead(rest)
    rows = [as_row(record) for record in first]
    encoder = _Encoder(_single_valued(rows))
    later = ((record, as_row(record)) for record in rest)
    for record, row in itertools.chain(zip(first, rows, strict=True), later):
        if not record or row is None or WHOLE_RECORD in row.features or FEATURE_LISTS in row.features:
            yield json_line({WHOLE_RECORD: _base64(record)})
        else:
            yield json_line(encoder.row(row))
    if fault:
        raise fault


def _look_ahead(records: Iterator[bytes]) -> tuple[list[bytes], OpError | None]:
    """A fault is handed back, since it counts only if the reader gets that far."""
    first, size = [], 0
    try:
        for record in records:
            first.append(record)
            size += len(record)
            if len(first) == _LOOKAHEAD_RECORDS or size >= _LOOKAHEAD_BYTES:
                break
    except OpError as fault:
        return first, fault
    return first, None


def _single_valued(rows: Iterable[Row | None]) -> set[str]:
    """The keys that have one value wherever they occur."""
    lengths = [(key, len(value.values)) for row in rows if row for key, value in row.features.items()]
    return {key for key, _ in lengths} - {key for key, length in lengths if length != 1}


def _base64(value: bytes) -> str:
    return base64.b64encode(value).decode()


class _Encoder:
    def __init__(self, scalars: set[str]) -> None:
        self._scalars = scalars
        self._kinds: dict[tuple[bool, str], str] = {}

    def row(self, row: Row) -> dict[str, Any]:
        line = {key: self._feature(False, key, feature) for key, feature in row.features.items()}
        if row.lists:
            line[FEATURE_LISTS] = {
                key: [self._feature(True, key, step) for step in steps] for key, steps in row.lists.items()
            }
        return line

    def _feature(self, in_lists: bool, key: str, feature: Feature) -> Any:
        kind, values = feature
        if kind is None:
            return []
        # A reader gives all plain values of a key one kind, so any other kind is spelled out.
        tag = None if values and self._kinds.setdefault((in_lists, key), kind) == kind else f"${kind}"
        if kind == "float":
            tag = tag if all(map(math.isfinite, values)) else "$float"
            values = [short_float(value) if math.isfinite(value) else json.dumps(value) for value in values]
        elif kind == "bytes" and all(map(is_text, values)):
            values = [value.decode() for value in values]
        elif kind == "bytes":
            tag, values = "$base64", [_base64(value) for value in values]
        shown = values[0] if len(values) == 1 and not in_lists and key in self._scalars else values
        return {tag: shown} if tag else shown
