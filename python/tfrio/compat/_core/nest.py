"""Nested tuples, lists and dicts of values: `tf.nest`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from tfrio.compat._core.names import export


class Composite:
    """A value made of several dense tensors."""

    def components(self) -> list[Any]:
        raise NotImplementedError

    def with_components(self, components: list[Any]) -> Any:
        raise NotImplementedError


@export(v1="SparseTensorValue")
class SparseTensorValue(NamedTuple):
    """A sparse tensor as numpy arrays. It is a tuple, but a leaf of any structure."""

    indices: Any
    values: Any
    dense_shape: Any


@export("nest.is_nested")
def is_nested(seq: Any) -> bool:
    return _nests(type(seq))  # type: ignore[arg-type]


@lru_cache(256)
def _nests(kind: type) -> bool:
    is_record = hasattr(kind, "__attrs_attrs__") or hasattr(kind, "__tf_flatten__")
    return is_record or (issubclass(kind, tuple | list | Mapping) and kind is not SparseTensorValue)


def children(structure: Any) -> list[Any]:
    """The items one level down; those of a dict in the order of its sorted keys."""
    if isinstance(structure, Mapping):
        return [structure[key] for key in sorted(structure)]
    if hasattr(structure, "__attrs_attrs__"):
        return [getattr(structure, field.name) for field in structure.__attrs_attrs__]
    return list(structure.__tf_flatten__()[1] if hasattr(structure, "__tf_flatten__") else structure)


def rebuild(structure: Any, items: list[Any]) -> Any:
    """The inverse of `children`."""
    if isinstance(structure, Mapping):
        by_key = dict(zip(sorted(structure), items, strict=True))
        ordered = {key: by_key[key] for key in structure}
        if isinstance(structure, defaultdict):
            return defaultdict(structure.default_factory, ordered)
        return type(structure)(ordered) if isinstance(structure, dict) else ordered
    if hasattr(structure, "__tf_flatten__"):
        return structure.__tf_unflatten__(structure.__tf_flatten__()[0], tuple(items))
    has_fields = hasattr(structure, "_fields") or hasattr(structure, "__attrs_attrs__")
    return type(structure)(*items) if has_fields else type(structure)(items)


@export("nest.flatten", v1="contrib.framework.nest.flatten")
def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    if is_nested(structure):
        return [leaf for child in children(structure) for leaf in flatten(child, expand_composites)]
    return structure.components() if expand_composites and isinstance(structure, Composite) else [structure]


@export("nest.pack_sequence_as", v1="contrib.framework.nest.pack_sequence_as")
def pack_sequence_as(structure: Any, flat_sequence: Iterable[Any], expand_composites: bool = False) -> Any:
    leaves = list(flat_sequence)
    expected = len(flatten(structure, expand_composites))
    if len(leaves) != expected:
        raise ValueError(f"Could not pack sequence. Structure had {expected} atoms, but there are {len(leaves)} items.")
    return _pack(structure, iter(leaves), expand_composites)


def _pack(structure: Any, leaves: Iterator[Any], expand: bool) -> Any:
    if is_nested(structure):
        return rebuild(structure, [_pack(child, leaves, expand) for child in children(structure)])
    if expand and isinstance(structure, Composite):
        return structure.with_components([next(leaves) for _ in structure.components()])
    return next(leaves)


def flatten_up_to(shallow: Any, structure: Any) -> list[Any]:
    """The parts of `structure` that stand where `shallow` has its leaves."""
    if not is_nested(shallow):
        return [structure]
    if not is_nested(structure) or isinstance(shallow, Mapping) != isinstance(structure, Mapping):
        raise TypeError(f"Expected a structure like {shallow!r}, but got {structure!r}")
    ours, theirs = children(shallow), children(structure)
    if len(ours) != len(theirs) or (isinstance(shallow, Mapping) and shallow.keys() != structure.keys()):
        raise ValueError(f"The two structures don't have the same nested structure: {shallow!r} and {structure!r}")
    return [leaf for outer, inner in zip(ours, theirs, strict=True) for leaf in flatten_up_to(outer, inner)]


@export("nest.assert_same_structure", v1="contrib.framework.nest.assert_same_structure")
def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False) -> None:
    composite = expand_composites and any(isinstance(each, Composite) for each in (nest1, nest2))
    if is_nested(nest1) != is_nested(nest2) or (composite and type(nest1) is not type(nest2)):
        raise ValueError(f"The two structures don't have the same nested structure: {nest1!r} and {nest2!r}")
    if is_nested(nest1):
        if check_types and isinstance(nest1, list) != isinstance(nest2, list):
            raise TypeError(f"The two structures don't have the same sequence type: {nest1!r} and {nest2!r}")
        pairs = flatten_up_to(rebuild(nest1, [None] * len(children(nest1))), nest2)
        for first, second in zip(children(nest1), pairs, strict=True):
            assert_same_structure(first, second, check_types, expand_composites)


@export("nest.map_structure", v1="contrib.framework.nest.map_structure")
def map_structure(
    func: Callable[..., Any], *structure: Any, check_types: bool = True, expand_composites: bool = False
) -> Any:
    first, *others = structure
    for other in others:
        assert_same_structure(first, other, check_types, expand_composites)
    columns = zip(*(flatten(each, expand_composites) for each in structure), strict=True)
    return _pack(first, iter([func(*column) for column in columns]), expand_composites)
