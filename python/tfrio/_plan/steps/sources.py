"""Steps with no input."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tfrio import _native
from tfrio._base import nest
from tfrio._base.arguments import ENDLESS, UNKNOWN_CARDINALITY, Seed
from tfrio._base.arrays import ArraySpec
from tfrio._base.collate import copy_leaf, count_rows, take_row
from tfrio._base.dtypes import int64, string
from tfrio._plan.steps.base import Counter, Demand, Flow, Op
from tfrio._read.epochs import Epochs
from tfrio._schema.columns import Column
from tfrio._storage.file_set import FileSet
from tfrio.errors import FailedPreconditionError

#: Up to this mean size, a system call costs more than the record that it reads.
_SMALL_RECORD_BYTES = 512


class Records(Op):
    """The records of some files."""

    source: FileSet
    cycle: int

    def lower(self, demand: Demand) -> Flow:
        skip, count = demand.skip or self.source.skips, len(self.source.files)
        line = f"native  {count} file{'s' * (count != 1)}" + f", {self.cycle} at a time" * (self.cycle > 1)
        if demand.sparse:
            try:
                index = self.source.index(skip)
            except FailedPreconditionError:
                line += "; not all plain, so every rank reads them whole"
            else:
                hands, checked = demand.hands, skip and demand.counted
                plan = _native.Plan.dealt(index, hands) if hands else _native.Plan.indexed(index, self.cycle, checked)
                return Flow(plan, (f"{line}, by index",), native=True, lazy=True, skip=skip)
        deferred = demand.schema is not None and not demand.buffered and not skip
        plan = _native.Plan.files(self.source.native(skip), self.cycle, deferred)
        return Flow(plan, (f"{line}: read and check (workers)",), native=True, lazy=deferred, skip=skip)

    def describe(self) -> str:
        return f"TFRecordDataset(num_parallel_reads={self.cycle}, on_error={'skip' if self.source.skips else 'raise'})"

    def size(self, counter: Counter) -> int:
        return counter(self.source)

    def spec(self) -> Any:
        return ArraySpec((), string)

    def sources(self) -> list[FileSet]:
        return [self.source]

    @property
    def may_skip(self) -> bool:
        return self.source.skips


class Permuted(Records):
    """The records of some files, in a random order."""

    seed: Seed
    block: int
    reshuffle: bool = True

    def lower(self, demand: Demand) -> Flow:
        skip = demand.skip or self.source.skips
        index = self.source.index(skip)
        small = index.stored_bytes <= index.starts[-1] * _SMALL_RECORD_BYTES
        gathers, checks = small and self.block == 1 and not demand.sparse, demand.buffered and not demand.sparse
        at_once = skip and demand.counted and not (gathers or checks)
        plan = _native.Plan.permuted(index, demand.seed(self.seed), self.block, self.reshuffle, at_once)
        flow = Flow(plan, (f"native  {self.describe()}, by index",), native=True, lazy=True, skip=skip)
        if gathers:
            return flow.then(plan.gather(skip), "read and check, in file order (workers)", lazy=False)
        return flow.checked() if checks else flow

    def describe(self) -> str:
        options = ", reshuffle_each_iteration=False" * (not self.reshuffle) + ", on_error=skip" * self.source.skips
        return f"global_shuffle(seed={self.seed}, block_size={self.block}{options})"

    def seeds(self) -> list[Seed]:
        return [self.seed]


def numbered(demand: Demand, line: str, count: int, element: Callable[[int], Any]) -> Flow:
    """`element(0)`, `element(1)` and so on, `count` in all."""
    return Flow(_native.Plan.range(count), ()).call(demand, line, element)


class Range(Op):
    """Numbers."""

    numbers: range
    dtype: Any = int64

    def lower(self, demand: Demand) -> Flow:
        return numbered(demand, self.describe(), len(self.numbers), lambda at: self.dtype.type(self.numbers[at]))

    def describe(self) -> str:
        return repr(self.numbers)

    def size(self, counter: Counter) -> int:
        return len(self.numbers)

    def spec(self) -> Any:
        return ArraySpec((), self.dtype)


class Slices(Op):
    """The rows of some arrays or, if `whole`, the arrays as one element."""

    arrays: Any
    whole: bool = False

    def lower(self, demand: Demand) -> Flow:
        def unwrap(leaf: Any) -> Any:
            return leaf[()] if isinstance(leaf, np.ndarray) and not leaf.ndim else copy_leaf(leaf)

        if self.whole:
            return numbered(demand, "from_tensors", 1, lambda _: nest.map_leaves(unwrap, self.arrays))
        return numbered(demand, self.describe(), count_rows(self.arrays), lambda row: take_row(self.arrays, row))

    def describe(self) -> str:
        return "from_tensors" if self.whole else f"from_tensor_slices({count_rows(self.arrays)} rows)"

    def size(self, counter: Counter) -> int:
        return 1 if self.whole else count_rows(self.arrays)

    def spec(self) -> Any:
        def of(leaf: Any) -> ArraySpec:
            spec = ArraySpec.like(leaf)._replace(shape=leaf.shape if self.whole else leaf.shape[1:])
            flat = spec.kind == "ragged" and not self.whole and isinstance(leaf.values, np.ndarray)
            return spec._replace(kind="dense") if flat else spec

        return nest.map_leaves(of, self.arrays)


class Names(Slices):
    """The names of some files, which a state must be able to tell from others."""

    source: FileSet | None = None

    def sources(self) -> list[FileSet]:
        return [self.source] if self.source else []


class Generated(Op):
    """What a generator yields. It is called anew for each pass, with a pass of that epoch over each input."""

    generator: Callable[..., Iterable[Any]]
    #: Whether it is known to yield the same in every process.
    is_pure: bool = False

    def lower(self, demand: Demand) -> Flow:
        from tfrio._read.iterator import Iterator

        ended, inner = object(), replace(demand, keep=None)

        def start(epoch: int, _: int) -> _native.Plan:
            passes = [Iterator(op, Epochs(epoch, pinned=True)) for op in self.inputs]
            items, calls = iter(self.generator(*passes)), itertools.count()

            def produce(number: int) -> Any:
                if number != next(calls):
                    raise FailedPreconditionError("the generator was interrupted, and cannot go on; start a new pass")
                return next(items, ended)

            flow = numbered(inner, "", ENDLESS, produce)
            return flow.call(inner, "", lambda item: item is not ended, "take_while").plan

        plan = _native.Plan.epoch().interleave(demand.hold(start), 1, 1)
        return Flow(plan, ("python  from_generator",), calls_python=True)

    def describe(self) -> str:
        return "from_generator"

    def size(self, counter: Counter) -> int:
        return UNKNOWN_CARDINALITY

    def spec(self) -> Any:
        return None

    def columns(self) -> Mapping[Any, Column]:
        return {}

    @property
    def is_batched(self) -> bool:
        return False
