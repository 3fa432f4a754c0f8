"""Batching, padding, bucketing, casting and stacking, in the core and in numpy."""

import collections
import random

import numpy as np
import pytest
import random_examples
from elements import assert_fits, is_native, listed, plain, stored

import tfrio
from tfrio import Dataset, FixedLenFeature, RaggedFeature, VarLenFeature, float32, int64, string
from tfrio.errors import DataLossError, InvalidArgumentError

LENGTHS = [2, 0, 5, 1, 3, 7, 2]
SPEC = {"n": FixedLenFeature([], int64), "ids": VarLenFeature(int64), "words": RaggedFeature(string)}


@pytest.fixture
def records(tmp_path):
    rows = [
        {"n": n, "ids": np.arange(1, length + 1), "words": ["w"] * (n % 3), "x": np.float32([n, 0.5]), "m": -n}
        for n, length in enumerate(LENGTHS)
    ]
    return stored(tmp_path / "data", rows)


@pytest.fixture(params=["core", "numpy", "numpy with no spec"])
def parse(request, records):
    """Parses the records, so that the next stage runs in the place that the parameter names."""
    detours = {
        "core": lambda dataset: dataset,
        "numpy": lambda dataset: dataset.filter(lambda _: True),
        "numpy with no spec": lambda dataset: dataset.map(lambda element: element),
    }
    return lambda spec=SPEC: records.parse(spec).apply(detours[request.param])


def column(dataset, key):
    return [batch[key] for batch in listed(dataset)]


def test_padding_to_the_longest(parse):
    assert listed(next(iter(parse().padded_batch(3, with_lengths=True)))) == {
        "n": [0, 1, 2],
        "ids": [[1, 2, 0, 0, 0], [0] * 5, [1, 2, 3, 4, 5]],
        "ids_length": [2, 0, 5],
        "words": [[b"", b""], [b"w", b""], [b"w", b"w"]],
        "words_length": [0, 1, 2],
    }


def test_options_may_name_only_some_keys(parse):
    batch = listed(next(iter(parse().padded_batch(2, {"ids": 3}, {"ids": -1}, pad_to_multiple_of={"words": 2}))))
    assert batch == {"n": [0, 1], "ids": [[1, 2, -1], [-1] * 3], "words": [[b"", b""], [b"w", b""]]}


@pytest.mark.parametrize(("value", "number", "word"), [(-1, -1, b""), ("?", 0, b"?")])
def test_one_padding_value_serves_the_parts_of_its_sort(parse, value, number, word):
    batch = listed(next(iter(parse().padded_batch(2, padding_values=value))))
    assert (batch["ids"][1], batch["words"][0]) == ([number] * 2, [word])


def test_padding_to_a_multiple(parse):
    assert [batch["ids"].shape for batch in parse().padded_batch(2, pad_to_multiple_of=4)] == [
        (2, 4),
        (2, 8),
        (2, 8),
        (1, 4),
    ]


def test_a_long_element_is_an_error_unless_truncated(parse):
    with pytest.raises(DataLossError, match=r"ids.*at most 4.*found 5"):
        list(parse().padded_batch(3, {"ids": [4]}))
    batch = listed(next(iter(parse().padded_batch(3, {"ids": [4]}, truncate=True, with_lengths=True))))
    assert (batch["ids"][2], batch["ids_length"]) == ([1, 2, 3, 4], [2, 0, 4])


def test_drop_remainder(parse):
    assert column(parse().padded_batch(3, drop_remainder=True), "n") == [[0, 1, 2], [3, 4, 5]]


