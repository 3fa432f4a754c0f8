"""Type specs: what is known of a value before it exists, and how it is laid out as arrays."""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

import tfrio
from tfrio.compat._core import dtypes, nest, shapes
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import placeholder
from tfrio.compat._core.names import export
from tfrio.compat._core.nest import Composite, SparseTensorValue
from tfrio.compat._core.op_def import Type
from tfrio.compat._core.program import deliverable
from tfrio.compat._core.shapes import Dims, TensorShape
from tfrio.compat._core.tensor import EagerTensor, SymbolicTensor, Tensor, convert
from tfrio.compat._structures.ragged_tensor import RaggedTensor
from tfrio.compat._structures.sparse_tensor import SparseTensor


@export("TypeSpec")
class TypeSpec:
    """A value has three forms: a tensor, its components as arrays, and what tfrio's own datasets carry."""

    value_type: Any = Tensor

    def __init__(self, shape: Any = None, dtype: Any = dtypes.float32, name: str | None = None) -> None:
        self.dims, self.dtype, self.name = shapes.as_dims(shape), dtypes.as_dtype(dtype), name

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.dims)

    @classmethod
    def from_value(cls, value: Any) -> TypeSpec:
        return spec_of(value)

    def component_types(self) -> list[Type]:
        return [(self.dtype, self.dims)]

    def from_components(self, components: Sequence[Tensor]) -> Any:
        return components[0]

    def to_arrays(self, native: Any) -> list[Array]:
        return [np.asarray(native, self.dtype.numpy)]

    def to_native(self, arrays: Sequence[Array]) -> Any:
        return deliverable(arrays[0])

    def to_numpy(self, native: Any) -> Any:
        """The value as `as_numpy_iterator` and `Session.run` give it."""
        return native

    def placeholder(self, label: str = "a function's argument") -> Any:
        return self.from_components([placeholder(dtype, dims, label) for dtype, dims in self.component_types()])

    def to_tensor(self, native: Any) -> Any:
        pairs = zip(self.to_arrays(native), self.component_types(), strict=True)
        return self.from_components([EagerTensor(array, dtype) for array, (dtype, _) in pairs])

    def with_dims(self, dims: Dims) -> Self:
        spec = copy.copy(self)
        spec.dims = dims
        return spec

    def batched(self, size: int | None) -> TypeSpec:
        return self.with_dims(shapes.join((size,), self.dims))

    def unbatched(self) -> TypeSpec:
        if self.dims == ():
            raise ValueError("Unbatching a tensor is only supported for rank >= 1")
        return self.with_dims(shapes.part(self.dims, 1))

    def relaxed(self, other: TypeSpec) -> Self:
        """The spec of a value that may be of either."""
        if self.with_dims(None) != other.with_dims(None):
            raise TypeError(f"Expected values of one type, but got {self} and {other}")
        return self.with_dims(shapes.relax(self.dims, other.dims))

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        other = spec_or_value if isinstance(spec_or_value, TypeSpec) else spec_of(spec_or_value)
        return self.with_dims(None) == other.with_dims(None) and shapes.compatible(self.dims, other.dims)

    def _key(self) -> tuple[Any, ...]:
        return type(self), self.dims, self.dtype

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TypeSpec) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash((self.dims, self.dtype))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, (self.shape, *self._key()[2:])))})"


@export("TensorSpec")
class TensorSpec(TypeSpec):
    """The shape and dtype of a dense tensor."""

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> TensorSpec:
        return cls(tensor.dims, tensor.dtype, name)

    def to_tensor(self, native: Any) -> Any:
        return EagerTensor(np.asarray(native, self.dtype.numpy), self.dtype)

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"


@export("SparseTensorSpec")
class SparseTensorSpec(TypeSpec):
    """The dense shape and dtype of a sparse tensor."""

    value_type = SparseTensor

    def component_types(self) -> list[Type]:
        rank = self.shape.rank
        return [(dtypes.int64, (None, rank)), (self.dtype, (None,)), (dtypes.int64, (rank,))]

    def from_components(self, components: Sequence[Tensor]) -> Any:
        if isinstance(components[2], SymbolicTensor):
            components[2].known = self.dims
        return SparseTensor(*components)

    def to_arrays(self, native: Any) -> list[Array]:
        parts = native if isinstance(native, tuple) else (native.indices, native.values, native.dense_shape)
        return [np.asarray(part, dtype.numpy) for part, (dtype, _) in zip(parts, self.component_types(), strict=True)]

    def to_native(self, arrays: Sequence[Array]) -> Any:
        return tfrio.SparseArray(*map(deliverable, arrays))

    def to_numpy(self, native: Any) -> Any:
        return SparseTensorValue(*self.to_arrays(native))


