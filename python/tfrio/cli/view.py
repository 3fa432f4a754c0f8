"""`view`: one HTML page that needs nothing from elsewhere."""

from __future__ import annotations

import base64
import hashlib
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import resources

from tfrio._schema.tfds import FeatureInfo, leaves
from tfrio._storage.secrets import shown
from tfrio._storage.urls import split_name
from tfrio.cli import tfds
from tfrio.cli.charts import feature_charts, histogram, varies
from tfrio.cli.gallery import card
from tfrio.cli.inputs import Input, rereadable, sample
from tfrio.cli.markup import Markup, tag
from tfrio.cli.outputs import Output, writes_to_stream
from tfrio.cli.report import Report
from tfrio.cli.summary import COLUMNS, Summary
from tfrio.cli.terminal import counted


def view(args: Namespace) -> Report:
    names, info = tfds.described(args.files)
    with rereadable(names, all_splits=names is not args.files) as inputs:
        output = Output(args.out, inputs, args.force)
        summary = Summary(names, inputs, args.all, info)
        cards = list(_cards(inputs, args.n, _known(summary)))
    title = shown(args.files[0]) + f" and {len(args.files) - 1:,} more" * (len(args.files) > 1)
    with output.file() as file:
        file.write(_page(title, summary, cards).encode())
    if writes_to_stream(args.out):
        return Report({}, [])
    return Report(
        {"out": shown(args.out), "records": len(cards)}, [f"wrote {output}, with {counted(len(cards), 'record')}"]
    )


def _known(summary: Summary) -> dict[str, FeatureInfo]:
    """What a TFDS folder says of each key."""
    return {feature.key: feature for feature in leaves(summary.info.features)} if summary.info else {}


def _cards(inputs: Sequence[Input], wanted: int, known: Mapping[str, FeatureInfo]) -> Iterator[Markup]:
    """The first records of files spread over the set."""
    for given, first, records in sample(inputs, wanted).batches():
        for ordinal, record in enumerate(records, first):
            yield card(f"{split_name(given.location)[1]}, record {ordinal}", record, known)


def _resource(name: str) -> Markup:
    return Markup(resources.files(__package__).joinpath(name).read_text("utf-8"))


def _page(title: str, summary: Summary, cards: list[Markup]) -> str:
    style, script = _resource("page.css"), _resource("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # A second guard beside escaping: the browser loads nothing, and runs only our script.
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", style),
    )
    facts = (tag("div", tag("dt", name), tag("dd", value)) for name, value in summary.facts())
    sections = [tag("h1", title), tag("dl", *facts, id="facts"), *_schema(summary), *_charts(summary), *_gallery(cards)]
    return "<!doctype html>\n" + tag("html", head, tag("body", *sections, tag("script", script)), lang="en") + "\n"


def _table(name: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    header = tag("tr", *(tag("th", column) for column in columns))
    body = (tag("tr", *(tag("td", cell) for cell in cells)) for cells in rows)
    return tag("div", tag("table", tag("thead", header), tag("tbody", *body)), id=name, class_="card")


def _schema(summary: Summary) -> Iterator[Markup]:
    yield tag("h2", "Schema")
    if summary.info:
        yield _table("features", tfds.COLUMNS, map(tfds.cells, leaves(summary.info.features)))
    if features := summary.profile.features:
        yield _table("schema", COLUMNS, map(summary.cells, features))
    code = tag("pre", *(part for line in summary.code() for part in (line, Markup("\n"))), class_="card")
    yield tag("details", tag("summary", "Python that reads these files"), code)


def _charts(summary: Summary) -> Iterator[Markup]:
    sizes, known = summary.profile.sizes, _known(summary)
    charts = [chart for own in summary.profile.features for chart in feature_charts(own, known.get(own.key.name))]
    if varies(sizes):
        charts.append(histogram("record size", "bytes", sizes))
    if charts:
        yield tag("h2", "Histograms")
        yield tag("div", *charts, id="charts")


def _gallery(cards: list[Markup]) -> Iterator[Markup]:
    if cards:
        pager = tag("button", "Previous", id="previous"), tag("span", id="place"), tag("button", "Next", id="next")
        yield tag("div", tag("h2", "Records"), tag("nav", *pager, hidden=""), class_="heading")
        yield tag("div", *cards, id="gallery")
