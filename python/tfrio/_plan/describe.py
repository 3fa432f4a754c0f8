"""The written steps as JSON's values, which are the same in every process and under every version of numpy."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrio._base.dtypes import dtype_name
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.batches import Batch
from tfrio._plan.steps.order import Lowered, Prefetch
from tfrio._plan.steps.values import Map, Parse
from tfrio._schema.features import Spec

#: What the drop-in's planner chooses, where the user has chosen none of it.
_PLANNED = {"function", "key_func", "length", "padded_shapes", "padding_values", "with_lengths"}


def plain(root: Step) -> list[dict[str, Any]]:
    """Each step that bears on the elements, sources first, with its arguments by name."""
    steps, waiting = [], [(root, False)]
    while waiting:
        step, is_planned = waiting.pop()
        is_end = isinstance(step, Lowered) and step.traced is not None
        waiting += [(each, is_planned or is_end) for each in step.inputs]
        if isinstance(step, Prefetch | Lowered) and not is_end:
            continue
        arguments = {name: value for name, value in step.arguments().items() if value is not None}
        if not is_planned:
            steps.append({"step": step.name} | _plain(arguments))
        elif not isinstance(step, Map | Parse):
            name = "batch" if isinstance(step, Batch) else step.name
            steps.append({"step": name} | _plain({key: arguments[key] for key in arguments if key not in _PLANNED}))
    return steps[::-1]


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
