"""Large records are read and parsed a few at a time, so a batch's arrays must fit rows that come later."""

import time

import numpy as np
import pytest
from elements import plain, stored

import tfrio
from tfrio import FixedLenFeature, FixedLenSequenceFeature, TensorFeature, VarLenFeature, float32, int64, string
from tfrio.errors import DataLossError, InvalidArgumentError, ResourceExhaustedError

ROWS = 24
#: How long a row's list is. The largest record is the fifth, whatever its list holds.
LENGTHS = {
    "rising": lambda row: row,
    "falling": lambda row: ROWS - row,
    "last": lambda row: 50 * (row == ROWS - 1),
    "rising-far": lambda row: 400 * row,
}


def large(tmp_path, features, **options):
    rows = [{"bulk": bytes(200_000 if row == 4 else 70_000), **features(row)} for row in range(ROWS)]
    return stored(tmp_path / "data", rows, **options)


def padded(rows, filler, shape):
    out = np.full((len(rows), *shape), filler, rows[0].dtype)
    for slot, row in zip(out, rows, strict=True):
        kept = tuple(map(slice, np.minimum(row.shape, shape)))
        slot[kept] = row[kept]
    return out


@pytest.mark.parametrize("length", LENGTHS.values(), ids=LENGTHS)
@pytest.mark.parametrize("multiple", [1, 8])
def test_lists_are_padded_to_the_longest_wherever_it_comes(tmp_path, length, multiple):
    ids = [np.arange(row, row + length(row)) for row in range(ROWS)]
    words = [np.array([b"w%d" % value for value in row], object) for row in ids]
    records = large(tmp_path, lambda row: {"n": row, "ids": ids[row], "words": words[row]})
    spec = {"n": FixedLenFeature([], int64), "ids": VarLenFeature(int64), "words": VarLenFeature(string)}
    (batch,) = records.parse(spec).padded_batch(
        ROWS, padding_values={"ids": -1, "words": b"-"}, pad_to_multiple_of=multiple, with_lengths=True
    )
    width = -(-max(map(len, ids)) // multiple) * multiple
    assert plain(batch["ids"]) == plain(padded(ids, -1, [width]))
    assert plain(batch["words"]) == plain(padded(words, b"-", [width]))
    assert batch["ids_length"].tolist() == list(map(len, ids))
    assert batch["n"].tolist() == list(range(ROWS))


@pytest.mark.parametrize("rows", [None, 3])
def test_every_axis_can_widen_beside_one_that_is_cut(tmp_path, rows):
    grids = [np.arange(ROWS * 5, dtype=np.float32).reshape(5, ROWS)[: 1 + row % 5, :row] + 1 for row in range(ROWS)]
    records = large(tmp_path, lambda row: {"grid": tfrio.serialize_tensor(grids[row])})
    (batch,) = records.parse({"grid": TensorFeature(float32)}).padded_batch(ROWS, {"grid": [rows, None]}, truncate=True)
    assert plain(batch["grid"]) == plain(padded(grids, 0, [rows or 5, ROWS - 1]))


@pytest.mark.parametrize("bins", [80, 81, 7, 3, 1])
def test_long_sequences_are_padded(tmp_path, bins):
    rng = np.random.default_rng(0)
    sounds = [rng.random((rng.integers(8000, 24_000) // bins, bins), np.float32) for _ in range(64)]
    records = stored(tmp_path / "data", [tfrio.serialize_example({}, {"mel": sound}) for sound in sounds])
    batches = records.parse({}, sequence_features={"mel": FixedLenSequenceFeature([bins], float32)}).padded_batch(32)
    for batch, rows in zip(batches, [sounds[:32], sounds[32:]], strict=True):
        np.testing.assert_array_equal(batch["mel"], padded(rows, 0, [max(map(len, rows)), bins]))


@pytest.mark.parametrize("bad", [4, 17])
@pytest.mark.parametrize(
    ("odd", "batched", "error", "complaint"),
    [
        (np.ones((2, 2)), lambda data: data.padded_batch(ROWS), InvalidArgumentError, "expected rank 1"),
        (np.ones(3), lambda data: data.batch(ROWS), InvalidArgumentError, r"expected shape \[2\]"),
        (np.ones(9), lambda data: data.padded_batch(ROWS, {"grid": [4]}), DataLossError, "at most 4"),
    ],
)
def test_a_misfit_is_named_after_the_rows_before_it(tmp_path, bad, odd, batched, error, complaint):
    records = large(tmp_path, lambda row: {"grid": tfrio.serialize_tensor(odd if row == bad else np.ones(2))})
    batches = iter(batched(records.parse({"grid": TensorFeature(tfrio.float64)})))
    assert next(batches)["grid"][:, :2].tolist() == [[1, 1]] * bad
    with pytest.raises(error, match=complaint) as caught:
        next(batches)
    assert (caught.value.record, caught.value.feature) == (bad, "grid")


def test_a_batch_that_outgrows_its_limit_early_says_that_it_may_grow_further(tmp_path):
    records = large(tmp_path, lambda row: {"ids": [1] * row})
    with pytest.raises(ResourceExhaustedError, match="max_batch_bytes=1000; the rows still to come may need more"):
        list(records.parse({"ids": VarLenFeature(int64)}, max_batch_bytes=1000).padded_batch(ROWS))


def test_damage_in_the_largest_record_is_met_in_its_turn(tmp_path):
    records = large(tmp_path, lambda row: {"ids": [row] * row})
    with open(tmp_path / "data", "r+b") as file:
        file.seek(400_000)
        file.write(b"!")
    batches = iter(records.parse({"ids": VarLenFeature(int64)}).padded_batch(ROWS))
    assert next(batches)["ids"].tolist() == [[0, 0, 0], [1, 0, 0], [2, 2, 0], [3, 3, 3]]
    with pytest.raises(DataLossError, match="checksum") as caught:
        next(batches)
    assert caught.value.record == 4


def test_later_passes_go_by_the_offsets_of_the_first_only_while_those_hold(tmp_path):
    path, sizes = tmp_path / "data", [50_000 + 1000 * row for row in range(60)]
    rows = [{"bulk": bytes(size), "size": size} for size in sizes]
    stored(tmp_path / "reversed", rows[::-1])
    stored(path, rows)
    time.sleep(3.1)  # a younger file leaves no offsets

    def read(**options):
        parsed = tfrio.TFRecordDataset(path, **options).parse({"size": FixedLenFeature([], int64)})
        return np.concatenate([batch["size"] for batch in parsed.batch(7)]).tolist()

    assert read() == read() == sizes
    with pytest.raises(DataLossError, match="max_record_bytes") as caught:
        read(max_record_bytes=55_000)
    assert caught.value.record == 5
    path.write_bytes((tmp_path / "reversed").read_bytes())
    assert read() == sizes[::-1]
