"""Writing through fsspec."""

import sys

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from written import records, write

import tfrio


class PlainFileSystem(MemoryFileSystem):
    """Stands for storage that has no transactions, and needs an option."""

    protocol = "plain"

    def __init__(self, token):
        super().__init__()

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("plain://"))


fsspec.register_implementation("plain", PlainFileSystem, clobber=True)


def stored():
    return {name: file.getvalue() for name, file in MemoryFileSystem.store.items()}


@pytest.fixture(params=["memory", "plain"])
def remote(request, monkeypatch):
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    return f"{request.param}://b/a", {"storage_options": {"token": "dummy"}}


def test_a_url_appears_only_at_close(remote):
    url, keywords = remote
    write(url, [b"old"], index=True, **keywords)
    assert stored()["/b/.tfrio/a"].endswith(b"tfrioidx")
    with tfrio.TFRecordWriter(url, "GZIP", **keywords) as writer:
        writer.write(b"new")
        writer.flush()
        assert records(stored()["/b/a"]) == [b"old"]
    assert list(stored()) == ["/b/a"] and records(stored()["/b/a"], "GZIP") == [b"new"]


def test_an_exception_publishes_nothing(remote):
    url, keywords = remote
    write(url, [b"old"], **keywords)
    before = stored()
    with pytest.raises(KeyError), tfrio.TFRecordWriter(url, index=True, **keywords) as writer:
        writer.write(bytes(1_000_000))
        raise KeyError
    assert stored() == before


@pytest.mark.parametrize("split", [{"num_shards": 2}, {"max_shard_bytes": 20}])
def test_shards(remote, split):
    url, keywords = remote
    with tfrio.ShardedWriter(url, **split, **keywords) as writer:
        writer.write_records([b"0", b"1"])
        assert not any(name.startswith("/b/a") for name in stored())
    found = {name: records(data) for name, data in stored().items()}
    assert found == {"/b/a-00000-of-00002": [b"0"], "/b/a-00001-of-00002": [b"1"]}


def test_a_file_url_is_a_local_path(tmp_path):
    write(f"file://{tmp_path}/a", [b"a"], append=True)
    assert records(tmp_path / "a") == [b"a"]


def test_what_a_url_cannot_do(monkeypatch):
    with pytest.raises(ValueError, match="append=True"):
        tfrio.TFRecordWriter("memory://a", append=True)
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[storage\]"'):
        tfrio.TFRecordWriter("memory://a")
