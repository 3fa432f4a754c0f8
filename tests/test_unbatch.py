"""`unbatch` in the core, held to the same steps run through Python."""

import numpy as np
import pytest
from elements import assert_fits, is_native, listed, plain, stored

import tfrio
from tfrio import Dataset, errors
from tfrio._plan.planner import Planner

ID = tfrio.FixedLenFeature([], tfrio.int64)
LISTS = {
    "steps": tfrio.FixedLenSequenceFeature([], tfrio.int64, allow_missing=True),
    "pairs": tfrio.FixedLenSequenceFeature([2], tfrio.float32, allow_missing=True),
    "names": tfrio.FixedLenSequenceFeature([], tfrio.string, allow_missing=True),
}


def episode(number):
    steps = [10 * number + step for step in range(number * 3 % 5)]
    lists = {"steps": steps, "pairs": np.repeat(np.float32(steps), 2), "names": [b"\0" * (own % 3) for own in steps]}
    return lists | {"id": number, "words": list(range(number)), "lengths": [1] * number}


@pytest.fixture
def records(tmp_path):
    return stored(tmp_path / "data", map(episode, range(9)))


class InPython(tfrio.Iterator):
    _planner = Planner(Planner().passes - {"take_apart", "move_runs"})


def noisy(row, rng):
    return row | {"noise": rng.random()}


RAGGED = {"words": tfrio.RaggedFeature(tfrio.int64), "id": ID}
NESTED = {"words": tfrio.RaggedFeature(tfrio.int64, partitions=[tfrio.RaggedFeature.RowLengths("lengths")])}
NATIVE = {
    "rows": lambda d: d.parse(LISTS).unbatch(),
    "runs": lambda d: d.parse(LISTS).unbatch().batch(4),
    "shuffled": lambda d: d.parse(LISTS).unbatch().shuffle(5, seed=0).batch(3),
    "shuffled batches": lambda d: d.parse(LISTS).unbatch().batch(3).shuffle(3, seed=0).repeat(2),
    "sliced": lambda d: d.parse(LISTS).unbatch().skip(2).shard(3, 1).batch(2, drop_remainder=True),
    "dealt": lambda d: d.parse(LISTS).unbatch().distribute(1, 2).batch(3),
    "twice": lambda d: d.parse({"pairs": LISTS["pairs"]}).unbatch().unbatch().batch(5),
    "rebatched": lambda d: d.parse({"id": ID}).batch(4).unbatch().batch(3).unbatch(),
    "ragged": lambda d: d.parse(RAGGED).batch(4).unbatch(),
    "nested": lambda d: d.parse(NESTED).batch(4).unbatch().shuffle(3, seed=0).batch(2),
    "marked": lambda d: (
        d.parse(LISTS)
        .map(tfrio.jit(lambda row: (row["steps"][::-1], {"x": row["pairs"] * 2})))
        .unbatch()
        .filter(tfrio.jit(lambda step, _: step % 3 > 0))
        .map(tfrio.jit(lambda step, own, rng: own["x"] + step + rng.random()), with_rng=True)
        .batch(4)
    ),
}
MIXED = {
    "draws of rows": lambda d: d.parse(LISTS).unbatch().map(noisy, with_rng=True),
    "draws of runs": lambda d: d.parse(LISTS).unbatch().batch(4).map(noisy, with_rng=True),
    "after python": lambda d: d.parse(LISTS).map(dict).unbatch().batch(4).map(noisy, with_rng=True).shuffle(2, seed=0),
    "sparse": lambda d: d.parse({"words": tfrio.VarLenFeature(tfrio.int64)}).batch(4).unbatch().batch(3),
    "padded": lambda d: d.parse(RAGGED).batch(4).unbatch().padded_batch(3),
    "cached": lambda d: d.parse(LISTS).unbatch().cache().repeat(2).enumerate(),
    "marks of padding": lambda d: d.parse({"id": ID}).batch(2).distribute(1, 2, "pad").unbatch().batch(3).map(dict),
}


@pytest.mark.parametrize("name", NATIVE | MIXED)
def test_the_elements_and_the_states_are_the_same_either_way(records, name):
    dataset = (NATIVE | MIXED)[name](records)
    assert is_native(dataset) == (name in NATIVE)
    expected = [plain(element) for element in InPython(dataset._step)]
    assert len(expected) > 1
    for element in dataset if name in NATIVE else ():
        assert_fits(dataset.element_spec, element)
    for saver, loader in [(tfrio.Iterator, tfrio.Iterator), (tfrio.Iterator, InPython), (InPython, tfrio.Iterator)]:
        first = saver(dataset._step)
        for cut in range(len(expected) + 1):
            (second := loader(dataset._step)).load_state_dict(first.state_dict())
            assert [plain(element) for element in second] == expected[cut:]
            assert plain([element for _, element in zip([0], first, strict=False)]) == expected[cut : cut + 1]


def test_rows_after_python_move_in_runs(monkeypatch):
    monkeypatch.setattr("tfrio._base.collate.take_row", None)
    monkeypatch.setattr("tfrio._plan.lowering.take_row", None)
    dataset = Dataset.range(4).map(lambda n: {"x": np.arange(n), "s": [b"a\0"] * n} if n else {"x": [0], "s": [b""]})
    assert listed(dataset.unbatch().batch(4)) == [
        {"x": [0, 0, 0, 1], "s": [b"", b"a\0", b"a\0", b"a\0"]},
        {"x": [0, 1, 2], "s": [b"a\0"] * 3},
    ]


def test_a_generator_may_fill_one_array_again():
    def refilled(array=np.zeros(2, int)):  # noqa: B008
        for array[:] in range(3):
            yield array

    assert listed(Dataset.from_generator(refilled).unbatch().batch(6)) == [[0, 0, 1, 1, 2, 2]]


def test_lists_of_other_lengths_name_their_record(records):
    dataset = records.parse({"steps": LISTS["steps"], "words": LISTS["steps"]}).unbatch()
    with pytest.raises(errors.InvalidArgumentError, match=r"record 1, .*first axis of the same size.*\[3\], \[1\]"):
        list(dataset)
    with pytest.warns(errors.SkippedDataWarning), iter(dataset.ignore_errors()) as rows:
        assert list(rows) == [] and [each.record for each in rows.skipped] == list(range(1, 9))


def test_an_error_in_a_row_names_its_record_and_part(records):
    dataset = records.parse(LISTS).unbatch().map(tfrio.jit(lambda row: tfrio.ops.take(np.arange(32), row["steps"])))
    with pytest.raises(IndexError, match=r"record 3, .*index 32 .* in part 2 of the record"):
        list(dataset.batch(64))


def test_a_scalar_is_named():
    rows = tfrio.Dataset.from_tensor_slices({"steps": np.zeros((2, 3)), "about": {"id": np.arange(2)}})
    with pytest.raises(ValueError, match=r"element\['about'\]\['id'\] is one"):
        rows.unbatch()
