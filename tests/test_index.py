"""The index, and what it gives: lengths, random access and a true shuffle."""

import collections
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from damage import DEFLATE, ID, drain, examples, framed, hit, ids, offsets, payloads, put, shards
from written import names, run

import tfrio
from tfrio import RecordSource, TFRecordDataset
from tfrio._storage.file_set import FileSet
from tfrio._storage.indexes import index_name
from tfrio.errors import (
    DataLossError,
    InvalidArgumentError,
    OutOfRangeError,
    SkippedDataWarning,
)

RECORDS = examples(40)
SIZES = [0, 11, 1, 0, 28, 0]


@pytest.fixture
def files(tmp_path):
    return shards(tmp_path, RECORDS, SIZES)


@pytest.fixture
def path(tmp_path):
    return put(tmp_path / "data", RECORDS)


def lines(records):
    return [f"{offset} {len(record) + 16}\n" for offset, record in zip(offsets(records), records, strict=False)]


def is_trusted(path, **options):
    return FileSet(path, **options).index().trusted == [True]


# RecordSource


def test_it_is_a_sequence(files):
    source = RecordSource(files)
    assert len(source) == 40 and list(source) == RECORDS and list(reversed(source)) == RECORDS[::-1]
    assert [source[n] for n in range(-40, 40)] == RECORDS * 2 and source[np.int32(12)] == RECORDS[12]
    for part in (slice(5, 20), slice(None, None, -3), slice(30, 99), slice(9, 2)):
        assert source[part] == RECORDS[part]
    assert source.__getitems__(np.array([39, 0, 0, -1, 11])) == [RECORDS[n] for n in (39, 0, 0, -1, 11)]


@pytest.mark.parametrize("index", [40, -41, 2**63, -(2**70)])
def test_an_index_out_of_range(files, index):
    with pytest.raises(OutOfRangeError, match="out of range for 40 records") as caught:
        RecordSource(files)[index]
    assert isinstance(caught.value, IndexError)


def test_it_parses_and_pickles(files):
    source = pickle.loads(pickle.dumps(RecordSource(files, ID)))
    assert ids(source) == list(range(40)) and source[7] == {"id": 7}


