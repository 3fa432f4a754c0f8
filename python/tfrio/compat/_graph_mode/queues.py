"""TF1's input queues. Each is a dataset underneath, so there are no threads to start and the planner sees it all."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

import tfrio
from tfrio.compat._core import context, dtypes, nest, shapes, specs
from tfrio.compat._core.composite import SparseTensor
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import PLACEHOLDER, Node, nodes_behind, op
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import Described, SymbolicTensor, Tensor, convert
from tfrio.compat._core.tracing import Function
from tfrio.compat._data import grouping, mapping, sources
from tfrio.compat._data.dataset import UNKNOWN, Dataset
from tfrio.compat._graph_mode import iterators
from tfrio.compat._graph_mode.session import require_graph_mode
from tfrio.compat._ops import codecs, creation, shaping, sparse
from tfrio.compat._support import gfile
from tfrio.errors import OutOfRangeError, UnimplementedError

_HEADER_AND_CHECKSUMS = 16


class Queue(iterators.Iterator, Described):
    """What an input producer returns."""

    dataset: Dataset

    def __init__(self, dataset: Dataset) -> None:
        require_graph_mode("An input queue")
        super().__init__(dataset.element_spec, dataset)
        self.readings: dict[Any, Reading] = {}

    def dequeue(self, name: Any = None) -> Any:
        return self.get_next()

    def dequeue_many(self, n: int, name: Any = None) -> Any:
        return shaping.stack([self.dequeue() for _ in range(n)])


def _producer(rows: Any, num_epochs: int | None, shuffle: bool, seed: Any) -> Queue:
    require_graph_mode("An input producer")
    if num_epochs is not None and num_epochs <= 0:
        raise ValueError(f"num_epochs must be > 0 not {num_epochs}.")
    dataset = sources.from_tensor_slices(rows)
    return Queue((dataset.shuffle(UNKNOWN, seed) if shuffle else dataset).repeat(num_epochs))


@export(v1="train.match_filenames_once")
def match_filenames_once(pattern: Any, name: Any = None) -> Tensor:
    context.imply_graph_mode()  # So that the files are looked for only when a session needs them.
    return codecs.matching_files(pattern)


@export(v1="train.string_input_producer")
def string_input_producer(
    string_tensor: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: Any = None,
    capacity: int = 32,
    shared_name: Any = None,
    name: Any = None,
    cancel_op: Any = None,
) -> Queue:
    names = convert(string_tensor, dtypes.string)
    if shapes.size_of(names.dims) == 0:
        raise ValueError("string_input_producer requires a non-null input tensor")
    return _producer(names, num_epochs, shuffle, seed)


@export(v1="train.input_producer")
def input_producer(
    input_tensor: Any,
    element_shape: Any = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: Any = None,
    capacity: int = 32,
    shared_name: Any = None,
    *,
    name: Any = None,
) -> Queue:
    return _producer(convert(input_tensor), num_epochs, shuffle, seed)


@export(v1="train.range_input_producer")
def range_input_producer(
    limit: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: Any = None,
    capacity: int = 32,
    shared_name: Any = None,
    *,
    name: Any = None,
) -> Queue:
    return _producer(creation.range_(limit), num_epochs, shuffle, seed)


@export(v1="train.slice_input_producer")
def slice_input_producer(
    tensor_list: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: Any = None,
    capacity: int = 32,
    shared_name: Any = None,
    *,
    name: Any = None,
) -> list[Tensor]:
    return list(_producer(tuple(map(convert, tensor_list)), num_epochs, shuffle, seed).dequeue())


class Reading(iterators.Iterator):
    """The `(key, value)` pairs that readers of one kind take from a queue. `values` is quicker, if keys are unused."""

    dataset: Dataset

    def __init__(self, pairs: Dataset, values: Dataset) -> None:
        super().__init__(pairs.element_spec, pairs)
        self.values = values


@op(stateful=True)
def _read_up_to(count: Array, *, iterator: Reading) -> Any:
    return [np.stack(column) for column in zip(*iterator.cursor().take(int(count)), strict=True)]


class Read(NamedTuple):
    key: Tensor
    value: Tensor


class _Reader(Described):
    def _pairs(self, names: Dataset) -> Any:
        raise NotImplementedError

    def _values(self, names: Dataset) -> Any:
        return self._pairs(names).map(lambda key, value: value)

    def _reading(self, queue: Queue) -> Reading:
        # Readers that share a queue share its files, so together they read each record once.
        if type(self) not in queue.readings:
            queue.readings[type(self)] = Reading(self._pairs(queue.dataset), self._values(queue.dataset))
        return queue.readings[type(self)]

    def read(self, queue: Queue, name: Any = None) -> Any:
        return Read(*self._reading(queue).get_next())

    def read_up_to(self, queue: Queue, num_records: Any, name: Any = None) -> Any:
        types = [(dtypes.string, (None,))] * 2
        return tuple(_read_up_to.multiple([convert(num_records)], types, iterator=self._reading(queue)))


@export(v1="TFRecordReader")
class TFRecordReader(_Reader):
    """Keys are `file:offset`. Compression is told from the content, whatever `options` say."""

    def __init__(self, name: Any = None, options: Any = None) -> None:
        require_graph_mode("tf.TFRecordReader")

    def _pairs(self, names: Dataset) -> Any:
        def pairs(name: bytes) -> Iterator[tuple[bytes, bytes]]:
            offset = 0
            for record in tfrio.TFRecordDataset(gfile.as_path(name)):
                yield b"%s:%d" % (name, offset), record
                offset += len(record) + _HEADER_AND_CHECKSUMS

        return names.flat_map(lambda name: sources.from_generator(pairs, (dtypes.string,) * 2, ((), ()), [name]))

    def _values(self, names: Dataset) -> Any:
        return sources.TFRecordDataset(names)


@export(v1="WholeFileReader")
class WholeFileReader(_Reader):
    def __init__(self, name: Any = None) -> None:
        require_graph_mode("tf.WholeFileReader")

    def _pairs(self, names: Dataset) -> Any:
        return names.map(lambda name: (name, codecs.read_file(name)))


def _source_of(node: Node, used: set[Tensor]) -> tuple[Dataset, list[Tensor]]:
    """The dataset that a dequeuing node takes from, and the node's outputs that its elements stand for."""
    iterator, outputs = node.attrs["iterator"], list[Tensor](node.outputs)
    dataset = iterator.dataset
    if dataset is None:
        raise UnimplementedError("A queue cannot read from an iterator that needs initialising: use Dataset.batch")
    if isinstance(iterator, Reading) and outputs[0] not in used:
        dataset, outputs = iterator.values, outputs[1:]
    return dataset.batch(node.inputs[0]) if node.op is _read_up_to else dataset, outputs


