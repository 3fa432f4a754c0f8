"""TFRecord files without TensorFlow."""

from __future__ import annotations

from typing import Any

from tfrio import errors
from tfrio._native import __version__
from tfrio._options import TFRecordOptions
from tfrio._serialize import serialize_example, serialize_tensor
from tfrio._sharded_writer import ShardedWriter, shard_name
from tfrio._writer import TFRecordWriter

__all__ = [
    "ShardedWriter",
    "TFRecordOptions",
    "TFRecordWriter",
    "__version__",
    "errors",
    "serialize_example",
    "serialize_tensor",
    "shard_name",
]

# Loaded on first use, since importing protobuf is slow.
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


def __getattr__(name: str) -> Any:
    if name not in _MESSAGES:
        raise AttributeError(f"module 'tfrio' has no attribute {name!r}")
    from tfrio import _protos

    globals()[name] = getattr(_protos, name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_MESSAGES})
