"""Moves the step that takes a rank's or a worker's share towards the source, so that no work is done on the rest."""

from __future__ import annotations

from tfrio._plan.rewrite import rewrite
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.batches import Batch
from tfrio._plan.steps.order import Distribute, WorkerShare


def share_early(root: Step) -> Step:
    return rewrite(root, _moved, None)


def _moved(share: Step, _: None) -> Step:
    # A function would lose the mark that padding carries.
    if not isinstance(share, WorkerShare) and not (isinstance(share, Distribute) and share.remainder != "pad"):
        return share
    passed, below = [], share.input
    while below.is_one_to_one or (isinstance(share, WorkerShare) and isinstance(below, Batch) and not below.may_skip):
        if isinstance(share, WorkerShare) and isinstance(below, Batch):
            share = share.widened(below.batch_size)
        passed.append(below)
        below = below.input
    moved: Step = share.rewired(below) if passed else share
    for step in reversed(passed):
        moved = step.rewired(moved)
    return moved
