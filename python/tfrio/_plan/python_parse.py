"""Parses records that have been through Python, and so come one element at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tfrio import _native
from tfrio._base.batching import Batching
from tfrio._base.collate import collate
from tfrio._schema.functions import as_records
from tfrio._schema.schema import PADDING_KEY, Schema
from tfrio.errors import InvalidArgumentError


def python_parser(schema: Schema) -> Callable[[Any, int], Any]:
    """A function of one record, an array of them, or the list that a batching step made."""
    how = schema.batching or Batching()
    single, plain, batched = (replace(schema, batching=batching).compile() for batching in (None, Batching(), how))

    def parse(value: Any, identity: int) -> Any:
        records, is_single = as_records(value)
        return (single if is_single else plain).parse(records, identity)

    def parse_list(items: list[Any], identity: int) -> Any:
        if isinstance(items[0], bytes):
            return batched.parse(as_records(items)[0], identity)
        # Each item is a batch already, whose rows take consecutive identities.
        return collate([parse(item, (identity + (row << 32)) % 2**64) for row, item in enumerate(items)], how)

    chosen = parse if schema.batching is None else parse_list

    def parse_and_mark(value: Any, identity: int) -> Any:
        parsed, (_, marks) = chosen(value, identity), _native.current_element() or (0, [])
        shape, marks = np.shape(parsed[PADDING_KEY]), marks[:1] if len(set(marks)) == 1 else marks
        if len(marks) not in (1, math.prod(shape)):
            raise InvalidArgumentError("a map has changed the number of records, so their padding cannot be marked")
        return parsed | {PADDING_KEY: np.resize(marks, shape)[()]}

    return parse_and_mark if schema.mark_padding else chosen
