"""`tf.sparse`."""

from __future__ import annotations

import operator
from itertools import groupby
from typing import Any

import numpy as np

import tfrio
from tfrio.compat._basic_ops import creation, debugging, elementwise, indexing, reductions, segments, shaping
from tfrio.compat._core import arrays, dtypes, shapes, validation
from tfrio.compat._core.dtypes import Array, DType
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export, refuse
from tfrio.compat._core.tensor import SymbolicTensor, Tensor, checked, convert, integers, known_entries, scalar, static
from tfrio.compat._structures import specs
from tfrio.compat._structures.sparse_tensor import SparseTensor


def as_sparse(value: Any) -> SparseTensor:
    value = specs.as_value(value)
    if not isinstance(value, SparseTensor):
        raise TypeError(f"Input must be a SparseTensor, but is {type(value).__name__}")
    return value


@op()
def _sparse_to_dense(indices: Array, values: Array, shape: Array, default: Array, *, validate: bool) -> Any:
    sizes = arrays.numbers(shape)
    places = indexing.flat_places(indices.reshape(-1, len(sizes)), sizes)
    if values.ndim:
        reason = "there are {} indices, but the values have shape {}"
        places = arrays.require(places, arrays.are_equal(values.shape, places.shape), reason, places.size, values.shape)
    if validate:
        steps = np.diff(places)
        places = arrays.require(places, steps >= 0, "the indices are out of order: tf.sparse.reorder sorts them")
        places = arrays.require(places, steps != 0, "an index is repeated")
    return arrays.updated(arrays.broadcast(default, sizes), places, values)


TO_DENSE = _sparse_to_dense


@export("sparse.to_dense", v1="sparse_tensor_to_dense")
def to_dense(sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: Any = None) -> Tensor:
    x = as_sparse(sp_input)
    default = scalar(dtypes.zero(x.dtype) if default_value is None else default_value, x.dtype)
    return TO_DENSE([*x.components(), default], x.dtype, x.dims, validate=validate_indices)


@export(v1="sparse_to_dense")
def sparse_to_dense(
    sparse_indices: Any,
    output_shape: Any,
    sparse_values: Any,
    default_value: Any = 0,
    validate_indices: bool = True,
    name: Any = None,
) -> Tensor:
    indices, shape = integers(sparse_indices, "sparse_to_dense"), integers(output_shape, "sparse_to_dense")
    values = convert(sparse_values)
    inputs = [indices, values, shape, scalar(default_value, values.dtype)]
    return TO_DENSE(inputs, values.dtype, known_entries(shape), validate=validate_indices)


@export(v1="contrib.layers.dense_to_sparse")
def dense_to_sparse(
    tensor: Any, eos_token: Any = 0, outputs_collections: Any = None, scope: Any = None
) -> SparseTensor:
    x = convert(tensor)
    indices = indexing.where(~elementwise.equal(x, eos_token))
    return SparseTensor(indices, indexing.gather_nd(x, indices), shaping.shape(x, dtypes.int64))


@export("sparse.from_dense")
def from_dense(tensor: Any, name: Any = None) -> SparseTensor:
    return dense_to_sparse(tensor, dtypes.zero(convert(tensor).dtype))


@op()
def _row_major_order(indices: Array) -> Any:
    return np.lexsort(indices.T[::-1])


def _picking(x: SparseTensor, entries: Tensor) -> SparseTensor:
    return SparseTensor(indexing.gather(x.indices, entries), indexing.gather(x.values, entries), x.dense_shape)


@export("sparse.reorder", v1="sparse_reorder")
def reorder(sp_input: Any, name: Any = None) -> SparseTensor:
    x = as_sparse(sp_input)
    request = x.indices.node.attrs.get("request") if isinstance(x.indices, SymbolicTensor) else None
    if request and not any(isinstance(each, tfrio.SparseFeature) for each in request.features.values()):
        return x  # A list that has just been parsed is in order.
    return _picking(x, _row_major_order([x.indices], dtypes.int64, x.values.dims))


