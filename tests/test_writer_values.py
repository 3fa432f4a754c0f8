"""What Python and numpy values become."""

import io
import struct
import types
import warnings
from collections import OrderedDict

import numpy as np
import pytest
from written import features, listed, records

import tfrio
from tfrio.errors import InvalidArgumentError

GRID = np.arange(6).reshape(2, 3)
NUMBERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", ">i4", ">i8", ">u8", "f2", "f4", "f8", "g", ">f4", ">f8"]


class Wrapped:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


def ragged(values, row_splits):
    return types.SimpleNamespace(values=values, row_splits=np.array(row_splits, np.int32))


def sparse(indices, values, dense_shape):
    return types.SimpleNamespace(indices=np.array(indices), values=np.array(values), dense_shape=np.array(dense_shape))


def batch_bytes(columns):
    with tfrio.TFRecordWriter(out := io.BytesIO()) as writer:
        writer.write_batch(columns)
    return out.getvalue()


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (3, ("int64", [3])),
        (True, ("int64", [1])),
        ([-(2**63), 2**63 - 1], ("int64", [-(2**63), 2**63 - 1])),
        (0.5, ("float", [0.5])),
        ([1, 0.5, 2], ("float", [1, 0.5, 2])),
        (((1, 2), [np.array([3]), np.uint8(4)]), ("int64", [1, 2, 3, 4])),
        (range(3), ("int64", [0, 1, 2])),
        (np.bool_(True), ("int64", [1])),
        (np.float16(1.5), ("float", [1.5])),
        (np.float32(1.5), ("float", [1.5])),
        (np.array(7), ("int64", [7])),
        ("é", ("bytes", ["é".encode()])),
        ([b"", b"a\0", bytearray(b"b"), memoryview(b"c")], ("bytes", [b"", b"a\0", b"b", b"c"])),
        (np.array([["a", "é"]]), ("bytes", [b"a", "é".encode()])),
        (np.array([b"a", b"bc"]), ("bytes", [b"a", b"bc"])),
        (np.array([1, 2], object), ("int64", [1, 2])),
        (np.array([True, False]), ("int64", [1, 0])),
        (Wrapped(GRID), ("int64", [0, 1, 2, 3, 4, 5])),
        (np.frombuffer(b"\0" + GRID.tobytes(), np.int64, offset=1), ("int64", [0, 1, 2, 3, 4, 5])),
        (sparse([[0], [1]], [5, 6], [2]), ("int64", [5, 6])),
        ([], None),
        (np.zeros(0, np.int16), ("int64", [])),
        (np.zeros((2, 0)), ("float", [])),
        (np.zeros(0, object), ("bytes", [])),
    ],
)
def test_a_value_becomes_the_list_that_protobuf_would_write(value, expected):
    record = tfrio.serialize_example({"x": value, "absent": None})
    assert features(record) == {"x": expected}
    assert record == tfrio.Example.FromString(record).SerializeToString()


@pytest.mark.parametrize("dtype", NUMBERS)
def test_arrays_are_read_in_c_order_whatever_their_layout(dtype):
    grid = GRID.astype(dtype)
    kind = "float" if grid.dtype.kind == "f" else "int64"
    for array in [grid, grid.T, np.asfortranarray(grid), grid[::-1, ::2], np.broadcast_to(grid[0], (2, 3))]:
        assert features(tfrio.serialize_example({"x": array})) == {"x": (kind, array.ravel().tolist())}
        assert [features(it) for it in records(batch_bytes({"x": array}))] == [{"x": (kind, r)} for r in array.tolist()]


def test_single_numbers_of_every_width_under_keys_of_every_length():
    for length in range(130):
        for value in [0.5, -1, *(1 << bits for bits in range(0, 63, 7))]:
            record = tfrio.serialize_example({"k" * length: value})
            assert features(record)["k" * length][1] == [value]
            assert record == tfrio.Example.FromString(record).SerializeToString()


