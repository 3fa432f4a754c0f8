"""Hashing, and finding values in lists."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from tfrio._base.arguments import integer, whole
from tfrio._base.arrays import as_array
from tfrio._base.dtypes import int64, string
from tfrio._graph.recording import record, refuse
from tfrio._graph.table import basics
from tfrio._graph.table.basics import has_traced, implements, lift, op
from tfrio._graph.traced import Traced
from tfrio.errors import InvalidArgumentError


def _keys(keys: Any, what: str) -> Traced:
    x = lift(np.empty(0, string) if isinstance(keys, list) and not keys else keys)
    return x if x.dtype == string else basics.integers(x, f"what {what} takes, if not strings,")


def _each_key(name: str, attrs: Any, x: Traced) -> Traced:
    """An op on each string. It is done before they are stacked, which would copy them."""
    node = x.node
    if node.op not in ("axes", "concatenate") or x.dtype != string:
        return op(name, attrs, [x], int64, x.dims)
    parts = [
        _each_key(name, attrs, Traced(part))
        if part.op != "concatenate"
        else op(name, attrs, [Traced(part)], int64, part.dims or ())
        for part in node.inputs
    ]
    return Traced(record(node.op, node.attrs, [part.node for part in parts], int64, node.dims))


def hash_bucket(strings: Any, num_buckets: int) -> Traced:
    x = _keys(strings, "hash_bucket")
    return _each_key("hash_bucket", integer("num_buckets", num_buckets, 1), x)


def _places(keys: Traced, constants: Any) -> Traced:
    """-1 for a key that is not among the constants."""
    if not np.size(constants):
        return basics.broadcast(lift(-1), keys.shape)
    listed = _keys(constants, "a vocabulary")
    if listed.dtype != keys.dtype:
        refuse("strings cannot be found among numbers, nor numbers among strings", "make both of one kind")
    return op("look_up", None, [keys, listed], int64, keys.dims)


def lookup(keys: Any, vocabulary: Any, default: int, oov_buckets: int) -> Any:
    if has_traced(vocabulary) or isinstance(vocabulary, str | bytes | Mapping | Set):
        refuse("a vocabulary must be a constant list or array", "list its entries in the order of their ids")
    words = as_array(vocabulary if isinstance(vocabulary, np.ndarray) else list(vocabulary))
    if words.ndim != 1:
        raise InvalidArgumentError(f"a vocabulary must have one dimension, not the shape {words.shape}")
    if len(set(listed := words.tolist())) < len(listed):
        raise InvalidArgumentError(f"the vocabulary has {Counter(listed).most_common(1)[0][0]!r} more than once")
    found = _places(x := _keys(keys, "lookup"), words)
    if integer("oov_buckets", oov_buckets, 0):
        if default != -1:
            raise InvalidArgumentError("default has no effect with oov_buckets")
        return np.where(found < 0, hash_bucket(x, oov_buckets) + len(words), found)
    return found if whole("default", default) == -1 else np.where(found < 0, default, found)


@implements(np.isin)
def _isin(element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False) -> Any:
    if isinstance(test_elements, Set | Mapping):
        refuse("np.isin takes a set or a dict for one object, and so finds nothing in it", "give a list")
    x, tests = Traced(lift(element).node), lift(test_elements)
    if not has_traced(test_elements) and np.asarray(test_elements).dtype.kind in "UT":
        refuse("a record's strings are bytes, which never equal a str", 'write b"text"')
    are_keys = all(
        each.dtype == string or (each.dtype.kind in "iu" and np.can_cast(each.dtype, int64)) for each in (x, tests)
    )
    if tests.node.op == "constant" and (are_keys or not tests.size):
        found = _places(_keys(x, "isin") if are_keys else x, tests.node.attrs) >= 0
    else:
        found = np.any(np.expand_dims(x, -1) == np.ravel(tests), axis=-1)
    return ~found if invert else found