@pytest.mark.parametrize("size", [100, 10_000, 700_000])
def test_records_of_any_size_among_small_ones(tmp_path, size):
    records = [*payloads(3_000_000 // size, size), *payloads(500), b"", *payloads(3, size)]
    assert list(RecordSource(put(tmp_path / "data", records), threads=3)) == records


def test_damaged_data_fails_only_its_own_record(tmp_path):
    source = RecordSource(path := put(tmp_path / "data", hit(RECORDS, 11)))
    with pytest.raises(DataLossError) as caught:
        source[8:14]
    assert (caught.value.path, caught.value.record, caught.value.offset) == (path, 11, offsets(RECORDS)[11])
    assert source[12:] == RECORDS[12:]
    before = []
    with pytest.raises(DataLossError):
        before.extend(source)
    assert before == RECORDS[:11]


@pytest.mark.parametrize("number", [0, 11, 39])
def test_a_damaged_header_is_an_error_or_is_left_out_with_a_warning(tmp_path, number):
    path = put(tmp_path / "data", hit(RECORDS, number, "length"))
    with pytest.raises(DataLossError, match=f"record {number},"):
        RecordSource(path)
    with pytest.warns(SkippedDataWarning, match=f"record {number},"):
        source = RecordSource(path, on_error="skip", index_dir=tmp_path / "indexes")
    assert list(source) == RECORDS[:number] + RECORDS[number + 1 :] and names(tmp_path) == ["data"]
    assert [entry.offset for entry in source.skipped] == [offsets(RECORDS)[number]]


def test_a_file_that_is_rewritten_under_a_source_is_an_error(tmp_path, path):
    source = RecordSource(path)
    Path(path).write_bytes(framed(RECORDS[::-1]))
    with pytest.raises(DataLossError, match="index"):
        list(source)


# len and count


def test_len_follows_the_stages(files):
    dataset = TFRecordDataset(files)
    assert dataset.cardinality() == tfrio.UNKNOWN_CARDINALITY
    for stages in (dataset, dataset.parse(ID).batch(7), dataset.skip(3).shard(4, 1).repeat(2).batch(3, True)):
        assert len(stages) == stages.count() == sum(1 for _ in stages)
    assert dataset.cardinality() == 40


@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
def test_compressed_files_have_a_len_once_counted(tmp_path, compression):
    dataset = TFRecordDataset(shards(tmp_path, RECORDS, SIZES, compression))
    with pytest.raises(TypeError, match=r"count\(\)"):
        len(dataset)
    assert dataset and dataset.count() == len(dataset) == 40
    assert len(pickle.loads(pickle.dumps(dataset)).batch(6)) == 7


def test_a_damaged_file_has_no_len(tmp_path):
    dataset = TFRecordDataset(path := put(tmp_path / "data", framed(RECORDS)[:-1]))
    with pytest.raises(TypeError, match=r"count\(\)"):
        len(dataset)
    with pytest.raises(DataLossError, match="record 39"):
        dataset.count()
    with pytest.warns(SkippedDataWarning):
        assert TFRecordDataset(path, on_error="skip").count() == 39


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_a_count_is_forgotten_when_the_file_changes(tmp_path, compression):
    dataset = TFRecordDataset(put(tmp_path / "data", DEFLATE[compression](framed(RECORDS))))
    assert dataset.count() == 40
    with open(tmp_path / "data", "ab") as file:
        file.write(DEFLATE[compression](framed(RECORDS[:2])))
    assert dataset.count() == 42


def test_nothing_is_written_unasked(tmp_path, path):
    assert len(TFRecordDataset(path)) == len(RecordSource(path)) == 40 and names(tmp_path) == ["data"]


# Saved indexes


def test_build_index_writes_dalis_format(tmp_path, files):
    assert tfrio.build_index(tmp_path, format="dali") == [f"{name}.idx" for name in files]
    assert Path(f"{files[1]}.idx").read_text() == "".join(lines(RECORDS[:11]))
    assert all(map(is_trusted, files)) and list(RecordSource(tmp_path)) == RECORDS


def test_indexes_lie_out_of_reach_of_patterns(tmp_path, files):
    before = names(tmp_path)
    assert tfrio.build_index(tmp_path) == [str(tmp_path / ".tfrio" / name) for name in before]
    assert names(tmp_path) == [".tfrio", *before] and all(map(is_trusted, files))


def test_a_huge_index_file_is_not_read_into_memory(tmp_path):
    put(tmp_path / "data", framed([b""]) * 100_000)
    code = """
        import resource
        for size in (10_000_000, 1 << 40):
            with open("data.idx", "wb") as file:
                file.truncate(size)
            assert len(tfrio.RecordSource("data", threads=1)) == 100_000
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    """
    assert int(run(code, tmp_path, check=True).stdout) < 2 << 20


def test_a_writers_index_is_trusted(tmp_path):
    with tfrio.TFRecordWriter(tmp_path / "data", index=True) as writer:
        writer.write_records(RECORDS)
    assert is_trusted(tmp_path / "data")


def test_index_dir_is_filled_on_demand(tmp_path, path):
    assert not is_trusted(path, index_dir=tmp_path / "a/b") and is_trusted(path, index_dir=tmp_path / "a/b")
    assert [index.name for index in tmp_path.glob("a/b/.tfrio/*/*")] == ["data"] and names(tmp_path) == ["a", "data"]


def test_dalis_index_in_index_dir_is_used(tmp_path, path):
    assert tfrio.build_index(path, tmp_path / "a", format="dali") == [str(tmp_path / "a/data.idx")]
    assert is_trusted(path, index_dir=tmp_path / "a") and names(tmp_path / "a") == ["data.idx"]


def test_index_dir_may_be_a_file_url(tmp_path, path):
    assert tfrio.build_index(path, f"file://{tmp_path}/indexes") == [str(*tmp_path.glob("indexes/.tfrio/*/data"))]


def test_an_index_dir_that_cannot_be_written_is_no_obstacle(path):
    assert len(RecordSource(path, index_dir=f"{path}/indexes")) == 40


def test_files_of_one_name_do_not_take_each_others_index(tmp_path):
    # They have one size, and differ in too few headers for a sample to show it.
    first = [b"%08d" % n for n in range(5000)]
    second = [*first[:1234], bytes(32), *first[1236:]]
    both, folder = [put(tmp_path / "a/data", first), put(tmp_path / "b/data", second)], tmp_path / "indexes"
    for _ in range(2):
        assert list(RecordSource(both, index_dir=folder)) == first + second
    assert all(is_trusted(path, index_dir=folder) for path in both)
    assert len(set(tfrio.build_index(both, folder))) == 2
    link = tmp_path / "latest"
    for name, count in (("a", 5000), ("b", 4999)):
        link.symlink_to(name)
        assert (
            is_trusted(link / "data", index_dir=folder) and len(RecordSource(link / "data", index_dir=folder)) == count
        )
        link.unlink()
    with pytest.raises(InvalidArgumentError, match="same name"):
        tfrio.build_index(both, folder, format="dali")


@pytest.mark.parametrize(
    ("first", "second", "is_one_file"),
    [
        ("s3://b/train/a", "s3://b/test/a", False),
        ("https://h/get?id=1", "https://h/get?id=2", False),
        ("https://h/get?key=1", "https://h/get?key=2", False),
        ("zip://a::s3://b/1.zip", "zip://a::s3://b/2.zip", False),
        ("https://h/a?X-Amz-Date=1&X-Amz-Signature=2", "https://h/a?X-Amz-Date=3&X-Amz-Signature=4", True),
        ("ftp://me:old@h/a", "ftp://me:new@h/a", True),
    ],
)
def test_the_index_of_a_url_is_named_by_where_its_file_is(first, second, is_one_file):
    assert (index_name(first, "tfrio", "indexes") == index_name(second, "tfrio", "indexes")) == is_one_file


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", "\t").rstrip(),
        lambda text: f"\ufeff{text}\n\n",
    ],
)
def test_an_index_saved_by_other_tools_is_used(path, respell):
    Path(f"{path}.idx").write_bytes(respell("".join(lines(RECORDS))).encode())
    assert is_trusted(path) and list(RecordSource(path)) == RECORDS


