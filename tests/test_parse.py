"""Specs, their errors, and the parse functions."""

import pickle
import random

import numpy as np
import pytest
import random_examples
from elements import assert_fits, listed, plain, stored

import tfrio
from tfrio import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    InFeatureList,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
    float32,
    int64,
    string,
)
from tfrio.errors import InvalidArgumentError

SCALAR = FixedLenFeature([], int64)


@pytest.fixture
def records(tmp_path):
    return stored(tmp_path / "data", [{"a": 1}])


@pytest.mark.parametrize("seed", range(40))
def test_a_dataset_gives_what_the_functions_give(tmp_path, seed):
    spec, rows = random_examples.examples(random.Random(seed), tfrio, 7)
    records = stored(tmp_path / "data", rows)
    assert plain(list(records.parse(spec))) == plain([tfrio.parse_single_example(row, spec) for row in rows])
    expected = plain([tfrio.parse_example(rows[start : start + 3], spec) for start in (0, 3, 6)])
    for dataset in (
        records.parse(spec).batch(3),
        records.batch(3).parse(spec),
        records.map(lambda record: record).parse(spec).batch(3),
        records.map(lambda record: record).batch(3).parse(spec),
        records.parse(spec).filter(lambda _: True).batch(3),
        records.parse(spec).cache().batch(3),
    ):
        assert plain(list(dataset)) == expected
        assert_fits(dataset.element_spec, next(iter(dataset)))


@pytest.mark.parametrize("seed", range(20))
def test_a_dataset_of_sequence_examples_gives_one_dict(tmp_path, seed):
    context, lists, rows = random_examples.sequence_examples(random.Random(seed), tfrio, 5)
    parsed = stored(tmp_path / "data", rows).parse(context, lists)
    first, second, _ = tfrio.parse_sequence_example(rows, context, lists)
    for dataset in (parsed.batch(5), parsed.filter(lambda _: True).batch(5)):
        (batch,) = dataset
        assert plain(batch) == plain(first | second)
        assert_fits(dataset.element_spec, batch)


@pytest.mark.parametrize(
    ("feature", "error", "message"),
    [
        (FixedLenFeature([], tfrio.int32), ValueError, "int64, float32 or string, not int32"),
        (FixedLenFeature([None], int64), ValueError, "must be fully known"),
        (FixedLenFeature([-2], int64), ValueError, "at least 0"),
        (FixedLenFeature([1.5], int64), TypeError, "must be an integer"),
        (FixedLenFeature([2**40, 2**40], int64), ValueError, "64 bits"),
        (FixedLenFeature([3], int64, 0), ValueError, "1 values, but the shape .3. needs 3"),
        (FixedLenFeature([], int64, 1.5), TypeError, "must be of int64, not 1.5"),
        (FixedLenFeature([], int64, 2**70), TypeError, "must be of int64"),
        (FixedLenFeature([], string, 0), TypeError, "must be of string"),
        (FixedLenFeature([], float32, "x"), TypeError, "must be of float32"),
        (FixedLenSequenceFeature([], int64), ValueError, "allow_missing=True"),
        (FixedLenSequenceFeature([0], int64, True), ValueError, "empty shape"),
        (FixedLenSequenceFeature([], int64, True, [1, 2]), ValueError, "one scalar"),
        (SparseFeature(["i", "j"], "v", int64, [3]), ValueError, "one size for each index key"),
        (RaggedFeature(int64, row_splits_dtype=float32), ValueError, "int32 or int64"),
        (RaggedFeature(int64, partitions=[RaggedFeature.UniformRowLength(0)]), ValueError, "at least 1"),
        (RaggedFeature(int64, value_key=3), TypeError, "str or bytes"),
        (RaggedFeature.RowLengths("n"), ValueError, "not a feature spec"),
        (InFeatureList(SCALAR), ValueError, "a feature list cannot be a FixedLenFeature"),
        (InFeatureList(FixedLenSequenceFeature([], int64, default_value=0)), ValueError, "no default_value"),
        (int64, ValueError, "not a feature spec"),
    ],
)
def test_a_wrong_feature_fails_when_the_dataset_is_built(records, feature, error, message):
    with pytest.raises(error, match=f"feature 'a': .*{message}"):
        records.parse({"a": feature})


