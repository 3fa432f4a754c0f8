"""One feature spec, checked and written out as the core's parser takes it."""

from __future__ import annotations

import math
from collections.abc import Set
from dataclasses import replace
from typing import Any

from tfrio._base.arguments import integer
from tfrio._base.arrays import ArraySpec, as_shape, is_fixed
from tfrio._base.batching import Batching, cast_literal, scalar_of
from tfrio._base.dtypes import Array, DType, dtype_name, float32, int32, int64, string
from tfrio._base.frozen import Frozen
from tfrio._schema.decoders import AudioFeature, Decoding, Each, ImageFeature, RawFeature, TensorFeature
from tfrio._schema.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)
from tfrio.errors import InvalidArgumentError


class Column(Frozen):
    """`source` and `layout` are as in the core's `ColumnSpec`; `layout` is the one that `parse_example` uses."""

    key: bytes
    in_lists: bool
    #: Of one record, before any cast.
    spec: ArraySpec
    source: dict[str, Any]
    layout: Any = "stack"
    #: What `parse_example` pads with, if not zero.
    padding: Array | None = None
    casts: tuple[DType, ...] = ()
    length_casts: tuple[DType, ...] = ()
    #: Whether it decodes a list of strings, and whether the one feature that sizes a raw array holds its whole shape.
    each: bool = False
    has_shape_key: bool = False

    @property
    def kind(self) -> str:
        return next(iter(self.source))

    @property
    def dtype(self) -> DType:
        return self.casts[-1] if self.casts else self.spec.dtype

    @property
    def is_decoded(self) -> bool:
        return self.kind in ("raw", "tensor", "image", "audio")

    @property
    def string_axes(self) -> int:
        """How many axes the strings that it decodes lie on."""
        return self.each + self.in_lists if self.is_decoded else 0

    def report(self, how: Batching) -> str | None:
        """Which result, if any, `with_lengths` adds."""
        if not how.with_lengths or self.kind == "sparse" or not how.pads(self.spec):
            return None
        return "shape" if self.is_decoded else "length"

    def free_axes(self) -> tuple[int | None, ...]:
        """`None` for each axis that is a length, as channels are not. The last entry serves any further axes."""
        shape = self.spec.shape
        if shape is None:
            return None, None, 1
        lead, own = shape[: self.string_axes], shape[self.string_axes :]
        if self.kind != "image":
            return (*lead, None, 1) if self.kind == "audio" else shape
        channels_first = self.source["image"]["decoder"]["transform"]["layout"] == "CHW"
        return (*lead, 1, *own[1:]) if channels_first else (*lead, *own[:2], 1)

    @property
    def varies_in_lengths_only(self) -> bool:
        """Whether the rank and any channels are known."""
        return self.spec.shape is not None and self.spec.shape.count(None) == self.free_axes().count(None)

    def in_numpy(self, how: Batching) -> Batching:
        """The options with which numpy batches this column as the core would."""
        if self.kind == "sparse":
            return Batching()
        how = replace(how, parsed=self.spec)
        if how.mode == "pad":
            return replace(how, report="shape" if self.is_decoded else "length", roundable=self.free_axes())
        if how.mode == "stack" and "ragged" in self.layout:
            return Batching("ragged", row_splits_dtype=self.layout["ragged"])
        if how.mode == "stack" and "pad" in self.layout:
            return Batching("pad", values=self.padding, max_bytes=how.max_bytes)
        return how

    def as_strings(self) -> Column:
        """What it would decode, if that lies on one axis at most."""
        feature = FixedLenSequenceFeature([], string, self.each) if self.string_axes else FixedLenFeature([], string)
        column = make_column(self.key, feature, in_lists=self.in_lists, in_context=False)
        return replace(column, source={"list": {"shape": [], "required": True}}) if self.each else column

    def as_seed(self) -> Column:
        """What its random crops and flips follow from."""
        return Column(self.key, self.in_lists, ArraySpec((), int64), {"seed": {"seed": 0}})

    def counting_steps(self) -> Column:
        """A feature list that also gives its lengths, as `parse_sequence_example` does."""
        return replace(self, layout=pad_layout(None, report="length"))

    def describe(self, how: Batching, seed: int | None) -> dict[str, Any]:
        source, layout = self._arrange(how)
        if seed is not None:
            source = {self.kind: source[self.kind] | {"seed": seed}}
        if self.has_shape_key:
            source = {"raw": source["raw"] | {"shape": [{"features": source["raw"]["shape"][0]["feature"]}]}}
        return {
            "key": list(self.key),
            "in_lists": self.in_lists,
            "each": self.each,
            "dtype": dtype_name(self.spec.dtype),
            "source": source,
            "layout": layout,
            "casts": [dtype_name(dtype) for dtype in self.casts],
            "length_casts": [dtype_name(dtype) for dtype in self.length_casts],
        }

    def _stored_padding(self, how: Batching) -> Array | None:
        """The core pads before it casts, so the value must be the same in both types."""
        try:
            stored, wanted = how.value(self.spec.dtype), how.value(self.dtype)
        except TypeError:
            raise NotNativeError from None
        if self.casts and stored is not None and wanted is not None and stored.item() != wanted.item():
            raise NotNativeError
        return stored

    def _arrange(self, how: Batching) -> tuple[dict[str, Any], Any]:
        source, details = self.source, self.source[self.kind]
        if how.mode == "ragged" and self.spec.kind == "dense" and not is_fixed(self.spec):
            if self.kind not in ("list", "nested"):
                raise NotNativeError
            return {"nested": {"partitions": [], "shape": details["shape"]}}, {"ragged": how.row_splits_dtype}
        if self.kind == "sparse" or not how.pads(self.spec):
            return source, self.layout
        if self.kind == "nested" and not self.in_lists and not details["partitions"]:
            source = {"list": {"shape": details["shape"]}}
        sizes = how.padded_shape(self.spec.shape) or ()
        multiples = how.rounding(self.free_axes())
        value = self._stored_padding(how)
        return source, pad_layout(
            value, sizes=sizes, multiples=multiples, truncate=how.truncate, report=self.report(how)
        )


