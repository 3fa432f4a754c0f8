"""`tf.train.batch` and its kin, which turn the graph that feeds them into a dataset's `map`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import tfrio
from tfrio.compat._core import dtypes, nest, shapes
from tfrio.compat._core.context import require_graph_mode
from tfrio.compat._core.graph import PLACEHOLDER, nodes_behind
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import Node, SymbolicTensor, Tensor, convert
from tfrio.compat._data import graph_iterators, grouping, mapping
from tfrio.compat._data.dataset import Dataset
from tfrio.compat._graph_mode.queues import READ_UP_TO, Queue, Reading
from tfrio.compat._ops import sparse
from tfrio.compat._structures import specs
from tfrio.compat._structures.sparse_tensor import SparseTensor
from tfrio.compat._structures.tracing import Function
from tfrio.errors import UnimplementedError


def _source_of(node: Node, used: set[Tensor]) -> tuple[Dataset, list[Tensor]]:
    """The dataset that a dequeuing node takes from, and the node's outputs that its elements stand for."""
    iterator, outputs = node.attrs["iterator"], list[Tensor](node.outputs)
    dataset = iterator.dataset
    if dataset is None:
        raise UnimplementedError("A queue cannot read from an iterator that needs initialising: use Dataset.batch")
    if isinstance(iterator, Reading) and outputs[0] not in used:
        dataset, outputs = iterator.values, outputs[1:]
    return dataset.batch(node.inputs[0]) if node.op is READ_UP_TO else dataset, outputs


def _enqueued(tensors: tuple[Any, ...]) -> tuple[Dataset, frozenset[Any]]:
    """The dataset of the values that `tensors` would take if they were run again and again, and its sources."""
    wanted = specs.components(tensors)
    nodes = nodes_behind(wanted)
    used = {*wanted, *(tensor for node in nodes for tensor in node.inputs)}
    takers = [node for node in nodes if node.op in (graph_iterators.GET_NEXT, READ_UP_TO)]
    origins = frozenset(node.attrs["iterator"] for node in takers)
    if len(origins) < len(takers):
        raise UnimplementedError("One element of a queue cannot be made of several reads from the same queue")
    pairs = [_source_of(node, used) for node in takers]
    if not pairs:  # Constants and random ops never run out.
        pairs = [(Dataset.counter(), [specs.TensorSpec((), dtypes.int64).placeholder()])]
    datasets, parameters = zip(*pairs, strict=True)
    function = Function([t for group in parameters for t in group], tensors, (), lambda t: t.node.op is PLACEHOLDER)
    source = datasets[0] if len(datasets) == 1 else Dataset.zip(datasets)
    return mapping.mapped(source, function, tfrio.AUTOTUNE), origins


def _joined(tensors_list: Any, enqueue_many: bool, dims: Any, keep_input: Any) -> Dataset:
    """What every list of tensors enqueues, as one dataset. `keep_input`, if given, is the last part of an element."""
    streams: dict[Any, Dataset] = {}
    for tensors in tensors_list:
        values = [specs.as_value(value) for value in nest.children(tensors)]
        for value, shape in zip(values, dims or (), strict=False):
            value.set_shape(shapes.join((None,) * enqueue_many, shapes.as_dims(shape)))
        # A serialised sparse tensor travels as itself, beside its shape, and is serialised only if that is fetched.
        parts = [_unserialized(value) for value in values]
        dataset, origins = _enqueued((*parts, *([] if keep_input is None else [convert(keep_input)])))
        # Threads that share their sources race for elements, so the first may as well win every time.
        streams.setdefault(origins, dataset)
    first, *others = streams.values()
    return Dataset.sample_from_datasets([first, *others]) if others else first


def _paddings(element_spec: Any, dynamic_pad: bool) -> list[Any]:
    """How each leaf is padded. A queue must know the ranks of what it pads, and the shapes of the rest."""
    leaves = specs.leaves(element_spec)
    dense = [spec for spec in leaves if isinstance(spec, specs.TensorSpec)]
    if not all(spec.dims is not None if dynamic_pad else shapes.is_static(spec.dims) for spec in dense):
        what = "ranks" if dynamic_pad else "shapes"
        raise ValueError(f"All {what} must be fully defined: {[spec.shape for spec in leaves]}")
    return [(spec.dims, convert(dtypes.zero(spec.dtype))) if dynamic_pad and spec in dense else None for spec in leaves]


