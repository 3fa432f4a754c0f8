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
    """Exactly `shape` values. `default_value` stands in for a missing key, and is reshaped but never broadcast."""

    _required = 2

    def __init__(self, shape: Any, dtype: Any, default_value: Any = None) -> None:
        self.shape = as_shape(shape)
        self.dtype = as_dtype(dtype)
        self.default_value = default_value


class VarLenFeature(Spec):
    """Any number of values: a `SparseArray`, or a dense array under `padded_batch`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = as_dtype(dtype)


class FixedLenSequenceFeature(Spec):
    """Any number of items of `shape`, padded to the longest of the batch with `default_value`."""

    _required = 2

    def __init__(self, shape: Any, dtype: Any, allow_missing: bool = False, default_value: Any = None) -> None:
        self.shape = as_shape(shape)
        self.dtype = as_dtype(dtype)
        self.allow_missing = flag("allow_missing", allow_missing)
        self.default_value = default_value


class SparseFeature(Spec):
    """A `SparseArray` of shape `size`, stored as one list of values and one list of indices for each axis."""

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
    """A `RaggedArray`, with one more axis for each of `partitions`, outermost first.

    Partitions are always checked, whatever `validate` says.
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
        """Every row has this length."""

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
    """Marks an entry of `features` as one of `sequence_features`, so that one dict can describe a SequenceExample."""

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
