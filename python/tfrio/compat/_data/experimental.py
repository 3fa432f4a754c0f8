"""`tf.data.Options`, and the older spellings of stages that are used through `Dataset.apply`."""

from __future__ import annotations

import copy
import enum
from collections.abc import Callable
from typing import Any, ClassVar

import tfrio
from tfrio.compat._core import dtypes
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export, missing
from tfrio.compat._core.tensor import Tensor, convert
from tfrio.compat._data import ordering, sources
from tfrio.compat._data.dataset import Dataset, method
from tfrio.compat._ops import parsing
from tfrio.compat._support import gfile

Transformation = Callable[[Dataset], Any]

export(v1="contrib.data.Dataset")(Dataset)


@export("data.experimental.AutoShardPolicy")
class AutoShardPolicy(enum.IntEnum):
    OFF, AUTO, FILE, DATA, HINT = range(-1, 4)


@export("data.experimental.ExternalStatePolicy")
class ExternalStatePolicy(enum.IntEnum):
    WARN, IGNORE, FAIL = range(3)


class _Group:
    """A group of tuning options. They are kept and read back, and a name that no TensorFlow has is an error."""

    _NAMES = ""

    def __getattr__(self, name: str) -> Any:
        if name not in self._NAMES.split():
            raise missing(f"Options.{name}")
        return vars(self).setdefault(name, _Vectorization()) if name == "map_vectorization" else None

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        vars(self)[name] = value


class _Vectorization(_Group):
    _NAMES = "enabled use_choose_fastest"


class _Autotune(_Group):
    _NAMES = "autotune_algorithm cpu_budget enabled initial_parallelism min_parallelism ram_budget"


class _Stats(_Group):
    _NAMES = "aggregator counter_prefix latency_all_edges prefix"


@export("data.experimental.DistributeOptions")
class DistributeOptions(_Group):
    _NAMES = "auto_shard auto_shard_policy num_devices"


@export("data.experimental.OptimizationOptions")
class OptimizationOptions(_Group):
    _NAMES = (
        "apply_default_optimizations autotune autotune_buffers autotune_cpu_budget autotune_ram_budget filter_fusion "
        "filter_parallelization filter_with_random_uniform_fusion hoist_random_uniform inject_prefetch "
        "map_and_batch_fusion map_and_filter_fusion map_fusion map_parallelization map_vectorization noop_elimination "
        "parallel_batch reorder_data_discarding_ops seq_interleave_prefetch shuffle_and_repeat_fusion"
    )


@export("data.ThreadingOptions data.experimental.ThreadingOptions")
class ThreadingOptions(_Group):
    _NAMES = "max_intra_op_parallelism private_threadpool_size"


@export("data.Options")
class Options:
    """Kept and read back. None of them changes a result: the order is always fixed, and nothing needs tuning."""

    _GROUPS: ClassVar = {
        "autotune": _Autotune,
        "experimental_distribute": DistributeOptions,
        "experimental_optimization": OptimizationOptions,
        "experimental_stats": _Stats,
        "threading": ThreadingOptions,
    }
    _VALUES = (
        "dataset_name",
        "deterministic",
        "experimental_external_state_policy",
        "experimental_slack",
        "experimental_symbolic_checkpoint",
        "experimental_warm_start",
    )
    _ALIASES = {"experimental_deterministic": "deterministic", "experimental_threading": "threading"}  # noqa: RUF012

    def __init__(self) -> None:
        vars(self).update(dict.fromkeys(self._VALUES), **{name: group() for name, group in self._GROUPS.items()})

    def __getattr__(self, name: str) -> Any:
        if name not in self._ALIASES:
            raise missing(f"Options.{name}")
        return vars(self)[self._ALIASES[name]]

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        vars(self)[self._ALIASES.get(name, name)] = value

    def merge(self, options: Options) -> Options:
        merged = copy.deepcopy(self)
        for name, value in vars(options).items():
            if name in self._GROUPS:
                vars(getattr(merged, name)).update(vars(value))
            elif value is not None:
                setattr(merged, name, value)
        return merged


@method
def options(self: Dataset) -> Options:
    return self.given_options or Options()


@method
def with_options(self: Dataset, options: Options, name: Any = None) -> Dataset:
    result = self.derive(lambda flow, _: flow)
    result.given_options = self.options().merge(options)
    return result


def _publish(name: str) -> Callable[[Any], Any]:
    return export(f"data.experimental.{name}", v1=f"contrib.data.{name}")


def _as_transformation(stage: str) -> Callable[..., Transformation]:
    return lambda *args, **kwargs: lambda dataset: getattr(dataset, stage)(*args, **kwargs)


for _name in (
    "bucket_by_sequence_length",
    "group_by_window",
    "ignore_errors",
    "scan",
    "take_while",
    "unbatch",
    "unique",
):
    _publish(_name)(_as_transformation(_name))
_publish("dense_to_ragged_batch")(_as_transformation("ragged_batch"))
_publish("dense_to_sparse_batch")(_as_transformation("sparse_batch"))
_publish("enumerate_dataset")(_as_transformation("enumerate"))
_publish("cardinality")(lambda dataset: dataset.cardinality())
_publish("get_single_element")(lambda dataset: dataset.get_single_element())
_publish("get_structure")(lambda dataset: dataset.element_spec)


@_publish("assert_cardinality")
def assert_cardinality(expected_cardinality: Any) -> Transformation:
    return lambda dataset: ordering.assert_cardinality(dataset, expected_cardinality)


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
    files = sources.list_files(file_pattern, shuffle, shuffle_seed)
    read = reader or sources.TFRecordDataset
    records = files.interleave(lambda name: read(name, *(reader_args or ())), reader_num_threads or 1)
    if shuffle:
        records = records.shuffle(shuffle_buffer_size, shuffle_seed)
    batches = records.repeat(num_epochs).batch(batch_size, drop_final_batch or num_epochs is None)
    parsed = batches.apply(parse_example_dataset(features))
    return parsed.map(lambda example: (example, example.pop(label_key))) if label_key else parsed


@op(stateful=True, effect=True)
def _write_records(handle: Array, filename: Array, compression: Array) -> None:
    with tfrio.TFRecordWriter(gfile.as_path(filename.item()), compression.item().decode() or None) as writer:
        for record in handle.item().as_numpy_iterator():
            writer.write(record)


@_publish("TFRecordWriter")
class TFRecordWriter:
    """Writes a dataset of strings to one file."""

    def __init__(self, filename: Any, compression_type: Any = None) -> None:
        name = filename if isinstance(filename, Tensor) else gfile.as_path(filename)
        self._arguments = convert(name, dtypes.string), convert(compression_type or "", dtypes.string)

    def write(self, dataset: Dataset) -> Tensor | None:
        if not isinstance(dataset, Dataset) or not sources.STRING_SPEC.is_compatible_with(dataset.element_spec):
            raise TypeError(f"Expected a dataset of scalar strings, but got {dataset!r}")
        return _write_records.perform([*dataset.components(), *self._arguments])
