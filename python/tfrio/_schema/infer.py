"""A spec from the records themselves."""

from __future__ import annotations

import json
from typing import Any

from tfrio import _native
from tfrio._schema.features import FixedLenFeature, FixedLenSequenceFeature, InFeatureList, Spec, VarLenFeature
from tfrio.errors import InvalidArgumentError


class Inferred(dict[Any, Any]):
    """A spec that prints as Python, one feature a line."""

    def __repr__(self) -> str:
        return "".join(["{\n", *(f"    {key!r}: {feature!r},\n" for key, feature in self.items()), "}"])


class Survey:
    """What some records hold."""

    def __init__(self) -> None:
        self._tallies = _native.Survey()

    def add(self, records: list[bytes], skip: bool = False) -> None:
        """With `skip`, records that are not Examples are passed over. The parse will report them."""
        while records:
            try:
                return self._tallies.add(records)
            except InvalidArgumentError as error:
                if not skip or error.record is None:
                    raise
                records = records[error.record + 1 :]

    def features(self) -> Inferred:
        """A scalar where every record has one value, a fixed length where all have the same, else `VarLenFeature`."""
        records, tallies = json.loads(self._tallies.to_json())
        features = Inferred()
        for (in_lists, stored_key), tally in tallies:
            if not tally["kinds"]:
                continue
            name = key = _text(bytes(stored_key))
            feature = _fitting(key, tally, in_lists, everywhere=tally["present"] == records)
            while name in features:
                name += "_list" if isinstance(name, str) else b"_list"
            features[name] = InFeatureList(feature, None if name == key else key) if in_lists else feature
        return features


def _fitting(key: Any, tally: dict[str, Any], in_lists: bool, everywhere: bool) -> Spec:
    if len(tally["kinds"]) > 1:
        found = " in some records and ".join(tally["kinds"])
        raise InvalidArgumentError(f"feature {key!r}: no spec fits, as it holds {found} in others", feature=str(key))
    dtype, (fewest, most) = tally["kinds"][0], tally["lengths"]
    if fewest != most or most == 0 or not (everywhere or in_lists):
        return VarLenFeature(dtype)
    shape = [] if most == 1 else [most]
    return FixedLenSequenceFeature(shape, dtype, not everywhere) if in_lists else FixedLenFeature(shape, dtype)


def _text(key: bytes) -> Any:
    try:
        return key.decode()
    except UnicodeDecodeError:
        return key
