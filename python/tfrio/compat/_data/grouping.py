"""Stages that put elements together or take them apart: batches, windows and buckets."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tfrio._base.collate import copy_leaf
from tfrio.compat._basic_ops import creation, debugging, elementwise, indexing, reductions, shaping
from tfrio.compat._core import dtypes, nest, shapes
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.names import checking_flags
from tfrio.compat._core.tensor import SymbolicTensor, Tensor, convert, integers, static
from tfrio.compat._data.base import INFINITE, UNKNOWN, DatasetBase
from tfrio.compat._data.callables import flat
from tfrio.compat._data.flow import Flow, Scope
from tfrio.compat._data.mapping import MappingStages, as_dataset, inner_passes, mapped, open_dataset, traced
from tfrio.compat._data.native import Native, bucketed, from_own_generator, grouped, noted
from tfrio.compat._data.ordering import require_positive
from tfrio.compat._structures import specs
from tfrio.compat._structures.ragged_tensor import RaggedTensor
from tfrio.compat._structures.sparse_tensor import SparseTensor
from tfrio.compat._structures.specs import TensorSpec
from tfrio.compat._structures.tracing import Function, trace
from tfrio.errors import InvalidArgumentError, UnimplementedError

if TYPE_CHECKING:
    from tfrio.compat._data.dataset import Dataset


class Padding(NamedTuple):
    """How one dense leaf is padded: to `dims`, where `None` is the longest of the batch, with `value`."""

    dims: shapes.Dims
    value: Array


def _dims_of(shape: Any, scope: Scope | None = None) -> shapes.Dims:
    """A padded shape. Without a scope, its symbolic sizes are unknown."""
    if shape is None:
        return None
    if scope:
        sizes = [scope.python(n) for n in shape]
    else:
        sizes = [None if isinstance(n, SymbolicTensor) else static(n) for n in shape]
    return tuple(None if n is None or n < 0 else int(n) for n in sizes)


def _resolved(paddings: Any, scope: Scope) -> list[Padding | None]:
    return [way and Padding(_dims_of(way[0], scope), scope.array(way[1])) for way in paddings]


def _padding_noted(paddings: Any) -> dict[str, Any]:
    values = [None if isinstance(value, SymbolicTensor) else static(value) for _, value in paddings]
    return {"padded_shapes": [_dims_of(shape) for shape, _ in paddings], "padding_values": values}


def _padding_options(flow: Flow, paddings: Sequence[Padding | None]) -> dict[str, Any]:
    """For a native dataset. A leaf that is not to be padded has a fixed shape."""
    pairs = list(zip(paddings, specs.leaves(flow.element), strict=True))
    sizes = [list(way.dims) if way and way.dims and way.dims != leaf.dims else None for way, leaf in pairs]
    values = [(way.value if way else dtypes.zero(leaf.dtype))[()] for way, leaf in pairs]
    return {"padded_shapes": flow.laid_out(sizes) if any(sizes) else None, "padding_values": flow.laid_out(values)}


def _with_sparse(dataset: DatasetBase, batch_size: Any, drop_remainder: Any, paddings: Any, calls: Any) -> Dataset:
    """Sparse leaves go through the padding as their dense components."""

    def apart(element: Any) -> Any:
        leaves = specs.leaves(element)
        return tuple((*x.components(), shaping.size(x.values)) if isinstance(x, SparseTensor) else x for x in leaves)

    def joined(indices: Tensor, values: Tensor, dense_shapes: Tensor, counts: Tensor) -> SparseTensor:
        real = creation.sequence_mask(counts, shaping.shape(values)[1])
        shape = shaping.concat([shaping.shape(counts, dtypes.int64), reductions.reduce_max(dense_shapes, 0)], 0)
        return SparseTensor(shaping.concat([indexing.where(real)[:, :1], indices[real]], 1), values[real], shape)

    def together(parts: Any) -> Any:
        return specs.with_leaves(dataset.element_spec, (joined(*x) if isinstance(x, tuple) else x for x in parts))

    split = mapped(dataset, trace(apart, dataset.element_spec))
    ways = [
        (spec.dims, convert(dtypes.zero(spec.dtype))) if isinstance(part, tuple) else way
        for part, way in zip(split.element_spec, paddings, strict=True)
        for spec in specs.leaves(part)
    ]
    batches = batched(split, batch_size, drop_remainder, ways, calls)
    return mapped(batches, trace(together, batches.element_spec))


def batched(
    dataset: DatasetBase,
    batch_size: Any,
    drop_remainder: Any,
    paddings: Any = None,
    calls: Any = None,
    splits: Any = None,
) -> Dataset:
    """`paddings` is `None`, or has a `(shape, value)` or `None` for each leaf; both may be symbolic.

    With the dtype of the `splits`, leaves whose first size varies become ragged.
    """
    require_positive(batch_size, "batch_size")
    drop, leaves = bool(static(drop_remainder)), specs.leaves(dataset.element_spec)
    paddings = paddings or [None] * len(leaves)
    size = int(batch_size) if drop and not isinstance(batch_size, SymbolicTensor) else None

    if any(paddings) and any(isinstance(spec, specs.RaggedTensorSpec) and spec.ragged_rank for spec in leaves):
        raise UnimplementedError("Ragged tensors cannot be batched beside dense ones of varying shape")
    if any(paddings) and any(isinstance(spec, specs.SparseTensorSpec) for spec in leaves):
        return _with_sparse(dataset, batch_size, drop_remainder, paddings, calls)

    def stage(flow: Flow, scope: Scope) -> Flow:
        flow, rows = flow.settled(), int(scope.python(batch_size))
        if any(paddings):
            options = _padding_options(flow, _resolved(paddings, scope))
            return flow.changed(flow.native.padded_batch(rows, drop_remainder=drop, **options), element_spec)
        if splits is not None:
            flow = flow.computed()  # Lists whose sizes the core knew would stay dense.
            return flow.changed(flow.native.ragged_batch(rows, drop, dtypes.as_dtype(splits).numpy), element_spec)
        # The core would pad the lists that come straight from a parse.
        if flow.parsed is not None and any(type(x) is TensorSpec and not shapes.is_static(x.dims) for x in leaves):
            flow = flow.computed()
        return flow.changed(flow.native.batch(rows, drop), element_spec)

    def count(elements: int, scope: Scope) -> int:
        full, rest = divmod(elements, int(scope.python(batch_size)))
        return elements if elements < 0 else full + (rest > 0 and not drop)

    def as_batched(spec: Any) -> Any:
        is_list = splits is not None and spec.dims and spec.dims[0] is None
        return (specs.RaggedTensorSpec(spec.dims, spec.dtype, 0, splits) if is_list else spec).batched(size)

    padded = (spec.with_dims(_dims_of(way[0])) if way else spec for spec, way in zip(leaves, paddings, strict=True))
    element_spec = specs.with_leaves(dataset.element_spec, (as_batched(spec) for spec in padded))
    result = dataset.derive(
        stage, batch_size, paddings, element_spec=element_spec, count=count, calls=calls or noted("batch")
    )
    result.batching = None if any(paddings) or splits or drop else (dataset, batch_size)
    return result


def _padded_shape(spec: Any, shape: Any) -> list[Any]:
    if shape is None or (isinstance(shape, shapes.TensorShape) and not shape):
        if spec.dims is None:
            raise ValueError("You must provide `padded_shapes` for an element of unknown rank")
        return list(spec.dims)
    sizes = [shape] if isinstance(shape, int | np.integer) else list(shape)
    for size in sizes:
        if isinstance(size, Tensor | list | tuple | float):
            integers(size, "padded_batch").shape.assert_has_rank(0)
    pairs = zip(spec.dims or (), _dims_of(sizes) or (), strict=False)
    if spec.dims is not None and (len(spec.dims) != len(sizes) or any(0 <= (to or -1) < (n or 0) for n, to in pairs)):
        raise ValueError(f"The padded shape {_dims_of(sizes)} is not compatible with the element's, {spec.shape}")
    return sizes


def _padding_value(spec: Any, value: Any) -> Tensor:
    tensor = convert(
        dtypes.zero(spec.dtype) if value is None else value, None if isinstance(value, Tensor) else spec.dtype
    )
    if tensor.dtype is not spec.dtype:
        raise TypeError(f"A padding value of dtype {tensor.dtype.name} does not match its {spec.dtype.name} element")
    tensor.shape.assert_has_rank(0)
    return tensor


def _for_each_leaf(structure: Any, given: Any) -> list[Any]:
    """A value that stands for a part of the structure serves all of that."""
    if not nest.is_nested(given) or not nest.is_nested(structure):
        return [given] * len(nest.flatten(structure))
    parts = nest.children(structure)
    own = nest.flatten_up_to(nest.rebuild(structure, [None] * len(parts)), given)
    return [value for pair in zip(parts, own, strict=True) for value in _for_each_leaf(*pair)]


def _paddings(element_spec: Any, padded_shapes: Any, padding_values: Any) -> list[tuple[list[Any], Tensor]]:
    leaves = nest.flatten(element_spec)
    for spec in leaves:
        if not isinstance(spec, TensorSpec):
            raise TypeError(f"`padded_batch` is only supported for dense tensors, but an element has {spec}")
    sizes = [None] * len(leaves) if padded_shapes is None else nest.flatten_up_to(element_spec, padded_shapes)
    rows = zip(leaves, sizes, _for_each_leaf(element_spec, padding_values), strict=True)
    return [(_padded_shape(spec, shape), _padding_value(spec, value)) for spec, shape, value in rows]


def _window(
    held: Sequence[Any], span: int, shift: int, stride: int, drops: bool, elements: Iterator[Any]
) -> Iterator[Any]:
    """`held` has a function for each leaf, which makes a dataset of a native one and its length."""
    waiting = deque(itertools.islice(elements, span))
    while waiting and not (drops and len(waiting) < span):
        rows = list(waiting)[::stride]
        columns = zip(*rows, strict=True) if len(held) > 1 else [rows]
        natives = (from_own_generator(partial(map, copy_leaf, column)) for column in columns)
        yield flat([hold(native, len(rows)) for hold, native in zip(held, natives, strict=True)])
        waiting.extend(itertools.islice(elements, shift))
        for _ in range(min(shift, len(waiting))):
            waiting.popleft()


class GroupingStages(MappingStages):
    """The methods of `Dataset` that batch and group."""

    @checking_flags
    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: Any = None,
    ) -> Dataset:
        ragged = [spec for spec in specs.leaves(self.element_spec) if isinstance(spec, specs.RaggedTensorSpec)]
        if ragged and not any(spec.ragged_rank for spec in ragged):  # The rows of a ragged tensor make one again.
            return self.ragged_batch(batch_size, drop_remainder, ragged[0].row_splits_dtype)
        return batched(self, batch_size, drop_remainder)

    @checking_flags
    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: Any = False,
        name: Any = None,
    ) -> Dataset:
        paddings = _paddings(self.element_spec, padded_shapes, padding_values)
        return batched(self, batch_size, drop_remainder, paddings, noted("padded_batch", **_padding_noted(paddings)))

    @checking_flags
    def ragged_batch(
        self, batch_size: Any, drop_remainder: Any = False, row_splits_dtype: Any = dtypes.int64, name: Any = None
    ) -> Dataset:
        """Unless all are scalars or lists, leaves that vary are padded, and then cut back to their own sizes."""

        def varies(leaf: Any) -> bool:
            return isinstance(leaf, Tensor) and leaf.dims is not None and not shapes.is_static(leaf.dims)

        def measure(*element: Any) -> Any:
            leaves = specs.leaves(element)
            return tuple(leaves), tuple(shaping.shape(leaf, row_splits_dtype) for leaf in leaves if varies(leaf))

        def cut(padded: Tensor, sizes: Tensor, dims: Any) -> Any:
            """Goes down the ragged axes, with a mask of the entries that are real so far."""
            levels = max(axis for axis, size in enumerate(dims) if size is None) + 1
            mask, lengths = creation.ones_like(sizes[:, 0], dtypes.bool_), []
            for axis in range(levels):
                each = shaping.broadcast_to(sizes[(slice(None), axis, *[None] * axis)], shaping.shape(mask))
                lengths.append(indexing.boolean_mask(each, mask))
                mask = mask[..., None] & creation.sequence_mask(each, shaping.shape(padded)[axis + 1])
                mask.set_shape(shapes.unknown(axis + 2))
            result = RaggedTensor.from_nested_row_lengths(indexing.boolean_mask(padded, mask), lengths, validate=False)
            result.row_splits.set_shape([padded.shape[0] and padded.shape[0] + 1])
            return result

        def restore(leaves: Any, sizes: Any) -> Any:
            remaining = iter(sizes)
            pairs = zip(leaves, specs.leaves(example), strict=True)
            return specs.with_leaves(
                example, (cut(x, next(remaining), own.dims) if varies(own) else x for x, own in pairs)
            )

        example = specs.placeholders(self.element_spec)
        if all(type(x) is TensorSpec and x.dims in ((), (None,)) for x in specs.leaves(self.element_spec)):
            return batched(self, batch_size, drop_remainder, calls=noted("ragged_batch"), splits=row_splits_dtype)
        measured = self.map(measure)
        ways = [
            (leaf.dims, convert(dtypes.zero(leaf.dtype))) if varies(leaf) else None
            for leaf in specs.leaves(specs.placeholders(measured.element_spec))
        ]
        return batched(measured, batch_size, drop_remainder, ways, noted("ragged_batch")).map(restore)

    def sparse_batch(self, batch_size: Any, row_shape: Any, name: Any = None) -> Dataset:
        def as_sparse(x: Tensor) -> Any:
            x = shaping.ensure_shape(x, shapes.unknown(len(row_shape)))
            wanted, own = (
                convert([-1 if n is None else n for n in row_shape], dtypes.int64),
                shaping.shape(x, dtypes.int64),
            )
            shape = debugging.require((wanted < 0) | (own <= wanted), "An element is larger than row_shape", own)
            every = indexing.where(creation.ones_like(x, dtypes.bool_))
            result = SparseTensor(every, shaping.reshape(x, [-1]), elementwise.maximum(wanted, shape))
            result.set_shape([None if n == -1 else n for n in row_shape])
            return result

        return self.map(as_sparse).batch(batch_size)

    def _rows(self) -> int | None:
        sizes = {shapes.size_at(leaf.dims, 0) for leaf in specs.leaves(self.element_spec)} - {None}
        if len(sizes) > 1:
            raise ValueError(f"The parts of an element must have equally many rows, but have {sizes}")
        return next(iter(sizes), None)

    def unbatch(self, name: Any = None) -> Dataset:
        spec = specs.each(lambda leaf: leaf.unbatched(), self.element_spec)
        size = self._rows()

        def count(elements: int, scope: Scope) -> int:
            if elements < 0:
                return elements
            return UNKNOWN if size is None else elements * size

        return self.derive(
            lambda flow, _: flow.continued(flow.flattened().unbatch(), spec), element_spec=spec, count=count
        )

    @checking_flags
    def rebatch(self, batch_size: Any, drop_remainder: Any = False, name: Any = None) -> Dataset:
        sizes: Any = [batch_size] if isinstance(batch_size, SymbolicTensor) else np.ravel(batch_size).tolist()
        if len(set(sizes)) == 1:
            is_whole = isinstance(sizes[0], int) and sizes[0] > 0 and (self._rows() or 0.5) % sizes[0] == 0
            return self.unbatch().batch(sizes[0], drop_remainder or is_whole)
        if min(sizes, default=0) < 0:
            raise InvalidArgumentError(f"The sizes of batches must not be negative, but are {sizes}")
        if sizes[:1] == [0]:
            raise UnimplementedError("tfrio.compat does not support a first size of 0 in rebatch")
        ends = np.cumsum(sizes)
        bounds: Any = self.from_tensor_slices((ends - sizes, ends))  # type: ignore[attr-defined]

        def cut(*parts: Any) -> Any:
            rows = elementwise.cast(shaping.shape(specs.leaves(parts)[0])[0], dtypes.int64)
            kept = bounds.filter(lambda start, end: (end <= rows) | ((start < rows) & (not drop_remainder)))
            return kept.map(
                lambda start, end: specs.with_leaves(self.element_spec, (x[start:end] for x in specs.leaves(parts)))
            )

        return self.unbatch().batch(sum(sizes)).flat_map(cut)

    @checking_flags
    def window(
        self, size: Any, shift: Any = None, stride: Any = 1, drop_remainder: Any = False, name: Any = None
    ) -> Dataset:
        shift = size if shift is None else shift
        for value, what in ((size, "size"), (shift, "shift"), (stride, "stride")):
            require_positive(value, what)

        def span(scope: Scope) -> int:
            return int((scope.python(size) - 1) * scope.python(stride) + 1)

        def stage(flow: Flow, scope: Scope) -> Flow:
            sizes = span(scope), scope.python(shift), scope.python(stride), bool(drop_remainder)
            held = [partial(self._held, leaf) for leaf in specs.leaves(self.element_spec)]
            return flow.continued(from_own_generator(partial(_window, held, *sizes), flow.flattened()), spec)

        def count(elements: int, scope: Scope) -> int:
            last = elements - (span(scope) - 1 if drop_remainder else 0)
            return elements if elements < 0 else len(range(0, last, scope.python(shift)))

        spec = specs.each(self._spec, self.element_spec)
        given = size, shift, stride, drop_remainder
        calls = noted("window", sizes=[static(n) for n in given if not isinstance(n, SymbolicTensor)])
        return self.derive(stage, size, shift, stride, element_spec=spec, count=count, calls=calls)

    def group_by_window(
        self,
        key_func: Any,
        reduce_func: Any,
        window_size: Any = None,
        window_size_func: Any = None,
        name: Any = None,
    ) -> Dataset:
        if (window_size is None) == (window_size_func is None):
            raise ValueError("Pass either `window_size` or `window_size_func`.")
        key_spec = TensorSpec((), dtypes.int64)

        def as_int64(value: Any) -> Tensor:
            return convert(value, dtypes.int64)

        key = traced(key_func, self.element_spec, as_int64)
        size = traced(window_size_func or (lambda _: elementwise.cast(window_size, dtypes.int64)), key_spec, as_int64)
        reduce = traced(reduce_func, (key_spec, self.type_spec()), as_dataset)
        spec = reduce.result_specs.element_spec
        if any(op.consumes for function in (key, size, reduce) for op in function.program().ops()):
            raise UnimplementedError(
                "A function that groups or buckets cannot read an iterator: read it in a map before"
            )

        def stage(flow: Flow, scope: Scope) -> Flow:
            def on(function: Function, argument_specs: Any) -> Any:
                return Flow.of(None, argument_specs).function(function, scope)

            def reduced(number: Any, rows: Native) -> Native:
                return open_dataset(reducing(number, self._held(self.element_spec, rows, len(rows))))

            reducing, keyed = on(reduce, (key_spec, self.type_spec())), flow.mapped(key, scope)
            rows = replace(keyed, element=(keyed.element, flow.element)).flattened()
            is_pure = not reducing.stateful and all(op.name != "cardinality" for op in reduce.program().ops())
            return flow.continued(grouped(rows, on(size, key_spec), reduced, is_pure), spec)

        captures = key.captures, size.captures, reduce.captures

        def count(elements: int, scope: Scope) -> int:
            return INFINITE if elements == INFINITE else UNKNOWN

        calls = noted("group_by_window", key_func, reduce_func)
        return self.derive(
            stage, captures, element_spec=spec, count=count, passes=inner_passes(reduce.result), calls=calls
        )

    @checking_flags
    def bucket_by_sequence_length(
        self,
        element_length_func: Any,
        bucket_boundaries: Any,
        bucket_batch_sizes: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: bool = False,
        name: Any = None,
    ) -> Dataset:
        if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
            raise ValueError("`bucket_batch_sizes` must have one more entry than `bucket_boundaries`.")
        boundaries, sizes = (
            convert(list(bucket_boundaries), dtypes.int64),
            convert(list(bucket_batch_sizes), dtypes.int64),
        )

        def bucket(*element: Any) -> Any:
            length = elementwise.cast(element_length_func(*element), dtypes.int64)
            return reductions.reduce_sum(elementwise.cast(boundaries <= length, dtypes.int64))

        def batch_bucket(number: Tensor, elements: Dataset) -> Any:
            if no_padding:
                return elements.batch(sizes[number], drop_remainder)
            wanted = padded_shapes
            if pad_to_bucket_boundary:
                message = "When pad_to_bucket_boundary=True, elements must have length < max(bucket_boundaries)."
                longest = boundaries[debugging.require(number < len(boundaries), message, number)] - 1
                leaves = nest.flatten(self.element_spec)
                given = [None] * len(leaves) if wanted is None else nest.flatten_up_to(self.element_spec, wanted)
                filled = (
                    [longest if n in (None, -1) else n for n in _padded_shape(*pair)]
                    for pair in zip(leaves, given, strict=True)
                )
                wanted = nest.pack_sequence_as(self.element_spec, filled)
            return elements.padded_batch(sizes[number], wanted, padding_values, drop_remainder)

        general = self.group_by_window(bucket, batch_bucket, window_size_func=lambda number: sizes[number])
        lists = {"bucket_boundaries": static(boundaries), "bucket_batch_sizes": static(sizes)}
        paddings = None if no_padding else _paddings(self.element_spec, padded_shapes, padding_values)
        options = {} if no_padding else _padding_noted(paddings)
        flags = {"pad_to_bucket_boundary": pad_to_bucket_boundary, "drop_remainder": drop_remainder}
        general.calls += noted("bucket_by_sequence_length", element_length_func, **lists, **options, **flags)
        if no_padding or pad_to_bucket_boundary or list(bucket_boundaries) != sorted(bucket_boundaries):
            return general
        length = traced(element_length_func, self.element_spec, lambda size: elementwise.cast(size, dtypes.int64))

        def plan(scope: Scope) -> Flow:
            flow = self.plan(scope).settled()
            options = lists | _padding_options(flow, _resolved(paddings, scope)) | {"drop_remainder": drop_remainder}
            return flow.changed(bucketed(flow.native, flow.function(length, scope), **options), general.element_spec)

        return self._new(general.element_spec, plan, [general])

    @classmethod
    def _held(cls, element_spec: Any, native: Native, count: int = UNKNOWN) -> Dataset:
        return cls._new(element_spec, lambda _: Flow.of(native, element_spec), count=lambda _: count)
