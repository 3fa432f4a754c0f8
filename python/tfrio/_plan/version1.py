"""Reads the states of version 1. **This is frozen**: new code changes nothing here.

Such a state has a string for each step, and a position that mirrors the plan that ran. So the dataset is planned with
the passes and constants of that time, and the core rewrites the position from beside that plan. The drop-in parsed
and mapped in other places then, so its steps are first put where the strings say. Those are never run.
"""

from __future__ import annotations

import hashlib
import os
import re
import zlib
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfrio._base import nest
from tfrio._base.arguments import ENDLESS, Seed
from tfrio._base.batching import Batching
from tfrio._plan import states
from tfrio._plan.lowering import Lowering
from tfrio._plan.passes.share_early import share_early
from tfrio._plan.planner import Planner
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.batches import Windows
from tfrio._plan.steps.combine import Interleave, Unbatch
from tfrio._plan.steps.order import Prefetch
from tfrio._plan.steps.values import Map, Parse
from tfrio._schema.decoders import ImageFeature
from tfrio._schema.features import VarLenFeature
from tfrio._schema.schema import Schema
from tfrio.errors import InvalidArgumentError

_WORK = ("parse(", "map(numpy", "prefetch")
_FLAT_MAP = "interleave(cycle_length=1, block_length=1)"


class _Planner(Planner):
    def for_dataset(self, written: Step) -> Planner:
        return self


_PLANNER = _Planner(frozenset({"defer_parse", "fuse_kernels"}), 512, indexes_compressed=False)


def upgraded(state: Mapping[str, Any], root: Step) -> dict[str, Any]:
    """The epoch, seeds, ranks and position of today's state for the same place in `root`."""
    states.check_form(state, "pipeline")
    shape = _shape(share_early(root), list(map(str, state["pipeline"])))
    if state["files"] != (files := _files(shape)):
        raise InvalidArgumentError(f"the state is of other files, or they have changed: {state['files']}, not {files}")
    seeds, ranks = _seeds(shape, state["seeds"]), [list(pair) for pair in state["ranks"]]
    savers = [each if ranks == states.ranks_of(root) else states.as_rank(each, ranks) for each in (root, shape)]
    real, old = (Lowering(saver, seeds, _PLANNER) for saver in savers)
    position = real.plan.upgrade(old.plan, state["position"], state["epoch"], real.threads)
    chosen = [seeds[seed] for seed in states.left_to_chance(root)]
    return {"epoch": state["epoch"], "seeds": chosen, "ranks": ranks, "position": position}


def _shape(root: Step, strings: list[str]) -> Step:
    """The steps that `strings` describe. Raises if they are of another dataset than `root`."""
    ends = (step for step in root.walk() if getattr(step, "traced", None) is not None)
    planned, left = {id(step) for end in ends for step in end.walk()}, deque(strings)
    images = any(step.is_compiled and step.name == "map" and step.function.uses("decode") for step in root.walk())  # type: ignore[attr-defined]
    made: list[Step] = []
    # The steps before a cache come again, with the same seeds, for each dataset that is built on it.
    caches: dict[int, Step] = {}

    def take(*expected: str) -> bool:
        return bool(left) and left[0].startswith(expected) and bool(left.popleft())

    for step in root.walk():
        is_planned, own, first = id(step) in planned, _without_detail(_string(step)), len(made) - len(step.inputs)
        if is_planned and step.name in ("parse", "map", "prefetch"):
            continue
        if step.name == "traced":
            pass
        elif is_planned and step.name == "bucket_by_sequence_length" and take("group_by_window") and take(_FLAT_MAP):
            made[-1], step = Windows(id, 1).on(made[-1]), Interleave(id, 1, 1)
        elif is_planned and isinstance(step, Unbatch) and take(_string(like := Interleave(id, step.cycle, step.block))):
            step = like
        elif left and (_outline(left[0]) == _outline(own) if is_planned else _without_detail(left[0]) == own):
            left.popleft()
            step = _without_options(step) if is_planned else step
        else:
            raise _other_pipeline(strings, root)
        made[first:] = [step.on(*made[first:], written=None)]
        if step.name == "cache":
            made[-1] = caches.setdefault(id(step), made[-1])
        while is_planned and left and left[0].startswith(_WORK):
            made[-1] = _work(left.popleft(), images).on(made[-1])
    if left:
        raise _other_pipeline(strings, root)
    return made[0].checked()


def _other_pipeline(strings: list[str], root: Step) -> Exception:
    ours = ".".join(_string(step) for step in root.walk() if step.name != "traced")
    return InvalidArgumentError(f"the state is of another pipeline: {'.'.join(strings)}, not {ours}")


def _outline(string: str) -> str:
    """Without what the drop-in's planner chose."""
    drops = "drop_remainder" in string
    string = re.sub(r"^(filter|take_while)\(.*", r"\1", _without_detail(string), flags=re.S)
    string = re.sub(r"^(?:padded_|ragged_)?batch\((\d+).*", rf"batch \1 {drops}", string, flags=re.S)
    return re.sub(r"^bucket.*?(\[[\d, ]*\], \[[\d, ]*\]).*", rf"bucket \1 {drops}", string, flags=re.S)


def _without_options(step: Any) -> Any:
    if step.name in ("filter", "take_while"):
        return type(step)(id)
    if step.name == "bucket_by_sequence_length":
        return step.on(how=Batching("pad"), length="list", is_compiled=False)
    return step.on(how=Batching("pad")) if step.name.endswith("_batch") else step


def _work(string: str, images: bool) -> Step:
    """A step that is planned as the one that `string` describes."""
    if string.startswith("parse"):
        return Parse(Schema.of({"list": VarLenFeature(np.int64)} | ({"image": ImageFeature()} if images else {})))
    if string.startswith("prefetch"):
        return Prefetch(int(string == "prefetch"))
    return Map(id, 2 if ", parallel" in string else None, Seed(0) if ", seed=" in string else None)


