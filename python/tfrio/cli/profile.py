"""What some records hold, feature by feature, gathered in bounded memory."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import tfrio
from tfrio._base.dtypes import Array
from tfrio.cli.content import IMAGES, Content, sniff
from tfrio.cli.inputs import in_batches
from tfrio.cli.rows import Row, as_message, as_row, short_float
from tfrio.cli.survey import Key, Survey, Tally, ragged_columns
from tfrio.cli.terminal import Progress

_KEPT_NUMBERS = 20_000
_MOST_LABELS = 1000
_LONGEST_LABEL = 100
_SNIFFED_IN_BATCH = 16
_RECORDS_TO_TELL_KIND = 64


class Numbers:
    """The exact range and mean of a stream of numbers, and an even sample of them."""

    def __init__(self) -> None:
        self.count = self.not_finite = 0
        self.min: Any = None
        self.max: Any = None
        self.kept: Array = np.empty(0, np.int64)
        self._total = 0.0
        self._share = 1.0  # of the numbers that are kept
        self._rng = np.random.default_rng(0)

    def add(self, values: Array) -> None:
        if values.dtype.kind == "f":
            finite = np.isfinite(values)
            self.not_finite += int(values.size - finite.sum())
            values = values[finite]
        if not values.size:
            return
        low, high = (short_float(v.item()) if v.dtype.kind == "f" else v.item() for v in (values.min(), values.max()))
        self.min, self.max = (min(self.min, low), max(self.max, high)) if self.count else (low, high)
        self.count += values.size
        self._total += float(values.sum(dtype=np.float64))
        if self._share < 1:
            values = self._rng.choice(values, self._rng.binomial(values.size, self._share))
        self.kept = np.concatenate([self.kept, values])
        while self.kept.size > 2 * _KEPT_NUMBERS:
            self.kept = self._rng.choice(self.kept, self.kept.size // 2, replace=False)
            self._share /= 2

    @property
    def mean(self) -> float:
        return self._total / self.count

    def summary(self) -> dict[str, Any] | None:
        return {"min": self.min, "max": self.max, "mean": self.mean} if self.count else None

    def __str__(self) -> str:
        if not self.count:
            return ""
        low, high = (f"{value:.6g}" if isinstance(value, float) else str(value) for value in (self.min, self.max))
        return low if low == high else f"{low} to {high}"


@dataclass
class FeatureProfile:
    key: Key
    tally: Tally
    #: Values in a feature, or in a step of a feature list.
    lengths: Numbers = field(default_factory=Numbers)
    steps: Numbers = field(default_factory=Numbers)
    #: The numbers themselves, or the sizes of strings.
    values: Numbers = field(default_factory=Numbers)
    contents: collections.Counter[Content] = field(default_factory=collections.Counter)
    #: How often each integer or short string occurs, until there are too many different ones.
    labels: collections.Counter[Any] | None = field(default_factory=collections.Counter)

    @property
    def kind(self) -> str:
        return " or ".join(self.tally.kinds) or "no kind"

    def add(self, column: tfrio.RaggedArray) -> None:
        lengths = column.row_lengths()
        if self.key.in_lists:
            self.steps.add(lengths)
            lengths = column.values.row_lengths()
        # A missing key parses as an empty list, which counts only if the survey saw real ones.
        self.lengths.add(lengths[lengths > 0] if self.tally.lengths and self.tally.lengths[0] else lengths)
        values = column.flat_values
        if self.kind == "bytes":
            self._add_strings(values)
        else:
            self._add_numbers(values)
        if self.labels and len(self.labels) > _MOST_LABELS:
            self.labels = None

    def _add_strings(self, strings: Array) -> None:
        sizes = np.fromiter(map(len, strings), np.int64, len(strings))
        self.values.add(sizes)
        filled = strings[sizes > 0]
        self.contents.update(map(sniff, filled[:: len(filled) // _SNIFFED_IN_BATCH + 1]))
        if (sizes > _LONGEST_LABEL).any():
            self.labels = None
        elif self.labels is not None:
            self.labels.update(strings.tolist())

    def _add_numbers(self, numbers: Array) -> None:
        self.values.add(numbers)
        if self.kind == "float":
            self.labels = None
        elif self.labels is not None:
            distinct, counts = np.unique(numbers, return_counts=True)
            self.labels.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))

    def looks_like(self) -> list[str]:
        """The kinds of content, commonest first."""
        return list(dict.fromkeys(content.kind for content, _ in self.contents.most_common()))

    def decoder(self) -> tuple[str, str | None] | None:
        """`("image", dtype)` or `("tensor", dtype)` if each record has one such value. `None` is the default dtype."""
        if self.key.in_lists or self.tally.lengths != (1, 1) or not self.values.min:
            return None
        kinds = {"image" if content.kind in IMAGES else content.kind for content in self.contents}
        dtypes = {content.dtype for content in self.contents}
        if kinds in ({"image"}, {"tensor"}) and len(dtypes) == 1:
            return kinds.pop(), dtypes.pop()
        return ("image", None) if kinds == {"image"} else None


@dataclass
class Profile:
    """`kind` is `"Example"`, `"SequenceExample"`, `"other"`, or `"none"` where there are no records."""

    sizes: Numbers
    kind: str
    #: How many records are neither Examples nor SequenceExamples.
    others: int
    features: list[FeatureProfile]
    #: For the features that have one kind.
    spec: dict[Any, Any]


def profile(records: Iterable[bytes]) -> Profile:
    """`records` is iterated several times."""
    try:
        if all(as_message(record) is not None for record in itertools.islice(records, _RECORDS_TO_TELL_KIND)):
            return _profile(records, sift=False)
    except (tfrio.errors.InvalidArgumentError, UnicodeDecodeError):
        pass
    return _profile(records, sift=True)


def _profile(records: Iterable[bytes], *, sift: bool) -> Profile:
    """With `sift`, each record is first asked whether it is an Example at all, which is slower."""

    def examples(batch: list[bytes]) -> list[bytes]:
        return [record for record in batch if as_message(record) is not None] if sift else batch

    sizes, survey, others = Numbers(), Survey(), 0
    with Progress("records") as progress:
        for batch in in_batches(records):
            sizes.add(np.fromiter(map(len, batch), np.int64, len(batch)))
            survey.add(good := examples(batch))
            others += len(batch) - len(good)
            progress.advance(len(batch))
    if not sizes.count or others * 2 > sizes.count:
        return Profile(sizes, "other" if others else "none", others, [], {})
    features = [FeatureProfile(key, tally) for key, tally in survey.tallies().items()]
    typed = {feature.key: feature for feature in features if len(feature.tally.kinds) == 1}

    # No spec can be inferred while a key has several kinds, so the other keys are then surveyed again without it.
    fitting = survey if len(typed) == len(features) else Survey()
    with Progress("records", sizes.count - others) as progress:
        for batch in map(examples, in_batches(records)):
            for key, column in ragged_columns(batch, {key: feature.kind for key, feature in typed.items()}).items():
                typed[key].add(column)
            if fitting is not survey:
                fitting.add([_only(record, typed) for record in batch])
            progress.advance(len(batch))
    kind = "SequenceExample" if any(feature.key.in_lists for feature in features) else "Example"
    return Profile(sizes, kind, others, features, fitting.features())


def _only(record: bytes, keys: Iterable[Key]) -> bytes:
    """The record without its other features, for which no spec can be inferred."""
    row, kept = as_row(record) or Row({}, {}), Row({}, {})
    for in_lists, name in keys:
        if in_lists and name in row.lists:
            kept.lists[name] = row.lists[name]
        elif not in_lists and name in row.features:
            kept.features[name] = row.features[name]
    return kept.serialize()
