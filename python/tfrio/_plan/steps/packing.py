"""Fills rows of a fixed length with the lists of several elements."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Any

import numpy as np

from tfrio import _native
from tfrio._base.arguments import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY
from tfrio._base.arrays import ArraySpec, SparseArray, as_array
from tfrio._base.batching import Batching
from tfrio._base.dtypes import int32, int64
from tfrio._plan.steps.base import Counter, Step, fact
from tfrio._plan.steps.padding import refuse_padding
from tfrio._plan.steps.values import limit_for
from tfrio._schema.columns import Column, pad_layout
from tfrio.errors import InvalidArgumentError


def values_of(leaf: Any) -> Any:
    return leaf.values if isinstance(leaf, SparseArray) else leaf


def _names(key: Any) -> list[Any]:
    text = key.decode(errors="replace") if isinstance(key, bytes) else key
    return [key, f"{text}_segment_ids", f"{text}_positions"]


class Pack(Step):
    """Python hands the core each element's lists. `lengths` is one number, or one for each key."""

    name = "pack"
    needs_values = True

    lengths: int | dict[Any, int]
    split: bool
    truncate: bool
    open_rows: int
    padding_values: Any
    #: Whether it fills the rows itself. If a `PackedBatches` does, it only says which elements share each.
    fills: bool = field(default=True, kw_only=True)

    def arguments(self) -> dict[str, Any]:
        flags = {"split": self.split or None, "truncate": self.truncate or None}
        open_rows = None if self.split else self.open_rows
        return {"lengths": self.lengths, **flags, "open_rows": open_rows, "padding_values": self.padding_values}

    def size(self, sizes: list[int], counter: Counter) -> int:
        return sizes[0] if sizes[0] in (0, INFINITE_CARDINALITY) else UNKNOWN_CARDINALITY

    def _length(self, key: Any) -> int:
        return self.lengths[key] if isinstance(self.lengths, dict) else self.lengths

    def _check(self, spec: Any) -> None:
        if not isinstance(spec, Mapping) or not spec:
            raise InvalidArgumentError('pack needs elements that are dicts of lists, such as {"tokens": tokens}')
        if isinstance(self.lengths, dict) and self.lengths.keys() != spec.keys():
            raise InvalidArgumentError(
                f"lengths names {list(self.lengths)}, but the elements have the keys {list(spec)}"
            )
        for key, leaf in spec.items():
            column = self.as_written().input.columns.get(key)
            is_list = isinstance(leaf, ArraySpec) and leaf.shape != () and leaf.kind != "ragged"
            if not is_list or (leaf.kind == "sparse" and (len(leaf.shape) > 1 or (column and column.kind == "sparse"))):
                advice = "leave it out, or make it one in a map"
                raise InvalidArgumentError(
                    f"pack needs a list under each key, and {key!r} is none; {advice}", feature=key
                )
            if taken := [name for name in _names(key)[1:] if name in spec]:
                raise InvalidArgumentError(f"pack would add {taken[0]!r}, but the elements have that key already")

    def packing(self, spec: Any) -> _native.Packing:
        """What the core is to know of elements that are like `spec`."""
        self._check(spec)
        how, keys = Batching("pad", values=self.padding_values), []
        how.check_parts(spec)
        how.check_value_serves(leaf.dtype for leaf in spec.values())
        for key, leaf in spec.items():
            padding = pad_layout(how.part(key).for_leaf(how, leaf.dtype).value(leaf.dtype))["pad"]
            keys.append({"name": str(key), "length": self._length(key), "padding": padding})
        names = [name for key in spec for name in _names(key)]
        return _native.Packing(json.dumps(keys), names, limit_for(self.as_written()))

    def lister(self) -> Callable[[Any], tuple[_native.Packing, list[Any]]]:
        """A function that gives an element's lists, and the same `Packing` for all that are alike."""
        known: dict[Any, tuple[_native.Packing, list[Any]]] = {}

        def array(key: Any, leaf: Any) -> Any:
            if isinstance(leaf, Mapping | tuple | SparseArray) or hasattr(leaf, "row_splits"):
                return leaf
            if isinstance(leaf, list) and not leaf:
                # It has no type of its own, so it takes that of the first element. Most lists that are packed hold ids.
                first = dict(next(iter(known), ())).get(key) or ArraySpec((0,), int64)
                return np.empty((0, *(first.shape or ())[1:]), first.dtype)
            return as_array(leaf)

        def lists(element: Any) -> tuple[_native.Packing, list[Any]]:
            arrays = {key: array(key, leaf) for key, leaf in element.items()} if isinstance(element, Mapping) else {}
            spec = {key: ArraySpec.like(leaf) if hasattr(leaf, "dtype") else None for key, leaf in arrays.items()}
            if (sort := frozenset(spec.items())) not in known:
                known[sort] = self.packing(spec), list(spec)
            packing, keys = known[sort]
            return packing, [values_of(arrays[key]) for key in keys]

        return lists

    @fact
    def spec(self) -> Any:
        refuse_padding(self.input, "pack")
        if (spec := self.input.spec) is None:
            return None
        self.packing(spec)  # which checks the options
        packed = {}
        for key, leaf in spec.items():
            name, segments, positions = _names(key)
            packed[name] = ArraySpec(leaf.shape and (self._length(key), *leaf.shape[1:]), leaf.dtype)
            packed[segments] = packed[positions] = ArraySpec((self._length(key),), int32)
        return packed

    @fact
    def columns(self) -> Mapping[Any, Column]:
        return {}

    @fact
    def is_batched(self) -> bool:
        return False

    @fact
    def hides_shapes(self) -> bool:
        return False


class NativePack(Pack):
    """The same, after a graph that has given the lists."""

    needs_values = False


class PackedBatches(Step):
    """Fills each list of packed rows straight into its batch."""

    name = "fill"
    runs_graph = True

    #: The keys of a row.
    names: tuple[Any, ...]

    def describe(self) -> str:
        return "fill each batch"

    def lowered(self, plan: _native.Plan, _: Any) -> _native.Plan:
        return plan.fill_packed(False, not self.stays_with_consumer)
