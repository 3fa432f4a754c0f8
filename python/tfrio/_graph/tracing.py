"""Calls a function on traced values, to get its graph."""

from __future__ import annotations

import functools
import itertools
import re
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

from tfrio._base import nest
from tfrio._base.arrays import MAX_BATCH_BYTES, ArraySpec
from tfrio._base.dtypes import DType, int64
from tfrio._graph import chance, chosen, composite, control
from tfrio._graph.graph import Graph
from tfrio._graph.merging import ALIKE
from tfrio._graph.nodes import Dims, Leaf, Node
from tfrio._graph.recording import Recording, current, line_of, recorded, refuse, trace_call
from tfrio._graph.table import entries
from tfrio._graph.table.draws import TracedGenerator
from tfrio._graph.watching import Watch, check_large

__all__ = ["Raggedness", "Tracer", "entries", "inputs_for"]


class Raggedness(NamedTuple):
    """What no spec tells of a ragged array."""

    splits: DType = int64
    #: The rank of its flat values, if more than their first size may vary.
    rank: int | None = None


def inputs_for(spec: Any, raggedness: Callable[[tuple[Any, ...]], Raggedness] = lambda path: Raggedness()) -> Any:
    """A `Leaf` of new inputs for each array of an element. `raggedness` takes the keys that lead to one."""
    numbers = itertools.count()

    def part_types(path: Any, shape: Dims | None, dtype: DType, kind: str) -> list[tuple[DType, Dims | None]]:
        if kind == "dense" or shape is None:
            return [(dtype, shape)]
        if kind == "sparse":
            return [(dtype, (None,)), (int64, (None, len(shape))), (int64, (len(shape),))]
        splits, rank = raggedness(path)
        levels = len(shape) - rank if rank else max(n for n, size in enumerate(shape) if size is None or n == 1)
        if not levels:  # the last of them has been unbatched
            return [(dtype, shape)]
        counts = [None if shape[0] is None else shape[0] + 1, *[None] * (levels - 1)]
        return [(dtype, (None, *shape[levels + 1 :])), *((splits, (count,)) for count in counts)]

    def visit(path: tuple[Any, ...], own: Any) -> Any:
        if not isinstance(own, ArraySpec):
            return nest.rebuild(own, {name: visit((*path, name), own[name]) for name in nest.keys(own)})
        value, types = next(numbers), part_types(path, *own)
        parts = [Node("input", {"value": value, "part": part}, (), *found) for part, found in enumerate(types)]
        return Leaf(own if parts[1:] else own._replace(kind="dense"), parts)

    return visit((), spec)


class Tracer(NamedTuple):
    """Attributes:
    element: What `inputs_for` gave.
    limit: The most bytes that an array may take.
    salt: Keeps the random draws apart from those of any other step.
    """

    element: Any
    limit: int = MAX_BATCH_BYTES
    salt: int = 0

    def ours(self, function: Callable[[Any], Any], name: str) -> Graph:
        """The graph of a function of tfrio's own, which takes the element whole."""
        return self._traced(function, name, Recording(self.salt))

    def _traced(self, function: Callable[[Any], Any], name: str, recording: Recording) -> Graph:
        with recorded(recording):
            result = trace_call(lambda: composite.as_leaves(function(composite.of_leaves(self.element))))
        return Graph(name, self.element, result, self.limit)

    def users(self, function: Any, name: str, with_rng: bool, around: Callable[[Any], Any], only_looks: bool) -> Graph:
        """The graph of a marked function. It is traced twice, to find out whether it gives the same each time.

        Args:
            around: Makes the function to trace of one that takes the element whole.
            only_looks: Whether the dataset goes on with the element itself, and not with the result.
        """

        def call(element: Any) -> Any:
            watch = Watch(element)
            current().lasting |= {id(root): root for root in (function, *[element] * only_looks)}
            result = nest.spread(control.callee(function), element, *[TracedGenerator()] * with_rng)
            chosen.check(lambda: [result])
            check_large()
            if only_looks and any(watch.changes()):
                refuse("it changes its element, which only a map may do", "change it in a map before this step", start)
            return result

        start, states = _first_line(function), chance.states(function)
        before, checked = states(), functools.partial(_checked, around(call), start)
        first, second = Recording(self.salt), Recording(self.salt)
        graphs = [self._traced(checked, name, first)]
        # The first call may fill caches, so only what the second changes counts.
        outer, second.earlier = Watch(*first.lasting.values()), first.constants
        graphs.append(self._traced(checked, name, second))
        with recorded(Recording()):
            if states() != before:
                refuse("it draws from a generator outside it, which would happen only once", chance.ADVICE, start)
            if not graphs[0].is_like(graphs[1]):
                reason = "two traces of it differ, so it uses chance, a clock or a counter, which would be frozen"
                refuse(reason, chance.ADVICE, start)
            if chance.has_counted(outer):
                reason = "it changes a counter outside it, which would not happen for each element"
                refuse(reason, "number the elements with enumerate, or leave the mark off", start)
        return graphs[0]


def _first_line(function: Any) -> str:
    while not hasattr(function, "__code__") and (
        inner := getattr(function, "func", getattr(function, "__func__", None))
    ):
        function = inner
    call = type(function).__call__
    code = getattr(function, "__code__", None) or getattr(getattr(call, "func", call), "__code__", None)
    return f"at {code.co_filename}, line {code.co_firstlineno}, in {code.co_name}" if code else ""


def _checked(function: Callable[[Any], Any], start: str, element: Any) -> Any:
    """Raises the first refusal, whatever became of it, and says where any other error arose."""
    recording = current()
    try:
        result = function(element)
        if any(leaf is None for leaf in nest.leaves(result)):
            refuse(
                "its result holds None", "return arrays, numbers or bytes, in dicts and tuples, on every path", start
            )
        nest.map_leaves(composite.as_leaf, result)
    except Exception as error:
        if recording.refusal is not None:
            raise recording.refusal from None
        lines = [line for frame, number in traceback.walk_tb(error.__traceback__) if (line := line_of(frame, number))]
        name = "".join(re.findall(r"variable '(\w+)'", str(error))) if isinstance(error, NameError) else None
        if name and (reason := recording.unbound.get(name, recording.unbound.get(""))):
            refuse(f"{name} has no value: {reason}", ALIKE, lines[-1])
        error.add_note(f"while tfrio.jit traced the function, {(lines or [start])[-1]}")
        raise
    if recording.refusal is not None:
        raise recording.refusal
    return result
