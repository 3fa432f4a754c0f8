"""Steps that join or splice streams of elements: several datasets, a running number, or the rows of each batch."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from tfrio import _native
from tfrio._base import nest
from tfrio._base.arguments import ENDLESS, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Seed
from tfrio._base.arrays import ArraySpec
from tfrio._base.collate import as_arrays, count_rows, take_row
from tfrio._base.dtypes import int64
from tfrio._plan.steps.base import Counter, Demand, Flow, Op
from tfrio._plan.steps.padding import refuse_padding
from tfrio._plan.steps.sources import Generated, Records, numbered
from tfrio._schema.columns import Column
from tfrio.errors import InvalidArgumentError


def _pending(flow: Flow) -> Any:
    """What is still to be done to a flow. Flows that agree in this can be joined first."""
    schema = flow.final_schema()
    return (
        flow.native,
        flow.skip,
        flow.whole_batches,
        schema.describe() if schema else flow.batching and flow.batching.mode,
    )


def _join(flows: Sequence[Flow], plan: _native.Plan, line: str) -> Flow:
    lines = [own for flow in flows for own in flow.nested_lines()]
    names = ("lazy", "calls_python", "skip", "padded")
    flags: dict[str, Any] = {name: any(getattr(flow, name) for flow in flows) for name in names}
    return replace(flows[0], lines=tuple(lines), native=all(flow.native for flow in flows), **flags).then(plan, line)


def _alike(ops: Sequence[Op], demand: Demand) -> list[Flow]:
    """Flows that can be joined: with the same work put off, or else with none."""
    flows = [op.lower(replace(demand, hands=None)) for op in ops]
    if all(_pending(flow) == _pending(flows[0]) for flow in flows):
        return flows
    return [flow.values(demand) for flow in flows]


def _common_spec(first: Any, second: Any) -> Any:
    """What holds for the elements of both of two datasets."""
    if not isinstance(first, ArraySpec):
        nest.check_alike(first, [second])
        return nest.rebuild(first, {key: _common_spec(first[key], second[key]) for key in nest.keys(first)})
    if not isinstance(second, ArraySpec) or (first.dtype, first.kind) != (second.dtype, second.kind):
        raise TypeError(f"the datasets' elements differ in type: {first} and {second}")
    if first.shape is None or second.shape is None or len(first.shape) != len(second.shape):
        return first._replace(shape=None)
    sizes = zip(first.shape, second.shape, strict=True)
    return first._replace(shape=tuple(own if own == other else None for own, other in sizes))


class Concatenate(Op):
    """One dataset after another."""

    def lower(self, demand: Demand) -> Flow:
        flows = _alike(self.inputs, demand)
        return _join(flows, _native.Plan.concatenate([flow.plan for flow in flows]), "concatenate")

    def describe(self) -> str:
        return "concatenate"

    def size(self, counter: Counter) -> int:
        sizes = [op.size(counter) for op in self.inputs]
        if INFINITE_CARDINALITY in sizes:
            return INFINITE_CARDINALITY
        return UNKNOWN_CARDINALITY if UNKNOWN_CARDINALITY in sizes else sum(sizes)

    def spec(self) -> Any:
        specs = [op.spec() for op in self.inputs]
        return None if any(spec is None for spec in specs) else functools.reduce(_common_spec, specs)

    def columns(self) -> Mapping[Any, Column]:
        first, *others = (op.columns() for op in self.inputs)
        return {
            key: column
            for key, column in first.items()
            if all(
                key in other and (other[key].kind, other[key].layout) == (column.kind, column.layout)
                for other in others
            )
        }


class Sample(Concatenate):
    """Each element from a dataset chosen at random."""

    weights: tuple[float, ...]
    seed: Seed
    reshuffle: bool
    stop_on_empty: bool

    def lower(self, demand: Demand) -> Flow:
        flows = _alike(self.inputs, demand)
        options = self.weights, demand.seed(self.seed), self.reshuffle, self.stop_on_empty
        return _join(flows, _native.Plan.sample([flow.plan for flow in flows], *options), self.describe())

    def describe(self) -> str:
        options = ", stop_on_empty_dataset=True" * self.stop_on_empty + ", rerandomize=False" * (not self.reshuffle)
        return f"sample_from_datasets(weights={list(self.weights)}, seed={self.seed}{options})"

    def size(self, counter: Counter) -> int:
        drawn = Concatenate(inputs=tuple(op for op, weight in zip(self.inputs, self.weights, strict=True) if weight))
        endless = all(op.size(counter) == INFINITE_CARDINALITY for op in drawn.inputs)
        return UNKNOWN_CARDINALITY if self.stop_on_empty and not endless else drawn.size(counter)

    def seeds(self) -> list[Seed]:
        return [self.seed]


class Zip(Op):
    """One element from each dataset, in the structure of `model`."""

    model: Any

    def lower(self, demand: Demand) -> Flow:
        paired = [op.keeps_places(demand.skip) for op in self.inputs]
        flows = [op.values(replace(demand, paired=own)) for op, own in zip(self.inputs, paired, strict=True)]
        plans = [(flow.plan, own) for flow, own in zip(flows, paired, strict=True)]
        zipped = _join(flows, _native.Plan.zip(plans), "zip")
        return zipped.call(demand, "pack the parts", lambda parts: nest.pack(self.model, parts))

    def describe(self) -> str:
        return f"zip({len(self.inputs)})"

    def size(self, counter: Counter) -> int:
        sizes = [size for op in self.inputs if (size := op.size(counter)) != INFINITE_CARDINALITY]
        return min(sizes, default=INFINITE_CARDINALITY)

    def spec(self) -> Any:
        specs = [op.spec() for op in self.inputs]
        return None if any(spec is None for spec in specs) else nest.pack(self.model, specs)

    def columns(self) -> Mapping[Any, Column]:
        return {}


class Enumerate(Op):
    """Each element with its number."""

    start: int

    def lower(self, demand: Demand) -> Flow:
        # As in TensorFlow, an element that a later `ignore_errors` drops takes its number with it.
        paired = demand.paired or (demand.skip and self.input.keeps_places(True))
        flow = self.input.values(replace(demand, paired=paired))
        flow = flow.then(_native.Plan.zip([(_native.Plan.range(ENDLESS), False), (flow.plan, paired)]), self.describe())
        return flow.call(demand, "pack the parts", lambda pair: (np.int64(self.start + pair[0]), pair[1]))

    def describe(self) -> str:
        return f"enumerate({self.start})"

    def spec(self) -> Any:
        spec = self.input.spec()
        return None if spec is None else (ArraySpec((), int64), spec)


def _reporting(error: Exception) -> _native.Plan:
    """A plan with no elements, which lists `error` among what was skipped."""

    def fail(_: int) -> None:
        raise error

    return _native.Plan.range(1).call(fail, "map", False, True, 0)


class Interleave(Op):
    """The elements of the datasets that a function gives, `block` at a time from each of `cycle`."""

    function: Callable[..., Any]
    cycle: int
    block: int
    #: Stands in for the seeds that the inner datasets do not give.
    seed: Seed = field(default_factory=lambda: Seed(None))
    _probed: list[Op | None] = field(default_factory=list)

    def inner(self, element: Any) -> Op:
        dataset = nest.spread(self.function, element)
        if not isinstance(op := getattr(dataset, "_op", None), Op):
            raise TypeError(f"the function must return a tfrio.Dataset, not {type(dataset).__name__}")
        return op

    def first(self) -> Op | None:
        """The first inner dataset, if it reads records and finding it is cheap: the input is names, not records."""
        if not self._probed:
            self._probed.append(self._probe())
        return self._probed[0]

    def _probe(self) -> Op | None:
        from tfrio._read.iterator import Iterator

        if self.consumes or any(isinstance(op, Generated | Records | Interleave) for op in self.input.walk()):
            return None
        # Whatever fails here fails again when the dataset runs, in its proper place.
        with contextlib.suppress(Exception), Iterator(self.input) as elements:
            first = self.inner(next(elements))
            if any(isinstance(op, Records) for op in first.walk()):
                return first
        return None

    def lower(self, demand: Demand) -> Flow:
        outer, seed, first = self.input.values(demand), demand.seed(self.seed), self.first()

        def lower_inner(op: Op, identity: int, counted: bool = demand.counted) -> Flow:
            drawn: dict[Seed, int] = {}

            def seed_for(own: Seed) -> int:
                value = drawn.setdefault(own, hash((seed, identity, len(drawn))) % 2**64)
                return own.value if own.is_fixed else value

            return op.lower(replace(demand, seeds=seed_for, keep=None, hands=None, sparse=False, counted=counted))

        # If the inner datasets are records that are all parsed alike, the parse can wait until they are merged.
        model = lower_inner(first, 0) if first else None
        if model and (not model.native or (model.schema and model.schema.seeds)):
            model = None
        pending = model and _pending(model)
        # Later steps are planned for the model. If its records come checked, so must those of the others.
        counted = demand.counted or (model is not None and not model.lazy)

        def expand(element: Any, identity: int) -> _native.Plan:
            try:
                flow = lower_inner(self.inner(element), identity, counted)
            except Exception as error:
                if not demand.skip or demand.paired:
                    raise
                return _reporting(error)
            if model is None:
                return flow.values(replace(demand, keep=None)).plan
            if _pending(flow) != pending:
                advice = "parse and batch all alike, or end each with a map"
                raise InvalidArgumentError(f"a dataset that the function made differs from its first; {advice}")
            return flow.plan

        # The inner datasets share the memory for reading ahead, so a cycle that they cannot fill must not count.
        size = self.input.size(lambda _: UNKNOWN_CARDINALITY)
        plan = outer.plan.interleave(demand.hold(expand), min(self.cycle, size) if size > 0 else self.cycle, self.block)
        inner = model.nested_lines() if model else ()
        lines = (*outer.lines, f"python  make a dataset of each element ({self.describe()})", *inner)
        return replace(model or Flow(plan, (), skip=outer.skip), plan=plan, lines=lines, calls_python=True)

    def describe(self) -> str:
        return f"interleave(cycle_length={self.cycle}, block_length={self.block})"

    def size(self, counter: Counter) -> int:
        return UNKNOWN_CARDINALITY

    def spec(self) -> Any:
        refuse_padding(self.input, "interleave, flat_map or group_by_window")
        first = self.first()
        return first and first.spec()

    def columns(self) -> Mapping[Any, Column]:
        first = self.first()
        return first.columns() if first else {}

    def seeds(self) -> list[Seed]:
        return [self.seed]

    @property
    def is_batched(self) -> bool:
        first = self.first()
        return first is not None and first.is_batched

    @property
    def may_skip(self) -> bool:
        first = self.first()
        return self.input.may_skip or (first is not None and first.may_skip)


class Unbatch(Op):
    """The rows of each element."""

    def lower(self, demand: Demand) -> Flow:
        def rows(element: Any, _: int) -> _native.Plan:
            try:
                count = count_rows(batch := as_arrays(element))
            except ValueError as error:
                if not demand.skip or demand.paired:
                    raise
                return _reporting(error)
            return numbered(replace(demand, keep=None), "", count, lambda row: take_row(batch, row)).plan

        flow = self.input.values(demand)
        plan = flow.plan.interleave(demand.hold(rows), 1, 1)
        return Flow(plan, (*flow.lines, "python  unbatch"), calls_python=True, skip=flow.skip)

    def describe(self) -> str:
        return "unbatch"

    def size(self, counter: Counter) -> int:
        size, spec = self.input.size(counter), self.input.spec()
        if size <= 0:
            return size
        leaves = [] if spec is None else nest.leaves(spec)
        rows = [leaf.shape[0] for leaf in leaves if leaf.shape and leaf.shape[0] is not None]
        return size * rows[0] if rows else UNKNOWN_CARDINALITY

    def spec(self) -> Any:
        def row(leaf: ArraySpec) -> ArraySpec:
            if leaf.shape == ():
                raise InvalidArgumentError("a scalar cannot be unbatched")
            shape = leaf.shape and leaf.shape[1:]
            flat = leaf.kind == "ragged" and None not in (shape or ())[1:]
            return ArraySpec(shape, leaf.dtype, "dense" if flat else leaf.kind)

        spec = self.input.spec()
        return None if spec is None else nest.map_leaves(row, spec)

    def columns(self) -> Mapping[Any, Column]:
        return {}

    @property
    def is_batched(self) -> bool:
        return False
