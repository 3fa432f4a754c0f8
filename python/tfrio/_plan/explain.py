"""What `Dataset.explain` prints."""

from __future__ import annotations

from tfrio._graph.mark import is_marked
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.batches import Bucket, Grouping
from tfrio._plan.steps.combine import Interleave
from tfrio._plan.steps.order import IgnoreErrors, Lowered
from tfrio._plan.steps.reading import Check, Copy
from tfrio._plan.steps.sources import Permuted, Records
from tfrio._plan.steps.values import Call, Collect, Parse


def as_written(root: Step) -> str:
    """The drop-in has planned its steps already, so it shows only the calls that it has traced."""
    if traced := [step.traced for step in root.walk() if isinstance(step, Lowered) and step.traced is not None]:
        calls = (f"{call['step']}({', '.join(call.get('functions', ()))})" for calls in traced for call in calls)
        return f"traced({', '.join(calls)})"
    texts: list[str] = []
    for step in root.walk():
        first = len(texts) - len(step.inputs)
        inputs = f"[{', '.join(texts[first:])}]." if len(step.inputs) > 1 else "".join(f"{t}." for t in texts[first:])
        texts[first:] = [inputs + step.describe()]
    return texts[0]


def as_it_runs(root: Step) -> list[str]:
    """A line for each step: who runs it, and what it does. One input among several is set in."""
    lines, waiting = [], [(root, 0)]
    is_drop_in = any(isinstance(step, Lowered) for step in root.walk())
    while waiting:
        step, level = waiting.pop()
        if isinstance(step, Interleave) and step.model is not None:
            waiting += [(step.model, level + 1), (step.rewired(step.input, model=None), level)]
            continue
        if isinstance(step, Grouping) and step.fills:
            lines.append(f"python  {'  ' * level}fill each batch")
        if not isinstance(step, IgnoreErrors | Lowered):
            lines.append(_line(step, level) + ("" if is_drop_in else _advice(step)))
        waiting += [(each, level + (len(step.inputs) > 1)) for each in step.inputs]
    return lines[::-1]


def _advice(step: Step) -> str:
    if isinstance(step, Permuted):
        return step.caution and f": {step.caution}"
    function = step.function if isinstance(step, Call) else getattr(step, "length", None)
    if not callable(function) or getattr(step, "is_measured", False):
        return ""
    if step.is_compiled:
        return ": compiled, but called for each element, since reading ahead would call your code early"
    if is_marked(function):
        return ": marked, but run as Python, since the types of its elements are unknown after Python's own"
    return ": tfrio.jit may make it native"


def what_it_does(step: Step) -> str:
    if isinstance(step, Records):
        return step.describe() + (": read and check" if step.access in ("checked", "deferred") else ", by index")
    if not isinstance(step, Parse):
        return step.describe()
    names = [*map(str, step.schema.columns)]
    text = f"parse {', '.join(names[:6])}{', ...' * (len(names) > 6)}{' into batches' * bool(step.batching)}"
    text += ", cast" * any(column.casts for column in step.schema.columns.values())
    return text + ", stack" * bool(step.schema.stacks)


def _line(step: Step, level: int) -> str:
    is_python = step.needs_values or (isinstance(step, Bucket) and step.fills)
    if isinstance(step, Parse | Collect):
        is_python = isinstance(step, Collect) or not step.input.is_stored
    works = isinstance(step, Check | Copy | Parse) or (step.runs_graph and step.name != "unbatch")
    on_workers = step.access in ("checked", "deferred") if isinstance(step, Records) else works and not is_python
    return f"{'python' if is_python else 'native'}  {'  ' * level}{what_it_does(step)}{' (workers)' * on_workers}"
