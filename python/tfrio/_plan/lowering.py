"""Turns the planned steps into the core's stages, one for one. Every choice has been made by a pass."""

from __future__ import annotations

import contextvars
import functools
import itertools
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tfrio._base import nest
from tfrio._base.arguments import AUTOTUNE, ENDLESS, UNKNOWN_CARDINALITY, Seed
from tfrio._base.collate import as_arrays, collate, copy_leaf, count_rows, take_row
from tfrio._native import Plan
from tfrio._plan import states
from tfrio._plan.planner import Planner
from tfrio._plan.python_parse import python_parser
from tfrio._plan.running import Run, Skipped
from tfrio._plan.steps import batches, caching, combine, kernels, order, packing, reading, sources, values
from tfrio._plan.steps.base import Step, size_of
from tfrio._schema.schema import Schema
from tfrio._storage.file_set import default_threads
from tfrio.errors import FailedPreconditionError

#: `num_parallel_calls` changes no result, and more threads than this would only exhaust the process.
_MOST_THREADS = 1024


class Lowering:
    """The core's plan for a dataset.

    Attributes:
        steps: What runs.
        by_address: Those steps, by the address of the last stage of each.
        threads: How many the core is to use.
    """

    def __init__(
        self, written: Step, seeds: Mapping[Seed, int], planner: Planner, skipped: list[Skipped] | None = None
    ) -> None:
        """`skipped` takes what the passes that run inside a generator skip."""
        steps, planner = written.walk(), planner.for_dataset(written)
        asked = [source.threads for step in steps for source in step.sources() if source.threads]
        self.steps, self.threads = planner.plan(written), max(asked) if asked else default_threads()
        # Ranks must agree on the unseeded shuffles inside an interleave.
        dealt = (step for dealer in steps if isinstance(dealer, order.Distribute) for step in dealer.walk())
        chosen = {**seeds, **{step.seed: 0 for step in dealt if isinstance(step, combine.Interleave)}}
        # The core holds these only weakly, so that a cycle through an iterator can be collected.
        self._kept: list[Any] = []
        builder = _Builder(planner, self.threads, lambda seed: chosen.get(seed, seed.value), self._kept, skipped)
        self.plan, self.by_address = builder.lower(self.steps), builder.by_address