def test_float32_bits_are_kept():
    bits = struct.pack("<3I", 0x7F800001, 0x80000000, 1)
    assert tfrio.serialize_example({"x": np.frombuffer(bits, np.float32)}).endswith(bits)


def endless():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "error", "words"),
    [
        (2**63, InvalidArgumentError, "9223372036854775808 does not fit int64"),
        (np.uint64(2**63), InvalidArgumentError, "does not fit int64"),
        (np.array([2**64 - 1], np.uint64), InvalidArgumentError, "does not fit int64"),
        ([1, "a"], InvalidArgumentError, "both"),
        ("\ud800", InvalidArgumentError, "surrogate"),
        (endless(), InvalidArgumentError, "nested"),
        (np.ma.array([1, 2], mask=[0, 1]), InvalidArgumentError, "masked"),
        (sparse([[1]], [5], [2]), InvalidArgumentError, "indices"),
        ([1, None], TypeError, "NoneType"),
        ({"a": 1}, TypeError, "dict"),
        ({1, 2}, TypeError, "set"),
        (np.array([1j]), TypeError, "serialize_tensor"),
        (np.array([1], "M8[s]"), TypeError, "datetime64"),
    ],
)
def test_a_refused_value_names_its_feature_and_writes_nothing(value, error, words):
    with tfrio.TFRecordWriter(out := io.BytesIO()) as writer:
        with pytest.raises(error, match=f"feature 'bad'.*{words}"):
            writer.write_example({"a": 1, "bad": value})
        with pytest.raises(error, match=f"feature 'bad'.*{words}"):
            writer.write_batch({"a": [1, 2], "bad": [0, value]})
        writer.write_example({"a": 3})
    assert [features(it) for it in records(out.getvalue())] == [{"a": ("int64", [3])}]


def test_keys_are_sorted_and_checked():
    assert tfrio.serialize_example({"b": 1, "a": 2}) == tfrio.serialize_example(OrderedDict([(b"a", 2), ("b", 1)]))
    with pytest.raises(InvalidArgumentError, match="twice"):
        tfrio.serialize_example({"a": 1, b"a": 2})
    with pytest.raises(TypeError, match="key"):
        tfrio.serialize_example({1: 1})
    with pytest.raises(TypeError, match="dict of features"):
        tfrio.serialize_example([1])


def test_rounding_is_told_once_for_each_key_of_each_writer():
    for _ in range(2):
        with tfrio.TFRecordWriter(io.BytesIO()) as writer, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            writer.write_example({"exact": [0.5, float("nan"), float("inf")], "single": np.float32(0.1)})
            writer.write_batch({"time": np.array([0.1])})
            writer.write_example({"time": 0.1, "rate": 0.1})
            writer.write_example({"rate": 0.1, "time": 0.1}, {"step": [0.1]})
        told = [(it.filename, str(it.message)[:30]) for it in caught]
        assert told == [(__file__, f'feature "{key}" loses precision') for key in ("time", "rate", "step")]


def test_sequence_example():
    steps = {"frames": GRID.astype("f4"), "words": [["a", "b"], [], "c"], "none": [], "ids": ragged([1, 2], [0, 0, 2])}
    record = tfrio.serialize_example({"id": 1}, steps)
    message = tfrio.SequenceExample.FromString(record)
    assert listed(message.context.feature["id"]) == ("int64", [1])
    assert {key: [listed(it) for it in v.feature] for key, v in message.feature_lists.feature_list.items()} == {
        "frames": [("float", [0, 1, 2]), ("float", [3, 4, 5])],
        "words": [("bytes", [b"a", b"b"]), None, ("bytes", [b"c"])],
        "none": [],
        "ids": [("int64", []), ("int64", [1, 2])],
    }
    assert len(record) == message.ByteSize()


