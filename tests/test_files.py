"""What `filenames` takes: names, patterns, folders, pipes and file objects."""

import gzip
import io
import os
import pickle
import subprocess
import threading
import zipfile

import numpy as np
import pytest
from damage import DEFLATE, ID, drain, examples, framed, ids, payloads, put
from written import run

import tfrio
from tfrio import TFRecordDataset
from tfrio.errors import (
    DataLossError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    PermissionDeniedError,
)

RECORDS = payloads(50)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def make(tmp_path):
    """Makes files whose one record is their own name."""
    return lambda *names: [put(tmp_path / name, [os.fsencode(name)]) for name in names]


def found(filenames):
    return list(map(os.fsdecode, TFRecordDataset(filenames)))


# Names


@pytest.mark.parametrize(
    "name", ["a b", "été", "数据", "a[1]", "a*", "a?", "a@2", "a:b", "a\nb", "\udcff", ".a", "a.json"]
)
def test_any_name_in_any_spelling(tmp_path, make, name):
    make(name, "a1", "ab")
    for spelling in (name, os.fsencode(name), tmp_path / name, [name], np.array([name]), (n for n in [name])):
        assert found(spelling) == [name]


def test_a_file_url_is_a_local_path(make):
    (path,) = make("data")
    assert len(TFRecordDataset(f"file://{path}")) == 1 and found(f"file://{path[:-1]}*") == ["data"]


def test_a_list_keeps_its_order_and_duplicates_and_matches_are_sorted(make):
    make("b2", "b10", "B", "a")
    assert found(["b*", "a", "B", "a", "b?"]) == ["b10", "b2", "a", "B", "a", "b2"]


def test_patterns(make):
    make("run [1]/é 1.rec", "run [1]/deep/2.rec", "run 1/3.rec", "x[1]-0", "x7", "y@2-a")
    assert found("run [1]/*.rec") == ["run [1]/é 1.rec"]
    assert found("run [1]/**/*.rec") == ["run [1]/deep/2.rec", "run [1]/é 1.rec"]
    assert found("*/3.rec") == ["run 1/3.rec"]
    assert found("x[0-9]") == ["x7"]
    assert found("x[1]-*") == ["x[1]-0"]
    assert found("y@2-*") == ["y@2-a"]


def test_a_glob_that_asks_for_sidecars_gets_them(make):
    make("set/a.json", "set/b.json", "set/c")
    assert found("set/*.json") == ["set/a.json", "set/b.json"]


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [("nothing", "no such file"), ("no*", "no file matches"), ("set", "holds no record files"), ("set/*", "no file")],
)
def test_no_match_is_an_error_at_once(tmp_path, entry, complaint):
    put(tmp_path / "set/_SUCCESS", b"")
    with pytest.raises(NotFoundError, match=complaint) as caught:
        TFRecordDataset(entry)
    assert caught.value.path == entry and isinstance(caught.value, FileNotFoundError)


def test_a_folder_that_may_not_be_entered_is_not_called_missing(tmp_path, make):
    make("locked/data", "lit/data")
    tmp_path.chmod(0o755)
    (tmp_path / "locked").chmod(0)
    code = """
        from tfrio import TFRecordDataset  # while this user may still read Python's own files
        if os.getuid() == 0:
            os.setuid(65534)
        for name in ("locked/data", "locked", "locked/*", "*/data", "**/d*", "l*/*"):
            try:
                list(TFRecordDataset(name))
            except tfrio.errors.OpError as error:
                print(type(error).__name__)
    """
    printed = run(code, tmp_path).stdout.decode()
    (tmp_path / "locked").chmod(0o700)
    assert printed.split() == [PermissionDeniedError.__name__] * 6


