"""Steps that choose and order elements without looking at them. All run in the core, before parsing."""

from __future__ import annotations

from dataclasses import field, replace
from typing import Any, Self

import numpy as np

from tfrio import _native
from tfrio._base import nest
from tfrio._base.arguments import ENDLESS, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Seed
from tfrio._base.arrays import ArraySpec
from tfrio._base.collate import as_arrays, copy_leaf
from tfrio._base.dtypes import bool_
from tfrio._plan.steps.base import Counter, Demand, Flow, Op
from tfrio._plan.steps.combine import Interleave
from tfrio._plan.steps.padding import has_dict, marked
from tfrio._plan.steps.values import Parse
from tfrio._read.ranks import Rank


class Slice(Op):
    """Passes over `skip` elements, keeps `block` of every `period`, and ends after `take`."""

    call: str
    skip: int = 0
    block: int = 1
    period: int = 1
    take: int = ENDLESS
    #: Whether another slice of the same input must agree with it on which records count.
    counts: bool = True

    def lower(self, demand: Demand) -> Flow:
        flow = self.input.lower(replace(demand, hands=None, counted=demand.counted or self.counts))
        return flow.then(flow.plan.slice(self.skip, self.block, self.period, self.take), self.call)

    def describe(self) -> str:
        return self.call

    def size(self, counter: Counter) -> int:
        size = self.input.size(counter) if self.take else 0
        if size < 0:
            return self.take if size == INFINITE_CARDINALITY and self.take != ENDLESS else size
        periods, rest = divmod(max(size - self.skip, 0), self.period)
        return min(periods * self.block + min(rest, self.block), self.take)


class Shard(Slice):
    """One of `period` shares."""

    #: Has an entry once a trial has found that the input gives every share's process the same.
    agreed: list[bool] = field(default_factory=list)

    @property
    def shares(self) -> int:
        return self.period


class Repeat(Op):
    """Several passes, each an epoch of its own."""

    count: int

    def lower(self, demand: Demand) -> Flow:
        flow = self.input.lower(replace(demand, hands=None))
        return flow.then(flow.plan.repeat(self.count), self.describe())

    def describe(self) -> str:
        return f"repeat({'' if self.count == ENDLESS else self.count})"

    def size(self, counter: Counter) -> int:
        size = self.input.size(counter) if self.count else 0
        if self.count == ENDLESS and size != 0:
            return INFINITE_CARDINALITY
        return size if size < 0 else size * self.count


class Shuffle(Op):
    """A shuffle buffer."""

    buffer_size: int
    seed: Seed
    reshuffle: bool

    def lower(self, demand: Demand) -> Flow:
        flow = self.input.lower(replace(demand, hands=None, buffered=True))
        return flow.then(flow.plan.shuffle(self.buffer_size, demand.seed(self.seed), self.reshuffle), self.describe())

    def describe(self) -> str:
        size = "all" if self.buffer_size == ENDLESS else self.buffer_size
        return f"shuffle({size}, seed={self.seed}{'' if self.reshuffle else ', reshuffle_each_iteration=False'})"

    def seeds(self) -> list[Seed]:
        return [self.seed]


class Distribute(Op):
    """One rank's share."""

    rank: int
    world_size: int
    remainder: str
    #: The rank and the size, if they were not given.
    found: Rank | None = None
    #: As for `Shard`.
    agreed: list[bool] = field(default_factory=list)

    @property
    def shares(self) -> int:
        return self.world_size

    def lower(self, demand: Demand) -> Flow:
        # Ranks must agree on the unseeded shuffles inside an interleave. Any other is refused.
        inner = {op.seed for op in self.input.walk() if isinstance(op, Interleave)}

        def agreed(seed: Seed) -> int:
            return 0 if seed in inner else demand.seeds(seed)

        dealt = replace(demand, seeds=agreed, sparse=True, hands=self.world_size, buffered=False, counted=False)
        flow = self.input.lower(dealt)
        line = f"distribute(rank={self.rank}, world_size={self.world_size}, remainder={self.remainder})"
        # A record carries its own mark. A value of Python's comes paired with one.
        paired = self.remainder == "pad" and not flow.native
        flow = flow.values(demand) if paired else flow
        flow = flow.then(flow.plan.distribute(self.rank, self.world_size, self.remainder, paired), line)
        if paired:
            return flow.call(demand, "mark padding", lambda pair: self._mark(*pair))
        flow = replace(flow, padded=flow.padded or self.remainder == "pad")
        return flow.checked() if flow.lazy and demand.buffered and not demand.sparse and not flow.batching else flow

    def _mark(self, element: Any, padding: int) -> Any:
        # Records are marked when they are parsed, and plain values have no place for a mark.
        if not has_dict(element) and not any(isinstance(op, Parse) for op in self.walk()):
            return element
        # A batch may also hold scalars.
        shapes = [leaf.shape for leaf in nest.leaves(as_arrays(element)) if leaf.shape] if self.is_batched else []
        marks = np.full(shapes[0][0], bool(padding)) if shapes else np.bool_(padding)
        return marked(element, marks)

    def describe(self) -> str:
        return f"distribute(remainder={self.remainder})"

    def size(self, counter: Counter) -> int:
        size = self.input.size(counter)
        extra = {"drop": 0, "pad": self.world_size - 1, "uneven": self.world_size - 1 - self.rank}[self.remainder]
        return size if size < 0 else (size + extra) // self.world_size

    def spec(self) -> Any:
        spec = self.input.spec()
        if self.remainder != "pad" or not has_dict(spec):
            return spec
        return marked(spec, ArraySpec((None,) * self.is_batched, bool_))

    @property
    def marks_padding(self) -> bool:
        return self.remainder == "pad" or self.input.marks_padding


