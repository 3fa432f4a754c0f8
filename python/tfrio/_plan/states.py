"""Saved states. One describes the steps that the user wrote, and nothing of how they ran."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from tfrio._base.arguments import Seed
from tfrio._plan.describe import plain
from tfrio._plan.rewrite import edited
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.batches import Batch
from tfrio._plan.steps.combine import Enumerate, Interleave
from tfrio._plan.steps.order import Distribute, Lowered, Prefetch, Repeat, Slice, WorkerShare
from tfrio._plan.steps.sources import Generated, Permuted, Slices
from tfrio._plan.steps.values import Parse
from tfrio._storage.base import File
from tfrio.errors import FailedPreconditionError, InvalidArgumentError

VERSION = 2
NO_STATE = "this is not a state that `state_dict` gave"


def files_of(root: Step) -> list[File]:
    """Raises if the dataset cannot be run again."""
    steps = root.walk()
    files = [file for step in steps for source in step.sources() for file in source.files]
    if pipes := [file.name for file in files if file.is_pipe]:
        raise FailedPreconditionError(f"{pipes[0]}: a pipe cannot be read again, so it has no state", pipes[0])
    if any(isinstance(step, Generated) and not step.is_pure for step in steps):
        raise FailedPreconditionError("a generator cannot be resumed, so it has no state")
    if root.consumes:
        raise FailedPreconditionError("a function that reads another iterator cannot be resumed; use zip")
    return files


def identity(root: Step) -> dict[str, Any]:
    """What a state must agree with."""
    import hashlib  # which loads OpenSSL, and so costs 5 MiB

    files = files_of(root)
    digest = hashlib.sha256(b"".join(hashlib.sha256(file.fingerprint()).digest() for file in files)).hexdigest()
    data = {"files": f"{len(files)} files, {digest[:32]}", "arrays": _arrays(root)}
    return {"version": VERSION, "steps": plain(root)} | data


def _arrays(root: Step) -> list[str]:
    """A digest of each step's arrays. Strings that go into an interleave are taken for the names of files."""
    steps = root.walk()
    opened = {id(step) for opener in steps if isinstance(opener, Interleave) for step in opener.walk()}
    slices = (step for step in steps if isinstance(step, Slices) and not step.sources())
    return [step.digest_as_names if id(step) in opened else step.digest for step in slices]


def left_to_chance(root: Step) -> list[Seed]:
    """In the order in which a state lists them, which does not follow that of a spec's keys."""

    def seeds(step: Step) -> list[Seed]:
        if isinstance(step, Parse):
            return [step.schema.seeds[name] for name in sorted(step.schema.seeds, key=str)]
        return step.seeds()

    return list(dict.fromkeys(seed for step in root.walk() for seed in seeds(step) if not seed.given))


def numbered_seeds(inner: Step) -> dict[Seed, int]:
    """The seeds that a dataset inside an interleave leaves to chance. Each one's value follows from its number.

    So saved states depend on this order: a parse before its input, and other steps after theirs.
    """
    seeds: list[Seed] = []
    waiting = [(inner, False)]
    while waiting:
        step, is_done = waiting.pop()
        if is_done != isinstance(step, Parse):
            seeds += (seed for seed in step.seeds() if not seed.given)
        if not is_done:
            waiting += [(step, True), *((each, False) for each in reversed(step.inputs))]
    return {seed: number for number, seed in enumerate(dict.fromkeys(seeds))}


def ranks_of(root: Step) -> list[list[int]]:
    return [[step.rank, step.world_size] for step in root.walk() if isinstance(step, Distribute)]


def described_inner(inner: Step) -> str:
    """What a state notes of a dataset inside an interleave. A share of it there suits no other rank."""

    def shares(root: Step) -> list[dict[str, int]]:
        firsts = (step.first for step in root.walk() if isinstance(step, Interleave) and step.first is not None)
        own = [{"rank": rank, "world_size": world_size} for rank, world_size in ranks_of(root)]
        return own + [share for first in firsts for share in shares(first)]

    return json.dumps([*plain(inner), *shares(inner)], sort_keys=True)


