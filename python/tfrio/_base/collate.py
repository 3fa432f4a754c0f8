"""Batching and unbatching, for elements that have been through Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tfrio import _native
from tfrio._base import nest
from tfrio._base.arrays import ArraySpec, RaggedArray, SparseArray, as_array, filled, is_fixed
from tfrio._base.batching import Batching, report_name
from tfrio._base.dtypes import Array, string
from tfrio._base.numbers import of_one_dtype
from tfrio.errors import InvalidArgumentError, OpError

Shape = Sequence[int | None]


def collate(
    items: Sequence[Any], how: Batching, spec: Any = None, bound: int | None = None, batch_leaf: Any = None
) -> Any:
    """One batch of `items`. `spec` tells what is known of their shapes; `bound` is the size for axes that may vary.

    `batch_leaf` takes the place of `_leaf`, which batches each array.
    """
    if how.values is not None:
        how.check_value_serves(ArraySpec.like(leaf).dtype for item in items for leaf in nest.leaves(item))
    batch, lengths = _collate(items, how, how, spec, bound, None, batch_leaf or _leaf)
    if how.with_lengths and lengths is not None:
        raise InvalidArgumentError("with_lengths needs elements that are dicts, to name the lengths")
    return batch


def _collate(
    items: Sequence[Any],
    how: Batching,
    parent: Batching,
    spec: Any,
    bound: int | None,
    key: Any,
    batch_leaf: Callable[..., tuple[Any, Any]],
) -> tuple[Any, Array | None]:
    """The batch, and for a padded leaf its rows' lengths or shapes."""
    first = items[0]
    if not isinstance(first, Mapping | tuple):
        try:
            return batch_leaf(items, how, parent, key, spec, bound)
        except OpError as error:
            if not isinstance(key, str):
                raise
            raise type(error)(f"feature {key!r}: {error}", feature=key) from None
    nest.check_alike(first, items)
    how.check_parts(first)
    parts = {
        key: _collate([item[key] for item in items], how.part(key), how, spec and spec[key], bound, key, batch_leaf)
        for key in nest.keys(first)
    }
    if not isinstance(first, Mapping):
        # Lengths that no dict takes go up, to be refused.
        unnamed = (lengths for _, lengths in parts.values() if lengths is not None)
        named = any(isinstance(part, Mapping) for part in first)
        return nest.tuple_like(first, [part for part, _ in parts.values()]), None if named else next(unnamed, None)
    batch = {}
    for key, (part, lengths) in parts.items():
        batch[key] = part
        if how.with_lengths and lengths is not None and not isinstance(part, tuple):
            batch[report_name(key, "length" if lengths.ndim == 1 else "shape", first)] = lengths
    return batch, None


def _leaf(
    items: Sequence[Any], how: Batching, parent: Batching, _: Any, spec: ArraySpec | None, bound: int | None
) -> tuple[Any, Array | None]:
    first = items[0]
    if spec is None and how.parsed and len(how.parsed.shape or ()) == len(np.shape(first)):
        spec = how.parsed
    if how.shapes is None and all(isinstance(item, bytes) for item in items):
        strings = np.empty(len(items), string)
        strings[:] = items
        return strings, None
    if how.mode != "pad" and isinstance(first, SparseArray):
        return _stack_sparse(_with_one_dtype(items)), None
    if how.mode != "pad" and isinstance(first, RaggedArray):
        return _ragged(_with_one_dtype(items), first.row_splits.dtype), None
    if isinstance(first, SparseArray | RaggedArray):
        items = _with_one_dtype(items)
        how = how.for_leaf(parent, items[0].dtype)
        dense = [item.to_dense(how.value(item.dtype)) for item in items]
        padded, shapes = _pad(dense, how, spec.shape if spec else _free_axes(first), bound)
        return padded, shapes[:, 0].copy()
    arrays = of_one_dtype([as_array(item) for item in items])
    rank, known = arrays[0].ndim, spec.shape if spec else None
    if how.mode == "ragged" and rank and not is_fixed(spec):
        return _ragged(arrays, how.row_splits_dtype, known), None
    if how.pads(spec) and (rank or how.sizes(0)):
        padded, shapes = _pad(arrays, how.for_leaf(parent, arrays[0].dtype), known, bound)
        report = how.report or ("length" if rank == 1 else "shape")
        return padded, shapes[:, 0].copy() if report == "length" else shapes
    for array in arrays:
        if array.shape != arrays[0].shape:
            advice = "use padded_batch or ragged_batch"
            raise InvalidArgumentError(f"cannot batch shapes {arrays[0].shape} and {array.shape}; {advice}")
    return np.stack(arrays), None