def test_ragged_batch(parse):
    batch = next(iter(parse().ragged_batch(3)))
    assert batch["words"].to_list() == [[], [b"w"], [b"w", b"w"]] and batch["words"].row_splits.dtype == int64
    assert isinstance(batch["ids"], tfrio.SparseArray) and batch["n"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("length", ["ids", lambda element: element["ids"].shape[0]])
def test_buckets(parse, length):
    def buckets(**options):
        return parse().bucket_by_sequence_length(length, [2, 5, 9], [2, 2, 3, 1], **options)

    assert column(buckets(), "n") == [[1, 3], [0, 4], [6], [2, 5]]
    assert column(buckets(drop_remainder=True), "n") == [[1, 3], [0, 4]]
    assert column(buckets(with_lengths=True), "ids_length") == [[0, 1], [2, 3], [2], [5, 7]]
    assert [batch["ids"].shape[1] for batch in buckets(pad_to_bucket_boundary=True)] == [1, 4, 4, 8]
    with pytest.raises(InvalidArgumentError, match="last boundary"):
        list(parse().bucket_by_sequence_length(length, [6], [2, 2], pad_to_bucket_boundary=True))


def test_cast(parse):
    spec = SPEC | {"x": FixedLenFeature([2], float32)}
    casts = {int64: tfrio.int16, "n": "uint8", float32: np.float16}
    for dataset in (parse(spec).cast(casts).padded_batch(3), parse(spec).padded_batch(3).cast(casts)):
        batch = next(iter(dataset))
        assert [batch[key].dtype for key in ("n", "ids", "x", "words")] == ["uint8", "int16", "float16", object]
        assert listed(batch) == listed(next(iter(parse(spec).padded_batch(3))))


def test_a_cast_that_overflows_is_an_error(parse):
    with pytest.raises(InvalidArgumentError, match=r"-1 does not fit uint8") as caught:
        list(parse({"m": FixedLenFeature([], int64)}).cast({"m": tfrio.uint8}))
    assert caught.value.feature == "m"
    with pytest.raises(InvalidArgumentError, match=r"^the value -1 does not fit uint8"):
        list(Dataset.range(-1, 0).cast({int64: tfrio.uint8}))


@pytest.mark.parametrize(("dtype", "value"), [(float32, 0.5), (tfrio.float64, 0.1)])
def test_a_padding_value_is_of_the_type_that_was_cast_to(parse, dtype, value):
    spec = {"ids": VarLenFeature(int64), "x": VarLenFeature(float32)}
    dataset = parse(spec).cast({"ids": dtype, "x": dtype}).padded_batch(1, {"ids": 3, "x": 3}, value).take(1)
    assert listed(dataset) == [{"ids": [[1, 2, value]], "x": [[0, 0.5, value]]}]


def test_a_cast_after_padding_sees_the_padding(parse):
    padded = parse({"x": VarLenFeature(float32)}).take(1).padded_batch(1, {"x": 3}, -1.5)
    assert listed(padded.cast({"x": int64})) == [{"x": [[0, 0, -1]]}]
    with pytest.raises(InvalidArgumentError, match="does not fit uint8"):
        list(padded.cast({"x": "uint8"}))


def test_stack(parse):
    spec = {"n": FixedLenFeature([], int64), "x": FixedLenFeature([2], float32), "m": FixedLenFeature([], int64)}
    dataset, groups = parse(spec).cast({"n": float32}), {"dense": ["x", "n"]}
    expected = {"m": [0, -1], "dense": [[0, 0.5, 0], [1, 0.5, 1]]}
    assert listed(dataset.batch(2).stack(groups))[0] == listed(dataset.stack(groups).batch(2))[0] == expected
    assert listed(dataset.stack(groups).padded_batch(2))[0] == expected
    assert listed(dataset.stack(groups).cast({"dense": int64}).batch(2))[0]["dense"] == [[0, 0, 0], [1, 0, 1]]


def test_unbatch(parse):
    rows = listed(parse().ragged_batch(3).unbatch().take(2))
    assert rows == [{"n": 0, "ids": [1, 2, 0, 0, 0], "words": []}, {"n": 1, "ids": [0] * 5, "words": [b"w"]}]


def test_batches_of_batches(parse):
    assert column(parse({"n": SPEC["n"]}).take(6).batch(2).batch(2), "n") == [[[0, 1], [2, 3]], [[4, 5]]]


STAGES = {
    "batch": lambda dataset: dataset.batch(3, drop_remainder=True),
    "padded": lambda dataset: dataset.padded_batch(3, with_lengths=True),
    "multiple": lambda dataset: dataset.padded_batch(4, padding_values=7, pad_to_multiple_of=3),
    "ragged": lambda dataset: dataset.ragged_batch(3),
    "cast": lambda dataset: dataset.cast({float32: tfrio.float64}).padded_batch(2, with_lengths=True),
}


@pytest.mark.parametrize("stage", STAGES)
def test_the_core_and_numpy_agree_on_random_specs(tmp_path, stage):
    for seed in range(50):
        make = random_examples.sequence_examples if seed % 2 else random_examples.examples
        *specs, rows = make(random.Random(seed), tfrio, 7)
        parsed = stored(tmp_path / "data", rows).parse(*specs)
        if stage == "multiple" and all(part.dtype == tfrio.string for part in parsed.element_spec.values()):
            continue  # a number pads none of these
        native, in_numpy = STAGES[stage](parsed), STAGES[stage](parsed.filter(lambda _: True))
        assert (is_native(native) or stage == "ragged") and not is_native(in_numpy)
        assert plain(list(native)) == plain(list(in_numpy)), specs
        for batch in native:
            assert_fits(native.element_spec, batch)


def test_what_runs_natively(records):
    parsed = records.shuffle(4).parse(SPEC | {"m": SPEC["n"]}).repeat(2)
    assert is_native(parsed.bucket_by_sequence_length("ids", [3], [2, 2], with_lengths=True).cast({int64: "int32"}))
    assert is_native(parsed.padded_batch(2).stack({"both": ["n", "m"]}).prefetch(2).take(3))
    assert is_native(Dataset.sample_from_datasets([parsed, parsed]).concatenate(parsed).cache().ragged_batch(2))
    assert not is_native(parsed.bucket_by_sequence_length(lambda element: 1, [3], [2, 2]))


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda ds: ds.batch(0), ValueError, "batch_size must be at least 1"),
        (lambda ds: ds.padded_batch(2, {"idz": 3}), ValueError, r"padded_shapes names \['idz'\]"),
        (lambda ds: ds.padded_batch(2, [3]), ValueError, "the elements and padded_shapes differ in structure"),
        (lambda ds: ds.padded_batch(2, {"ids": [3, 3]}), ValueError, "does not fit an element of rank 1"),
        (lambda ds: ds.padded_batch(2, None, {"ids": 0.5}), TypeError, "must be of int64"),
        (lambda ds: ds.padded_batch(2, pad_to_multiple_of=0), ValueError, "at least 1"),
        (lambda ds: ds.bucket_by_sequence_length("n", [2], [1, 1]), ValueError, "no list named 'n'"),
        (lambda ds: ds.bucket_by_sequence_length("ids", [2], [1]), ValueError, "one entry more"),
        (lambda ds: ds.cast({"idz": int64}), ValueError, r"cast names \['idz'\]"),
        (lambda ds: ds.cast({"words": int64}), ValueError, "cannot cast string to int64"),
        (lambda ds: ds.stack({"all": ["n", "ids"]}), ValueError, "only dense arrays"),
        (lambda ds: ds.stack({"ids": ["n"]}), ValueError, "have that key already"),
    ],
)
def test_wrong_options_fail_when_the_dataset_is_built(records, build, error, message):
    with pytest.raises(error, match=message):
        build(records.parse(SPEC))


