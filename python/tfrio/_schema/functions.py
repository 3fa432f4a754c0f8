"""TensorFlow's four parse functions, for records that are at hand."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tfrio import _native
from tfrio._base.arrays import MAX_BATCH_BYTES
from tfrio._base.batching import Batching
from tfrio._schema.identity import identity_for
from tfrio._schema.schema import MAX_NESTING, Schema
from tfrio.errors import InvalidArgumentError

Features = Mapping[Any, Any]
Parsed = dict[Any, Any]

_RECORD = (bytes, bytearray, memoryview, str)
# The three results of `parse_sequence_example`.
_CONTEXT, _LISTS, _LENGTHS = range(3)


def as_records(serialized: Any) -> tuple[list[bytes], bool]:
    """The records in `serialized`, and whether it is a single one."""
    if isinstance(serialized, bytes):
        return [bytes(serialized)], True
    if hasattr(serialized, "__array__"):
        serialized = np.asarray(serialized, object).tolist()
    single = isinstance(serialized, (*_RECORD, Mapping)) or not isinstance(serialized, Iterable)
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


def _check_unused(example_names: Any, name: Any) -> None:
    """These have no effect, so a spec that was put in their place would have none either."""
    if isinstance(example_names, Mapping) or not isinstance(name, str | bytes | None):
        advice = "parse_sequence_example takes a second spec, and limits are keywords"
        raise TypeError(f"example_names and name only hold names, not {example_names!r} and {name!r}; {advice}")


def parse_example(
    serialized: Any,
    features: Features,
    example_names: Any = None,
    name: str | None = None,
    *,
    max_batch_bytes: int = MAX_BATCH_BYTES,
    max_nesting: int = MAX_NESTING,
) -> Parsed:
    """Parses a list of Examples into a dict with one batch for each feature.

    The spec is prepared at each call, so in a dataset use `Dataset.parse`, whose rules hold here too.

    Args:
        serialized: A list or flat array of records. A single record gives arrays with no batch axis.
        features: A dict with a feature spec for each key.
        example_names: It has no effect.
        name: It has no effect.
        max_batch_bytes: The most bytes that one array may take. The default is 4 GiB.
        max_nesting: How deeply unknown protobuf groups may be nested. The default is 100.
    """
    _check_unused(example_names, name)
    records, single = as_records(serialized)
    schema = Schema.of(features, None, max_batch_bytes, max_nesting)
    parser = replace(schema, batching=None if single else Batching()).compile()
    return parser.parse(records, identity_for(features.values(), *records[:1]))


def parse_single_example(
    serialized: Any,
    features: Features,
    example_names: Any = None,
    name: str | None = None,
    *,
    max_batch_bytes: int = MAX_BATCH_BYTES,
    max_nesting: int = MAX_NESTING,
) -> Parsed:
    """Parses one Example into a dict of arrays.

    Args:
        serialized: The bytes of the record.
        features: A dict with a feature spec for each key.
        example_names: It has no effect.
        name: It has no effect.
        max_batch_bytes: The most bytes that one array may take. The default is 4 GiB.
        max_nesting: How deeply unknown protobuf groups may be nested. The default is 100.
    """
    limits = {"max_batch_bytes": max_batch_bytes, "max_nesting": max_nesting}
    return parse_example(_one(serialized), features, example_names, name, **limits)


def _place(key: Any, in_lists: bool) -> tuple[Any, int]:
    return key, _LISTS if in_lists else _CONTEXT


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
    """Parses a list of SequenceExamples.

    Args:
        serialized: A list or flat array of records. A single record gives arrays with no batch axis.
        context_features: The spec of the context, as `features` of `Dataset.parse`.
        sequence_features: The spec of the feature lists, as for `Dataset.parse`.
        example_names: It has no effect.
        name: It has no effect.
        max_batch_bytes: The most bytes that one array may take. The default is 4 GiB.
        max_nesting: How deeply unknown protobuf groups may be nested. The default is 100.

    Returns:
        Three dicts, which hold the context, the feature lists, and the number of steps in each list that is padded.
    """
    _check_unused(example_names, name)
    records, single = as_records(serialized)
    # The context and the lists may share a key, so each result is named by its key and its part.
    schema = Schema.of(context_features, sequence_features or {}, max_batch_bytes, max_nesting, _place)
    columns, places = dict(schema.columns), []
    for (key, part), column in schema.columns.items():
        if not records and column.kind == "fixed" and column.source["fixed"]["default"] is None:
            raise InvalidArgumentError(f"feature {key!r}: the feature is required, but the batch is empty", feature=key)
        places.append((key, part))
        if column.kind == "steps" or (column.is_decoded and column.in_lists):
            columns[key, part] = column.counting_steps()
            places.append((key, _LENGTHS))
    spec, _ = replace(schema, columns=columns, batching=None if single else Batching()).describe()
    parts: tuple[Parsed, Parsed, Parsed] = ({}, {}, {})
    identity = identity_for([*(context_features or {}).values(), *(sequence_features or {}).values()], *records[:1])
    for (key, part), value in _native.Parser(spec, places).parse(records, identity).items():
        parts[part][key] = value
    return parts


def parse_single_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: Any = None,
    name: str | None = None,
    *,
    max_batch_bytes: int = MAX_BATCH_BYTES,
    max_nesting: int = MAX_NESTING,
) -> tuple[Parsed, Parsed]:
    """Parses one SequenceExample into two dicts, which hold its context and its feature lists.

    Args:
        serialized: The bytes of the record.
        context_features: The spec of the context, as `features` of `Dataset.parse`.
        sequence_features: The spec of the feature lists, as for `Dataset.parse`.
        example_name: It has no effect.
        name: It has no effect.
        max_batch_bytes: The most bytes that one array may take. The default is 4 GiB.
        max_nesting: How deeply unknown protobuf groups may be nested. The default is 100.
    """
    record, limits = _one(serialized), {"max_batch_bytes": max_batch_bytes, "max_nesting": max_nesting}
    return parse_sequence_example(record, context_features, sequence_features, example_name, name, **limits)[:2]
