"""The page's histograms."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfrio._schema.tfds import FeatureInfo
from tfrio.cli.markup import Markup, tag
from tfrio.cli.profile import FeatureProfile, Numbers
from tfrio.cli.tfds import class_name

_BINS = 30
_MOST_BARS = 8


def feature_charts(feature: FeatureProfile, info: FeatureInfo | None) -> Iterator[Markup]:
    """A chart for each thing that varies."""
    name, labels = feature.key.name, feature.labels
    is_text = feature.looks_like() == ["text"]
    if labels and info and info.names and info.kind == "label":
        yield _bars(name, collections.Counter({class_name(info, own) or str(own): n for own, n in labels.items()}))
    # Values that hardly ever repeat are names or ids, not labels.
    elif labels and 1 < len(labels) <= feature.values.count / 2 and (is_text or feature.kind == "int64"):
        yield _bars(name, labels) if is_text or len(labels) <= _MOST_BARS else histogram(name, "values", feature.values)
    elif varies(feature.values):
        yield histogram(name, "bytes" if feature.kind == "bytes" else "values", feature.values)
    for what, numbers in (("length", feature.lengths), ("steps", feature.steps)):
        if varies(numbers):
            yield histogram(name, what, numbers)


def varies(numbers: Numbers) -> bool:
    return bool(numbers.min != numbers.max)


def _figure(name: str, what: str, *body: Markup) -> Markup:
    return tag("figure", tag("figcaption", tag("b", name), tag("span", what)), *body, class_="card chart")


def _number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"


def histogram(name: str, what: str, numbers: Numbers) -> Markup:
    whole = isinstance(numbers.min, int)
    span = numbers.max - numbers.min
    # Each bin holds equally many integers, or the bars would show a pattern that the data does not have.
    width = span // _BINS + 1 if whole else span / _BINS
    bins = span // width + 1 if whole else _BINS
    places = (numbers.kept.astype(np.float64) - float(numbers.min)) // float(width)
    counts = np.bincount(places.clip(0, bins - 1).astype(np.int64), minlength=bins).tolist()
    bars = []
    for number, count in enumerate(counts):
        start = numbers.min + number * width
        covers = " to ".join(dict.fromkeys(map(_number, (start, start + width - whole))))
        height = max(100 * count / max(counts), 1.5) if count else 0
        bars.append(tag("i", style=f"height:{height:.1f}%", title=f"{covers}: {count / sum(counts):.1%}"))
    axis = (
        _number(numbers.min),
        f"mean {numbers.mean:,.{0 if abs(numbers.mean) >= 100 else 2}f}",
        _number(numbers.max),
    )
    ends = tag("div", *(tag("span", text) for text in axis), class_="axis")
    return _figure(name, what, tag("div", *bars, class_="bins"), ends)


def _bars(name: str, labels: collections.Counter[Any]) -> Markup:
    cells, shown = [], labels.most_common(_MOST_BARS)
    for label, count in shown if len(labels) > _MOST_BARS else sorted(shown):
        text = label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)
        bar = tag("i", style=f"width:{100 * count / shown[0][1]:.1f}%")
        cells += [tag("span", text, title=text), tag("div", bar), tag("span", f"{count:,}")]
    what = f"{len(labels)} labels" if len(labels) <= _MOST_BARS else f"top {_MOST_BARS} of {len(labels)} labels"
    return _figure(name, what, tag("div", *cells, class_="bars"))