def _seeds(shape: Step, values: Sequence[int]) -> dict[Seed, int]:
    """No string tells how many seeds the drop-in's parses had. None of those was left to chance."""
    steps = shape.walk()
    parses = [step for step in steps if isinstance(step, Parse) and step.features == ({}, {})]
    spare = len(values) - len({seed for step in steps for seed in step.seeds()})
    own = [[Seed(0) for _ in range(spare // len(parses))] if step in parses else step.seeds() for step in steps]
    seeds = list(dict.fromkeys(seed for each in own for seed in each))
    if len(values) != len(seeds):
        raise InvalidArgumentError(states.NO_STATE)
    return dict(zip(seeds, values, strict=True))


def _files(root: Step) -> str:
    files = states.files_of(root)
    digest = hashlib.sha256(b"".join(hashlib.sha256(file.fingerprint()).digest() for file in files))
    feeding: list[Any] = [step for opener in root.walk() if opener.name == "interleave" for step in opener.input.walk()]
    lists = (step.arrays for step in feeding if hasattr(step, "arrays") and not step.sources())
    leaves = (leaf for arrays in lists for leaf in nest.leaves(arrays))
    names = (name for leaf in leaves if isinstance(leaf, np.ndarray) and leaf.dtype == object for name in leaf.flat)
    digest.update(b"\0".join(os.path.basename(name) for name in names if isinstance(name, bytes)))
    return f"{len(files)} files, {digest.hexdigest()[:32]}"


def _without_detail(step: Any) -> str:
    """A numpy scalar is named by numpy's options for print."""
    return re.sub(r"np\.\w+\(([^()]*)\)", r"\1", str(step))


def _seed(seed: Seed) -> str:
    return f"seed={seed.value if seed.given else None}"


def _batching(step: Any) -> str:
    how = step.how
    options = {"padded_shapes": how.shapes, "padding_values": how.values, "pad_to_multiple_of": how.multiples}
    flags = {"truncate": how.truncate, "with_lengths": how.with_lengths, "drop_remainder": step.drop_remainder}
    given = {name: value for name, value in options.items() if value is not None} | {n: True for n in flags if flags[n]}
    return "".join(f", {name}={value!r}" for name, value in given.items())


def _string(step: Any) -> str:
    match step.name:
        case "TFRecordDataset":
            return (
                f"TFRecordDataset(num_parallel_reads={step.cycle}, on_error={'skip' if step.source.skips else 'raise'})"
            )
        case "global_shuffle" if step.reshuffle:
            return f"global_shuffle({_seed(step.seed)}, block_size={step.block}{', on_error=skip' * step.source.skips})"
        case "range":
            return repr(step.numbers)
        case "from_tensor_slices":
            return f"from_tensor_slices({step.arguments()['rows']} rows)"
        case "take" | "skip":
            return f"{step.name}({step.count})"
        case "shard":
            return f"shard({step.period}, {step.skip})"
        case "worker":
            return f"worker {step.skip // step.block} of {step.period // step.block}"
        case "repeat":
            return f"repeat({'' if step.count == ENDLESS else step.count})"
        case "shuffle":
            size = "all" if step.buffer_size == ENDLESS else step.buffer_size
            return f"shuffle({size}, {_seed(step.seed)}{', reshuffle_each_iteration=False' * (not step.reshuffle)})"
        case "distribute":
            return f"distribute(remainder={step.remainder})"
        case "prefetch":
            return "prefetch" if step.count else "prefetch(0)"
        case "sample_from_datasets":
            options = ", stop_on_empty_dataset=True" * step.stop_on_empty + ", rerandomize=False" * (not step.reshuffle)
            return f"sample_from_datasets(weights={list(step.weights)}, {_seed(step.seed)}{options})"
        case "zip":
            return f"zip({len(step.inputs)})"
        case "enumerate":
            return f"enumerate({step.start})"
        case "interleave":
            return f"interleave(cycle_length={step.cycle}, block_length={step.block})"
        case "parse":
            seeds = {name: seed.value for name, seed in step.schema.seeds.items() if seed.given}
            columns = sorted(repr((n, own.key, own.source, seeds.get(n))) for n, own in step.schema.columns.items())
            return f"parse({len(columns)} features, {zlib.crc32(repr(columns).encode()):08x})"
        case "map" | "filter" | "take_while":
            name = getattr(step.function, "__name__", type(step.function).__name__)
            return (
                f"{step.name}({name}{', parallel' * bool(step.threads)}{f', {_seed(step.seed)}' if step.seed else ''})"
            )
        case "cast":
            return (
                f"cast({', '.join(f'{what} to {to}' for what, to in [*step.by_key.items(), *step.by_dtype.items()])})"
            )
        case "stack":
            return f"stack({', '.join(f'{len(keys)} as {name}' for name, keys in step.groups.items())})"
        case "batch" | "padded_batch" | "ragged_batch":
            return f"{step.name}({step.batch_size}{_batching(step)})"
        case "bucket_by_sequence_length":
            length = "a function" if callable(step.length) else repr(step.length)
            options = _batching(step) + ", pad_to_bucket_boundary=True" * step.pad_to_boundary
            return f"{step.name}({length}, {list(step.boundaries)}, {list(step.batch_sizes)}{options})"
        case "group_by_window":
            return f"group_by_window({'a function' if callable(step.window_size) else step.window_size})"
        case "from_tensors" | "cache" | "ignore_errors" | "concatenate" | "unbatch":
            return str(step.name)
    return str(step.describe())  # a step that version 1 did not have, so that no state matches