class _Builder:
    def __init__(
        self,
        planner: Planner,
        threads: int,
        seeds: Callable[[Seed], int],
        kept: list[Any] | None,
        skipped: list[Skipped] | None = None,
    ) -> None:
        self._skipped = skipped
        self._planner, self._threads, self._seeds, self._kept = planner, threads, seeds, kept
        self.by_address: dict[int, Step] = {}

    def lower(self, root: Step) -> Plan:
        plans: list[Plan] = []
        for step in root.walk():
            first = len(plans) - len(step.inputs)
            plans[first:] = [self._stage(step, plans[first:])]
            self.by_address.setdefault(plans[-1].address, step)
        return plans[0]

    def _stage(self, step: Step, inputs: list[Plan]) -> Plan:
        match step:
            case sources.Records():
                return self._records(step)
            case sources.Range() | sources.Slices():
                return self._call(Plan.range(step.size([], lambda _: UNKNOWN_CARDINALITY)), step.element)
            case sources.Generated():
                start = functools.partial(_start_generator, step, inputs, self._threads, self._skipped)
                # A number has a source, for states and draws to tell, only once some work has been done on it.
                epoch = self._call(Plan.epoch(), int) if step.is_pure or inputs else Plan.epoch()
                if inputs:
                    epoch = self._call(epoch, lambda *pair: pair, keyed=True)
                return epoch.interleave(self._held(start), 1, 1)
            case combine.Sample():
                return Plan.sample(inputs, step.weights, self._seed(step.seed), step.reshuffle, step.stop_on_empty)
            case combine.Concatenate():
                return Plan.concatenate(inputs)
            case combine.Zip():
                zipped = Plan.zip(list(zip(inputs, step.paired, strict=True)))
                return self._call(zipped, functools.partial(nest.pack, step.model))
            case _ if step.runs_graph:
                return step.lowered(inputs[0], self._seeded)  # type: ignore[attr-defined, no-any-return]
            case _ if step.only_orders and not isinstance(step, batches.Grouping):
                return self._order(step, inputs[0])
            case batches.Batch() | batches.Bucket():
                return self._group(step, inputs[0])
        return self._values(step, inputs[0])

    def _records(self, step: sources.Records) -> Plan:
        if (index := step.index) is None:
            return Plan.files(step.source.native(step.is_skipping), step.cycle, step.access == "deferred")
        checked = step.access == "checked by index"
        if isinstance(step, sources.Permuted):
            return Plan.permuted(index, self._seed(step.seed), step.block, step.reshuffle, checked)
        return Plan.dealt(index, step.ranks) if step.ranks else Plan.indexed(index, step.cycle, checked)

    def _order(self, step: Step, plan: Plan) -> Plan:
        match step:
            case order.Counted():
                return plan.counted(step.count)
            case order.Slice():
                return plan.slice(step.skip, step.block, step.period, step.take)
            case order.Repeat():
                return plan.repeat(step.count, step.patience)
            case order.Shuffle():
                return plan.shuffle(step.buffer_size, self._seed(step.seed), step.reshuffle)
            case order.Distribute():
                # A record carries its own mark. A value of Python's comes paired with one.
                tells = step.remainder == "pad" and not step.is_stored
                plan = plan.distribute(step.rank, step.world_size, step.remainder, step.block, tells)
                return self._call(plan, step.marking()) if tells else plan
            case caching.Cache():
                store = step.store(self._seed)
                self._held(store)
                plan = plan.cache(store)
                return plan if step.is_stored else self._call(plan, functools.partial(nest.map_leaves, copy_leaf))
            case reading.Copy():
                # Waiting for Python to open a file should not hold up the shuffle.
                return plan.copy_records(step.calls_python and not step.stays_with_consumer)
            case reading.Gather():
                return plan.gather(step.skips)
            case reading.Check():
                parser = self._seeded(step.schema).compile() if step.schema else None
                return plan.check(parser, step.skips, not step.stays_with_consumer)
        return plan

    def _group(self, step: batches.Batch | batches.Bucket, plan: Plan) -> Plan:
        if isinstance(step, batches.Batch):
            plan = plan.batch(step.batch_size, step.drop_remainder)
        elif step.fills:
            plan = plan.bucket(self._held(step.classify), step.drop_remainder)
        else:
            boundaries = range(1, len(step.batch_sizes)) if step.is_measured else step.boundaries
            plan = plan.bucket_by_length(boundaries, step.batch_sizes, step.drop_remainder)
        return self._call(plan, step.filler(), skip=step.ignores_errors) if step.fills else plan

    def _values(self, step: Step, plan: Plan) -> Plan:
        match step:
            case values.Parse():
                schema = self._seeded(step.final_schema())
                if step.input.is_stored:
                    return plan.parse(
                        schema.compile(), step.is_skipping, step.whole_batches, not step.stays_with_consumer
                    )
                skip = step.is_skipping and step.batching is None
                return self._call(plan, python_parser(schema), keyed=True, skip=skip)
            case reading.TryOut():
                parse = python_parser(self._seeded(step.schema))
                return self._call(plan, lambda value: bool(parse(value, 0)), "check", skip=True)
            case values.Collect():
                return self._call(plan, functools.partial(collate, how=step.batching))  # type: ignore[arg-type]
            case values.Call():
                threads = self._threads if step.threads == AUTOTUNE else min(step.threads or 0, _MOST_THREADS)
                return self._call(plan, step.caller(), step.name, step.seed is not None, step.ignores_errors, threads)
            case kernels.Kernel():
                return self._call(plan, step.apply, skip=step.ignores_errors)
            case order.Prefetch():
                return plan.prefetch(step.count) if step.count else plan
            case combine.Enumerate():
                numbered = Plan.zip([(Plan.range(ENDLESS), False), (plan, step.paired[0])])
                return self._call(numbered, lambda pair: (np.int64(step.start + pair[0]), pair[1]))
            case combine.Interleave():
                # The inner datasets share the memory for reading ahead, so slots that stay empty must not count.
                size = size_of((step.written or step).input, lambda _: UNKNOWN_CARDINALITY)
                expand = functools.partial(_expand, step, self._seed(step.seed), self._planner, self._threads)
                if not step.stays_with_consumer:
                    expand = functools.partial(_in_context, contextvars.copy_context(), expand)
                return plan.interleave(
                    self._held(expand), min(step.cycle, size) if size > 0 else step.cycle, step.block
                )
            case combine.Unbatch():
                return plan.interleave(self._held(functools.partial(_rows, step)), step.cycle, step.block)
            case packing.Pack():
                if step.needs_values:
                    plan = self._call(plan, step.lister(), "lists", skip=step.ignores_errors)
                plan = plan.pack(step.split, step.truncate, step.open_rows, step.ignores_errors)
                return plan.fill_packed(step.ignores_errors, not step.stays_with_consumer) if step.fills else plan
            case batches.Windows():
                windows = plan.bucket(self._held(step.classify), False)
                return self._call(windows, lambda items: (np.int64(step.classify(items[0])[0]), items))
        raise NotImplementedError(step.name)

    def _seed(self, seed: Seed) -> int:
        return seed.value if seed.given else self._seeds(seed)

    def _seeded(self, schema: Schema) -> Schema:
        return replace(schema, seed_values={name: self._seed(seed) for name, seed in schema.seeds.items()})

    def _held(self, target: Any) -> Any:
        if self._kept is None:
            return target
        self._kept.append(target)
        return weakref.proxy(target) if callable(target) else target

    def _call(
        self, plan: Plan, function: Any, mode: str = "map", keyed: bool = False, skip: bool = False, threads: int = 0
    ) -> Plan:
        """Calls Python for each element. With `keyed`, its identity is a second argument."""
        return plan.call(self._held(function), mode, keyed, skip, threads)


