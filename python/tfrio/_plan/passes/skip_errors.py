"""Tells each step whether an `ignore_errors` covers it, and whether what it drops must leave a hole for a `zip`."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from tfrio._plan.rewrite import rewrite
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.caching import Cache
from tfrio._plan.steps.combine import Enumerate, Interleave, Unbatch, Zip
from tfrio._plan.steps.order import IgnoreErrors
from tfrio._plan.steps.sources import Generated
from tfrio._plan.steps.values import Call, Parse


class _Later(NamedTuple):
    ignores_errors: bool
    is_paired: bool


def skip_errors(root: Step, outer: Interleave | None = None) -> Step:
    return rewrite(root, _told, _Later(outer.ignores_errors, outer.is_paired) if outer else _Later(False, False), _down)


def _down(step: Step, number: int, later: _Later) -> _Later:
    if isinstance(step, Generated):
        return _Later(later.ignores_errors and not later.is_paired, False)
    if isinstance(step, Zip | Enumerate):
        return later._replace(is_paired=_is_paired(step, step.inputs[number], later))
    return later._replace(ignores_errors=True) if isinstance(step, IgnoreErrors) else later


def _told(step: Step, later: _Later) -> Step:
    if isinstance(step, Zip | Enumerate):
        step = replace(step, paired=tuple(_is_paired(step, each, later) for each in step.inputs))
    if later.is_paired and isinstance(step, Interleave | Unbatch | Cache):
        step = replace(step, is_paired=True)
    return replace(step, ignores_errors=True) if later.ignores_errors else step


def _is_paired(join: Step, source: Step, later: _Later) -> bool:
    # As in TensorFlow, an element that a later `ignore_errors` drops takes its number with it.
    if isinstance(join, Enumerate) and (later.is_paired or not later.ignores_errors):
        return later.is_paired
    waiting = [source]
    while waiting:
        if isinstance(step := waiting.pop(), IgnoreErrors):
            return False  # the user has asked for the next element to move up
        if not (later.ignores_errors and isinstance(step, Call | Parse)):
            waiting += step.inputs
    return True
