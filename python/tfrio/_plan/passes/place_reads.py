"""Decides when records are read and checked: at their source, by the parse that needs them, or in between.

A record that is read late arrives in its parser's cache, and one that a rank passes over is never read. But damage
must be found before a record waits in a buffer, takes a place in a batch or is counted.
"""

from __future__ import annotations

import contextlib
from dataclasses import replace

from tfrio._base.batching import Batching
from tfrio._plan.rewrite import rewrite
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.batches import Batch, Bucket
from tfrio._plan.steps.caching import Cache
from tfrio._plan.steps.combine import Concatenate, Interleave, Sample
from tfrio._plan.steps.kernels import Kernel
from tfrio._plan.steps.order import Distribute, IgnoreErrors, Prefetch, Repeat, Shuffle, Slice
from tfrio._plan.steps.reading import Check, Gather, Reader, TryOut
from tfrio._plan.steps.sources import Generated, Permuted, Records
from tfrio._plan.steps.values import Parse
from tfrio.errors import FailedPreconditionError

#: A read of a compressed file inflates about this much, and a request takes as long as this much does to arrive.
_WORTHWHILE_RUN_BYTES = 1 << 20


def place_reads(root: Step, reader: Reader, small_record_bytes: int, indexes_compressed: bool) -> Step:
    """Up to the mean size `small_record_bytes`, scattered records are read many at a time."""

    def rule(step: Step, reader: Reader) -> Step:
        if isinstance(step, Permuted):
            return _scattered(step, reader, small_record_bytes)
        if isinstance(step, Records):
            return _in_order(step, reader, indexes_compressed and reader.takes_runs)
        if isinstance(step, Interleave):
            inner = reader._replace(ranks=None, takes_runs=False, passes_most=False, counts=True)
            model = step.model and place_reads(step.model, inner, small_record_bytes, indexes_compressed)
            step = replace(step, reader=inner, model=model)
        return _with_checks(step, reader)

    return rewrite(root, rule, reader, _down)


def loaded(step: Step) -> Step:
    """`step`, with its records ready for Python."""
    return Check(step.is_skipping).on(step) if step.is_lazy else step


def _down(step: Step, _: int, reader: Reader) -> Reader:
    if isinstance(step, Parse):
        return reader._replace(schema=step.final_schema())
    if step.runs_graph:
        return Reader(computes=True)
    if isinstance(step, IgnoreErrors) and not step.input.may_skip and not (step.covered and step.ignores_errors):
        return reader._replace(schema=step.covered)
    if isinstance(step, Distribute):
        ranks = None if step.in_turn or step.block > 1 else step.world_size
        takes_runs = step.world_size > 1 and (ranks is not None or step.block > 1)
        return reader._replace(passes_most=True, ranks=ranks, takes_runs=takes_runs, buffers=False, counts=False)
    if isinstance(step, Cache | Bucket):
        return reader._replace(passes_most=False, ranks=None, takes_runs=False, buffers=True)
    if isinstance(step, Batch):
        return reader._replace(ranks=None, takes_runs=False, counts=False)
    if isinstance(step, Slice | Shuffle | Repeat | Concatenate):
        counts = reader.counts or isinstance(step, Sample) or (isinstance(step, Slice) and step.counts)
        buffers = reader.buffers or isinstance(step, Shuffle)
        return reader._replace(ranks=None, takes_runs=False, buffers=buffers, counts=counts)
    return Reader() if isinstance(step, Generated) or (step.needs_values and not isinstance(step, Kernel)) else reader


def _in_order(step: Records, reader: Reader, indexes_compressed: bool) -> Step:
    """The way that is chosen sets a rank's share, so it must not depend on whether an index has been saved."""
    if reader.passes_most:
        # Every rank reads a pipe whole, and compressed files too unless it takes long runs of them.
        with contextlib.suppress(FailedPreconditionError):
            index = step.source.index(step.is_skipping, inflates=indexes_compressed)
            if indexes_compressed or not index.has_compressed:
                return replace(step, access=_by_index(step, reader), ranks=reader.ranks, index=index)
    waits = (reader.schema is not None or reader.computes) and not reader.buffers and not step.is_skipping
    return replace(step, access="deferred") if waits else step


def _scattered(step: Permuted, reader: Reader, small_record_bytes: int) -> Step:
    step = replace(step, index=(index := step.source.index(step.is_skipping)))
    run = -(-_WORTHWHILE_RUN_BYTES * index.starts[-1] // max(index.stored_bytes, 1))
    is_remote = not all(file.is_local for file in step.source.files)
    if (index.has_compressed or is_remote) and 4 * step.block < run < index.starts[-1] // 32:
        cost = "inflates up to a megabyte" if index.has_compressed else "is a request"
        step = replace(step, caution=f"slow, since each read {cost}; block_size={run} would be fast")
    if not reader.passes_most:
        if step.block == 1 and index.stored_bytes <= index.starts[-1] * small_record_bytes:
            return Gather(step.is_skipping).on(step)
        if reader.buffers:
            return loaded(step)
    return replace(step, access=_by_index(step, reader))


def _by_index(step: Records, reader: Reader) -> str:
    return "checked by index" if step.is_skipping and reader.counts else "by index"


def _with_checks(step: Step, reader: Reader) -> Step:
    if isinstance(step, Bucket) and not step.fills:
        skips = step.input.is_skipping or step.tries_out
        is_done = step.is_measured and not (skips and reader.schema)
        return step if is_done else step.rewired(Check(skips, reader.schema).on(step.input))
    if isinstance(step, Batch):
        return _without_bad_records(step, reader)
    if isinstance(step, Distribute) and reader.buffers and not reader.passes_most and not step.is_listed:
        return loaded(step)
    if isinstance(step, IgnoreErrors) and not step.is_skipping and step.input.is_lazy:
        return step.rewired(loaded(step.input))  # a later parse is not covered, so the records are checked now
    if isinstance(step, Cache) and step.is_skipping and step.is_listed and reader.schema:
        return replace(step, tried_with=reader.schema.describe()[0])
    differ = len({(each.is_stored, each.is_skipping) for each in step.inputs}) > 1
    if (step.needs_values or isinstance(step, Prefetch | Bucket) or differ) and any(
        each.is_lazy for each in step.inputs
    ):
        return step.rewired(*map(loaded, step.inputs))
    return step


def _without_bad_records(step: Batch, reader: Reader) -> Step:
    """Under skipping, a record that will fail must be dropped before it takes a place in a batch."""
    records, schema = step.input, reader.schema
    if not (step.tries_out or records.is_skipping) or schema is None:
        return step.rewired(loaded(records)) if records.is_lazy and (step.fills or records.is_skipping) else step
    if records.is_stored:
        return step.rewired(Check(True, replace(schema, batching=schema.batching or Batching())).on(records))
    return step.rewired(TryOut(replace(schema, batching=None, mark_padding=False)).on(records))
