"""Has a decode do the slices and the transform that follow it, so that it makes no pixels that are cropped away."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrio._base.dtypes import int64, uint8, uint16
from tfrio._graph.nodes import Node, behind, rebuilt

_WHOLE = (0, 2**62)


def fuse_crops(wanted: Sequence[Node]) -> list[Node]:
    if not any(node.op == "decode" for node in behind(wanted)):
        return list(wanted)
    wanted = rebuilt(wanted, _size_from_header)
    uses = Counter([*wanted, *(each for node in behind(wanted) for each in node.inputs)])

    def rule(old: Node, node: Node) -> Node:
        if node.op not in ("slice", "transform") or uses[old.inputs[0]] > 1 or not _is_bare(decode := node.inputs[0]):
            return node
        inputs, attrs = (_sliced if node.op == "slice" else _transformed)(decode, node)
        return node.but(op="decode", inputs=inputs, attrs=attrs, place=decode.place) if inputs else node

    return rebuilt(wanted, rule)


def only_decodes(decoder: dict[str, Any]) -> bool:
    steps = decoder["transform"]
    return steps["layout"] == "HWC" and not any(steps[name] for name in ("size", "crop", "flip", "mean", "std"))


def _is_bare(node: Node) -> bool:
    return node.op == "decode" and node.inputs[0].dims == () and only_decodes(node.attrs)


def number(value: int) -> Node:
    return Node("constant", np.array(value, int64), (), int64, ())


def _size_from_header(_: Node, node: Node) -> Node:
    if node.op != "size" or not _is_bare(decode := node.inputs[0]):
        return node
    shape = node.but(op="image_shape", attrs=decode.attrs, inputs=decode.inputs[:1], dims=(3,), place=decode.place)
    return node.but(op="take", attrs=0, inputs=[shape, number(node.attrs)])


def _sliced(decode: Node, node: Node) -> tuple[Sequence[Node], Any]:
    (_, step, *given), axis = node.inputs, node.attrs["axis"]
    bounds = list(decode.inputs[2:] or map(number, _WHOLE * 2))
    own = bounds[2 * axis : 2 * axis + 2]
    if [each.attrs if each.op == "constant" else None for each in (step, *own)] != [1, *_WHOLE]:
        return (), None
    bounds[2 * axis : 2 * axis + 2] = [
        given.pop(0) if is_given else own[n] for n, is_given in enumerate(node.attrs["bounds"])
    ]
    return [*decode.inputs[:2], *bounds], decode.attrs


def _transformed(decode: Node, node: Node) -> tuple[Sequence[Node], Any]:
    # A decoder whose result is uint16 widens its samples, which a transform does not.
    if decode.dtype != uint8 or node.dtype == uint16 or any(node.attrs["sides"]):
        return (), None
    return [decode.inputs[0], node.inputs[1], *decode.inputs[2:]], decode.attrs | {"transform": node.attrs["transform"]}
