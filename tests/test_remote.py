"""Reading through fsspec, from storage in memory that can be made to misbehave."""

import collections
import json
import pickle
import sys
import zipfile

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.registry import known_implementations
from numbered import ID, ids, write_numbered
from written import write

import tfrio
import tfrio.compat as tf
from tfrio import errors
from tfrio._storage import requesting


class Flaky(MemoryFileSystem):
    """Counts requests, and passes each range through `reply`."""

    protocol = "flaky"
    calls = None
    reply = None

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("flaky://"))

    def cat_file(self, path, start=None, end=None):
        self.calls["read"] += 1
        return Flaky.reply(super().cat_file(path, start, end), path, start)

    def info(self, path, **keywords):
        self.calls["info"] += 1
        return super().info(path, **keywords)

    def ls(self, path, detail=True, **keywords):
        self.calls["list"] += 1
        return super().ls(path, detail, **keywords)


fsspec.register_implementation("flaky", Flaky, clobber=True)
URL = "flaky://b/a"
ALL = list(range(200))


@pytest.fixture(autouse=True)
def storage(monkeypatch):
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    monkeypatch.setattr(MemoryFileSystem, "pseudo_dirs", [""])
    monkeypatch.setattr(Flaky, "calls", collections.Counter())
    monkeypatch.setattr(Flaky, "reply", lambda data, *_: data)
    monkeypatch.setattr(requesting, "RETRY_WAITS", (0, 0, 0, 0))


def read(names, **options):
    return ids(tfrio.TFRecordDataset(names, **options).parse(ID))


def shards(count):
    return [write_numbered(tfrio.shard_name("flaky://b/d/t", n, count), [n]) for n in range(count)]


@pytest.mark.parametrize(
    "name", ["flaky://b/d", "flaky://b/d/", "flaky://b/d/t-*", "flaky://b/*/t*", "flaky://b/d/t@3"]
)
def test_folders_patterns_and_sets(name):
    names = shards(3)
    for sidecar in ("_SUCCESS", "t-00000-of-00003.idx", ".hidden"):
        Flaky().pipe(f"/b/d/{sidecar}", b"?")
    assert read(name) == [0, 1, 2]
    assert list(tfrio.Dataset.list_files(name, shuffle=False)) == [name.encode() for name in names]


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_a_file_of_many_ranges(compression):
    items = [bytes([number]) * 100_001 for number in range(200)]
    write("memory://a", items, compression)
    assert list(tfrio.TFRecordDataset("memory://a")) == items


def test_an_empty_file_and_a_name_with_brackets():
    write(URL, [])
    assert read([URL, write_numbered("flaky://b/c[1]", [4])]) == [4]


def test_random_access_and_resuming_on_a_local_copy(tmp_path):
    write_numbered(URL, ALL)
    assert ids(tfrio.RecordSource(URL, ID).__getitems__([7, -1, 0])) == [7, 199, 0]
    there, here = (
        iter(tfrio.TFRecordDataset(name).global_shuffle(1).parse(ID).batch(30))
        for name in (URL, write_numbered(tmp_path / "a", ALL))
    )
    first = next(there)
    here.load_state_dict(json.loads(json.dumps(there.state_dict())))
    assert sorted(ids([first, *here])) == ALL


def test_len_does_not_download():
    dataset = tfrio.TFRecordDataset(write_numbered(URL, ALL))
    with pytest.raises(TypeError, match=r"count\(\)"):
        len(dataset)
    assert not Flaky.calls["read"]
    assert dataset.count() == len(dataset) == 200


@pytest.mark.parametrize("in_folder", [False, True])
def test_an_index_file_saves_the_scan(tmp_path, in_folder):
    options = {"index_dir": tmp_path} if in_folder else {}
    write(URL, [bytes(1000)] * 100)
    assert tfrio.build_index(URL, **options) == [
        str(*tmp_path.glob(".tfrio/*/a")) if in_folder else "flaky://b/.tfrio/a"
    ]
    sizes = []
    Flaky.reply = lambda data, *_: sizes.append(len(data)) or data
    assert len(tfrio.RecordSource(URL, **options)) == 100 and sum(sizes) < 3000


def test_a_stale_index_is_not_trusted():
    write(URL, [b"ab", b"cd"], index=True)
    stale = Flaky().cat_file("/b/.tfrio/a")
    write(URL, [b"a", b"bcd"])
    Flaky().pipe("/b/.tfrio/a", stale)
    assert list(tfrio.RecordSource(URL)) == [b"a", b"bcd"]


@pytest.mark.parametrize("name", ["flaky://b/d", "flaky://b/d/t@100", None])
def test_many_files_take_few_look_ups(name):
    names = shards(100)
    Flaky.calls.clear()
    dataset = tfrio.TFRecordDataset(name or names)
    for _ in range(2):
        dataset.cardinality()
    assert Flaky.calls["list"] <= 3 and Flaky.calls["info"] <= 12


def test_files_that_may_be_read_but_not_listed(monkeypatch):
    def refuse(*_, **__):
        raise PermissionError("no listing")

    shards(9)
    monkeypatch.setattr(Flaky, "ls", refuse)
    assert read("flaky://b/d/t@9") == list(range(9))


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_dropped_short_and_empty_replies_lose_nothing(compression):
    write_numbered(URL, ALL, compression)
    tries = collections.Counter()

    def reply(data, _, start):
        tries[start] += 1
        if tries[start] == 1:
            raise ConnectionResetError
        return b"" if tries[start] == 2 else data[:700]

    Flaky.reply = reply
    assert read(URL) == ALL and len(tries) > 2


