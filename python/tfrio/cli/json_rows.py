"""Lines of JSON as rows of features."""

from __future__ import annotations

import base64
import collections
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tfrio._base.dtypes import float32
from tfrio._base.numbers import LAST_WHOLE, converted
from tfrio.cli.report import DataError
from tfrio.cli.rows import FEATURE_LISTS, WHOLE_RECORD, Feature, Row

_TAGS = {"$int64": "int64", "$float": "float", "$bytes": "bytes", "$base64": "bytes"}
_INT64 = range(-(2**63), 2**63)
_SPECIAL_FLOATS = ("NaN", "Infinity", "-Infinity")
# From here on, a number rounds to float32's infinity.
_FLOAT32_LIMIT = 2.0**128 - 2.0**103
_LEAST_FLOAT32 = 2.0**-149

#: Whether it is among the feature lists, and its name.
Key = tuple[bool, str]


class Lines(NamedTuple):
    """Some lines of a file, and the number of the first."""

    file: str
    start: int
    lines: list[str]


class _Column(NamedTuple):
    kind: str
    first_seen: str


@dataclass
class Findings:
    """What the lines so far say of each key."""

    columns: dict[Key, _Column] = field(default_factory=dict)
    #: Keys with a large number that has a fraction. These hold measurements, which are whole only by chance.
    measured: set[Key] = field(default_factory=set)
    #: Keys with a large number that is not a float32 in its shortest spelling, as all of an export's are.
    foreign: set[Key] = field(default_factory=set)


def surveyed(lines: Lines, before: Findings) -> Findings:
    """The kinds of all keys after these lines, and what else these lines show."""
    findings = Findings(dict(before.columns))
    collections.deque(_Decoder(findings, is_settled=False).rows(lines), maxlen=0)
    return findings


def serialized(lines: Lines, findings: Findings) -> tuple[list[bytes], dict[Key, str]]:
    """The records, given the findings of all lines, and a warning for each key that loses digits."""
    decoder = _Decoder(findings, is_settled=True)
    return [row if isinstance(row, bytes) else row.serialize() for row in decoder.rows(lines)], decoder.warnings


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        ((key, _),) = collections.Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is given twice")
    return members


def _float(text: str) -> float:
    """Python alone reads what is beyond float64 as infinity or zero."""
    number = float(text)
    if math.isinf(number) or (not number and text.lower().partition("e")[0].strip("-.0")):
        raise ValueError(f"{text} does not fit float32")
    return number