WRONG = {
    "empty": [],
    "short": lines(RECORDS[:-1]),
    "long": lines([*RECORDS, b""]),
    "a line missing": lines(RECORDS)[:5] + lines(RECORDS)[6:],
    "reordered": lines(RECORDS)[::-1],
    "of a file of the same size": lines(RECORDS[::-1]),
    "two records as one": lines([*RECORDS[:5], RECORDS[5] + bytes(16) + RECORDS[6], *RECORDS[7:]]),
    "sizes without the frame": [f"{at} {len(record)}\n" for at, record in zip(offsets(RECORDS), RECORDS, strict=False)],
    "overflowing": [f"0 {2**64 - 1}\n", f"{2**64 - 1} {2**70}\n"],
    "not an index": ["\0\x89junk"],
}


@pytest.mark.parametrize("text", WRONG.values(), ids=WRONG)
def test_a_wrong_index_is_noticed(path, text):
    Path(f"{path}.idx").write_text("".join(text))
    assert not is_trusted(path) and list(RecordSource(path)) == RECORDS


def test_an_index_is_stale_even_if_only_two_of_many_records_changed(tmp_path):
    records = [b"1234"] * 5000
    (index,) = tfrio.build_index(path := put(tmp_path / "data", records))
    os.utime(index, (os.path.getmtime(index) - 5,) * 2)
    records[2501:2503] = [bytes(24)]
    put(tmp_path / "data", records)
    assert list(RecordSource(path)) == records


