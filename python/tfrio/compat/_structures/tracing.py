"""Tracing: calling a Python function once on symbolic tensors, to get its graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tfrio.compat._core import context, shapes
from tfrio.compat._core.graph import copy_graph, nodes_behind
from tfrio.compat._core.program import Program
from tfrio.compat._core.tensor import SymbolicTensor, Tensor, next_number
from tfrio.compat._structures import specs


class Trace:
    """Records ops from now until `end`. It contains the tensors that were made before it, where its own graph ends."""

    def __init__(self) -> None:
        thread = context.thread
        self.start, self._outer = next_number(), (thread.trace, thread.control_inputs)
        self.effects: list[Tensor] = []
        #: The numbers of the nodes of each `if` and loop within it.
        self.statements: list[range] = []
        thread.trace, thread.control_inputs = self, ()

    def __contains__(self, tensor: object) -> bool:
        return isinstance(tensor, SymbolicTensor) and tensor.node.number < self.start

    def end(self) -> None:
        if context.thread.trace is not self:
            raise TypeError("An exception that is raised under a condition on a tensor cannot be caught: use tf.Assert")
        context.thread.trace, context.thread.control_inputs = self._outer

    def function(self, parameters: Sequence[Tensor], result: Any) -> Function:
        function = Function(parameters, result, self.effects, self.__contains__)
        for node in nodes_behind([*function.outputs, *self.effects], self) if self.statements else ():
            if any(node.number in numbers for numbers in self.statements):
                raise TypeError(
                    f"{node.outputs[0]}, made {node.line}, is used outside of the branch or loop that made it: "
                    "keep it in a variable, a dict or a tf.TensorArray"
                )
        return function

    def refusal(self, tensor: Tensor, use: str) -> Exception:
        """The error for Python code that asks for the value of a symbolic tensor."""
        problem = f"Cannot take {use} of {tensor} inside a traced function"
        if use in ("numpy()", "a numpy array"):
            error = AttributeError if use == "numpy()" else NotImplementedError
            return error(f"{problem}: wrap the code in tf.py_function")
        return TypeError(
            f"{problem}. `if`, `while` and `for` may depend on a tensor, but only in a function whose source can be "
            "read, and not in a comprehension, a generator, `assert`, a constructor or under do_not_convert. "
            "There, use tf.cond, tf.while_loop or tf.py_function"
        )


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


def trace(function: Callable[[Any], Any], argument_specs: Any) -> Function:
    """Traces `function`, which takes one structure and returns a structure of tensors."""
    with context.restoring():
        current, arguments = Trace(), specs.placeholders(argument_specs)
        parameters = specs.components(arguments)
        result = function(arguments)
        current.end()
    return current.function(parameters, result)
