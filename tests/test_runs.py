"""Moving records in runs changes no order and no state: shuffles, weaves, lazy indexes, and ranks that take runs."""

import itertools
import json

import numpy as np
import pytest
from damage import ID, drain, examples, flip, framed, ids, put, shards

import tfrio
from tfrio import Dataset, TFRecordDataset
from tfrio.errors import FailedPreconditionError, InvalidArgumentError

COUNT = 30_000
SIZES = [9000, 1, 0, 12_999, 8000]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return shards(tmp_path_factory.mktemp("runs"), examples(COUNT, 60), SIZES)


def resumed(make, steps):
    first, second = iter(make()), iter(make())
    start = list(itertools.islice(first, steps))
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    return start + list(second)


ORDERS = {
    "shuffle": lambda files: TFRecordDataset(files).shuffle(700, 1),
    "shuffle of all": lambda files: TFRecordDataset(files).shuffle(COUNT + 5, 1),
    "shuffle of one": lambda files: TFRecordDataset(files).shuffle(1, 1),
    "two shuffles": lambda files: TFRecordDataset(files).repeat(2).shuffle(3, 1).skip(7).shuffle(5000, 2).take(40_000),
    "weave": lambda files: TFRecordDataset(files, num_parallel_reads=3),
    "weave of blocks": lambda files: Dataset.list_files(files, seed=0).interleave(TFRecordDataset, 2, 7).shuffle(99, 1),
    "permutation": lambda files: TFRecordDataset(files).global_shuffle(1).shuffle(50, 1),
    "ranks": lambda files: TFRecordDataset(files).global_shuffle(1, 5).distribute(2, 7, "uneven"),
    "ranks in runs": lambda files: TFRecordDataset(files).shuffle(90, 1).distribute(1, 3, block_size=70).shuffle(9, 1),
}


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_batches_have_the_order_of_single_records_and_resume(files, order):
    one_by_one = ids(order(files).filter(bool).parse(ID).batch(1000))
    assert ids(order(files).parse(ID).batch(333)) == one_by_one
    for steps in (1, 9):
        assert ids(resumed(lambda: order(files).parse(ID).batch(333), steps)) == one_by_one


# distribute(block_size=)


def dealt(count, world, block, remainder):
    """Each rank's numbers, with `None` for padding."""
    shares, whole = [[] for _ in range(world)], count - count % (world * block)
    for number in range(whole):
        shares[number // block % world].append(number)
    rest = np.arange(whole, count - (count - whole) % world * (remainder == "drop"))
    for share, run in zip(shares, np.array_split(rest, world), strict=True):
        share += run.tolist()
    return [share + [None] * (len(shares[0]) - len(share)) * (remainder == "pad") for share in shares]


@pytest.mark.parametrize("remainder", ["drop", "pad", "uneven"])
@pytest.mark.parametrize("count", [0, 2, 11, 12, 13, 23, 29])
@pytest.mark.parametrize("of_records", [True, False])
def test_ranks_take_runs_and_the_last_are_shorter(tmp_path, count, remainder, of_records):
    def share(rank):
        if of_records:
            return TFRecordDataset(path).distribute(rank, 3, remainder, block_size=4).parse(ID)
        return Dataset.from_tensor_slices({"id": np.arange(count)}).distribute(rank, 3, remainder, block_size=4)

    def numbers(elements):
        return [None if element.get("_padding") else element["id"] for element in elements]

    path = put(tmp_path / "data", examples(count))
    for rank, expected in enumerate(dealt(count, 3, 4, remainder)):
        assert len(share(rank)) == len(expected)
        for steps in range(len(expected) + 2):
            assert numbers(resumed(lambda rank=rank: share(rank), steps)) == expected


def test_a_state_suits_every_rank_and_between_runs_another_number_of_them(files):
    def share(rank, world):
        return iter(
            TFRecordDataset(files)
            .global_shuffle(0, 20)
            .distribute(rank, world, "uneven", block_size=20)
            .parse(ID)
            .batch(10)
        )

    for steps, world in ((3, 3), (4, 2)):
        old = [share(rank, 3) for rank in range(3)]
        seen = [number for batches in old for number in ids(itertools.islice(batches, steps))]
        for rank in range(world):
            (batches := share(rank, world)).load_state_dict(old[1].state_dict())
            seen += ids(batches)
        assert sorted(seen) == list(range(COUNT))
    next(old[0])
    with pytest.raises(InvalidArgumentError, match="10 elements into a run"):
        share(0, 2).load_state_dict(old[0].state_dict())


# An index that stays in its file


@pytest.fixture
def many(tmp_path):
    """So many files that no index of theirs is held whole."""
    tfrio.build_index(path := put(tmp_path / "data", examples(5000)))
    return [path] * 1000


def test_records_are_found_through_an_index_that_is_not_loaded(many):
    def share():
        return TFRecordDataset(many).global_shuffle(0).distribute(3, 1000).shuffle(10, 0).parse(ID).batch(100)

    expected = ids(share())
    assert len(expected) == 5000 and ids(resumed(share, 7)) == expected
    assert ids(tfrio.RecordSource(many, ID).__getitems__([4_999_999, 70, 5064])) == [4999, 70, 64]
    waiting = TFRecordDataset(many).global_shuffle(0).take(900).shuffle(50, 0).distribute(0, 2)
    waiting.set_epoch(0)
    assert resumed(lambda: waiting, 20) == list(waiting)


def test_a_damaged_page_is_an_error_that_is_not_skipped(tmp_path, many):
    index = tmp_path / ".tfrio/data"
    index.write_bytes(flip(index.read_bytes(), 76 * 3 + 20))
    outcome = drain(TFRecordDataset(many, on_error="skip").distribute(0, 1000).parse(ID).batch(8))
    assert isinstance(outcome.error, FailedPreconditionError) and "saved index is damaged" in str(outcome.error)
    assert ids(outcome.elements) == list(range(192)) and not outcome.skipped


def test_an_index_of_version_1_is_read(tmp_path):
    path = put(tmp_path / "data", framed([b"", b"abc", b"z" * 300]))
    put(tmp_path / ".tfrio/data", bytes.fromhex(SAVED))
    source = tfrio.RecordSource(path)
    assert source._source.index().trusted == [True] and source[1:] == [b"abc", b"z" * 300]


SAVED = (
    "0000000000000000100013003c01"
    + "00" * 122
    + (
        "f40e2c5a5fa1801a5447db7d03000000000000005f010000000000003c010000000000005f0100000000000000000000"
        "000000000000000000000000000000000000000000000000020000000000000001000000746672696f696478"
    )
)


@pytest.mark.parametrize(
    "later", [lambda ds: ds.batch(333), lambda ds: ds.map(tfrio.jit(lambda row: row)).prefetch(2).batch(333)]
)
def test_what_a_filter_keeps_of_shuffled_records_resumes_exactly(files, later):
    def make():
        return later(TFRecordDataset(files).shuffle(700, 1).parse(ID).filter(tfrio.jit(lambda row: row["id"] % 5 > 1)))

    expected = [number for number in ids(ORDERS["shuffle"](files).parse(ID).batch(1000)) if number % 5 > 1]
    for steps in (0, 1, 9, 54):
        assert ids(resumed(make, steps)) == expected
