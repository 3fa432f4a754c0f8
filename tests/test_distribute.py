"""`distribute` gives ranks disjoint shares, and equally many steps."""

import io

import numpy as np
import pytest
from damage import ID, drain, examples, framed, hit, ids, put, shards

import tfrio
from tfrio import Dataset, TFRecordDataset
from tfrio.errors import InvalidArgumentError

LAYOUTS = {
    "one file on 16": ([100], 16),
    "16 uneven files on 10": ([0, 1, 30, 2, 9, 0, 5, 17, 3, 1, 1, 8, 12, 4, 6, 4], 10),
    "an even split": ([5, 7], 4),
    "fewer records than ranks": ([1, 2], 8),
    "no records": ([0], 2),
    "one rank": ([9], 1),
}
BEFORE = {
    "plain": (None, lambda dataset: dataset),
    "gzip": ("GZIP", lambda dataset: dataset),
    "shuffle": (None, lambda dataset: dataset.shuffle(9, seed=1)),
    "global_shuffle": (None, lambda dataset: dataset.global_shuffle(1)),
}


@pytest.mark.parametrize("remainder", ["drop", "pad", "uneven"])
@pytest.mark.parametrize(("compression", "before"), BEFORE.values(), ids=BEFORE)
@pytest.mark.parametrize(("sizes", "world"), LAYOUTS.values(), ids=LAYOUTS)
def test_shares_are_disjoint_and_even(tmp_path, sizes, world, compression, before, remainder):
    total = sum(sizes)
    files = shards(tmp_path, examples(total), sizes, compression)
    real, lengths = [], []
    for rank in range(world):
        share = (
            before(TFRecordDataset(files, num_parallel_reads=2)).distribute(rank, world, remainder).parse(ID).batch(3)
        )
        batches = list(share)
        assert share.count() == len(batches) and all(("_padding" in batch) == (remainder == "pad") for batch in batches)
        lengths.append(len(ids(batches)))
        for batch in batches:
            real += batch["id"][~batch.get("_padding", np.zeros(len(batch["id"]), bool))].tolist()
    each, extra = divmod(total, world)
    expected = {"drop": [each] * world, "pad": [each + bool(extra)] * world}
    assert lengths == expected.get(remainder, [each + (rank < extra) for rank in range(world)])
    assert len(set(real)) == len(real) == (each * world if remainder == "drop" else total)


@pytest.fixture
def files(tmp_path):
    rows = [{"id": number, "tokens": np.arange(number * 7 % 11)} for number in range(103)]
    return TFRecordDataset(shards(tmp_path, list(map(tfrio.serialize_example, rows)), [60, 43]))


BATCHED = {
    "buckets": lambda files: files.parse(ID | {"tokens": tfrio.VarLenFeature(tfrio.int64)}).bucket_by_sequence_length(
        "tokens", [3, 8], [7, 6, 3]
    ),
    "filter": lambda files: files.parse(ID).filter(lambda element: element["id"] % 3).batch(4),
    "batches": lambda files: files.shuffle(20, seed=1).batch(4).parse(ID),
}


