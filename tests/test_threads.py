"""Threads that use tfrio at once. On free-threaded Python they really do."""

import contextvars
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from damage import ID, examples, ids, put, shards

import tfrio

THREADS, COUNT = 8, 500


def at_once(work):
    barrier = threading.Barrier(THREADS)
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(lambda number: (barrier.wait(), work(number))[1], range(THREADS)))


@pytest.fixture
def records(tmp_path):
    return tfrio.TFRecordDataset(put(tmp_path / "data", examples(COUNT)))


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python always has a GIL")
def test_an_import_leaves_the_gil_off():
    subprocess.run([sys.executable, "-c", "import sys, tfrio; assert not sys._is_gil_enabled()"], check=True)


def test_each_traces_a_function_of_its_own(records):
    def work(number):
        @tfrio.jit
        def changed(row):
            return row["id"] * number if row["id"] % 2 else np.maximum(row["id"], number)

        return [np.concatenate(list(records.parse(ID).map(changed).batch(64))).tolist() for _ in range(5)]

    expected = [[n * number if n % 2 else max(n, number) for n in range(COUNT)] for number in range(THREADS)]
    assert at_once(work) == [[own] * 5 for own in expected]


def test_they_share_a_marked_function_a_cache_and_an_index(records):
    doubled = records.global_shuffle(0).parse(ID).map(tfrio.jit(lambda row: 2 * row["id"])).cache().batch(7)
    found = at_once(lambda _: [sorted(np.concatenate(list(doubled)).tolist()) for _ in range(3)])
    assert found == [[list(range(0, 2 * COUNT, 2))] * 3] * THREADS


def test_a_state_is_whole_while_others_take_elements(records):
    numbers = records.parse(ID).map(lambda row: int(row["id"]))
    shared = iter(numbers)

    def work(number):
        return list(shared) if number % 2 else [shared.state_dict() for _ in range(10)]

    results = at_once(work)
    assert sorted(n for taken in results[1::2] for n in taken) == list(range(COUNT))
    for state in (state for states in results[::2] for state in states):
        (resumed := iter(numbers)).load_state_dict(state)
        rest = list(resumed)
        assert rest == list(range(COUNT - len(rest), COUNT))


@pytest.mark.parametrize("has_map", [False, True])
def test_only_a_function_that_opens_files_leaves_the_loops_thread(tmp_path, has_map):
    threads = set()

    def opened(name):
        threads.add(threading.get_ident())
        return tfrio.TFRecordDataset(name)

    names = tfrio.Dataset.list_files(shards(tmp_path, examples(60), [10] * 6), shuffle=False)
    records = (names.map(lambda name: name) if has_map else names).interleave(opened, 1).shuffle(5, seed=0)
    batches = iter(records.parse(ID).batch(7))
    threads.clear()
    assert sorted(ids(batches)) == list(range(60))
    assert (threading.get_ident() in threads) == has_map


def test_that_function_sees_context_variables_and_may_be_interrupted(tmp_path):
    variable, interruptions = contextvars.ContextVar("skipped", default=0), [None, None, KeyboardInterrupt]

    def opened(name):
        if interruptions and (interruption := interruptions.pop(0)):
            raise interruption
        return tfrio.TFRecordDataset(name).skip(variable.get())

    variable.set(9)
    names = tfrio.Dataset.list_files(shards(tmp_path, examples(60), [10] * 6), shuffle=False)
    rows, seen = iter(names.interleave(opened, 1).parse(ID)), []
    with pytest.raises(KeyboardInterrupt):
        seen.extend(rows)
    assert ids([*seen, *rows]) == list(range(9, 60, 10))
