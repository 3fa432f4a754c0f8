"""A state belongs to the written steps: it outlives passes, constants and releases, and suits nothing else."""

import itertools
import json
import pickle
from pathlib import Path

import chains
import numpy as np
import pytest
from chains import build, digest, resumed, stopped
from damage import ID

import tfrio
from tfrio import Dataset, TFRecordDataset
from tfrio._plan.planner import Planner
from tfrio.errors import InvalidArgumentError, ResourceExhaustedError

pytestmark = pytest.mark.filterwarnings("ignore::tfrio.errors.SkippedDataWarning")

#: Saved by the release 209b24b. Never write these again.
RELEASED = list(map(json.loads, (Path(__file__).parent / "data/states-1.jsonl").read_text().splitlines()))
PLANNERS = [
    Planner(),
    Planner(frozenset(), small_record_bytes=0, group_bytes=1),
    Planner(frozenset({"defer_parse"}), small_record_bytes=10**6, group_bytes=300),
    Planner(frozenset({"fuse_kernels"}), group_bytes=2**30),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return chains.write_files(tmp_path_factory.mktemp("states"))


@pytest.fixture
def plan_with(monkeypatch):
    return lambda planner: monkeypatch.setattr(tfrio.Iterator, "_planner", planner)


@pytest.mark.parametrize("case", RELEASED, ids=lambda case: ", ".join(case["words"]))
def test_a_released_state_goes_on_as_it_did(folder, plan_with, case):
    assert case["state"]["version"] == 1
    for planner in PLANNERS[:2]:
        plan_with(planner)
        assert digest(build(case["words"], folder)) == case["whole"]
        assert resumed(build(case["words"], folder), case["state"]) == case["rest"]


@pytest.mark.parametrize(
    "seed", [seed for seed in range(150) if not {"damaged", "zip", "unbatch"} <= {*chains.random_words(seed)}]
)
def test_a_state_loads_under_other_passes_and_constants(folder, plan_with, seed):
    """Left out are the pipelines that a zip refuses, since it cannot tell how much was lost."""
    words, rests = chains.random_words(seed), set()
    for saver in PLANNERS:
        plan_with(saver)
        state, rest = stopped(build(words, folder), 1 + seed % 11)
        rests.add(rest)
        for loader in PLANNERS:
            plan_with(loader)
            assert resumed(build(words, folder), state) == rest, (words, saver, loader)
    assert len(rests) == 1


def test_those_planners_do_make_other_plans(folder):
    written = build(["global small", "parse", "shuffle", "batch", "cast batches"], folder)._step
    plans = {tuple(step.describe() for step in each.for_dataset(written).plan(written).walk()) for each in PLANNERS}
    assert len(plans) == len(PLANNERS)


def test_a_state_names_what_was_written(folder):
    dataset = TFRecordDataset(folder / "small").parse(ID).shuffle(5, seed=3).prefetch(2).batch(2)
    assert stopped(dataset, 1)[0]["steps"] == [
        {"step": "TFRecordDataset", "num_parallel_reads": 1},
        {"step": "parse", "features": {"id": {"spec": "FixedLenFeature", "shape": [], "dtype": "int64"}}},
        {"step": "shuffle", "buffer_size": 5, "seed": 3, "reshuffle_each_iteration": True},
        {"step": "batch", "batch_size": 2},
    ]


def test_a_state_loads_with_other_read_ahead(folder):
    values = TFRecordDataset(folder / "small").parse(ID).shuffle(5, seed=3)
    variants = [
        values.map(dict).batch(2),
        values.map(dict, 2).prefetch(9).batch(2),
        values.map(dict).batch(2).prefetch(1),
    ]
    for saver, loader in itertools.permutations(variants, 2):
        state, rest = stopped(saver, 4)
        assert resumed(loader, state) == rest


def test_a_state_of_another_interleave_function_is_refused(folder):
    def opened(size):
        return chains.names(folder).interleave(lambda name: TFRecordDataset(name).shuffle(size, seed=1), 2)

    state, rest = stopped(opened(3), 5)
    assert resumed(opened(3), state) == rest
    with pytest.raises(InvalidArgumentError, match="another pipeline"):
        resumed(opened(4), state)


def test_a_state_of_other_slices_of_the_same_length_is_refused():
    up, down = np.arange(9), np.arange(9)[::-1]
    state, rest = stopped(Dataset.from_tensor_slices({"a": up, "b": down}), 2)
    assert resumed(Dataset.from_tensor_slices({"b": down, "a": up}), state) == rest
    for other in {"a": up, "b": up}, {"a": down, "b": up}:
        with pytest.raises(InvalidArgumentError, match="other files or arrays"):
            resumed(Dataset.from_tensor_slices(other), state)


def plus_one(number):
    return number + 1


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        (lambda chain, n: chain.concatenate(Dataset.range(n + 5, n + 6)), range(405)),
        (lambda chain, _: chain.map(plus_one), range(400, 405)),
        (lambda chain, _: chain.shuffle(1), range(5)),
    ],
)
def test_a_chain_of_hundreds_of_steps_runs_pickles_and_resumes(link, expected):
    chain = Dataset.range(5)
    for number in range(400):
        chain = link(chain, number)
    first, second = iter(chain), iter(pickle.loads(pickle.dumps(chain)))
    seen = list(itertools.islice(first, 3))
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert seen + list(second) == list(expected)


def test_a_chain_past_the_limit_is_refused():
    chain = Dataset.range(5)
    with pytest.raises(ResourceExhaustedError, match="1000 steps deep"):
        for _ in range(1000):
            chain = chain.skip(0)
