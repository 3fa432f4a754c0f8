"""Files, compression, indexes, appending and shards."""

import contextlib
import io
import os
import random
import stat
import threading
import zlib

import numpy as np
import pytest
from written import features, indexed, names, records, run, write

import tfrio
from tfrio import errors

COMPRESSIONS = [None, "GZIP", "ZLIB"]
SIZES = [0, 1, 131_056, 131_072, 5, 3_000_000, 700]
MIXED = [bytes(random.Random(size).choices(b"abcdefgh", k=min(size, 999)) * 3004)[:size] for size in SIZES]


def test_frames_are_tensorflows(tmp_path):
    write(tmp_path / "a", [b"", b"abc"])
    assert (
        tmp_path / "a"
    ).read_bytes().hex() == "000000000000000029039807d8ea82a20300000000000000b099490e6162636e57f121"


def test_kinds_of_record_and_path(tmp_path):
    message = tfrio.Int64List(value=[1])
    given = [
        bytearray(b"a"),
        memoryview(b"b-b")[::2],
        "é",
        np.frombuffer(b"d", np.uint8),
        np.array(b"e", object),
        message,
    ]
    for path in [tmp_path / "a [é]", str(tmp_path / ("n" * 255)), os.fsencode(tmp_path) + b"/\xff"]:
        write(path, given)
        assert records(os.fsdecode(path)) == [b"a", b"bb", "é".encode(), b"d", b"e", message.SerializeToString()]
    for bad in [3, np.int64(3), {"a": 1}, None, np.array([b"a", b"b"], object)]:
        with pytest.raises(TypeError, match="a record is"):
            write(io.BytesIO(), [bad])


@pytest.mark.parametrize(("items", "advice"), [("ab", "write takes one"), ({"a": [1]}, "write_batch takes a dict")])
def test_letters_and_keys_are_not_taken_for_records(items, advice):
    with tfrio.TFRecordWriter(out := io.BytesIO()) as writer, pytest.raises(TypeError, match=advice):
        writer.write_records(items)
    assert out.getvalue() == b""


@pytest.mark.parametrize("compression", COMPRESSIONS)
@pytest.mark.parametrize("items", [[], MIXED], ids=["empty", "mixed"])
def test_round_trip(tmp_path, compression, items):
    write(tmp_path / "a", items, compression and compression.lower())
    write(out := io.BytesIO(), items, compression)
    assert records(tmp_path / "a", compression) == items
    assert out.getvalue() == (tmp_path / "a").read_bytes()
    assert names(tmp_path) == ["a"]


@pytest.mark.parametrize(
    "field",
    [
        {"compression_level": 0},
        {"compression_level": 1},
        {"window_bits": 9},
        {"mem_level": 1},
        {"compression_strategy": 2},
        {"compression_strategy": 4},
        {"flush_mode": 3},
    ],
)
def test_each_option_takes_effect(field):
    items = [*MIXED[:5], random.Random(0).randbytes(300_000)]
    write(usual := io.BytesIO(), items, "ZLIB")
    write(out := io.BytesIO(), items, tfrio.TFRecordOptions("ZLIB", **field))
    assert out.getvalue() != usual.getvalue()
    assert records(zlib.decompress(out.getvalue(), field.get("window_bits", 15))) == items


@pytest.mark.parametrize(
    "field",
    [
        {"compression_type": "SNAPPY"},
        {"compression_level": 12},
        {"compression_method": 7},
        {"window_bits": -15},
        {"window_bits": 31},
        {"mem_level": 0},
        {"compression_strategy": 5},
        {"flush_mode": 4},
        {"input_buffer_size": 0},
    ],
)
def test_bad_options_are_refused(field):
    with pytest.raises(ValueError, match=next(iter(field))):
        tfrio.TFRecordOptions(**{"compression_type": "ZLIB", **field})


def test_a_closed_writer_refuses_records(tmp_path):
    writer = tfrio.TFRecordWriter(tmp_path / "a")
    writer.close()
    writer.close()
    assert writer.closed
    for call in [lambda: writer.write(b""), writer.flush]:
        with pytest.raises(errors.FailedPreconditionError, match="closed"):
            call()


