"""Puts off a parse for as long as the steps only choose, order and group records.

The core then parses once, straight into padded batches. So `parse().shuffle().batch()` runs as
`shuffle().batch().parse()`. The first step that needs values ends the wait.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from tfrio._base.batching import Batching
from tfrio._plan.rewrite import rewrite
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.batches import Batch, Bucket, Grouping
from tfrio._plan.steps.caching import Cache
from tfrio._plan.steps.combine import Concatenate, Interleave
from tfrio._plan.steps.order import Distribute, IgnoreErrors, Prefetch
from tfrio._plan.steps.values import Collect, Parse, Pending, split_pending, still_to_do
from tfrio._schema.columns import NotNativeError
from tfrio._schema.schema import Schema


def defer_parse(root: Step, outer: Interleave | None, plan_inner: Callable[[Step, Interleave], Step]) -> Step:
    """The context of each step is whether a parse follows it."""

    def down(step: Step, _: int, is_parsed: bool) -> bool:
        if isinstance(step, IgnoreErrors) and step.covered is None:
            return is_parsed and step.input.may_skip
        return isinstance(step, Parse) or (is_parsed and not step.needs_values)

    def rule(step: Step, is_parsed: bool) -> Step:
        if isinstance(step, Interleave):
            return _past_interleave(step, is_parsed, plan_inner)
        if isinstance(step, Concatenate):
            return _past_join(step)
        if isinstance(step, Grouping):
            return _past_grouping(step) if step.fills else step
        if isinstance(step, Prefetch):
            return _unless_useless(step, is_parsed)
        if isinstance(step, Parse) and isinstance(records := step.input, Collect):
            # Records are all batched alike, so padding them says nothing about their features.
            return step.rewired(records.input, batching=Batching(), whole_batches=records.whole_batches)
        return _past_order(step) if step.only_orders and len(step.inputs) == 1 else step

    return rewrite(root, rule, bool(outer and outer.is_parsed), down)


def _past_order(step: Step) -> Step:
    pending, below = split_pending(step.input)
    if pending is None:
        return step
    if isinstance(step, Distribute) and step.remainder == "pad":
        # A record carries its own mark, but a value of Python's must be paired with one.
        return pending.rewired(step.rewired(below)) if below.is_stored else step
    if isinstance(step, Cache) and isinstance(pending, Parse):
        # A cache keeps records only where they are cheap to parse again.
        has_images = any(column.kind in ("image", "audio") for column in pending.schema.columns.values())
        return step if has_images or not below.is_stored else pending.rewired(step.rewired(below))
    if isinstance(step, IgnoreErrors) and isinstance(pending, Parse):
        return pending.rewired(step.rewired(below, covered=pending.final_schema()))
    return pending.rewired(step.rewired(below))


def _past_grouping(step: Grouping) -> Step:
    pending, below = split_pending(step.input)
    if pending is None:
        is_of_records = isinstance(step, Batch) and below.is_stored
        return (
            Collect(batching=step.how, whole_batches=step.drop_remainder).on(step.rewired(below, fills=False))
            if is_of_records
            else step
        )
    if not isinstance(pending, Parse) or pending.batching is not None or not _core_can_fill(pending, step.how):
        return step
    schema = pending.schema
    if isinstance(step, Bucket) and not step.is_measured:
        if not below.is_stored or not _core_can_measure(step, schema):
            return step
        measure = {"column": list(schema.columns).index(step.length), "axis": step.axis, "pad_to_boundaries": None}
        schema = replace(
            schema, bucket=measure | {"pad_to_boundaries": step.boundaries if step.pad_to_boundary else None}
        )
    lists = step.rewired(below, fills=False, tries_out=pending.is_skipping)
    return pending.rewired(lists, schema=schema, batching=step.how, whole_batches=step.drop_remainder)


def _core_can_fill(parse: Parse, how: Batching) -> bool:
    try:
        parse.final_schema().batched(how)
    except NotNativeError:
        return False
    return True


def _core_can_measure(step: Bucket, schema: Schema) -> bool:
    column = None if callable(step.length) else schema.columns.get(step.length)
    if step.pad_to_boundary and not all(other.varies_in_lengths_only for other in schema.columns.values()):
        return False  # the core would pad channels to the boundary too
    return column is not None and column.kind != "sparse"


def _unless_useless(step: Prefetch, is_parsed: bool) -> Step:
    """The core's part of a pipeline runs ahead anyway, a parse of stored records included."""
    pending, below = split_pending(step.input)
    parses_natively = below.is_stored and (is_parsed or isinstance(pending, Parse))
    return step if step.count and below.calls_python and not parses_natively else step.input


def _past_join(step: Concatenate) -> Step:
    pending: Pending | None = split_pending(step.input)[0]
    if pending is None or any(still_to_do(other) != still_to_do(pending) for other in step.inputs[1:]):
        return step
    return pending.rewired(step.rewired(*(each.input for each in step.inputs)))


def _past_interleave(step: Interleave, is_parsed: bool, plan_inner: Callable[[Step, Interleave], Step]) -> Step:
    """If the inner datasets are records that are all parsed alike, the parse can wait until they are merged."""
    if step.is_parsed is not None:
        return step
    step = replace(step, is_parsed=is_parsed)
    if step.first is None:
        return step
    pending, below = split_pending(model := plan_inner(step.first, step))
    if not below.is_stored or (isinstance(pending, Parse) and pending.schema.seeds):
        return step
    step = replace(step, model=below, left_to_do=still_to_do(model))
    return pending.rewired(step) if pending else step