class NotNativeError(Exception):
    """The core cannot do this while it parses, so numpy must do it afterwards."""


def pad_layout(value: Array | None, **options: Any) -> dict[str, Any]:
    defaults = {"sizes": [], "multiples": [], "truncate": False, "report": None}
    return {"pad": defaults | options | {"value": None if value is None else _literal(value)}}


def _literal(array: Array) -> dict[str, Any]:
    if array.dtype == string:
        return {"strings": [list(item) for item in array.flat]}
    return {"numbers": list(array.tobytes())}


def as_key(key: Any) -> bytes:
    if not isinstance(key, str | bytes):
        raise TypeError(f"a feature's key must be str or bytes, not {key!r}")
    return key.encode() if isinstance(key, str) else key


def _known(shape: list[Any]) -> list[int]:
    if None in shape:
        raise InvalidArgumentError(
            f"the shape {shape} must be fully known; use FixedLenSequenceFeature or VarLenFeature"
        )
    sizes = [integer("a size", size, 0) for size in shape]
    integer("the number of values", math.prod(sizes) * 16)  # so that their bytes, in any dtype, can be counted
    return sizes


def make_column(name: Any, feature: Any, *, in_lists: bool, in_context: bool) -> Column:
    """`in_context` is for the context of a SequenceExample, where TensorFlow's rules are stricter."""
    key = as_key(name if getattr(feature, "value_key", None) is None else feature.value_key)
    if isinstance(feature, Decoding | Each):
        return _decoded(key, feature, in_lists)
    allowed = (VarLenFeature, RaggedFeature, FixedLenSequenceFeature if in_lists else FixedLenFeature)
    if (in_lists or in_context) and not isinstance(feature, allowed):
        place = "a feature list" if in_lists else "the context of a SequenceExample"
        raise InvalidArgumentError(f"{place} cannot be a {type(feature).__name__}")
    if not isinstance(feature, (*allowed, FixedLenSequenceFeature, SparseFeature)):
        raise InvalidArgumentError(f"{feature!r} is not a feature spec")
    dtype = feature.dtype
    if dtype not in (int64, float32, string):
        raise InvalidArgumentError(f"lists hold int64, float32 or string, not {dtype}; parse one of those and cast it")
    if isinstance(feature, FixedLenFeature):
        return _fixed(key, feature, in_context)
    if isinstance(feature, FixedLenSequenceFeature):
        return _sequence(key, feature, in_lists)
    if isinstance(feature, SparseFeature):
        return _sparse(key, feature)
    if isinstance(feature, RaggedFeature):
        return _ragged(key, feature, in_lists)
    spec = ArraySpec((None,) * (1 + in_lists), dtype, "sparse")
    return Column(key, in_lists, spec, {"nested": {"partitions": [], "shape": []}}, "sparse")


def _fixed(key: bytes, feature: FixedLenFeature, in_context: bool) -> Column:
    shape, default = _known(feature.shape), None
    if feature.default_value is not None:
        values = cast_literal("default_value", feature.default_value, feature.dtype)
        if values.size != math.prod(shape):
            raise InvalidArgumentError(
                f"default_value has {values.size} values, but the shape {shape} needs {math.prod(shape)}"
            )
        default = _literal(values) if values.size else None
    source = {"fixed": {"shape": shape, "default": default, "unset_is_missing": not in_context}}
    return Column(key, False, ArraySpec(tuple(shape), feature.dtype), source)


