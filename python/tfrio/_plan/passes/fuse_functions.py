"""Joins a parse and the compiled functions after it into one graph, which is put off as a parse is.

So `parse().map(f).shuffle().batch()` shuffles encoded records, and `f` writes into its batch. A filter stays in its
place and passes the records on. What this pass leaves alone still runs in the core, called for one element at a time.
"""

from __future__ import annotations

import contextlib
import math

from tfrio._base import nest
from tfrio._base.arrays import is_fixed
from tfrio._base.batching import Batching
from tfrio._plan import computes
from tfrio._plan.collecting import collecting
from tfrio._plan.marked import limit_for, tracer_for
from tfrio._plan.rewrite import rewrite
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.batches import Batch, Bucket, Grouping
from tfrio._plan.steps.computing import Compute, Function, Sieve
from tfrio._plan.steps.kernels import Kernel
from tfrio._plan.steps.order import IgnoreErrors, Prefetch
from tfrio._plan.steps.values import Call, Parse
from tfrio._schema.columns import NotNativeError
from tfrio.errors import InvalidArgumentError

#: Rows with an array of this many elements are better written straight to their batch than carried to it.
_LARGE_SIZE = 4096


def fuse_functions(root: Step) -> Step:
    return rewrite(rewrite(root, _fused, None), _with_its_filters, None)


def _fused(step: Step, _: None) -> Step:
    # Python then does the step, and raises any error in its place.
    with contextlib.suppress(NotNativeError, TypeError, InvalidArgumentError):
        if isinstance(step, Call) and step.is_compiled and not step.marks_its_result:
            return _then(step.input, computes.function_of(step)) or step
        if isinstance(step, Kernel) and _follows_graph(step):
            written = step.as_written()
            return (
                _then(step.input, computes.kernel_function(written, tracer_for(written.input), step.ignores_errors))
                or step
            )
        if isinstance(step, Grouping) and step.fills and _follows_graph(step):
            return _grouped(step)
        if isinstance(step, Parse):
            return _in_its_sieve(step)
    if len(step.inputs) != 1 or (compute := _open(step.input)) is None:
        return step
    if isinstance(step, Prefetch):
        return step if compute.calls_python else compute
    # What drops elements must do so in its place.
    waits = isinstance(step, IgnoreErrors) or (computes.only_moves(step) and not compute.may_drop)
    return compute.on(step.rewired(compute.input)) if waits else step


def _open(step: Step) -> Compute | None:
    """`step`, if more functions can join it."""
    return step if isinstance(step, Compute) and not isinstance(step, Sieve) and step.batches is None else None


def _follows_graph(step: Step) -> bool:
    return (
        any(each.runs_graph and not each.is_stored for each in step.walk())
        and computes.slots_of(step.input) is not None
    )


def _then(below: Step, function: Function) -> Step | None:
    compute = _open(below)
    if function.role != "map" and compute and compute.reads_records:
        return compute.on(computes.sieve_for(compute, function))
    if compute and (function.role == "map" or "take_while" not in {function.role, *compute.roles()}):
        return computes.with_function(compute, function)
    compute = computes.on_top_of(below, function)
    if compute and below.is_stored and function.role != "map":
        return computes.sieve_for(compute)
    return compute


def _grouped(step: Grouping) -> Step:
    written, compute = step.as_written(), _open(step.input)
    is_plain = step.how.mode == "stack" and all(map(is_fixed, nest.leaves(written.input.spec)))
    if written.input.spec is None or not (written.input.hides_shapes or is_plain):
        return step
    tracer = computes.tracer_after(compute.leaves, limit_for(written)) if compute else tracer_for(written.input)
    each_row, batches, after = collecting(tracer, step.how)
    batches, last = (
        batches._replace(are_whole=step.drop_remainder, skips=step.ignores_errors),
        Function(each_row, "map", False),
    )
    lists: Step
    if compute and compute.reads_records:
        compute = computes.with_function(compute, last._replace(skips=step.ignores_errors))
        lists = _lists_of_records(step, compute)
    elif isinstance(step, Bucket):
        return step
    else:
        compute = (
            computes.with_function(compute, last)
            if compute and not compute.may_drop
            else computes.on_top_of(step.input, last)
        )
        if compute is None:
            return step
        lists = step.rewired(compute.input, fills=False)
    made = compute.on(lists, batches=batches)
    return (
        made
        if after is None
        else _then(made, Function(after, "map", step.ignores_errors, "join sparse and ragged parts")) or step
    )


def _lists_of_records(step: Grouping, compute: Compute) -> Step:
    """A record that will fail must be dropped before it takes a place in a batch, so a sieve does all the work."""
    sieve, measure = computes.sieve_before(compute.input), []
    if isinstance(step, Bucket):
        if step.pad_to_boundary or (callable(step.length) and not step.is_compiled):
            raise NotNativeError
        measure = [
            computes.measures(
                step, computes.tracer_after(compute.chain[-1].graph.element, compute.chain[0].graph.limit)
            )
        ]
    # A sieve has found the features already, so it may as well do the rest.
    keeps = compute.may_drop or (
        bool(sieve or measure) and (_is_light(compute) or bool(sieve and not _is_light(sieve)))
    )
    if not keeps and not measure:
        return step.rewired(compute.input, fills=False)
    sifted = computes.sieve_for(
        compute.on(compute.input, chain=(*compute.chain[:-1], *measure, compute.chain[-1])), keeps=keeps
    )
    return step.rewired(sifted, fills=False, **{"is_measured": True} if measure else {})


def _is_light(compute: Compute) -> bool:
    nodes = (node for function in compute.chain if function.text for node in function.graph.nodes)
    return all(
        node.op != "decode"
        and len(node.dims or ()) < 3
        and math.prod(size or 1 for size in node.dims or ()) < _LARGE_SIZE
        for node in nodes
    )


def _in_its_sieve(parse: Parse) -> Step:
    """Batches of fixed shapes are the same whoever fills them, so a sieve before them may parse them too."""
    lists, columns = parse.input, parse.schema.columns.values()
    sieve = computes.sieve_before(lists.input) if isinstance(lists, Batch) and lists.how.mode == "stack" else None
    if (
        sieve is None
        or sieve.schema is None
        or not isinstance(lists, Batch)
        or not all(each.kind == "fixed" for each in columns)
    ):
        return parse
    compute = computes.of_parse(parse, lists.input)
    each_row, batches, _ = collecting(computes.tracer_after(compute.leaves, parse.schema.max_batch_bytes), Batching())
    compute = computes.with_function(compute, Function(each_row, "map", False))
    return compute.on(
        _lists_of_records(lists.rewired(lists.input, tries_out=False), compute),
        batches=batches._replace(are_whole=parse.whole_batches),
    )


def _with_its_filters(step: Step, _: None) -> Step:
    """A graph that has ended up just after its sieve does the work of both."""
    if (compute := _open(step)) is None or not compute.reads_records:
        return step
    chain, records = computes.absorbed(compute, compute.chain, compute.input)
    return compute.on(records, chain=chain)
