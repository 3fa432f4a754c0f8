"""Secrets stay out of what is shown, and private files stay private."""

import os
import stat
import traceback
from pathlib import Path

import pytest
from commands import jpeg, ok, run, write
from fsspec import register_implementation
from fsspec.implementations.memory import MemoryFileSystem

import tfrio
import tfrio.compat as tf
from tfrio._storage import requesting
from tfrio._storage.secrets import shown


class Vault(MemoryFileSystem):
    """Takes a login and a query, and quotes them and its token when it fails."""

    protocol = "vault"
    broken = False

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("vault://").partition("?")[0].removeprefix("me:SECRET@"))

    def _check(self):
        if Vault.broken:
            raise ConnectionError(f"at vault://me:SECRET@h/a?sig=SECRET, with {self.storage_options}")

    def cat_file(self, *arguments, **keywords):
        self._check()
        return super().cat_file(*arguments, **keywords)

    def mv(self, *arguments):
        self._check()
        return super().mv(*arguments)


register_implementation("vault", Vault, clobber=True)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    monkeypatch.setattr(MemoryFileSystem, "pseudo_dirs", [""])
    monkeypatch.setattr(Vault, "broken", False)
    monkeypatch.setattr(requesting, "RETRY_WAITS", (0,))
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture(params=["vault://me:SECRET@h/{}", "vault://h/{}?sig=SECRET"])
def url(request):
    write(request.param.format("a"), [{"id": 1}])
    return request.param.format


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("https://me:p@ss@host:80/a@2", "https://me:***@host:80/a@2"),
        ("https://token@host/a?Signature=a/b#c", "https://***@host/a?***"),
        ("s3://key:se/cret@bucket/a", "s3://key:***@bucket/a"),
        ("ftp://me@mail.org:secret@host/a", "ftp://me@mail.org:***@host/a"),
        ("https://token@host:80/a@2", "https://***@host:80/a@2"),
        *((name, name) for name in ["sftp://me@host:22/a@2", "s3://bucket/part?_lang=en/*"]),
        ("zip://a::ftp://me:secret@host/b.zip", "zip://a::ftp://me:***@host/b.zip"),
        *((name, name) for name in ["http://[::1]:80/a@2", "abfs://box@account/a?-*", "a:b@c?d=e"]),
    ],
)
def test_what_is_shown(name, expected):
    assert shown(name) == shown(expected) == expected


def said_by(action):
    with pytest.raises(tfrio.errors.OpError) as caught:
        action()
    chain = [caught.value]
    while cause := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(cause)
    return f"{traceback.format_exception_only(caught.value)} {chain} {vars(caught.value)}"


def test_errors_hold_no_secret(url):
    Vault().pipe("/h/bad", b"no records")
    said = [said_by(lambda n=name: list(tfrio.TFRecordDataset(url(n)))) for name in ("none", "none*", "t@2", "bad")]
    said.append(said_by(lambda: tfrio.TFRecordWriter(url("b"), append=True)))
    Vault.broken = True
    options = {"storage_options": {"client": {"token": "SECRET-TOKEN"}}}
    said.append(said_by(lambda: list(tfrio.TFRecordDataset("vault://h/a", **options))))
    said.append(said_by(lambda: list(tfrio.TFRecordDataset(url("a")))))
    said.append(said_by(lambda: tf.io.gfile.GFile(url("a")).read()))
    said.append(said_by(lambda: tf.io.gfile.rename(url("a"), url("c"))))
    said.append(said_by(tfrio.ShardedWriter(url("b"), 2, index=True).close))
    assert all("vault://" in text and "SECRET" not in text for text in said), said


def test_descriptions_hold_no_secret(url):
    records = iter(dataset := tfrio.TFRecordDataset([url("none"), url("a")], on_error="skip"))
    with pytest.warns(tfrio.errors.SkippedDataWarning) as caught:
        assert len(list(records)) == 1
    with tfrio.ShardedWriter(url("t"), 2, index=True) as writer:
        source = tfrio.RecordSource(url("a"), index_dir="indexes")
    said = [writer, source, dataset, dataset.explain(), records.skipped, records.state_dict(), caught[0].message]
    assert "SECRET" not in repr(said) and [index.name for index in Path().glob("indexes/.tfrio/*/*")] == ["a"]
    assert writer.paths == [url(f"t-0000{number}-of-00002") for number in range(2)]
    assert list(tfrio.Dataset.list_files(url("a*"))) == [url("a").encode()]


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_commands_print_no_secret(url, options):
    calls = [[name, url("a")] for name in ("inspect", "verify", "index")]
    calls += [["convert", url("a"), url(name)] for name in ("b", "b@2", "b.jsonl")]
    calls += [["repair", url("a"), url("c")], ["view", url("a"), "--out", "page"]]
    for status, call in [(0, call) for call in calls] + [(2, call) for call in calls[2:]]:
        result = run(*call, *options)
        assert result.status == status and "SECRET" not in repr(result), result
    assert "vault://" in Path("page").read_text() and "SECRET" not in Path("page").read_text()


@pytest.mark.parametrize("name", ["my file", "o'clock", "my set@2"])
def test_a_space_or_a_quote_does_not_end_a_url(url, name):
    ok("convert", url("a"), url(name))
    result = run("convert", url("a"), url(name))
    assert result.status == 2 and "exists" in repr(result) and "SECRET" not in repr(result)


def modes(folder="."):
    return {stat.S_IMODE(path.stat().st_mode) for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("convert data out/a", None),
        ("convert data out/a.jsonl", None),
        ("convert data out/a@2", "convert data out/a@3"),
        ("repair data out/a", None),
        ("view data --out out/a", None),
        ("index data --index-dir out --dali", None),
        ("pack in out --shards 1", "pack in out --shards 2"),
    ],
)
def test_force_keeps_private_files_private(first, second):
    write("data", [{"id": 1}])
    Path("in/cats").mkdir(parents=True)
    Path("in/cats/a.jpg").write_bytes(jpeg())
    ok(*first.split())
    assert modes("out") == {0o644}
    for path in Path("out").iterdir():
        path.chmod(0o600)
    ok(*(second or first).split(), "--force")
    assert modes("out") == {0o600}


def test_shards_are_private_until_it_is_known_what_they_replace():
    with tfrio.ShardedWriter("t", max_shard_bytes=10) as writer:
        writer.write_records([b"a", b"b"])
        assert modes() == {0o600}
    assert modes() == {0o644}
