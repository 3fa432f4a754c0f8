"""Which record a call on data at hand is for. A seeded crop or flip follows from that."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any

from tfrio import _native
from tfrio.errors import InvalidArgumentError

#: By a seeded spec's id: the identity that it was last used under, and the hash of that data.
_last_use: dict[int, tuple[int, int]] = {}


def identity_for(features: Iterable[Any], data: bytes = b"") -> int:
    """That of the element whose function is running, or else 0.

    A batch, or no element at all, does not tell one image from the next, so there a seeded spec serves only one.
    """
    seeded = [feature for feature in features if getattr(feature, "is_random", False) and feature.seed is not None]
    identity, rows = (_native.current_element() if seeded else None) or (0, [])
    for feature in seeded if len(rows) != 1 else ():
        if id(feature) not in _last_use:
            weakref.finalize(feature, _last_use.pop, id(feature))
        last, use = _last_use.get(id(feature)), (identity, hash(data))
        if last is not None and last[0] == identity and last != use:
            raise InvalidArgumentError(
                f"seed={feature.seed} would give every image the same crop and flip. Give the spec to Dataset.parse, "
                "use it in a map of single records, give each image a seed of its own, or leave the seed out"
            )
        _last_use[id(feature)] = use
    return identity
