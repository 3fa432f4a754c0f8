"""Finds the parse that a graph starts with, which the core does as it reads the records."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import tfrio
from tfrio.compat._basic_ops import creation, shaping
from tfrio.compat._core import dtypes, shapes
from tfrio.compat._core.graph import copy_graph, nodes_behind, placeholder
from tfrio.compat._core.tensor import Node, SymbolicTensor, Tensor, known_entries
from tfrio.compat._ops import parsing, sparse
from tfrio.compat._structures import specs


class Parse(NamedTuple):
    """The arguments of the native `parse`, the element that it gives, and the rest of the graph on top of that.

    `checked` are the features that are parsed even if nothing reads them, so that their absence is still an error.
    """

    features: dict[str, Any]
    lists: dict[str, Any] | None
    inputs: dict[str, Any]
    outputs: list[Tensor]
    checked: tuple[Tensor, ...]


def take_parse(records: Any, outputs: Sequence[Tensor]) -> Parse | None:
    """Gives `None` unless all that `outputs` do with `records` is to parse them."""
    readers: dict[Tensor, list[Node | None]] = defaultdict(list, {tensor: [None] for tensor in outputs})
    for each in nodes_behind(outputs):
        for tensor in (*each.inputs, *each.after):
            readers[tensor].append(each)
    node, *others = (isinstance(records, Tensor) and readers[records]) or [None]
    if node is None or others or node.op is not parsing.PARSE or node.after:
        return None
    request: parsing.Request = node.attrs["request"]
    features, lists, lengths = specs.assemble(node.attrs["result_specs"], node.outputs)
    if features.keys() & lists.keys() or any(readers[length] for length in lengths.values()):
        return None
    wanted = request.features | (request.lists or {})
    inputs: dict[str, Any] = {}
    replacements: dict[Tensor, Tensor] = {}
    for key, value in (features | lists).items():
        parts = specs.components(value)
        if not isinstance(wanted[key], tfrio.FixedLenFeature) and not any(readers[part] for part in parts):
            continue
        is_list = isinstance(wanted[key], tfrio.VarLenFeature) and not request.batch and request.lists is None
        if is_list and all(_only_densifies(reader, value) for reader in readers[value.indices]):
            wanted[key] = tfrio.FixedLenSequenceFeature([], value.dtype.numpy, allow_missing=True)
            inputs[key] = vector = placeholder(value.dtype, (None,))
            indices = creation.range_(shaping.size(vector, dtypes.int64))[:, None]
            replacements |= zip(parts, [indices, vector, shaping.shape(vector, dtypes.int64)], strict=True)
            for dense in filter(None, readers[value.indices]):
                replacements[dense.outputs[0]] = copy_graph([dense.inputs[1]], replacements)[0]
        elif key in features and (array := _as_array(wanted[key], value, readers)) is not None:
            wanted[key] = tfrio.RawFeature(array.dtype.numpy, array.dims)
            inputs[key] = replacements[array] = placeholder(array.dtype, array.dims)
        else:
            inputs[key] = specs.spec_of(value).placeholder()
            replacements |= zip(parts, specs.components(inputs[key]), strict=True)
    if not inputs:
        return None
    return Parse(
        {key: wanted[key] for key in inputs if key in features},
        request.lists and {key: wanted[key] for key in inputs if key in lists},
        inputs,
        copy_graph(outputs, replacements),
        tuple(inputs[key] for key in inputs if isinstance(wanted[key], tfrio.FixedLenFeature) and key in features),
    )


def _as_array(feature: Any, value: Any, readers: dict[Tensor, list[Node | None]]) -> Tensor | None:
    """The array of a fixed shape that is all that a string is used for. The parse can copy that straight to a batch."""
    if not isinstance(feature, tfrio.FixedLenFeature) or feature.default_value is not None or value.dims != ():
        return None
    for name in ("decode_raw", "reshape"):
        node, *others = readers[value] or [None]
        if node is None or others or node.after or node.op.name != name or not node.attrs.get("little_endian", True):
            return None
        if any(isinstance(size, SymbolicTensor) for size in node.inputs[1:]):
            return None
        value = node.outputs[0]
    is_plain = value.dtype.kind in dtypes.REAL and value.dtype is not dtypes.bfloat16
    return value if is_plain and shapes.size_of(value.dims) and value.dims == known_entries(node.inputs[1]) else None  # type: ignore[union-attr]


def _only_densifies(node: Node | None, value: Any) -> bool:
    """Whether it makes a dense vector of a `VarLenFeature`, which is just its values."""
    if node is None or node.op is not sparse.TO_DENSE or node.inputs[0] is not value.indices:
        return False
    values = node.inputs[1]
    while isinstance(values, SymbolicTensor) and values.node.op.name in ("cast", "look_up", "hash_bucket"):
        values = values.node.inputs[0]
    return values is value.values and node.inputs[2] is value.dense_shape
