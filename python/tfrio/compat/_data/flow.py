"""A dataset of the drop-in's as a native one. Functions that follow each other are joined, and become one step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfrio._storage.urls import as_name, is_url
from tfrio.compat._core import dtypes
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import PLACEHOLDER, copy_graph, nodes_behind
from tfrio.compat._core.op_def import OpDef
from tfrio.compat._core.program import Program
from tfrio.compat._core.tensor import EagerTensor, Node, SymbolicTensor, Tensor
from tfrio.compat._data import native as steps
from tfrio.compat._data.callables import Step, flat, with_paths
from tfrio.compat._data.compiling import compiled, needs_python
from tfrio.compat._data.native import Native
from tfrio.compat._data.parsing import take_parse
from tfrio.compat._structures import specs
from tfrio.compat._structures.tracing import Function

#: Up to this many light ops cost less in numpy than a call to the core does.
_FEW_OPS = 3


class Scope:
    """The values of the symbolic tensors that a dataset was built from, such as a function's arguments."""

    def __init__(self, values: dict[Tensor, Array]) -> None:
        self._values = values

    def array(self, tensor: Tensor) -> Array:
        return self._values[tensor] if tensor in self._values else tensor.concrete("a value")

    def python(self, argument: Any) -> Any:
        """An argument as numbers, `bytes` and lists of them."""
        value = self.array(argument) if isinstance(argument, Tensor) else argument
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else value

    def constants(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [EagerTensor(self.array(tensor), tensor.dtype) for tensor in tensors]


@dataclass(frozen=True)
class Flow:
    """A native dataset, and the graph that is still to be run on its elements.

    Attributes:
        inputs: Symbolic values, laid out as the native elements are.
        element: The user's element, computed from them.
        effects: What else must run for each element.
        threads: The `num_parallel_calls` that the user asked for.
        prefetch: The `buffer_size` that the user asked for. It is applied last.
        parsed: If the native elements come straight from a parse, the inputs that it must check, used or not.
    """

    native: Native
    inputs: Any
    element: Any
    effects: tuple[Tensor, ...] = ()
    threads: int | None = None
    prefetch: int | None = None
    parsed: tuple[Tensor, ...] | None = None

    @staticmethod
    def of(native: Native, element_spec: Any) -> Flow:
        """Starts from a native dataset that carries the leaves of its elements flat."""
        element = specs.placeholders(element_spec)
        return Flow(native, flat(specs.leaves(element)), element)

    def continued(self, native: Native, element_spec: Any) -> Flow:
        """As `of`, for a native dataset built on this flow's, whose `prefetch` is still to be applied."""
        return replace(Flow.of(native, element_spec), prefetch=self.prefetch)

    def laid_out(self, items: Sequence[Any]) -> Any:
        """One item for each leaf of a settled flow's element, in the layout of the native one."""
        by_leaf = dict(zip(map(specs.identity, specs.leaves(self.element)), items, strict=True))
        return specs.each(lambda leaf: by_leaf[specs.identity(leaf)], self.inputs)

    def changed(self, native: Native, element_spec: Any) -> Flow:
        """For a native dataset whose elements have the layout of this settled flow's, but other types."""
        element = specs.placeholders(element_spec)
        return Flow(native, self.laid_out(specs.leaves(element)), element, prefetch=self.prefetch)

    def copied(self) -> Flow:
        """The flow with symbolic values of its own, so that it can be used twice in one plan."""
        inputs = specs.placeholders(specs.each(specs.spec_of, self.inputs))
        new = dict(zip(specs.components(self.inputs), specs.components(inputs), strict=True))
        parsed = self.parsed and tuple(map(new.__getitem__, self.parsed))
        return self._rebuilt(copy_graph(self._outputs(), new), inputs=inputs, parsed=parsed)

    def _outputs(self) -> list[Tensor]:
        return [*specs.components(self.element), *self.effects]

    def _rebuilt(self, outputs: list[Tensor], **changes: Any) -> Flow:
        element = specs.assemble(specs.each(specs.spec_of, self.element), outputs)
        return replace(self, element=element, effects=tuple(outputs[len(outputs) - len(self.effects) :]), **changes)

    def _ops(self) -> list[OpDef]:
        return list(Program(specs.components(self.inputs), self._outputs()).ops())

    def mapped(self, function: Function, scope: Scope, threads: int | None = None) -> Flow:
        element, effects = function.inline(self.element, scope.constants(function.captures))
        return replace(self, element=element, effects=(*self.effects, *effects), threads=threads or self.threads)

    def reordered(self, stage: Callable[[Native], Native]) -> Flow:
        """Adds a stage that never looks inside elements, and so does not keep two functions apart."""
        flow = self if all(op.is_pure for op in self._ops()) else self.settled()
        return replace(flow, native=stage(flow.native))

    def cached(self, filename: Any) -> Flow:
        """In memory, keeps what the graph starts from, if running it again beats handling each result in Python."""
        flow = self.settled()
        if filename and not is_url(as_name(filename)):
            return replace(flow, native=flow.native.cache(filename), parsed=None)
        is_light = not any(op.costly or op.stateful for op in self._ops()) and steps.is_all_native(flow.native)
        flow = self if is_light else replace(flow, parsed=None)
        return replace(flow, native=flow.native.cache())

    def function(self, function: Function, scope: Scope) -> Any:
        """A callable that runs `function` on the element, given the native one of a settled flow."""
        result, effects = function.inline(self.element, scope.constants(function.captures))
        return compiled(self.inputs, [result], effects, is_query=True) or Step(self.inputs, [result], effects)

    def settled(self) -> Flow:
        """The same flow with its graph run, so that the leaves of the element are those of the native one."""
        flow = self if self._is_settled() else self._with_parse()
        return flow if flow._is_settled() else flow.computed()

    def _is_settled(self) -> bool:
        own, native = (sorted(map(specs.identity, specs.leaves(each))) for each in (self.element, self.inputs))
        return not self.effects and own == native

    def flattened(self) -> Native:
        """A native dataset of just the element's leaves, flat."""
        if not self.effects and _same_layout(self.inputs, flat(specs.leaves(self.element))):
            return self.native
        return self._with_parse().computed().native

    def finished(self) -> Flow:
        flow = self.settled()
        return flow if flow.prefetch is None else replace(flow, native=flow.native.prefetch(flow.prefetch))

    def _with_parse(self) -> Flow:
        """The flow with the parse that its graph starts with as a native step, if there is one."""
        if (parse := take_parse(self.inputs, self._outputs())) is None:
            return self
        native = self.native.parse(parse.features, parse.lists)
        return self._rebuilt(parse.outputs, native=native, inputs=parse.inputs, parsed=parse.checked)

    def computed(self) -> Flow:
        """Adds steps that run the graph. What must run in Python, in its turn, gets one between two of the core's."""
        nodes = [node for node in nodes_behind(self._outputs()) if node.op is not PLACEHOLDER]
        held = {node for node in nodes if needs_python(node)}
        if not held or any(tensor.dtype is dtypes.variant for tensor in specs.components(self.inputs)):
            return self._in_one_step()
        held |= {node for node in nodes if any(t.dtype is dtypes.items for t in (*node.inputs, *node.outputs))}
        later = set(held)
        for node in nodes:
            if any(isinstance(t, SymbolicTensor) and t.node in later for t in (*node.inputs, *node.after)):
                later.add(node)
        before = [node for node in nodes if node not in later]
        if _pays(before):
            return self._up_to(before).computed()
        middle = nodes_behind(output for node in held for output in node.outputs)
        after = later.difference(middle)
        if _pays(after) and not any(tensor.dtype is dtypes.variant for tensor in self._outputs()):
            return self._up_to([node for node in nodes if node not in after]).computed()
        return self._in_one_step()

    def _up_to(self, nodes: Sequence[Node]) -> Flow:
        """Runs some of the graph, and leaves the rest."""
        done = {*specs.components(self.inputs), *(output for node in nodes for output in node.outputs)}
        rest = nodes_behind(self._outputs(), done)
        used = [*specs.components(self.element), *(t for node in rest for t in (*node.inputs, *node.after))]
        crossing = [tensor for tensor in dict.fromkeys(used) if tensor in done and tensor.dtype.kind != "O"]
        staying = done.difference(crossing)
        effects = tuple(t for t in (*self.effects, *used) if t in staying)
        first = replace(self, element=(*crossing, _NOTHING), effects=effects)._in_one_step()
        replacements = dict.fromkeys(effects, _NOTHING) | dict(zip(crossing, first.element, strict=False))
        left = replace(self, effects=tuple(effect for effect in self.effects if effect not in done))
        return left._rebuilt(
            copy_graph(left._outputs(), replacements), native=first.native, inputs=first.inputs, parsed=None
        )

    def _in_one_step(self) -> Flow:
        leaves = specs.leaves(self.element)
        function = compiled(self.inputs, leaves, self.effects, self.parsed or ()) or Step(
            self.inputs, leaves, self.effects
        )
        # Light ops hold the interpreter's lock throughout, and threads would race for the elements of an iterator.
        ops = self._ops()
        has_threads = any(op.costly for op in ops) and not any(op.consumes for op in ops)
        native = steps.mapped(self.native, function, self.threads if has_threads else None)
        return self.continued(native, specs.each(specs.spec_of, self.element))


_NOTHING: Tensor = EagerTensor(np.zeros((), bool), dtypes.bool_)


def _pays(nodes: Any) -> bool:
    return len(nodes) > _FEW_OPS or any(node.op.costly for node in nodes)


def _same_layout(first: Any, second: Any) -> bool:
    def layout(structure: Any) -> list[Any]:
        return [(path, specs.identity(leaf)) for path, leaf in with_paths(structure)]

    return layout(first) == layout(second)
