"""Chooses among strings before they are decoded, so that a frame which is not taken never is."""

from __future__ import annotations

from collections.abc import Sequence

from tfrio._base.dtypes import string
from tfrio._graph.nodes import Node, behind, rebuilt

DECODES = ("decode", "decode_audio")


def choose_first(wanted: Sequence[Node]) -> list[Node]:
    return rebuilt(wanted, _rule) if any(map(has_frames, behind(wanted))) else list(wanted)


def has_frames(node: Node) -> bool:
    """Whether it decodes an array of strings, whose axes lead."""
    return node.op in DECODES and bool(node.inputs[0].dims)


def seeds_of(decode: Node) -> list[Node]:
    return [each for each in decode.inputs if each.dtype != string]


def chosen_from(decode: Node) -> list[Node]:
    """The strings that its own were chosen from, if it needs them."""
    return [each for each in decode.inputs[1:] if each.dtype == string]


def still_encoded(node: Node, decode: Node, number: int) -> Node:
    """One of the inputs of the `decode` that `choose_first` makes of `node`."""
    return Node("still_encoded", number, [node], decode.inputs[number].dtype, decode.inputs[number].dims)


def _rule(_: Node, node: Node) -> Node:
    if not node.inputs or not has_frames(decode := node.inputs[0]):
        return node
    if node.op == "still_encoded":
        return decode.inputs[int(node.attrs)]
    strings, rank, dims = decode.inputs[0], len(decode.dims or ()), node.dims or ()
    lead = len(strings.dims or ())
    attrs, kept = node.attrs, len(dims) - (rank - lead)
    match node.op:
        case "size" if attrs < lead:
            return node.but(inputs=[strings])
        case "axes" if attrs[kept:] == list(range(lead, rank)):
            attrs = attrs[:kept]
        case "take" | "slice" if (attrs if node.op == "take" else attrs["axis"]) < lead:
            pass
        case _:
            return node
    chosen = node.but(attrs=attrs, inputs=[strings, *node.inputs[1:]], dtype=string, dims=dims[:kept])
    # If none is chosen, one of the others must tell the sizes of a frame.
    others = [strings] if None in dims[kept:] and not all(dims[:kept]) else []
    return decode.but(
        inputs=[chosen, *seeds_of(decode), *(chosen_from(decode) or others)], dims=dims, within=node.within
    )