@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_an_outage_is_never_taken_for_the_end_or_for_damage(on_error):
    write_numbered(URL, ALL)
    tries = collections.Counter()
    Flaky.reply = lambda data, _, start: tries.update([start]) or data[: max(5000 - start, 0)]
    with pytest.raises(errors.UnavailableError, match=f"{URL}.*tried 5 times") as caught:
        read(URL, on_error=on_error)
    assert caught.value.path == URL and tries[5000] in (5, 10)


def test_a_refusal_is_not_tried_again():
    def refuse(*_):
        raise PermissionError("denied")

    write_numbered(URL, ALL)
    Flaky.reply = refuse
    with pytest.raises(errors.PermissionDeniedError, match=f"{URL}.*denied"):
        read(URL)
    assert Flaky.calls["read"] == 1


def test_a_server_that_ignores_ranges_is_asked_once():
    write_numbered(URL, ALL)
    Flaky.reply = lambda _, path, __: MemoryFileSystem.store[path].getvalue()
    assert read(URL) == ALL and Flaky.calls["read"] == 1


def test_a_file_that_is_replaced_while_it_is_read():
    def replace(data, *_):
        write(URL, [b"new"] * 10)
        return data

    write(URL, [b"old"] * 10)
    Flaky.reply = replace
    with pytest.raises(errors.DataLossError, match=f"{URL}.*changed while it was read"):
        list(tfrio.TFRecordDataset(URL))


def test_a_file_that_is_replaced_between_passes():
    dataset = tfrio.TFRecordDataset(write_numbered(URL, [1, 2])).global_shuffle(0).parse(ID)
    state = iter(dataset).state_dict()
    write_numbered(URL, [3, 4, 5])
    assert sorted(ids(dataset)) == [3, 4, 5]
    with pytest.raises(errors.InvalidArgumentError, match="other files"):
        iter(dataset).load_state_dict(state)


@pytest.mark.parametrize("name", ["flaky://b/none", "flaky://b/none*", "flaky://b/none@2"])
def test_what_does_not_exist(name):
    with pytest.raises(errors.NotFoundError, match="flaky://b/none"):
        read(name)


def test_a_missing_file_among_others():
    names = ["flaky://b/none", write_numbered(URL, [1])]
    with pytest.raises(errors.NotFoundError, match="flaky://b/none"):
        read(names)
    with pytest.warns(errors.SkippedDataWarning, match="flaky://b/none"):
        assert read(names, on_error="skip") == [1]


@pytest.mark.parametrize("failures", [1, 5])
def test_a_failed_listing_does_not_shrink_a_pattern(monkeypatch, failures):
    write_numbered("flaky://b/x/t", [0])
    write_numbered("flaky://b/y/t", [1])
    left, ls = [TimeoutError("timed out")] * failures, Flaky.ls

    def flaky_ls(self, path, **keywords):
        if path.endswith("/y") and left:
            raise left.pop()
        return ls(self, path, **keywords)

    monkeypatch.setattr(Flaky, "ls", flaky_ls)
    if failures == 1:
        assert read("flaky://b/**/t*") == [0, 1]
    else:
        with pytest.raises(errors.UnavailableError, match="b/y"):
            read("flaky://b/*/t*")


def test_gfile_tries_again():
    def reply(data, *_):
        if Flaky.calls["read"] < 3:
            raise ConnectionResetError
        return data[:4]

    Flaky().pipe("/b/a", b"some text")
    Flaky.reply = reply
    assert tf.io.gfile.GFile(URL).read() == "some text"


def test_gfile_does_not_take_an_outage_for_absence(monkeypatch):
    def fail(*_, **__):
        raise TimeoutError

    monkeypatch.setattr(Flaky, "info", fail)
    monkeypatch.setattr(Flaky, "ls", fail)
    for ask in (tf.io.gfile.exists, tf.io.gfile.isdir, tf.io.gfile.listdir, lambda url: list(tf.io.gfile.walk(url))):
        with pytest.raises(errors.UnavailableError, match=f"{URL}.*tried 5 times"):
            ask(URL)


def test_a_pickle_holds_no_client():
    shards(3)
    pickled = pickle.dumps(tfrio.TFRecordDataset("flaky://b/d").parse(ID))
    assert b"Flaky" not in pickled and ids(pickle.loads(pickled)) == [0, 1, 2]


def test_a_chained_url(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive, archive.open("inner/a", "w") as file:
        write(file, [b"zipped"])
    assert list(tfrio.TFRecordDataset(f"zip://inner/*::file://{tmp_path}/all.zip")) == [b"zipped"]


def test_a_failed_upload_names_its_url_and_publishes_nothing(monkeypatch):
    def fail(*_, **__):
        raise ConnectionResetError("gone")

    monkeypatch.setattr(Flaky, "mv", fail)
    with pytest.raises(errors.UnavailableError, match=f"{URL}.*gone"):
        write(URL, [b"a"])
    assert not MemoryFileSystem.store


def test_what_is_not_installed(monkeypatch):
    with pytest.raises(errors.InvalidArgumentError, match=r"nonesuch://a.*not known"):
        read("nonesuch://a")
    entry = {"class": "absent_package.FileSystem", "err": "Install absent_package"}
    monkeypatch.setitem(known_implementations, "absent", entry)
    with pytest.raises(ImportError, match=r"absent://a needs.*Install absent_package"):
        read("absent://a")
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[storage\]"'):
        read(URL)
