"""Datasets for TensorFlow and Keras."""

from __future__ import annotations

from collections.abc import Iterator as Elements
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrio._base import nest
from tfrio._base.arguments import INFINITE_CARDINALITY
from tfrio._base.arrays import ArraySpec, RaggedArray, SparseArray, as_array
from tfrio._base.dtypes import as_dtype, dtype_name
from tfrio._base.extras import needs_extra
from tfrio._base.numbers import converted
from tfrio._plan.steps.base import size_of
from tfrio._read.dataset import Dataset
from tfrio._read.sizes import count_unasked
from tfrio.errors import InvalidArgumentError

with needs_extra("tensorflow", "to_tensorflow"):
    import tensorflow as tf


def to_tensorflow(dataset: Dataset, *, label: Any = None, output_signature: Any = None) -> tf.data.Dataset:
    """A `tf.data.Dataset` that runs `dataset` in this process, and knows its length if `len()` does.

    Args:
        dataset: Each pass is its next epoch.
        label: A key to take out of each dict, which gives the `(features, label)` that Keras's `fit` takes.
        output_signature: The elements' `tf.TypeSpec`s, for sizes that a `map` has left unknown.
    """

    def arrange(element: Any) -> Any:
        if label is None:
            return element
        if not isinstance(element, Mapping) or label not in element:
            raise InvalidArgumentError(f"the elements have no key {label!r} to take a label from")
        return {key: value for key, value in element.items() if key != label}, element[label]

    signature = output_signature
    if signature is None:
        signature = nest.map_leaves(_type_spec, arrange(dataset.element_spec))
    size = dataset.cardinality()
    size = size if size >= 0 else size_of(dataset._step, count_unasked)

    def elements() -> Elements[Any]:
        with iter(dataset) as iterator:
            for element in iterator:
                yield _converted(arrange(element), signature)

    result = tf.data.Dataset.from_generator(elements, output_signature=signature)
    if size >= 0 or size == INFINITE_CARDINALITY:
        result = result.apply(tf.data.experimental.assert_cardinality(size))
    return result


def _type_spec(spec: ArraySpec) -> tf.TypeSpec:
    dtype = tf.as_dtype(dtype_name(spec.dtype))
    if spec.kind == "ragged":
        varying = [axis for axis, size in enumerate(spec.shape or ()) if size is None]
        return tf.RaggedTensorSpec(spec.shape, dtype, ragged_rank=max([1, *varying]))
    return (tf.SparseTensorSpec if spec.kind == "sparse" else tf.TensorSpec)(spec.shape, dtype)


def _converted(value: Any, spec: Any) -> Any:
    if isinstance(value, Mapping) or nest.is_tuple(value):
        nest.check_alike(spec, [value])
        if isinstance(value, Mapping):
            return {key: _converted(value[key], part) for key, part in spec.items()}
        return nest.tuple_like(spec, list(map(_converted, value, spec)))
    if isinstance(value, SparseArray):
        return tf.SparseTensor(value.indices, tf.constant(_fitted(value.values, spec), spec.dtype), value.dense_shape)
    if isinstance(spec, tf.RaggedTensorSpec):
        return _ragged(value, spec.ragged_rank, spec)
    return _fitted(value, spec) if isinstance(spec, tf.TensorSpec) else value


def _fitted(value: Any, spec: Any) -> Any:
    """TensorFlow would wrap or cut a number whose type is not the signature's."""
    return converted(as_array(value), as_dtype(spec.dtype))


def _ragged(value: Any, rank: int, spec: tf.RaggedTensorSpec) -> Any:
    """A spec cannot tell a ragged axis from a dense one of unknown size, so each of those becomes ragged."""
    if not rank:
        return tf.constant(_fitted(value, spec), spec.dtype)
    if not isinstance(value, RaggedArray):
        rows, width, *rest = value.shape
        value = RaggedArray(value.reshape(rows * width, *rest), np.arange(rows + 1) * width)
    splits = value.row_splits.astype(spec.row_splits_dtype.as_numpy_dtype, copy=False)
    return tf.RaggedTensor.from_row_splits(_ragged(value.values, rank - 1, spec), splits, validate=False)