class Stores(dict[Any, _native.Cache]):
    """A cache's contents, which a pickle leaves behind."""

    _seeds: list[Any] | None = None

    def for_seeds(self, seeds: list[Any]) -> Self:
        if seeds != self._seeds:
            self.clear()
            self._seeds = seeds
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Stores, ()


class Cache(Op):
    """Keeps the first complete pass in memory: records where they are cheap to parse again, else values."""

    stores: Stores = field(default_factory=Stores)

    def lower(self, demand: Demand) -> Flow:
        # What is cached outlives this plan, so its functions are held strongly.
        flow = self.input.lower(replace(demand, hands=None, sparse=False, buffered=True, keep=None, reshapings=()))
        if flow.schema and (not flow.native or any(column.kind == "image" for column in flow.schema.columns.values())):
            flow = flow.values(replace(demand, keep=None))
        # Skipping changes the contents, and what is skipped may depend on a later parse.
        tried = demand.schema.describe()[0] if demand.schema and flow.skip and flow.batching else None
        # So do the seeds, which a state or a `shard` may have replaced since the cache was filled.
        seeds = [(seed.value, seed.is_fixed and demand.seed(seed)) for op in self.walk() for seed in op.seeds()]
        store = self.stores.for_seeds(seeds).setdefault((demand.skip, demand.paired, tried), _native.Cache())
        flow = flow.then(flow.plan.cache(store), "cache")
        if demand.keep is not None:
            demand.keep.append(store)
        return flow if flow.native else flow.call(demand, "copy", lambda element: nest.map_leaves(copy_leaf, element))

    def describe(self) -> str:
        return "cache"


class Prefetch(Op):
    """Runs Python's part of the pipeline on a thread of its own. The core's part runs ahead anyway."""

    count: int

    def lower(self, demand: Demand) -> Flow:
        flow = self.input.lower(demand)
        if not flow.calls_python or not self.count or (flow.native and (flow.schema or demand.schema)):
            return flow
        flow = flow.values(demand)
        return flow.then(flow.plan.prefetch(self.count), f"prefetch({self.count})")

    def describe(self) -> str:
        return "prefetch" if self.count else "prefetch(0)"

    @property
    def is_one_to_one(self) -> bool:
        return True


class IgnoreErrors(Op):
    """Makes the steps before it drop, and report, what fails."""

    def lower(self, demand: Demand) -> Flow:
        covered = demand if self.input.may_skip else replace(demand, schema=None)
        reshapings = demand.reshapings if self.input.may_skip or demand.skip else ()
        flow = self.input.lower(replace(covered, skip=True, reshapings=reshapings))
        if flow.schema is not None or self.input.may_skip or demand.skip:
            return flow
        # A later parse is not covered, so the records are checked now.
        return replace(flow.checked() if flow.lazy else flow, skip=False)

    def describe(self) -> str:
        return "ignore_errors"

    def size(self, counter: Counter) -> int:
        endless = self.input.size(lambda _: UNKNOWN_CARDINALITY) == INFINITE_CARDINALITY
        return INFINITE_CARDINALITY if endless else UNKNOWN_CARDINALITY

    def keeps_places(self, skip: bool) -> bool:
        return False

    @property
    def may_skip(self) -> bool:
        return True
