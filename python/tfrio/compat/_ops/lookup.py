"""`tf.lookup`: fixed tables, most often from labels or words to numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio import ops
from tfrio._base.arguments import integer
from tfrio._base.arrays import ArraySpec
from tfrio._graph.graph import Graph
from tfrio._graph.tracing import Tracer, inputs_for
from tfrio.compat._basic_ops import creation, dependencies, elementwise
from tfrio.compat._core import arrays, dtypes
from tfrio.compat._core.dtypes import Array, DType
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import Described, export
from tfrio.compat._core.tensor import Tensor, convert
from tfrio.compat._ops import strings
from tfrio.compat._structures.ragged_tensor import RaggedTensor
from tfrio.compat._structures.sparse_tensor import SparseTensor
from tfrio.compat._support import gfile
from tfrio.errors import FailedPreconditionError, InvalidArgumentError


@export("lookup.KeyValueTensorInitializer")
class KeyValueTensorInitializer:
    def __init__(
        self, keys: Any, values: Any, key_dtype: Any = None, value_dtype: Any = None, name: Any = None
    ) -> None:
        keys = convert(keys, creation.optional_dtype(key_dtype))
        values = convert(values, creation.optional_dtype(value_dtype))
        self.key_dtype, self.value_dtype = keys.dtype, values.dtype
        self.entries: dict[Any, Any] = {}
        for key, value in zip(keys.numpy().tolist(), values.numpy().tolist(), strict=True):
            if self.entries.setdefault(key, value) != value:
                raise FailedPreconditionError(f"The table has different values for the key {key!r}")


@export("lookup.TextFileIndex")
class TextFileIndex:
    WHOLE_LINE, LINE_NUMBER = -2, -1


def _vocabulary(filename: Any, size: int | None) -> list[bytes]:
    """An id is a line's number, so only a newline ends a line, and one that is blank or missing is an error."""
    with gfile.GFile(filename, "rb") as file:
        lines = [line.removesuffix(b"\r") for line in file.read().split(b"\n")]
    lines = (lines if lines[-1] else lines[:-1])[:size]
    if b"" in lines:
        raise InvalidArgumentError(f"Line {lines.index(b'') + 1} of the vocabulary file is empty")
    if len(lines) < (size or 1):
        raise InvalidArgumentError(f"The vocabulary file has {len(lines)} lines, and needs {size or 'one at least'}")
    return lines


@export("lookup.TextFileInitializer")
class TextFileInitializer(KeyValueTensorInitializer):
    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: Any = None,
        value_index_offset: int = 0,
    ) -> None:
        if len(delimiter) != 1:
            raise InvalidArgumentError(f"delimiter must be one character, not {delimiter!r}")
        lines = _vocabulary(filename, None if vocab_size is None else integer("vocab_size", vocab_size, 1))

        def column(index: int, dtype: DType) -> Any:
            if index == TextFileIndex.LINE_NUMBER:
                return np.arange(len(lines)) + value_index_offset
            texts = (
                lines
                if index == TextFileIndex.WHOLE_LINE
                else [line.split(delimiter.encode())[index] for line in lines]
            )
            return texts if dtype == dtypes.string else strings.to_number(texts, dtype)

        super().__init__(column(key_index, key_dtype), column(value_index, value_dtype), key_dtype, value_dtype)


class _Entries:
    """A table as arrays. The last of the values is the default."""

    def __init__(self, keys: Array, values: Array) -> None:
        self._keys, self._values = keys, values
        self._graph: Graph | None = None

    def find(self, keys: Any) -> Any:
        if arrays.is_traced(keys):
            return ops.take(self._values, ops.lookup(keys, self._keys))
        if self._graph is None:  # The core keeps its index of the keys with the graph.
            self._graph = Tracer(inputs_for(ArraySpec((None,), keys.dtype))).ours(self.find, "lookup")
        return self._graph(keys.ravel()).reshape(keys.shape)


@op()
def _look_up(keys: Array, *, entries: _Entries) -> Any:
    return entries.find(keys)


@export("lookup.StaticHashTable")
class StaticHashTable(Described):
    def __init__(self, initializer: KeyValueTensorInitializer, default_value: Any, name: Any = None) -> None:
        self.key_dtype, self.value_dtype = initializer.key_dtype, initializer.value_dtype
        self.default_value = convert(default_value, self.value_dtype)
        keys, values = list(initializer.entries), [*initializer.entries.values(), self.default_value.numpy()]
        self._count = len(keys)
        self._entries = _Entries(np.array(keys, self.key_dtype.numpy), np.array(values, self.value_dtype.numpy))
        self.initializer = dependencies.no_op()

    def size(self, name: Any = None) -> Tensor:
        return convert(self._count, dtypes.int64)

    def lookup(self, keys: Any, name: Any = None) -> Any:
        if isinstance(keys, SparseTensor | RaggedTensor):
            return keys.with_values(self.lookup(keys.values))
        return self._find(convert(keys, self.key_dtype))

    __getitem__ = lookup

    def _find(self, keys: Tensor) -> Any:
        return _look_up([keys], self.value_dtype, keys.dims, entries=self._entries)


@export("lookup.StaticVocabularyTable")
class StaticVocabularyTable(StaticHashTable):
    """Keys that are not in the vocabulary are hashed into buckets that follow it."""

    def __init__(self, initializer: Any, num_oov_buckets: int, lookup_key_dtype: Any = None, name: Any = None) -> None:
        if num_oov_buckets <= 0:
            raise ValueError("num_oov_buckets must be > 0.")
        super().__init__(initializer, -1)
        self._buckets = num_oov_buckets
        if lookup_key_dtype is not None:
            if dtypes.as_dtype(lookup_key_dtype).is_integer != self.key_dtype.is_integer:
                raise TypeError(f"lookup_key_dtype is {lookup_key_dtype!r}, but the keys are {self.key_dtype!r}")
            self.key_dtype = dtypes.as_dtype(lookup_key_dtype)

    def size(self, name: Any = None) -> Any:
        return super().size() + self._buckets

    def _find(self, keys: Tensor) -> Any:
        found = super()._find(keys)
        buckets = strings.HASH_BUCKET([keys], dtypes.int64, keys.dims, buckets=self._buckets) + self._count
        return elementwise.select(elementwise.equal(found, -1), buckets, found)
