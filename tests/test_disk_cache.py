"""`cache(filename)`."""

import collections
import functools
import gc
import itertools
import os
import pickle
import sys
import threading
import types
from pathlib import Path

import numpy as np
import pytest
from damage import flip
from numbered import ID, SPEC, ids, write_numbered
from written import names, run, write

import tfrio
import tfrio.compat as tf
from tfrio import Dataset, TFRecordDataset
from tfrio.errors import DataLossError, InvalidArgumentError, SkippedDataWarning

Pair = collections.namedtuple("Pair", ["left", "right"])
SCALE = 1
settings = types.ModuleType("settings")


@pytest.fixture
def path(tmp_path):
    return write_numbered(tmp_path / "data", range(20))


@pytest.fixture
def prefix(tmp_path):
    (tmp_path / "caches").mkdir()
    return tmp_path / "caches/train"


def test_later_passes_give_the_first_without_running_it(path, prefix):
    calls = []
    cached = TFRecordDataset(path).shuffle(20).parse(SPEC).map(lambda row: calls.append(0) or row).cache(prefix)
    first, second = (list(cached.padded_batch(8)) for _ in range(2))
    assert len(calls) == len(cached) == 20 and sorted(ids(first)) == list(range(20))
    np.testing.assert_equal(first, second)
    (name,) = names(prefix.parent)
    assert name.startswith("train-") and ids(cached.repeat(2)) == ids(first) * 2


def test_any_structure_of_arrays_comes_back_and_can_be_changed(path, prefix):
    batches = TFRecordDataset(path).parse(SPEC).batch(7).map(lambda batch: (Pair(batch, np.float16(2)), "text", None))
    expected, cached = repr(list(batches)), batches.cache(prefix)
    for _ in range(2):
        elements = list(cached)
        assert repr(elements) == expected
        elements[0][0].left["id"] += 1