def test_a_wrong_spec_fails_when_the_dataset_is_built(records):
    with pytest.raises(ValueError, match="names no feature"):
        records.parse({})
    with pytest.raises(TypeError, match="a spec is a dict"):
        records.parse([SCALAR])
    with pytest.raises(ValueError, match="both a feature and a feature list"):
        records.parse({"a": SCALAR}, {"a": VarLenFeature(int64)})
    with pytest.raises(ValueError, match="parse needs records"):
        records.parse({"a": SCALAR}).parse({"a": SCALAR})
    with pytest.raises(TypeError, match="not a dtype"):
        VarLenFeature("integer")


@pytest.mark.parametrize(
    ("bad", "feature", "words"),
    [
        ({"b": 1, "c": 2}, FixedLenFeature([2], int64), ["required", "b", "c"]),
        ({"a": np.ones(2, np.float32)}, FixedLenFeature([2], int64), ["int64", "float32"]),
        ({"a": [1, 2, 3]}, FixedLenFeature([2], int64), ["expected 2", "found 3"]),
        ({"a": "text"}, VarLenFeature(int64), ["expected int64", "found "]),
        ({"a": [1, 2, 3]}, FixedLenSequenceFeature([2], int64, True), ["multiple of 2", "found 3"]),
    ],
)
@pytest.mark.parametrize("batch", [None, 8])
def test_an_error_names_its_place_after_the_good_records(tmp_path, bad, feature, words, batch):
    good = tfrio.serialize_example({"a": [1, 2]})
    dataset = stored(tmp_path / "data", [good, good, bad, good]).parse({"a": feature})
    elements = iter(dataset.batch(batch) if batch else dataset)
    delivered = listed(next(elements))["a"] if batch else [listed(next(elements))["a"] for _ in range(2)]
    assert np.reshape(delivered, -1).tolist() == [1, 2, 1, 2]
    with pytest.raises(InvalidArgumentError) as caught:
        next(elements)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.path, error.record, error.offset, error.feature) == (
        str(tmp_path / "data"),
        2,
        2 * (len(good) + 16),
        "a",
    )
    assert [word for word in [error.path, "record 2", *words] if word not in str(error)] == []
    assert list(elements) == []


def test_the_functions_name_the_bad_row():
    with pytest.raises(InvalidArgumentError) as caught:
        tfrio.parse_example([tfrio.serialize_example({"a": 1}), b""], {"a": SCALAR})
    assert (caught.value.record, caught.value.feature) == (1, "a")


def test_partitions_are_always_checked():
    record = tfrio.serialize_example({"a": [1, 2, 3], "n": [1, 1]})
    with pytest.raises(InvalidArgumentError, match=r"feature .a."):
        tfrio.parse_example([record], {"a": RaggedFeature(int64, partitions=[RaggedFeature.RowLengths("n")])})


def test_records_come_in_any_container():
    record = tfrio.serialize_example({"a": 0})
    for one in (record, bytearray(record), memoryview(record), np.array(record, object)):
        assert listed(tfrio.parse_example(one, {"a": SCALAR})) == {"a": 0}
    for many in ([record], (bytearray(record),), np.array([record], object), iter([record])):
        assert listed(tfrio.parse_example(many, {"a": SCALAR})) == {"a": [0]}
    for wrong in ([[record]], 3, None):
        with pytest.raises(InvalidArgumentError, match="one record or a flat list"):
            tfrio.parse_example(wrong, {"a": SCALAR})
    with pytest.raises(InvalidArgumentError, match="expected one record"):
        tfrio.parse_single_example([record], {"a": SCALAR})


@pytest.mark.parametrize("dtype", [tfrio.int64, np.int64, np.dtype("int64"), "int64", int])
def test_dtypes_have_many_names(dtype):
    assert VarLenFeature(dtype) == VarLenFeature(int64)