def test_a_batch_is_its_rows_written_one_by_one():
    rng, count = np.random.default_rng(0), 6000
    lengths = rng.integers(0, 60, count)
    splits = np.concatenate([[0], np.cumsum(lengths)])
    flat = rng.integers(-(2**63), 2**63, splits[-1]) >> rng.integers(0, 64, splits[-1])
    lists = np.split(flat, splits[1:-1])
    rows = {
        "every width": flat[:count],
        "float": rng.random(count, np.float32),
        "matrix": rng.random((count, 2, 2), np.float32),
        "empty": np.zeros((count, 0), np.int64),
        "text": np.array([b"x" * n for n in lengths], object),
        "some": [None if n % 3 else str(n) for n in lengths],
        "lists": lists,
        **{"k" * size: flat[size : size + count] for size in (0, 47, 48, 49, 111, 112, 130)},
    }
    indices = [(row, i) for row, n in enumerate(lengths) for i in range(n)]
    columns = {**rows, "ragged": ragged(flat, splits), "sparse": sparse(indices, flat, [count, 60])}
    rows |= {"ragged": lists, "sparse": lists}
    with tfrio.TFRecordWriter(out := io.BytesIO()) as writer:
        for row in range(count):
            writer.write_example({key: column[row] for key, column in rows.items()})
    assert batch_bytes(columns) == out.getvalue()
    assert [features(it)["lists"][1] for it in records(out.getvalue())[:300]] == [it.tolist() for it in lists[:300]]


def test_the_rows_of_a_column_share_one_kind():
    written = records(batch_bytes({"f": [1, [2, 3], 0.5], "i": [np.array([]), [], np.array([4])]}))
    assert [features(it)["f"] for it in written] == [("float", [1]), ("float", [2, 3]), ("float", [0.5])]
    assert [features(it)["i"] for it in written] == [("int64", []), None, ("int64", [4])]


def test_ragged_rows_of_vectors_and_batches_of_no_rows():
    written = records(batch_bytes({"x": ragged(GRID, [0, 0, 2])}))
    assert [features(it) for it in written] == [{"x": ("int64", [])}, {"x": ("int64", [0, 1, 2, 3, 4, 5])}]
    assert batch_bytes({"x": np.zeros(0), "y": []}) == b""


@pytest.mark.parametrize(
    ("columns", "error", "words"),
    [
        ({"a": [1, 2], "b": [1]}, InvalidArgumentError, "feature 'b': expected 2 rows, as \"a\" has, found 1"),
        ({"a": [1, "b"]}, InvalidArgumentError, "feature 'a'.*both"),
        ({}, InvalidArgumentError, "at least one column"),
        ({"a": "text"}, TypeError, "a row for each record"),
        ({"a": np.array(1)}, TypeError, "a row for each record"),
        ({"a": ragged([1, 2], [0, 3])}, InvalidArgumentError, "row_splits"),
        ({"a": ragged([1, 2], [0, 2, 1, 2])}, InvalidArgumentError, "row_splits"),
        ({"a": ragged(ragged([1], [0, 1]), [0, 1])}, TypeError, "one ragged dimension"),
        ({"a": sparse([[0, 1]], [5], [1, 2])}, InvalidArgumentError, "indices"),
        ({"a": sparse([[3, 0]], [5], [1, 2])}, InvalidArgumentError, "indices"),
    ],
)
def test_refused_columns(columns, error, words):
    with pytest.raises(error, match=words):
        batch_bytes(columns)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (7, "08031200220407000000"),
        (np.array([1, 2], ">i2"), "0805120412020802220401000200"),
        (np.zeros((0, 2), "f4"), "080112061200" + "12020802"),
        ([b"a\0", ""], "080712041202080242026100" + "4200"),
    ],
)
def test_serialize_tensor(value, expected):
    assert tfrio.serialize_tensor(value).hex() == expected


def test_serialize_tensor_refuses_what_a_tensor_cannot_hold():
    for value in [np.array([1], "M8[s]"), np.array([1], object), ["a", 1]]:
        with pytest.raises(TypeError):
            tfrio.serialize_tensor(value)
