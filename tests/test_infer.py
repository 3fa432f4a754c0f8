"""Specs that are inferred from the records."""

import random

import numpy as np
import pytest
import random_examples
from elements import is_native, listed, plain, stored

import tfrio
from tfrio import FixedLenFeature, FixedLenSequenceFeature, InFeatureList, VarLenFeature, float32, int64, string
from tfrio.errors import InvalidArgumentError, SkippedDataWarning


def infer(tmp_path, rows, **options):
    stored(tmp_path / "data", rows)
    return tfrio.infer_features(tmp_path / "data", **options)


def test_each_feature_gets_the_narrowest_spec_that_fits(tmp_path):
    shared = {"scalar": "a", "pair": np.float32([1, 2]), "empty": np.int64([]), "kindless": []}
    rows = [shared | {"list": [1], "missing": 1, "unset": 1}, shared | {"list": [1, 2], "unset": []}]
    assert infer(tmp_path, rows) == {
        "scalar": FixedLenFeature([], string),
        "pair": FixedLenFeature([2], float32),
        **dict.fromkeys(["empty", "list", "missing", "unset"], VarLenFeature(int64)),
    }
    parsed = tfrio.TFRecordDataset(tmp_path / "data").parse().padded_batch(2)
    assert is_native(parsed) and listed(parsed)[0]["unset"] == [[1], [0]]


def test_feature_lists(tmp_path):
    rows = [
        tfrio.serialize_example({"a": 1}, {"a": [[1], [2]], "frames": [[1, 2]], "words": [["x"], ["y", "z"]]}),
        tfrio.serialize_example({"a": 2}, {"a": [[3]], "words": [["x"]]}),
    ]
    assert infer(tmp_path, rows) == {
        "a": FixedLenFeature([], int64),
        "a_list": InFeatureList(FixedLenSequenceFeature([], int64), "a"),
        "frames": InFeatureList(FixedLenSequenceFeature([2], int64, allow_missing=True)),
        "words": InFeatureList(VarLenFeature(string)),
    }


@pytest.mark.parametrize("seed", range(20))
def test_the_printed_spec_parses_the_file(tmp_path, seed):
    make = random_examples.sequence_examples if seed % 2 else random_examples.examples
    spec = eval(str(infer(tmp_path, make(random.Random(seed), tfrio, 4)[-1])), {"tfrio": tfrio})
    records = tfrio.TFRecordDataset(tmp_path / "data")
    assert plain(list(records.parse(spec).batch(4))) == plain(list(records.batch(4).parse())) != []


def test_keys_stay_text_in_the_printed_spec(tmp_path):
    key = "'}\n\x1b[2J\\"
    spec = infer(tmp_path, [tfrio.serialize_example({key: 1, "??": 2}).replace(b"??", b"\xff\xfe")])
    assert "\x1b" not in str(spec) and eval(str(spec), {"tfrio": tfrio}).keys() == {key, b"\xff\xfe"}


def test_every_file_is_sampled(tmp_path):
    stored(tmp_path / "0", [{"a": 1}] * 50)
    stored(tmp_path / "1", [{"a": [1, 2]}])
    assert tfrio.infer_features(tmp_path, max_records=4) == {"a": VarLenFeature(int64)}


def test_the_sample_is_bounded_unless_all_is_asked_for(tmp_path):
    rows = [{"a": 1}] * 10 + [{"a": [1, 2]}]
    assert infer(tmp_path, rows, max_records=10) == {"a": FixedLenFeature([], int64)}
    assert infer(tmp_path, rows, max_records=None) == {"a": VarLenFeature(int64)}


@pytest.mark.parametrize(("late", "feature"), [({"a": [1, 2]}, "a"), ({"a": 1, "new": 1}, "new")])
def test_a_record_beyond_the_sample_that_does_not_fit_is_an_error(tmp_path, late, feature):
    parsed = stored(tmp_path / "data", [tfrio.serialize_example({"a": 1})] * 100_000 + [late]).parse().batch(5000)
    with pytest.raises(InvalidArgumentError) as caught:
        list(parsed)
    assert (caught.value.record, caught.value.feature) == (100_000, feature)


def test_records_that_a_function_made(tmp_path):
    made = tfrio.Dataset.range(3).map(lambda n: tfrio.serialize_example({"n": n}))
    assert listed(made.parse().batch(3)) == [{"n": [0, 1, 2]}]


def test_mixed_kinds_have_no_spec(tmp_path):
    with pytest.raises(InvalidArgumentError, match=r"feature 'a': no spec fits.*int64"):
        infer(tmp_path, [{"a": 1}, {"a": "one"}])


def test_no_records_give_no_spec(tmp_path):
    assert infer(tmp_path, []) == {}
    with pytest.raises(InvalidArgumentError, match="no spec can be inferred"):
        tfrio.TFRecordDataset(tmp_path / "data").parse()


def test_a_record_that_is_no_example_is_named_or_skipped(tmp_path):
    records = stored(tmp_path / "data", [{"a": 1}] * 5 + [b"\xff", {"a": 2}])
    with pytest.raises(InvalidArgumentError, match="data, record 5: the record is not a valid") as caught:
        records.parse()
    assert (caught.value.path, caught.value.record) == (str(tmp_path / "data"), 5)
    with pytest.warns(SkippedDataWarning):
        assert listed(tfrio.TFRecordDataset(tmp_path / "data", on_error="skip").parse().batch(9)) == [
            {"a": [1] * 5 + [2]}
        ]