def test_a_feature_list_may_be_renamed(tmp_path):
    record = tfrio.serialize_example({"a": 1}, {"a": [[2], [3]]})
    spec = {"a": SCALAR, "steps": InFeatureList(FixedLenSequenceFeature([], int64), key="a")}
    assert listed(stored(tmp_path / "data", [record]).parse(spec)) == [{"a": 1, "steps": [2, 3]}]


def test_results_are_the_users_own(tmp_path):
    rows = [{"a": row, "b": [row] * 3} for row in range(500)]
    batches = list(stored(tmp_path / "data", rows).parse({"a": SCALAR, "b": RaggedFeature(int64)}).batch(5))
    for array in (part for batch in batches for part in (batch["a"], batch["b"].values)):
        assert array.flags.writeable and array.flags.aligned and array.flags.c_contiguous
    assert np.concatenate([batch["a"] for batch in batches]).tolist() == list(range(500))


def test_a_spec_prints_as_python():
    partitions = [RaggedFeature.RowSplits("s"), RaggedFeature.UniformRowLength(2)]
    for feature in (
        FixedLenFeature([2], string, [b"a", b"'"]),
        FixedLenFeature([], float32, float("-inf")),
        SparseFeature("i", "v", float32, 3),
        RaggedFeature(int64, "v", partitions, int64),
        tfrio.ImageFeature(3, (8, None), float32, mean=[1, 2, 3]),
        tfrio.RawFeature(tfrio.uint8, ("h", -1, 3), flip=True),
        tfrio.TensorFeature(tfrio.bool, []),
    ):
        assert eval(repr(feature), {"tfrio": tfrio}) == feature == pickle.loads(pickle.dumps(feature))


def test_ragged_arrays():
    array = tfrio.RaggedArray(tfrio.RaggedArray([1, 2, 3, 4], [0, 1, 1, 4]), [0, 2, 2, 3])
    assert (len(array), array.shape, array.dtype) == (3, (3, None, None), int64)
    assert array.to_list() == [row.to_list() for row in array] == [[[1], []], [], [[2, 3, 4]]]
    assert array[1:].to_list() == [[], [[2, 3, 4]]] and array[-1][0].tolist() == [2, 3, 4]
    assert array.to_dense(9).tolist() == [[[1, 9, 9], [9] * 3], [[9] * 3] * 2, [[2, 3, 4], [9] * 3]]


def test_sparse_arrays():
    array = tfrio.SparseArray([[1, 0]], [b"x\0"], [2, 2])
    assert array.to_dense().tolist() == [[b"", b""], [b"x\0", b""]]
    assert array.to_dense("-").tolist() == [[b"-", b"-"], [b"x\0", b"-"]]
    with pytest.raises(InvalidArgumentError, match=r"\[-1\] lies outside"):
        tfrio.SparseArray([[-1]], [1], [2]).to_dense()


@pytest.mark.parametrize(
    ("odd", "complaint"), [([2**50], "step 2: expected float32 values"), ([1.0], "step 2: expected 2 values, found 1")]
)
def test_a_step_that_is_unlike_those_before_it_is_noticed(odd, complaint):
    """Eight bytes of one integer take the place of two floats exactly."""
    message = tfrio.SequenceExample()
    for values in ([1.0, 2.0], [3.0, 4.0], odd, [5.0, 6.0]):
        step = message.feature_lists.feature_list["a"].feature.add()
        (step.int64_list if isinstance(values[0], int) else step.float_list).value.extend(values)
    with pytest.raises(tfrio.errors.InvalidArgumentError, match=complaint):
        tfrio.parse_sequence_example([message.SerializeToString()], None, {"a": FixedLenSequenceFeature([2], float32)})


@pytest.mark.parametrize("longest", [31, 32, 33, 200])
def test_short_strings_keep_their_bytes_among_long_ones(tmp_path, longest):
    words = [random.Random(n).randbytes(longest if n % 1500 == 700 else n % 33) for n in range(4000)]
    rows = stored(tmp_path / "a", [{"word": word} for word in words]).parse({"word": FixedLenFeature([], string)})
    assert next(iter(rows.batch(4000)))["word"].tolist() == words
