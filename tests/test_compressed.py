"""Compressed files have what plain ones have, through an index of access points."""

import gzip
import io
import itertools
import os
import pickle
import random
import zlib
from pathlib import Path

import pytest
from damage import drain, flip, framed, hit, offsets, payloads, put
from written import write

import tfrio
from tfrio import RecordSource, TFRecordDataset
from tfrio._storage.file_set import FileSet
from tfrio.errors import DataLossError, FailedPreconditionError, InvalidArgumentError

DICE = random.Random(0)
#: Hex digits compress to about half, in blocks that refer to each other.
RECORDS = [b"%d:%s" % (n, DICE.randbytes(DICE.randint(200, 1800)).hex().encode()) for n in range(3000)]
PLAIN = framed(RECORDS)


def deflated(level=1, wbits=31, strategy=zlib.Z_DEFAULT_STRATEGY):
    deflater = zlib.compressobj(level, wbits=wbits, strategy=strategy)
    return deflater.compress(PLAIN) + deflater.flush()


GZIP = deflated()
WAYS = {
    "gzip": lambda: GZIP,
    "zlib": lambda: deflated(wbits=15),
    "stored": lambda: deflated(0),
    "fixed codes": lambda: deflated(strategy=zlib.Z_FIXED),
    "members that cut records": lambda: b"".join(
        gzip.compress(PLAIN[at:][:70_001], 1) for at in range(0, len(PLAIN), 70_001)
    ),
    "empty members and zeros": lambda: gzip.compress(b"") + GZIP + gzip.compress(b"") + bytes(700),
}


def is_trusted(path, **options):
    return FileSet(path, **options).index().trusted == [True]


def bytes_read(action):
    def so_far():
        return int(Path("/proc/self/io").read_text().split()[1])

    before, result = so_far(), action()
    return result, so_far() - before


@pytest.fixture
def path(tmp_path):
    tfrio.build_index(path := put(tmp_path / "data", GZIP))
    return path


@pytest.mark.parametrize("way", WAYS)
def test_any_stream_has_random_access_with_or_without_a_saved_index(tmp_path, way):
    path, chosen = put(tmp_path / "data", WAYS[way]()), random.Random(0).sample(range(3000), 100)
    assert RecordSource(path).__getitems__(chosen) == [RECORDS[n] for n in chosen]
    tfrio.build_index(path)
    assert is_trusted(path) and len(TFRecordDataset(path)) == 3000 and list(RecordSource(path)) == RECORDS
    assert list(TFRecordDataset(path, threads=3)) == RECORDS


def test_a_shuffle_and_the_shares_are_those_of_the_plain_file(tmp_path, path):
    plain, unindexed = put(tmp_path / "plain", PLAIN), put(tmp_path / "other", GZIP)
    for steps in (
        lambda ds: ds.global_shuffle(1),
        lambda ds: ds.distribute(2, 7),
        lambda ds: ds.distribute(1, 3, block_size=9),
    ):
        assert list(steps(TFRecordDataset([path, plain]))) == list(steps(TFRecordDataset([plain, unindexed])))


@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
def test_a_writer_notes_its_own_points(tmp_path, compression):
    with tfrio.TFRecordWriter(path := tmp_path / "data", compression, index=True) as writer:
        writer.write_records(RECORDS[:1000])
        writer.flush()
        writer.write_records(RECORDS[1000:])
    assert is_trusted(path) and RecordSource(path)[::-97] == RECORDS[::-97]


@pytest.mark.parametrize("more", [0, 1500])
def test_an_appended_file_is_indexed_whole(tmp_path, more):
    write(path := put(tmp_path / "data", GZIP), RECORDS[:more], "GZIP", append=True, index=True)
    assert is_trusted(path) and list(RecordSource(path)) == RECORDS + RECORDS[:more]


def test_a_file_with_zeros_at_its_end_is_read_but_not_continued(tmp_path):
    path = put(tmp_path / "data", GZIP + bytes(9))
    assert list(TFRecordDataset(path)) == RECORDS
    with pytest.raises(DataLossError, match="cannot append"):
        write(path, [b"lost"], "GZIP", append=True)


