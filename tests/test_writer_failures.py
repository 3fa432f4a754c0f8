"""Crashes, full disks, forks, threads and forgotten writers."""

import errno
import io
import itertools
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from written import features, names, records, run, write

import tfrio
from tfrio import errors

LARGE = np.random.default_rng(0).bytes(700_000)


@pytest.fixture
def old(tmp_path):
    write(tmp_path / "a", [b"old"])
    return tmp_path / "a"


class Flaky(io.RawIOBase):
    """Takes only part of each write, and fails one of them."""

    name = "flaky"

    def __init__(self, failing=-1):
        self.data, self.failing, self.calls = bytearray(), failing, itertools.count()

    def write(self, data):
        time.sleep(0)  # lets other threads in
        if next(self.calls) == self.failing:
            raise OSError(errno.ENOSPC, "full")
        self.data += data[:200_001]
        return min(len(data), 200_001)


def test_an_exception_publishes_nothing_and_says_where_the_data_is(old):
    with pytest.raises(KeyError) as caught, tfrio.TFRecordWriter(old) as writer:
        writer.write(b"new")
        raise KeyError
    hidden = old.with_name(names(old.parent)[0])
    assert hidden.name.startswith(".a.") and str(hidden) in caught.value.__notes__[0]
    assert records(old) == [b"old"] and records(hidden) == [b"new"]


@pytest.mark.parametrize("compression", [None, "GZIP", "ZLIB"])
def test_exactly_the_flushed_records_stay(old, compression):
    with pytest.raises(KeyError), tfrio.TFRecordWriter(old, compression) as writer:
        for count in (1, 2):
            writer.write(b"kept")
            writer.flush()
            assert records(old, compression) == [b"kept"] * count
        writer.write_records([LARGE] * 4)
        raise KeyError
    assert records(old, compression) == [b"kept"] * 2 and names(old.parent) == ["a"]


@pytest.mark.parametrize("compression", [None, "GZIP", "ZLIB"])
def test_writing_goes_on_after_a_flush(old, compression):
    with tfrio.TFRecordWriter(old, compression) as writer:
        for item in [b"", LARGE, b"end"]:
            writer.flush()
            writer.write(item)
        writer.flush()
    assert records(old, compression) == [b"", LARGE, b"end"]


def test_an_exception_takes_an_append_back(old):
    with pytest.raises(KeyError), tfrio.TFRecordWriter(old, append=True) as writer:
        writer.write(LARGE)
        raise KeyError
    assert records(old) == [b"old"]


def test_a_killed_writer_leaves_the_old_file(old):
    code = """
        writers = [tfrio.TFRecordWriter("a"), tfrio.ShardedWriter("b", 2), tfrio.ShardedWriter("c", max_shard_bytes=9)]
        for writer in writers:
            writer.write_records([bytes(500_000)] * 3)
        os.kill(os.getpid(), 9)
    """
    assert run(code, old.parent).returncode == -signal.SIGKILL
    assert records(old) == [b"old"] and [name for name in names(old.parent) if name[0] != "."] == ["a"]


@pytest.mark.parametrize("append", [False, True])
def test_a_published_file_grows_by_whole_records(tmp_path, append):
    written = [bytes([size % 251]) * size for size in (70_001, 3, 900_001, 99_999, 200_000, 100_003, 170_000)]
    with tfrio.TFRecordWriter(tmp_path / "a", append=append) as writer:
        if not append:
            writer.flush()
        for record in written:
            writer.write(record)
            seen = list(tfrio.TFRecordDataset(tmp_path / "a"))
            assert seen == written[: len(seen)]
        assert len(seen) > 3


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_a_failure_at_any_write_is_raised_and_stays(compression):
    for failing in itertools.count():
        sink = Flaky(failing)
        writer = tfrio.TFRecordWriter(sink, compression)
        try:
            writer.write(LARGE)
            writer.flush()
            writer.write_batch({"x": [LARGE[:70_000]] * 10})
            writer.close()
            break
        except errors.ResourceExhaustedError as error:
            assert (error.path, error.errno) == ("flaky", errno.ENOSPC)
        for call, arguments in [(writer.write, [b""]), (writer.flush, []), (writer.close, []), (writer.close, [])]:
            with pytest.raises(errors.ResourceExhaustedError):
                call(*arguments)
        assert next(sink.calls) == failing + 1
    assert failing == next(sink.calls) > 5
    assert records(bytes(sink.data), compression) == [LARGE, *[tfrio.serialize_example({"x": LARGE[:70_000]})] * 10]


