"""A folder or a pattern gives one whole dataset, or an error."""

import json
import os
import warnings
from pathlib import Path

import pytest
from commands import everything_in, ok, refused, report, run
from fsspec.implementations.memory import MemoryFileSystem
from written import write

import tfrio
import tfrio.compat as tf
from tfrio._storage.patterns import Pattern
from tfrio.errors import DataLossError, InvalidArgumentError, NotFoundError


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    monkeypatch.setattr(MemoryFileSystem, "pseudo_dirs", [""])


@pytest.fixture(params=["", "memory://b/"])
def root(request):
    return request.param


def make(*names, options=None):
    """Files whose one record is their own name."""
    for name in names:
        tf.io.gfile.makedirs(os.path.dirname(name))
        write(name, [name], options)
    return list(names)


def put(name, content=b"no records"):
    with tf.io.gfile.GFile(name, "wb") as file:
        file.write(content)


def found(filenames, **options):
    return list(map(os.fsdecode, tfrio.TFRecordDataset(filenames, **options)))


@pytest.mark.parametrize("entry", ["d", "d/t*", "*/t*", "**"])
@pytest.mark.parametrize("form", ["t-{:05}-of-00004", "t-{:05}-of-00004.tfrecord.gz", "t_{}_of_4"])
@pytest.mark.parametrize(("first", "missing"), [(0, 0), (0, 2), (0, 3), (1, 1), (1, 2), (1, 4)])
def test_a_missing_shard_is_named(root, entry, form, first, missing):
    folder = f"{root}d/"
    names = make(*(folder + form.format(number) for number in range(first, first + 4) if number != missing))
    for read in (found, tfrio.Dataset.list_files, lambda name: found(name, on_error="skip")):
        with pytest.raises(NotFoundError, match=f"{form.format(missing)}.*missing.*list of their names"):
            read(root + entry)
    assert found(names) == names
    assert sorted(names + make(folder + form.format(missing))) == found(root + entry)


@pytest.mark.parametrize("numbers", [(0, 1, 3), (1, 2, 4), (1, 2, 3, 4)])
def test_a_pattern_needs_only_what_it_would_match(root, numbers):
    names = make(*(f"{root}t-0000{number}-of-00004" for number in numbers))
    assert found(f"{root}t-0000[01]-*") == names[: 2 - numbers[0]]


@pytest.mark.parametrize("negation", "^!")
def test_a_pattern_can_leave_shards_out(root, negation):
    names = make(*(f"{root}t-0000{number}-of-00003" for number in range(3)))
    pattern = f"{root}t-0000[{negation}0]-*"
    assert found(pattern) == names[1:] and len(tf.io.gfile.glob(pattern)) == 2


def test_part_of_a_set_whose_numbers_are_not_padded(root):
    names = make(*(f"{root}t-{number}-of-12" for number in range(12)))
    assert found(f"{root}t-??-of-12") == found(f"{root}t-1?-of-12") == names[10:]


def test_a_huge_count_is_not_gone_through(root, monkeypatch):
    asked, would_match = [], Pattern.would_match
    monkeypatch.setattr(Pattern, "would_match", lambda *arguments: asked.append(1) or would_match(*arguments))
    names = make(f"{root}t-1-of-9999999")
    with pytest.raises(NotFoundError, match=r"t-0-of-9999999 .*t-2-of-9999999.* and thousands more"):
        found(f"{root}t-*")
    make(f"{root}u-7654320-of-9999999")
    with pytest.raises(NotFoundError, match=r"u-7654321-of-9999999 is missing"):
        found(f"{root}u-765432[01]-*")
    assert found(f"{root}t-1-*") == found(f"{root}*-1-of-*") == names
    assert len(asked) < 20_000


def test_sets_in_other_layouts_are_whole():
    spread = make("node0/t-00000-of-00002", "node1/t-00001-of-00002")
    hashed = make("hashed/t-00000-of-00002-a1f", "hashed/t-00001-of-00002-9c0")
    days = make("day1/t-00000-of-00001", "day2/t-00000-of-00002", "day2/t-00001-of-00002")
    assert (found("node*/t-*"), found("hashed"), found("day*/t-*")) == (spread, hashed, days)
    make("day3/t-00000-of-00002")
    with pytest.raises(NotFoundError, match="day3/t-00001-of-00002"):
        found("day*/t-*")