def test_dalis_format_is_refused(tmp_path, path):
    with pytest.raises(FailedPreconditionError, match="data: DALI"):
        tfrio.build_index(path, format="dali")
    with pytest.raises(InvalidArgumentError, match="DALI"):
        tfrio.TFRecordWriter(tmp_path / "new", "GZIP", index="dali")


@pytest.mark.skipif(not os.path.exists("/proc/self/io"), reason="it counts reads as Linux does")
def test_a_rank_and_a_resumed_pass_read_little(path):
    share, read = bytes_read(lambda: list(TFRecordDataset(path).distribute(4, 10)))
    assert share == RECORDS[1200:1500] and read < len(GZIP) / 5
    first, second = (iter(TFRecordDataset(path, threads=1).shuffle(20, 0)) for _ in range(2))
    start = list(itertools.islice(first, 2900))
    state, expected = first.state_dict(), list(first)
    second.close()
    rest, read = bytes_read(lambda: second.load_state_dict(state) or list(second))
    assert rest == expected and sorted(start + rest) == sorted(RECORDS) and read < len(GZIP) / 2


@pytest.mark.parametrize("on_error", ["raise", "skip"])
@pytest.mark.parametrize("at", [0.3, 0.999])
def test_damage_after_indexing_is_told_as_without_an_index(tmp_path, path, on_error, at):
    times = os.stat(path)
    put(tmp_path / "data", flip(GZIP, int(at * len(GZIP))))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert is_trusted(path)
    indexed = drain(TFRecordDataset(path, on_error=on_error, threads=2))
    with pytest.raises(DataLossError):
        RecordSource(path, verify=False)[:]
    os.remove(tmp_path / ".tfrio/data")
    plain = drain(TFRecordDataset(path, on_error=on_error))
    assert (indexed.elements, str(indexed.error), indexed.skipped) == (plain.elements, str(plain.error), plain.skipped)
    assert plain.error or plain.skipped


def test_a_damaged_header_is_an_error_or_is_left_out(tmp_path):
    path = put(tmp_path / "data", gzip.compress(hit(RECORDS, 1700, "length"), 1))
    with pytest.raises(DataLossError) as caught:
        RecordSource(path)
    assert (caught.value.path, caught.value.record, caught.value.offset) == (path, 1700, offsets(RECORDS)[1700])
    outcome = drain(TFRecordDataset(path, on_error="skip").global_shuffle(0, 100))
    assert sorted(outcome.elements) == sorted(RECORDS[:1700] + RECORDS[1701:])
    assert [entry.record for entry in outcome.skipped] == [1700]


def test_a_damaged_window_loses_no_record_in_order_and_is_an_error_at_random(tmp_path, path):
    index = tmp_path / ".tfrio/data"
    index.write_bytes(flip(index.read_bytes(), 100_000))
    assert list(TFRecordDataset(path, threads=2)) == RECORDS
    with pytest.raises(FailedPreconditionError, match="saved index is damaged"):
        list(TFRecordDataset(path, on_error="skip").global_shuffle(0, 100))


def test_a_file_object_and_a_pickle(tmp_path):
    assert RecordSource(io.BytesIO(GZIP))[1234] == RECORDS[1234]
    source = pickle.loads(pickle.dumps(RecordSource(put(tmp_path / "data", GZIP))))
    assert source[-1] == RECORDS[-1] and source._source.index().trusted == [True]


def test_explain_names_a_block_size_where_single_records_are_slow(tmp_path, path):
    many = TFRecordDataset([path] * 10)
    assert "block_size=5" in many.global_shuffle(0).explain().partition("slow")[2]
    assert "slow" not in many.global_shuffle(0, 500).explain()
    assert "slow" not in TFRecordDataset([put(tmp_path / "plain", PLAIN)] * 10).global_shuffle(0).explain()


