"""Running `if`, `while` and `for`: as Python does, or traced if they depend on a tensor."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from tfrio._graph.syntax import RESULT, RETURNED
from tfrio.compat._autograph.state import MISSING, Place, State, Undefined, copied, defined, variables_of
from tfrio.compat._basic_ops import elementwise, shaping
from tfrio.compat._core import arrays, context, dtypes, nest
from tfrio.compat._core.tensor import EagerTensor, RaggedOperand, SymbolicTensor, Tensor, convert
from tfrio.compat._core.validation import validated
from tfrio.compat._ops import control
from tfrio.compat._structures import specs
from tfrio.compat._structures.tracing import Trace

#: Stands for a value that nothing will read, such as a variable's on a side that has returned.
_UNUSED: Any = object()


def truth(value: Any) -> Any:
    """A boolean scalar: Python's, or a tensor."""
    is_traced = isinstance(value, Tensor) and context.traces_control_flow()
    if not is_traced or (isinstance(value, EagerTensor) and not value.dtype.is_bool):
        return bool(value)
    if not value.dtype.is_bool or any(size not in (1, None) for size in value.dims or ()):
        raise ValueError(f"A condition must be a boolean scalar, not {value}: compare it, or use tf.reduce_all")
    return value if value.dims == () else shaping.reshape(value, [])


def _specs_of(value: Any) -> Any:
    return specs.each(specs.spec_of, copied(value))


def _common(first: Any, second: Any) -> Any:
    """The spec of a leaf that may have either."""
    if type(first) is not type(second):
        raise TypeError(f"Expected values of one type, but got {first} and {second}")
    return first and first.relaxed(second)


def _tensors(value: Any, spec: Any) -> list[Tensor]:
    if value is not _UNUSED:
        return specs.components(control.as_values(copied(value)))
    types = specs.component_types(spec)
    return [
        EagerTensor(np.full([size or 0 for size in dims or ()], dtypes.zero(dtype)), dtype) for dtype, dims in types
    ]


def _undefined(state: State, place: Place, statement: str, cause: Any) -> Undefined:
    if place is state.variables.get(RESULT):
        raise ValueError(
            f"The function must return the same types on every way through {statement} {state.line}. {cause}"
        )
    return Undefined(f"{place.name} has no one type after {statement} {state.line}. {cause}")


class _Choice:
    """A leaf that differs between the sides of an `if`."""

    def __init__(self, *sides: Any) -> None:
        known = [None if leaf is None else specs.spec_of(leaf) for leaf in sides if leaf is not _UNUSED]
        self.sides, self.spec = sides, _common(known[0], known[-1])