def check_form(state: Mapping[str, Any], steps: str) -> None:
    """Raises unless each part is of its type. `steps` is the key of the description in that version."""

    def are_numbers(values: Any) -> bool:
        return isinstance(values, Sequence) and all(isinstance(n, Integral) and 0 <= int(n) < 2**64 for n in values)

    lists, texts = [state.get(steps), state.get("ranks"), state.get("arrays", ())], ["files", "position"]
    if not (
        all(isinstance(each, Sequence) for each in lists)
        and all(isinstance(state.get(key), str) and not re.search("[\ud800-\udfff]", state[key]) for key in texts)
        and all(map(are_numbers, [[state.get("epoch")], state.get("seeds"), *state["ranks"]]))
        and all(len(pair) == 2 and pair[0] < pair[1] for pair in state["ranks"])
    ):
        raise InvalidArgumentError(NO_STATE)


def check(state: Any, own: Mapping[str, Any], seeds: int) -> None:
    """Raises unless `state` is of the dataset whose identity is `own`, and which leaves that many seeds to chance."""
    if not isinstance(state, Mapping):
        raise InvalidArgumentError(NO_STATE)
    if state.get("version", VERSION) != VERSION:
        raise InvalidArgumentError(f"the state has version {state['version']}, and this tfrio reads up to {VERSION}")
    check_form(state, "steps")
    for number, (theirs, ours) in enumerate(itertools.zip_longest(state["steps"], own["steps"]), 1):
        if theirs != ours:
            raise InvalidArgumentError(f"the state is of another pipeline: its step {number} is {theirs}, not {ours}")
    if state["files"] != own["files"]:
        raise InvalidArgumentError(
            f"the state is of other files, or they have changed: {state['files']}, not {own['files']}"
        )
    if list(state.get("arrays", ())) != own["arrays"]:
        raise InvalidArgumentError("the state is of other files or arrays than from_tensor_slices has now")
    if len(state["seeds"]) != seeds:
        raise InvalidArgumentError(NO_STATE)


def as_rank(root: Step, ranks: list[list[int]]) -> Step:
    """The dataset of another rank, if every rank's state tells where all of them stand."""
    chain = [root]
    while _keeps_step(chain[-1]):
        chain.append(chain[-1].input)
    *later, dealer = chain
    if isinstance(dealer, Distribute) and len(ranks) == 1 and _stay_together(dealer, later):
        rank, world_size = ranks[0]
        # Workers stand at different places, so what is left of them cannot be dealt anew.
        has_workers = any(isinstance(step, WorkerShare) and step.period > 1 for step in root.walk())
        can_resize = any(isinstance(step, Permuted) for step in dealer.walk()) and not has_workers
        if world_size == dealer.world_size or can_resize:
            other = replace(dealer, rank=rank, world_size=world_size)
            return edited(root, lambda step: other if step is dealer else step)
    raise InvalidArgumentError(
        f"the state is of (rank, world_size) {json.dumps(ranks)}. The number of ranks can change only after "
        "global_shuffle and without a loader's workers. A state suits another rank only if the steps after distribute "
        "just parse, map, batch, enumerate, take or repeat equal shares, and if bad records are skipped, only if "
        "distribute comes last, after the batching"
    )


def _keeps_step(step: Step) -> bool:
    """Whether, after equally many elements, the step has used equally many on every rank and holds none."""
    if isinstance(step, Slice):
        return isinstance(step, WorkerShare) or (step.skip == 0 and step.block == step.period)
    return step.is_one_to_one or isinstance(step, Batch | Enumerate | Repeat)


def _stay_together(dealer: Distribute, later: list[Step]) -> bool:
    """A rank with a smaller share starts its next pass sooner, and only its own rank finds that a record is bad."""
    if dealer.remainder == "uneven" and any(isinstance(step, Repeat) and step.count != 1 for step in later):
        return False
    only_hand_on = all(isinstance(step, WorkerShare | Prefetch | Lowered) for step in later)
    return not dealer.may_skip or (dealer.is_batched and only_hand_on)


def check_between_elements(position: str, is_same_size: bool) -> None:
    """Raises if a rank was interrupted with some of its own elements in hand, which no other rank may take."""
    stages = json.loads(position)["stages"]
    stage = stages[-1]
    while True:
        if stage.get("held") or stage.get("dealt") or any("put_back" in since for since in stage.get("since", ())):
            raise InvalidArgumentError("the state was taken in the middle of an element, so it suits only its own rank")
        if stage["step"] == "deal" and stage["given"] and not is_same_size:
            raise InvalidArgumentError(
                f"the state was taken {stage['given']} elements into a run of block_size, and the number of ranks can "
                "change only between two runs"
            )
        if stage["step"] in ("distribute", "deal") or not stage.get("inputs"):
            return
        stage = stages[stage["inputs"][-1]]