def test_a_size_limit_at_any_point_keeps_the_old_file(old):
    code = """
        import resource
        before = open("a", "rb").read()
        for keywords in [{}, {"append": True}, {"options": "GZIP"}, {"index": True}]:
            for limit in [*range(20, 400_000, 49_999), 400_000]:
                resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
                try:
                    with tfrio.TFRecordWriter("a", sync=False, **keywords) as writer:
                        writer.write_records(os.urandom(1000) for _ in range(400))
                except tfrio.errors.ResourceExhaustedError as error:
                    assert error.path == "a" and open("a", "rb").read() == before
                    assert "append" in keywords or ".partial" in error.__notes__[0]
                else:
                    raise AssertionError(limit)
    """
    done = run(code, old.parent)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_forked_child_leaves_the_parents_writers_alone(tmp_path):
    code = """
        import sys
        with tfrio.TFRecordWriter("a", "GZIP") as writer, tfrio.ShardedWriter("b", 1) as shards:
            forgotten = tfrio.TFRecordWriter(open("c", "wb"))
            for each in writer, shards, forgotten:
                each.write(b"parent")
            writer.write(bytes(5_000_000))
            if os.fork() == 0:
                for call in writer.flush, lambda: writer.write(b"child"):
                    try:
                        call()
                        os._exit(1)
                    except tfrio.errors.FailedPreconditionError:
                        pass
                shards.close()
                with tfrio.TFRecordWriter("child", "GZIP") as own:
                    own.write(bytes(5_000_000))
                sys.exit(0)
            assert os.wait()[1] == 0
            assert sorted(name for name in os.listdir() if name[0] != ".") == ["c", "child"]
            forgotten.close()
    """
    done = run(code, tmp_path)
    assert done.returncode == 0, done.stderr
    assert records(tmp_path / "a", "GZIP") == [b"parent", bytes(5_000_000)]
    assert records(tmp_path / "b-00000-of-00001") == records(tmp_path / "c") == [b"parent"]


@pytest.mark.parametrize("through_python", [False, True])
def test_threads_share_a_writer(tmp_path, through_python):
    def work(thread):
        for step in range(0, 300, 3):
            writer.write_example({"id": [thread, step], "pad": bytes(step * 700)})
            writer.write_batch({"id": np.array([[thread, step + 1], [thread, step + 2]])})

    sink = Flaky()
    with tfrio.TFRecordWriter(sink if through_python else tmp_path / "a") as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    found = [features(it)["id"][1] for it in records(bytes(sink.data) if through_python else tmp_path / "a")]
    assert sorted(found, key=lambda it: it[0]) == [[thread, step] for thread in range(4) for step in range(300)]


def test_a_call_from_within_a_call_raises_instead_of_hanging():
    class Reentrant:
        def write(self, data):
            writer.write(b"")

    writer = tfrio.TFRecordWriter(Reentrant())
    with pytest.raises(errors.FailedPreconditionError, match="within"):
        writer.write(LARGE)


def test_a_collected_writer_is_closed_with_a_warning(old):
    with pytest.warns(UserWarning, match="never closed"):
        tfrio.TFRecordWriter(old).write(b"new")
    assert records(old) == [b"new"]


@pytest.mark.parametrize(("ending", "expected"), [("pass", b"new"), ("1 / 0", b"old")])
def test_a_writer_left_open_at_exit(old, ending, expected):
    done = run(f"writer = tfrio.TFRecordWriter('a'); writer.write(b'new'); {ending}", old.parent)
    assert b"never closed" in done.stderr and (b".partial" in done.stderr) == (expected == b"old")
    assert records(old) == [expected]
