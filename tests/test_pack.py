"""`pack`, held to a plain model of it."""

import itertools
import pickle

import numpy as np
import pytest
from elements import assert_fits, is_native, listed, plain, stored

import tfrio
from tfrio import Dataset, errors

LIST = tfrio.FixedLenSequenceFeature([], tfrio.int64, allow_missing=True)
SPEC = {"a": LIST, "b": tfrio.VarLenFeature(tfrio.int64)}


def first_fit(elements, lengths, open_rows):
    rows, closed = [], []
    for element in filter(lambda own: any(own.values()), elements):
        element = {key: own[: lengths[key]] for key, own in element.items()}
        fitting = (
            row for row in rows if all(sum(len(own[k]) for own in [*row, element]) <= lengths[k] for k in lengths)
        )
        if (row := next(fitting, None)) is None:
            closed += [rows.pop(0)] if len(rows) == open_rows else []
            rows.append(row := [])
        row.append(element)
    return closed + rows


def cut(elements, length):
    rows, used = [], length
    for element in elements:
        while element["a"]:
            if used == length:
                rows, used = [*rows, []], 0
            rows[-1].append({key: own[: length - used] for key, own in element.items()})
            element, used = {key: own[length - used :] for key, own in element.items()}, used + len(rows[-1][-1]["a"])
    return rows


def filled(row, lengths):
    arrays = {}
    for key, length in lengths.items():
        items = [(own, n, at) for n, element in enumerate(row, 1) for at, own in enumerate(element[key])]
        columns = zip(*items, *[(0, 0, 0)] * (length - len(items)), strict=True)
        arrays |= dict(zip([key, f"{key}_segment_ids", f"{key}_positions"], map(list, columns), strict=True))
    return arrays


def documents(sizes):
    """Every token is another number, from 1."""
    tokens = iter(range(1, 10**6))
    return [{key: [next(tokens) for _ in range(size)] for key, size in zip("ab", pair, strict=True)} for pair in sizes]


@pytest.mark.parametrize("seed", range(60))
def test_no_token_is_lost_or_repeated(tmp_path, seed):
    random, split = np.random.default_rng(seed), seed % 2 == 0
    lengths = {"a": (length := int(random.integers(1, 20))), "b": length if split else int(random.integers(1, 20))}
    sizes = random.integers(0, [3 * length] * 2 if split else np.add([*lengths.values()], 1), (random.integers(80), 2))
    elements, open_rows = documents(sizes[:, [0, 0]] if split else sizes), int(random.integers(1, 6))
    expected = [
        filled(row, lengths) for row in (cut(elements, length) if split else first_fit(elements, lengths, open_rows))
    ]
    parsed = stored(tmp_path / "data", elements, threads=1 + seed % 4).parse(SPEC)
    for source in (parsed, parsed.map(dict), Dataset.from_generator(lambda: elements)):
        rows = listed(source.pack(lengths, split=split, open_rows=open_rows))
        assert rows == expected
        tokens = [token for row in rows for key in "ab" for token in row[key] if token]
        assert sorted(tokens) == list(range(1, 1 + sum(len(own) for element in elements for own in element.values())))


PIPELINES = {
    "whole": lambda d: d.pack(9, open_rows=3),
    "split": lambda d: d.shuffle(4, seed=0).pack(3, split=True).batch(2),
    "shuffled rows": lambda d: d.pack(2, split=True).shuffle(4, seed=0).repeat(2),
    "truncated": lambda d: d.filter(tfrio.jit(lambda own: own["a"].size != 3)).pack(5, truncate=True, open_rows=2),
    "skipping": lambda d: d.pack(6, open_rows=2).ignore_errors().batch(2),
    "of parts": lambda d: (
        d.map(tfrio.jit(lambda own: {"a": np.stack([own["a"], -own["a"]])}))
        .unbatch()
        .shuffle(5, seed=0)
        .pack(7, split=True)
        .shuffle(3, seed=1)
        .batch(2)
    ),
    "dealt": lambda d: d.pack(8, open_rows=2).distribute(1, 2).map(tfrio.jit(lambda row: row["a"] * 2)),
}


@pytest.mark.filterwarnings("ignore::tfrio.errors.SkippedDataWarning")
@pytest.mark.parametrize("through_python", [False, True])
@pytest.mark.parametrize("name", PIPELINES)
def test_resuming_at_every_position(tmp_path, name, through_python):
    parsed = stored(tmp_path / "data", documents([(n * 5 % 9,) * 2 for n in range(14)])).parse(SPEC)
    dataset = PIPELINES[name](parsed.map(dict) if through_python else parsed)
    assert is_native(dataset) != through_python
    dataset.set_epoch(0)
    expected, first = plain(list(dataset)), iter(dataset)
    assert len(expected) > 2
    for cut in range(len(expected) + 1):
        (second := iter(dataset)).load_state_dict(first.state_dict())
        assert plain(list(second)) == expected[cut:]
        if cut < len(expected):
            assert_fits(dataset.element_spec, next(first))