@export("RaggedTensorSpec")
class RaggedTensorSpec(TypeSpec):
    """The shape, dtype and number of ragged axes of a ragged tensor. With none, the value is a dense row."""

    value_type = RaggedTensor

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        ragged_rank: int | None = None,
        row_splits_dtype: Any = dtypes.int64,
    ) -> None:
        super().__init__(shape, dtype)
        self.ragged_rank = len(self.shape) - 1 if ragged_rank is None else ragged_rank
        self.row_splits_dtype = dtypes.as_dtype(row_splits_dtype)

    def component_types(self) -> list[Type]:
        if not self.ragged_rank:
            return [(self.dtype, self.dims)]
        rows = shapes.size_at(self.dims, 0)
        splits = [None if rows is None or level else rows + 1 for level in range(self.ragged_rank)]
        flat = shapes.join((None,), shapes.part(self.dims, self.ragged_rank + 1))
        return [(self.dtype, flat), *((self.row_splits_dtype, (size,)) for size in splits)]

    def from_components(self, components: Sequence[Tensor]) -> Any:
        return RaggedTensor.from_nested_row_splits(components[0], components[1:], validate=False)

    def to_arrays(self, native: Any) -> list[Array]:
        splits = []
        for _ in range(self.ragged_rank):
            splits.append(np.asarray(native.row_splits, self.row_splits_dtype.numpy))
            native = native.values
        return [np.asarray(native, self.dtype.numpy), *splits]

    def to_native(self, arrays: Sequence[Array]) -> Any:
        result = deliverable(arrays[0])
        for splits in reversed(arrays[1:]):
            result = tfrio.RaggedArray(result, deliverable(splits))
        return result

    def batched(self, size: int | None) -> TypeSpec:
        dims = shapes.join((size, None), shapes.part(self.dims, 1))
        return RaggedTensorSpec(dims, self.dtype, self.ragged_rank + 1, self.row_splits_dtype)

    def unbatched(self) -> TypeSpec:
        return RaggedTensorSpec(shapes.part(self.dims, 1), self.dtype, self.ragged_rank - 1, self.row_splits_dtype)

    def _key(self) -> tuple[Any, ...]:
        return *super()._key(), self.ragged_rank, self.row_splits_dtype


@export("type_spec_from_value")
def spec_of(value: Any) -> TypeSpec:
    value = as_value(value)
    if isinstance(value, Tensor):
        return TensorSpec(value.dims, value.dtype)
    if isinstance(value, SparseTensor):
        return SparseTensorSpec(value.dims, value.dtype)
    if isinstance(value, RaggedTensor):
        return RaggedTensorSpec(value.dims, value.dtype, value.ragged_rank, value.row_splits.dtype)
    spec: TypeSpec = value.type_spec()
    return spec


def as_value(value: Any) -> Any:
    """Converts a leaf to a dense or composite tensor."""
    if isinstance(value, Tensor | Composite):
        return value
    if isinstance(value, SparseTensorValue | tfrio.SparseArray):
        return SparseTensor.from_value(value)
    if isinstance(value, tfrio.RaggedArray):
        return RaggedTensor(as_value(value.values), value.row_splits)
    return convert(value)


def each(function: Any, structure: Any, *others: Any) -> Any:
    """Maps over the leaves of a structure, passing over those that are `None`."""
    return nest.map_structure(
        lambda leaf, *rest: None if leaf is None else function(leaf, *rest), structure, *others, check_types=False
    )


def leaves(structure: Any) -> list[Any]:
    return [leaf for leaf in nest.flatten(structure) if leaf is not None]


def with_leaves(structure: Any, items: Iterable[Any]) -> Any:
    """The inverse of `leaves`."""
    remaining = iter(items)
    return each(lambda _: next(remaining), structure)


def components(structure: Any) -> list[Tensor]:
    """Every dense tensor in a structure of values."""
    return [tensor for tensor in nest.flatten(structure, expand_composites=True) if tensor is not None]


def identity(leaf: Any) -> tuple[int, ...]:
    """A key that is equal for values made of the very same tensors. `==` on them would be an op."""
    return tuple(map(id, components(leaf)))


def component_types(specs: Any) -> list[Type]:
    return [type_ for spec in leaves(specs) for type_ in spec.component_types()]


def assemble(specs: Any, tensors: Iterable[Tensor]) -> Any:
    """The inverse of `components`."""
    remaining = iter(tensors)
    return each(lambda spec: spec.from_components([next(remaining) for _ in spec.component_types()]), specs)


def from_arrays(specs: Any, arrays: Sequence[Array]) -> Any:
    """Eager values, given the arrays of their components."""
    pairs = zip(arrays, component_types(specs), strict=True)
    return assemble(specs, [EagerTensor(array, dtype) for array, (dtype, _) in pairs])


def placeholders(specs: Any) -> Any:
    return each(lambda spec: spec.placeholder(), specs)


def relaxed(*structures: Any) -> Any:
    """The specs of a value that may fit any of `structures`."""
    return functools.reduce(lambda first, second: each(lambda a, b: a.relaxed(b), first, second), structures)


def from_types_and_shapes(output_types: Any, output_shapes: Any) -> Any:
    """The specs that TF1 describes by a structure of dtypes and one of shapes."""
    types = nest.flatten(output_types)
    dims = [None] * len(types) if output_shapes is None else nest.flatten_up_to(output_types, output_shapes)
    return nest.pack_sequence_as(output_types, map(TensorSpec, dims, types))
