"""tfrio reads and writes TFRecord files without TensorFlow.

`TFRecordDataset` reads files, and `TFRecordWriter` and `ShardedWriter` write them. `Example`, `SequenceExample` and
their parts are protobuf classes, for code that builds messages itself.

Arguments called `name`, `example_name`, `example_names`, `deterministic` and `log_warning` are accepted so that
TensorFlow's calls work, and have no effect. Any other argument that would have no effect is an error, unless its
description says otherwise. A flag takes only `True` or `False`.

Setting an attribute of a feature spec or of `TFRecordOptions` checks it as the constructor does, and an unknown name is
an error.

The dtypes are numpy's: `bool_` (also called `bool`), `int8`, `int16`, `int32`, `int64`, `uint8`, `uint16`, `uint32`,
`uint64`, `float16`, `float32`, `float64`, `complex64` and `complex128`. `string` is numpy's `object`, and its arrays
hold `bytes`. A dtype's name, or TensorFlow's dtype, is accepted in its place. `"bfloat16"` needs the `ml_dtypes`
package.

Attributes:
    AUTOTUNE (int): The number -1, which leaves the choice of a size or a number of threads to tfrio.
    INFINITE_CARDINALITY (int): The number -1, which `Dataset.cardinality` returns for an endless dataset.
    UNKNOWN_CARDINALITY (int): The number -2, which `Dataset.cardinality` returns if it would have to read the data.
    __version__ (str): The version of tfrio.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from tfrio import errors
from tfrio._base.arguments import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY
from tfrio._base.arrays import ArraySpec, RaggedArray, SparseArray
from tfrio._base.dtypes import (
    bool_,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    string,
    uint8,
    uint16,
    uint32,
    uint64,
)
from tfrio._graph.mark import jit
from tfrio._native import __version__
from tfrio._schema.decoders import AudioFeature, Each, ImageFeature, RawFeature, TensorFeature, parse_tensor
from tfrio._schema.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    InFeatureList,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)

if TYPE_CHECKING:
    from tfrio._graph.table.sounds import decode_audio
    from tfrio._plan.running import Skipped
    from tfrio._read.dataset import Dataset
    from tfrio._read.inference import infer_features
    from tfrio._read.iterator import Iterator
    from tfrio._read.record_dataset import TFRecordDataset
    from tfrio._read.record_source import RecordSource
    from tfrio._read.tfds_dataset import TFDSDataset
    from tfrio._schema.functions import (
        parse_example,
        parse_sequence_example,
        parse_single_example,
        parse_single_sequence_example,
    )
    from tfrio._schema.images import decode_image, encode_jpeg, image_shape, transform_image
    from tfrio._storage.file_set import build_index
    from tfrio._write.options import TFRecordOptions
    from tfrio._write.serialize import serialize_example, serialize_tensor
    from tfrio._write.sharded_writer import ShardedWriter, shard_name
    from tfrio._write.writer import TFRecordWriter

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "ArraySpec",
    "AudioFeature",
    "Dataset",
    "Each",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "ImageFeature",
    "InFeatureList",
    "Iterator",
    "RaggedArray",
    "RaggedFeature",
    "RawFeature",
    "RecordSource",
    "ShardedWriter",
    "Skipped",
    "SparseArray",
    "SparseFeature",
    "TFDSDataset",
    "TFRecordDataset",
    "TFRecordOptions",
    "TFRecordWriter",
    "TensorFeature",
    "VarLenFeature",
    "__version__",
    "bool_",
    "build_index",
    "complex64",
    "complex128",
    "decode_audio",
    "decode_image",
    "encode_jpeg",
    "errors",
    "float16",
    "float32",
    "float64",
    "image_shape",
    "infer_features",
    "int8",
    "int16",
    "int32",
    "int64",
    "jit",
    "parse_example",
    "parse_sequence_example",
    "parse_single_example",
    "parse_single_sequence_example",
    "parse_tensor",
    "serialize_example",
    "serialize_tensor",
    "shard_name",
    "string",
    "transform_image",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

# TensorFlow's name for it. It is left out of `__all__`, where it would hide the built-in.
bool = bool_

# The protobuf classes. They are left out of `__all__`, since importing protobuf is slow.
_MESSAGES = (
    "BytesList",
    "Example",
    "Feature",
    "FeatureList",
    "FeatureLists",
    "Features",
    "FloatList",
    "Int64List",
    "SequenceExample",
)

# The module of each name that is loaded on first use, so that a reader loads no writer, and a writer no planner.
_LAZY = {
    "Dataset": "_read.dataset",
    "Iterator": "_read.iterator",
    "RecordSource": "_read.record_source",
    "ShardedWriter": "_write.sharded_writer",
    "Skipped": "_plan.running",
    "TFDSDataset": "_read.tfds_dataset",
    "TFRecordDataset": "_read.record_dataset",
    "TFRecordOptions": "_write.options",
    "TFRecordWriter": "_write.writer",
    "build_index": "_storage.file_set",
    "decode_audio": "_graph.table.sounds",
    "infer_features": "_read.inference",
    "serialize_example": "_write.serialize",
    "serialize_tensor": "_write.serialize",
    "shard_name": "_write.sharded_writer",
    **dict.fromkeys(("decode_image", "encode_jpeg", "image_shape", "transform_image"), "_schema.images"),
    **dict.fromkeys(("parse_example", "parse_single_example"), "_schema.functions"),
    **dict.fromkeys(("parse_sequence_example", "parse_single_sequence_example"), "_schema.functions"),
    **dict.fromkeys(_MESSAGES, "_schema.protos"),
}


def __getattr__(name: str) -> Any:
    if name in ("ops", "ray", "torch"):
        return importlib.import_module(f"tfrio.{name}")
    if name not in _LAZY:
        raise AttributeError(f"module 'tfrio' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"tfrio.{_LAZY[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
