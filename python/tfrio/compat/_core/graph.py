"""Ops, and the graph nodes that record calls to them.

An op is a numpy kernel and a batching rule. The public function next to it checks the arguments, works out the
result's dtype and static shape, and calls the op, which runs the kernel or records a node.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tfrio.compat._core import context, dtypes
from tfrio.compat._core.dtypes import Array, DType
from tfrio.compat._core.shapes import Dims
from tfrio.compat._core.tensor import EagerTensor, SymbolicTensor, Tensor
from tfrio.errors import InvalidArgumentError, OpError

Kernel: TypeAlias = Callable[..., Any]
Type: TypeAlias = "tuple[DType, Dims]"


@dataclass(frozen=True)
class Call:
    """A node as its batching rule sees it. Shapes are those of one element."""

    op: Op
    attrs: dict[str, Any]
    batched: tuple[bool, ...]
    input_dims: tuple[Dims, ...]
    output_dims: Dims

    def run(self, *arrays: Array, **attrs: Any) -> Any:
        """Runs the op's own kernel, with some attributes replaced."""
        return self.op.kernel(*arrays, **(self.attrs | attrs))


#: Gives a kernel for inputs of which some have a leading batch axis, or `None` if the op must run for each element.
BatchRule: TypeAlias = Callable[[Call], "Kernel | None"]

OPS: dict[str, Op] = {}


@dataclass(frozen=True, eq=False)
class Op:
    """One operation.

    Attributes:
        kernel: Takes the inputs as arrays and the attributes by keyword. Returns an array, or a list of several.
        batch: How the op runs on many elements at once.
        stateful: The result may differ from run to run, so it is never computed while a graph is built.
        effect: A traced function runs the op even if nothing uses its result.
        costly: The kernel spends its time outside the interpreter, so threads help.
        consumes: The op takes elements from an iterator, so each run must count, and come in its turn.
        listed: The planner weighs the op, and names it in plans and saved states. A mere check is left out.
    """

    name: str
    kernel: Kernel
    batch: BatchRule | None = None
    stateful: bool = False
    effect: bool = False
    costly: bool = False
    consumes: bool = False
    listed: bool = True

    def __post_init__(self) -> None:
        if OPS.setdefault(self.name, self) is not self:
            raise RuntimeError(f"The op {self.name} is defined twice")

    def __reduce__(self) -> tuple[Any, ...]:
        return _op_named, (self.name,)

    def __call__(self, inputs: Sequence[Tensor], dtype: DType, dims: Dims, /, **attrs: Any) -> Tensor:
        return self.multiple(inputs, [(dtype, dims)], **attrs)[0]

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
        """Applies an op with any number of results: at once if that is possible, or else as a node."""
        arrays = [tensor.value for tensor in inputs if isinstance(tensor, EagerTensor)]
        if len(arrays) == len(inputs) and not (self.stateful and context.building()):
            try:
                with np.errstate(all="ignore"):
                    results = self.run(arrays, attrs, [dtype.numpy for dtype, _ in types])
                return [EagerTensor(result, dtype) for result, (dtype, _) in zip(results, types, strict=True)]
            except OpError:
                if not context.building():  # In a graph, it is an error only if the node is ever run.
                    raise
        node = Node(self, inputs, types, attrs, context.thread.control_inputs)
        if self.effect and context.thread.trace is not None:
            context.thread.trace.effects.append(node.outputs[0])
        return list(node.outputs)

    def run(self, arrays: Sequence[Array], attrs: dict[str, Any], types: Sequence[np.dtype[Any]]) -> list[Array]:
        try:
            results = self.kernel(*arrays, **attrs)
        except OpError:
            raise
        except (ValueError, IndexError) as error:
            raise InvalidArgumentError(f"{self.name}: {error}") from error
        if type(results) is list:
            return [np.asarray(result, dtype) for result, dtype in zip(results, types, strict=True)]
        return [np.asarray(results, types[0])]


def _op_named(name: str) -> Op:
    return OPS[name]


def op(batch: BatchRule | None = None, **traits: bool) -> Callable[[Kernel], Op]:
    """Defines an op by its kernel, whose name it takes."""
    return lambda kernel: Op(kernel.__name__.strip("_"), kernel, batch, **traits)


_numbers = itertools.count()


def next_number() -> int:
    """Nodes are numbered as they are made, which is an order in which they can run."""
    return next(_numbers)


class Node:
    """A recorded call of an op. `after` are tensors that must be computed first, though it does not read them."""

    __slots__ = ("after", "attrs", "forced", "inputs", "number", "op", "outputs")

    def __init__(
        self,
        op: Op,
        inputs: Sequence[Tensor],
        types: Sequence[Type],
        attrs: dict[str, Any],
        after: Sequence[Tensor] = (),
    ) -> None:
        self.op, self.inputs, self.attrs, self.after = op, tuple(inputs), attrs, tuple(after)
        self.number = next_number()
        self.outputs = tuple(SymbolicTensor(self, dtype, dims) for dtype, dims in types)
        self.forced: dict[Tensor, Array] = {}

    def force(self, output: SymbolicTensor) -> Array:
        """Computes an output outside any session. Each node runs once, so related tensors stay consistent.

        The attribute `earlier` names a tensor that eager code would have computed before this one.
        """
        if not self.forced:
            if (earlier := self.attrs.get("earlier")) is not None:
                earlier.concrete("a value")
            values = {tensor: tensor.concrete("a value") for tensor in (*self.after, *self.inputs)}
            self.evaluate(values)
            self.forced = {tensor: values[tensor] for tensor in self.outputs}
        return self.forced[output]

    def evaluate(self, values: dict[Tensor, Array]) -> None:
        """Runs the node on `values`, and adds its results to them."""
        arrays = [tensor.value if isinstance(tensor, EagerTensor) else values[tensor] for tensor in self.inputs]
        with np.errstate(all="ignore"), context.running(context.current_frame()):
            results = self.op.run(arrays, self.attrs, [output.dtype.numpy for output in self.outputs])
        values.update(zip(self.outputs, results, strict=True))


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
        for old, new in zip(node.outputs, copy.outputs, strict=True):
            new.known = old.known
            copies.setdefault(old, new)
    return [copies.get(tensor, tensor) for tensor in tensors]