def test_a_pass_that_stops_or_fails_leaves_nothing(path, prefix):
    assert len(list(TFRecordDataset(path).cache(prefix).take(19))) == 19
    with pytest.raises(ZeroDivisionError):
        list(Dataset.range(5).map(lambda n: 1 // int(3 - n)).cache(prefix))
    gc.collect()
    assert names(prefix.parent) == []


PROGRAM = """
    import numpy as np, tfrio.compat as tf
    TABLE, WORDS = np.arange(40), {"a", "b", "c"}
    class Scaler:
        def __init__(self, by): self.by = by
        def __call__(self, row):
            os.write(2, b"x")
            return TABLE[row["id"]] * self.by + len(WORDS)
    def traced(record):
        number = tf.io.parse_single_example(record, {"id": tf.io.FixedLenFeature([], tf.int64)})["id"]
        return tf.numpy_function(lambda n: Scaler(1)({"id": n}), [tf.math.cumsum([number])[0]], tf.int64)
    native = tfrio.Dataset.list_files("data").interleave(tfrio.TFRecordDataset).shuffle(9)
    native = native.parse({"id": tfrio.FixedLenFeature([], tfrio.int64)})
    print(*native.map(tfrio.jit(lambda row: {"id": row["id"] + 1})).map(Scaler(2)).cache("caches/"))
    print(*tf.data.TFRecordDataset("data").map(traced).cache("caches/drop-in").as_numpy_iterator())
"""


def test_another_process_uses_the_file(tmp_path, path):
    first, second = (run(PROGRAM, tmp_path, check=True) for _ in range(2))
    assert (first.stderr, second.stderr) == (b"x" * 40, b"") and first.stdout == second.stdout
    assert len(names(tmp_path / "caches")) == 2


def scaled(number):
    return number * SCALE


def test_no_other_pipeline_gets_the_file(path, prefix, monkeypatch):
    def check(dataset):
        assert repr(list(dataset.cache(prefix))) == repr(list(dataset))

    def by_default(by):
        return lambda n, by=by: n * by

    def by_class(by):
        return type("Scaler", (), {"by": by, "__call__": lambda self, n: n * self.by})()

    numbers = Dataset.range(6)
    check(numbers.map(lambda n: n + 2))
    check(numbers.map(lambda n: n * 2))
    for by in (2, 3):
        monkeypatch.setitem(globals(), "SCALE", by)
        monkeypatch.setattr(settings, "by", by, raising=False)
        table = np.arange(6) * by
        functions = [lambda n: scaled(n), lambda n: n * settings.by, table.__getitem__, by_default(by), by_class(by)]
        for function in [*functions, tfrio.jit(lambda n, table=table: n * table)]:
            check(numbers.map(function))
        check(numbers.take(by))
        check(numbers.shuffle(6, by, False))
        check(numbers.distribute(by - 2, 2))
        check(Dataset.from_tensor_slices(table))
        write(path, [b"same"] * 20 + [b"%d" % by] + [b"same"] * 20)
        check(TFRecordDataset(path))
        check(Dataset.from_tensor_slices([path]).flat_map(TFRecordDataset))
        drop_in = tf.data.Dataset.range(6).map(lambda n, by=by: n * by)
        assert list(drop_in.cache(str(prefix)).as_numpy_iterator()) == table.tolist()


def test_a_file_that_changes_is_read_again(path, prefix):
    cached = TFRecordDataset(path).parse(ID).cache(prefix)
    assert ids(cached) == list(range(20))
    write_numbered(path, [7])
    assert ids(cached) == [7]


def test_ranks_may_fill_it_at_the_same_time(path, prefix):
    shares = [iter(TFRecordDataset(path).parse(ID).cache(prefix).distribute(rank, 2)) for rank in range(2)]
    assert ids(itertools.chain(*itertools.zip_longest(*shares))) == list(range(20)) and len(names(prefix.parent)) == 1


@pytest.mark.parametrize("is_filled", [False, True])
def test_a_pass_resumes_whether_the_file_is_there_or_not(path, prefix, is_filled):
    def make():
        return TFRecordDataset(path).shuffle(20).parse(ID).cache(prefix).shuffle(5, 0).batch(3)

    first, second = iter(make()), iter(make())
    next(first)
    state, rest = first.state_dict(), ids(first)
    if not is_filled:
        os.remove(prefix.parent / names(prefix.parent)[0])
    second.load_state_dict(state)
    assert ids(second) == rest


def test_a_damaged_or_forged_file_is_an_error(prefix):
    list(cached := Dataset.range(3).cache(prefix))
    file = prefix.parent / names(prefix.parent)[0]
    whole = file.read_bytes()
    for content in (flip(whole, 30), whole[:-16]):
        file.write_bytes(content)
        with pytest.raises(DataLossError, match=file.name):
            list(cached)
    write(
        file, [pickle.dumps(os.getcwd), b"", notes := b'{"files": {}, "skipped": []}', len(notes).to_bytes(8, "little")]
    )
    with pytest.raises(TypeError, match="getcwd"):
        list(cached)


def test_what_cannot_be_kept_or_told_apart(path, prefix):
    with pytest.raises(TypeError, match="SimpleNamespace"):
        list(Dataset.range(3).map(lambda _: types.SimpleNamespace()).cache(prefix))
    with pytest.raises(InvalidArgumentError, match="local"):
        Dataset.range(3).cache("memory://cache")
    with pytest.raises(InvalidArgumentError, match="mark"):
        TFRecordDataset(path).distribute(0, 3, "pad").cache(prefix)
    for by in (1, 2):
        (local := threading.local()).by = by
        with pytest.warns(UserWarning, match="no later run"):
            assert list(Dataset.range(3).map(lambda n, local=local: n * local.by).cache(prefix)) == [0, by, 2 * by]


def test_the_drop_in_keeps_a_cache_for_a_url_in_memory():
    calls = []
    noted = tf.data.Dataset.range(3).map(lambda n: tf.numpy_function(lambda n: calls.append(n) or n, [n], tf.int64))
    assert list(noted.cache("memory://bucket/cache").repeat(2).as_numpy_iterator()) == [0, 1, 2] * 2
    assert len(calls) == 3


def test_settings_that_a_function_looks_up_count(prefix, monkeypatch):
    own = Dataset.range(2).map(scaled).cache(prefix)
    for by in (1, 5):
        monkeypatch.setenv("FACTOR", str(by))
        monkeypatch.setattr(sys, "argv", ["train", by])
        monkeypatch.setattr(settings, "FACTOR", by, raising=False)
        monkeypatch.setitem(globals(), "SCALE", by)
        assert list(own) == [0, by]
        for function in (
            lambda n: n * int(os.environ["FACTOR"]),
            lambda n: n * sys.argv[1],
            lambda n: n * getattr(settings, "FACTOR", 0),
        ):
            assert list(Dataset.range(2).map(function).cache(prefix)) == [0, by]
    for function, first in ((lambda n, a, b: a, 1), (lambda n, b, a: b, 2)):
        assert list(Dataset.range(1).map(functools.partial(function, a=1, b=2)).cache(prefix)) == [first]


def test_an_installed_package_that_changes_counts(tmp_path):
    (folder := tmp_path / "site-packages").mkdir()
    program = "import sys; sys.path.append('site-packages'); import mine\n"
    program += "print(*tfrio.Dataset.range(2).map(mine.f).cache('c'))"
    for by in (3, 44):
        (folder / "mine.py").write_text(f"def g(n): return n * {by}\ndef f(n): return g(n)")
        assert run(program, tmp_path, check=True).stdout == b"0 %d\n" % by


def test_files_that_a_function_names_count(tmp_path, prefix):
    for content in (b"old", b"newer"):
        write(tmp_path / "p0", [content])
        (tmp_path / "a.txt").write_bytes(content)
        named = Dataset.range(1).flat_map(lambda n: TFRecordDataset(f"{tmp_path}/p{n}"))
        assert list(named.cache(prefix)) == [content]
        read = tf.data.Dataset.list_files(f"{tmp_path}/*.txt").map(tf.io.read_file)
        assert list(read.cache(str(prefix)).as_numpy_iterator()) == [content]


def test_every_pass_tells_what_the_first_has_skipped(path, prefix):
    Path(path).write_bytes(flip(Path(path).read_bytes(), 14))
    for _ in range(2):
        with pytest.warns(SkippedDataWarning, match="checksum"):
            assert len(list(records := iter(TFRecordDataset(path, on_error="skip").cache(prefix)))) == 19
        assert [entry.record for entry in records.skipped] == [0]


def test_two_caches_do_not_share_a_seed(prefix):
    first, second = (list(Dataset.range(50).shuffle(50).cache(f"{prefix}-{name}")) for name in "ab")
    assert first != second
