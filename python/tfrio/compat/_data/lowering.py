"""Finds the start of a graph that tfrio's core can run: the parse, and the decoding that follows it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import tfrio
from tfrio.compat._basic_ops import shaping
from tfrio.compat._core import dtypes, shapes
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import copy_graph, nodes_behind, op, placeholder
from tfrio.compat._core.tensor import EagerTensor, Node, SymbolicTensor, Tensor, apply, known_entries
from tfrio.compat._data.pointwise import peel
from tfrio.compat._ops import codecs, parsing, resizing, sparse
from tfrio.compat._structures import specs
from tfrio.compat._structures.sparse_tensor import SparseTensor

_AFFINE = ("add", "subtract", "multiply", "realdiv")


@op()
def _vector_indices(values: Array) -> Any:
    return np.arange(len(values))[:, None]


#: The indices of a `VarLenFeature` that the core reads as a plain vector.
VECTOR_INDICES = _vector_indices


@dataclass
class Parsed:
    """The arguments of the native `parse`, the element that it gives, and the rest of the graph on top of that."""

    features: dict[str, Any]
    lists: dict[str, Any] | None
    inputs: dict[str, Any]
    outputs: list[Tensor]


def lower(
    records: Tensor, outputs: Sequence[Tensor], lists_as_vectors: bool = False, check_all: bool = True
) -> Parsed | None:
    """Gives `None` unless all that `outputs` do with `records` is to parse them.

    With `check_all`, a required feature is parsed even if nothing reads it, so that its absence is still an error.
    """
    lowering = _Lowering(outputs, check_all)
    node = lowering.only_reader(records)
    if node is None or node.op is not parsing.PARSE or node.after:
        return None
    request: parsing.Request = node.attrs["request"]
    features, lists, lengths = specs.assemble(node.attrs["result_specs"], node.outputs)
    if features.keys() & lists.keys() or any(map(lowering.is_used, lengths.values())):
        return None
    lowering.key_of = {id(value): key for key, value in features.items()}
    lowering.request = request
    for key, value in features.items():
        feature = request.features[key]
        if request.batch:
            lowering.keep(key, feature, value)
        elif isinstance(feature, tfrio.VarLenFeature) and request.lists is None:
            lowering.var_len(key, feature, value, lists_as_vectors)
        elif not lowering.decode(key, feature, value):
            lowering.keep(key, feature, value)
    context_keys = set(lowering.features)
    for key, value in lists.items():
        lowering.keep(key, (request.lists or {})[key], value)
    if not lowering.features:
        return None
    return Parsed(
        {key: feature for key, feature in lowering.features.items() if key in context_keys},
        request.lists and {key: feature for key, feature in lowering.features.items() if key not in context_keys},
        lowering.inputs,
        copy_graph(outputs, lowering.replacements),
    )


class _Decoder(NamedTuple):
    """A native feature that gives the graph's tensor `last`, once the arithmetic in `later` is applied to it."""

    feature: Any
    last: Tensor
    later: list[Node]