@export("sparse.retain", v1="sparse_retain")
def retain(sp_input: Any, to_retain: Any) -> SparseTensor:
    x = as_sparse(sp_input)
    return _picking(x, indexing.where(validation.validated(to_retain, validation.as_long, "to_retain", x.values))[:, 0])


@export("sparse.to_indicator", v1="sparse_to_indicator")
def to_indicator(sp_input: Any, vocab_size: Any, name: Any = None) -> Tensor:
    x = as_sparse(sp_input)
    indices = shaping.concat([x.indices[:, :-1], elementwise.cast(x.values, dtypes.int64)[:, None]], 1)
    shape = shaping.concat([x.dense_shape[:-1], [elementwise.cast(vocab_size, dtypes.int64)]], 0)
    return sparse_to_dense(indices, shape, True, False, validate_indices=False)


@op()
def _sparse_reshape(indices: Array, shape: Array, wanted: Array) -> Any:
    resolved = np.broadcast_to(False, shape.tolist()).reshape(wanted.tolist()).shape
    return [np.stack(np.unravel_index(indexing.flat_places(indices, shape.tolist()), resolved), 1), np.array(resolved)]


@export("sparse.reshape", v1="sparse_reshape")
def reshape(sp_input: Any, shape: Any, name: Any = None) -> SparseTensor:
    x, wanted = as_sparse(sp_input), integers(shape, "sparse.reshape")
    types = [(dtypes.int64, shapes.join(x.values.dims, wanted.dims)), (dtypes.int64, wanted.dims)]
    indices, resolved = _sparse_reshape.multiple([x.indices, x.dense_shape, wanted], types)
    result = SparseTensor(indices, x.values, resolved)
    if (entries := known_entries(wanted)) is not None:
        result.set_shape(shaping.reshaped(x.dims, entries))
    return result


@export("sparse.expand_dims")
def expand_dims(sp_input: Any, axis: Any = None, name: Any = None) -> SparseTensor:
    x = as_sparse(sp_input)
    at = shapes.check_axis(-1 if axis is None else static(axis), len(x.shape) + 1)
    indices = shaping.concat([x.indices[:, :at], x.indices[:, :1] * 0, x.indices[:, at:]], 1)
    return SparseTensor(indices, x.values, shaping.concat([x.dense_shape[:at], [1], x.dense_shape[at:]], 0))


@export("sparse.transpose", v1="sparse_transpose")
def transpose(sp_input: Any, perm: Any = None, name: Any = None) -> SparseTensor:
    x = as_sparse(sp_input)
    order = list(reversed(range(len(x.shape)))) if perm is None else perm
    return reorder(
        SparseTensor(indexing.gather(x.indices, order, axis=1), x.values, indexing.gather(x.dense_shape, order))
    )


@export("sparse.slice", v1="sparse_slice")
def slice_(sp_input: Any, start: Any, size: Any, name: Any = None) -> SparseTensor:
    x, start, size = as_sparse(sp_input), convert(start, dtypes.int64), convert(size, dtypes.int64)
    shapes.merge(shapes.merge(start.dims, size.dims), x.dense_shape.dims)
    kept = retain(x, reductions.reduce_all((x.indices >= start) & (x.indices < start + size), 1))
    return SparseTensor(kept.indices - start, kept.values, elementwise.clip_by_value(x.dense_shape - start, 0, size))


@export("sparse.reset_shape", v1="sparse_reset_shape")
def reset_shape(sp_input: Any, new_shape: Any = None) -> SparseTensor:
    x = as_sparse(sp_input)
    tight = elementwise.maximum(reductions.reduce_max(x.indices, 0), -1) + 1
    if new_shape is None:
        return SparseTensor(x.indices, x.values, tight)
    shape = elementwise.cast(new_shape, dtypes.int64)
    large_enough = validation.validated(shape, validation.at_least, "new_shape", x.dense_shape)
    result = SparseTensor(x.indices, x.values, large_enough)
    result.set_shape(known_entries(shape))
    return result


