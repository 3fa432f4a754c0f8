"""One record as Python values, exactly: a missing key, an empty list and a feature with no kind all stay apart."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

import tfrio

#: The key, in JSON Lines and Parquet, of a record that is kept as plain bytes.
WHOLE_RECORD = "$record"
#: The key, in JSON Lines, of a SequenceExample's feature lists.
FEATURE_LISTS = "$feature_lists"

_KINDS = {"int64_list": "int64", "float_list": "float", "bytes_list": "bytes"}
DTYPES: dict[str, Any] = {"int64": tfrio.int64, "float": tfrio.float32, "bytes": tfrio.string}


class Feature(NamedTuple):
    #: A key of `DTYPES`, or `None` for no kind.
    kind: str | None
    values: list[Any]

    def writable(self) -> Any:
        """As `serialize_example` takes it."""
        if self.kind is None or (self.values and self.kind != "float"):
            return self.values
        return np.array(self.values, DTYPES[self.kind])


class Row(NamedTuple):
    features: dict[str, Feature]
    lists: dict[str, list[Feature]]

    def serialize(self) -> bytes:
        lists = {key: [step.writable() for step in steps] for key, steps in self.lists.items()}
        return tfrio.serialize_example({key: value.writable() for key, value in self.features.items()}, lists or None)


def as_message(record: bytes) -> Any:
    """The record as a `SequenceExample`, which an `Example` also is, or `None` if it holds anything else."""
    try:
        message = tfrio.SequenceExample.FromString(record)
    except DecodeError:
        return None
    # Of a second copy, since protobuf's pure-Python build would remember the size that it had before.
    size = tfrio.SequenceExample.FromString(record).ByteSize()
    message.DiscardUnknownFields()
    return message if message.ByteSize() == size and not _holds_examples(message) else None


def _holds_examples(message: Any) -> bool:
    """A list of Examples, as TF-Ranking writes, passes for one whose keys are serialized features with no values."""
    features = message.context.feature
    return all(key.startswith("\n") and not features[key].WhichOneof("kind") for key in features) and bool(features)


def as_row(record: bytes) -> Row | None:
    if (message := as_message(record)) is None:
        return None
    features, lists = message.context.feature, message.feature_lists.feature_list
    return Row(
        {key: _feature(features[key]) for key in sorted(features)},
        {key: [_feature(step) for step in lists[key].feature] for key in sorted(lists)},
    )


def _feature(message: Any) -> Feature:
    field = message.WhichOneof("kind")
    return Feature(_KINDS[field], getattr(message, field).value[:]) if field else Feature(None, [])


def short_float(value: float) -> float:
    """The number with the fewest digits that is read back as the same float32."""
    short = float(str(np.float32(value)))
    return short if np.float32(short) == value else value
