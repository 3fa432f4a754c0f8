"""The steps that the pass `fuse_functions` makes of compiled functions. The core's workers run them."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from tfrio import _native
from tfrio._base import nest
from tfrio._base.batching import Batching
from tfrio._graph.graph import Graph, arrays_of, parts_of
from tfrio._graph.nodes import Leaf, Node, Place, behind
from tfrio._graph.program import program_of
from tfrio._plan.steps.base import Step, fact
from tfrio._plan.steps.combine import Unbatch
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
    #: Whether it only decodes what an earlier step has left encoded, and so fails where that is first used.
    is_late: bool = False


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
    #: If given, its results are the lists of an element that is to be packed.
    packing: _native.Packing | None = None

    @property
    def limit(self) -> int:
        return self.chain[0].graph.limit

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
        return ", ".join(texts) + " into batches" * bool(self.batches and texts) or (
            "fill each batch" if self.batches else "take the lists"
        )

    def lowered(self, plan: _native.Plan, seeded: Callable[[Schema], Schema]) -> _native.Plan:
        result, conditions, _, checks = self.joined()
        if self.batches is None:
            graph = self._graph(parts_of(result), conditions, checks, seeded)
            return plan.compute(graph, self.packing or result, "take_while" in self.roles())
        layouts, keys, leaves, *options = self.batches
        return plan.compute_batches(
            self._graph(parts_of(result), [], checks, seeded, keys), leaves, json.dumps(layouts), *options
        )

    def joined(self) -> tuple[Any, list[Node], list[Node], list[Node]]:
        """The result, the conditions, any measure and the checks, all in one graph."""
        element = self._inputs(self.chain[0].graph.element, ())
        conditions: list[Node] = []
        measures: list[Node] = []
        checks: list[Node] = []
        covered: list[Node] = []
        is_covered = False
        for graph, role, skips, *_ in self.chain:
            covered += parts_of(element) if is_covered and not skips else []
            result, own = graph.applied_to(element, skips)
            checks += own
            if role == "map":
                element, is_covered = result, skips
            else:
                (measures if role == "measure" else conditions).extend(result.parts)
        # What has left an `ignore_errors` has passed it whole, whatever is used later. Only a decode waits for its use.
        used = set(behind(parts_of(element))) if covered else set()
        checks += [
            node for node in covered if all(each.op != "decode" for each in behind([node], used)) and node not in used
        ]
        return element, conditions, measures, checks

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
        return Leaf(model.spec, parts)

    def _graph(
        self,
        outputs: list[Node],
        conditions: list[Node],
        checks: list[Node],
        seeded: Callable[[Schema], Schema],
        keys: Any = None,
    ) -> tuple[_native.Program, _native.Parser | None, bool, bool]:
        parser = None if self.schema is None else replace(seeded(self.schema), batching=Batching()).compile()
        program = program_of(outputs, self.limit, conditions, keys, checks)
        return program, parser, self.skips_records, not self.stays_with_consumer


class Sieve(Compute):
    """Passes records on as they are, if they pass its functions. Only what those use is parsed."""

    #: Whether the records carry the maps' results along, for the step that fills their batch.
    keeps: bool = False

    def describe(self) -> str:
        return super().describe() + ("" if self.keeps else ", and keep the records")

    def lowered(self, plan: _native.Plan, seeded: Callable[[Schema], Schema]) -> _native.Plan:
        result, conditions, measures, checks = self.joined()
        graph = self._graph(parts_of(result) * self.keeps + measures, conditions, checks * self.keeps, seeded)
        return plan.sieve(graph, self.keeps, bool(measures), "take_while" in self.roles())

    @fact
    def is_stored(self) -> bool:
        return True


class Adopt(Step):
    """Copies elements of Python's to the core, for a graph to run on."""

    name = "adopt"
    needs_values = True
    runs_graph = True

    leaves: Any

    def describe(self) -> str:
        return "hand each element to the core"

    def lowered(self, plan: _native.Plan, _: Any) -> _native.Plan:
        def arrays(element: Any, leaves: Any = self.leaves) -> list[Any]:
            return [part for parts in arrays_of(leaves, element) for part in parts]

        return plan.call(arrays, "arrays", False, self.ignores_errors, 0)


class NativeUnbatch(Unbatch):
    """The rows of elements that the core holds."""

    needs_values = False
    runs_graph = True

    #: The structure of a row, and how many arrays of row splits each of the input's values has.
    leaves: Any
    levels: list[int]

    def lowered(self, plan: _native.Plan, _: Any) -> _native.Plan:
        return plan.unbatch(
            self.levels, self.leaves, self.ignores_errors and not self.is_paired, self.cycle, self.block
        )