def test_a_set_of_shards(make):
    names = [f"train-0000{number}-of-00003.rec" for number in range(3)]
    make(*names, "train-00000-of-00001", "train-00000-of-00002.rec")
    assert found("train@3.rec") == names and found("train@1") == ["train-00000-of-00001"]
    assert found("train-00001-*") == names[1:2]
    os.unlink(names[1])
    with pytest.raises(NotFoundError, match=f"incomplete, as {names[1]} is missing"):
        TFRecordDataset("train@3.rec")


def test_a_relative_name_keeps_its_meaning(make):
    make("data", "elsewhere/data")
    dataset = TFRecordDataset("data")
    os.chdir("elsewhere")
    assert list(dataset) == list(pickle.loads(pickle.dumps(dataset))) == [b"data"]


def test_the_spellings_of_a_compression(tmp_path):
    path = put(tmp_path / "data", DEFLATE["GZIP"](framed(RECORDS)))
    for given in (None, "auto", tfrio.TFRecordOptions(), "gzip", b"GZIP", 2, tfrio.TFRecordOptions("GZIP")):
        assert list(TFRecordDataset(path, given)) == RECORDS
    with pytest.raises(InvalidArgumentError, match="compression_type must be"):
        tfrio.TFRecordOptions("auto")


def test_wrong_arguments(make):
    with pytest.raises(TypeError, match="filenames must be"):
        TFRecordDataset(3)
    with pytest.raises(InvalidArgumentError, match="compression_type must be"):
        TFRecordDataset(make("data"), "snappy")
    with open("data") as text, pytest.raises(TypeError, match="binary mode"):
        TFRecordDataset(text)


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_3000_shards_with_256_descriptors(tmp_path, compression):
    blob = bytes(20_000)  # more than a first read, so that files must stay open or be opened again
    for number in range(3000):
        records = [
            tfrio.serialize_example({"id": number + 3000 * n, "blob": blob[: 20_000 * (n == 1)]}) for n in range(3)
        ]
        put(tmp_path / f"part-{number:04}", DEFLATE[compression](framed(records)))
    code = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        def ids(dataset):
            return [int(element["id"]) for element in dataset.parse({{"id": tfrio.FixedLenFeature([], tfrio.int64)}})]
        names = tfrio.Dataset.list_files("part-*", shuffle=False)
        assert ids(tfrio.TFRecordDataset("part-*", num_parallel_reads=3000)) == list(range(9000))
        assert ids(names.interleave(tfrio.TFRecordDataset, 3000)) == list(range(9000))
        assert {bool(compression)} or sorted(ids(tfrio.TFRecordDataset("part-*").global_shuffle())) == list(range(9000))
    """
    assert run(code, tmp_path).stderr == b""


# Pipes


def feed(path, *pieces):
    """Writes to a FIFO from a thread, which waits for each event among the pieces."""

    def write():
        with open(path, "wb", buffering=0) as pipe:
            for piece in pieces:
                pipe.write(piece) if isinstance(piece, bytes) else piece.wait(60)

    os.mkfifo(path)
    threading.Thread(target=write, daemon=True).start()


@pytest.mark.parametrize("compression", DEFLATE)
def test_a_fifo(compression):
    data = DEFLATE[compression](framed(records := payloads(2000, 200)))
    feed("pipe", data[:1], data[1:13], data[13:])
    assert list(TFRecordDataset("pipe")) == records


def test_a_pipes_records_do_not_wait_for_later_ones():
    records, go_on = examples(4), threading.Event()
    feed("pipe", framed(records[:2]), go_on, framed(records[2:]))
    watchdog = threading.Timer(20, go_on.set)
    watchdog.start()
    iterator = iter(TFRecordDataset("pipe").parse(ID).batch(2))
    assert ids([next(iterator)]) == [0, 1] and not go_on.is_set()
    watchdog.cancel()
    go_on.set()
    assert ids(iterator) == [2, 3]


def test_a_cut_pipe_is_an_error():
    feed("pipe", framed(RECORDS)[:-1])
    records, error, _ = drain(TFRecordDataset("pipe"))
    assert records == RECORDS[:-1] and isinstance(error, DataLossError) and error.record == 49


@pytest.mark.parametrize("name", ["'/dev/stdin'", "sys.stdin.buffer"])
@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_standard_input(tmp_path, name, compression):
    code = f"import sys; sys.stdout.buffer.write(b''.join(tfrio.TFRecordDataset({name})))"
    data = DEFLATE[compression](framed(RECORDS))
    with open(put(tmp_path / "data", data), "rb") as file:
        assert run(code, tmp_path, input=data).stdout == run(code, tmp_path, stdin=file).stdout == b"".join(RECORDS)


def test_a_pipe_object_cannot_be_read_twice(tmp_path):
    with subprocess.Popen(["cat", put(tmp_path / "data", RECORDS)], stdout=subprocess.PIPE) as cat:
        assert list(dataset := TFRecordDataset(cat.stdout)) == RECORDS
        assert isinstance(drain(dataset).error, FailedPreconditionError)


# File objects


class Flaky(io.BytesIO):
    """Gives at most `longest` bytes a read, and fails from read number `fails_at` on."""

    def __init__(self, data, seekable, longest, fails_at=-1):
        super().__init__(data)
        self.seekable, self.longest, self.fails_at, self.failed = lambda: seekable, longest, fails_at, False

    def read(self, count):
        if self.fails_at == 0:
            self.failed = True
            raise ConnectionResetError("the cable fell out")
        self.fails_at -= 1
        return super().read(min(count, self.longest))


def test_a_file_object_is_read_from_where_it_stands_and_left_open(tmp_path):
    data = b"preamble" + framed(RECORDS)
    with open(put(tmp_path / "data", data), "rb") as real:
        for file in (real, io.BytesIO(data)):
            file.read(8)
            dataset = TFRecordDataset([file, file])
            assert list(dataset) == list(dataset) == RECORDS * 2
            assert tfrio.RecordSource(file)[-1] == RECORDS[-1] and file.tell() == 8


def test_a_decompressing_file_object_serves_several_passes_at_once():
    records = payloads(50, 1000) * 120
    dataset = TFRecordDataset(gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(framed(records), 0))), threads=1)
    assert list(zip(dataset, dataset, strict=True)) == list(zip(records, records, strict=True))


def test_a_member_of_a_zip_archive():
    with zipfile.ZipFile(io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data", framed(RECORDS))
        with archive.open("data") as member:
            assert list(TFRecordDataset(member).repeat(2)) == RECORDS * 2


@pytest.mark.parametrize("compression", DEFLATE)
@pytest.mark.parametrize("seekable", [True, False])
@pytest.mark.parametrize("longest", [1, 7, 100])
def test_short_reads(longest, seekable, compression):
    assert list(TFRecordDataset(Flaky(DEFLATE[compression](framed(RECORDS)), seekable, longest))) == RECORDS


def test_a_state_suits_the_same_bytes_however_they_are_read(tmp_path):
    next(iterator := iter(TFRecordDataset(put(tmp_path / "data", RECORDS))))
    (resumed := iter(TFRecordDataset(Flaky(framed(RECORDS), True, 7)))).load_state_dict(iterator.state_dict())
    assert list(resumed) == RECORDS[1:]


@pytest.mark.parametrize("compression", [None, "GZIP"])
@pytest.mark.parametrize("seekable", [True, False])
@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_a_failing_read_raises_the_files_own_error_after_a_prefix(on_error, seekable, compression):
    data = DEFLATE[compression](framed(RECORDS))
    for fails_at in range(100):
        file, records = Flaky(data, seekable, 300, fails_at), []
        try:
            records.extend(iter(TFRecordDataset(file, on_error=on_error)))
        except ConnectionResetError:
            assert records == RECORDS[: len(records)]
        else:
            break
    assert fails_at > 4 and not file.failed and records == RECORDS