def test_an_index_takes_at_most_4_bytes_a_record(tmp_path):
    put(tmp_path / "small", framed([b""]) * 200_000)
    put(tmp_path / "large", framed([b""]) * 4_200_000)
    code = """
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")
        tfrio.RecordSource("small", threads=1)
        before = resident()
        # Several, since the allocator keeps a few huge pages that a build has used.
        sources = [tfrio.RecordSource("large", threads=1) for _ in range(3)]
        print((resident() - before) / sum(map(len, sources)))
    """
    assert float(run(code, tmp_path).stdout) <= 4


# global_shuffle


@pytest.mark.parametrize("count", [0, 1, 2, 3, 16, 17, 1000])
@pytest.mark.parametrize("block_size", [1, 4, 5000])
def test_it_is_a_permutation_of_whole_blocks(tmp_path, count, block_size):
    files = shards(tmp_path, examples(count), [count // 3, count - count // 3])
    order = ids(TFRecordDataset(files).global_shuffle(1, block_size).parse(ID).batch(64))
    assert sorted(order) == list(range(count))
    assert all(order[at - 1] == number - 1 for at, number in enumerate(order) if number % block_size)


def test_the_order_follows_from_seed_and_epoch_alone(tmp_path, files):
    def passes(files, seed, threads):
        dataset = TFRecordDataset(files, threads=threads).global_shuffle(seed)
        return [tuple(dataset) for _ in range(3)]

    orders = passes(files, 1, 1)
    assert orders == passes(put(tmp_path / "one", RECORDS), 1, 4)
    assert len({*orders, *passes(files, 2, 1), *passes(files, None, 1), *passes(files, None, 1)}) == 12
    (dataset := TFRecordDataset(files).global_shuffle(1)).set_epoch(2)
    assert tuple(dataset) == tuple(dataset) == orders[2]


def test_every_order_is_about_as_likely(tmp_path):
    dataset = TFRecordDataset(put(tmp_path / "data", [b"a", b"b", b"c", b"d"])).global_shuffle(0)
    counts = collections.Counter(map(b"".join, dataset.repeat(2400).batch(4)))
    assert len(counts) == 24 and sum((count - 100) ** 2 / 100 for count in counts.values()) < 50  # p = 0.001


def test_neighbours_part(tmp_path):
    order = np.array(ids(TFRecordDataset(put(tmp_path / "data", examples(5000))).global_shuffle(0).parse(ID).batch(99)))
    assert (
        abs(np.corrcoef(order, np.arange(5000))[0, 1]) < 0.05 and abs(np.corrcoef(order[1:], order[:-1])[0, 1]) < 0.05
    )


def test_a_fault_under_global_shuffle_comes_after_the_records_before_it(tmp_path, path):
    order = ids(TFRecordDataset(path).global_shuffle(1).parse(ID))
    dataset = TFRecordDataset(put(tmp_path / "data", hit(RECORDS, order[22]))).global_shuffle(1)
    batches, error, _ = drain(dataset.parse(ID).batch(5))
    assert (ids(batches), error.record) == (order[:22], order[22])


def test_it_may_follow_parse_but_not_a_stage_that_chooses(files):
    dataset = TFRecordDataset(files)
    assert ids(dataset.parse(ID).global_shuffle(1)) == ids(dataset.global_shuffle(1).parse(ID))
    with pytest.raises(InvalidArgumentError, match=r"not after take\(count=3\)"):
        dataset.take(3).global_shuffle(1)


def test_small_records_are_gathered_across_holes(tmp_path):
    records = payloads(30_000)
    dataset = TFRecordDataset(put(tmp_path / "data", hit(records, 12_345)), on_error="skip").global_shuffle(0)
    assert "in file order" in dataset.explain()
    elements = iter(dataset)
    with pytest.warns(SkippedDataWarning):
        assert sorted(elements) == sorted(records[:12_345] + records[12_346:])
    assert [skipped.record for skipped in elements.skipped] == [12_345]


def test_ignoring_errors_counts_the_good_records_of_a_cut_file(tmp_path):
    dataset = TFRecordDataset(put(tmp_path / "data", framed(payloads(9))[:-3])).ignore_errors()
    with pytest.warns(SkippedDataWarning):
        assert dataset.count() == 8