@pytest.mark.parametrize("stale", ["t-00000-of-00001", "t-00000-of-00001.gz", "t-00000-of-00002.gz"])
def test_two_sets_of_one_name_are_refused(root, stale):
    names = make(f"{root}t-00000-of-00002", f"{root}t-00001-of-00002")
    make(root + stale)
    with pytest.raises(InvalidArgumentError, match="two sets"):
        found(f"{root}t-*")
    assert found(f"{root}t@2") == found(f"{root}t-*-of-00002") == names


def test_a_writer_points_out_a_stale_set_and_convert_replaces_it(root):
    make("data", f"{root}t-00000-of-00001.gz")
    tfrio.build_index(f"{root}t@1.gz")
    with pytest.warns(UserWarning, match="t-00000-of-00001.gz"):
        tfrio.ShardedWriter(f"{root}t", 3, suffix=".gz").close()
    assert "--force" in refused(2, "convert", "data", f"{root}t@2.gz")
    assert run("convert", "data", f"{root}t@2.gz", "--force") == (0, f"wrote 1 record to {root}t@2.gz\n", "")
    left = tf.io.gfile.glob([f"{root}t*", f"{root}.tfrio/*"])
    assert list(map(os.path.basename, left)) == ["t-00000-of-00002.gz", "t-00001-of-00002.gz"]
    assert found(f"{root}t@2.gz", compression_type="GZIP") == ["data"]


def test_the_bare_prefix_of_shards_gets_a_hint(root):
    make(f"{root}t-00000-of-00002.gz")
    with pytest.raises(NotFoundError, match=f"no such file.*'{root}t@2.gz'"):
        found(f"{root}t")


def test_list_files_refuses_an_entry_that_finds_nothing():
    for entry in ("none", "none*", "none@2"):
        with pytest.raises(NotFoundError, match="none"):
            tfrio.Dataset.list_files([*make("a"), entry])


def test_the_command_line_tells_of_a_gap():
    names = make("t-00000-of-00003", "t-00002-of-00003")
    assert "t-00001-of-00003" in refused(2, "convert", "t-*", "out")
    status, out, err = run("count", *names)
    assert (status, out) == (0, "2\n") and "t-00001-of-00003" in err
    for files in (["."], ["t-*"], names):
        status, out, _ = run("verify", *files)
        assert status == 1 and "t-00001-of-00003 is missing" in out and "2 records" in out
    assert run("verify", names[0]).status == 0
    make("t-00001-of-00003")
    assert run("count", *names) == (0, "2\n", "")


def test_the_drop_in_lists_what_is_there_and_tells_of_a_gap(root):
    names = make(f"{root}d/t-00000-of-00003", f"{root}d/t-00002-of-00003")
    with pytest.warns(UserWarning, match="t-00001-of-00003"):
        assert tf.io.gfile.glob(f"{root}d/t-*") == names
    with pytest.warns(UserWarning, match="t-00001-of-00003"):
        assert len(list(tf.data.Dataset.list_files(f"{root}d/t-*"))) == 2
    with warnings.catch_warnings(action="error"):
        assert tf.io.gfile.glob(f"{root}d/t-00000*") == tf.io.gfile.glob(names[0]) == names[:1]


def test_gfile_takes_a_url_as_it_is():
    make("memory://b/d/a[1]", "memory://b/d/a1")
    tf.io.gfile.remove("memory://b/d/a[1]")
    assert list(tf.io.gfile.walk("memory://b/d")) == [("memory://b/d", [], ["a1"])]


# Side files

SIDE_FILES = ["a.idx", "info.json", "_SUCCESS", "README", "LICENSE-MIT", "map.pbtxt", "a.array_record-00000-of-00002"]


@pytest.mark.parametrize("entry", ["d", "d/", "d/*"])
def test_side_files_are_passed_over(root, entry):
    names = make(f"{root}d/_c", f"{root}d/a", f"{root}d/inner/b", f"{root}d/.hidden")
    for name in SIDE_FILES:
        put(f"{root}d/{name}")
    assert found(root + entry) == names[:2]


@pytest.mark.parametrize("options", [None, "GZIP", "ZLIB"])
def test_a_file_of_records_is_read_whatever_its_name(root, options):
    names = make(*(f"{root}d/{name}" for name in sorted(SIDE_FILES[:-1])), options=options)
    assert found(f"{root}d") == names


@pytest.mark.parametrize("name", ["LICENSE_PLATES.tfrecord", "README-00000-of-00001", "notes.bin"])
def test_any_other_file_is_an_error(name):
    make("d/a")
    put(f"d/{name}")
    with pytest.raises(DataLossError, match=name):
        found("d")