class If:
    """One run of an `if`. `lasting` names the variables that may be read after the function has returned."""

    def __init__(self, condition: Any, scope: Sequence[Any], lasting: Sequence[str] = ()) -> None:
        self._condition, self._lasting = condition, lasting
        self._sides: list[tuple[Trace, dict[Place, Any]]] = []
        if isinstance(condition, SymbolicTensor):
            self._state, self._trace = State(scope), Trace()

    def takes(self, side: bool) -> bool:
        if not isinstance(self._condition, SymbolicTensor):
            return bool(self._condition) == side
        if not side:
            self._end_side()
            self._state.put({})
            self._trace = Trace()
        return True

    def _end_side(self) -> None:
        self._trace.end()
        self._sides.append((self._trace, self._state.changes()))

    def _values(self, changes: dict[Place, Any]) -> dict[Place, tuple[Any, Any]]:
        """What one side leaves in each place, and a copy of it that the other side's changes do not reach."""
        state = self._state
        state.put(changes)
        values = {place: place.get() for place in state.before}
        if (flag := state.variables.get(RETURNED)) and state.before[flag] is not True:
            dead = {*state.variables} - {RETURNED, RESULT, *self._lasting} if values[flag] is True else set()
            result = state.variables.get(RESULT)
            dead |= {RESULT} if result and (values[flag] is False or values[result] is MISSING) else set()
            values |= {state.variables[name]: _UNUSED for name in dead}
        return {place: (value, copied(value)) for place, value in values.items()}

    def _leaf(self, first: Any, second: Any) -> Any:
        used = second if first is _UNUSED else first if second is _UNUSED or first is second else MISSING
        is_own = isinstance(used, SymbolicTensor | nest.Composite) and used not in self._sides[0][0]
        return _Choice(first, second) if used is MISSING or (is_own and first is not second) else used

    def _merged(self, place: Place, *sides: tuple[Any, Any]) -> Any:
        used = [side for side in sides if side[0] is not _UNUSED]
        before = self._state.before[place]
        if all(value is before for value, _ in used):
            return before
        if len(used) == 2 and used[0][0] is used[1][0]:
            return used[0][0]
        try:
            if any(value is MISSING for value, _ in used):
                if isinstance(place.holder, dict) and before is not MISSING:
                    return MISSING  # As in TensorFlow, a key that one side takes out is gone.
                raise ValueError("Only one side gives it a value")
            unused = nest.map_structure(lambda _: _UNUSED, used[0][1])
            return nest.map_structure(
                self._leaf, *(unused if copy is _UNUSED else copy for _, copy in sides), check_types=False
            )
        except (TypeError, ValueError) as error:
            return _undefined(self._state, place, "the branch", error)

    def close(self) -> None:
        if not self._sides:
            return
        self._end_side()
        first, second = (self._values(changes) for _, changes in self._sides)
        merged = {place: self._merged(place, first[place], second[place]) for place in first}
        new = [
            place for place, value in merged.items() if value is not first[place][0] and value is not second[place][0]
        ]
        choices = [leaf for place in new for leaf in nest.flatten(merged[place]) if isinstance(leaf, _Choice)]
        functions = [
            trace.function([], [tensor for each in choices for tensor in _tensors(each.sides[side], each.spec)])
            for side, (trace, _) in enumerate(self._sides)
        ]
        self._state.close()
        chosen = iter(control.switch(self._condition, functions[::-1], [each.spec for each in choices]))
        for place in new:
            merged[place] = nest.map_structure(lambda x: next(chosen) if isinstance(x, _Choice) else x, merged[place])
        self._state.put(merged)


def choose(condition: Any, first: Callable[[], Any], second: Callable[[], Any]) -> Any:
    if not isinstance(condition := truth(condition), SymbolicTensor):
        return first() if condition else second()
    result: Any = None
    branch = If(condition, [lambda: result])
    result = first()
    branch.takes(False)
    result = second()
    branch.close()
    return defined(result)


def both(first: Any, second: Callable[[], Any]) -> Any:
    return choose(first, second, lambda: first)


def either(first: Any, second: Callable[[], Any]) -> Any:
    return choose(first, lambda: first, second)


def negated(value: Any) -> Any:
    return ~value if isinstance(value := truth(value), Tensor) else not value


class Rows:
    """Tensors that a traced loop goes through side by side, up to the end of the shortest."""

    def __init__(self, columns: Any) -> None:
        self.columns = columns

    def __iter__(self) -> Iterator[Any]:
        raise TypeError("Only a `for` statement can loop over a tensor whose length is not known")

    def turns(self) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
        count = reduce(elementwise.minimum, (shaping.shape(column)[0] for column in nest.flatten(self.columns)))
        return lambda position: convert(position) < count, lambda at: specs.each(lambda rows: rows[at], self.columns)


def _has_turned(reason: str, x: Any, first_condition: Any) -> Any:
    return arrays.require(x, first_condition, reason.replace("{", "{{").replace("}", "}}"))


