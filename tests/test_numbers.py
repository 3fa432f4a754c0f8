"""A number is kept, rounded as a float, or refused, on every path."""

import io
from collections import deque

import numpy as np
import pyarrow as pa
import pytest

import tfrio
from tfrio import Dataset, RaggedArray, SparseArray
from tfrio.errors import InvalidArgumentError

pytestmark = pytest.mark.filterwarnings("ignore:.*loses precision")
FLOATS = {"x": tfrio.VarLenFeature(tfrio.float32)}
HASHES = [2**63 + 12345, 2**62 + 1]


def as_example(values):
    return tfrio.parse_single_example(tfrio.serialize_example({"x": values}), FLOATS)["x"].values


def as_array(values):
    return as_example(np.array(values, np.float64))


def as_steps(values):
    record = tfrio.serialize_example(None, {"x": values})
    return tfrio.parse_single_sequence_example(record, None, FLOATS)[1]["x"].values


def as_column(values):
    with tfrio.TFRecordWriter(file := io.BytesIO()) as writer:
        writer.write_batch({"x": values})
    file.seek(0)
    return tfrio.parse_example(list(tfrio.TFRecordDataset(file)), FLOATS)["x"].values


def as_tensor(values):
    return tfrio.parse_tensor(tfrio.serialize_tensor(values), tfrio.float32)


def as_default(values):
    return tfrio.parse_single_example(b"", {"x": tfrio.FixedLenFeature([len(values)], tfrio.float32, values)})["x"]


def as_filling(values):
    return SparseArray([], np.zeros(0, np.float32), [len(values)]).to_dense(values)


PATHS = [as_example, as_array, as_steps, as_column, as_tensor, as_default, as_filling]


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("value", [1e300, -1e39, 1e-60, 16777217, -123456789.0, 123456790.0, float(2**60 + 2**10)])
def test_more_than_rounding_is_refused(path, value):
    for values in ([value, 0.5], [0.5, value]):
        with pytest.raises((InvalidArgumentError, TypeError), match="float32"):
            path(values)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    "values",
    [
        [0.1, -0.0, np.nan, np.inf, 1e-45, 3.4e38, 1e12, 6.02214076e23],
        [0.5, 16777216, 2**40, 2.0**63],
        [1700000001.0, 1700000000.5],
    ],
)
def test_floats_are_rounded(path, values):
    assert path(values).tobytes() == np.array(values, np.float32).tobytes()


def test_a_long_double_is_not_written_as_infinity():
    with pytest.raises(InvalidArgumentError, match=r"feature 'x'.*does not fit"):
        as_example(np.array([np.finfo(np.longdouble).max]))


@pytest.mark.parametrize(
    "column",
    [
        pa.array([1, None]),
        pa.array([[1, None], [2, 3]]),
        pa.chunked_array([pa.array([1, None, 2]).dictionary_encode()]),
        pa.table({"a": [1, None], "b": [2, 3]}),
    ],
    ids=["flat", "lists", "dictionary", "table"],
)
def test_a_missing_integer_does_not_make_floats(column):
    with pytest.raises(InvalidArgumentError, match="missing numbers"):
        as_column(column)


def test_a_null_leaves_its_key_out_and_a_stored_nan_stays():
    labels = pa.chunked_array([pa.array(["cat", None, "dog"]).dictionary_encode()])
    with tfrio.TFRecordWriter(file := io.BytesIO()) as writer:
        pairs = pa.array([[1, 2], None, [5, 6]], pa.list_(pa.int64(), 2))
        writer.write_batch({"label": labels, "pair": pairs, "x": pa.array([[np.nan], None, [0.5]])})
    rows = [{"label": "cat", "pair": [1, 2], "x": np.nan}, {}, {"label": "dog", "pair": [5, 6], "x": 0.5}]
    assert list(tfrio.TFRecordDataset(io.BytesIO(file.getvalue()))) == list(map(tfrio.serialize_example, rows))


def made(values):
    return Dataset.range(len(values)).map(values.__getitem__)


def test_hashes_stay_exact():
    lists = [[each] for each in HASHES]
    sparse = [SparseArray([[0]], each, [1]) for each in lists]
    assert next(iter(made(HASHES).batch(2))).tolist() == HASHES
    assert next(iter(made([HASHES]).batch(1))).tolist() == [HASHES]
    assert next(iter(made([[], *lists]).padded_batch(3))).tolist() == [[0], *lists]
    assert next(iter(made(lists).ragged_batch(2))).to_list() == lists
    assert next(iter(made(sparse).batch(2))).values.tolist() == HASHES
    assert next(iter(made([RaggedArray(each, [0, 1]) for each in lists]).batch(2))).flat_values.tolist() == HASHES
    assert [int(each) for each in Dataset.from_tensor_slices(HASHES)] == HASHES
    assert tfrio.parse_tensor(tfrio.serialize_tensor(HASHES), tfrio.uint64).tolist() == HASHES


