"""Runs a compiled filter or length on the records before their parse, which `defer_parse` can then put off further.

So `parse().filter(f).batch()` parses what `f` uses, and the rest only of the records that pass, into full batches.
"""

from __future__ import annotations

from tfrio._plan import computes
from tfrio._plan.rewrite import rewrite
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.batches import Bucket
from tfrio._plan.steps.values import Filter, Parse


def sift_records(root: Step) -> Step:
    return rewrite(root, _sifted, None)


def _sifted(step: Step, _: None) -> Step:
    if not step.is_compiled or not isinstance(parse := step.input, Parse) or not computes.parses_records(parse):
        return step
    compute = computes.of_parse(parse, parse.input)
    if isinstance(step, Filter):
        return parse.rewired(computes.sieve_for(compute, computes.function_of(step)))
    if isinstance(step, Bucket) and not step.is_measured and not step.pad_to_boundary:
        measure = computes.measures(step, computes.tracer_after(compute.leaves, parse.schema.max_batch_bytes))
        return step.rewired(parse.rewired(computes.sieve_for(compute, measure)), is_measured=True)
    return step
