"""Datasets as Arrow streams."""

import datetime
import io

import numpy as np
import pyarrow as pa
import pytest
from numbered import ID, SPEC, row, write_numbered
from written import features, records, run

import tfrio
from tfrio import errors
from tfrio._interop.from_arrow import as_columns

ROWS = [row(number) for number in range(10)]


@pytest.fixture
def dataset(tmp_path):
    return tfrio.TFRecordDataset(write_numbered(tmp_path / "a", range(10)))


def table(dataset, **options):
    found = pa.table(dataset.to_arrow(**options))
    found.validate(full=True)
    return found


def of_examples(*examples):
    file = io.BytesIO()
    with tfrio.TFRecordWriter(file) as writer:
        for example in examples:
            writer.write_example(*example if isinstance(example, tuple) else [example])
    return tfrio.TFRecordDataset(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    "build",
    [
        lambda ds: ds,
        lambda ds: ds.batch(3),
        lambda ds: ds.parse(SPEC),
        lambda ds: ds.parse(SPEC).batch(3),
        lambda ds: ds.batch(3).parse(SPEC),
        lambda ds: ds.parse(SPEC).ragged_batch(3, row_splits_dtype=tfrio.int32),
        lambda ds: ds.parse(SPEC).filter(lambda _: True),
        lambda ds: ds.parse(SPEC).map(dict),
        lambda ds: ds.parse(SPEC).batch(4).map(dict),
        lambda ds: ds.parse(SPEC).batch(4).unbatch(),
        lambda ds: ds.parse(SPEC | {"words": tfrio.RaggedFeature(tfrio.int64)}).batch(4),
        lambda ds: ds.parse(SPEC | {"words": tfrio.FixedLenSequenceFeature([], tfrio.int64, True)}),
    ],
)
def test_every_way_to_the_same_rows(dataset, build):
    assert table(build(dataset)).to_pylist() == ROWS


def test_types(dataset):
    schema = table(dataset.parse(SPEC).cast({"words": tfrio.int16}), text="name").schema
    assert dict(zip(schema.names, schema.types, strict=True)) == {
        "id": pa.int64(),
        "pair": pa.list_(pa.float32(), 2),
        "name": pa.large_string(),
        "words": pa.large_list(pa.int16()),
    }


def test_padded_batches_keep_their_padding(dataset):
    padded = dataset.parse(SPEC).padded_batch(4, {"words": [3]}, {"words": -1}, with_lengths=True)
    assert table(padded).select(["words", "words_length"]).to_pylist()[2] == {"words": [0, 1, -1], "words_length": 2}


def test_images_of_many_sizes():
    images = [np.full((8, width, 1), 7, np.uint8) for width in (8, 16)]
    dataset = of_examples(*({"image": tfrio.encode_jpeg(image)} for image in images))
    found = table(dataset.parse({"image": tfrio.ImageFeature(channels=1)}))
    assert found["image"].to_pylist() == [image.tolist() for image in images]


def test_every_scan_gives_the_same_rows_until_the_epoch_is_set(dataset):
    shuffled = dataset.shuffle(10, seed=0).take(5).parse(ID)
    stream = shuffled.to_arrow(batch_size=2)
    first = pa.table(stream)
    assert [len(batch) for batch in stream] == [2, 2, 1] and pa.table(stream) == first
    shuffled.set_epoch(1)
    assert pa.table(stream) != first


def test_numbers_are_not_copied(dataset):
    seen = []
    stream = dataset.parse(SPEC).batch(10).filter(lambda batch: seen.append(batch) or True).to_arrow()
    (batch,) = pa.RecordBatchReader.from_stream(stream)
    assert np.shares_memory(batch["id"].to_numpy(), seen[0]["id"])
    assert np.shares_memory(batch["pair"].values.to_numpy(), seen[0]["pair"])
    assert np.shares_memory(batch["words"].values.to_numpy(), seen[0]["words"].values)


def test_feature_lists_keep_their_empty_steps():
    steps = [[[1], [], []], [], [[2, 3]]]
    dataset = of_examples(*(({"id": 1}, {"steps": [np.array(s, np.int64) for s in each]}) for each in steps))
    assert table(dataset)["steps"].to_pylist() == steps


def test_a_sparse_feature_keeps_its_indices():
    dataset = of_examples({"at": [1, 7], "value": [0.5, 2.0]}, {})
    assert table(dataset.parse({"s": tfrio.SparseFeature("at", "value", tfrio.float32, 9)}))["s"].to_pylist() == [
        {"indices": [[1], [7]], "values": [0.5, 2.0]},
        {"indices": [], "values": []},
    ]


