"""A spec from the records themselves."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from tfrio import _native
from tfrio._parse.features import FixedLenFeature, FixedLenSequenceFeature, InFeatureList, VarLenFeature
from tfrio.errors import InvalidArgumentError


class Inferred(dict[Any, Any]):
    """A spec that prints as Python, one feature a line."""

    def __repr__(self) -> str:
        return "".join(["{\n", *(f"    {key!r}: {feature!r},\n" for key, feature in self.items()), "}"])


def infer(batches: Iterable[Any]) -> Inferred:
    """A scalar where every record has one value, a fixed length where all have the same, else `VarLenFeature`."""
    survey = _native.Survey()
    for batch in batches:
        survey.add(list(batch))
    records, tallies = json.loads(survey.to_json())
    features = Inferred()
    for (in_lists, raw_key), tally in tallies:
        key = _text(bytes(raw_key))
        if len(tally["kinds"]) > 1:
            found = " in some records and ".join(tally["kinds"])
            raise InvalidArgumentError(
                f"feature {key!r}: no spec fits, as it holds {found} in others", feature=str(key)
            )
        if not tally["kinds"]:
            continue
        dtype, (fewest, most), everywhere = tally["kinds"][0], tally["lengths"], tally["present"] == records
        shape = None if fewest != most or not most else [] if most == 1 else [most]
        if not in_lists:
            features[key] = FixedLenFeature(shape, dtype) if shape is not None and everywhere else VarLenFeature(dtype)
            continue
        steps = VarLenFeature(dtype) if shape is None else FixedLenSequenceFeature(shape, dtype, not everywhere)
        name = key
        while name in features:
            name += "_list" if isinstance(name, str) else b"_list"
        features[name] = InFeatureList(steps, None if name == key else key)
    return features


def _text(key: bytes) -> Any:
    try:
        return key.decode()
    except UnicodeDecodeError:
        return key