def _sequence(key: bytes, feature: FixedLenSequenceFeature, in_lists: bool) -> Column:
    shape = _known(feature.shape)
    spec = ArraySpec((None, *shape), feature.dtype)
    if in_lists:
        if feature.default_value is not None:
            raise InvalidArgumentError("a feature list takes no default_value; use padded_batch(padding_values=...)")
        source = {"steps": {"shape": shape, "allow_missing": feature.allow_missing}}
        return Column(key, True, spec, source, pad_layout(None))
    if not feature.allow_missing:
        raise InvalidArgumentError("FixedLenSequenceFeature needs allow_missing=True outside of sequence_features")
    if 0 in shape:
        raise InvalidArgumentError(f"the items of a FixedLenSequenceFeature cannot have the empty shape {shape}")
    value = None if feature.default_value is None else scalar_of("default_value", feature.default_value, feature.dtype)
    return Column(key, False, spec, {"list": {"shape": shape}}, pad_layout(value), value)


def _sparse(key: bytes, feature: SparseFeature) -> Column:
    if isinstance(feature.index_key, Set):
        raise TypeError("index_key needs its keys in the order of the axes, which a set lacks")
    index_keys = [feature.index_key] if isinstance(feature.index_key, str | bytes) else list(feature.index_key)
    size = _known(as_shape(feature.size))
    if not size or len(index_keys) != len(size):
        raise InvalidArgumentError(f"SparseFeature needs one size for each index key, not {size} for {index_keys}")
    details = {
        "index_keys": [list(as_key(k)) for k in index_keys],
        "size": size,
        "sorted": feature.already_sorted,
    }
    return Column(key, False, ArraySpec(tuple(size), feature.dtype, "sparse"), {"sparse": details}, "sparse")


def _partition(partition: Any) -> dict[str, Any]:
    if isinstance(partition, RaggedFeature.UniformRowLength):
        return {"UniformRowLength": integer("a row length", partition.length, 1)}
    return {type(partition).__name__: list(as_key(partition.key))}


def _ragged(key: bytes, feature: RaggedFeature, in_lists: bool) -> Column:
    if feature.row_splits_dtype not in (int32, int64):
        raise InvalidArgumentError(f"row_splits_dtype must be int32 or int64, not {feature.row_splits_dtype}")
    partitions = [_partition(partition) for partition in feature.partitions]
    shape: list[int] = []
    while partitions and "UniformRowLength" in partitions[-1]:
        shape.insert(0, partitions.pop()["UniformRowLength"])
    depth = in_lists + len(partitions)
    spec = ArraySpec((None,) * (1 + depth) + tuple(shape), feature.dtype, "ragged" if depth else "dense")
    source = {"nested": {"partitions": partitions, "shape": shape}}
    return Column(key, in_lists, spec, source, {"ragged": dtype_name(feature.row_splits_dtype)})


def _decoded(key: bytes, feature: Decoding | Each, in_lists: bool) -> Column:
    match own := feature.feature if isinstance(feature, Each) else feature:
        case ImageFeature():
            one = _image(key, own)
        case RawFeature():
            one = _raw(key, own)
        case TensorFeature():
            one = _tensor(key, own)
        case AudioFeature():
            one = Column(key, False, ArraySpec((None, own.channels), own.dtype), {"audio": {"decoder": own.decoder()}})
    each, shape = own is not feature, one.spec.shape
    spec = one.spec._replace(shape=None if shape is None else (*[None] * (in_lists + each), *shape))
    # As with any feature list, a batch pads the steps, if nothing else can differ.
    layout = pad_layout(None) if in_lists and not each and is_fixed(one.spec) else one.layout
    return replace(one, in_lists=in_lists, each=each, spec=spec, layout=layout)


def _image(key: bytes, feature: ImageFeature) -> Column:
    spec = ArraySpec(feature.transformed_shape(None, None, feature.channels or None), feature.dtype)
    return Column(key, False, spec, {"image": {"decoder": feature.decoder(), "seed": 0}})


def _tensor(key: bytes, feature: TensorFeature) -> Column:
    shape = None
    if feature.shape is not None:
        shape = tuple(None if size is None else integer("a size", size, 0) for size in feature.shape)
    return Column(key, False, ArraySpec(shape, feature.dtype), {"tensor": {"shape": shape}})


def _raw_size(size: Any) -> tuple[Any, int | None]:
    """A size as the core takes it, and its value if every record has the same."""
    if size is None:
        return "free", None
    if isinstance(size, str | bytes):
        return {"feature": list(as_key(size))}, None
    return {"fixed": integer("a size", size, 0)}, size


def _raw(key: bytes, feature: RawFeature) -> Column:
    has_key, transform = isinstance(feature.shape, str | bytes), None
    sizes = [_raw_size(size) for size in (feature.shape if isinstance(feature.shape, list) else [feature.shape])]
    shape = None if has_key else tuple(known for _, known in sizes)
    if feature.is_image:
        transform = feature.transform(feature.result_dtype)
        shape = feature.transformed_shape(*(*(shape or [None] * 3), 1)[:3])
    stored = [size for size, _ in sizes]
    details = {"stored": dtype_name(feature.dtype), "shape": stored, "transform": transform, "seed": 0}
    return Column(key, False, ArraySpec(shape, feature.result_dtype), {"raw": details}, has_shape_key=has_key)
