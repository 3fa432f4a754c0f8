"""Moves ops from before a batch to after it, where they run once for all its elements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfrio.compat._core import dtypes, shapes
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import PLACEHOLDER, nodes_behind, op
from tfrio.compat._core.op_def import Call
from tfrio.compat._core.shapes import Dims
from tfrio.compat._core.tensor import Node, SymbolicTensor, Tensor, apply, convert
from tfrio.compat._data.lowering import VECTOR_INDICES
from tfrio.compat._data.pointwise import peel
from tfrio.compat._structures import specs
from tfrio.compat._structures.sparse_tensor import SparseTensor
from tfrio.errors import InvalidArgumentError


@dataclass(frozen=True)
class Padding:
    """How one dense leaf is padded: to `dims`, where `None` is the longest of the batch, with `value`."""

    dims: Dims
    value: Array


@op()
def _batched(*arrays: Array, call: Call) -> Any:
    assert call.op.batch is not None
    kernel: Any = call.op.batch(call)
    return kernel(*arrays)


def measured_input(length: Tensor) -> Tensor | None:
    """The varying input of which `length` is the size along the first axis, if it is that."""
    while isinstance(length, SymbolicTensor) and length.node.op.name == "cast" and length.dtype.size >= 4:
        length = length.node.inputs[0]
    if not isinstance(length, SymbolicTensor) or not length.node.inputs:
        return None
    node, shape = length.node, length.node.inputs[0]
    first = node.attrs.get("key") == (0,) or (node.op.name == "reduce_prod" and shape.dims == (1,))
    if not first or not isinstance(shape, SymbolicTensor) or shape.node.op.name != "shape":
        return None
    base = peel(shape.node.inputs[0])[0]
    return base if _is_input(base) and base.dims else None


def _call(node: Node) -> Call:
    batched = tuple(isinstance(tensor, SymbolicTensor) for tensor in node.inputs)
    return Call(node.op, node.attrs, batched, tuple(tensor.dims for tensor in node.inputs), node.outputs[0].dims)


def _has_rule(node: Node) -> bool:
    call = _call(node)
    return node.op.batch is not None and (any(call.batched) or node.op.stateful) and node.op.batch(call) is not None


def _is_static(node: Node) -> bool:
    return all(shapes.is_static(tensor.dims) for tensor in (*node.inputs, *node.outputs))


def _replay(chain: Sequence[Node], tensor: Tensor) -> Tensor:
    """Applies a chain of pointwise ops to another tensor."""
    for node in chain:
        inputs = [tensor if isinstance(each, SymbolicTensor) else each for each in node.inputs]
        tensor = Node(node.op, inputs, [(node.outputs[0].dtype, tensor.dims)], node.attrs).outputs[0]
    return tensor


def _after_batch(node: Node, batches: dict[Tensor, Tensor], size: int | None) -> None:
    """Builds `node` over the tensors' `batches`, and adds those of its results."""
    inputs, after = ([batches.get(tensor, tensor) for tensor in group] for group in (node.inputs, node.after))
    if not any(_call(node).batched):  # A random op, which must be told how many elements to draw for.
        inputs.insert(0, next(iter(batches.values())))
    types = [(output.dtype, shapes.join((size,), output.dims)) for output in node.outputs]
    batches.update(zip(node.outputs, Node(_batched, inputs, types, {"call": _call(node)}, after).outputs, strict=True))


@op()
def _for_each_element(constant: Array, batch: Array) -> Any:
    return np.broadcast_to(constant, (len(batch), *constant.shape))


def _batch_of(tensor: Tensor, batches: dict[Tensor, Tensor], size: int | None) -> Tensor:
    if tensor in batches:
        return batches[tensor]
    return _for_each_element([tensor, next(iter(batches.values()))], tensor.dtype, shapes.join((size,), tensor.dims))


def _can_wait(wanted: Sequence[Tensor], needed_early: set[Tensor]) -> list[Node]:
    """The nodes that have a batching rule, and on which nothing that runs for each element depends, in order."""
    early, late = set(needed_early), []
    for node in reversed(nodes_behind([*wanted, *early])):
        follows_only_effects = all(tensor.dtype is dtypes.operation for tensor in node.after)
        if early.isdisjoint(node.outputs) and _is_static(node) and follows_only_effects and _has_rule(node):
            late.append(node)
        else:
            early.update((*node.inputs, *node.after))
    return late[::-1]


