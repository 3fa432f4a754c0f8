"""Stages that choose and order elements without looking at them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import tfrio
from tfrio._base.arguments import Seed
from tfrio._read.epochs import Epochs
from tfrio.compat._core import context, dtypes
from tfrio.compat._core.graph import placeholder
from tfrio.compat._core.tensor import SymbolicTensor
from tfrio.compat._data.dataset import INFINITE, UNKNOWN, Dataset, Passes, method
from tfrio.compat._data.flow import Flow, Scope
from tfrio.compat._data.sources import from_own_generator
from tfrio.compat._structures import specs
from tfrio.errors import FailedPreconditionError, InvalidArgumentError


def require_positive(value: Any, what: str) -> None:
    if not isinstance(value, SymbolicTensor) and value < 1:
        raise InvalidArgumentError(f"{what} must be greater than zero, but is {value}")


def seed_for(seed: Any, scope: Scope, stream: context.Stream | None) -> int | None:
    """The seed of a native stage. `stream` was made with the stage, if it has no seed of its own."""
    if seed is not None:
        return context.Stream(scope.python(seed)).as_seed()
    return None if stream is None else stream.as_seed()


@method
def shuffle(
    self: Dataset, buffer_size: Any, seed: Any = None, reshuffle_each_iteration: bool | None = True, name: Any = None
) -> Dataset:
    if isinstance(buffer_size, SymbolicTensor) or buffer_size != UNKNOWN:
        require_positive(buffer_size, "buffer_size")
    again = reshuffle_each_iteration is None or bool(reshuffle_each_iteration)
    seeded = seed is not None or context.process.seed is not None
    # Datasets that are cut from one fixed order must all see that order, so it needs a seed in any case.
    stream = context.Stream() if seeded or not again else None
    drawn = (Seed(stream.as_seed()),) if stream and not seeded else ()

    def stage(flow: Flow, scope: Scope) -> Flow:
        size, own = int(scope.python(buffer_size)), drawn[0] if drawn else seed_for(seed, scope, stream)
        return flow.reordered(lambda native: native.shuffle(size, own, again))

    return self.derive(stage, buffer_size, seed, passes=Passes(seeded, drawn))


@method
def repeat(self: Dataset, count: Any = None, name: Any = None) -> Dataset:
    def times(scope: Scope) -> int:
        return -1 if count is None else int(scope.python(count))

    def total(elements: int, scope: Scope) -> int:
        if elements == 0 or times(scope) == 0:
            return 0
        if times(scope) < 0:
            return INFINITE
        return elements if elements < 0 else elements * times(scope)

    return self.derive(
        lambda flow, scope: flow.reordered(lambda native: native.repeat(times(scope))), count, count=total
    )


@method
def take(self: Dataset, count: Any, name: Any = None) -> Dataset:
    def total(elements: int, scope: Scope) -> int:
        wanted = int(scope.python(count))
        if elements == UNKNOWN or wanted < 0:
            return elements
        return wanted if elements == INFINITE else min(elements, wanted)

    taken = self.derive(
        lambda flow, s: flow.reordered(lambda native: native.take(int(s.python(count)))), count, count=total
    )
    if self.is_share and isinstance(count, int) and count == 1:  # A look that one rank takes must leave it in step.
        taken.passes = [replace(passes, record=Epochs()) for passes in self.passes]
    return taken


@method
def skip(self: Dataset, count: Any, name: Any = None) -> Dataset:
    def total(elements: int, scope: Scope) -> int:
        skipped = int(scope.python(count))
        if elements < 0:
            return elements
        return 0 if skipped < 0 else max(elements - skipped, 0)

    return self.derive(
        lambda flow, s: flow.reordered(lambda native: native.skip(int(s.python(count)))), count, count=total
    )


@method
def shard(self: Dataset, num_shards: Any, index: Any, name: Any = None) -> Dataset:
    require_positive(num_shards, "num_shards")
    if isinstance(index, int) and isinstance(num_shards, int) and not 0 <= index < num_shards:
        raise InvalidArgumentError(f"index must be between 0 and {num_shards - 1}, but is {index}")

    def stage(flow: Flow, scope: Scope) -> Flow:
        return flow.reordered(lambda native: native.shard(scope.python(num_shards), scope.python(index)))

    def total(elements: int, scope: Scope) -> int:
        return elements if elements < 0 else len(range(scope.python(index), elements, scope.python(num_shards)))

    result = self.derive(stage, num_shards, index, count=total)
    which = tuple(None if isinstance(number, SymbolicTensor) else int(number) for number in (num_shards, index))
    if self.passes and which[0] != 1:
        for number, seed in enumerate(seed for passes in self.passes for seed in passes.drawn):
            seed.fix(number, is_one_order=True)
        # Each shard counts its own passes, so that the shards of one process are of one epoch.
        result.passes = [each.of_shards.setdefault(which, Passes(each.seeded)) for each in self.passes]
        result.is_share = True
    return result


@method
def prefetch(self: Dataset, buffer_size: Any, name: Any = None) -> Dataset:
    def stage(flow: Flow, scope: Scope) -> Flow:
        return replace(flow, prefetch=tfrio.AUTOTUNE if buffer_size is None else int(scope.python(buffer_size)) or None)

    return self.derive(stage, buffer_size)


@method
def cache(self: Dataset, filename: Any = "", name: Any = None) -> Dataset:
    """Keeps the elements in memory. A `filename` is accepted, and no file is written."""
    kept: list[Flow] = []

    def plan(scope: Scope) -> Flow:
        # Every dataset built on this one shares the cache, unless its contents depend on symbolic arguments.
        if self.needs or not kept:
            kept[:] = [self.plan(scope).cached()]
        return kept[0].copied()

    return Dataset(self.element_spec, plan, [self], count=self.count_elements)


@method
def ignore_errors(self: Dataset, log_warning: bool = False, name: Any = None) -> Dataset:
    return self.derive(lambda flow, _: flow.ignoring_errors(), count=lambda *_: UNKNOWN)


@method
def enumerate_(self: Dataset, start: Any = 0, name: Any = None) -> Dataset:
    def stage(flow: Flow, scope: Scope) -> Flow:
        flow, number = flow.settled(), placeholder(dtypes.int64, ())
        native = flow.native.enumerate(scope.python(start))
        return Flow(native, (number, flow.inputs), (number, flow.element), prefetch=flow.prefetch)

    return self.derive(stage, start, element_spec=(specs.TensorSpec((), dtypes.int64), self.element_spec))


def assert_cardinality(dataset: Dataset, expected: Any) -> Dataset:
    def stage(flow: Flow, scope: Scope) -> Flow:
        wanted = int(scope.python(expected))

        def counted(native: Iterator[Any]) -> Iterator[Any]:
            seen = 0
            for seen, element in enumerate(native, 1):
                if 0 <= wanted < seen:
                    raise FailedPreconditionError(f"The dataset has more than the {wanted} expected elements")
                yield element
            if seen != wanted:
                raise FailedPreconditionError(f"The dataset has {seen} elements, not the {wanted} expected")

        return flow.continued(from_own_generator(counted, flow.flattened()), dataset.element_spec)

    return dataset.derive(stage, expected, count=lambda _, scope: int(scope.python(expected)))
