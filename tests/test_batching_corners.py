"""Batching where it meets skipping, casts, and functions that come before the parse."""

import numpy as np
import pytest
from elements import listed, stored

import tfrio
from tfrio import FixedLenFeature, ImageFeature, VarLenFeature, int64
from tfrio.errors import InvalidArgumentError

pytestmark = pytest.mark.filterwarnings("ignore::tfrio.errors.SkippedDataWarning")

SPEC = {"n": FixedLenFeature([], int64), "ids": VarLenFeature(int64)}


@pytest.fixture
def lines(tmp_path):
    images = [tfrio.encode_jpeg(np.zeros((8, width, 1), np.uint8)) for width in (4, 20, 6, 30)]
    return stored(tmp_path / "lines", [{"image": image, "pair": [1, 2]} for image in images])


@pytest.mark.parametrize(
    "batches",
    [
        lambda records: records.parse(SPEC).batch(2),
        lambda records: records.batch(2).parse(SPEC),
        lambda records: records.parse(SPEC).padded_batch(2, with_lengths=True).cast({"ids_length": "int32"}),
        lambda records: records.parse(SPEC).bucket_by_sequence_length("ids", [5], [2, 2]),
    ],
)
def test_skipping_drops_the_record_that_overflows_a_cast_after_batching(tmp_path, batches):
    records = stored(tmp_path / "data", [{"n": n, "ids": [1]} for n in (0, 300, 2, 3, 4)])
    skipping = tfrio.TFRecordDataset(tmp_path / "data", on_error="skip")
    for dataset in batches(skipping).cast({"n": "int8"}), batches(records).cast({"n": "int8"}).ignore_errors():
        elements = iter(dataset)
        assert [batch["n"].tolist() for batch in elements] == [[0, 2], [3, 4]]
        assert [(entry.record, entry.feature) for entry in elements.skipped] == [(1, "n")]


def test_skipping_drops_the_record_past_the_last_boundary(tmp_path):
    records = stored(tmp_path / "data", [{"n": n, "ids": [1] * length} for n, length in enumerate([1, 9, 2])])
    buckets = records.parse(SPEC).bucket_by_sequence_length("ids", [4], [2, 2], pad_to_bucket_boundary=True)
    elements = iter(buckets.ignore_errors())
    assert [listed(batch) for batch in elements] == [{"n": [0, 2], "ids": [[1, 0, 0], [1, 1, 0]]}]
    assert [entry.record for entry in elements.skipped] == [1]


@pytest.mark.parametrize("channels", [0, 1])
@pytest.mark.parametrize("before", [lambda records: records, lambda records: records.map(bytes)])
def test_buckets_measure_and_pad_only_the_width_of_lines(lines, before, channels):
    spec = {"image": ImageFeature(channels, size=(8, None)), "pair": FixedLenFeature([2], int64)}
    options = {"pad_to_bucket_boundary": True, "with_lengths": True}
    buckets = before(lines).parse(spec).bucket_by_sequence_length("image", [10, 40], [2, 2, 2], **options)
    assert [{key: value.shape for key, value in batch.items()} for batch in buckets] == [
        {"image": (2, 8, width, 1), "image_shape": (2, 3), "pair": (2, 2)} for width in (9, 39)
    ]


def test_a_length_function_may_take_the_length_of_a_sparse_list(tmp_path):
    records = stored(tmp_path / "data", [{"n": n, "ids": [1] * length} for n, length in enumerate([1, 9, 0, 7])])
    buckets = records.parse(SPEC).bucket_by_sequence_length(lambda row: len(row["ids"]), [4], [2, 2])
    assert [batch["n"].tolist() for batch in buckets] == [[0, 2], [1, 3]]


@pytest.mark.parametrize("array", [tfrio.RaggedArray([1], [0, 1, 1]), tfrio.SparseArray([[0, 0]], [1], [2, 1])])
def test_integers_are_not_filled_with_what_they_cannot_hold(array):
    assert array.to_dense(-1.0).tolist() == [[1], [-1]]
    for value in (0.5, np.nan):
        with pytest.raises(InvalidArgumentError, match="int64 cannot be filled"):
            array.to_dense(value)


def test_arguments_of_the_wrong_type_are_named(lines, tmp_path):
    with pytest.raises(TypeError, match="cast takes a dict"):
        lines.parse().cast(tfrio.int32)
    with pytest.raises(TypeError, match="stack takes a dict"):
        lines.parse().stack(["pair"])
    with pytest.raises(TypeError, match="max_shard_bytes must be an integer"):
        tfrio.ShardedWriter(tmp_path / "out", max_shard_bytes=1e6)


def test_ignore_errors_leaves_a_later_cast_of_batches_to_fail(tmp_path):
    batches = stored(tmp_path / "data", [{"n": 300}]).parse(SPEC).batch(2).ignore_errors()
    with pytest.raises(InvalidArgumentError, match="300 does not fit int8"):
        list(batches.cast({"n": "int8"}))


@pytest.mark.parametrize("longest", [3, 40, 700, 2048, 2049])
@pytest.mark.parametrize(
    ("dtype", "padding", "value"), [(int64, 0, int), (int64, -7, int), (tfrio.string, b"?", lambda n: b"%d" % n)]
)
def test_rows_that_are_mostly_padding_keep_nothing_of_earlier_batches(tmp_path, longest, dtype, padding, value):
    lengths = [longest if row % 150 == 70 else row % 61 % longest for row in range(450)]
    rows = [[value(131 * row + at) for at in range(length)] for row, length in enumerate(lengths)]
    records = stored(tmp_path / "data", [{"n": 0} | ({"ids": row} if row else {}) for row in rows])
    batches = records.repeat(3).parse({"ids": VarLenFeature(dtype)}).padded_batch(150, padding_values={"ids": padding})
    found = []
    for batch in batches:
        found += batch["ids"].tolist()
        batch["ids"].fill(value(1))
    assert found == [row + [padding] * (longest - len(row)) for row in rows] * 3