class Split:
    """Cuts a graph in two: what must run for each element, and a tail over fixed shapes that can wait for the batch.

    Attributes:
        handed_over: The values that are batched as they are, one for each leaf that the tail reads or passes on.
        early_effects: The effects that stay before the batch.
    """

    def __init__(self, leaves: Sequence[Any], effects: Sequence[Tensor], pinned: Sequence[Tensor]) -> None:
        """`pinned` are dense leaves that must be computed before the batch."""
        self._leaves = leaves
        # Composite leaves are batched whole, but pointwise ops on a sparse one's values can wait.
        self._chains = {id(leaf): peel(leaf.values) for leaf in leaves if isinstance(leaf, SparseTensor)}
        self._composites = {id(leaf): self._stripped(leaf) for leaf in leaves if not isinstance(leaf, Tensor)}
        dense = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        self._late = _can_wait([*dense, *effects], {*pinned, *specs.components(list(self._composites.values()))})

        made_late = {output for node in self._late for output in node.outputs}
        read_late = [tensor for node in self._late for tensor in (*node.inputs, *node.after)]
        crossing = [t for t in (*dense, *read_late) if isinstance(t, SymbolicTensor) and t not in made_late]
        self._dense = [tensor for tensor in dict.fromkeys([*crossing, *pinned]) if tensor.dtype is not dtypes.operation]
        self.early_effects = [t for t in (*effects, *read_late) if t.dtype is dtypes.operation and t not in made_late]
        self.early_effects += [effect for effect in effects if effect.dtype is not dtypes.operation]
        self._late_effects = [effect for effect in effects if effect in made_late]

        if not self._dense and (dense or self._late):  # Nothing would tell the tail the size of the batch.
            self._late, self._late_effects = [], []
            self._dense, self.early_effects = list(dict.fromkeys(dense)), list(effects)
        self.handed_over: list[Any] = [*self._dense, *self._composites.values()]

    def _stripped(self, leaf: Any) -> Any:
        return leaf.with_values(self._chains[id(leaf)][0]) if id(leaf) in self._chains else leaf

    def tail(self, batched: Sequence[Any], size: int | None) -> tuple[list[Any], list[Tensor]]:
        """The leaves and effects after the batch, given the batches of what was handed over."""
        batches = dict(zip(self._dense, batched, strict=False))
        composites = dict(zip(self._composites, batched[len(self._dense) :], strict=True))
        for node in self._late:
            node.after = tuple(tensor for tensor in node.after if tensor in batches)
            _after_batch(node, batches, size)
        results = []
        for leaf in self._leaves:
            result: Any = _batch_of(leaf, batches, size) if isinstance(leaf, Tensor) else composites[id(leaf)]
            if id(leaf) in self._chains:
                result = result.with_values(_replay(self._chains[id(leaf)][1], result.values))
            results.append(result)
        return results, [batches[effect] for effect in self._late_effects]


def _inside(padded: Array, sizes: Array) -> Array:
    """Which entries of a padded batch are real."""
    grid: Any = np.indices(padded.shape, sparse=True)
    mask = np.ones((), bool)
    for axis in range(1, padded.ndim):
        if (sizes[:, axis - 1] < padded.shape[axis]).any():
            mask = mask & (grid[axis] < sizes[grid[0], axis - 1])
    return mask


@op()
def _element_shapes(padded: Array, leading: Array) -> Any:
    sizes = np.tile(padded.shape[1:], (len(padded), 1))
    leading = leading.reshape(len(padded), -1)
    sizes[:, : leading.shape[1]] = leading
    return sizes


@op()
def _repad(padded: Array, sizes: Array, *, value: Array) -> Any:
    return np.where(_inside(padded, sizes), padded, value)


@op()
def _require_equal_shapes(padded: Array, sizes: Array) -> Any:
    if (differs := (sizes != sizes[0]).any(1)).any():
        position = differs.argmax()
        raise InvalidArgumentError(
            f"Cannot batch tensors with different shapes: the first element has shape {sizes[0].tolist()} "
            f"and element {position} has shape {sizes[position].tolist()}. padded_batch pads them."
        )
    return padded


@op()
def _unpadded(padded: Array, sizes: Array, *constants: Array, call: Call) -> Any:
    """Runs an op of fixed result shape on the real part of each element."""
    if (sizes == padded.shape[1:]).all():
        return _batched.kernel(padded, *constants, call=call)
    return np.stack(
        [call.run(row[tuple(map(slice, size))], *constants) for row, size in zip(padded, sizes, strict=True)]
    )


@op()
def _vectors_to_sparse(padded: Array, sizes: Array) -> Any:
    mask = np.arange(padded.shape[1]) < sizes
    return [np.argwhere(mask), padded[mask], np.array(padded.shape)]


