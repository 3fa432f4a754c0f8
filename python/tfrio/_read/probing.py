"""Looks at the first dataset that the function of an interleave makes, so that the planner knows what to expect."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from tfrio._plan.steps.base import Step
from tfrio._plan.steps.combine import Interleave
from tfrio._plan.steps.sources import Generated, Records
from tfrio._read.iterator import Iterator


def interleaved(source: Step, function: Callable[..., Any], cycle: int, block: int) -> Interleave:
    """The step, with its first inner dataset if that reads records and is cheap to find: the input is names."""
    step = Interleave(function, cycle, block).on(source)
    if source.consumes or any(isinstance(each, Generated | Records | Interleave) for each in source.walk()):
        return step
    # Whatever fails here fails again when the dataset runs, in its proper place.
    with contextlib.suppress(Exception), Iterator(source) as elements:
        first = step.inner(next(elements))
        if any(isinstance(each, Records) for each in first.walk()):
            return step.on(source, first=first)
    return step