@pytest.mark.parametrize("split", [False, True])
def test_resuming_inside_long_runs_that_a_filter_has_thinned(tmp_path, split):
    elements, lengths = documents([(n * 5 % 7,) * 2 for n in range(700)]), {"a": 90, "b": 90}
    kept = [*itertools.takewhile(lambda own: sum(own["a"]) < 20_000, (own for own in elements if len(own["a"]) != 3))]
    expected = [filled(row, lengths) for row in (cut(kept, 90) if split else first_fit(kept, lengths, 3))]
    assert 400 < len(kept) < 600

    def rows(threads):
        parsed = tfrio.TFRecordDataset(tmp_path / "data", threads=threads).parse(SPEC)
        thinned = parsed.filter(tfrio.jit(lambda own: own["a"].size != 3))
        ended = thinned.take_while(tfrio.jit(lambda own: own["a"].sum() < 20_000))
        return iter(ended.pack(90, split=split, open_rows=3))

    stored(tmp_path / "data", elements)
    last = rows(8)
    for place, row in enumerate(expected):
        (loaded := rows(1)).load_state_dict(last.state_dict())
        (last := rows(8)).load_state_dict(loaded.state_dict())
        assert listed(list(loaded)) == expected[place:] and listed(next(last)) == row


def test_items_of_any_type_and_shape_and_padding_values(tmp_path):
    rows = [{"x": np.arange(2.0 * n, dtype=np.float32), "s": [b"w\0"] * n} for n in (1, 2)]
    spec = {"x": tfrio.FixedLenSequenceFeature([2], tfrio.float32, True), "s": tfrio.VarLenFeature(tfrio.string)}
    dataset = stored(tmp_path / "data", rows).parse(spec).pack(4, padding_values={"x": -1, "s": b"?"})
    (row,) = listed(pickle.loads(pickle.dumps(dataset)))
    assert row["x"] == [[0, 1], [0, 1], [2, 3], [-1, -1]] and row["s"] == [b"w\0"] * 3 + [b"?"]
    assert dataset.element_spec["x"].shape == (4, 2) and dataset.element_spec["s_positions"] == (
        (4,),
        np.int32,
        "dense",
    )


def test_an_element_that_does_not_fit(tmp_path):
    parsed = stored(tmp_path / "data", documents([(1, 1), (2, 5)])).parse(SPEC)
    with pytest.raises(errors.InvalidArgumentError, match=r"record 1, .*'b': a list of 5 does not fit a row of 4"):
        list(parsed.pack(4))
    assert [row["b"] for row in listed(parsed.pack(4, truncate=True))] == [[2, 0, 0, 0], [5, 6, 7, 8]]
    with pytest.raises(errors.InvalidArgumentError, match=r"record 1, .*equally long, found \[2, 5\]"):
        list(parsed.pack(4, split=True))


@pytest.mark.parametrize(
    ("element", "arguments", "words"),
    [
        ({"a": [1], "b": 2}, {"lengths": 4}, "'b' is none"),
        ({"a": [1], "b": {"c": [1]}}, {"lengths": 4}, "'b' is none"),
        ({"a": tfrio.RaggedArray([1], [0, 1])}, {"lengths": 4}, "'a' is none"),
        ({"a": [1], "b": [2]}, {"lengths": {"a": 4}}, r"lengths names \['a'\], but"),
        ({"a": [1], "a_positions": [2]}, {"lengths": 4}, "would add 'a_positions'"),
        (np.arange(3), {"lengths": 4}, "dicts of lists"),
        ({"a": [1]}, {"lengths": 0}, "a length"),
        ({"a": [1]}, {"lengths": 2**31}, "positions are int32"),
        ({"a": [1]}, {"lengths": 4, "split": True, "truncate": True}, "no effect"),
        ({"a": [1], "b": [2]}, {"lengths": {"a": 4, "b": 5}, "split": True}, "one length"),
    ],
)
def test_what_cannot_be_packed(element, arguments, words):
    for source in (Dataset.from_tensors(element), Dataset.from_generator(lambda: [element])):
        with pytest.raises(errors.InvalidArgumentError, match=words):
            list(source.pack(**arguments))


@pytest.mark.parametrize(("other", "words"), [([1.5], "alike in their keys, dtypes"), ([[1, 2]], "alike")])
def test_elements_that_differ(other, words):
    with pytest.raises(errors.InvalidArgumentError, match=words):
        list(Dataset.from_generator(lambda: [{"a": [1]}, {"a": other}]).pack(4))


def test_items_that_differ_in_shape():
    with pytest.raises(errors.InvalidArgumentError, match=r"items of the shapes \[1\] and \[2\]"):
        list(Dataset.from_generator(lambda: [{"a": [[1]]}, {"a": [[1, 2]]}]).pack(4))


def test_an_empty_list_takes_the_type_of_those_before_it():
    elements = [{"a": [1.5], "b": [1]}, {"a": [], "b": [2]}]
    (row,) = Dataset.range(2).map(lambda n: elements[n]).pack(2)
    assert (row["a"].tolist(), row["b"].tolist()) == ([1.5, 0], [1, 2])


def test_a_key_that_no_record_has_does_not_keep_an_endless_input_running(tmp_path):
    records = stored(tmp_path / "data", [{"input_ids": [5, 6]}] * 10_000).repeat()
    with pytest.raises(errors.FailedPreconditionError, match="a key that the records lack"):
        next(iter(records.parse({"ids": tfrio.VarLenFeature(tfrio.int64)}).pack(8, split=True)))


def test_empty_elements_are_counted_only_while_they_follow_each_other(tmp_path):
    records = stored(tmp_path / "data", [{"ids": [5]}] + [{}] * 10_000).repeat(120)
    (row,) = records.parse({"ids": tfrio.VarLenFeature(tfrio.int64)}).pack(120)
    assert row["ids"].tolist() == [5] * 120