class PaddedTail:
    """Runs a whole graph after the batch, though some of its inputs vary in shape and so arrive padded.

    Such an input may go through pointwise ops, and then be returned, reshaped or asked for its shape.

    Attributes:
        possible: Whether the graph is of that kind.
        paddings: How the core should pad each varying input.
        needs_sizes: Whether the tail must be told each element's own shape.
    """

    def __init__(self, leaves: Sequence[Any], effects: Sequence[Tensor], paddings: Sequence[Padding | None]) -> None:
        self._leaves, self._effects, self._wanted = leaves, effects, paddings
        self.paddings: dict[Tensor, Padding] = {}
        self.possible, self.needs_sizes = all(shapes.is_static(effect.dims) for effect in effects), False
        fixed = [*effects]
        for leaf, padding in zip(leaves, paddings, strict=True):
            if isinstance(leaf, SparseTensor):
                self.possible &= _is_vector(leaf) and self._pad(peel(leaf.values)[0], None)
                self.needs_sizes = True
            elif not isinstance(leaf, Tensor):
                self.possible = False
            elif shapes.is_static(leaf.dims):
                self.possible &= padding is None or padding.dims == leaf.dims
                fixed.append(leaf)
            else:
                base, chain = peel(leaf)
                # The wanted value is one for the end of the chain, whose dtype may be another.
                self.possible &= self._pad(base, _with_zeros(padding, base) if padding and chain else padding)
                self.needs_sizes |= not self.possible or not self._padded_already(leaf, padding)
        self._nodes = nodes_behind(fixed, _Varying())
        for node in self._nodes:
            if node.op is not PLACEHOLDER and not (_is_static(node) and _has_rule(node)):
                measured = node.op.name in ("shape", "reshape", "ensure_shape") and _has_rule(node)
                self.possible &= measured and _is_input(peel(node.inputs[0])[0])
                self.needs_sizes = True

    def _pad(self, base: Tensor, padding: Padding | None) -> bool:
        """Notes how `base` is to be padded. False if it is no input, or is wanted in two shapes."""
        padding = padding or Padding(base.dims, dtypes.zero(base.dtype))
        return _is_input(base) and self.paddings.setdefault(base, padding).dims == padding.dims

    def _padded_already(self, leaf: Tensor, padding: Padding | None) -> bool:
        base, chain = peel(leaf)
        if padding is None:
            return False
        # What the core pads with must become the wanted value on its way through the chain.
        value = convert(self.paddings[base].value)
        for node in chain:
            inputs = [value if isinstance(each, SymbolicTensor) else each for each in node.inputs]
            value = apply(node.op, inputs, [(node.outputs[0].dtype, None)], node.attrs)[0]
        return bool(np.all(value.concrete("a value") == padding.value))

    def build(
        self, batches: dict[Tensor, Tensor], leading_sizes: dict[Tensor, Tensor], size: int | None
    ) -> tuple[list[Any], list[Tensor]]:
        """The leaves and effects after the batch. `leading_sizes` are each element's first sizes, or all of them."""

        def padded(tensor: Tensor) -> Tensor:
            base, chain = peel(tensor)
            return _replay(chain, batches[base])

        def sizes(tensor: Tensor, dtype: dtypes.DType = dtypes.int64) -> Tensor:
            base = peel(tensor)[0]
            return _element_shapes([batches[base], leading_sizes[base]], dtype, (size, base.ndim))

        for node in self._nodes:
            if node.op is PLACEHOLDER:
                continue
            (first, *others), result = node.inputs, node.outputs[0]
            if _is_static(node):
                _after_batch(node, batches, size)
            elif node.op.name == "shape":
                batches[result] = sizes(first, result.dtype)
            else:
                dims = shapes.join((size,), result.dims)
                batches[result] = _unpadded(
                    [padded(first), sizes(first), *others], result.dtype, dims, call=_call(node)
                )
        results: list[Any] = []
        for leaf, padding in zip(self._leaves, self._wanted, strict=True):
            if isinstance(leaf, SparseTensor):
                spec = specs.spec_of(leaf).batched(size)
                parts = _vectors_to_sparse.multiple([padded(leaf.values), sizes(leaf.values)], spec.component_types())
                results.append(spec.from_components(parts))
            elif shapes.is_static(leaf.dims):
                results.append(_batch_of(leaf, batches, size))
            elif padding is None:
                results.append(_require_equal_shapes.like(padded(leaf), sizes(leaf)))
            elif self._padded_already(leaf, padding):
                results.append(padded(leaf))
            else:
                results.append(_repad.like(padded(leaf), sizes(leaf), value=padding.value))
        return results, [batches[effect] for effect in self._effects]


class _Varying:
    """Every tensor whose shape is not fixed."""

    def __contains__(self, tensor: Any) -> bool:
        return not shapes.is_static(tensor.dims)


def _is_input(tensor: Tensor) -> bool:
    return isinstance(tensor, SymbolicTensor) and tensor.node.op is PLACEHOLDER and not shapes.is_static(tensor.dims)


def _with_zeros(padding: Padding, base: Tensor) -> Padding:
    return Padding(padding.dims, dtypes.zero(base.dtype))


def _is_vector(leaf: SparseTensor) -> bool:
    """Whether a sparse leaf is a `VarLenFeature` that the core reads as a vector."""
    indices, shape = leaf.indices, leaf.dense_shape
    if not isinstance(indices, SymbolicTensor) or not isinstance(shape, SymbolicTensor):
        return False
    if indices.node.op is not VECTOR_INDICES or shape.node.op.name != "shape":
        return False
    return indices.node.inputs[0] is shape.node.inputs[0] is peel(leaf.values)[0]
