"""Messages as bytes, without a writer."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrio import _native
from tfrio._base.arrays import as_array
from tfrio._base.dtypes import Array, as_dtype, dtype_name, float32, string
from tfrio._base.missing import unmasked
from tfrio._base.numbers import converted
from tfrio.errors import InvalidArgumentError


def serialize_example(features: Mapping[str, Any] | None, sequence_features: Mapping[str, Any] | None = None) -> bytes:
    """Returns the bytes of the record that `TFRecordWriter.write_example` would write.

    Args:
        features: For each key, a number, a string, or a list or array of them.
        sequence_features: For each key, a list or array with a row for each step. It makes a `SequenceExample`.
    """
    return _native.serialize_example(features, sequence_features)


def serialize_tensor(array: Any) -> bytes:
    """Returns the bytes of an array with its dtype and shape, as `tf.io.serialize_tensor` writes them.

    `TensorFeature` and `parse_tensor` read them back.

    Args:
        array: An array, or Python's own values. Those take the dtypes that TensorFlow gives them, which are float32,
            and int32 where they fit.
    """
    array = unmasked(array) if hasattr(array, "__array__") else _from_python(array)
    if array.dtype.kind in "OSUT":
        return _native.serialize_tensor("string", array.shape, array.ravel().tolist())
    dtype = as_dtype(array.dtype if array.dtype.isnative else array.dtype.newbyteorder("="))
    return _native.serialize_tensor(dtype_name(dtype), array.shape, [array.astype(dtype, copy=False).tobytes()])


def _from_python(value: Any) -> Array:
    first = value
    while isinstance(first, list | tuple | deque) and first:
        first = first[0]
    if isinstance(first, bytes | str):
        return unmasked(value, string)  # numpy's own strings drop trailing zero bytes
    array = as_array(value)
    if array.dtype == string and any(isinstance(item, bytes) for item in array.flat):
        raise InvalidArgumentError("a tensor holds strings or numbers, but this one has both")
    if hasattr(first, "__array__"):
        return array
    if array.dtype == np.float64:
        return converted(array, float32)
    if array.dtype == np.int64 and np.array_equal(narrow := array.astype(np.int32), array):
        return narrow
    return array
