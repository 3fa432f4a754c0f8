"""A TensorFlow Datasets folder, where a command was given one."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from tfrio._base.dtypes import dtype_name
from tfrio._read.tfds_dataset import DatasetInfo, Metadata
from tfrio._schema.tfds import FeatureInfo, leaves
from tfrio._storage.urls import is_web
from tfrio.cli.inputs import as_usage_errors
from tfrio.cli.terminal import counted
from tfrio.errors import NotFoundError, OpError

COLUMNS = ("feature", "kind", "dtype", "shape", "")
_MOST_NAMES = 5


def metadata_for(names: Sequence[str]) -> Metadata | None:
    if len(names) > 1 or is_web(names[0]):
        return None
    with as_usage_errors():
        try:
            return Metadata(names[0], None)
        except NotFoundError:
            return None


def described(names: Sequence[str]) -> tuple[Sequence[str], DatasetInfo | None]:
    """The names to read, and what a folder says of itself. Records can be shown even if its features are unknown."""
    if (metadata := metadata_for(names)) is None:
        return names, None
    try:
        return list(metadata.shards), metadata.info()
    except OpError as error:
        warnings.warn(error.message, stacklevel=1)
        return list(metadata.shards), None


def facts(info: DatasetInfo) -> list[tuple[str, str]]:
    name = " ".join(filter(None, ["/".join(filter(None, [info.name, info.config])), info.version]))
    return [("dataset", name), ("splits", ", ".join(f"{split} ({size:,})" for split, size in info.splits.items()))]


def cells(feature: FeatureInfo) -> tuple[str, ...]:
    """One for each of `COLUMNS`."""
    names = (feature.names or [])[:_MOST_NAMES] + ["…"] * (len(feature.names or ()) > _MOST_NAMES)
    classes = feature.num_classes and ": ".join(filter(None, [counted(feature.num_classes, "label"), ", ".join(names)]))
    more = classes or (feature.sample_rate and f"{feature.sample_rate:,} Hz") or ""
    return feature.key, feature.kind, dtype_name(feature.dtype), str(feature.shape), more


def code(info: DatasetInfo) -> list[str]:
    split = "train" if "train" in info.splits else next(iter(info.splits), "all")
    return ["import tfrio", "", f"dataset = tfrio.TFDSDataset({info.folder!r}, {split!r})"]


def data(info: DatasetInfo) -> dict[str, Any]:
    features = [
        {"key": own.key, "kind": own.kind, "dtype": dtype_name(own.dtype), "shape": own.shape, "names": own.names}
        for own in leaves(info.features)
    ]
    return {
        "name": info.name,
        "config": info.config,
        "version": info.version,
        "splits": info.splits,
        "features": features,
    }


def class_name(feature: FeatureInfo | None, label: Any) -> str | None:
    names = feature.names if feature and feature.kind == "label" and isinstance(label, int) else None
    return names[label] if names and 0 <= label < len(names) else None
