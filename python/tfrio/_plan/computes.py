"""Makes a `Compute` of a parse, or of a step whose elements the core holds. The passes for functions share this."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from tfrio._base import nest
from tfrio._base.dtypes import as_dtype
from tfrio._graph import crops
from tfrio._graph.graph import Graph
from tfrio._graph.nodes import Leaf, Node, Place
from tfrio._graph.table import basics
from tfrio._graph.traced import Traced
from tfrio._graph.tracing import Raggedness, Tracer, inputs_for
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.batches import Bucket
from tfrio._plan.steps.caching import Cache
from tfrio._plan.steps.combine import Interleave
from tfrio._plan.steps.computing import Adopt, Compute, Function, NativeUnbatch, Sieve, Slots
from tfrio._plan.steps.kernels import Kernel
from tfrio._plan.steps.order import Distribute, IgnoreErrors, Prefetch
from tfrio._plan.steps.packing import NativePack, PackedBatches
from tfrio._plan.steps.sources import Generated
from tfrio._plan.steps.values import Call, Parse
from tfrio._schema.columns import Column
from tfrio._schema.schema import Schema


def function_of(step: Call) -> Function:
    graph: Any = step.function
    return Function(graph, step.name, step.ignores_errors, f"{step.name}({graph.__name__})")


def tracer_after(leaves: Any, limit: int) -> Tracer:
    """For a function of elements that are like `leaves`."""

    def input_like(leaf: Leaf) -> Leaf:
        return Leaf(leaf.spec, [Node("input", None, (), part.dtype, part.dims) for part in leaf.parts])

    return Tracer(nest.map_leaves(input_like, leaves), limit)


def kernel_function(kernel: Kernel, tracer: Tracer, skips: bool) -> Function:
    return Function(tracer.ours(kernel.apply, kernel.name), "map", skips, kernel.name)


def measures(step: Bucket, tracer: Tracer) -> Function:
    """Gives the number of an element's bucket."""
    written = step.as_written()
    length: Any = written.length

    def bucket(element: Any) -> Any:
        if isinstance(length, Graph):
            own: Any = basics.with_axes(Traced(length.applied_to(tracer.element, False)[0].parts[0]), [])
            size = basics.require(own, own % 1 == 0, "element_length_func must return one whole number")
        else:
            size = element[length].shape[written.axis]
        return np.searchsorted(np.array(written.boundaries, np.int64), basics.lift(size), "right")

    return Function(tracer.ours(bucket, "measure"), "measure", False, f"measure({written.arguments()['length']})")


def parses_records(step: Step) -> bool:
    """Whether it is the core's parse of one record at a time, which a graph can do in its stead."""
    return isinstance(step, Parse) and step.batching is None and step.input.is_stored and not step.input.is_listed


def leaves_frames(parse: Parse) -> bool:
    """Whether a graph in its stead would decode lists of images itself."""
    return any(column.string_axes and _is_left_encoded(column) for column in parse.schema.columns.values())


def _is_left_encoded(column: Column) -> bool:
    """A graph may fuse a crop with a plain decode, and of a list, decode only the frames that it takes."""
    if column.kind != "image":
        return False
    return column.string_axes == 1 if column.string_axes else crops.only_decodes(column.source["image"]["decoder"])


def _encoded(schema: Schema) -> Schema:
    """With the strings of those images in their place, and after all columns, the seeds of any that are random."""
    columns, seeds = dict(schema.columns), dict(schema.seeds)
    for name, column in schema.columns.items():
        if _is_left_encoded(column):
            columns[name] = column.as_strings()
            if name in seeds:
                columns["seed", name], seeds["seed", name] = column.as_seed(), seeds.pop(name)
    return replace(schema, columns=columns, seeds=seeds)


def of_parse(parse: Parse, records: Step) -> Compute:
    """One that does what `parse` does to each of `records`, with any kernels that it has taken in."""
    written = replace(parse.as_written().schema, mark_padding=parse.marks_padding)
    schema = _encoded(written)
    element = inputs_for(schema.results(), lambda path: Raggedness(as_dtype(schema.columns[path[0]].layout["ragged"])))
    result = {name: element[name] for name in written.results()}
    for name, column in written.columns.items():
        if _is_left_encoded(column):
            seed = element["seed", name].parts[0] if name in written.seeds else crops.number(0)
            decoder, inputs, spec = column.source["image"]["decoder"], [*element[name].parts, seed], column.spec
            place = Place(feature=column.key.decode(errors="replace"))
            result[name] = Leaf(spec, [Node("decode", decoder, inputs, spec.dtype, spec.shape, place=place)])
    chain = [Function(Graph("parse", element, result, schema.max_batch_bytes), "map", parse.is_skipping)]
    for kernel in parse.kernels:
        tracer = tracer_after(chain[-1].graph.result, schema.max_batch_bytes)
        chain.append(kernel_function(replace(kernel, inputs=()), tracer, parse.is_skipping))
    slots = {(name,): number for number, name in enumerate(element)}
    return Compute(slots, tuple(chain), True, schema, parse.is_skipping).on(records)


