"""Moves a step that selects elements towards the source, so that less work is done on those it drops."""

from __future__ import annotations

from dataclasses import replace

from tfrio._base.arguments import Seed
from tfrio._plan.steps.base import Op
from tfrio._plan.steps.batches import Batch
from tfrio._plan.steps.order import Distribute, IgnoreErrors, Slice
from tfrio._plan.steps.sources import Permuted, Records
from tfrio._plan.steps.values import Parse, Reshaping
from tfrio.errors import InvalidArgumentError


def permuted(op: Op, seed: Seed, block: int, reshuffle: bool) -> Op:
    """`op` with its records read in a permuted order."""
    if type(op) is Records:
        return Permuted(op.source, 1, seed, block, reshuffle)
    if op.is_one_to_one or isinstance(op, Parse | Reshaping | IgnoreErrors):
        return op.on(permuted(op.input, seed, block, reshuffle))
    raise InvalidArgumentError(f"global_shuffle must come straight after TFRecordDataset, not after {op.describe()}")


def distributed(op: Op, step: Distribute) -> Op:
    """`op` followed by `step`, which runs as early as it can."""
    # A function would lose the mark that padding carries.
    if op.is_one_to_one and step.remainder != "pad":
        return op.on(distributed(op.input, step))
    return step.on(op)


def worker_share(op: Op, workers: int, worker: int, block: int = 1) -> Op:
    """Every `workers`th run of `block` elements, so that taking from the workers in turn gives the whole in order."""
    if op.is_one_to_one:
        return op.on(worker_share(op.input, workers, worker, block))
    if isinstance(op, Batch) and not op.may_skip:
        return op.on(worker_share(op.input, workers, worker, block * op.batch_size))
    return Slice(f"worker {worker} of {workers}", worker * block, block, workers * block, counts=False).on(op)


def least_share(op: Op) -> Op:
    """`op` as the last rank has it, whose share is the smallest."""
    op = op.on(*map(least_share, op.inputs))
    return replace(op, rank=op.world_size - 1) if isinstance(op, Distribute) else op
