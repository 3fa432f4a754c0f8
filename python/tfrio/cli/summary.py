"""`inspect`, and the words in which it and the page describe a set of files."""

from __future__ import annotations

import contextlib
import glob
import math
import os
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from tfrio._read.tfds_dataset import DatasetInfo
from tfrio._schema.tfds import leaves
from tfrio._storage import sets
from tfrio._storage.names import file_system, resolve
from tfrio._storage.secrets import shown
from tfrio._storage.urls import is_url
from tfrio.cli import tfds
from tfrio.cli.inputs import Input, dataset, rereadable, sample
from tfrio.cli.profile import FeatureProfile, profile
from tfrio.cli.report import Report
from tfrio.cli.terminal import byte_size, counted, table
from tfrio.errors import OpError

COLUMNS = ("feature", "type", "present", "length", "values")

SAMPLE_RECORDS = 50_000
_SAMPLE_BYTES = 128 << 20
# Beyond this, counting would keep the user waiting.
_MOST_BYTES_TO_COUNT = 1 << 30
_KINDS = {"other": "neither Example nor SequenceExample", "none": "no records"}


class Summary:
    def __init__(self, names: Sequence[str], inputs: Sequence[Input], whole: bool, info: DatasetInfo | None) -> None:
        self._names, self._files, self.info = names, len(inputs), info
        files = [given.location for given in inputs if not given.stream]
        self._splits = (
            next(sets.splits(file_system(files[0], None), files), {}) if len(set(map(is_url, files))) == 1 else {}
        )
        starts = sample(inputs, SAMPLE_RECORDS, _SAMPLE_BYTES)
        self.profile = profile(dataset(inputs) if whole else starts)
        self.sampled = not whole and (starts.is_cut or len(starts.files) < len(inputs))
        self._looked_at = self.profile.sizes.count
        self._sampled_files = len(starts.files)
        self._compression = sorted({given.compression() for given in starts.files})
        self._bytes = sum(given.size() for given in inputs)
        self.records: int | None = self._looked_at
        if self.sampled and info:
            self.records = sum(info.splits.values())
        elif self.sampled:
            self.records = dataset(inputs).count() if self._bytes <= _MOST_BYTES_TO_COUNT else None

    def facts(self) -> list[tuple[str, str]]:
        sizes, kind, others = self.profile.sizes, self.profile.kind, self.profile.others
        records = f"over {self._looked_at:,} (`tfrio count` tells)" if self.records is None else f"{self.records:,}"
        strays = f", but for {counted(others, 'record')} of another kind" if others and kind != "other" else ""
        facts = [
            ("files", f"{self._files:,} ({byte_size(self._bytes)})"),
            ("compression", ", ".join(self._compression)),
            ("records", records),
            ("kind", _KINDS.get(kind, kind) + strays),
        ]
        if self.info:
            facts[:0] = tfds.facts(self.info)
        elif self._splits:
            facts.insert(1, ("splits", ", ".join(sorted(self._splits))))
        if sizes.count:
            facts.append(("record size", f"{sizes} bytes, mean {sizes.mean:.0f}"))
        if self.sampled:
            where = f"from the start of {counted(self._sampled_files, 'file')}"
            facts.append(("sample", f"only {counted(self._looked_at, 'record')} {where}; --all looks at all"))
        return facts

    def cells(self, feature: FeatureProfile) -> tuple[str, ...]:
        """One for each of `COLUMNS`."""
        # Rounded down, so that only a key that is never missing shows as 100%.
        present = math.floor(1000 * feature.tally.present / (self._looked_at - self.profile.others)) / 10
        length = " to ".join(map(str, dict.fromkeys(feature.tally.lengths or ())))
        if feature.key.in_lists:
            length = f"{feature.steps} steps of {length}" if feature.steps.count else length
        kind = feature.kind + " steps" * feature.key.in_lists
        return feature.key.name, kind, f"{present:g}%" if present else "<0.1%", length, _describe_values(feature)

    def code(self) -> list[str]:
        """Python that reads the files."""
        if self.info:
            return tfds.code(self.info)
        names = [shown(name) if name != "-" else "/dev/stdin" for name in self._names]
        if self._splits:
            names = [shown(sets.pattern_for(self._splits.get("train") or min(self._splits.values())))]
        source = names[0] if len(names) == 1 else names
        if len(names) > 3:
            source = _as_pattern(names) or names
        skip = ", on_error='skip'" if self.profile.others and self.profile.spec else ""
        reader = f"dataset = tfrio.TFRecordDataset({source!r}{skip})"
        if not self.profile.spec:
            return ["import tfrio", "", f"{reader}  # each element is one record, as bytes"]
        hints = {feature.key.name: _hint(feature) for feature in self.profile.features if not feature.key.in_lists}
        entries = [f"    {key!r}: {spec!r},{hints.get(key, '')}" for key, spec in self.profile.spec.items()]
        mixed = [feature for feature in self.profile.features if len(feature.tally.kinds) > 1]
        entries += [f"    # No spec fits {feature.key.name!r}, which holds {feature.kind}." for feature in mixed]
        return ["import tfrio", "", "features = {", *entries, "}", f"{reader}.parse(features)"]

    def data(self) -> dict[str, Any]:
        return {
            "files": self._files,
            "bytes": self._bytes,
            "compression": self._compression,
            "records": self.records,
            "sampled": self.sampled,
            "records_looked_at": self._looked_at,
            "kind": self.profile.kind,
            "other_records": self.profile.others,
            "record_bytes": self.profile.sizes.summary(),
            "features": [_feature_data(feature) for feature in self.profile.features],
            "spec": "\n".join(self.code()),
        } | ({"tfds": tfds.data(self.info)} if self.info else {})