@pytest.mark.parametrize("build", BATCHED.values(), ids=BATCHED)
def test_after_batching_it_deals_whole_batches(files, build):
    whole = [batch["id"].tolist() for batch in build(files)]
    assert len(whole) % 4
    for rank in range(4):
        dropped, padded = (list(build(files).distribute(rank, 4, remainder)) for remainder in ("drop", "pad"))
        assert [batch["id"].tolist() for batch in dropped] == whole[rank::4][: len(whole) // 4]
        assert len(padded) == len(whole) // 4 + 1
        assert [batch["id"].tolist() for batch in padded if not batch["_padding"].all()] == whole[rank::4]
        assert all(batch["_padding"].shape == batch["id"].shape for batch in padded)


@pytest.mark.parametrize("part", ["length", "data"])
def test_steps_stay_equal_when_records_are_skipped(tmp_path, part):
    dataset = TFRecordDataset(put(tmp_path / "data", hit(examples(25), 7, part)), on_error="skip")
    shares = [drain(dataset.parse(ID).batch(2).distribute(rank, 3)).elements for rank in range(3)]
    assert list(map(len, shares)) == [4, 4, 4]
    assert sorted(number for share in shares for number in ids(share)) == [n for n in range(25) if n != 7]


def test_padding_is_marked_after_a_python_function(files):
    last = [list(files.parse(ID).map(dict).distribute(rank, 2, "pad").batch(4))[-1] for rank in range(2)]
    assert [batch["_padding"].tolist() for batch in last] == [[False] * 4, [False] * 3 + [True]]


class Metered(io.BytesIO):
    bytes_read = 0

    def read(self, count):
        self.bytes_read += len(data := super().read(count))
        return data


@pytest.mark.parametrize("before", [lambda ds: ds, lambda ds: ds.global_shuffle(0), lambda ds: ds.shuffle(50, seed=0)])
def test_a_rank_reads_only_its_share(before):
    file = Metered(framed(examples(800, 1000)))
    share = before(TFRecordDataset(file)).distribute(3, 8).parse(ID).batch(10)
    assert share.count() == 10
    file.bytes_read = 0
    assert len(ids(share)) == 100 and file.bytes_read < len(file.getvalue()) / 7


# Epochs and seeds


def test_each_epoch_deals_anew_and_drops_other_records(files):
    shares = [files.global_shuffle(0).distribute(rank, 4).parse(ID) for rank in range(4)]
    epochs = [[ids(share) for share in shares] for _ in range(3)]
    kept = [frozenset(number for share in epoch for number in share) for epoch in epochs]
    assert [len(numbers) for numbers in kept] == [100] * 3 and len(set(kept)) == 3


def test_only_a_finished_pass_moves_the_epoch(files):
    peeking, other = (files.global_shuffle(0).distribute(rank, 2, "uneven").parse(ID) for rank in range(2))
    for _ in range(2):
        next(iter(peeking))
        assert sorted(ids(peeking) + ids(other)) == list(range(103))


def test_ranks_agree_on_the_epoch_whatever_was_iterated_before(files):
    shuffled = [files.shuffle(50, seed=0) for _ in range(2)]
    next(iter(shuffled[0]))
    shares = [dataset.distribute(rank, 2, "uneven").parse(ID) for rank, dataset in enumerate(shuffled)]
    assert sorted(ids(shares[0]) + ids(shares[1])) == list(range(103))


def test_set_epoch_takes_over(files):
    share, fresh = (files.global_shuffle(0).distribute(0, 2) for _ in range(2))
    second = [list(share), list(share)][1]
    fresh.set_epoch(1)
    assert list(fresh) == list(fresh) == second


UNSEEDED = {
    "shuffle": lambda files, _: files.shuffle(9),
    "global_shuffle": lambda files, _: files.global_shuffle(),
    "mixing": lambda files, _: Dataset.sample_from_datasets([files, files]),
    "list_files": lambda _, pattern: Dataset.list_files(pattern).interleave(TFRecordDataset),
}


@pytest.mark.parametrize("build", UNSEEDED.values(), ids=UNSEEDED)
def test_an_unseeded_order_before_it_is_refused(tmp_path, files, build):
    with pytest.raises(InvalidArgumentError, match="needs a seed before distribute"):
        build(files, tmp_path / "part-*").distribute(0, 2)


def test_an_unseeded_shuffle_inside_interleave_cannot_make_shares_overlap(tmp_path, files):
    def share(rank):
        names = Dataset.list_files(tmp_path / "part-*", seed=0)
        return names.interleave(lambda name: TFRecordDataset(name).shuffle(9)).distribute(rank, 2, "uneven").parse(ID)

    assert sorted(ids(share(0)) + ids(share(1))) == list(range(103))


def test_the_rank_is_found_from_the_environment(files, monkeypatch):
    monkeypatch.setenv("RANK", "2")
    monkeypatch.setenv("WORLD_SIZE", "3")
    assert list(files.distribute()) == list(files.distribute(2, 3))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((2, 2), "rank must be below"),
        ((-1, 2), "rank must be at least"),
        ((0, 0), "world_size"),
        ((0, 2, "x"), "remainder"),
    ],
)
def test_wrong_arguments(files, arguments, complaint):
    with pytest.raises(InvalidArgumentError, match=complaint):
        files.distribute(*arguments)