def test_uncommitted_and_hidden_folders_are_passed_over(root):
    names = make(*(f"{root}d/{folder}/a" for folder in ("day=1", "_temporary/0", "_temporary", ".old")))
    assert found(f"{root}d/**/a") == found(f"{root}d/*/a") == names[:1]
    assert found(f"{root}d/.old/*") == names[3:]


def test_links_do_not_repeat_a_folder():
    names = make("d/v2/a")
    os.symlink("v2", "d/working")
    os.symlink("..", "d/v2/up")
    assert found("d/**") == names


# TFDS


def tfds_folder(root=""):
    names = make(*(f"{root}toy/toy-{split}.tfrecord-0000{n}-of-00002" for split in ("test", "train") for n in (0, 1)))
    splits = [{"name": split, "shardLengths": ["1", "1"]} for split in ("test", "train")]
    put(f"{root}toy/dataset_info.json", json.dumps({"name": "toy", "splits": splits}))
    return names


def test_splits_are_not_joined(root):
    names = tfds_folder(root)
    for entry in ("toy", "toy/*.tfrecord*", "**"):
        with pytest.raises(InvalidArgumentError, match=r"splits.*\(test, train\).*toy-train.tfrecord-\*"):
            found(root + entry)
    assert "test, train" in refused(2, "convert", f"{root}toy", "out")
    assert found(f"{root}toy/toy-train*") == names[2:] and found(names) == names
    tf.io.gfile.remove(f"{root}toy/dataset_info.json")
    assert found(f"{root}toy") == names


def test_some_commands_take_all_splits():
    tfds_folder()
    assert ok("verify", "toy") == "4 records in 4 files, no faults\n"
    summary = report("inspect", "toy")
    assert summary["records"] == 4 and "'toy/toy-train.tfrecord-*-of-00002'" in summary["spec"]
    ok("index", "toy")
    assert len(everything_in("toy/.tfrio")) == len(tfrio.build_index("toy")) == 4


def test_verify_holds_shards_to_dataset_info():
    names = tfds_folder()
    write(names[3], [b"a", b"b"])
    for entry in ("toy", names[3]):
        status, out, _ = run("verify", entry)
        assert status == 1 and f"{names[3]} holds 2 records, but dataset_info.json lists 1" in out
    make(names[3], "toy/toy-extra.tfrecord-00000-of-00001")
    for name in names[:2]:
        Path(name).unlink()
    faults = json.loads(run("verify", "toy", "--json").out)["faults"]
    assert [fault["path"] for fault in faults] == ["toy/toy-extra.tfrecord-00000-of-00001", *names[:2]]
    assert run("verify", "toy/toy-train*").status == 0


# Arguments


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        ("verify", "false"),
        ("on_error", "ignore"),
        ("storage_options", "anon"),
        ("index_dir", "memory://indexes"),
        ("index_dir", ""),
        ("index_dir", True),
        ("buffer_size", "GZIP"),
        ("name", 4),
    ],
)
def test_a_readers_wrong_argument_is_named(keyword, value):
    with pytest.raises((TypeError, ValueError), match=keyword):
        tfrio.TFRecordDataset(make("a"), **{keyword: value})


@pytest.mark.parametrize(
    ("keyword", "call"),
    [
        ("filenames", lambda: tfrio.TFRecordDataset({"a": "b"})),
        ("format", lambda: tfrio.build_index("a", format="idx")),
        ("on_error", lambda: tfrio.build_index("a", on_error="skip")),
        ("append", lambda: tfrio.TFRecordWriter("a", append="no")),
        ("sync", lambda: tfrio.TFRecordWriter("a", sync="no")),
        ("index", lambda: tfrio.TFRecordWriter("a", index="a.idx")),
        ("index", lambda: tfrio.ShardedWriter("a", 2, index=None)),
        ("num_shards", lambda: tfrio.ShardedWriter("a", True)),
        ("suffix", lambda: tfrio.ShardedWriter("a", 2, suffix="/b")),
    ],
)
def test_other_wrong_arguments_are_named(keyword, call):
    make("a")
    with pytest.raises((TypeError, ValueError), match=keyword):
        call()
    assert everything_in(".") == ["a"]


def test_options_that_would_be_ignored_are_refused():
    make("a")
    assert "--shuffle" in refused(2, "convert", "a", "b", "--seed", 1)
    assert "--json" in refused(2, "convert", "a", "-", "--json")
    assert "--compression" in refused(2, "convert", "a", "b.zst")
    assert "jsonl takes" in refused(2, "convert", "a", "b.jsonl.zlib")
    assert "index_dir" in refused(2, "index", "a", "--index-dir", "memory://b")