@pytest.mark.parametrize("values", [[2**63 + 1, -1], [2**53 + 1, 0.5]])
def test_numbers_that_no_type_holds_are_refused(values):
    for action in (Dataset.from_tensor_slices, tfrio.serialize_tensor, lambda values: list(made(values).batch(2))):
        with pytest.raises(InvalidArgumentError, match=f"{values[0]} does not fit"):
            action(values)


@pytest.mark.parametrize("action", [Dataset.from_tensor_slices, tfrio.serialize_tensor])
@pytest.mark.parametrize("row", [np.ma.array([1, 2], mask=[0, 1]), [1, np.ma.masked], pa.array([1, None])])
def test_missing_numbers_are_refused_inside_lists_too(action, row):
    with pytest.raises(InvalidArgumentError, match=r"masked|missing"):
        action([deque([[3, 4], row])])


def test_a_masked_string_is_refused_after_a_plain_one():
    with pytest.raises(InvalidArgumentError, match="masked"):
        tfrio.serialize_tensor([["a", "b"], np.ma.array(["c", "d"], mask=[0, 1])])


def test_a_list_of_arrow_arrays_keeps_their_dtype():
    rows = [[0.1, 0.2], [0.3, 0.4]]
    assert tfrio.serialize_tensor(list(map(pa.array, rows))) == tfrio.serialize_tensor(np.array(rows))


def test_a_list_that_holds_itself_is_refused():
    rows = []
    rows += [rows, rows]
    with pytest.raises(InvalidArgumentError, match="nested"):
        Dataset.from_tensor_slices(rows)


def test_a_mask_is_not_dropped_by_batching():
    with pytest.raises(InvalidArgumentError, match="masked"):
        list(made([np.ma.array([1, 2], mask=[0, 1])]).batch(1))


@pytest.mark.parametrize(("dtype", "value"), [("u1", np.int64(-1)), ("f2", 1e9), ("f4", 1j), ("?", 2), ("i8", "5")])
def test_padding_that_does_not_fit_is_refused(dtype, value):
    with pytest.raises(TypeError, match="padding"):
        list(made([np.zeros(1, dtype), np.zeros(2, dtype)]).padded_batch(2, padding_values=value))
    with pytest.raises(InvalidArgumentError, match="cannot be filled"):
        RaggedArray(np.zeros(1, dtype), [0, 0, 1]).to_dense(value)


def test_a_padding_value_must_serve_some_part():
    for rows in (made([[1], [2, 3]]), Dataset.from_tensors(b"").parse(FLOATS)):
        with pytest.raises(TypeError, match="no part"):
            list(rows.padded_batch(2, padding_values="-1"))


def test_a_dense_array_loses_no_sparse_value():
    assert SparseArray([[1], [0]], [5, 6], [2]).to_dense().tolist() == [6, 5]
    with pytest.raises(InvalidArgumentError, match="twice"):
        SparseArray([[1], [0], [1]], [5, 6, 7], [2]).to_dense()


def test_sparse_rows_are_sliced_in_any_order():
    rows = Dataset.from_tensor_slices(SparseArray([[2, 0], [0, 1], [2, 1]], [1, 2, 3], [3, 2]))
    assert [row.to_dense().tolist() for row in rows] == [[0, 2], [0, 0], [1, 3]]
    with pytest.raises(InvalidArgumentError, match="outside"):
        Dataset.from_tensor_slices(SparseArray([[3, 0]], [1], [3, 2]))


def test_arrow_does_not_narrow_a_later_batch():
    with pytest.raises(InvalidArgumentError, match="does not fit float32"):
        list(made([np.float32(1), 1e300]).to_arrow(batch_size=1))


@pytest.mark.parametrize("pixel", [np.uint16(256), np.float32(-1), np.float32("nan")])
def test_pixels_are_not_clipped(pixel):
    assert tfrio.transform_image(np.full((1, 1), 255, pixel.dtype), output_dtype=tfrio.uint8).item() == 255
    with pytest.raises(InvalidArgumentError, match="does not fit uint8"):
        tfrio.transform_image(np.full((2, 2), pixel), output_dtype=tfrio.uint8)
