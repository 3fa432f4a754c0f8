"""Files that were cut, flipped, joined or mistaken for others."""

import bisect
import bz2
import gzip
import io
import lzma
import os
import pickle
import random
import struct
import tarfile
import zipfile
import zlib

import pyarrow
import pyarrow.parquet
import pytest
from damage import (
    DEFLATE,
    ID,
    PARTS,
    drain,
    examples,
    flip,
    framed,
    header,
    hit,
    ids,
    offsets,
    overwrite,
    payloads,
    put,
    read,
)
from PIL import Image
from written import run

import tfrio
from tfrio.errors import DataLossError, NotFoundError, ResourceExhaustedError, SkippedDataWarning

SMALL = [*payloads(3), b"", *payloads(2)]
HUNDRED = payloads(100)
COMPRESSED = pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
EITHER = pytest.mark.parametrize("compression", [None, "GZIP"])


def span(records, number):
    return offsets(records)[number], len(records[number]) + 16


def inflatable(data, compression):
    """What zlib gets out of a stream, up to any fault."""
    inflater, out = zlib.decompressobj(31 if compression == "GZIP" else 15), b""
    try:
        for byte in data:
            out += inflater.decompress(bytes([byte]))
    except zlib.error:
        return out, False
    return out, inflater.eof


# Flips and cuts


def test_every_flipped_byte_of_a_plain_file_is_found_and_placed(tmp_path):
    data, starts = framed(SMALL), offsets(SMALL)
    for at in range(len(data)):
        number = bisect.bisect_right(starts, at) - 1
        for bit in (at % 8, 7 - at % 8):
            records, error, _ = read(tmp_path, flip(data, at, bit))
            assert isinstance(error, DataLossError) and records == SMALL[:number]
            assert (error.path, error.record, error.offset) == (str(tmp_path / "data"), number, starts[number])
            assert f"its {'length' if at - starts[number] < 12 else 'data'} does not match its checksum" in str(error)


def test_the_error_says_where_and_survives_a_pickle(tmp_path):
    error = pickle.loads(pickle.dumps(read(tmp_path, hit(HUNDRED, 11)).error))
    place = f"{tmp_path / 'data'}, record 11, offset {offsets(HUNDRED)[11]}"
    assert str(error) == f"{place}: corrupted record: its data does not match its checksum"
    assert isinstance(error, DataLossError | OSError) and error.record == 11


@COMPRESSED
def test_every_flipped_byte_of_a_compressed_file_is_found_or_harmless(tmp_path, compression):
    data = DEFLATE[compression](framed(SMALL))
    for at in range(len(data)):
        damaged = flip(data, at, at % 8)
        records, error, _ = read(tmp_path, damaged)
        assert records == SMALL[: len(records)]
        if inflatable(damaged, compression) == (framed(SMALL), True):
            assert (records, error) == (SMALL, None)
        else:
            assert isinstance(error, DataLossError) and error.path == str(tmp_path / "data")
            assert (error.record, error.offset) == (len(records), offsets(SMALL)[len(records)])


def test_every_cut_of_a_plain_file_is_an_error_unless_between_records(tmp_path):
    data, starts = framed(SMALL), offsets(SMALL)
    for size in range(len(data) + 1):
        whole = bisect.bisect_right(starts, size) - 1
        records, error, _ = read(tmp_path, data[:size])
        assert records == SMALL[:whole]
        if size in starts:
            assert error is None
        else:
            assert isinstance(error, DataLossError) and "truncated" in str(error)
            assert (error.record, error.offset) == (whole, starts[whole])


@COMPRESSED
def test_every_cut_of_a_compressed_file_is_an_error_after_all_that_inflates(tmp_path, compression):
    data = DEFLATE[compression](framed(SMALL))
    for size in range(1, len(data)):
        whole = bisect.bisect_right(offsets(SMALL), len(inflatable(data[:size], compression)[0])) - 1
        records, error, _ = read(tmp_path, data[:size])
        assert records == SMALL[:whole]
        assert isinstance(error, DataLossError) and "truncated" in str(error)