def test_lengths_do_not_replace_a_feature(records):
    with pytest.raises(InvalidArgumentError, match="would add 'ids_length'"):
        records.parse(SPEC | {"ids_length": VarLenFeature(int64)}).padded_batch(2, with_lengths=True)


def test_records_are_batched_as_objects(tmp_path):
    rows = [b"a\0", b"", b"\0"]
    records = stored(tmp_path / "data", rows)
    for dataset in (records.batch(3), records.padded_batch(3), records.ragged_batch(3), records.map(bytes).batch(3)):
        (batch,) = dataset
        assert batch.dtype == object and batch.tolist() == list(dataset.unbatch()) == rows


def test_padding_records_does_not_pad_their_features(records):
    expected = plain(list(records.batch(2).parse(SPEC)))
    assert (
        plain(list(records.padded_batch(2).parse(SPEC))) == plain(list(records.ragged_batch(2).parse(SPEC))) == expected
    )


def test_lengths_need_a_dict_to_name_them():
    lists = Dataset.range(2).map(np.arange)
    for unnamed in (lists, lists.enumerate()):
        with pytest.raises(InvalidArgumentError, match="elements that are dicts"):
            list(unnamed.padded_batch(2, with_lengths=True))
    ((features, _),) = lists.map(lambda ids: ({"ids": ids}, ids)).padded_batch(2, with_lengths=True)
    assert features["ids_length"].tolist() == [0, 1]


def test_tuples_and_nested_dicts():
    Pair = collections.namedtuple("Pair", "ids rest")
    dataset = Dataset.range(1, 3).map(lambda n: Pair(np.arange(n), {"n": n, "grid": np.ones((n, 3 - n), int)}))
    (batch,) = dataset.padded_batch(2, Pair([3], {"grid": [None, None]}), Pair(-1, None))
    assert batch.ids.tolist() == [[0, -1, -1], [0, 1, -1]]
    assert listed(batch.rest) == {"n": [1, 2], "grid": [[[1, 1], [0, 0]], [[1, 0], [1, 0]]]}
    assert listed(next(iter(dataset.ragged_batch(2))).rest["grid"]) == [[[1, 1]], [[1], [1]]]


def test_a_multiple_leaves_the_width_of_frames_alone():
    frames = Dataset.range(2).map(lambda n: np.ones((n + 3, 5)))
    assert next(iter(frames.padded_batch(2, pad_to_multiple_of=8))).shape == (2, 8, 5)
    assert next(iter(frames.padded_batch(2, [None, None], pad_to_multiple_of=8))).shape == (2, 8, 8)


def test_unequal_elements_cannot_be_stacked():
    with pytest.raises(InvalidArgumentError, match=r"'a': cannot batch shapes \(0,\) and \(1,\); use padded_batch"):
        list(Dataset.range(2).map(lambda n: {"a": np.arange(n)}).batch(2))
    with pytest.raises(InvalidArgumentError, match="differ in structure"):
        list(Dataset.range(2).map(lambda n: {str(n): n}).batch(2))


def test_strings_that_a_function_made_are_batched_as_bytes():
    (batch,) = Dataset.range(2).map(lambda n: ("é" * n, ["a"] * n)).padded_batch(2)
    assert listed(batch) == ([b"", "é".encode()], [[b""], [b"a"]])


def test_an_empty_first_list_does_not_hide_the_padding_value():
    assert listed(Dataset.range(2).map(lambda n: ["a"] * n).padded_batch(2, None, "?")) == [[[b"?"], [b"a"]]]


def test_a_padding_batch_may_hold_scalars():
    batches = Dataset.range(2).batch(2).map(lambda ids: {"size": 2, "ids": ids})
    assert listed(batches.distribute(1, 2, "pad")) == [{"size": 2, "ids": [0, 1], "_padding": [True, True]}]