def as_open(step: Step) -> Compute | None:
    """`step`, if more functions can join it."""
    return step if isinstance(step, Compute) and not isinstance(step, Sieve) and step.batches is None else None


def then(below: Step, function: Function, may_run_ahead: bool = False) -> Step | None:
    """`below`, and then `function`, if the core holds the elements or can take them over."""
    compute = as_open(below)
    if function.role != "map" and compute and compute.reads_records:
        return compute.on(sieve_for(compute, function))
    if compute and (function.role == "map" or "take_while" not in {function.role, *compute.roles()}):
        return with_function(compute, function)
    compute = on_top_of(below, function, may_run_ahead)
    return sieve_for(compute) if compute and below.is_stored and function.role != "map" else compute


def on_top_of(step: Step, function: Function, may_run_ahead: bool = False) -> Compute | None:
    """One that runs `function` on the elements of `step`, if the core holds those or can take them over."""
    if parses_records(step) and isinstance(step, Parse):
        return with_function(of_parse(step, step.input), function)
    if step.is_stored:
        return None if step.is_listed else Compute({(): 0}, (function,), True, None, step.is_skipping).on(step)
    if slots_of(step) is None and not step.is_listed and (may_run_ahead or all(map(_may_run_ahead, step.walk()))):
        step = Adopt(function.graph.element, ignores_errors=function.skips).on(step)
    slots = slots_of(step)
    return None if slots is None else Compute(slots, (function,)).on(step)


def _may_run_ahead(step: Step) -> bool:
    """The core reads far ahead, which the user's code would notice, and which may be slow."""
    if isinstance(step, Call):
        return step.is_compiled or getattr(step.function, "is_pure", False)
    if isinstance(step, Generated):
        return step.is_pure
    return not (isinstance(step, Interleave) and step.first is None)


def with_function(compute: Compute, function: Function) -> Compute:
    return compute.on(compute.input, chain=(*compute.chain, function))


def slots_of(step: Step) -> Slots | None:
    """Where the core has each array of the step's elements, if no Python has touched them."""
    found: list[Slots] = []
    waiting = [step]
    while waiting:
        step = waiting.pop()
        if isinstance(step, Compute | NativeUnbatch | Adopt) and not step.is_stored:
            numbers = itertools.count()
            found.append(
                {path: tuple(next(numbers) for _ in leaf.parts) for path, leaf in nest.with_paths(step.leaves)}
            )
        elif isinstance(step, Parse) and step.input.is_stored:
            found.append({(name,): number for number, name in enumerate(step.final_schema().describe()[1])})
        elif isinstance(step, NativePack | PackedBatches):
            names = step.names if isinstance(step, PackedBatches) else (step.written or step).spec
            found.append({(name,): number for number, name in enumerate(names)})
        elif only_moves(step) or isinstance(step, Prefetch):
            waiting += step.inputs
        else:
            return None
    return found[0] if all(slots == found[0] for slots in found) else None


def only_moves(step: Step) -> bool:
    """Whether it gives each element at most once, and as it is."""
    is_padding = isinstance(step, Distribute) and step.remainder == "pad"
    return step.only_orders and not is_padding and not isinstance(step, Cache) and not step.is_listed


def sieve_for(compute: Compute, *last: Function, keeps: bool = False) -> Sieve:
    """One for the records of `compute`, with its functions and `last`. It takes in a sieve that is just before it."""
    chain, records = absorbed(compute, (*compute.chain, *last), compute.input)
    return Sieve(compute.slots, chain, True, compute.schema, compute.skips_records, keeps=keeps).on(records)


def sieve_before(records: Step) -> Sieve | None:
    while isinstance(records, IgnoreErrors):
        records = records.input
    return records if isinstance(records, Sieve) else None


def absorbed(compute: Compute, chain: tuple[Function, ...], records: Step) -> tuple[tuple[Function, ...], Step]:
    """`chain` with the conditions of a sieve just before it, and the input of that. Else the two as they are."""
    sieve = sieve_before(records)
    if sieve is None or (sieve.schema is None) != (compute.schema is None):
        return chain, records
    # The core does not tell which condition has failed, so one that ends the dataset stays alone.
    conditions = [each.role for each in (*sieve.chain, *chain) if each.role in ("filter", "take_while")]
    if "take_while" in conditions and len(conditions) > 1:
        return chain, records
    shared = sum(each.role == "map" for each in sieve.chain)
    return (*sieve.chain, *chain[shared:]), _without(sieve, records)


def _without(sieve: Sieve, records: Step) -> Step:
    return sieve.input if records is sieve else records.rewired(_without(sieve, records.input))