def members(*parts):
    """They end with an empty one, as bgzip's do, so that all such files end alike."""
    return b"".join(gzip.compress(framed(part), 0, mtime=0) for part in (*parts, []))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([[b"A" * 100] * 8000], [[b"B" * 100] * 8000]),
        ([[b"A" * 100] * 8000], [[b"A" * 216] * 4000]),
        ([RECORDS[:1000], RECORDS[1000:]], [RECORDS[1000:], RECORDS[:1000]]),
    ],
)
def test_a_stale_index_of_several_members_is_not_trusted(tmp_path, old, new):
    assert len(members(*old)) == len(members(*new))
    (path := tmp_path / "a").write_bytes(members(*old))
    (index,) = tfrio.build_index(path)
    assert FileSet(path).index().trusted == [True]
    path.write_bytes(members(*new))
    os.utime(index)
    assert FileSet(path).index().trusted == [False]
    assert list(TFRecordDataset(path, threads=2)) == RecordSource(path)[:] == [*itertools.chain(*new)]


@pytest.fixture(scope="module")
def large():
    """Records that compress too little to fall below the size from which a pass leaves bookmarks."""
    return payloads(300, 40_000)


@pytest.mark.parametrize("wbits", [31, 15])
def test_later_passes_over_a_file_with_no_index_are_like_the_first(tmp_path, large, wbits):
    dataset = TFRecordDataset(put(tmp_path / "data", zlib.compress(framed(large), 1, wbits)), threads=3)
    assert list(dataset.repeat(3)) == large * 3
    list(itertools.islice(records := iter(dataset), 280))
    (resumed := iter(dataset)).load_state_dict(records.state_dict())
    assert list(resumed) == large[280:]


def test_bookmarks_are_not_used_for_a_file_that_was_written_again_in_place(tmp_path, large):
    def stored(first):
        return gzip.compress(framed(first), 0) + gzip.compress(framed(large[-1:]))

    dataset = TFRecordDataset(put(tmp_path / "data", stored(large[:-1])), threads=3)
    assert list(dataset) == large
    with open(tmp_path / "data", "r+b") as file:
        file.write(stored(large[-2::-1]))
    assert list(dataset) == large[-2::-1] + large[-1:]


@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_a_damaged_record_is_told_alike_in_every_pass(tmp_path, large, on_error):
    dataset = TFRecordDataset(put(tmp_path / "data", gzip.compress(hit(large, 200), 1)), threads=3, on_error="skip")
    first = drain(dataset)
    assert (first.elements, [lost.record for lost in first.skipped]) == (large[:200] + large[201:], [200])
    later = drain(TFRecordDataset(tmp_path / "data", threads=3, on_error=on_error))
    assert later == first if on_error == "skip" else (later.elements, later.error.record) == (large[:200], 200)


def test_a_later_pass_does_not_join_two_versions_of_a_file(tmp_path):
    old, new = ([bytes([version]) + DICE.randbytes(40_000) for _ in range(1000)] for version in range(2))
    dataset = TFRecordDataset(put(tmp_path / "data", gzip.compress(framed(old), 0)), threads=2)
    assert dataset.count() == 1000
    records = iter(dataset)
    assert next(records) == old[0]
    with open(tmp_path / "data", "r+b") as file:
        file.write(gzip.compress(framed(new), 0))
    with pytest.raises(DataLossError, match="written again"):
        list(records)


def test_a_later_pass_over_damage_keeps_to_the_file_that_it_holds_open(tmp_path):
    old = [DICE.randbytes(40_000) for _ in range(1000)]
    dataset = TFRecordDataset(put(tmp_path / "data", gzip.compress(hit(old, 900), 0)), threads=2, on_error="skip")
    assert len(drain(dataset).elements) == 999
    records = iter(dataset)
    assert next(records) == old[0]
    put(tmp_path / "data", gzip.compress(framed(old[::-1]), 0))
    assert drain(records).elements == old[1:900] + old[901:]


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="it counts the bytes that are read")
def test_bookmarks_let_a_resumed_pass_read_little(tmp_path, large):
    dataset = TFRecordDataset(put(tmp_path / "data", gzip.compress(framed(large), 1)), threads=2).batch(20)
    list(itertools.islice(batches := iter(dataset), 14))
    state, _ = batches.state_dict(), list(batches)
    rest, count = bytes_read(lambda: (resumed := iter(dataset)).load_state_dict(state) or list(resumed))
    assert rest[0].tolist() == large[280:] and count < os.path.getsize(tmp_path / "data") / 3