@pytest.mark.parametrize("shape", [None, (None, 2)])
def test_arrays_of_many_shapes(shape):
    arrays = [np.ones((1, 2), np.uint8), np.arange(6, dtype=np.uint8).reshape(3, 2)]
    dataset = of_examples(*({"a": tfrio.serialize_tensor(array)} for array in arrays))
    found = table(dataset.parse({"a": tfrio.TensorFeature(tfrio.uint8, shape)}))
    assert found["a"].to_pylist() == [array.tolist() for array in arrays]


def test_tuples_and_bare_arrays(dataset):
    assert table(tfrio.Dataset.range(2)).to_pydict() == {"value": [0, 1]}
    assert table(dataset.parse(ID).enumerate(5).take(1)).to_pylist() == [{"0": 5, "1": {"id": 0}}]


def test_an_empty_dataset_has_its_columns(dataset):
    empty = table(dataset.parse(SPEC).take(0))
    assert len(empty) == 0 and empty.schema.names == list(SPEC)


def test_large_records_make_small_batches():
    dataset = of_examples(*[{"blob": bytes(3 << 20)}] * 5)
    assert [len(batch) for batch in dataset.to_arrow()] == [2, 2, 1]


def test_damage_is_an_error_after_the_good_rows(tmp_path, dataset):
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:-3])
    stream = dataset.parse(ID).to_arrow()
    batches = iter(stream)
    assert len(next(batches)) == 9
    with pytest.raises(errors.DataLossError, match="record 9"):
        next(batches)
    with pytest.raises((OSError, pa.ArrowException), match="record 9"):
        pa.table(stream)


def test_what_does_not_fit(dataset):
    with pytest.raises(errors.InvalidArgumentError, match="batched already"):
        dataset.batch(2).to_arrow(batch_size=3)
    with pytest.raises(errors.InvalidArgumentError, match=r"text names \['id'\]"):
        dataset.to_arrow(text=["id"])
    with pytest.raises(errors.InvalidArgumentError, match=r"feature 'name'.*large_string"):
        list(of_examples({"name": b"\xff"}).to_arrow(text=["name"]))
    gaps = tfrio.SparseArray([[0, 3]], [1], [1, 4])
    with pytest.raises(errors.InvalidArgumentError, match="gaps"):
        list(dataset.batch(1).map(lambda _: {"s": gaps}).to_arrow())


def test_a_missing_extra_names_its_command(tmp_path):
    done = run("import sys; sys.modules['pyarrow'] = None; tfrio.Dataset.range(1).to_arrow()", tmp_path)
    assert b'pip install ".[arrow]"' in done.stderr


def test_columns_for_the_writer(tmp_path):
    batch = pa.record_batch(
        {
            "number": [0, 2**60 + 1, None],
            "text": pa.array(["x", "é", "b"]).dictionary_encode(),
            "lists": [[[9.0]], [[1.0], [], [2.0, 3.0]], None],
            "words": [["x"], [], ["a", "b"]],
            "nothing": [None] * 3,
            "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(6).reshape(3, 1, 2)),
        }
    )
    with tfrio.TFRecordWriter(tmp_path / "a") as writer:
        writer.write_batch(as_columns(batch.slice(1)))
    assert list(map(features, records(tmp_path / "a"))) == [
        {
            "number": ("int64", [2**60 + 1]),
            "text": ("bytes", ["é".encode()]),
            "lists": ("float", [1.0, 2.0, 3.0]),
            "words": ("bytes", []),
            "tensor": ("int64", [2, 3]),
        },
        {"text": ("bytes", [b"b"]), "words": ("bytes", [b"a", b"b"]), "tensor": ("int64", [4, 5])},
    ]


@pytest.mark.parametrize(
    "column",
    [[[1, None]], [{"a": 1}], [datetime.date(2020, 1, 1)], pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64()))],
)
def test_columns_that_a_record_cannot_hold(column):
    with pytest.raises(errors.InvalidArgumentError, match=r"feature 'odd'.*cannot hold"):
        as_columns(pa.record_batch({"odd": column}))


def test_lists_that_are_all_empty_fit_any_spec(tmp_path):
    with tfrio.TFRecordWriter(tmp_path / "a") as writer:
        for words in ([[], None], [[1, 2]]):
            writer.write_batch(as_columns(pa.record_batch({"words": words})))
    dataset = tfrio.TFRecordDataset(tmp_path / "a").parse({"words": SPEC["words"]})
    assert table(dataset)["words"].to_pylist() == [[], [], [1, 2]]