#: What an interleave makes of an element: a plan, and a function that describes it if the user's code has made it.
_Inner = tuple[Plan, Callable[[], str] | None]


def _expand(step: combine.Interleave, seed: int, planner: Planner, threads: int, element: Any, key: int) -> _Inner:
    def seed_for(own: Seed) -> int:
        return own.value if own.is_fixed else hash((seed, key, numbers[own])) % 2**64

    try:
        inner = step.inner(element)
        numbers = states.numbered_seeds(inner)
        plan = _Builder(planner, threads, seed_for, None).lower(planner.plan_inner(inner, step))
    except Exception as error:
        return _reporting(step, error)
    return plan, functools.partial(states.described_inner, inner)


def _in_context(context: contextvars.Context, expand: Callable[[Any, int], _Inner], element: Any, key: int) -> _Inner:
    """Another thread would see the defaults of the user's context variables."""
    return context.copy().run(expand, element, key)


def _rows(step: combine.Unbatch, element: Any, _: int) -> _Inner:
    try:
        count = count_rows(batch := as_arrays(element))
    except ValueError as error:
        return _reporting(step, error)
    if step.in_runs:  # A generator may fill the same arrays again.
        return Plan.rows(nest.map_leaves(copy_leaf, batch), count), None
    return Plan.range(count).call(functools.partial(take_row, batch), "map", False, False, 0), None


def _reporting(step: combine.Interleave | combine.Unbatch, error: Exception) -> _Inner:
    """A plan with no elements, which lists `error` among what was skipped."""

    def fail(_: int) -> None:
        raise error

    if not step.ignores_errors or step.is_paired or isinstance(error, combine.UnlikeError):
        raise error
    return Plan.range(1).call(fail, "map", False, True, 0), None


def _start_generator(
    step: sources.Generated, inputs: list[Plan], threads: int, skipped: list[Skipped] | None, start: Any, _: int
) -> _Inner:
    """`start` is the epoch, and if there are inputs, a pair of that and what their draws follow from."""

    def started() -> Iterator[Any]:
        passes = [Run(skipped) for _ in inputs]
        for number, (run, plan) in enumerate(zip(passes, inputs, strict=True)):
            epoch, key = (0, 0) if step.has_one_pass else (start[0], hash((start[1], number)) % 2**64)
            run._start(plan, epoch, (threads, None), None, None, key)
        return iter(step.started(*passes))

    items, given, ended = started(), 0, object()

    def produce(number: int) -> Any:
        """A pure generator gets to any place by running again from its start."""
        nonlocal items, given
        if number != given and not step.is_pure:
            raise FailedPreconditionError("the generator was interrupted, and cannot go on; start a new pass")
        if number < given:
            items, given = started(), 0
        passed, given = number - given, number + 1
        return next(itertools.islice(items, passed, None) if passed else items, ended)

    plan = Plan.range(ENDLESS).call(produce, "map", False, False, 0)
    return plan.call(lambda item: item is not ended, "take_while", False, False, 0), None
