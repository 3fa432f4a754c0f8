"""Which keys some records have, and their values as columns. Both are the core's work."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import NamedTuple

import tfrio
from tfrio._schema import infer
from tfrio.cli.rows import DTYPES


class Key(NamedTuple):
    in_lists: bool
    name: str


class Tally(NamedTuple):
    #: How many records have the key. A feature with no kind does not count.
    present: int
    kinds: list[str]
    #: The fewest and the most values in a feature, or in a step.
    lengths: tuple[int, int] | None


class Survey(infer.Survey):
    """Also shows the evidence that a spec is inferred from."""

    def tallies(self) -> dict[Key, Tally]:
        """Raises `UnicodeDecodeError` for a key that is not text, which protobuf forbids."""
        kinds = {"int64": "int64", "float32": "float", "string": "bytes"}
        return {
            Key(in_lists, bytes(name).decode()): Tally(
                tally["present"], [kinds[kind] for kind in tally["kinds"]], tally["lengths"] and tuple(tally["lengths"])
            )
            for (in_lists, name), tally in json.loads(self._tallies.to_json())[1]
        }


def ragged_columns(batch: list[bytes], kinds: Mapping[Key, str | None]) -> dict[Key, tfrio.RaggedArray]:
    """A row for each record. A feature list has a row for each step inside that."""
    spec = {}
    for number, (key, kind) in enumerate(kinds.items()):
        feature = tfrio.RaggedFeature(DTYPES[kind or "int64"], None if key.in_lists else key.name)
        spec[str(number)] = tfrio.InFeatureList(feature, key.name) if key.in_lists else feature
    parsed = tfrio.parse_example(batch, spec) if spec else {}
    return {key: parsed[str(number)] for number, key in enumerate(kinds)}
