"""TF1's input producers and readers. A queue is a dataset, so it needs no threads and the planner sees it all."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import tfrio
from tfrio.compat._basic_ops import creation, shaping
from tfrio.compat._core import context, dtypes, shapes
from tfrio.compat._core.context import require_graph_mode
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import Described, export
from tfrio.compat._core.tensor import Tensor, convert
from tfrio.compat._data import graph_iterators, readers
from tfrio.compat._data.base import UNKNOWN
from tfrio.compat._data.dataset import Dataset
from tfrio.compat._ops import files
from tfrio.compat._support import gfile

_HEADER_AND_CHECKSUMS = 16


class Queue(graph_iterators.Iterator, Described):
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
    dataset = Dataset.from_tensor_slices(rows)
    return Queue((dataset.shuffle(UNKNOWN, seed) if shuffle else dataset).repeat(num_epochs))


@export(v1="train.match_filenames_once")
def match_filenames_once(pattern: Any, name: Any = None) -> Tensor:
    context.imply_graph_mode()  # So that the files are looked for only when a session needs them.
    return files.matching_files(pattern)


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
    rows = convert(input_tensor)
    rows.set_shape(shapes.join((None,), shapes.as_dims(element_shape)))
    return _producer(rows, num_epochs, shuffle, seed)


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


class Reading(graph_iterators.Iterator):
    """The `(key, value)` pairs that readers of one kind take from a queue. `values` is quicker, if keys are unused."""

    dataset: Dataset

    def __init__(self, pairs: Dataset, values: Dataset) -> None:
        super().__init__(pairs.element_spec, pairs)
        self.values = values


@op(stateful=True, effect=True, consumes=True)
def _read_up_to(*inputs: Array, iterator: Reading, captured: bool = False, earlier: Tensor | None = None) -> Any:
    cursor = iterator.cursor(graph_iterators.frame_of(inputs, captured))
    return [np.stack(column) for column in zip(*cursor.take(int(inputs[0])), strict=True)]


READ_UP_TO = _read_up_to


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
        return Read(*self._reading(queue).read(READ_UP_TO, [convert(num_records)], [(dtypes.string, (None,))] * 2))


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

        return names.flat_map(lambda name: Dataset.from_generator(pairs, (dtypes.string,) * 2, ((), ()), [name]))

    def _values(self, names: Dataset) -> Any:
        return readers.TFRecordDataset(names)


@export(v1="WholeFileReader")
class WholeFileReader(_Reader):
    def __init__(self, name: Any = None) -> None:
        require_graph_mode("tf.WholeFileReader")

    def _pairs(self, names: Dataset) -> Any:
        return names.map(lambda name: (name, files.read_file(name)))
