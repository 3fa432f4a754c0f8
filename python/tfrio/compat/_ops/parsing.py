"""Feature specs and the parse ops, over tfrio's own parser."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

import tfrio
from tfrio._schema.schema import Schema
from tfrio.compat._basic_ops import shaping
from tfrio.compat._core import context, dtypes, shapes
from tfrio.compat._core.dtypes import STRING, Array, DTypeError
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.op_def import Type
from tfrio.compat._core.shapes import Dims
from tfrio.compat._core.tensor import EagerTensor, checked, convert, static
from tfrio.compat._structures import specs
from tfrio.compat._structures.specs import RaggedTensorSpec, SparseTensorSpec, TensorSpec, TypeSpec


@export("io.FixedLenFeature", v1="FixedLenFeature")
class FixedLenFeature(NamedTuple):
    shape: Any
    dtype: Any
    default_value: Any = None


@export("io.VarLenFeature", v1="VarLenFeature")
class VarLenFeature(NamedTuple):
    dtype: Any


@export("io.FixedLenSequenceFeature", v1="FixedLenSequenceFeature")
class FixedLenSequenceFeature(NamedTuple):
    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


@export("io.SparseFeature", v1="SparseFeature")
class SparseFeature(NamedTuple):
    index_key: Any
    value_key: Any
    dtype: Any
    size: Any
    already_sorted: bool = False


export("io.RaggedFeature")(tfrio.RaggedFeature)


def _dtype(feature: Any) -> dtypes.DType:
    dtype = dtypes.as_dtype(feature.dtype)
    if dtype not in (dtypes.int64, dtypes.float32, dtypes.string):
        raise DTypeError(f"A feature's dtype must be int64, float32 or string, not {dtype.name}")
    return dtype


def _default(feature: Any) -> Any:
    return None if feature.default_value is None else convert(feature.default_value, _dtype(feature)).numpy()


_NATIVE = (
    tfrio.FixedLenFeature,
    tfrio.FixedLenSequenceFeature,
    tfrio.RaggedFeature,
    tfrio.SparseFeature,
    tfrio.VarLenFeature,
)


def _to_native(key: str, feature: Any) -> Any:
    if isinstance(feature, FixedLenFeature | FixedLenSequenceFeature):
        shape = shapes.as_dims(static(feature.shape))
        if not shapes.is_static(shape):
            raise ValueError(
                f"All dimensions of the shape of feature {key} need to be known, but it is {feature.shape}"
            )
        if isinstance(feature, FixedLenFeature):
            return tfrio.FixedLenFeature(shape, _dtype(feature).numpy, _default(feature))
        return tfrio.FixedLenSequenceFeature(shape, _dtype(feature).numpy, feature.allow_missing, _default(feature))
    if isinstance(feature, VarLenFeature):
        return tfrio.VarLenFeature(_dtype(feature).numpy)
    if isinstance(feature, SparseFeature):
        return tfrio.SparseFeature(*feature._replace(dtype=_dtype(feature).numpy))
    if isinstance(feature, _NATIVE):
        return feature
    raise ValueError(f"Invalid feature {key}: {feature!r}")


def _result_spec(feature: Any, outer: tuple[int | None, ...]) -> TypeSpec:
    """`outer` are the axes in front of one feature's values: the batch, and the steps of a feature list."""
    dtype = _dtype(feature)
    if isinstance(feature, tfrio.FixedLenFeature):
        return TensorSpec((*outer, *feature.shape), dtype)
    if isinstance(feature, tfrio.FixedLenSequenceFeature):
        return TensorSpec((*outer, None, *feature.shape), dtype)
    if isinstance(feature, tfrio.VarLenFeature):
        return SparseTensorSpec((*outer, None), dtype)
    if isinstance(feature, tfrio.SparseFeature):
        return SparseTensorSpec((*outer, *np.atleast_1d(feature.size)), dtype)
    sizes = [getattr(partition, "length", None) for partition in feature.partitions]
    ragged = max((level + 1 for level, size in enumerate(sizes) if size is None), default=0) + len(outer)
    dims = (*outer, None, *sizes)
    return RaggedTensorSpec(dims, dtype, ragged, feature.row_splits_dtype) if ragged else TensorSpec(dims, dtype)


def _order(item: tuple[str, Any]) -> tuple[int, str]:
    """The order of TensorFlow's result: sparse features, then dense, then ragged, each sorted."""
    kinds: list[Any] = [
        tfrio.VarLenFeature,
        (tfrio.FixedLenFeature, tfrio.FixedLenSequenceFeature),
        tfrio.RaggedFeature,
        object,
    ]
    return next(rank for rank, kind in enumerate(kinds) if isinstance(item[1], kind)), item[0]