def _batches(
    tensors_list: Any,
    batch_size: Any,
    enqueue_many: bool,
    dims: Any,
    dynamic_pad: bool,
    allow_smaller_final_batch: bool,
    reorder: Callable[[Dataset], Dataset] = lambda dataset: dataset,
    keep_input: Any = None,
) -> Any:
    require_graph_mode("A batching queue")
    first = tensors_list[0]
    if not len(first):
        raise ValueError("Expected at least one tensor in batch().")
    dataset = _joined(tensors_list, enqueue_many, dims, keep_input)
    keep_each_row = keep_input is not None and enqueue_many and convert(keep_input).dims != ()
    if keep_input is not None and not keep_each_row:
        dataset = _kept(dataset)
    if enqueue_many:
        dataset = _kept(dataset.unbatch()) if keep_each_row else dataset.unbatch()
    paddings = _paddings(dataset.element_spec, dynamic_pad)
    dataset = grouping.batched(reorder(dataset), batch_size, not allow_smaller_final_batch, paddings)
    batches = Queue(dataset.prefetch(2)).dequeue()
    results = [sparse.serialize_rows(*batch) if isinstance(batch, tuple) else batch for batch in batches]
    if isinstance(first, Mapping):
        return nest.rebuild(first, results)
    return results[0] if len(results) == 1 else results


def _kept(dataset: Dataset) -> Any:
    return dataset.filter(lambda *values: values[-1]).map(lambda *values: values[:-1])


def _unserialized(value: Any) -> Any:
    if isinstance(value, SymbolicTensor) and value.node.op is sparse.SERIALIZE:
        original = SparseTensor(*value.node.inputs)
        return original, original.dense_shape
    return value


@export(v1="train.batch_join")
def batch_join(
    tensors_list: Any,
    batch_size: Any,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: Any = None,
    name: Any = None,
) -> Any:
    return _batches(tensors_list, batch_size, enqueue_many, shapes, dynamic_pad, allow_smaller_final_batch)


@export(v1="train.batch")
def batch(
    tensors: Any,
    batch_size: Any,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: Any = None,
    name: Any = None,
) -> Any:
    return _batches([tensors], batch_size, enqueue_many, shapes, dynamic_pad, allow_smaller_final_batch)


@export(v1="train.maybe_batch")
def maybe_batch(
    tensors: Any,
    keep_input: Any,
    batch_size: Any,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: Any = None,
    name: Any = None,
) -> Any:
    return _batches(
        [tensors], batch_size, enqueue_many, shapes, dynamic_pad, allow_smaller_final_batch, keep_input=keep_input
    )


@export(v1="train.shuffle_batch_join")
def shuffle_batch_join(
    tensors_list: Any,
    batch_size: Any,
    capacity: int,
    min_after_dequeue: int,
    seed: Any = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: Any = None,
    name: Any = None,
) -> Any:
    if capacity <= min_after_dequeue:
        raise ValueError(f"capacity {capacity} must be bigger than min_after_dequeue {min_after_dequeue}.")

    def shuffled(dataset: Dataset) -> Any:
        return dataset.shuffle(capacity, seed)  # The queue is full whenever its readers keep up.

    return _batches(tensors_list, batch_size, enqueue_many, shapes, False, allow_smaller_final_batch, shuffled)


@export(v1="train.shuffle_batch")
def shuffle_batch(
    tensors: Any,
    batch_size: Any,
    capacity: int,
    min_after_dequeue: int,
    num_threads: int = 1,
    seed: Any = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: Any = None,
    name: Any = None,
) -> Any:
    return shuffle_batch_join(
        [tensors], batch_size, capacity, min_after_dequeue, seed, enqueue_many, shapes, allow_smaller_final_batch
    )
