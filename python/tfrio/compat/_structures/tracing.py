"""Tracing: calling a Python function once on symbolic tensors, to get its graph.

A function that needs a tensor's value, as `if tensor:` does, has no single graph. It is called on real values for each
element instead, and is traced only to learn the types of its results, with the values that it asks for guessed.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfrio.compat._core import context, shapes
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import Op, copy_graph, nodes_behind, op
from tfrio.compat._core.program import Program, read_only
from tfrio.compat._core.tensor import SymbolicTensor, Tensor, next_number
from tfrio.compat._structures import specs
from tfrio.errors import OutOfRangeError

#: How many ways through an untraceable function are tried for the types of its results.
MAX_PATHS = 32


@dataclass
class Guesses:
    """The answers given during one trace: `decisions` to the first conditions, then false; `number` for any number."""

    decisions: tuple[bool, ...] = ()
    number: int = 2
    conditions_met: int = 0
    uses: list[str] = field(default_factory=list)
    #: What is written to the `TensorArray` that each line makes, on any way through the function.
    item_shapes: dict[Any, shapes.Dims] = field(default_factory=dict)

    def alternatives(self) -> Iterator[Guesses]:
        """After a trace, the answers that would lead another way through the function."""
        is_first = not self.decisions and self.number == Guesses.number
        if is_first and set(self.uses) != {"bool()"}:  # Shapes that follow from a number must not seem fixed.
            yield from (Guesses(number=3), Guesses(number=1))
        for position in range(len(self.decisions), min(self.conditions_met, MAX_PATHS)):
            refusals = (False,) * (position - len(self.decisions))
            yield Guesses((*self.decisions, *refusals, True), self.number)


@dataclass
class Trace:
    """A function that is being traced."""

    guesses: Guesses | None
    effects: list[Tensor] = field(default_factory=list)

    def guess(self, tensor: Tensor, use: str) -> Array:
        if use in ("numpy()", "a numpy array"):
            error = AttributeError if use == "numpy()" else NotImplementedError
            raise error(f"Cannot take {use} of {tensor} inside a traced function: wrap the code in tf.py_function")
        if self.guesses is None:
            raise TypeError(f"Cannot take {use} of {tensor} in a graph: use tf.cond or tf.while_loop")
        guesses = self.guesses
        guesses.uses.append(use)
        if use != "bool()":
            return np.full([1 if size is None else size for size in tensor.dims or ()], guesses.number)
        position, guesses.conditions_met = guesses.conditions_met, guesses.conditions_met + 1
        if position > 1000:
            raise TypeError("Cannot find a way out of a loop whose condition is a tensor: use tf.while_loop")
        # After many refusals try agreeing, in case this is a loop that ends on a true condition.
        return np.asarray(guesses.decisions[position] if position < len(guesses.decisions) else position % 50 == 49)


class Function:
    """A traced function.

    Attributes:
        parameters: The dense tensors that stand for its arguments.
        result: What it returned.
        effects: Results of ops that must run even though nothing may use them.
        captures: Symbolic tensors from outside that it uses.
        calls: What a saved state says of it, if a dataset maps it.
    """

    calls: Sequence[dict[str, Any]] = ()

    def __init__(
        self, parameters: Sequence[Tensor], result: Any, effects: Sequence[Tensor], is_outside: Callable[[Any], bool]
    ) -> None:
        self.parameters, self.result, self.effects = list(parameters), result, list(effects)
        self.outputs = specs.components(result)
        self.result_specs = specs.each(specs.spec_of, result)
        given = set(parameters)
        wanted = [*self.outputs, *effects]
        own_nodes = nodes_behind(wanted, _Either(given, is_outside))
        used = [*wanted, *(tensor for node in own_nodes for tensor in (*node.inputs, *node.after))]
        outside = (t for t in used if isinstance(t, SymbolicTensor) and t not in given and is_outside(t))
        self.captures: list[Tensor] = list(dict.fromkeys(outside))

    def program(self) -> Program:
        """Takes the parameters and then the captures."""
        return Program([*self.parameters, *self.captures], self.outputs, self.effects)

    def uses(self, operation: Op) -> bool:
        return any(each is operation for each in self.program().ops())

    def inline(self, arguments: Any, captured: Sequence[Tensor]) -> tuple[Any, list[Tensor]]:
        """Builds the function's graph on top of `arguments`, and gives its result and effects."""
        tensors = specs.components(arguments)
        for parameter, tensor in zip(self.parameters, tensors, strict=True):
            if isinstance(tensor, SymbolicTensor) and shapes.compatible(tensor.dims, parameter.dims):
                tensor.set_shape(parameter.dims)  # The function may have called `set_shape` on its argument.
        replacements = dict(zip([*self.parameters, *self.captures], [*tensors, *captured], strict=True))
        copies = copy_graph([*self.outputs, *self.effects], replacements)
        return specs.assemble(self.result_specs, copies[: len(self.outputs)]), copies[len(self.outputs) :]


