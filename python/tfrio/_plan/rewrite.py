"""The one way in which a tree of steps is rewritten."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from tfrio._plan.steps.base import Step

C = TypeVar("C")


def rewrite(
    root: Step, rule: Callable[[Step, C], Step], context: C, down: Callable[[Step, int, C], C] | None = None
) -> Step:
    """Applies `rule` to each step, inputs first. A tree in which nothing changes is returned as it is.

    `down` gives the context of a step's nth input from the step's own.
    """
    done: list[Step] = []
    waiting = [(root, context, False)]
    while waiting:
        step, own, has_inputs = waiting.pop()
        if step.inputs and not has_inputs:
            inputs = [(each, down(step, n, own) if down else own, False) for n, each in enumerate(step.inputs)]
            waiting += [(step, own, True), *reversed(inputs)]
            continue
        first = len(done) - len(step.inputs)
        is_same = all(new is old for new, old in zip(done[first:], step.inputs, strict=True))
        done[first:] = [rule(step if is_same else step.rewired(*done[first:]), own)]
    return done[0]


def edited(root: Step, rule: Callable[[Step], Step]) -> Step:
    """Another dataset, as if the user had written what `rule` makes of each step."""

    def as_written(step: Step, _: Any) -> Step:
        return rule(step.on(*step.inputs, written=None) if step.written else step)

    return rewrite(root, as_written, None).checked()