@export(
    "sparse.concat",
    v1="sparse_concat",
    v1_order="axis sp_inputs name expand_nonconcat_dim concat_dim expand_nonconcat_dims",
    concat_dim="axis",
    expand_nonconcat_dim="expand_nonconcat_dims",
)
def concat(axis: Any, sp_inputs: Any, expand_nonconcat_dims: bool = False, name: Any = None) -> SparseTensor:
    parts = [as_sparse(part) for part in sp_inputs]
    rank = len(parts[0].shape)
    along = creation.one_hot(shapes.check_axis(static(axis), rank), rank, dtype=dtypes.int64)
    sizes = shaping.stack([part.dense_shape for part in parts])
    ends = reductions.cumsum(sizes * along)
    indices = [part.indices + ends[number] - part.dense_shape * along for number, part in enumerate(parts)]
    shape = elementwise.maximum(reductions.reduce_max(sizes, 0), ends[-1])
    if not expand_nonconcat_dims:
        fits = elementwise.equal(sizes, shape) | elementwise.equal(along, 1)
        shape = debugging.require(fits, "The sparse tensors' shapes must match", shape)
    return reorder(SparseTensor(shaping.concat(indices, 0), shaping.concat([part.values for part in parts], 0), shape))


@export("sparse.fill_empty_rows", v1="sparse_fill_empty_rows")
def fill_empty_rows(sp_input: Any, default_value: Any, name: Any = None) -> tuple[SparseTensor, Tensor]:
    x = as_sparse(sp_input)
    empty = elementwise.equal(segments.bincount(x.indices[:, 0], minlength=x.dense_shape[0]), 0)
    added = shaping.pad(indexing.where(empty), [[0, 0], [0, len(x.shape) - 1]])
    values = creation.fill(shaping.shape(added)[:1], convert(default_value, x.dtype))
    filled = SparseTensor(shaping.concat([x.indices, added], 0), shaping.concat([x.values, values], 0), x.dense_shape)
    return reorder(filled), empty


@export(
    "sparse.reduce_sum",
    v1="sparse_reduce_sum",
    v1_order="sp_input axis keepdims reduction_axes keep_dims",
    reduction_axes="axis",
    keep_dims="keepdims",
)
def reduce_sum(
    sp_input: Any, axis: Any = None, keepdims: bool | None = None, output_is_sparse: bool = False, name: Any = None
) -> Any:
    refuse("sparse.reduce_sum", output_is_sparse=output_is_sparse)
    x = as_sparse(sp_input)
    return reductions.reduce_sum(indexing.scatter_nd(x.indices, x.values, x.dense_shape), axis, keepdims)


@export("sparse.map_values")
def map_values(op: Any, *args: Any, **kwargs: Any) -> SparseTensor:
    leader = next(argument for argument in args if isinstance(argument, SparseTensor))

    def values(x: Any) -> Any:
        if not isinstance(x, SparseTensor):
            return x
        if x.indices is leader.indices:
            return x.values
        return validation.validated(x.values, validation.alike, "the sparse indices", x.indices, leader.indices)

    return leader.with_values(op(*map(values, args), **{key: values(value) for key, value in kwargs.items()}))


@op()
def _combine_sets(*parts: Array, how: Any) -> Any:
    """Each operand is a sparse tensor, whose last axis holds sets."""
    if parts[2][:-1].tolist() != parts[5][:-1].tolist():
        raise ValueError(f"the shapes {parts[2]} and {parts[5]} differ before their last axis")
    a, b = ({*zip(map(tuple, at[:, :-1].tolist()), own.tolist(), strict=True)} for at, own in (parts[:2], parts[3:5]))
    entries = sorted(how(a, b))
    indices = [(*row, n) for row, group in groupby(entries, lambda entry: entry[0]) for n, _ in enumerate(group)]
    shape = np.append(parts[2][:-1], max((index[-1] + 1 for index in indices), default=0))
    return [np.reshape(indices, (-1, len(shape))), np.array([value for _, value in entries], object), shape]


