"""The planner. It puts off running a dataset's `map` functions for as long as it can.

Stages that only choose and order elements go ahead of them. When a stage needs their results, the parse and decoding
are handed to the core, and whatever can wait for a following batch does.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import tfrio
from tfrio.compat._basic_ops import shaping
from tfrio.compat._core import dtypes, shapes
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import copy_graph, nodes_behind, op, placeholder
from tfrio.compat._core.op_def import OpDef
from tfrio.compat._core.program import Program
from tfrio.compat._core.tensor import EagerTensor, Tensor
from tfrio.compat._data import lowering
from tfrio.compat._data.callables import Parsing, Step, flat, with_paths
from tfrio.compat._data.native import Native
from tfrio.compat._data.pointwise import is_pointwise
from tfrio.compat._data.vectorizing import PaddedTail, Padding, Split, measured_input
from tfrio.compat._structures import specs
from tfrio.compat._structures.ragged_tensor import RaggedTensor
from tfrio.compat._structures.sparse_tensor import SparseTensor
from tfrio.compat._structures.tracing import Function
from tfrio.errors import UnimplementedError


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
        length_keys: While the core has yet to parse the elements, the key under which it would report each size.
    """

    native: Native
    inputs: Any
    element: Any
    effects: tuple[Tensor, ...] = ()
    threads: int | None = None
    prefetch: int | None = None
    length_keys: dict[str, str] | None = None

    @staticmethod
    def of(native: Native, element_spec: Any) -> Flow:
        """Starts from a native dataset that carries the leaves of its elements flat."""
        element = specs.placeholders(element_spec)
        return Flow(native, flat(specs.leaves(element)), element)

    def continued(self, native: Native, element_spec: Any) -> Flow:
        """As `of`, for a native dataset built on this flow's, whose `prefetch` is still to be applied."""
        return replace(Flow.of(native, element_spec), prefetch=self.prefetch)

    def copied(self) -> Flow:
        """The flow with symbolic values of its own, so that it can be used twice in one plan."""
        inputs = specs.placeholders(specs.each(specs.spec_of, self.inputs))
        replacements = dict(zip(specs.components(self.inputs), specs.components(inputs), strict=True))
        return self._rebuilt(copy_graph(self._outputs(), replacements), inputs=inputs)

    def _outputs(self) -> list[Tensor]:
        return [*specs.components(self.element), *self.effects]

    def _rebuilt(self, outputs: list[Tensor], **changes: Any) -> Flow:
        element = specs.assemble(specs.each(specs.spec_of, self.element), outputs)
        return replace(self, element=element, effects=tuple(outputs[len(outputs) - len(self.effects) :]), **changes)

    def _ops(self) -> list[OpDef]:
        return [op for op in Program(specs.components(self.inputs), self._outputs()).ops() if op.listed]

    def _is_cheap(self) -> bool:
        """Whether the graph costs little once batched, and gives the same however often it is run."""
        return all(op.batch and not (op.costly or op.effect or op.stateful) for op in self._ops())

    def mapped(self, function: Function, scope: Scope, threads: int | None = None) -> Flow:
        element, effects = function.inline(self.element, scope.constants(function.captures))
        return replace(self, element=element, effects=(*self.effects, *effects), threads=threads or self.threads)

    def reordered(self, stage: Callable[[Native], Native]) -> Flow:
        """Adds a stage that never looks inside elements."""
        flow = self.settled() if any(op.stateful and op.effect for op in self._ops()) else self
        return replace(flow, native=stage(flow.native))

    def cached(self) -> Flow:
        """Keeps the records themselves if parsing them again is quicker than handling each result in Python."""
        if self._lowered()._is_cheap() and not any(op.costly for op in self._ops()):
            return replace(self, native=self.native.cache())
        flow = self.settled()
        return replace(flow, native=flow.native.cache(), length_keys=None)

    def ignoring_errors(self) -> Flow:
        flow = self._lowered()
        harmless = all(is_pointwise(node) for node in nodes_behind(flow._outputs(), set(specs.components(flow.inputs))))
        flow = flow if harmless else self.settled()
        return replace(flow, native=flow.native.ignore_errors())

    def selected(self, predicate: Function, scope: Scope, stage: Callable[[Native, Any], Native]) -> Flow:
        """Adds `filter` or `take_while`. If it is light, only the part of the graph that it needs goes before it."""
        keep, effects = predicate.inline(self.element, scope.constants(predicate.captures))
        needed = replace(self, element=keep, effects=(*self.effects, *effects))
        if needed.effects or any(op.costly or op.stateful for op in needed._ops()):
            flow = replace(needed, element=(self.element, keep)).settled()
            native = stage(flow.native, Step(flow.inputs, flow.element[1:]))
            return replace(flow, native=native, element=flow.element[0], length_keys=None)
        step: Any = Step(self.inputs, [keep])
        if self._holds_strings() and self.inputs.dims == ():
            parsed = lowering.lower(self.inputs, [keep], check_all=False)
            step = Parsing(parsed.features, parsed.lists, Step(parsed.inputs, parsed.outputs)) if parsed else step
        return replace(self, native=stage(self.native, step), length_keys=None)

    def _holds_strings(self) -> bool:
        return isinstance(self.inputs, Tensor) and self.inputs.dtype is dtypes.string

    def step(self, function: Function, scope: Scope) -> Step:
        """A callable that runs `function` on the element, given a native one."""
        result, effects = function.inline(self.element, scope.constants(function.captures))
        return Step(self.inputs, specs.leaves(result), effects)

    def _lowered(self, lists_as_vectors: bool = False) -> Flow:
        """The flow with its parse, and the decoding after it, handed to the core; or as it is, if there is none."""
        records = self.inputs
        if not self._holds_strings():
            return self
        if (parsed := lowering.lower(records, self._outputs(), lists_as_vectors)) is None:
            return self
        arrays = (tfrio.ImageFeature, tfrio.RawFeature, tfrio.TensorFeature)
        features = (parsed.features | (parsed.lists or {})).items()
        keys = {key: f"{key}_{'shape' if isinstance(feature, arrays) else 'length'}" for key, feature in features}
        native = self.native.parse(parsed.features, parsed.lists)
        return self._rebuilt(
            parsed.outputs, native=native, inputs=parsed.inputs, length_keys=None if records.dims else keys
        )

    def _input_of(self, leaf: Any) -> Any:
        """The native leaf that `leaf` is, if it is one."""
        wanted = specs.identity(leaf)
        return next((own for own in specs.leaves(self.inputs) if specs.identity(own) == wanted), None)

    def _computed(self, leaves: Sequence[Any], effects: Sequence[Tensor]) -> Native:
        """A native dataset of `leaves`, computed in numpy."""
        step = Step(self.inputs, leaves, effects)
        threads = self.threads if step.costly else None  # Light ops hold the interpreter's lock throughout.
        return self.native.map(step, threads, with_rng=step.stateful)

    def _is_settled(self) -> bool:
        own = set(map(specs.identity, specs.leaves(self.inputs)))
        return not self.effects and own.issuperset(map(specs.identity, specs.leaves(self.element)))

    def settled(self) -> Flow:
        """The same flow with its graph run, so that every leaf of the element is one of the native element."""
        flow = self if self._is_settled() else self._lowered()
        if flow._is_settled():
            return flow
        native = flow._computed(specs.leaves(flow.element), flow.effects)
        return flow.continued(native, specs.each(specs.spec_of, flow.element))

    def flattened(self) -> Native:
        """A native dataset of just the element's leaves, flat."""
        leaves = specs.leaves(self.element)
        if not self.effects and _same_layout(self.inputs, flat(leaves)):
            return self.native
        flow = self._lowered()
        return flow._computed(specs.leaves(flow.element), flow.effects)

    def batched(self, size: int, drop_remainder: bool, paddings: Sequence[Padding | None] | None = None) -> Flow:
        """`paddings` has an entry for each leaf. Where it is `None`, a dense leaf's shapes must be equal."""
        paddings = paddings or [None] * len(specs.leaves(self.element))
        flow = self._lowered()
        if flow.length_keys and any(map(_varies, flow.inputs.values())):

            def pad(native: Native, **options: Any) -> Native:
                return native.padded_batch(size, drop_remainder=drop_remainder, **options)

            padded = self._lowered(lists_as_vectors=True)._padded_whole(pad, size if drop_remainder else None, paddings)
            if padded is not None:
                return padded
        if any(paddings) and any(isinstance(leaf, RaggedTensor) for leaf in specs.leaves(flow.element)):
            raise UnimplementedError("Ragged tensors cannot be batched beside dense ones of varying shape")
        if any(paddings) and any(isinstance(leaf, SparseTensor) for leaf in specs.leaves(flow.element)):
            return flow._padded_with_sparse(size, drop_remainder, paddings)
        return flow._batched_in_part(size, drop_remainder, paddings)

    def bucketed(self, length: Function, scope: Scope, bucket: Callable[..., Native], paddings: Any) -> Flow | None:
        """Has the core bucket and pad, if `length` is that of a feature. `bucket` takes the dataset and its key."""
        flow = self._lowered(lists_as_vectors=True)
        if not flow.length_keys or length.effects:
            return None
        measured = measured_input(length.inline(flow.element, scope.constants(length.captures))[0])
        key = next((key for key, value in flow.inputs.items() if value is measured), None)
        return key and flow._padded_whole(lambda native, **options: bucket(native, key, **options), None, paddings)

    def _padded_whole(
        self, pad: Callable[..., Native], count: int | None, paddings: Sequence[Padding | None]
    ) -> Flow | None:
        """Has the core pad what it parses, with nothing run for each element, if the graph allows."""
        assert self.length_keys is not None
        tail = PaddedTail(specs.leaves(self.element), self.effects, paddings)
        varying = {key: value for key, value in self.inputs.items() if _varies(value)}
        keys_clash = tail.needs_sizes and any(self.length_keys[key] in self.inputs for key in self.inputs)
        if not tail.possible or keys_clash or not all(isinstance(value, Tensor) for value in self.inputs.values()):
            return None
        wanted = {key: tail.paddings[value] for key, value in varying.items() if value in tail.paddings}
        fixed = {key: list(way.dims) for key, way in wanted.items() if way.dims and way.dims != varying[key].dims}
        native = pad(
            self.native,
            padded_shapes=fixed or None,
            padding_values={key: padding.value[()] for key, padding in wanted.items()} or None,
            with_lengths=tail.needs_sizes,
        )
        inputs = {
            key: placeholder(value.dtype, shapes.join((count,), wanted[key].dims if key in wanted else value.dims))
            for key, value in self.inputs.items()
        }
        batches: dict[Tensor, Tensor] = {value: inputs[key] for key, value in self.inputs.items()}
        sizes: dict[Tensor, Tensor] = {}
        if tail.needs_sizes:
            for key, value in varying.items():
                sizes[value] = inputs[self.length_keys[key]] = placeholder(dtypes.int64, None)
        leaves, effects = tail.build(batches, sizes, count)
        return Flow(
            native, inputs, specs.with_leaves(self.element, leaves), tuple(effects), self.threads, self.prefetch
        )

    def _batched_in_part(self, size: int, drop_remainder: bool, paddings: Sequence[Padding | None]) -> Flow:
        """Runs for each element what cannot wait, batches its results, and leaves the rest for the batch."""
        leaves = specs.leaves(self.element)
        # Leaves that are padded are kept apart, so that one tensor can be padded in two ways.
        padded = {}
        for position, (leaf, padding) in enumerate(zip(leaves, paddings, strict=True)):
            if padding and (_varies(leaf) or padding.dims != leaf.dims):
                leaves[position] = _padded_leaf.like(leaf)
                padded[leaves[position]] = padding
        split = Split(leaves, self.effects, list(padded))
        values, count = split.handed_over, size if drop_remainder else None

        def batch_of(value: Any) -> Any:
            spec = specs.spec_of(value)
            wanted = padded.get(value) if isinstance(value, Tensor) else None
            return (spec.with_dims(wanted.dims) if wanted else spec).batched(count).placeholder()

        own = [self._input_of(value) for value in values]
        # The core would pad parsed lists that must be equal, and would refuse unequal ones that nothing uses.
        parse_pending, some_unused = bool(self.length_keys), len(own) < len(specs.leaves(self.inputs))
        unbatchable = (parse_pending or some_unused) and any(map(_varies, specs.leaves(self.inputs)))
        if not split.early_effects and not unbatchable and all(leaf is not None for leaf in own):
            native, inputs = self.native.batch(size, drop_remainder), specs.each(batch_of, self.inputs)
            by_leaf = dict(zip(map(id, specs.leaves(self.inputs)), specs.leaves(inputs), strict=True))
            batched = [by_leaf[id(leaf)] for leaf in own]
        else:
            native, batched = self._computed(values, split.early_effects), list(map(batch_of, values))
            inputs = flat(batched)
            if padded:
                ways = [padded.get(value) or Padding(value.dims, dtypes.zero(value.dtype)) for value in values]
                sizes = flat([None if way.dims is None else list(way.dims) for way in ways])
                native = native.padded_batch(size, sizes, flat([way.value[()] for way in ways]), drop_remainder)
            else:
                native = native.batch(size, drop_remainder)
        results, effects = split.tail(batched, count)
        element = specs.with_leaves(self.element, results)
        return Flow(native, inputs, element, tuple(effects), self.threads, self.prefetch)

    def _padded_with_sparse(self, size: int, drop_remainder: bool, paddings: Sequence[Padding | None]) -> Flow:
        """Sparse leaves go through the padding as their dense components."""
        leaves = specs.leaves(self.element)
        parts = [[*x.components(), shaping.size(x.values)] if isinstance(x, SparseTensor) else [x] for x in leaves]
        ways = [
            way if len(group) == 1 else Padding(part.dims, dtypes.zero(part.dtype))
            for group, way in zip(parts, paddings, strict=True)
            for part in group
        ]
        flow = replace(self, element=parts)._batched_in_part(size, drop_remainder, ways)
        results = []
        for leaf, group in zip(leaves, flow.element, strict=True):
            if isinstance(leaf, SparseTensor):
                spec = specs.spec_of(leaf).batched(size if drop_remainder else None)
                results.append(spec.from_components(_join_sparse.multiple(group, spec.component_types())))
            else:
                results += group
        return replace(flow, element=specs.with_leaves(self.element, results))

    def finished(self) -> Flow:
        flow = self.settled()
        return flow if flow.prefetch is None else replace(flow, native=flow.native.prefetch(flow.prefetch))


@op()
def _padded_leaf(x: Array) -> Any:
    """Having no batching rule, it keeps what it reads ahead of the batch."""
    return x


@op()
def _join_sparse(indices: Array, values: Array, dense_shapes: Array, counts: Array) -> Any:
    real = np.arange(values.shape[1]) < counts[:, None]
    return [
        np.column_stack([np.nonzero(real)[0], indices[real]]),
        values[real],
        np.append(len(real), dense_shapes.max(0)),
    ]


def _varies(leaf: Any) -> bool:
    return isinstance(leaf, Tensor) and not shapes.is_static(leaf.dims)


def _same_layout(first: Any, second: Any) -> bool:
    def layout(structure: Any) -> list[Any]:
        return [(path, specs.identity(leaf)) for path, leaf in with_paths(structure)]

    return layout(first) == layout(second)