@dataclass(frozen=True, eq=False)
class Request:
    """What a parse op reads, as tfrio's own specs. `lists` is `None` for plain Examples."""

    features: dict[str, Any]
    lists: dict[str, Any] | None
    batch: Dims

    def result_specs(self) -> tuple[dict[str, TypeSpec], dict[str, TypeSpec], dict[str, TypeSpec]]:
        """The features, the feature lists and the lists' lengths."""
        outer, lists = self.batch or (), self.lists or {}
        dense = {key for key, feature in lists.items() if isinstance(feature, tfrio.FixedLenSequenceFeature)}
        return (
            {key: _result_spec(feature, outer) for key, feature in self.features.items()},
            {key: _result_spec(feature, outer if key in dense else (*outer, None)) for key, feature in lists.items()},
            {key: TensorSpec(outer, dtypes.int64) for key in lists if key in dense and outer},
        )


class Parser:
    """tfrio's parser for one spec, compiled on first use. Its result has the features and feature lists together."""

    def __init__(self, features: dict[str, Any], lists: dict[str, Any] | None = None) -> None:
        self._schema = Schema.of(features, lists)

    @cached_property
    def _compiled(self) -> Any:
        return self._schema.compile()

    def __getstate__(self) -> dict[str, Any]:
        return {"_schema": self._schema}

    def __call__(self, record: bytes) -> Any:
        return self._compiled.parse([record], 0)


@op()
def _parse(serialized: Array, *, request: Request, result_specs: Any, parser: Parser | None) -> Any:
    records, results = serialized.tolist(), list[Any]()
    if serialized.ndim != len(request.batch or ()):
        raise ValueError(f"expected records of rank {len(request.batch or ())}, but the shape is {serialized.shape}")
    if request.lists is not None:
        results += tfrio.parse_sequence_example(records, request.features, request.lists)
    else:
        results += [parser(records) if parser else tfrio.parse_example(records, request.features)]
    groups = zip(result_specs, results, strict=False)
    return [array for group, values in groups for key in sorted(group) for array in group[key].to_arrays(values[key])]


PARSE = _parse


def _parsed(serialized: Any, features: Any, lists: Any, single: bool) -> Any:
    records = checked(serialized, STRING, "parsing")
    if not features and not lists:
        raise ValueError("Argument `features` cannot be None or empty.")
    if isinstance(records, EagerTensor) and context.building() and context.in_tf1_graph():  # The spec gives the shapes.
        records = shaping.deferred(records)
    if single:
        records = records if records.dims == () else shaping.reshape(records, [])
    elif records.dims is None:
        records = shaping.ensure_shape(records, [None])
    records.shape.with_rank_at_most(1)
    features, lists = (given if given is None else dict(given) for given in (features, lists))
    attrs, types = _prepared(pickle.dumps((features, lists, records.dims)))
    return specs.assemble(attrs["result_specs"], PARSE.multiple([records], types, **attrs))


@lru_cache(maxsize=64)
def _prepared(arguments: bytes) -> tuple[dict[str, Any], list[Type]]:
    """The op's attributes and result types. Eager code parses with one spec again and again; pickled, it hashes."""
    features, lists, batch = pickle.loads(arguments)

    def natives(given: Mapping[str, Any] | None) -> dict[str, Any]:
        return dict(sorted(((key, _to_native(key, feature)) for key, feature in (given or {}).items()), key=_order))

    request = Request(natives(features), None if lists is None else natives(lists), batch)
    result_specs = request.result_specs()
    parser = Parser(request.features) if lists is None else None  # Which also checks the spec.
    attrs = {"request": request, "result_specs": result_specs, "parser": None if batch else parser}
    return attrs, specs.component_types(result_specs)


@export("io.parse_example", v1="parse_example")
def parse_example(serialized: Any, features: Any, example_names: Any = None, name: Any = None) -> dict[str, Any]:
    return dict(_parsed(serialized, features, None, single=False)[0])


@export("io.parse_single_example", v1="parse_single_example")
def parse_single_example(serialized: Any, features: Any, example_names: Any = None, name: Any = None) -> dict[str, Any]:
    return dict(_parsed(serialized, features, None, single=True)[0])


@export("io.parse_sequence_example")
def parse_sequence_example(
    serialized: Any,
    context_features: Any = None,
    sequence_features: Any = None,
    example_names: Any = None,
    name: Any = None,
) -> Any:
    context, lists, lengths = _parsed(serialized, context_features, sequence_features or {}, single=False)
    if convert(serialized).dims == ():
        dense = (
            key for key, feature in (sequence_features or {}).items() if isinstance(feature, FixedLenSequenceFeature)
        )
        lengths = {key: shaping.shape(lists[key], dtypes.int64)[0] for key in dense}
    return context, lists, lengths


@export("io.parse_single_sequence_example", v1="parse_single_sequence_example")
def parse_single_sequence_example(
    serialized: Any,
    context_features: Any = None,
    sequence_features: Any = None,
    example_name: Any = None,
    name: Any = None,
) -> Any:
    return _parsed(serialized, context_features, sequence_features or {}, single=True)[:2]