class Loop:
    """One run of a loop. Once it depends on a tensor, its body is run on placeholders until their shapes have settled.

    Args:
        stops: The variables that are set by `break` and `return`.
        later: Those that the function reads after the loop before it sets them.
        limit: Gives `maximum_iterations`.
    """

    def __init__(self, scope: Sequence[Any], stops: list[str], later: list[str], limit: Callable[[], Any]) -> None:
        self._scope, self._later, self._limit = scope, later, limit
        self._stops = [variables_of(scope[0])[name] for name in stops]
        self._position: Any = -1
        self._trace: Trace | None = None

    def _goes_on(self) -> Any:
        flag: Any = True
        for stop in self._stops:
            flag = negated(stop.get()) & flag
        return flag

    def over(self, items: Any) -> Iterator[Any]:
        if context.traces_control_flow() and isinstance(items, Tensor | RaggedOperand):
            items = Rows(items)
        elif context.thread.trace is not None and hasattr(type(items), "_traced_iterator"):
            items = items._traced_iterator()
        elif not isinstance(items, Rows):
            for item in items:
                yield item
                if not isinstance(goes_on := self._goes_on(), SymbolicTensor):
                    if not goes_on:
                        return
                elif not isinstance(items, Collection):  # The turns that are left are traced as branches.
                    raise TypeError(
                        "A loop over a Python iterator cannot end on a tensor: loop over tf.range or a list"
                    )
            return
        has, at = items.turns()
        while self.proceeds(both(self._goes_on(), lambda: has(self._position + 1))):
            yield at(self._position)

    def proceeds(self, condition: Any) -> bool:
        self._position += 1
        condition = truth(condition)
        if self._trace is None and isinstance(condition, bool):
            return condition
        if self._trace is None:
            self._maximum = self._limit()
        if self._maximum is not None:
            condition &= self._position < elementwise.cast(self._maximum, dtypes.int32)
        if self._trace is None:
            self._start([convert(condition), convert(self._position)])
        elif self._has_settled([convert(condition), self._position], self._trace):
            return False
        self._begin_turn()
        return True

    def _start(self, head: list[Tensor]) -> None:
        self._state, self._head = State(self._scope), head
        #: The specs of the places that one turn hands to the next, and those that cannot be handed on.
        self._carried: dict[Place, Any] = {}
        self._lost: dict[Place, Undefined] = {}
        for place, value in self._state.before.items():
            with contextlib.suppress(TypeError, ValueError):
                self._carried |= {} if value is None else {place: _specs_of(value)}

    def _specs(self) -> list[Any]:
        return [specs.TensorSpec((), dtypes.bool_), specs.TensorSpec((), dtypes.int32), *self._carried.values()]

    def _is_new(self, place: Place) -> bool:
        before = self._state.before[place]
        return before is MISSING or before is None or isinstance(before, Undefined)

    def _begin_turn(self) -> None:
        self._trace = Trace()
        _, self._position, *values = arguments = specs.placeholders(self._specs())
        self._parameters = specs.components(arguments)
        given = dict(zip(self._carried, values, strict=True))
        for place in filter(self._is_new, given):
            given[place] = Undefined(f"{place.name} needs a tensor as its value before the loop {self._state.line}")
        self._state.put(given | self._lost | dict.fromkeys(self._stops, False))

    def _has_settled(self, head: list[Tensor], trace: Trace) -> bool:
        """Ends a turn. If what it leaves has the types that it started with, the loop is recorded."""
        trace.end()
        state, values, settled = self._state, self._state.changes(), True
        later = [state.variables[name] for name in (*self._later, RESULT) if name in state.variables]
        for place, before in state.before.items():
            if place in self._lost or (place not in self._carried and values[place] is before):
                continue
            try:
                values[place] = control.as_values(copied(values[place]))
                new = old = _specs_of(values[place])
                if place in self._carried or not self._is_new(place):
                    old = self._carried[place] if place in self._carried else _specs_of(before)
                elif place not in later:
                    raise ValueError("It has no value before the loop. To collect tensors, use tf.TensorArray")
                relaxed = nest.map_structure(_common, old, new, check_types=False)
                settled &= place in self._carried and relaxed == old
                self._carried[place] = relaxed
            except (TypeError, ValueError) as error:
                self._lost[place] = _undefined(state, place, "a turn of the loop", error)
                settled &= self._carried.pop(place, MISSING) is before is MISSING
        state.put({})
        if settled:
            step = trace.function(self._parameters, [*head, *specs.components([values[p] for p in self._carried])])
            state.close()
            starts = [_tensors(_UNUSED if self._is_new(p) else state.before[p], s) for p, s in self._carried.items()]
            results = control.repeat(lambda own: own[0], step, specs.components([self._head, starts]), self._specs())
            values = dict(zip(self._carried, results[2:], strict=True))
            for place in filter(self._is_new, values.keys() - [state.variables.get(RESULT)]):
                reason = f"The loop {state.line} had no turn in which to set {place.name}"
                own = [validated(x, _has_turned, reason, self._head[0]) for x in specs.components(values[place])]
                values[place] = specs.assemble(self._carried[place], own)
            state.put(values | self._lost)
        return settled
