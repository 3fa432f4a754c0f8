"""TFRecord files without TensorFlow."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from tfrio import errors
from tfrio._arguments import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY
from tfrio._arrays import ArraySpec, RaggedArray, SparseArray
from tfrio._dataset import Dataset
from tfrio._dtypes import (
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
from tfrio._files.source import build_index
from tfrio._iterator import Iterator, Skipped
from tfrio._native import __version__
from tfrio._parse.decoders import (
    ImageFeature,
    RawFeature,
    TensorFeature,
    decode_image,
    encode_jpeg,
    image_shape,
    parse_tensor,
    transform_image,
)
from tfrio._parse.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    InFeatureList,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)
from tfrio._parse.functions import (
    parse_example,
    parse_sequence_example,
    parse_single_example,
    parse_single_sequence_example,
)
from tfrio._record_dataset import TFRecordDataset

if TYPE_CHECKING:
    from tfrio._inference import infer_features
    from tfrio._options import TFRecordOptions
    from tfrio._record_source import RecordSource
    from tfrio._serialize import serialize_example, serialize_tensor
    from tfrio._sharded_writer import ShardedWriter, shard_name
    from tfrio._writer import TFRecordWriter

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "ArraySpec",
    "Dataset",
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

# The module of each name that is loaded on first use, so that reading starts sooner.
_LAZY = {
    "RecordSource": "_record_source",
    "ShardedWriter": "_sharded_writer",
    "TFRecordOptions": "_options",
    "TFRecordWriter": "_writer",
    "infer_features": "_inference",
    "serialize_example": "_serialize",
    "serialize_tensor": "_serialize",
    "shard_name": "_sharded_writer",
    **dict.fromkeys(_MESSAGES, "_protos"),
}


def __getattr__(name: str) -> Any:
    if name in ("ray", "torch"):
        return importlib.import_module(f"tfrio.{name}")
    if name not in _LAZY:
        raise AttributeError(f"module 'tfrio' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"tfrio.{_LAZY[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