def _sets(how: Any, *operands: Any) -> SparseTensor:
    def entries(x: Any) -> SparseTensor:
        if isinstance(x := specs.as_value(x), SparseTensor):
            return x
        indices = indexing.where(creation.ones_like(x, dtypes.bool_))
        return SparseTensor(indices, shaping.reshape(x, [-1]), shaping.shape(x, dtypes.int64))

    a, b = map(entries, operands)
    checked(convert(b.values, a.dtype), dtypes.INTEGER + dtypes.STRING, "tf.sets")
    spec = specs.SparseTensorSpec(shapes.unknown(a.shape.with_rank_at_least(2).rank), a.dtype)
    return SparseTensor(*_combine_sets.multiple([*a.components(), *b.components()], spec.component_types(), how=how))


export("sets.union")(lambda a, b, validate_indices=True: _sets(operator.or_, a, b))
export("sets.intersection")(lambda a, b, validate_indices=True: _sets(operator.and_, a, b))


@export("sets.difference")
def difference(a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    return _sets(operator.sub, *((a, b) if aminusb else (b, a)))


@op()
def _serialize_sparse(*parts: Array) -> Any:
    return np.array([tfrio.serialize_tensor(part) for part in parts], object)


SERIALIZE = _serialize_sparse


@export("io.serialize_sparse", v1="serialize_sparse", v1_order="sp_input name out_type")
def serialize_sparse(sp_input: Any, out_type: Any = dtypes.string, name: Any = None) -> Tensor:
    refuse("io.serialize_sparse", out_type=None if out_type == dtypes.string else out_type)
    return SERIALIZE(as_sparse(sp_input).components(), dtypes.string, (3,))


@op()
def _serialize_many_sparse(indices: Array, values: Array, shape: Array, row_shapes: Array) -> Any:
    rows = (
        (indices[:, 0] == row, own) for row, own in enumerate(np.broadcast_to(row_shapes, (shape[0], len(shape) - 1)))
    )
    return np.array([SERIALIZE.kernel(indices[row, 1:], values[row], own) for row, own in rows], object).reshape(-1, 3)


def serialize_rows(x: SparseTensor, row_shapes: Tensor) -> Tensor:
    return _serialize_many_sparse([*x.components(), row_shapes], dtypes.string, (x.shape[0], 3))


@export("io.serialize_many_sparse", v1="serialize_many_sparse", v1_order="sp_input name out_type")
def serialize_many_sparse(sp_input: Any, out_type: Any = dtypes.string, name: Any = None) -> Tensor:
    refuse("io.serialize_many_sparse", out_type=None if out_type == dtypes.string else out_type)
    x = as_sparse(sp_input)
    return serialize_rows(x, x.dense_shape[1:])


@op()
def _deserialize_many_sparse(serialized: Array, *, dtype: DType) -> Any:
    if serialized.ndim != 2 or not len(serialized):
        raise ValueError(f"expected one or more rows of 3 strings, but got shape {serialized.shape}")
    types = (tfrio.int64, dtype.numpy, tfrio.int64)
    indices, values, sizes = (
        [tfrio.parse_tensor(d, t) for d in column] for column, t in zip(serialized.T, types, strict=True)
    )
    rows = np.repeat(np.arange(len(serialized)), [len(part) for part in values])
    return [
        np.column_stack([rows, np.concatenate(indices)]),
        np.concatenate(values),
        np.append(len(sizes), np.max(sizes, 0)),
    ]


@export("io.deserialize_many_sparse", v1="deserialize_many_sparse")
def deserialize_many_sparse(serialized_sparse: Any, dtype: Any, rank: int | None = None, name: Any = None) -> Any:
    if isinstance(serialized_sparse, SymbolicTensor) and serialized_sparse.node.op is _serialize_many_sparse:
        original = SparseTensor(*serialized_sparse.node.inputs[:3])  # The usual way through a TF1 queue.
        if original.dtype == dtype:
            return original
    spec = specs.SparseTensorSpec(shapes.unknown(rank), dtype)
    parts = _deserialize_many_sparse.multiple([convert(serialized_sparse)], spec.component_types(), dtype=spec.dtype)
    return spec.from_components(parts)