def _with_one_dtype(items: Sequence[Any]) -> Sequence[Any]:
    """Sparse or ragged arrays whose values are of one type."""
    if len({item.dtype for item in items}) == 1:
        return items
    if isinstance(items[0], RaggedArray):
        flats = of_one_dtype([item.flat_values for item in items])
        return [item.with_flat_values(flat) for item, flat in zip(items, flats, strict=True)]
    flats = of_one_dtype([item.values for item in items])
    return [SparseArray(item.indices, flat, item.dense_shape) for item, flat in zip(items, flats, strict=True)]


def _free_axes(leaf: SparseArray | RaggedArray) -> Shape:
    """The shape of a leaf, with `None` for each size that may differ in the next."""
    return (None,) * len(leaf.shape) if isinstance(leaf, SparseArray) else (None, *leaf.shape[1:])


def _guess_shape(rank: int) -> Shape:
    """Where nothing is known, a list's first axis is taken to vary, and an image's first two."""
    free = 1 if rank < 3 else 2
    return (None,) * free + (1,) * (rank - free)


def _pad(arrays: Sequence[Array], how: Batching, known: Shape | None, bound: int | None) -> tuple[Array, Array]:
    """The padded batch, and the shape of each row without its padding."""
    rank = arrays[0].ndim
    if any(array.ndim != rank for array in arrays):
        raise InvalidArgumentError(f"cannot pad arrays of the ranks {sorted({array.ndim for array in arrays})}")
    filler = filled((), arrays[0].dtype, how.value(arrays[0].dtype))
    return _native.pad_rows(arrays, filler, *padded_sizes(how, rank, known, bound), how.truncate, how.max_bytes)


def padded_sizes(
    how: Batching, rank: int, known: Shape | None, bound: int | None
) -> tuple[list[int | None], list[int]]:
    """For each axis, its size or `None` for the longest, and what that is rounded up to a multiple of."""
    sizes = how.sizes(rank)
    # `None` marks the axes that are rounded up to a multiple, and those that are padded to `bound`.
    rounded = how.roundable or known or sizes or _guess_shape(rank)
    bounded = (how.roundable or known) if known else sizes or (None,) + (1,) * (rank - 1)
    given = enumerate(sizes or [None] * rank)
    return [bound if size is None and bounded[axis] is None else size for axis, size in given], how.rounding(rounded)


def _stack_sparse(items: Sequence[SparseArray]) -> SparseArray:
    indices, values = (np.concatenate([getattr(item, part) for item in items]) for part in ("indices", "values"))
    counts, shapes = np.array([len(item.values) for item in items]), np.array([item.dense_shape for item in items])
    indices, shape = sparse_batch(np.arange(len(items)), counts, indices, shapes)
    return SparseArray(indices, values, shape)


def sparse_batch(rows: Any, counts: Any, indices: Any, shapes: Any) -> tuple[Any, Any]:
    """The indices and shape of a batch, given its rows' numbers and their indices end to end. They may be traced."""
    return np.concatenate([np.repeat(rows, counts)[:, None], indices], 1), np.append(counts.size, shapes.max(0))


def row_splits(lengths: Any) -> Any:
    """Where rows of these lengths start when they lie end to end, and where the last ends. They may be traced."""
    return np.append(0, np.cumsum(lengths))


def _ragged(rows: Sequence[Any], dtype: Any, known: Shape | None = None) -> RaggedArray:
    """`rows` as the rows of one array. Axes are ragged down to the last whose size is not `known`."""
    splits = row_splits([*map(len, rows)]).astype(dtype)
    return RaggedArray(_join(rows, dtype, known), splits)


