"""TensorFlow Datasets' expressions for parts of splits, such as `"train[:80%]+test"`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from tfrio._storage.file_set import Extent
from tfrio._storage.tfds import Shard
from tfrio.errors import InvalidArgumentError

_BOUND = r"(?:(-?[\d_.]+)(%|shard)?)?"
_TERM = rf"([\w-]+)(?:\[(?:{_BOUND}:{_BOUND}|(-?[\d_]+)shard)\])?"


def extents(expression: str, splits: Sequence[str], shards: Mapping[str, Shard]) -> Iterator[tuple[str, Extent]]:
    """Each shard that has records to read, and which those are. An empty one on the way is read too, to check it."""
    for term in re.split(r"\s*\+\s*", expression.strip()):
        for split, bounds in [(name, [None] * 5) for name in splits] if term == "all" else [_parsed(term, splits)]:
            own = {name: shard.records for name, shard in shards.items() if shard.split == split}
            start, end = _range(term, list(own.values()), *bounds)
            for name, count in own.items():
                if max(start, 0) < min(end, count) or (not count and start <= 0 <= end and start < end):
                    yield name, Extent(count, max(start, 0), min(end, count))
                start, end = start - count, end - count


def _malformed(term: str) -> InvalidArgumentError:
    return InvalidArgumentError(f'{term!r} is no split, such as "train", "train[:80%]", "train[5:-7]+test" or "all"')


def _parsed(term: str, splits: Sequence[str]) -> tuple[str, Sequence[str | None]]:
    if not (match := re.fullmatch(_TERM, term)) or match[1] == "all":
        raise _malformed(term)
    if match[1] not in splits:
        raise InvalidArgumentError(f"there is no split {match[1]!r}; the dataset has {list(splits)}")
    return match[1], match.groups()[1:]


def _range(term: str, lengths: list[int], *bounds: str | None) -> tuple[int, int]:
    """The first record, and the one after the last. As in TFDS, one unit serves both bounds."""
    (first, unit, last, other_unit, shard), total = bounds, sum(lengths)
    if len({unit, other_unit} - {None}) > 1:
        raise _malformed(term)
    unit = "shard" if shard else unit or other_unit
    try:
        start, end = (None if bound is None else (float if unit == "%" else int)(bound) for bound in (first, last))
        start, end = (int(shard), int(shard) + 1) if shard else (start, end)
    except ValueError:
        raise _malformed(term) from None
    most, things = {"%": (100, "percent"), "shard": (len(lengths), "shards")}.get(unit or "", (total, "examples"))
    if max(abs(start or 0), abs(end or 0)) > most:
        raise InvalidArgumentError(f"{term!r} reaches outside the split's {most:,} {things}")

    def record(bound: float) -> int:
        own = sum(lengths[: int(bound)]) if unit == "shard" else round(bound * total / 100.0) if unit else int(bound)
        return own + total if own < 0 else own

    return record(start or 0), total if end is None or (end == 0 and unit == "shard") else record(end)