def test_without_verify_only_lengths_are_checked(tmp_path):
    assert len(read(tmp_path, hit(HUNDRED, 11), verify=False).elements) == 100
    assert read(tmp_path, hit(HUNDRED, 11, "length"), verify=False).error.record == 11


def test_an_error_ends_the_iterator_but_not_the_dataset(tmp_path):
    dataset = tfrio.TFRecordDataset(put(tmp_path / "data", hit(SMALL, 0)))
    with pytest.raises(DataLossError):
        next(iterator := iter(dataset))
    assert next(iterator, None) is None
    put(tmp_path / "data", SMALL)
    assert list(dataset) == SMALL


# Skipping


@EITHER
@pytest.mark.parametrize("part", PARTS)
def test_skipping_loses_only_the_damaged_record(tmp_path, part, compression):
    outcome = read(tmp_path, DEFLATE[compression](hit(HUNDRED, 11, part)), on_error="skip")
    assert outcome.elements == HUNDRED[:11] + HUNDRED[12:]
    assert outcome.ranges == [span(HUNDRED, 11)] and outcome.error is None


@EITHER
def test_skipping_every_flipped_byte(tmp_path, compression):
    data = framed(SMALL)
    for at in range(len(data)):
        number = bisect.bisect_right(offsets(SMALL), at) - 1
        outcome = read(tmp_path, DEFLATE[compression](flip(data, at, at % 8)), on_error="skip")
        assert outcome.elements == SMALL[:number] + SMALL[number + 1 :]
        assert outcome.ranges == [span(SMALL, number)]


def test_skipping_every_cut_reports_the_torn_tail(tmp_path):
    data, starts = framed(SMALL), offsets(SMALL)
    for size in set(range(len(data))) - set(starts):
        whole = bisect.bisect_right(starts, size) - 1
        outcome = read(tmp_path, data[:size], on_error="skip")
        assert (outcome.elements, outcome.ranges) == (SMALL[:whole], [(starts[whole], size - starts[whole])])


def test_skipping_warns_with_the_place(tmp_path):
    iterator = iter(tfrio.TFRecordDataset(path := put(tmp_path / "data", hit(HUNDRED, 11)), on_error="skip"))
    with pytest.warns(SkippedDataWarning, match=f"data, record 11, offset {offsets(HUNDRED)[11]}: corrupted"):
        assert len(list(iterator)) == 99
    assert [(entry.path, entry.record) for entry in iterator.skipped] == [(path, 11)]


def test_ignore_errors_skips_as_on_error_does(tmp_path):
    outcome = drain(tfrio.TFRecordDataset(put(tmp_path / "data", hit(HUNDRED, 11, "length"))).ignore_errors())
    assert (len(outcome.elements), outcome.ranges) == (99, [span(HUNDRED, 11)])


@COMPRESSED
def test_a_broken_stream_reports_its_lost_remainder_and_the_next_file_is_read(tmp_path, compression):
    names = [put(tmp_path / "cut", DEFLATE[compression](framed(HUNDRED))[:1500]), put(tmp_path / "whole", SMALL)]
    outcome = drain(tfrio.TFRecordDataset(names, on_error="skip"))
    kept = len(outcome.elements) - len(SMALL)
    assert 30 < kept < 100 and outcome.elements == HUNDRED[:kept] + SMALL
    assert outcome.ranges == [(offsets(HUNDRED)[kept], None)]


@EITHER
@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("inner", [10, 20_000])
def test_a_nested_file_does_not_mislead_the_search(tmp_path, part, inner, compression):
    records = [b"first", framed(payloads(inner)), b"last"]
    outcome = read(tmp_path, DEFLATE[compression](hit(records, 1, part)), on_error="skip")
    assert (outcome.elements, outcome.ranges) == ([b"first", b"last"], [span(records, 1)])