def _join(parts: Sequence[Any], dtype: Any, known: Shape | None) -> Any:
    """`parts` end to end."""
    if isinstance(parts[0], RaggedArray):
        splits = row_splits(np.concatenate([part.row_lengths() for part in parts])).astype(dtype)
        return RaggedArray(_join([part.values for part in parts], dtype, ()), splits)
    if None in (known or ())[1:] or len({part.shape[1:] for part in parts}) > 1:
        rows = [part.reshape(part.shape[0] * part.shape[1], *part.shape[2:]) for part in parts]
        lengths = np.repeat([part.shape[1] for part in parts], [*map(len, parts)])
        return RaggedArray(_join(rows, dtype, known and known[1:]), row_splits(lengths).astype(dtype))
    return np.concatenate(parts)


def as_arrays(structure: Any) -> Any:
    """`structure` with every leaf an array of some kind, and the sparse ones in the order of their rows."""

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, SparseArray):
            return _in_row_order(leaf) if leaf.indices.size else leaf
        return leaf if isinstance(leaf, RaggedArray) else as_array(leaf)

    return nest.map_leaves(convert, structure)


def _in_row_order(sparse: SparseArray) -> SparseArray:
    rows = sparse.indices[:, 0]
    if (outside := (rows < 0) | (rows >= len(sparse))).any():
        raise InvalidArgumentError(f"index {sparse.indices[outside][0].tolist()} lies outside shape {sparse.shape}")
    if (np.diff(rows) >= 0).all():
        return sparse
    order = np.argsort(rows, kind="stable")
    return SparseArray(sparse.indices[order], sparse.values[order], sparse.dense_shape)


def count_rows(batch: Any) -> int:
    shapes = [leaf.shape for leaf in nest.leaves(batch)]
    if not shapes or () in shapes or len({shape[0] for shape in shapes}) > 1:
        raise InvalidArgumentError(f"every part needs a first axis of the same size, found the shapes {shapes}")
    return int(shapes[0][0])


def take_row(batch: Any, row: int) -> Any:
    """One row of every part of what `as_arrays` gave, as a copy."""

    def take(leaf: Any) -> Any:
        if not isinstance(leaf, SparseArray):
            return copy_leaf(leaf[row])
        chosen = slice(*np.searchsorted(leaf.indices[:, 0], [row, row + 1]))
        return copy_leaf(SparseArray(leaf.indices[chosen, 1:], leaf.values[chosen], leaf.dense_shape[1:]))

    return nest.map_leaves(take, batch)


def join_runs(runs: Sequence[tuple[Any, int, int]], fill: Callable[[list[Any]], Any]) -> Any:
    """What `fill` makes of some rows. Each run is what `as_arrays` gave, its first row and its end."""

    def outline(leaf: Any) -> Any:
        is_plain = type(leaf) is np.ndarray and (leaf.dtype != string or set(map(type, leaf.flat)) <= {bytes})
        return (leaf.dtype, leaf.shape[1:]) if is_plain else object()

    def cut(whole: Any, start: int, end: int) -> Any:
        return nest.map_leaves(lambda leaf: leaf[start:end] if isinstance(leaf, np.ndarray) else leaf, whole)

    def joined(parts: Sequence[Any]) -> Any:
        if isinstance(parts[0], np.ndarray):
            return np.concatenate(parts)
        return nest.rebuild(parts[0], {key: joined([part[key] for part in parts]) for key in nest.keys(parts[0])})

    parts = [cut(*run) for run in runs]
    first = nest.map_leaves(outline, parts[0])
    if all(nest.map_leaves(outline, part) == first for part in parts):
        return joined(parts)
    return fill([take_row(whole, row) for whole, start, end in runs for row in range(start, end)])


def copy_leaf(leaf: Any) -> Any:
    if isinstance(leaf, SparseArray):
        return SparseArray(leaf.indices.copy(), leaf.values.copy(), leaf.dense_shape.copy())
    if isinstance(leaf, RaggedArray):
        return RaggedArray(copy_leaf(leaf.values), leaf.row_splits.copy())
    return leaf.copy() if isinstance(leaf, np.ndarray | list) else leaf
