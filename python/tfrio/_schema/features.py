"""Feature specs with TensorFlow's names and arguments. They are checked when they are used to parse."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tfrio._base.arguments import flag
from tfrio._base.arrays import as_shape
from tfrio._base.dtypes import as_dtype, dtype_name, int32
from tfrio._base.frozen import Settings
from tfrio.errors import InvalidArgumentError


def source_code(value: Any) -> str:
    """Python that gives `value` where `tfrio` is imported."""
    if isinstance(value, np.dtype):
        return f"tfrio.{dtype_name(value)}" if dtype_name(value) != "bfloat16" else "'bfloat16'"
    if isinstance(value, np.ndarray | np.generic):
        return source_code(value.tolist())
    if isinstance(value, list):
        return f"[{', '.join(map(source_code, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)


class Spec(Settings):
    """Prints as Python, and equals what prints the same."""

    #: How many arguments `repr` shows by position.
    _required: ClassVar[int] = 1

    @property
    def _fields(self) -> tuple[str, ...]:
        return tuple(vars(self))

    def __repr__(self) -> str:
        positional, keywords = list(vars(self).values())[: self._required], list(vars(self).items())[self._required :]
        defaults = vars(type(self)(*positional))
        shown = [source_code(value) for value in positional]
        shown += [f"{k}={source_code(v)}" for k, v in keywords if source_code(v) != source_code(defaults[k])]
        return f"tfrio.{type(self).__name__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash(repr(self))


class FixedLenFeature(Spec):
    """A feature with the same number of values in every record, which gives an array of `shape`.

    Args:
        shape: The shape of one record's values. `[]` is a single value.
        dtype: The stored type, which is `int64`, `float32` or `string`.
        default_value: What stands in for a missing key, which is otherwise an error. It is reshaped to `shape`, but
            never broadcast.
    """

    _required = 2

    def __init__(self, shape: Any, dtype: Any, default_value: Any = None) -> None:
        self.shape = as_shape(shape)
        self.dtype = as_dtype(dtype)
        self.default_value = default_value


class VarLenFeature(Spec):
    """A feature with any number of values, which gives a `SparseArray`, or a dense array under `padded_batch`.

    A missing key has no values.

    Args:
        dtype: The stored type, which is `int64`, `float32` or `string`.
    """

    def __init__(self, dtype: Any) -> None:
        self.dtype = as_dtype(dtype)


class FixedLenSequenceFeature(Spec):
    """A feature with any number of items of one shape, which gives an array of `[steps, *shape]`.

    A batch is padded to its longest record.

    Args:
        shape: The shape of one item.
        dtype: The stored type, which is `int64`, `float32` or `string`.
        allow_missing: Whether a missing key counts as no items. It must be `True` outside `sequence_features`.
        default_value: The single value that `batch` pads with, which is zero or `b""` by default. A feature list takes
            none; give `padded_batch` its `padding_values` instead.
    """

    _required = 2

    def __init__(self, shape: Any, dtype: Any, allow_missing: bool = False, default_value: Any = None) -> None:
        self.shape = as_shape(shape)
        self.dtype = as_dtype(dtype)
        self.allow_missing = flag("allow_missing", allow_missing)
        self.default_value = default_value


class SparseFeature(Spec):
    """A `SparseArray` that is stored as a list of values, and a list of indices for each axis.

    Args:
        index_key: The key of the int64 indices, or a list with a key for each axis.
        value_key: The key of the values.
        dtype: The stored type of the values, which is `int64`, `float32` or `string`.
        size: The size of the axis, or a list with the size of each.
        already_sorted: Whether the indices are stored in order, so that they need no sorting.
    """

    _required = 4

    def __init__(self, index_key: Any, value_key: Any, dtype: Any, size: Any, already_sorted: bool = False) -> None:
        self.index_key = index_key
        self.value_key = value_key
        self.dtype = as_dtype(dtype)
        self.size = size
        self.already_sorted = flag("already_sorted", already_sorted)


class _Partition(Spec):
    def __init__(self, key: str | bytes) -> None:
        self.key = key

    def __repr__(self) -> str:
        return f"tfrio.RaggedFeature.{type(self).__name__}({self.key!r})"


class RaggedFeature(Spec):
    """A feature with any number of values, which may be divided into rows.

    One record gives a flat array, or a `RaggedArray` with one more axis for each partition. `batch` gives a
    `RaggedArray`.

    Args:
        dtype: The stored type, which is `int64`, `float32` or `string`.
        value_key: The key of the stored feature, if it is not this spec's key in the dict.
        partitions: How the values are divided, outermost first, such as `[RaggedFeature.RowLengths("lengths")]`.
        row_splits_dtype: The dtype of the row splits, which is int32 or int64.
        validate: It has no effect, since partitions are always checked.
    """

    class RowLengths(_Partition):
        """The feature `key` holds the length of each row."""

    class RowSplits(_Partition):
        """The feature `key` holds where each row starts, and then where the last ends."""

    class RowStarts(_Partition):
        """The feature `key` holds where each row starts."""

    class RowLimits(_Partition):
        """The feature `key` holds where each row ends."""

    class ValueRowIds(_Partition):
        """The feature `key` holds the row of each value."""

    class UniformRowLength(NamedTuple):
        """Every row has `length` values."""

        length: int

        def __repr__(self) -> str:
            return f"tfrio.RaggedFeature.UniformRowLength({self.length!r})"

    def __init__(
        self,
        dtype: Any,
        value_key: str | bytes | None = None,
        partitions: Sequence[Any] = (),
        row_splits_dtype: Any = int32,
        validate: bool = False,
    ) -> None:
        self.dtype = as_dtype(dtype)
        self.value_key = value_key
        self.partitions = tuple(map(_partition, partitions))
        self.row_splits_dtype = as_dtype(row_splits_dtype)
        self.validate = flag("validate", validate)


def _partition(partition: Any) -> Any:
    """Ours, for one of ours or of TensorFlow's."""
    kind = getattr(RaggedFeature, type(partition).__name__, None)
    if not isinstance(kind, type):
        raise TypeError(f"{partition!r} is not a partition, such as RaggedFeature.RowLengths(key)")
    return kind(partition.length if kind is RaggedFeature.UniformRowLength else partition.key)


class InFeatureList(Spec):
    """Marks an entry of `features` as a feature list, so that one dict can describe a SequenceExample.

    Args:
        feature: The spec, as it would stand in `sequence_features`.
        key: The key of the stored list, if it is not this spec's key in the dict.
    """

    def __init__(self, feature: Any, key: str | bytes | None = None) -> None:
        if key is not None and getattr(feature, "value_key", None) not in (None, key):
            raise InvalidArgumentError(f"key={key!r} and value_key={feature.value_key!r} name two lists; give one")
        self.feature = feature
        self.key = key


def own_spec(feature: Any) -> Any:
    """Ours, for one of ours or for a like-named spec of TensorFlow's."""
    if isinstance(feature, Spec):
        return feature
    for kind in (FixedLenFeature, VarLenFeature, FixedLenSequenceFeature, SparseFeature, RaggedFeature):
        if type(feature).__name__ == kind.__name__ and isinstance(feature, tuple):
            return kind(*feature)
    raise ValueError(f"{feature!r} is not a feature spec, such as FixedLenFeature([], tfrio.int64)")