@pytest.mark.parametrize("inner", [3, 300])
def test_nested_files_do_not_mislead_parallel_ranges(tmp_path, inner):
    nested = framed(payloads(inner))
    records = [b"%d" % number + nested for number in range(3_000_000 // len(nested))]
    assert read(tmp_path, framed(records), threads=4) == (records, None, [])


@EITHER
@pytest.mark.parametrize("junk", [bytes(3_000_000), random.Random(0).randbytes(3_000_000)], ids=["zeros", "noise"])
def test_a_long_stretch_of_junk_is_one_range(tmp_path, junk, compression):
    outcome = read(tmp_path, DEFLATE[compression](framed(HUNDRED) + junk + framed(SMALL) + junk), on_error="skip")
    first = offsets(HUNDRED)[-1]
    assert outcome.elements == HUNDRED + SMALL
    assert outcome.ranges == [(first, len(junk)), (first + len(junk) + offsets(SMALL)[-1], len(junk))]


@pytest.mark.parametrize(("count", "size"), [(12_000, 200), (300, 10_000), (60, 60_000)])
def test_records_and_skipped_ranges_account_for_every_byte(tmp_path, count, size):
    records, dice = payloads(count, size), random.Random(size)
    clean, starts = framed(records), offsets(records)
    for _ in range(4):
        data, touched = clean, set()
        for _ in range(12):
            at = max(0, dice.choice(starts[:-1]) + dice.randint(-20, 20))
            junk = bytes(byte ^ 0xFF for byte in clean[at : at + dice.choice([1, 30, 4096])])
            data = overwrite(data, at, junk)
            touched.update(range(bisect.bisect_right(starts, at) - 1, bisect.bisect_left(starts, at + len(junk))))
        outcomes = [read(tmp_path, data, on_error="skip", threads=threads) for threads in (1, 5)]
        outcomes.append(read(tmp_path, gzip.compress(data, 0), on_error="skip"))
        for outcome in outcomes:
            assert outcome.elements == [record for number, record in enumerate(records) if number not in touched]
            assert offsets(outcome.elements)[-1] + sum(length for _, length in outcome.ranges) == len(data)
            assert outcome.ranges == outcomes[0].ranges


# Larger files: ranges are read in parallel, and large records are left for the parser to read


@pytest.fixture(scope="module", params=[(20_000, 150), (100, 50_000), (12, 700_000)], ids=["small", "large", "huge"])
def many(request):
    return examples(*request.param)


PIPELINES = {
    "records": lambda dataset: dataset.parse(ID),
    "batches": lambda dataset: dataset.parse(ID).batch(5),
    "batches first": lambda dataset: dataset.batch(5).parse(ID),
    "shuffled": lambda dataset: dataset.shuffle(50, seed=1).parse(ID).batch(5),
    "shuffled batches": lambda dataset: dataset.batch(5).shuffle(3, seed=1).parse(ID),
    "python": lambda dataset: dataset.parse(ID).batch(5).map(dict, 2).shuffle(3, seed=1).prefetch(2),
    "buckets": lambda dataset: dataset.parse(
        ID | {"blob": tfrio.VarLenFeature(tfrio.string)}
    ).bucket_by_sequence_length("blob", [1], [5, 5]),
}


@pytest.mark.parametrize("fault", ["length", "data", "cut"])
def test_good_records_come_before_the_fault(tmp_path, many, fault):
    number = len(many) * 3 // 4 + 2
    start = offsets(many)[number]
    path = put(tmp_path / "data", framed(many)[: start + 40] if fault == "cut" else hit(many, number, fault))
    for name, build in PIPELINES.items():
        elements, error, _ = drain(build(tfrio.TFRecordDataset(path, threads=3)))
        assert (sorted if "shuffle" in name or name == "python" else list)(ids(elements)) == list(range(number)), name
        assert isinstance(error, DataLossError) and (error.path, error.record, error.offset) == (path, number, start)


def test_drop_remainder_withholds_the_short_batch_before_a_fault(tmp_path, many):
    path = put(tmp_path / "data", hit(many, 7))
    batches, error, _ = drain(tfrio.TFRecordDataset(path).parse(ID).batch(5, drop_remainder=True))
    assert (ids(batches), error.record) == ([0, 1, 2, 3, 4], 7)


@pytest.mark.parametrize("part", ["length", "data"])
def test_skipping_keeps_batches_full(tmp_path, many, part):
    number = len(many) // 2
    dataset = tfrio.TFRecordDataset(put(tmp_path / "data", hit(many, number, part)), on_error="skip", threads=3)
    for name, source in {"in order": dataset, "by index": dataset.global_shuffle(0)}.items():
        outcome = drain(source.parse(ID).batch(5))
        assert sorted(ids(outcome.elements)) == [n for n in range(len(many)) if n != number], name
        assert {len(batch["id"]) for batch in outcome.elements[:-1]} == {5}
        assert outcome.ranges == [span(many, number)]


# Claims


@pytest.mark.parametrize("compression", DEFLATE)
@pytest.mark.parametrize("claim", [2**31, 2**40, 2**64 - 1])
def test_a_header_that_claims_too_much_is_an_error_in_little_memory(tmp_path, claim, compression):
    put(tmp_path / "data", DEFLATE[compression](framed([b"good"]) + header(claim) + bytes(1000)))
    code = """
        import resource
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (7 << 28),) * 2)
        for limit in ({}, {"max_record_bytes": 2**62}):
            records = iter(tfrio.TFRecordDataset("data", threads=2, **limit))
            assert next(records) == b"good"
            try:
                next(records)
            except tfrio.errors.DataLossError as error:
                print(error.record, error.offset)
    """
    result = run(code, tmp_path)
    assert (result.stdout, result.stderr) == (b"1 20\n1 20\n", b"")


def test_skipping_searches_on_after_a_header_that_claims_too_much(tmp_path):
    outcome = read(tmp_path, header(2**40) + framed(SMALL), on_error="skip")
    assert (outcome.elements, outcome.ranges) == (SMALL, [(0, 12)])


def test_a_small_jpeg_that_claims_to_be_huge_is_refused(tmp_path):
    Image.new("RGB", (1, 1)).save(file := io.BytesIO(), "JPEG")
    bomb = overwrite(jpeg := file.getvalue(), jpeg.index(b"\xff\xc0") + 5, struct.pack(">HH", 13000, 13000))
    dataset = tfrio.TFRecordDataset(put(tmp_path / "data", [tfrio.serialize_example({"image": bomb})]))
    error = drain(dataset.parse({"image": tfrio.ImageFeature()})).error
    assert len(bomb) == 631 and isinstance(error, ResourceExhaustedError)
    assert (error.record, error.feature) == (0, "image") and "13000 by 13000" in str(error)
    assert "cannot hold" in str(drain(dataset.parse({"image": tfrio.ImageFeature(max_pixels=2**30)})).error)


# Other formats


def written_by(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zip_up(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("data", framed(SMALL))


def tar_up(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("data"))


LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
PARQUET = written_by(lambda file: pyarrow.parquet.write_table(pyarrow.table({"a": [1]}), file))
FOREIGN = {
    "lfs": (LFS, "a Git LFS pointer; run `git lfs pull`"),
    "html": (b"\n<!DOCTYPE html><title>403</title>", "an HTML or XML page; the download probably failed"),
    "csv": ("\ufeffname,größe\r\nx,1\r\n".encode(), "CSV or other text; read it with a CSV reader"),
    "csv like zlib": (b"x^2,y\n1,1\n4,2\n9,3\n", "CSV or other text"),
    "gzipped csv": (gzip.compress(b"a,b\n1,2\n" * 9), "CSV or other text"),
    "json": (b'{"a": 1}\n{"a": 2}\n', "JSON text; convert"),
    "parquet": (PARQUET, "a Parquet file; convert it with `tfrio convert`"),
    "zip": (written_by(zip_up), "a zip archive; unzip it"),
    "tar.gz": (gzip.compress(written_by(tar_up)), "a tar archive; extract it"),
    "snappy": (b"\xff\x06\0\0sNaPpY\x01\x05\0\0abcde", "a snappy file; decompress it"),
    "raw snappy": (pyarrow.compress(framed(HUNDRED), "snappy", asbytes=True), "a raw snappy file"),
    "tensorflow's snappy": (b"\0\0\1\0" + pyarrow.compress(framed(SMALL), "snappy", asbytes=True), "a raw snappy file"),
    "array_record": (bytes.fromhex("83af70d10d884a3f") + bytes(range(200)), "an ArrayRecord or Riegeli file"),
    "example": (tfrio.serialize_example({"id": [1] * 300}), "a serialized Example with no framing"),
    "sequence example": (tfrio.serialize_example(None, {"steps": [[1], [2]]}), "a serialized Example"),
    "zeros": (bytes(8192), "only zero bytes"),
    "zstd": (pyarrow.compress(framed(SMALL), "zstd", asbytes=True), "a zstd file; decompress it"),
    "bzip2": (bz2.compress(framed(SMALL)), "a bzip2 file"),
    "xz": (lzma.compress(framed(SMALL)), "an xz file"),
    "gzipped twice": (gzip.compress(gzip.compress(framed(SMALL))), "gzipped twice; gunzip it once"),
}


@pytest.mark.parametrize(("data", "advice"), FOREIGN.values(), ids=FOREIGN)
def test_a_foreign_file_is_named_with_its_fix(tmp_path, data, advice):
    records, error, _ = read(tmp_path, data)
    assert records == [] and isinstance(error, DataLossError)
    assert str(error).startswith(str(tmp_path / "data")) and advice in str(error)


def test_an_unknown_file_is_not_blamed_on_snappy(tmp_path):
    assert str(read(tmp_path, bytes(range(200, 0, -1))).error).endswith("plain or compressed with GZIP or ZLIB")


@pytest.mark.parametrize("compression", DEFLATE)
@pytest.mark.parametrize("count", [4, 4096])
def test_zeros_after_the_records_are_named(tmp_path, compression, count):
    records, error, _ = read(tmp_path, DEFLATE[compression](framed(SMALL) + bytes(count)))
    assert records == SMALL and "only zero bytes" in str(error)


def test_a_foreign_file_is_named_whatever_compression_is_declared(tmp_path):
    assert "Git LFS" in str(read(tmp_path, LFS, "GZIP").error)


@pytest.mark.parametrize("actual", DEFLATE)
@pytest.mark.parametrize("declared", ["", "GZIP", "zlib"])
def test_a_declared_compression_must_be_the_real_one(tmp_path, actual, declared):
    records, error, _ = read(tmp_path, DEFLATE[actual](framed(SMALL)), declared)
    if declared.upper() == (actual or ""):
        assert (records, error) == (SMALL, None)
    else:
        assert error.path == str(tmp_path / "data")
        assert str(error).endswith(f'leave compression_type out, or pass "{actual or ""}"')


# Odd but good files


@COMPRESSED
def test_joined_streams_and_empty_members(tmp_path, compression):
    data, deflate = framed(HUNDRED), DEFLATE[compression]
    members = [b"", data[:5], b"", b"", data[5:1000], data[1000:], b""]
    assert read(tmp_path, b"".join(map(deflate, members))) == (HUNDRED, None, [])


def test_junk_after_a_stream_is_an_error_after_its_records(tmp_path):
    records, error, _ = read(tmp_path, gzip.compress(framed(SMALL)) + framed(SMALL))
    assert records == SMALL and "followed by bytes that are not another gzip stream" in str(error)


@pytest.mark.parametrize("compression", DEFLATE)
@pytest.mark.parametrize("name", ["data.tfrecord", "data.gz", "data.zlib"])
@pytest.mark.parametrize("records", [SMALL, []], ids=["some", "none"])
def test_the_name_does_not_decide_the_compression(tmp_path, records, name, compression):
    assert list(tfrio.TFRecordDataset(put(tmp_path / name, DEFLATE[compression](framed(records))))) == records


@pytest.mark.parametrize("magic", [b"\x1f\x8b\x08", b"\x1f\x8b", b"\x78\x9c", b"\x78\x01", b"\x78\xda", b"BZh"])
def test_a_plain_file_whose_first_length_spells_a_magic_number(tmp_path, magic):
    records = [bytes(int.from_bytes(magic, "little")), b"next"]
    assert framed(records).startswith(magic) and read(tmp_path, framed(records)) == (records, None, [])


# Files that change


@pytest.mark.parametrize(("size", "compression"), [(1000, None), (1000, "GZIP"), (100_000, None)])
@pytest.mark.parametrize("parsed", [False, True])
def test_a_file_that_shrinks_is_an_error(tmp_path, size, compression, parsed):
    record = examples(1, size)[0]
    count = 40_000_000 // len(record)
    data = framed([record]) * count
    path = put(tmp_path / "data", gzip.compress(data, 0) if compression else data)
    dataset = tfrio.TFRecordDataset(path, threads=1)
    next(iterator := iter(dataset.parse(ID) if parsed else dataset))
    os.truncate(path, len(framed([record])) * (count - 10))
    elements, error, _ = drain(iterator)
    assert isinstance(error, DataLossError) and "shrank" in str(error) and error.path == path
    assert count - 20 < len(elements) + 1 == error.record <= count - 10


def test_a_file_that_vanishes_before_its_turn_is_an_error_after_the_others(tmp_path):
    names = [put(tmp_path / name, SMALL) for name in "abc"]
    strict, lenient = tfrio.TFRecordDataset(names), tfrio.TFRecordDataset(names, on_error="skip")
    os.unlink(names[1])
    records, error, _ = drain(strict)
    assert records == SMALL and isinstance(error, NotFoundError) and error.path == names[1]
    records, error, skipped = drain(lenient)
    assert (records, error) == (SMALL * 2, None) and [(s.path, s.length) for s in skipped] == [(names[1], None)]


def test_an_open_file_that_is_deleted_or_replaced_is_read_to_its_end(tmp_path):
    path = put(tmp_path / "data", framed(HUNDRED) * 3000)
    next(iterator := iter(tfrio.TFRecordDataset(path, threads=1).batch(100)))
    os.replace(put(tmp_path / "other", SMALL), path)
    assert sum(batch.tolist() == HUNDRED for batch in iterator) == 2999


@pytest.mark.parametrize(
    ("change", "complaint"), [("os.unlink(name)", "No such"), ("os.replace('new', name)", "replaced")]
)
def test_a_file_that_is_not_held_open_and_goes_away_is_an_error(tmp_path, change, complaint):
    for name in [*(f"part-{number:02}" for number in range(12)), "new"]:
        put(tmp_path / name, HUNDRED)
    code = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        source, name = tfrio.RecordSource("part-*"), "part-11"
        assert len(list(source)) == 1200
        {change}
        try:
            source[-1]
        except tfrio.errors.OpError as error:
            print(error)
    """
    printed = run(code, tmp_path).stdout.decode()
    assert printed.startswith("part-11, record 99") and complaint in printed


@pytest.mark.filterwarnings("error")
def test_a_skip_warning_made_an_error_ends_the_iterator(tmp_path):
    records = iter(tfrio.TFRecordDataset(put(tmp_path / "data", hit(payloads(9), 4)), on_error="skip"))
    with pytest.raises(tfrio.errors.SkippedDataWarning):
        list(records)
    assert list(records) == []
