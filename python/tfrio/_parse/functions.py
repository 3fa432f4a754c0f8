"""TensorFlow's four parse functions, for records that are at hand."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tfrio import _native
from tfrio._batching import Batching
from tfrio._parse.decoders import MAX_BATCH_BYTES
from tfrio._parse.schema import MAX_NESTING, Schema
from tfrio.errors import InvalidArgumentError

Features = Mapping[Any, Any]
Parsed = dict[Any, Any]

_RECORD = (bytes, bytearray, memoryview, str)


def as_records(serialized: Any) -> tuple[list[bytes], bool]:
    """The records in `serialized`, and whether it is a single one."""
    if isinstance(serialized, bytes):
        return [bytes(serialized)], True
    if hasattr(serialized, "__array__"):
        serialized = np.asarray(serialized, object).tolist()
    single = isinstance(serialized, _RECORD) or not isinstance(serialized, Iterable)
    records: list[Any] = [serialized] if single else list(serialized)
    if set(map(type, records)) <= {bytes}:
        return records, single
    for record in records:
        if not isinstance(record, _RECORD):
            raise InvalidArgumentError(
                f"expected one record or a flat list of records, found a {type(record).__name__}"
            )
    return [record.encode() if isinstance(record, str) else bytes(record) for record in records], single


def _one(serialized: Any) -> bytes:
    records, single = as_records(serialized)
    if not single:
        raise InvalidArgumentError(f"expected one record, found a list of {len(records)}")
    return records[0]


def parse_example(
    serialized: Any,
    features: Features,
    example_names: Any = None,
    name: str | None = None,
    *,
    max_batch_bytes: int = MAX_BATCH_BYTES,
    max_nesting: int = MAX_NESTING,
) -> Parsed:
    """Parses a list of Examples into one array for each feature. A single record gives arrays with no batch axis."""
    records, single = as_records(serialized)
    schema = Schema.of(features, None, max_batch_bytes, max_nesting)
    return replace(schema, batching=None if single else Batching()).compile().parse(records, 0)


def parse_single_example(
    serialized: Any, features: Features, example_names: Any = None, name: str | None = None, **limits: Any
) -> Parsed:
    """Parses one Example."""
    return parse_example(_one(serialized), features, **limits)


def parse_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: Any = None,
    name: str | None = None,
    *,
    max_batch_bytes: int = MAX_BATCH_BYTES,
    max_nesting: int = MAX_NESTING,
) -> tuple[Parsed, Parsed, Parsed]:
    """Parses a list of SequenceExamples into their context, their feature lists and the steps in each padded list."""
    records, single = as_records(serialized)
    schema = Schema.of(context_features, sequence_features or {}, max_batch_bytes, max_nesting, lambda *place: place)
    for (key, _), column in schema.columns.items():
        if not records and column.kind == "fixed" and column.source["fixed"]["default"] is None:
            raise InvalidArgumentError(f"feature {key!r}: the feature is required, but the batch is empty", feature=key)
    counted = [place for place, column in schema.columns.items() if column.kind == "steps"]
    columns = {
        place: column.counting_steps() if place in counted else column for place, column in schema.columns.items()
    }
    spec, _ = replace(schema, columns=columns, batching=None if single else Batching()).describe()
    parts: tuple[Parsed, Parsed, Parsed] = ({}, {}, {})
    places = [part for place in columns for part in ([place, (place[0], 2)] if place in counted else [place])]
    for (key, part), value in _native.Parser(spec, places).parse(records, 0).items():
        parts[part][key] = value
    return parts


def parse_single_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: Any = None,
    name: str | None = None,
    **limits: Any,
) -> tuple[Parsed, Parsed]:
    """Parses one SequenceExample into its context and its feature lists."""
    return parse_sequence_example(_one(serialized), context_features, sequence_features, **limits)[:2]
