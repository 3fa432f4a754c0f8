"""Has `unbatch().batch()` move runs of rows, where the elements are Python's, and not one row at a time."""

from __future__ import annotations

from dataclasses import replace

from tfrio._plan.rewrite import rewrite
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.batches import Batch
from tfrio._plan.steps.combine import Unbatch


def move_runs(root: Step) -> Step:
    return rewrite(root, _in_runs, None)


def _in_runs(step: Step, _: None) -> Step:
    if isinstance(step, Batch) and step.fills and step.how.mode == "stack" and type(step.input) is Unbatch:
        return step.rewired(replace(step.input, in_runs=True))
    return step
