"""Has the workers copy the records that a shuffle buffer keeps, so that the ordering thread only moves pointers.

That reads ahead, so it is done only where a parse or a graph follows, which does so anyway.
"""

from __future__ import annotations

from tfrio._plan.rewrite import rewrite
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.combine import Interleave
from tfrio._plan.steps.order import Shuffle
from tfrio._plan.steps.reading import Copy
from tfrio._plan.steps.values import Parse


def copy_early(root: Step) -> Step:
    return rewrite(root, _copied, False, _down)


def _down(step: Step, _: int, reads_ahead: bool) -> bool:
    return isinstance(step, Parse) or step.runs_graph or (reads_ahead and (step.only_orders or step.is_listed))


def _copied(step: Step, reads_ahead: bool) -> Step:
    if not (reads_ahead and isinstance(step, Shuffle) and step.is_stored) or step.is_lazy or step.is_listed:
        return step
    below = step.input.walk()
    has_pipe = any(file.is_pipe for each in below for source in each.sources() for file in source.files)
    is_copied = any(isinstance(each, Copy) or each.name == "cache" for each in below)
    # A function that opens files may be called early, but no other of the user's.
    is_too_early = step.calls_python and not any(isinstance(each, Interleave) for each in below)
    return step if has_pipe or is_copied or is_too_early else step.rewired(Copy().on(step.input))
