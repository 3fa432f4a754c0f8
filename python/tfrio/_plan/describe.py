"""The written steps as JSON's values, which are the same in every process and under every version of numpy."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrio._base.dtypes import dtype_name
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.order import Lowered, Prefetch
from tfrio._schema.features import Spec


def written_steps(root: Step) -> list[Step]:
    """Every step, sources first. One that the drop-in has planned stands for all those before it."""
    found, waiting = [], [root]
    while waiting:
        found.append(step := waiting.pop())
        waiting += () if isinstance(step, Lowered) and step.steps else step.inputs
    return found[::-1]


def plain(root: Step) -> list[dict[str, Any]]:
    """Each step that bears on the elements, with its arguments by name."""
    steps: list[Mapping[str, Any]] = []
    for step in written_steps(root):
        if isinstance(step, Lowered):
            steps += step.steps
        elif not isinstance(step, Prefetch):
            steps.append({"step": step.name} | step.arguments())
    return [{name: _plain(value) for name, value in step.items() if value is not None} for step in steps]


def _plain(value: Any) -> Any:
    if isinstance(value, Spec):
        settings = {name: _plain(own) for name, own in vars(value).items()}
        # A setting that a later version adds must not show, so those at their defaults never do.
        defaults = vars(type(value)(*list(vars(value).values())[: value._required]))
        required = list(settings)[: value._required]
        kept = {name: own for name, own in settings.items() if name in required or own != _plain(defaults[name])}
        return {"spec": type(value).__name__} | kept
    if isinstance(value, Mapping):
        return {str(_plain(key)): _plain(own) for key, own in value.items()}
    if isinstance(value, np.dtype):
        return dtype_name(value)
    if hasattr(value, "as_list"):
        return value.as_list() if value.rank is not None else None
    if hasattr(value, "__array__"):
        return _plain(np.asarray(value).tolist())
    if isinstance(value, list | tuple):
        return [_plain(own) for own in value]
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    is_json = isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value))
    return value if is_json else str(value)
