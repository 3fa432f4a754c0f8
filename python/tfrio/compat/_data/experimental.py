"""`tf.data.experimental`, and the other older spellings of `Dataset`'s methods."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

import tfrio
from tfrio.compat._core import dtypes
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import Tensor, convert
from tfrio.compat._data import readers
from tfrio.compat._data.dataset import Dataset
from tfrio.compat._data.flow import Flow, Scope
from tfrio.compat._data.native import counted
from tfrio.compat._ops import parsing
from tfrio.compat._support import gfile

P = ParamSpec("P")
T = TypeVar("T")
Transformation = Callable[[Dataset], Any]


def _publish(name: str) -> Callable[[T], T]:
    return export(f"data.experimental.{name}", v1=f"contrib.data.{name}")


def _as_transformation(method: Callable[Concatenate[Dataset, P], Dataset]) -> Callable[P, Transformation]:
    return lambda *args, **kwargs: lambda dataset: method(dataset, *args, **kwargs)


_publish("bucket_by_sequence_length")(_as_transformation(Dataset.bucket_by_sequence_length))
_publish("dense_to_ragged_batch")(_as_transformation(Dataset.ragged_batch))
_publish("dense_to_sparse_batch")(_as_transformation(Dataset.sparse_batch))
_publish("enumerate_dataset")(_as_transformation(Dataset.enumerate))
_publish("group_by_window")(_as_transformation(Dataset.group_by_window))
_publish("ignore_errors")(_as_transformation(Dataset.ignore_errors))
_publish("scan")(_as_transformation(Dataset.scan))
_publish("take_while")(_as_transformation(Dataset.take_while))
_publish("unbatch")(_as_transformation(Dataset.unbatch))
_publish("unique")(_as_transformation(Dataset.unique))
_publish("Counter")(Dataset.counter)
_publish("RandomDataset")(Dataset.random)
_publish("sample_from_datasets")(Dataset.sample_from_datasets)
export(v1="data.make_one_shot_iterator")(lambda dataset: dataset.make_one_shot_iterator())
export(v1="data.make_initializable_iterator")(lambda dataset, shared_name=None: dataset.make_initializable_iterator())
_publish("cardinality")(lambda dataset: dataset.cardinality())
_publish("get_single_element")(lambda dataset: dataset.get_single_element())
_publish("get_structure")(lambda dataset: dataset.element_spec)


@_publish("choose_from_datasets")
def choose_from_datasets(datasets: Any, choice_dataset: Dataset, stop_on_empty_dataset: bool = False) -> Dataset:
    """TensorFlow gives this name the opposite default."""
    return Dataset.choose_from_datasets(datasets, choice_dataset, stop_on_empty_dataset)


@_publish("assert_cardinality")
def assert_cardinality(expected_cardinality: Any) -> Transformation:
    def stage(flow: Flow, scope: Scope) -> Flow:
        return flow.reordered(lambda native: counted(native, count(0, scope)))

    def count(_: int, scope: Scope) -> int:
        return int(scope.python(expected_cardinality))

    return lambda dataset: dataset.derive(stage, expected_cardinality, count=count)


@_publish("parallel_interleave")
def parallel_interleave(
    map_func: Any,
    cycle_length: Any,
    block_length: Any = 1,
    sloppy: bool = False,
    buffer_output_elements: Any = None,
    prefetch_input_elements: Any = None,
) -> Transformation:
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length)


export(v1="contrib.data.sloppy_interleave")(parallel_interleave)


@export(v1="data.experimental.map_and_batch_with_legacy_function")
@_publish("map_and_batch")
def map_and_batch(
    map_func: Any,
    batch_size: Any,
    num_parallel_batches: Any = None,
    drop_remainder: Any = False,
    num_parallel_calls: Any = None,
) -> Transformation:
    return lambda dataset: dataset.map(map_func, num_parallel_calls or tfrio.AUTOTUNE).batch(batch_size, drop_remainder)


@_publish("shuffle_and_repeat")
def shuffle_and_repeat(buffer_size: Any, count: Any = None, seed: Any = None) -> Transformation:
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


@export(v1="contrib.data.batch_and_drop_remainder")
def batch_and_drop_remainder(batch_size: Any) -> Transformation:
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


@export(v1="contrib.data.padded_batch_and_drop_remainder")
def padded_batch_and_drop_remainder(batch_size: Any, padded_shapes: Any, padding_values: Any = None) -> Transformation:
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, drop_remainder=True)


@_publish("prefetch_to_device")
def prefetch_to_device(device: Any, buffer_size: Any = None) -> Transformation:
    """Arrays stay in the host's memory."""
    return lambda dataset: dataset.prefetch(buffer_size)


@_publish("parse_example_dataset")
def parse_example_dataset(features: Any, num_parallel_calls: Any = 1, deterministic: Any = None) -> Transformation:
    return lambda dataset: dataset.map(lambda records: parsing.parse_example(records, features))


@_publish("make_batched_features_dataset")
def make_batched_features_dataset(
    file_pattern: Any,
    batch_size: int,
    features: Any,
    reader: Any = None,
    label_key: str | None = None,
    reader_args: Any = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: Any = None,
    reader_num_threads: Any = None,
    parser_num_threads: Any = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Any:
    if label_key and label_key not in features:
        raise ValueError(f"The `label_key` provided ({label_key}) must be one of the `features` keys.")
    files = Dataset.list_files(file_pattern, shuffle, shuffle_seed)
    read = reader or readers.TFRecordDataset
    records = files.interleave(lambda name: read(name, *(reader_args or ())), reader_num_threads or 1)
    if shuffle:
        records = records.shuffle(shuffle_buffer_size, shuffle_seed)
    batches = records.repeat(num_epochs).batch(batch_size, drop_final_batch or num_epochs is None)
    parsed = batches.apply(parse_example_dataset(features))
    return parsed.map(lambda example: (example, example.pop(label_key))) if label_key else parsed


@op(stateful=True, effect=True)
def _write_records(handle: Array, filename: Array, compression: Array) -> None:
    with tfrio.TFRecordWriter(gfile.as_path(filename.item()), compression.item().decode() or None) as writer:
        for record in handle.item().iterate("numpy"):
            writer.write(record)


@_publish("TFRecordWriter")
class TFRecordWriter:
    """Writes a dataset of strings to one file."""

    def __init__(self, filename: Any, compression_type: Any = None) -> None:
        name = filename if isinstance(filename, Tensor) else gfile.as_path(filename)
        self._arguments = convert(name, dtypes.string), convert(compression_type or "", dtypes.string)

    def write(self, dataset: Dataset) -> Tensor | None:
        if not isinstance(dataset, Dataset) or not readers.STRING_SPEC.is_compatible_with(dataset.element_spec):
            raise TypeError(f"Expected a dataset of scalar strings, but got {dataset!r}")
        return _write_records.perform([*dataset.components(), *self._arguments])