def test_bad_destinations_fail_at_once(tmp_path):
    with pytest.raises(errors.NotFoundError, match="missing"):
        tfrio.TFRecordWriter(tmp_path / "missing" / "a")
    with pytest.raises(errors.FailedPreconditionError, match="directory"):
        tfrio.TFRecordWriter(tmp_path)
    with pytest.raises(TypeError, match="binary"):
        tfrio.TFRecordWriter(io.StringIO())
    with pytest.raises(ValueError, match="compressed"):
        tfrio.TFRecordWriter(tmp_path / "a", "GZIP", index="dali")
    with pytest.raises(ValueError, match="index=True"):
        tfrio.TFRecordWriter(io.BytesIO(), index=True)
    assert names(tmp_path) == []


def test_links_and_permissions_survive(tmp_path):
    (tmp_path / "link").symlink_to("real")
    write(tmp_path / "link", [b"old"])
    (tmp_path / "real").chmod(0o660)
    write(tmp_path / "link", [b"new"])
    assert (tmp_path / "link").is_symlink() and records(tmp_path / "real") == [b"new"]
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o660


def test_a_read_only_file_is_replaced_only_by_one_who_may_write_it(tmp_path):
    write(path := tmp_path / "a", [b"old"])
    path.chmod(0o444)
    with contextlib.suppress(errors.PermissionDeniedError):
        write(path, [b"new"])
    assert records(path) == [b"new" if os.access(path, os.W_OK) else b"old"]


def test_changing_directory_does_not_move_the_file(tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path)
    with tfrio.ShardedWriter("a", max_shard_bytes=1) as writer:
        monkeypatch.chdir("other")
        writer.write_records([b"1", b"2"])
    assert names(tmp_path) == [*writer.paths, "other"]


