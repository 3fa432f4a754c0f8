"""Joins a parse and the compiled functions after it into one graph, which is put off as a parse is.

So `parse().map(f).shuffle().batch()` shuffles encoded records, and `f` writes into its batch. A filter stays in its
place and passes the records on. What this pass leaves alone still runs in the core, called for one element at a time.
"""

from __future__ import annotations

import contextlib
import math

from tfrio._base import nest
from tfrio._base.arrays import ArraySpec, is_fixed
from tfrio._base.batching import Batching
from tfrio._base.dtypes import bool_
from tfrio._graph.graph import Graph
from tfrio._graph.nodes import Leaf, Node
from tfrio._plan import computes, parts
from tfrio._plan.collecting import collecting
from tfrio._plan.marked import tracer_for
from tfrio._plan.rewrite import rewrite
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.batches import Batch, Bucket, Grouping
from tfrio._plan.steps.combine import Concatenate, Unbatch
from tfrio._plan.steps.computing import Compute, Function, Sieve
from tfrio._plan.steps.kernels import Kernel
from tfrio._plan.steps.order import Distribute, IgnoreErrors, Prefetch, Repeat, Shuffle
from tfrio._plan.steps.packing import NativePack, Pack, PackedBatches
from tfrio._plan.steps.padding import has_dict, marked
from tfrio._plan.steps.values import Call, Parse, limit_for
from tfrio._schema.columns import NotNativeError
from tfrio.errors import InvalidArgumentError

#: Rows with an array of this many elements are better written straight to their batch than carried to it.
_LARGE_SIZE = 4096


def fuse_functions(root: Step, takes_apart: bool) -> Step:
    """With `takes_apart`, the core also unbatches and packs the elements that it holds."""
    return rewrite(rewrite(root, _fused, takes_apart), _with_its_filters, None)


def _fused(step: Step, takes_apart: bool) -> Step:
    # Python then does the step, and raises any error in its place.
    with contextlib.suppress(NotNativeError, TypeError, InvalidArgumentError):
        if isinstance(step, Call) and step.is_compiled and not step.marks_its_result:
            # To ask for threads is to ask for reading ahead.
            return (
                computes.then(step.input, computes.function_of(step), bool(step.threads) and not step.consumes) or step
            )
        if isinstance(step, Kernel) and _follows_graph(step):
            written = step.as_written()
            return (
                computes.then(
                    step.input, computes.kernel_function(written, tracer_for(written.input), step.ignores_errors)
                )
                or step
            )
        if isinstance(step, Grouping) and step.fills and _follows_graph(step):
            return _grouped(step)
        if isinstance(step, Parse):
            return _in_its_sieve(step)
        if takes_apart and isinstance(step, Unbatch | Pack):
            return (parts.packed(step) if isinstance(step, Pack) else parts.taken_apart(step)) or step
    if isinstance(step, Concatenate):
        return _before_their_decode(step)
    if isinstance(step, Repeat | Prefetch):
        return _past_passes(step)
    if len(step.inputs) != 1 or (compute := computes.as_open(step.input)) is None:
        return step
    if isinstance(step, Distribute) and step.remainder == "pad":
        return _before_marking(step, compute)
    # What drops elements must do so in its place.
    is_free = not compute.may_drop or (_only_decodes(compute) and isinstance(step, Shuffle))
    waits = isinstance(step, IgnoreErrors) or (computes.only_moves(step) and is_free)
    return compute.on(step.rewired(compute.input)) if waits else step


def _past_passes(step: Repeat | Prefetch) -> Step:
    """The workers run ahead anyway, and need not come to rest at the end of each pass."""
    compute = step.input
    if not isinstance(compute, Compute) or isinstance(compute, Sieve):
        return step
    if isinstance(step, Prefetch):
        if compute.calls_python and step.ignores_errors and compute.batches is None:
            # A later function must still join the graph, since a value that it leaves out then cannot fail.
            return compute.on(step.rewired(compute.input))
        return step if compute.calls_python else compute
    drops = (compute.may_drop and not _only_decodes(compute)) or (compute.batches and compute.batches.skips)
    return step if drops else compute.on(_past_passes(step.rewired(compute.input)))


def _only_decodes(compute: Compute) -> bool:
    return all(function.is_late for function in compute.chain)


def _before_their_decode(join: Concatenate) -> Step:
    """Frames that are all decoded alike can be joined while they are still encoded."""
    first, *others = found = [computes.as_open(each) for each in join.inputs]
    if not first or not all(each and _only_decodes(each) and not each.may_drop for each in found):
        return join
    if any(
        each and (each.slots != first.slots or not each.chain[0].graph.is_like(first.chain[0].graph)) for each in others
    ):
        return join
    return first.on(join.rewired(*(each.input for each in join.inputs)))


def _before_marking(step: Distribute, compute: Compute) -> Step:
    """A rank takes its share of the records, which carry their own marks, and so works on no others."""
    if compute.schema is None or compute.may_drop or compute.marks_padding or not has_dict(compute.leaves):
        return step
    element = computes.tracer_after(compute.leaves, compute.limit).element
    mark = Node("input", {"value": len(compute.schema.columns), "part": 0}, (), bool_, ())
    graph = Graph("marks", element, marked(element, Leaf(ArraySpec((), bool_), [mark])), compute.limit)
    dealt = step.rewired(compute.input, in_turn=True)
    return computes.with_function(compute, Function(graph, "map", False)).on(dealt)


def _follows_graph(step: Step) -> bool:
    return (
        any(each.runs_graph and not each.is_stored for each in step.walk())
        and computes.slots_of(step.input) is not None
    )


def _grouped(step: Grouping) -> Step:
    written, compute = step.as_written(), computes.as_open(step.input)
    if written.input.spec is None:
        return step
    if (
        isinstance(step.input, NativePack)
        and isinstance(step, Batch)
        and step.how.mode == "stack"
        and not step.ignores_errors
    ):
        rows = step.input.rewired(step.input.input, fills=False)
        return PackedBatches(tuple(written.input.spec)).on(step.rewired(rows, fills=False))
    # Entries that come straight from a parse are batched by its rules.
    is_plain = not written.input.columns or all(map(is_fixed, nest.leaves(written.input.spec)))
    if not (written.input.hides_shapes or (step.how.mode == "stack" and is_plain)):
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
        else computes.then(made, Function(after, "map", step.ignores_errors, "join sparse and ragged parts")) or step
    )


def _lists_of_records(step: Grouping, compute: Compute) -> Step:
    """A record that will fail must be dropped before it takes a place in a batch, so a sieve does all the work."""
    sieve, measure = computes.sieve_before(compute.input), []
    if isinstance(step, Bucket):
        if step.pad_to_boundary or (callable(step.length) and not step.is_compiled):
            raise NotNativeError
        measure = [computes.measures(step, computes.tracer_after(compute.chain[-1].graph.element, compute.limit))]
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
        node.op not in ("decode", "call")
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
    if (compute := computes.as_open(step)) is None or not compute.reads_records:
        return step
    chain, records = computes.absorbed(compute, compute.chain, compute.input)
    return compute.on(records, chain=chain)