def _enqueued(tensors: tuple[Any, ...]) -> tuple[Dataset, frozenset[Any]]:
    """The dataset of the values that `tensors` would take if they were run again and again, and its sources."""
    wanted = specs.components(tensors)
    nodes = nodes_behind(wanted)
    used = {*wanted, *(tensor for node in nodes for tensor in node.inputs)}
    takers = [node for node in nodes if node.op in (iterators.GET_NEXT, _read_up_to)]
    origins = frozenset(node.attrs["iterator"] for node in takers)
    if len(origins) < len(takers):
        raise UnimplementedError("One element of a queue cannot be made of several reads from the same queue")
    pairs = [_source_of(node, used) for node in takers] or [
        (sources.counter(), [specs.TensorSpec((), dtypes.int64).placeholder()])
    ]
    datasets, parameters = zip(*pairs, strict=True)
    function = Function([t for group in parameters for t in group], tensors, (), lambda t: t.node.op is PLACEHOLDER)
    source = datasets[0] if len(datasets) == 1 else sources.zip_(datasets)
    return mapping.mapped(source, function, tfrio.AUTOTUNE), origins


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
    dataset, *others = streams.values()
    dataset = sources.sample_from_datasets([dataset, *others]) if others else dataset
    if keep_input is not None and (not enqueue_many or convert(keep_input).dims == ()):
        dataset, keep_input = _kept(dataset), None
    dataset = dataset.unbatch() if enqueue_many else dataset
    dataset = reorder(dataset if keep_input is None else _kept(dataset))
    leaves = specs.leaves(dataset.element_spec)
    for spec in leaves:
        if isinstance(spec, specs.TensorSpec) and (
            spec.dims is None if dynamic_pad else not shapes.is_static(spec.dims)
        ):
            raise ValueError(
                f"All {'ranks' if dynamic_pad else 'shapes'} must be fully defined: {[s.shape for s in leaves]}"
            )
    paddings = [
        (s.dims, convert(dtypes.zero(s.dtype))) if dynamic_pad and isinstance(s, specs.TensorSpec) else None
        for s in leaves
    ]
    batches = Queue(
        grouping.batched(dataset, batch_size, not allow_smaller_final_batch, paddings).prefetch(2)
    ).dequeue()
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
def batch(tensors: Any, batch_size: Any, num_threads: int = 1, *args: Any, **kwargs: Any) -> Any:
    """Takes the arguments of `batch_join` from `capacity` on."""
    return batch_join([tensors], batch_size, *args, **kwargs)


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
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Takes the arguments of `shuffle_batch_join` from `seed` on."""
    return shuffle_batch_join([tensors], batch_size, capacity, min_after_dequeue, *args, **kwargs)


@export(v1="train.start_queue_runners train.queue_runner.start_queue_runners")
def start_queue_runners(
    sess: Any = None, coord: Any = None, daemon: bool = True, start: bool = True, collection: Any = None
) -> list[threading.Thread]:
    return []


@export("train.Coordinator")
class Coordinator:
    """Tells a program's own threads when to stop, and passes on the first error among them."""

    def __init__(self, clean_stop_exception_types: Any = None) -> None:
        self._clean = tuple((OutOfRangeError,) if clean_stop_exception_types is None else clean_stop_exception_types)
        self._stopped = threading.Event()
        self._error: BaseException | None = None
        self._threads: list[threading.Thread] = []
        self.joined = False

    def should_stop(self) -> bool:
        return self._stopped.is_set()

    def request_stop(self, ex: Any = None) -> None:
        error = ex[1] if isinstance(ex, tuple) else ex
        if not self.should_stop() and not isinstance(error, self._clean):
            self._error = error
        self._stopped.set()

    def clear_stop(self) -> None:
        self._error, self.joined = None, False
        self._stopped.clear()

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        return self._stopped.wait(timeout)

    @contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.request_stop(error)

    def register_thread(self, thread: threading.Thread) -> None:
        self._threads.append(thread)

    def raise_requested_exception(self) -> None:
        if self._error is not None:
            raise self._error

    def join(self, threads: Any = None, stop_grace_period_secs: float = 120, ignore_live_threads: bool = False) -> None:
        waiting = [*self._threads, *(threads or ())]
        while any(thread.is_alive() for thread in waiting) and not self.wait_for_stop(0.05):
            pass
        for thread in waiting:
            thread.join(stop_grace_period_secs)
        self.joined = True
        self.raise_requested_exception()
        if not ignore_live_threads and (alive := [thread.name for thread in waiting if thread.is_alive()]):
            raise RuntimeError(f"Coordinator stopped with threads still running: {' '.join(alive)}")
