"""Defining ops, and walking the graphs that calls to them record.

An op is a numpy kernel. The public function next to it checks the arguments, works out the
result's dtype and static shape, and calls the op, which runs the kernel or records a node.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

from tfrio.compat._core import context, dtypes
from tfrio.compat._core.dtypes import DType
from tfrio.compat._core.op_def import Kernel, OpDef, Type
from tfrio.compat._core.shapes import Dims
from tfrio.compat._core.tensor import EagerTensor, Node, SymbolicTensor, Tensor, apply
from tfrio.errors import InvalidArgumentError


class Op(OpDef):
    """An operation that is called on tensors."""

    def __call__(self, inputs: Sequence[Tensor], dtype: DType, dims: Dims, /, **attrs: Any) -> Tensor:
        return apply(self, inputs, [(dtype, dims)], attrs)[0]

    def like(self, first: Tensor, /, *others: Tensor, **attrs: Any) -> Tensor:
        """Applies an op whose result has the dtype and shape of its first input."""
        return self([first, *others], first.dtype, first.dims, **attrs)

    def perform(self, inputs: Sequence[Tensor], /, **attrs: Any) -> Tensor | None:
        """Applies an op that has no result. In a graph, gives something for a session to run."""
        if self.effect and context.only_implied() and all(isinstance(tensor, EagerTensor) for tensor in inputs):
            with context.running(context.current_frame()):  # There may never be a session to run it.
                return self.perform(inputs, **attrs)
        done = self(inputs, dtypes.operation, (), **attrs)
        return done if context.building() or isinstance(done, SymbolicTensor) else None

    def multiple(self, inputs: Sequence[Tensor], types: Sequence[Type], /, **attrs: Any) -> list[Tensor]:
        """Applies an op with any number of results."""
        return apply(self, inputs, types, attrs)


def op(**traits: bool) -> Callable[[Kernel], Op]:
    """Defines an op by its kernel, whose name it takes."""
    return lambda kernel: Op(kernel.__name__.strip("_"), kernel, **traits)


@op(stateful=True)
def _placeholder(*, label: str) -> Any:
    raise InvalidArgumentError(f"You must feed a value for {label}")


PLACEHOLDER = _placeholder


def placeholder(dtype: DType, dims: Dims, label: str = "a function's argument") -> SymbolicTensor:
    return Node(PLACEHOLDER, (), [(dtype, dims)], {"label": label}).outputs[0]


def nodes_behind(tensors: Iterable[Tensor], given: Container[Tensor] = ()) -> list[Node]:
    """The nodes that compute `tensors` from those `given`, in an order in which they can run."""
    found: set[Node] = set()
    waiting = list(tensors)
    while waiting:
        tensor = waiting.pop()
        if isinstance(tensor, SymbolicTensor) and tensor not in given and tensor.node not in found:
            found.add(tensor.node)
            waiting += (*tensor.node.inputs, *tensor.node.after)
    return sorted(found, key=lambda node: node.number)


def copy_graph(tensors: Sequence[Tensor], replacements: dict[Tensor, Tensor]) -> list[Tensor]:
    """Builds `tensors` again on top of other inputs."""
    copies = dict(replacements)
    for node in nodes_behind(tensors, replacements):
        inputs, after = ([copies.get(tensor, tensor) for tensor in group] for group in (node.inputs, node.after))
        copy = Node(node.op, inputs, [(output.dtype, output.dims) for output in node.outputs], node.attrs, after)
        copy.line = node.line
        for old, new in zip(node.outputs, copy.outputs, strict=True):
            new.known = old.known
            copies.setdefault(old, new)
    return [copies.get(tensor, tensor) for tensor in tensors]