def _describe_values(feature: FeatureProfile) -> str:
    span = str(feature.values)
    if feature.kind == "bytes" and span:
        # A shape is shown only if all values have it.
        contents = [content for content, _ in feature.contents.most_common()]
        shown = contents if len(contents) == 1 else dict.fromkeys(each._replace(shape=None) for each in contents)
        return ", ".join([*map(str, shown), "1 byte" if span == "1" else f"{span} bytes"])
    odd = f"{feature.values.not_finite:,} NaN or infinite" if feature.values.not_finite else ""
    return ", ".join(filter(None, [span, odd]))


def _as_pattern(names: list[str]) -> str | None:
    """A pattern for just these names, which a shell may have made from one."""
    pattern = glob.escape(os.path.commonprefix(names)) + "*"  # noqa: RUF071
    with contextlib.suppress(OpError):
        if not is_url(pattern) and [file.location for file in resolve(pattern)] == names:
            return pattern
    return None


def _hint(feature: FeatureProfile) -> str:
    match feature.decoder():
        case ("image", dtype):
            return f"  # or decode it: tfrio.ImageFeature({f'dtype=tfrio.{dtype}' if dtype else ''})"
        case ("tensor", dtype):
            return f"  # or decode it: tfrio.TensorFeature(tfrio.{dtype})"
    return ""


def _feature_data(feature: FeatureProfile) -> dict[str, Any]:
    data: dict[str, Any] = {
        "key": feature.key.name,
        "feature_list": feature.key.in_lists,
        "types": feature.tally.kinds,
        "present": feature.tally.present,
        "length": feature.tally.lengths and dict(zip(("min", "max"), feature.tally.lengths, strict=True)),
    }
    if feature.key.in_lists:
        data["steps"] = feature.steps.summary()
    if feature.kind == "bytes":
        return data | {"value_bytes": feature.values.summary(), "content": feature.looks_like()}
    return data | {"values": feature.values.summary(), "not_finite": feature.values.not_finite}


def inspect(args: Namespace) -> Report:
    names, info = tfds.described(args.files)
    with rereadable(names, all_splits=True) as inputs:
        summary = Summary(names, inputs, args.all, info)
    lines = table(summary.facts())
    if info:
        lines += ["", *table([tfds.COLUMNS, *map(tfds.cells, leaves(info.features))])]
    if features := summary.profile.features:
        lines += ["", *table([COLUMNS, *map(summary.cells, features)], right=[2])]
    return Report(summary.data(), [*lines, "", *summary.code()])