@dataclass
class _Either:
    """Where a function's own graph ends: at its parameters, and at tensors from outside."""

    given: set[Tensor]
    is_outside: Callable[[Any], bool]

    def __contains__(self, tensor: object) -> bool:
        return tensor in self.given or self.is_outside(tensor)


def trace(function: Callable[[Any], Any], argument_specs: Any, guesses: Guesses | None = None) -> Function:
    """Traces `function`, which takes one structure and returns a structure of tensors."""
    outer = context.thread.trace
    current = Trace(guesses or (outer.guesses if outer else None))
    start = next_number()
    arguments = specs.placeholders(argument_specs)
    parameters = specs.components(arguments)
    with context.setting(trace=current, control_inputs=()):
        result = function(arguments)
    return Function(parameters, result, current.effects, lambda tensor: tensor.node.number < start)


def trace_or_wrap(function: Callable[[Any], Any], argument_specs: Any) -> Function:
    """Traces `function`; if it needs tensors' values, gives a graph of one op that calls it on each element."""
    results, failures = [], []
    item_shapes: dict[Any, shapes.Dims] = {}
    paths = deque([Guesses()])
    for _ in range(MAX_PATHS):
        guesses = paths.popleft()
        guesses.item_shapes = item_shapes
        try:
            traced = trace(function, argument_specs, guesses)
            if not guesses.uses:
                return traced
            results.append(traced.result_specs)
        except Exception as error:
            if not guesses.uses:
                raise
            failures.append(error)  # The real values may never lead here.
        paths += guesses.alternatives()
        if not paths:
            break
    if not results:
        raise failures[0]
    result_specs = specs.relaxed(*results)
    attrs = {"function": function, "argument_specs": argument_specs, "salt": context.Stream().as_seed()}
    attrs |= {"of_tf1_graph": context.in_tf1_graph(), "item_shapes": item_shapes}

    def call(arguments: Any) -> Any:
        types = specs.component_types(result_specs)
        return specs.assemble(result_specs, UNTRACED.multiple(specs.components(arguments), types, **attrs))

    return trace(call, argument_specs)


@op(stateful=True, effect=True)
def _untraced_python(
    *arrays: Array, function: Callable[[Any], Any], argument_specs: Any, salt: int, of_tf1_graph: bool, item_shapes: Any
) -> Any:
    outer = context.current_frame()
    outer.draws[salt] += 1
    frame = context.Frame(outer.key + outer.draws[salt], salt ^ outer.twist, of_tf1_graph)
    with context.running(frame), context.setting(item_shapes=item_shapes):
        try:
            result = specs.components(function(specs.from_arrays(argument_specs, arrays)))
        except StopIteration:  # It would end the caller's own loop.
            raise OutOfRangeError("End of sequence: the iterator has no further element") from None
    return [read_only(tensor.concrete("a value")) for tensor in result]  # Any may be a constant of the closure.


UNTRACED = _untraced_python
