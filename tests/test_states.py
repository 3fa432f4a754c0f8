"""A state belongs to the written steps: it outlives passes, constants and releases, and suits nothing else."""

import itertools
import json
import pickle
from pathlib import Path

import chains
import drop_in_chains
import numpy as np
import pytest
from chains import build, digest, resumed, stopped
from damage import ID, put

import tfrio
import tfrio.compat as tf
from tfrio import Dataset, TFRecordDataset
from tfrio._plan.planner import Planner
from tfrio.errors import InvalidArgumentError, ResourceExhaustedError

pytestmark = pytest.mark.filterwarnings("ignore::tfrio.errors.SkippedDataWarning")

#: Saved by the release 209b24b. Never write these again.
RELEASED, RELEASED_DROP_IN = (
    list(map(json.loads, (Path(__file__).parent / "data" / name).read_text().splitlines()))
    for name in ("states-1.jsonl", "drop-in-states-1.jsonl")
)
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
        plan_with(planner._replace(indexes_compressed=False))
        assert "whole" not in case or digest(build(case["words"], folder)) == case["whole"]
        plan_with(planner)
        assert resumed(build(case["words"], folder), case["state"]) == case["rest"]


def test_a_state_that_gives_a_record_an_impossible_size_is_refused(folder):
    case = next(
        case for case in RELEASED if case["words"][:4] == ["global small", "ignore_errors", "parse lists", "drop lists"]
    )
    position = json.loads(case["state"]["position"])
    position["records"][1][5] = 2**64 - 1
    with pytest.raises(InvalidArgumentError, match="does not fit"):
        iter(build(case["words"], folder)).load_state_dict(case["state"] | {"position": json.dumps(position)})


def test_a_released_pass_that_deals_gzip_in_turn_can_be_saved_again(folder):
    case = next(case for case in RELEASED if case["words"][:3] == ["gzip", "parse", "distribute"])
    (iterator := iter(build(case["words"], folder))).load_state_dict(case["state"])
    assert resumed(build(case["words"], folder), iterator.state_dict()) == case["rest"]


@pytest.mark.parametrize("case", RELEASED_DROP_IN, ids=lambda case: ", ".join(case["words"]))
def test_a_released_state_of_the_drop_in_goes_on_as_it_did(folder, case):
    assert case["state"]["version"] == 1
    assert resumed(drop_in_chains.build(case["words"], folder), case["state"]) == case["rest"]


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


def slices(values):
    return Dataset.from_tensor_slices(values)


def by_two(number):
    return number % 2


def by_three(number):
    return number % 3


def vectors():
    return tf.data.Dataset.range(1, 30, output_type=tf.int32).map(lambda n: tf.range(n % 4))


@pytest.mark.parametrize(
    ("make", "one", "other"),
    [
        (lambda kind: slices([f"{kind}/{n}.jpg" for n in range(9)]), "cats", "dogs"),
        (lambda first: slices([f"https://host.invalid/get?id={first + n}" for n in range(9)]), 0, 100),
        (lambda shape: slices(np.arange(54).reshape(9, *shape)), (2, 3), (3, 2)),
        (lambda dtype: Dataset.range(9, output_type=dtype), "int64", "float32"),
        (lambda keys: Dataset.zip({key: Dataset.range(9).shuffle(9) for key in keys}), "ab", "ba"),
        (lambda size: vectors().padded_batch(2, [size]), 8, 16),
        (lambda value: vectors().padded_batch(2, padding_values=value), 0, -1),
        (lambda name: getattr(vectors(), name)(2), "ragged_batch", "padded_batch"),
        (lambda key: tf.data.Dataset.range(40).group_by_window(key, lambda _, few: few.batch(4), 4), by_two, by_three),
        (lambda length: tf.data.Dataset.range(40).bucket_by_sequence_length(length, [1], [2, 2]), by_two, by_three),
        (
            lambda order: order(tf.data.Dataset.range(9)),
            lambda d: d.map(by_two).batch(2),
            lambda d: d.batch(2).map(by_two),
        ),
    ],
)
def test_a_state_is_refused_by_a_pipeline_that_differs_in_one_thing(make, one, other):
    first = iter(make(one))
    next(first)
    state = json.loads(json.dumps(first.state_dict()))
    iter(make(one)).load_state_dict(state)
    with pytest.raises(InvalidArgumentError, match=r"another pipeline|other files or arrays"):
        iter(make(other)).load_state_dict(state)


def test_a_state_of_the_drop_in_has_no_private_names():
    state = iter(tf.data.Dataset.range(3).map(tf.range).ragged_batch(2)).state_dict()
    calls = [{"step": "map", "functions": ["range"]}, {"step": "ragged_batch", "functions": []}]
    assert state["steps"][-1] == {"step": "traced", "calls": calls}


def test_named_files_may_move_to_several_folders(tmp_path):
    def opened(*names):
        return slices([put(tmp_path / name, [name[-1].encode()] * 3) for name in names]).flat_map(TFRecordDataset)

    state, rest = stopped(opened("one/a", "two/b"), 2)
    assert resumed(opened("both/a", "both/b"), state) == rest
    with pytest.raises(InvalidArgumentError, match="other files"):
        resumed(opened("two/a", "one/a"), stopped(opened("one/a", "two/a"), 2)[0])


def crops(key):
    return tfrio.RawFeature(tfrio.uint8, (1, 900, 1), size=(1, 3), crop="random", value_key=key)


def test_each_unseeded_crop_keeps_its_seed_in_a_spec_of_another_order(tmp_path):
    path = put(tmp_path / "data", [tfrio.serialize_example({"blob": np.random.default_rng(0).bytes(900)})] * 9)
    state, rest = stopped(TFRecordDataset(path).parse({key: crops("blob") for key in "ab"}), 2)
    assert resumed(TFRecordDataset(path).parse({key: crops("blob") for key in "ba"}), state) == rest


def with_draw(row, rng):
    return row | {"draw": rng.integers(2**30)}


def test_unseeded_functions_inside_an_interleave_draw_the_same_after_loading(folder):
    def opened():
        return chains.names(folder).interleave(
            lambda name: TFRecordDataset(name).parse(ID).map(with_draw, with_rng=True), 2
        )

    state, rest = stopped(opened(), 5)
    assert resumed(opened(), state) == rest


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
