"""Steps, and the flows that they are lowered to.

Lowering puts off parsing for as long as the steps only choose, order and group records, so that the core parses once,
straight into padded batches. The first step that needs values forces it.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import field, replace
from typing import Any, Literal, Self

import numpy as np

from tfrio import _native
from tfrio._base.arguments import Seed
from tfrio._base.batching import Batching
from tfrio._base.collate import collate
from tfrio._base.frozen import Frozen
from tfrio._schema.columns import Column
from tfrio._schema.functions import as_records
from tfrio._schema.schema import PADDING_KEY, Schema
from tfrio._storage.file_set import FileSet
from tfrio.errors import InvalidArgumentError

#: Gives the number of records in a source, or `UNKNOWN_CARDINALITY`.
Counter = Callable[[FileSet], int]


class Demand(Frozen):
    """What the steps downstream ask of the one being lowered."""

    threads: int
    #: The value for each seed that was not given.
    seeds: Callable[[Seed], int]
    #: Where the plan's functions are kept. The core then holds them weakly, so that cycles can be collected.
    keep: list[Any] | None
    #: Drop what fails, as under `ignore_errors`.
    skip: bool = False
    #: The spec that the records will be parsed with.
    schema: Schema | None = None
    #: What the casts and stacks that follow will make of that spec, in order.
    reshapings: tuple[Callable[[Schema], Schema], ...] = ()
    #: Records will wait in a buffer, so damage must be found before them.
    buffered: bool = False
    #: Most records will be passed over, so they should stay in their files.
    sparse: bool = False
    #: They will be dealt to this many ranks, with nothing reordering them first.
    hands: int | None = None
    #: They will be counted, which must not depend on whether they have been read by then.
    counted: bool = False
    #: A `zip` follows, so what is skipped leaves a hole.
    paired: bool = False

    def for_values(self) -> Demand:
        return Demand(self.threads, self.seeds, self.keep, self.skip, paired=self.paired)

    def seed(self, seed: Seed) -> int:
        return seed.value if seed.given else self.seeds(seed)

    def hold(self, function: Callable[..., Any]) -> Any:
        if self.keep is None:
            return function
        self.keep.append(function)
        return weakref.proxy(function)


class Flow(Frozen):
    """A plan, and what must still be done to its elements."""

    plan: _native.Plan
    #: For `explain`: where each stage runs, and what it does.
    lines: tuple[str, ...]
    #: Whether the elements are stored records, or lists of them, and not Python's values.
    native: bool = False
    #: The parse that has been put off.
    schema: Schema | None = None
    #: How the elements, which are then lists, are to be put together.
    batching: Batching | None = None
    whole_batches: bool = False
    #: Whether records may still be in their files.
    lazy: bool = False
    #: Whether pulling the plan calls Python, and so is left to the consumer's thread.
    calls_python: bool = False
    skip: bool = False
    #: Whether some records may be marked as padding.
    padded: bool = False

    def nested_lines(self) -> tuple[str, ...]:
        """`lines`, set in as those of one input among several."""
        return tuple(line.replace("  ", "    ", 1) for line in self.lines)

    def then(self, plan: _native.Plan, line: str, **changes: Any) -> Flow:
        return replace(self, plan=plan, lines=(*self.lines, f"native  {line}"), **changes)

    def call(
        self,
        demand: Demand,
        line: str,
        function: Callable[..., Any],
        mode: Literal["map", "filter", "take_while", "check"] = "map",
        *,
        keyed: bool = False,
        skip: bool = False,
        threads: int = 0,
    ) -> Flow:
        """Calls Python for each element as it is now. With `keyed`, its identity is a second argument."""
        plan = self.plan.call(demand.hold(function), mode, keyed, skip, threads)
        called = replace(self, plan=plan, lines=(*self.lines, f"python  {line}"), calls_python=True)
        return called if mode != "map" else Flow(plan, called.lines, calls_python=True, skip=self.skip)

    def checked(self, schema: Schema | None = None) -> Flow:
        """Reads and checks the records on the workers. A `schema` tries them out under `skip`, and measures them."""
        line = "read and check"
        if schema is not None:
            line = "try out each record" if self.skip else "measure each record"
        plan = self.plan.check(schema.compile() if schema else None, self.skip, not self.calls_python)
        return self.then(plan, f"{line} (workers)", lazy=False)

    def final_schema(self) -> Schema | None:
        return self.schema and replace(self.schema, batching=self.batching, mark_padding=self.padded)

    def values(self, demand: Demand) -> Flow:
        """The flow with nothing put off. Bare records stay native: they become `bytes` when Python sees them."""
        schema, how = self.final_schema(), self.batching
        if schema is not None and self.native:
            plan = self.plan.parse(schema.compile(), self.skip, self.whole_batches, not self.calls_python)
            names = ", ".join(map(str, list(schema.columns)[:6])) + (", ..." if len(schema.columns) > 6 else "")
            line = f"native  parse {names}{' into batches' if how else ''} (workers)"
            return Flow(plan, (*self.lines, line), calls_python=self.calls_python, skip=self.skip)
        if schema is not None:
            return self.call(demand, "parse", python_parser(schema), keyed=True, skip=self.skip and how is None)
        if how is not None:
            return self.call(demand, "gather the records of each batch", lambda items: collate(items, how))
        return self.checked() if self.lazy else self


def python_parser(schema: Schema) -> Callable[[Any, int], Any]:
    """Parses records that have been through Python: one, an array of them, or the list that a batching step made."""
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


class Op(Frozen):
    """One step of a dataset."""

    inputs: tuple[Op, ...] = field(default=(), kw_only=True)

    @property
    def input(self) -> Op:
        return self.inputs[0]

    def on(self, *inputs: Op) -> Self:
        return replace(self, inputs=inputs)

    def walk(self) -> Iterator[Op]:
        """Every step up to this one, sources first."""
        for op in self.inputs:
            yield from op.walk()
        yield self

    def lower(self, demand: Demand) -> Flow:
        raise NotImplementedError

    def values(self, demand: Demand) -> Flow:
        """The step lowered for a consumer that is Python."""
        return self.lower(demand.for_values()).values(demand)

    def describe(self) -> str:
        """The call that made the step, as far as it bears on the elements and their order."""
        raise NotImplementedError

    def size(self, counter: Counter) -> int:
        """How many elements there are, in `cardinality`'s terms."""
        return self.input.size(counter)

    def spec(self) -> Any:
        """The elements' structure of `ArraySpec`, or `None` if only running the step would tell."""
        return self.input.spec()

    def columns(self) -> Mapping[Any, Column]:
        """The entries that are still as a parse made them of one record, and so are batched by its rules."""
        return self.input.columns() if len(self.inputs) == 1 else {}

    def seeds(self) -> list[Seed]:
        return []

    def functions(self) -> list[Callable[..., Any]]:
        """The user's code that the step calls."""
        return [value for value in vars(self).values() if callable(value)]

    @property
    def follows_epoch(self) -> bool:
        """Whether the step itself gives something else in each epoch."""
        return bool(self.seeds()) and getattr(self, "reshuffle", True)

    def sources(self) -> list[FileSet]:
        return []

    @property
    def is_one_to_one(self) -> bool:
        """Whether each element is made from one input element, so that selecting elements may come first."""
        return False

    @property
    def is_batched(self) -> bool:
        return any(op.is_batched for op in self.inputs)

    @property
    def may_skip(self) -> bool:
        return any(op.may_skip for op in self.inputs)

    @property
    def consumes(self) -> bool:
        """Whether a run uses up something outside the dataset, so that there can be no trial run and no state."""
        return any(op.consumes for op in self.inputs)

    def keeps_places(self, skip: bool) -> bool:
        """Whether its nth element is meant to go with another dataset's nth, as it is unless `ignore_errors` says so.

        `skip` tells that an `ignore_errors` comes later.
        """
        return all(op.keeps_places(skip) for op in self.inputs)

    @property
    def marks_padding(self) -> bool:
        """Whether some elements may be repeats that fill up a rank's share."""
        return any(op.marks_padding for op in self.inputs)
