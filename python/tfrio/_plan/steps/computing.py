"""The steps that the pass `fuse_functions` makes of compiled functions. The core's workers run them."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from tfrio import _native
from tfrio._base import nest
from tfrio._base.batching import Batching
from tfrio._base.dtypes import string
from tfrio._graph import crops
from tfrio._graph.graph import Graph, parts_of
from tfrio._graph.nodes import Leaf, Node, Place
from tfrio._graph.program import program_of
from tfrio._plan.steps.base import Step, fact
from tfrio._schema.columns import make_column
from tfrio._schema.features import FixedLenFeature
from tfrio._schema.schema import Schema

#: By the keys that lead to each array of an element: which of the core's values it is, or which are its parts.
Slots: TypeAlias = Mapping[tuple[Any, ...], int | tuple[int, ...]]


class Function(NamedTuple):
    graph: Graph
    #: "map", "filter", "take_while", or "measure" for the bucket of an element.
    role: str
    #: Whether an element that fails in it is dropped.
    skips: bool
    #: What `explain` shows.
    text: str = ""


class Batches(NamedTuple):
    """How the last function's results, a flat tuple, are put together."""

    #: As in `kernels/column.rs`, and the key that an error in each is to name.
    layouts: list[Any]
    keys: list[Any]
    #: The structure that the arrays of a batch get.
    leaves: Any
    #: Whether the rows before a fault make no batch, and whether one that fails is dropped.
    are_whole: bool = False
    skips: bool = False


class Compute(Step):
    """Runs functions in turn, on records or on what the core has made of them."""

    name = "compute"
    runs_graph = True

    slots: Slots
    chain: tuple[Function, ...]
    #: Whether its input is records, and what they are parsed with, if they are.
    reads_records: bool = False
    schema: Schema | None = None
    #: Whether a record that cannot be read or parsed is dropped.
    skips_records: bool = False
    batches: Batches | None = None

    def roles(self) -> set[str]:
        return {function.role for function in self.chain}

    @property
    def may_drop(self) -> bool:
        return self.skips_records or any(each.skips or each.role != "map" for each in self.chain)

    @property
    def leaves(self) -> Any:
        """The structure of what it gives."""
        maps = [each.graph.result for each in self.chain if each.role == "map"]
        return self.batches.leaves if self.batches else maps[-1] if maps else self.chain[0].graph.element

    def describe(self) -> str:
        texts = ["parse what is used"] * (self.schema is not None) + [each.text for each in self.chain if each.text]
        return ", ".join(texts) + " into batches" * bool(self.batches and texts) or "fill each batch"

    def lowered(self, plan: _native.Plan, seeded: Callable[[Schema], Schema]) -> _native.Plan:
        result, conditions, _ = self._joined()
        if self.batches is None:
            return plan.compute(self._graph(parts_of(result), conditions, seeded), result, "take_while" in self.roles())
        layouts, keys, leaves, *options = self.batches
        return plan.compute_batches(
            self._graph(parts_of(result), [], seeded, keys), leaves, json.dumps(layouts), *options
        )

    def _joined(self) -> tuple[Any, list[Node], list[Node]]:
        """The result, the conditions and any measure, all in one graph."""
        element = self._inputs(self.chain[0].graph.element, ())
        conditions: list[Node] = []
        measures: list[Node] = []
        for graph, role, skips, _ in self.chain:
            result = graph.applied_to(element, skips)
            if role == "map":
                element = result
            else:
                (measures if role == "measure" else conditions).extend(result.parts)
        return element, conditions, measures

    def _inputs(self, model: Any, path: tuple[Any, ...]) -> Any:
        if not isinstance(model, Leaf):
            return nest.rebuild(model, {key: self._inputs(model[key], (*path, key)) for key in nest.keys(model)})
        slot, place = self.slots[path], Place(skips=self.skips_records)
        pairs = (
            [(slot, part) for part in range(len(model.parts))] if isinstance(slot, int) else [(own, 0) for own in slot]
        )
        parts = [
            node.but(attrs={"value": v, "part": p}, place=place)
            for node, (v, p) in zip(model.parts, pairs, strict=True)
        ]
        if path and (decoder := self._decoders().get(path[0])):
            inputs = [parts[0].but(dtype=string, dims=()), crops.number(0)]
            parts = [
                parts[0].but(op="decode", attrs=decoder, inputs=inputs, place=place._replace(feature=str(path[0])))
            ]
        return Leaf(model.spec, parts)

    def _decoders(self) -> dict[Any, Any]:
        """Images that are only decoded are left to the graph, where a crop may be fused with that."""
        images = {
            name: own for name, own in (self.schema.columns if self.schema else {}).items() if own.kind == "image"
        }
        decoders = {name: column.source["image"]["decoder"] for name, column in images.items()}
        return {name: decoder for name, decoder in decoders.items() if crops.only_decodes(decoder)}

    def _graph(
        self, outputs: list[Node], conditions: list[Node], seeded: Callable[[Schema], Schema], keys: Any = None
    ) -> tuple[_native.Program, _native.Parser | None, bool, bool]:
        parser, encoded = None, FixedLenFeature([], string)
        if (schema := self.schema) is not None:
            strings = {
                name: make_column(schema.columns[name].key, encoded, in_lists=False, in_context=False)
                for name in self._decoders()
            }
            parser = replace(seeded(schema), columns=schema.columns | strings, batching=Batching()).compile()
        program = program_of(outputs, self.chain[0].graph.limit, conditions, keys)
        return program, parser, self.skips_records, not self.calls_python


class Sieve(Compute):
    """Passes records on as they are, if they pass its functions. Only what those use is parsed."""

    #: Whether the records carry the maps' results along, for the step that fills their batch.
    keeps: bool = False

    def describe(self) -> str:
        return super().describe() + ("" if self.keeps else ", and keep the records")

    def lowered(self, plan: _native.Plan, seeded: Callable[[Schema], Schema]) -> _native.Plan:
        result, conditions, measures = self._joined()
        graph = self._graph(parts_of(result) * self.keeps + measures, conditions, seeded)
        return plan.sieve(graph, self.keeps, bool(measures), "take_while" in self.roles())

    @fact
    def is_stored(self) -> bool:
        return True
