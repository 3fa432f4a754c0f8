"""Has the core take apart, or pack, elements that it holds. The pass `fuse_functions` uses this."""

from __future__ import annotations

from typing import Any, TypeVar

from tfrio._base import nest
from tfrio._base.arrays import ArraySpec
from tfrio._graph import frames
from tfrio._graph.graph import Graph, parts_of
from tfrio._graph.nodes import Leaf, Node
from tfrio._graph.table import basics
from tfrio._graph.traced import Traced
from tfrio._plan import computes
from tfrio._plan.marked import tracer_for
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.combine import Unbatch, row_spec
from tfrio._plan.steps.computing import Compute, Function, NativeUnbatch
from tfrio._plan.steps.packing import NativePack, Pack, values_of
from tfrio._plan.steps.values import Parse

S = TypeVar("S", bound=Step)


def packed(step: Pack) -> Step | None:
    written = step.as_written()
    if written.input.spec is None:
        return None
    lists = tracer_for(written.input).ours(lambda element: tuple(map(values_of, element.values())), "pack")
    compute = computes.then(step.input, Function(lists, "map", step.ignores_errors))
    if not isinstance(compute, Compute):
        return None
    labelled = compute.on(compute.input, packing=written.packing(written.input.spec))
    return _as(NativePack, step).on(labelled, written=written)


def taken_apart(step: Unbatch) -> Step | None:
    below, written = step.input, step.as_written().input
    if isinstance(below, Parse) and computes.parses_records(below) and computes.leaves_frames(below):
        below = computes.of_parse(below, below.input)
    if (compute := computes.as_open(below)) and (later := _decoded_later(step, compute)):
        return later
    if written.spec is None or (slots := computes.slots_of(below)) is None:
        return None
    leaves = compute.leaves if compute else tracer_for(written).element
    paths = list(nest.with_paths(leaves))
    is_as_expected = [path for path, _ in paths] == list(slots) and all(
        leaf.kind != "sparse" and (isinstance(slot, int) or len(slot) == len(leaf.parts))
        for (_, leaf), slot in zip(paths, slots.values(), strict=True)
    )
    return _unbatch(step, below, leaves) if is_as_expected else None


def _as(kind: type[S], step: Step, **more: Any) -> S:
    return kind(**{own.name: getattr(step, own.name) for own in step._fields}, **more)


def _unbatch(step: Unbatch, below: Step, leaves: Any) -> NativeUnbatch:
    levels = [len(leaf.parts) - 1 for leaf in nest.leaves(leaves)]
    native = _as(NativeUnbatch, step, leaves=nest.map_leaves(_row_of, leaves), levels=levels)
    return native.on(below, written=step.as_written())


def _row_of(leaf: Leaf) -> Leaf:
    """Inputs for one row. A ragged one loses its outermost splits."""
    values, *splits = leaf.parts
    dims = values.dims if splits else values.dims and values.dims[1:]
    parts = [(values.dtype, dims), *((each.dtype, (None,)) for each in splits[1:])]
    spec = row_spec(leaf.spec)._replace(kind="ragged" if splits[1:] else "dense")
    return Leaf(spec, [Node("input", None, (), dtype, own) for dtype, own in parts])


def _decoded_later(step: Unbatch, compute: Compute) -> Step | None:
    """If some of the results are decoded frames: takes them apart while they are still encoded, and decodes each."""
    results = nest.leaves(compute.leaves)
    if any(leaf.kind == "sparse" for leaf in results):
        return None
    firsts = frames.choose_first([leaf.parts[0] for leaf in nest.leaves(compute.joined()[0])])
    decodes = [
        node if frames.has_frames(node) and leaf.kind == "dense" and _rows_tell_their_shape(node) else None
        for node, leaf in zip(firsts, results, strict=True)
    ]
    if not any(decodes):
        return None
    tracer = computes.tracer_after(compute.leaves, compute.limit)

    def encoded(element: Any) -> tuple[Any, ...]:
        return tuple(
            own if decode is None else _inputs_of(own, decode)
            for own, decode in zip(nest.leaves(element), decodes, strict=True)
        )

    before = tracer.ours(encoded, "encoded")
    rows = _unbatch(step, computes.with_function(compute, Function(before, "map", False)), before.result)
    made = [own if decode is None else _decoded(own, decode) for own, decode in zip(rows.leaves, decodes, strict=True)]
    after = Graph("decode", rows.leaves, nest.pack(compute.leaves, made), compute.limit)
    skips = any(decode.place.skips for decode in decodes if decode)
    return computes.on_top_of(rows, Function(after, "map", skips, "decode each frame", is_late=True))


def _rows_tell_their_shape(decode: Node) -> bool:
    return not frames.chosen_from(decode) or all((decode.inputs[0].dims or ())[1:])


def _inputs_of(pixels: Traced, decode: Node) -> tuple[Traced, ...]:
    """The strings, and for each row the seed, if there is one."""
    strings, *seeds = (
        Traced(frames.still_encoded(pixels.node, decode, n)) for n in range(1 + len(frames.seeds_of(decode)))
    )
    return (strings, *(basics.broadcast(seed, [strings.size_at(0)]) for seed in seeds))


def _decoded(inputs: tuple[Leaf, ...], decode: Node) -> Leaf:
    node = decode.but(inputs=parts_of(inputs), dims=(decode.dims or ())[1:], within=None)
    return Leaf(ArraySpec(node.dims, node.dtype), [node])