def test_pipes_and_descriptors_are_written_in_place(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    thread = threading.Thread(target=write, args=(pipe, MIXED))
    thread.start()
    assert records(pipe) == MIXED
    thread.join()
    assert pipe.is_fifo()
    with open(tmp_path / "held", "w+b") as held:
        write(f"/dev/fd/{held.fileno()}", [b"a"])
        held.seek(0)
        assert records(held.read()) == [b"a"]


@pytest.mark.parametrize("scheme", ["", "local://"])
@pytest.mark.parametrize("content", [b"0 19\n", b"", b"0\t0\n1\t64\n", b"0\n512\n", b"0 20 cat.jpg\n", b"\xff" * 200])
def test_only_an_index_is_removed_from_beside_a_new_file(tmp_path, scheme, content):
    (tmp_path / "a.idx").write_bytes(content)
    write(f"{scheme}{tmp_path}/a", [b"abc"])
    assert names(tmp_path) == (["a"] if content in (b"0 19\n", b"") else ["a", "a.idx"])


@pytest.mark.parametrize(("kind", "name"), [(True, ".tfrio/a"), ("dali", "a.idx")])
def test_index(tmp_path, kind, name):
    path, index = tmp_path / "a", tmp_path / name
    with tfrio.TFRecordWriter(path, index=kind) as writer:
        writer.write(b"abc")
        writer.write_batch({"x": [1, 300]})
    assert indexed(path) == "0 19\n19 30\n49 31\n"
    write(path, [b""], append=True, index=kind)
    assert indexed(path) == "0 19\n19 30\n49 31\n80 16\n"
    with pytest.raises(KeyError), tfrio.TFRecordWriter(path, index=True):
        raise KeyError
    assert sorted(file for file in tmp_path.rglob("*") if file.is_file()) == sorted([path, index])


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize("finish", ["flush", "close"])
def test_a_stale_index_does_not_survive(tmp_path, append, finish):
    write(tmp_path / "a", [b"old"], index="dali")
    tfrio.build_index(tmp_path / "a")
    with tfrio.TFRecordWriter(tmp_path / "a", append=append) as writer:
        writer.write(b"newer")
        getattr(writer, finish)()
        assert names(tmp_path) == ["a"]


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_append(tmp_path, compression):
    for items in [[], [], [b"a"], [], MIXED]:
        write(tmp_path / "a", items, compression, append=True)
    assert records(tmp_path / "a", compression) == [b"a", *MIXED]
    write(first := io.BytesIO(), [b"a"], compression)
    write(second := io.BytesIO(), MIXED, compression)
    assert (tmp_path / "a").read_bytes() == first.getvalue() + second.getvalue(), "there is an empty member"


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_append_refuses_every_torn_tail(tmp_path, compression):
    write(path := tmp_path / "a", [b"first", b"second"], compression)
    whole = path.read_bytes()
    torn = [whole[:cut] for cut in range(1, len(whole)) if compression or cut != 21]
    for data in [*torn, whole[:-5] + b"\xff" + whole[-4:], whole + bytes(40)]:
        path.write_bytes(data)
        with pytest.raises(errors.DataLossError, match="tfrio repair") as caught:
            tfrio.TFRecordWriter(path, compression, append=True, index=not compression)
        assert caught.value.path == str(path) and path.read_bytes() == data and names(tmp_path) == ["a"]


@pytest.mark.parametrize(("old", "new"), [(None, "GZIP"), ("GZIP", None), ("GZIP", "ZLIB"), ("ZLIB", "ZLIB")])
def test_append_refuses_what_readers_would_lose(tmp_path, old, new):
    write(tmp_path / "a", [b"a"], old)
    with pytest.raises(errors.FailedPreconditionError, match="cannot append"):
        tfrio.TFRecordWriter(tmp_path / "a", new, append=True)


def test_one_writer_appends_at_a_time(tmp_path):
    with tfrio.TFRecordWriter(tmp_path / "a", append=True), pytest.raises(RuntimeError, match="another writer"):
        tfrio.TFRecordWriter(tmp_path / "a", append=True)


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_shards_take_records_in_turn(tmp_path, compression):
    with tfrio.ShardedWriter(tmp_path / "a", 3, options=compression) as writer:
        writer.write_example({"x": 0})
        writer.write_batch({"x": np.arange(1, 8)})
        assert all(name.startswith(".") for name in names(tmp_path))
    assert names(tmp_path) == ["a-00000-of-00003", "a-00001-of-00003", "a-00002-of-00003"]
    found = [[features(it)["x"][1][0] for it in records(path, compression)] for path in writer.paths]
    assert found == [[0, 3, 6], [1, 4, 7], [2, 5]]


def test_shards_fill_up_to_a_size(tmp_path):
    with tfrio.ShardedWriter(tmp_path / "a", max_shard_bytes=40, index=True) as writer:
        writer.write_records([bytes(99), b"1234", b"5678", b"", b"123456789"])
    assert writer.paths == [tfrio.shard_name(tmp_path / "a", number, 4) for number in range(4)]
    assert [records(path) for path in writer.paths] == [[bytes(99)], [b"1234", b"5678"], [b""], [b"123456789"]]
    assert indexed(writer.paths[1]) == "0 20\n20 20\n"
    assert names(tmp_path) == [".tfrio", *names(tmp_path / ".tfrio")]


def test_shards_of_another_count_are_pointed_out(tmp_path):
    tfrio.ShardedWriter(tmp_path / "a", 2).close()
    with pytest.warns(UserWarning, match="a-00000-of-00002"):
        tfrio.ShardedWriter(tmp_path / "a", 1).close()


def test_more_shards_than_descriptors(tmp_path):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
        with tfrio.ShardedWriter("a", 500, sync=False) as writer:
            writer.write_records(map(str, range(1000)))
    """
    run(code, tmp_path, check=True)
    assert records(tmp_path / "a-00499-of-00500") == [b"499", b"999"]


def test_bad_shard_arguments():
    for arguments in [(), (2, 100), (0,), (None, 0)]:
        with pytest.raises(errors.InvalidArgumentError):
            tfrio.ShardedWriter("a", *arguments)
    with pytest.raises(errors.InvalidArgumentError):
        tfrio.shard_name("a", 2, 2)
