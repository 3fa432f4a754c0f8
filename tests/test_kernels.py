"""The core's kernels on arrays that Python holds: any type, any layout in memory, and objects that are counted."""

import itertools
import sys

import numpy as np
import pytest

import tfrio
from tfrio import RaggedArray, SparseArray
from tfrio._base import kernels
from tfrio._base.batching import Batching
from tfrio._base.collate import collate
from tfrio.errors import DataLossError, InvalidArgumentError, ResourceExhaustedError

NUMBERS = [np.dtype(code) for code in "?bhilqBHILQefdFD"]
UNKNOWN_TO_THE_CORE = [np.dtype(name) for name in (">i4", "g", "G", "m8[s]", "M8[D]", "i2,u1", "O,i1")]


def same(found, expected):
    assert (found.dtype, found.shape, found.tolist()) == (expected.dtype, expected.shape, expected.tolist())


@pytest.mark.filterwarnings("ignore:.*discards the imaginary part")
@pytest.mark.parametrize("source", [*NUMBERS, *UNKNOWN_TO_THE_CORE[:3]], ids=str)
def test_a_cast_that_fits_gives_numpys_values(source):
    whole = np.arange(24).reshape(4, 6).astype(source)
    unaligned = np.frombuffer(b"." + whole.tobytes(), source, offset=1)
    for array, target in itertools.product([whole, whole.T, whole[::-1, ::2], unaligned, unaligned[:0]], NUMBERS):
        same(kernels.cast(array, target), array.astype(target))


def test_a_cast_keeps_the_kind_of_leaf():
    assert type(kernels.cast(2.9, tfrio.int8)) is np.int8
    sparse = kernels.cast(SparseArray([[1]], [2.9], [3]), tfrio.int8)
    same(sparse.to_dense(), np.array([0, 2, 0], np.int8))
    ragged = kernels.cast(RaggedArray(RaggedArray([2.9], [0, 0, 1]), [0, 2]), tfrio.int8)
    assert (ragged.dtype, ragged.to_list()) == (np.int8, [[[], [2]]])


def test_a_cast_names_the_value_that_overflows():
    with pytest.raises(InvalidArgumentError, match=r"^feature 'x': the value 300 does not fit int8: casting would"):
        kernels.cast([1, 300], tfrio.int8, "x")


def test_a_cast_warns_of_a_lost_imaginary_part():
    with pytest.warns(np.exceptions.ComplexWarning):
        assert kernels.cast(1 + 2j, tfrio.float32) == 1


@pytest.mark.parametrize("before", [lambda ds: ds, lambda ds: ds.map(dict)], ids=["native", "python"])
def test_a_double_becomes_tensorflows_float16(tmp_path, before):
    with tfrio.TFRecordWriter(tmp_path / "data") as writer:
        writer.write(tfrio.serialize_example({"x": np.array([1 + 2**-11 + 2**-30, 2049.00000001]).tobytes()}))
    rows = tfrio.TFRecordDataset(tmp_path / "data").parse({"x": tfrio.RawFeature(tfrio.float64, [2])})
    assert [row["x"].tolist() for row in before(rows).cast({"x": tfrio.float16})] == [[1, 2048]]


@pytest.mark.parametrize("rows", [0, 3, 20_000])
@pytest.mark.parametrize("dtype", [tfrio.uint8, tfrio.float16, tfrio.float32, *UNKNOWN_TO_THE_CORE], ids=str)
def test_side_by_side_flattens_each_row(dtype, rows):
    whole = (np.arange(rows * 7) % 251).reshape(rows, 7).astype(dtype)
    same(kernels.side_by_side([whole[:, 0], whole[:, :0], whole[:, 1:].reshape(rows, 2, 3)], 1), whole)


def test_side_by_side_takes_scalars_and_refuses_uneven_rows():
    same(kernels.side_by_side([1, [[2], [3]]], 0), np.array([1, 2, 3]))
    with pytest.raises(InvalidArgumentError, match="same number of rows"):
        kernels.side_by_side([[1], [2, 3]], 1)


@pytest.mark.parametrize("dtype", [*NUMBERS, *UNKNOWN_TO_THE_CORE], ids=str)
def test_padding_takes_any_dtype(dtype):
    whole = np.arange(1, 13).reshape(3, 4).astype(dtype)
    expected = np.zeros((3, 3, 3), dtype)
    expected[0, :1], expected[1, :, :2] = whole[:1, :3], whole.T[:3, :2]
    same(collate([whole[:1], whole.T[:, :2], whole[:0]], Batching("pad", [3, 3], truncate=True)), expected)
    expected = np.zeros((3, 2, 4), dtype)
    expected[0], expected[2, 0] = whole[:2], whole[2]
    same(RaggedArray(whole, [0, 2, 2, 3]).to_dense(), expected)


def test_padding_says_what_does_not_fit():
    rows = [np.zeros(3), np.zeros(5)]
    with pytest.raises(DataLossError, match="at most 2 on axis 0, found 5"):
        collate(rows, Batching("pad", [2]))
    with pytest.raises(ResourceExhaustedError, match=r"padding to \[2, 5\] would take 80 bytes"):
        collate(rows, Batching("pad", max_bytes=79))


def test_padded_strings_hold_one_reference_each():
    word = b"word" * len(NUMBERS)
    rows = [np.array([word] * count, object) for count in (1, 2)]
    before = sys.getrefcount(word)
    batch = collate(rows, Batching("pad", values=b"pad"))
    assert sys.getrefcount(word) == before + 3
    assert batch.tolist() == [[word, b"pad"], [word, word]]
    del batch
    assert sys.getrefcount(word) == before


def test_a_ragged_array_is_padded_with_a_whole_item():
    nested = RaggedArray(RaggedArray([[1, 2, 3]], [0, 0, 1]), [0, 2, 2])
    assert nested.to_dense([7, 8, 9]).tolist() == [[[[7, 8, 9]], [[1, 2, 3]]], [[[7, 8, 9]], [[7, 8, 9]]]]


@pytest.mark.parametrize("splits", [[0, 3], [0, 1], [0, -1, 2], [1, 2]])
def test_splits_that_miss_the_values_are_refused(splits):
    with pytest.raises(InvalidArgumentError, match="row_splits must rise"):
        RaggedArray([1, 2], splits).to_dense()


def test_a_string_of_two_whole_blocks_falls_into_tensorflows_bucket():
    assert tfrio.ops.hash_bucket(np.array(b"\xff" * 128, object), 2**63 - 1) == 6306122336739448839
