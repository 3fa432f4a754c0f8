"""Has a parse do the `cast` or `stack` that follows it, on the workers and while its arrays are in cache."""

from __future__ import annotations

from dataclasses import replace

from tfrio._plan.rewrite import rewrite
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.kernels import Kernel
from tfrio._plan.steps.values import Parse
from tfrio._schema.columns import NotNativeError


def fuse_kernels(root: Step) -> Step:
    return rewrite(root, _fused, None)


def _fused(step: Step, _: None) -> Step:
    if not isinstance(step, Kernel) or not isinstance(parse := step.input, Parse):
        return step
    try:
        schema = step.fused_into(parse.final_schema())
    except NotNativeError:
        return step
    return parse.rewired(parse.input, schema=replace(schema, batching=None), kernels=(*parse.kernels, step))