def _flattened(members: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """`{"a": {"b": 1}}` is the feature `a/b`, and `null` is no feature."""
    for key, value in members.items():
        if isinstance(value, dict) and not _is_tagged(value):
            yield from _flattened(value, f"{prefix}{key}/")
        elif value is not None:
            yield prefix + key, value


def _is_tagged(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and next(iter(value)) in _TAGS


def _kind(values: list[Any]) -> str | None:
    types = set(map(type, values))
    if type(None) in types:
        raise ValueError("a list cannot hold null")
    if types & {list, dict}:
        raise ValueError(f'a feature is a flat list; flatten it, or put a list of steps under "{FEATURE_LISTS}"')
    if str in types and len(types) > 1:
        raise ValueError("the list holds both text and numbers")
    return None if not types else "bytes" if str in types else "float" if float in types else "int64"


class _Decoder:
    def __init__(self, findings: Findings, *, is_settled: bool) -> None:
        self._json = json.JSONDecoder(object_pairs_hook=_object, parse_float=_float)
        self._columns, self._measured, self._foreign = findings.columns, findings.measured, findings.foreign
        self._is_settled = is_settled
        self._place = ""
        self.warnings: dict[Key, str] = {}

    def rows(self, lines: Lines) -> Iterator[Row | bytes]:
        for number, given in enumerate(lines.lines, lines.start):
            if not (line := given.strip("\ufeff\x1a \t\n")):
                continue
            place = self._place = f"{lines.file}, line {number}"
            if line.startswith("["):
                advice = "`jq -c '.[]'` turns an array of objects into lines"
                raise DataError(f"{place}: expected one JSON object on each line, found an array; {advice}")
            try:
                row = self._row(self._json.decode(line))
            except json.JSONDecodeError as error:
                problem = f"{error.msg} at column {error.colno}"
                raise DataError(f"{place}: expected one JSON object on each line ({problem})") from None
            except UnicodeError:
                raise DataError(f"{place}: the text is not UTF-8; save the file as UTF-8") from None
            except (ValueError, RecursionError) as error:
                raise DataError(f"{place}: {error}") from None
            yield row

    def _row(self, line: Any) -> Row | bytes:
        if not isinstance(line, dict):
            raise ValueError(f"expected one JSON object on each line, found {json.dumps(line)[:40]}")
        if WHOLE_RECORD in line:
            if len(line) > 1 or not isinstance(line[WHOLE_RECORD], str):
                raise ValueError(f'"{WHOLE_RECORD}" must be the only key, and hold base64')
            return base64.b64decode(line[WHOLE_RECORD], validate=True)
        if (lists := line.pop(FEATURE_LISTS, None)) is None:
            lists = {}
        if not isinstance(lists, dict) or not all(isinstance(steps, list | None) for steps in lists.values()):
            raise ValueError(f'"{FEATURE_LISTS}" must hold a list of steps for each key')
        features = _object(list(_flattened(line)))
        "".join([*features, *lists]).encode()  # which fails for a key that is not UTF-8
        return Row(
            {key: self._feature(False, key, value) for key, value in features.items()},
            {key: [self._feature(True, key, step) for step in steps] for key, steps in _flattened(lists)},
        )

    def _feature(self, in_lists: bool, key: str, value: Any) -> Feature:
        column = self._columns.get((in_lists, key))
        if type(value) is int and column and column.kind == "int64" and value in _INT64:
            return Feature("int64", [value])  # the commonest case, without the checks that it cannot fail
        tag, value = next(iter(value.items())) if _is_tagged(value) else (None, value)
        values = value if isinstance(value, list) else [value]
        if tag == "$float":
            values = [float(item) if item in _SPECIAL_FLOATS else item for item in values]
        try:
            found = _kind(values)
            kind = _TAGS[tag] if tag else found and self._column_kind((in_lists, key), found)
            if found not in (None, kind) and (found, kind) != ("int64", "float"):
                raise ValueError(f"{tag} cannot hold {found} values")
            if kind == "bytes":
                values = [base64.b64decode(v, validate=True) if tag == "$base64" else v.encode() for v in values]
            elif kind == "float":
                self._check_floats((in_lists, key), values)
            elif outside := [value for value in values if value not in _INT64]:
                raise ValueError(f"{outside[0]} does not fit int64")
        except UnicodeError:
            raise
        except ValueError as error:
            raise ValueError(f"key {key!r}: {error}") from None
        return Feature(kind, values)

    def _column_kind(self, key: Key, kind: str) -> str:
        column = self._columns.get(key)
        if column is None or (column.kind, kind) == ("int64", "float"):
            column = self._columns[key] = _Column(kind, self._place)
        if (column.kind == "bytes") != (kind == "bytes"):
            here, there = ("text", "a number") if kind == "bytes" else ("a number", "text")
            raise ValueError(f"found {here}, but {there} in {column.first_seen}; write them all one way")
        return column.kind

    def _check_floats(self, key: Key, values: list[Any]) -> None:
        for value in values:
            size = abs(value)
            if size and not _LEAST_FLOAT32 <= size <= LAST_WHOLE:
                self._check_extreme(key, value)
            if self._is_settled and key not in self.warnings and _loses_digits(value):
                stored = f"{value} is stored as {np.float32(value)!s}"
                self.warnings[key] = f"{self._place}: key {key[1]!r}: floats have 32 bits, so {stored}"

    def _check_extreme(self, key: Key, value: float) -> None:
        if _FLOAT32_LIMIT <= abs(value) < math.inf:
            raise ValueError(f"{value} does not fit float32")
        if abs(value) > LAST_WHOLE and not self._is_settled and value != float(str(np.float32(float(value)))):
            self._foreign.add(key)
        if isinstance(value, float) and abs(value) > LAST_WHOLE:
            if value % 1 > 0:
                self._measured.add(key)
            # An export has each float32 in its shortest spelling, which may be another whole number.
            if not self._is_settled or key in self._measured or key not in self._foreign:
                return
        try:
            converted(np.array(value if abs(value) < 2**64 else float(value)), float32)
        except ValueError as error:
            advice = "; write ids as integers, with no floats under the same key" * (abs(value) > 1)
            raise ValueError(f"{error}{advice}") from None


def _loses_digits(value: float) -> bool:
    stored = np.float32(value)
    return math.isfinite(value) and value not in (float(stored), float(str(stored)))
