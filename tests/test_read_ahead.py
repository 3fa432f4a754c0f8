"""Reading ahead across the ends of remote files that take several ranges each."""

import gzip
import itertools
import threading
import time

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import tfrio
from tfrio import errors

#: With its framing a record takes 100,016 bytes, so a file is four ranges, and records lie across their ends.
SIZE, COUNT = 100_000, 260
STORED = SIZE + 16
URLS = [f"watched://b/{number}" for number in range(3)]


class Watched(MemoryFileSystem):
    """Sets the event of a file when its last byte is asked for."""

    protocol = "watched"
    ends = None

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("watched://"))

    def cat_file(self, path, start=None, end=None):
        if end == COUNT * STORED:
            self.ends[int(path[-1])].set()
        return super().cat_file(path, start, end)


fsspec.register_implementation("watched", Watched, clobber=True)


def record(number):
    return number.to_bytes(4, "little") * (SIZE // 4)


def numbers(records):
    for own in records:
        number = int.from_bytes(own[:4], "little")
        assert own == record(number)
        yield number


@pytest.fixture(autouse=True)
def files(monkeypatch):
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    monkeypatch.setattr(MemoryFileSystem, "pseudo_dirs", [""])
    monkeypatch.setattr(Watched, "ends", [threading.Event() for _ in URLS])
    for place, url in enumerate(URLS):
        with tfrio.TFRecordWriter(url.replace("watched", "memory")) as writer:
            writer.write_records(map(record, range(place * COUNT, (place + 1) * COUNT)))


def rewrite(place, change):
    storage = MemoryFileSystem()
    storage.pipe(f"/b/{place}", change(storage.cat_file(f"/b/{place}")))


def test_the_next_file_is_asked_for_before_this_one_is_used_up(monkeypatch):
    """Opening a file early reads only its head, so its end shows that the read-ahead has moved on to it."""
    read, opened = Watched.cat_file, threading.Event()

    def in_turn(self, path, start=None, end=None):
        # The first file's records wait for the second file to open, as they would on a network.
        if end - start > SIZE and path.endswith("0"):
            assert opened.wait(30)
        elif path.endswith("1"):
            opened.set()
        return read(self, path, start, end)

    monkeypatch.setattr(Watched, "cat_file", in_turn)
    seen = numbers(tfrio.TFRecordDataset(URLS[:2]))
    for number in range(COUNT - 1):
        assert next(seen) == number
        Watched.ends[1].wait(0.01)  # On a busy machine, the thread that opens the file may lag behind.
    assert Watched.ends[1].wait(30)
    assert list(seen) == list(range(COUNT - 1, 2 * COUNT))


@pytest.mark.parametrize("cut", [1, COUNT, COUNT + 100, 2 * COUNT + 84])
def test_resuming_among_plain_and_compressed_files(cut):
    rewrite(1, lambda data: gzip.compress(data, 0))
    first, second, third = (iter(tfrio.TFRecordDataset(URLS)) for _ in range(3))
    assert list(numbers(itertools.islice(first, cut))) == list(range(cut))
    second.load_state_dict(first.state_dict())
    third.load_state_dict(second.state_dict())
    assert list(numbers(third)) == list(range(cut, 3 * COUNT))


@pytest.mark.filterwarnings("ignore::tfrio.errors.SkippedDataWarning")
@pytest.mark.parametrize("fault", ["missing", "header", "data"])
def test_a_fault_in_a_file_that_is_opened_early_waits_for_its_turn(fault):
    if fault == "missing":
        MemoryFileSystem().rm("/b/1")
        lost, error = range(COUNT, 2 * COUNT), errors.NotFoundError
    else:
        across = (8 << 20) // STORED
        at = across * STORED + (1 if fault == "header" else SIZE)
        rewrite(1, lambda data: data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        lost, error = [COUNT + across], errors.DataLossError
    seen = numbers(tfrio.TFRecordDataset(URLS))
    assert list(itertools.islice(seen, lost[0])) == list(range(lost[0]))
    with pytest.raises(error, match=URLS[1]):
        next(seen)
    records = iter(tfrio.TFRecordDataset(URLS, on_error="skip"))
    assert list(numbers(records)) == [number for number in range(3 * COUNT) if number not in lost]
    assert len(records.skipped) == 1


def test_a_file_that_is_opened_early_fetches_nothing_beyond_the_read_ahead(monkeypatch):
    read, asked, urls = Watched.cat_file, [], URLS * 12
    monkeypatch.setattr(
        Watched, "cat_file", lambda self, path, start, end: asked.append(end - start) or read(self, path, start, end)
    )
    with iter(tfrio.TFRecordDataset(urls)) as records:
        assert len(list(itertools.islice(records, 2 * COUNT + 1))) == 2 * COUNT + 1
        time.sleep(0.3)  # for requests that should not come
    assert sum(asked) - 2 * COUNT * STORED < (320 + 24) << 20