class _Lowering:
    """Collects the native features, a placeholder for each, and the tensors of the graph that those replace."""

    request: parsing.Request

    def __init__(self, outputs: Sequence[Tensor], check_all: bool) -> None:
        self.outputs, self.check_all = set(outputs), check_all
        self.readers: dict[Tensor, list[Node]] = defaultdict(list)
        for node in nodes_behind(outputs):
            for tensor in (*node.inputs, *node.after):
                self.readers[tensor].append(node)
        self.key_of: dict[int, str] = {}
        self.features: dict[str, Any] = {}
        self.inputs: dict[str, Any] = {}
        self.replacements: dict[Tensor, Tensor] = {}

    def is_used(self, tensor: Tensor) -> bool:
        return tensor in self.outputs or bool(self.readers[tensor])

    def only_reader(self, tensor: Tensor, *names: str) -> Node | None:
        """The node that alone uses `tensor`, as its first input, if its op is one of `names`."""
        if tensor in self.outputs or len(self.readers[tensor]) != 1:
            return None
        (node,) = self.readers[tensor]
        fits = node.inputs and node.inputs[0] is tensor and not node.after and (not names or node.op.name in names)
        return node if fits else None

    def add(self, key: str, feature: Any, like: Tensor) -> SymbolicTensor:
        self.features[key] = feature
        self.inputs[key] = result = placeholder(like.dtype, like.dims)
        return result

    def keep(self, key: str, feature: Any, value: Any) -> None:
        """Parses the feature as the user asked, if it is needed at all."""
        parts = specs.components(value)
        if (self.check_all and isinstance(feature, tfrio.FixedLenFeature)) or any(map(self.is_used, parts)):
            self.features[key], self.inputs[key] = feature, specs.spec_of(value).placeholder()
            self.replacements.update(zip(parts, specs.components(self.inputs[key]), strict=True))

    def var_len(self, key: str, feature: Any, value: SparseTensor, as_vector: bool) -> None:
        """Reads the feature as a plain vector, unless it is wanted as a sparse tensor."""
        parts = value.components()
        dense = [
            node
            for node in self.readers[value.indices]
            if node.op is sparse.TO_DENSE
            and node.inputs[0] is value.indices
            and peel(node.inputs[1])[0] is value.values
            and node.inputs[2] is value.dense_shape
        ]
        wanted_sparse = value.indices in self.outputs or len(dense) < len(self.readers[value.indices])
        if (wanted_sparse and not as_vector) or not any(map(self.is_used, parts)):
            return self.keep(key, feature, value)
        vector = self.add(key, tfrio.FixedLenSequenceFeature([], feature.dtype, allow_missing=True), value.values)
        indices = VECTOR_INDICES([vector], dtypes.int64, (None, 1))
        self.replacements.update(zip(parts, [indices, vector, shaping.shape(vector, dtypes.int64)], strict=True))
        for node in dense:
            (values,) = copy_graph([node.inputs[1]], self.replacements)
            self.replacements[node.outputs[0]] = values

    def decode(self, key: str, feature: Any, value: Any) -> bool:
        """Moves the decoding of a bytes feature into the parse, and says whether it could."""
        if not isinstance(feature, tfrio.FixedLenFeature) or value.dtype is not dtypes.string or value.dims != ():
            return False
        node = self.only_reader(value)
        default = None if feature.default_value is None else np.asarray(feature.default_value, object).item()
        if node is None or default:  # An empty default fails to decode, as a missing feature does.
            return False
        decoder = None
        if node.op is codecs.DECODE_IMAGE:
            decoder = self.image(node)
        elif node.op is codecs.DECODE_RAW:
            decoder = self.raw(node, has_default=default is not None)
        elif node.op is codecs.PARSE_TENSOR:
            decoder = self.tensor(node)
        if decoder is None:
            return False
        result: Tensor = self.add(key, decoder.feature, decoder.last)
        for step in decoder.later:
            result = apply(step.op, [result, *step.inputs[1:]], [(result.dtype, result.dims)], {})[0]
        self.replacements[decoder.last] = result
        return True

    def image(self, node: Node) -> _Decoder | None:
        last, options, later = self.transform(node.outputs[0])
        if options:
            if node.attrs["dtype"] != tfrio.uint8:
                return None
            options["dtype"] = tfrio.float32
        return _Decoder(tfrio.ImageFeature(**(node.attrs | options)), last, later)

    def raw(self, node: Node, has_default: bool) -> _Decoder | None:
        if not node.attrs["little_endian"] or node.attrs["length"] is not None:
            return None
        last, shape = self.reshaped(node.outputs[0])
        if not _core_has(last.dtype) or (has_default and not shapes.size_of(last.dims)):
            return None
        is_image = last.ndim == 3 and last.dtype in (dtypes.uint8, dtypes.float32)
        last, options, later = self.transform(last) if is_image else (last, {}, [])
        if options:
            options["output_dtype"] = tfrio.float32
        return _Decoder(tfrio.RawFeature(node.attrs["dtype"].numpy, shape, **options), last, later)

    def tensor(self, node: Node) -> _Decoder | None:
        last = node.outputs[0]
        if (check := self.only_reader(last, "ensure_shape")) and shapes.is_static(check.outputs[0].dims):
            last = check.outputs[0]
        if not _core_has(last.dtype) or not shapes.is_static(last.dims):
            return None
        return _Decoder(tfrio.TensorFeature(last.dtype.numpy, last.dims), last, [])

    def reshaped(self, raw: Tensor) -> tuple[Tensor, Any]:
        """Follows `decode_raw` into a reshape whose sizes are constants or features."""
        if (node := self.only_reader(raw, "reshape")) is not None:
            shape = node.inputs[1]
            entries: Sequence[Any] | None = known_entries(shape)
            if isinstance(shape, SymbolicTensor):
                shape = _before_casts(shape)
                entries = list(map(self.size_named, shape.node.inputs)) if shape.node.op.name == "stack" else None
            if entries and None not in entries:
                return node.outputs[0], tuple(entries)
        return raw, raw.dims if shapes.is_static(raw.dims) else None

    def size_named(self, size: Tensor) -> int | str | None:
        """A size as the core takes it: a number, or the key of a required integer feature."""
        if not isinstance(size, SymbolicTensor):
            return int(size)
        key = self.key_of.get(id(_before_casts(size)))
        required = key is not None and size.dims == () and self.request.features[key].default_value is None
        return key if required and _before_casts(size).dtype is dtypes.int64 else None

    def transform(self, pixels: Tensor) -> tuple[Tensor, dict[str, Any], list[Node]]:
        """Follows an image through a central crop, a resize and what comes next.

        Returns the last tensor taken over, the feature's options, and the arithmetic that came before the resize.
        Interpolation is linear, so that can as well be done after it, on fewer pixels.
        """
        last, later, crop = pixels, [], {}
        if (node := self.only_reader(last, "cast")) and node.outputs[0].dtype is dtypes.float32:
            last = node.outputs[0]
        while last.dtype is dtypes.float32 and (node := self.only_reader(last, *_AFFINE)) and _per_channel(node):
            last = node.outputs[0]
            later.append(node)
        if (node := self.only_reader(last, "central_crop")) and isinstance(node.inputs[1], EagerTensor):
            last, crop = node.outputs[0], {"crop": "center", "crop_fraction": float(node.inputs[1])}
        node = self.only_reader(last, "resize")
        if node is None or node.attrs["method"] != "bilinear" or not isinstance(node.inputs[1], EagerTensor):
            return pixels, {}, []
        last = node.outputs[0]
        options: dict[str, Any] = crop | {
            "size": known_entries(node.inputs[1]),
            "method": resizing.BILINEAR_METHODS[node.attrs["grid"]],
            "antialias": node.attrs["antialias"],
        }
        while node := self.only_reader(last, "random_flip", "subtract", "realdiv"):
            if node.op.name == "random_flip":
                # Ops with one seed flip together, which holds only if they all draw in the same way.
                if "flip" in options or node.attrs["axis"] != -2 or node.attrs["stream"].seeded:
                    break
                options |= {"flip": True, "seed": node.attrs["stream"].as_seed()}
            else:
                option = "mean" if node.op.name == "subtract" else "std"
                values = _per_channel(node)
                if later or not values or option in options or "std" in options or (option == "std" and 0 in values):
                    break
                options[option] = values
            last = node.outputs[0]
        return last, options, later


def _core_has(dtype: dtypes.DType) -> bool:
    return dtype.kind in dtypes.REAL and dtype is not dtypes.bfloat16


def _per_channel(node: Node) -> list[float] | None:
    """The second operand, if it is one constant for the image or for each of its channels."""
    image, operand = node.inputs
    if not isinstance(operand, EagerTensor) or operand.value.ndim > 3:
        return None
    values: list[float] = operand.value.ravel().tolist()
    return values if len(values) == 1 or len(values) == operand.shape[-1] == image.shape[-1] else None


def _before_casts(tensor: SymbolicTensor) -> SymbolicTensor:
    while tensor.node.op.name == "cast" and tensor.dtype in (dtypes.int32, dtypes.int64):
        source = tensor.node.inputs[0]
        if not isinstance(source, SymbolicTensor):
            break
        tensor = source
    return tensor
