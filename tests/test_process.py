"""Living inside someone else's process: forks, signals, threads, exits, and arrays that the user keeps."""

import gzip
import os
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from damage import ID, examples, framed, ids, put
from written import run

import tfrio
from tfrio.errors import FailedPreconditionError

COUNT = 20_000
PRELUDE = """
import gc, io, signal, sys, threading, time
from tfrio import Dataset, TFRecordDataset
ID = {"id": tfrio.FixedLenFeature([], tfrio.int64)}
def ids(batches):
    return [number for batch in batches for number in batch["id"].tolist()]
def silent_pipe():
    reading, _ = os.pipe()
    return open(reading, "rb")
def silent_fifo():
    os.mkfifo(name := f"fifo-{os.getpid()}")
    return name
def once_waiting(action):
    # Another process sends SIGINT until it finds the main thread at one instruction three times running.
    import subprocess
    places = []
    def look(_, frame):
        places.append((frame, frame.f_lasti))
        if places[-3:] == places[-1:] * 3:
            signal.signal(signal.SIGINT, lambda *_: None)
            sender.terminate()
            sender.wait()
            action()
    signal.signal(signal.SIGINT, look)
    script = f"read go; while kill -INT {os.getpid()}; do sleep 0.01; done"
    quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    sender = subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, **quiet)
    sender.stdin.close()
"""
PIPELINES = {
    "native": "TFRecordDataset('plain', threads=3).parse(ID).batch(100)",
    "gzip": "TFRecordDataset('gzip').parse(ID).batch(100)",
    "python": "TFRecordDataset('plain').parse(ID).batch(100).map(lambda batch: batch, 3).prefetch(4)",
    "file object": "TFRecordDataset(open('plain', 'rb')).parse(ID).batch(100)",
}
EACH_PIPELINE = pytest.mark.parametrize("pipeline", PIPELINES.values(), ids=PIPELINES)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("process"), framed(examples(COUNT, 400))
    put(folder / "plain", data)
    put(folder / "gzip", gzip.compress(data, 0))
    return folder


def succeeds(code, folder):
    """Runs a program that must end well and in silence. If it hangs, an alarm ends it."""
    result = run(f"{PRELUDE}signal.alarm(30)\nif True:{code}", folder)
    assert (result.returncode, result.stderr.decode()) == (0, "")
    return result.stdout.decode()


# Fork


@EACH_PIPELINE
def test_fork_during_and_after_iteration(folder, pipeline):
    code = f"""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        dataset, seen = {pipeline}, []
        iterator = iter(dataset)
        for steps in (0, 1, 20, 1000):
            seen += [batch for _, batch in zip(range(steps), iterator)]
            if (child := os.fork()) == 0:
                signal.alarm(30)
                try:
                    next(iterator)
                except tfrio.errors.FailedPreconditionError as error:
                    print("after a fork" in str(error), ids(dataset) == list(range({COUNT})))
                del iterator
                sys.exit()
            assert os.waitpid(child, 0)[1] == 0
        assert ids(seen) == list(range({COUNT}))
    """
    assert succeeds(code, folder) == "True True\n" * 4


def test_a_child_starts_while_threads_keep_entering_python(folder):
    """Without a guard, about one child in 300 hangs before its first line."""
    code = """
        import select, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        iterator = iter(Dataset.range(10**12).map(lambda n: n, 4).filter(lambda n: n == 0).prefetch(4))
        next(iterator)
        for _ in range(600):
            reading, writing = os.pipe()
            if (child := os.fork()) == 0:
                os._exit(0)
            os.close(writing)
            has_ended = select.select([reading], [], [], 20)[0]
            os.kill(child, signal.SIGKILL), os.waitpid(child, 0), os.close(reading)
            assert has_ended
    """
    succeeds(code, folder)


def test_a_record_source_is_shared_with_forked_children(folder):
    code = f"""
        import multiprocessing
        source = tfrio.RecordSource("plain", ID)
        def fetch(number):
            return int(source[number]["id"])
        fetch(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(fetch, range(0, {COUNT}, 7)) == list(range(0, {COUNT}, 7))
    """
    succeeds(code, folder)


# Signals

ENDLESS_CALLS = {
    "a shuffle buffer fills": "next(iter(TFRecordDataset('gzip').take(50).repeat().shuffle(10**9)))",
    "a shuffle buffer fills ahead": "next(iter(TFRecordDataset('gzip').take(50).repeat().shuffle(10**9).parse(ID)))",
    "a FIFO has no writer": "next(iter(TFRecordDataset(silent_fifo())))",
    "a pipe is silent": "next(iter(TFRecordDataset(silent_pipe()).parse(ID).batch(2)))",
    "records are skipped": "next(iter(TFRecordDataset('plain').repeat().skip(2**60)))",
    "records are counted": "TFRecordDataset(['gzip'] * 20_000).count()",
    "an index is built": "len(TFRecordDataset(['plain'] * 20_000))",
    "a function sleeps on a thread": "next(iter(Dataset.range(9).map(lambda _: time.sleep(99), 2)))",
    "a loop in C consumes": "max(TFRecordDataset('plain').repeat())",
}


@pytest.mark.parametrize("call", ENDLESS_CALLS.values(), ids=ENDLESS_CALLS)
def test_ctrl_c_ends_the_wait_while(folder, call):
    code = f"""
        def interrupt():
            raise KeyboardInterrupt
        once_waiting(interrupt)
        try:
            {call}
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert succeeds(code, folder) == "interrupted\n"


def test_an_interrupted_iterator_loses_nothing(folder):
    code = """
        interrupted = threading.Event()
        class Stalling(io.BytesIO):
            def read(self, count):
                if 2_000_000 < self.tell() < 3_000_000:
                    interrupted.wait()
                return super().read(min(count, 200_000))
        def build(file):
            return TFRecordDataset(file).shuffle(15_000, seed=1).parse(ID).batch(100)
        states = []
        def interrupt():
            interrupted.set()
            states.append(iterator.state_dict())
            raise KeyboardInterrupt
        iterator = iter(build(Stalling(open("plain", "rb").read())))
        once_waiting(interrupt)
        try:
            next(iterator)
        except KeyboardInterrupt:
            (resumed := iter(build("plain"))).load_state_dict(states[0])
            print(ids(iterator) == ids(resumed) == ids(build("plain")))
    """
    assert succeeds(code, folder) == "True\n"


def test_other_threads_run_while_a_loop_in_c_consumes(folder):
    code = """
        import itertools
        iterator, gate = iter(TFRecordDataset("plain").take(10).cache().repeat()), threading.Lock()
        list(itertools.islice(iterator, 100))
        gate.acquire()
        threading.Thread(target=lambda: gate.acquire() and os._exit(0)).start()
        max(itertools.chain(iter(gate.release, None), iterator))  # The gate opens from inside the loop.
    """
    succeeds(code, folder)


# Iterators that are left behind


@pytest.mark.parametrize(
    "pipeline", [*PIPELINES.values(), "TFRecordDataset(['plain', silent_fifo()]).batch(9)"], ids=[*PIPELINES, "fifo"]
)
def test_abandoned_iterators_leave_no_thread_or_descriptor(folder, pipeline):
    code = f"""
        def held():
            return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))
        dataset = {pipeline}
        before = held()
        gc.disable()
        for number in range(200):
            iterator = iter(dataset)
            if number % 4 == 1:
                next(iterator)
        del iterator
        while held() != before:
            time.sleep(0.01)
    """
    succeeds(code, folder)


def test_an_iterator_in_a_cycle_is_collected(folder):
    code = """
        class Trainer:
            def step(self, batch):
                return batch
        before, trainer = len(os.listdir("/proc/self/task")), Trainer()
        trainer.batches = iter(TFRecordDataset("plain").batch(9).map(trainer.step, 2).prefetch(2))
        next(trainer.batches)
        del trainer
        while len(os.listdir("/proc/self/task")) != before:
            gc.collect()
    """
    succeeds(code, folder)


@EACH_PIPELINE
@pytest.mark.parametrize("consumer", ["next(iterator)", "threading.Thread(target=spin, daemon=True).start()"])
def test_exit_with_an_iterator_running(folder, pipeline, consumer):
    code = f"""
        iterator = iter({pipeline}.repeat())
        def spin():
            for _ in iterator:
                pass
        next(iterator)
        {consumer}
        time.sleep(0.02)
    """
    succeeds(code, folder)


@pytest.mark.parametrize("pipe", ["silent_pipe()", "silent_fifo()"])
def test_exit_while_a_read_blocks(folder, pipe):
    code = f"""
        threading.Thread(target=list, args=[TFRecordDataset({pipe})], daemon=True).start()
        time.sleep(0.1)
    """
    succeeds(code, folder)


# Threads


def in_threads(count, work):
    results = [None] * count
    threads = [threading.Thread(target=lambda n=n: results.__setitem__(n, work())) for n in range(count)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    return results


@pytest.mark.parametrize("after", [lambda ds: ds, lambda ds: ds.batch(7), lambda ds: ds.batch(7).map(dict)])
def test_threads_that_share_an_iterator_get_each_element_once(folder, after):
    iterator = iter(after(tfrio.TFRecordDataset(folder / "plain").parse(ID)))
    shares = in_threads(6, lambda: ids(iterator))
    assert all(share == sorted(share) for share in shares)
    assert sorted(number for share in shares for number in share) == list(range(COUNT))


def test_threads_share_a_dataset_and_a_record_source(folder):
    dataset, source = (
        tfrio.TFRecordDataset(folder / "gzip").parse(ID).batch(500),
        tfrio.RecordSource(folder / "plain", ID),
    )
    assert in_threads(4, lambda: ids(dataset) + ids(source[:300])) == [[*range(COUNT), *range(300)]] * 4


def test_close_from_another_thread_ends_a_blocked_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    iterator = iter(tfrio.TFRecordDataset(tmp_path / "pipe"))
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(list, iterator)
        with open(tmp_path / "pipe", "wb"):  # This returns once the reader has the pipe open, and keeps it waiting.
            iterator.close()
            assert reading.result() == []


def test_a_function_that_uses_its_own_iterator_gets_an_error():
    iterator = iter(tfrio.Dataset.range(3).map(lambda _: next(iterator)))
    with pytest.raises(FailedPreconditionError, match="from inside"):
        next(iterator)


def test_a_function_that_imports_threading_does_not_become_the_main_thread(tmp_path):
    code = """
        list(tfrio.Dataset.range(9).map(lambda _: __import__("threading")).prefetch())
        import threading
        assert threading.main_thread() is threading.current_thread()
    """
    run(code, tmp_path, check=True)


# Imports


def test_reading_loads_only_what_it_uses(folder):
    code = """
        import sys
        of_numpy = {"hashlib"} & sys.modules.keys() if sys.modules["numpy"].__version__ < "2" else set()
        next(iter(tfrio.TFRecordDataset("plain").parse({"id": tfrio.VarLenFeature(tfrio.int64)}).padded_batch(9)))
        unused = {"tfrio._read.inference", "tfrio._read.record_source", "tfrio._write", "tfrio._interop"}
        unused |= {"tfrio._storage.dialects", "tfrio._storage.requesting"}
        assert not (unused | {"hashlib"} - of_numpy) & sys.modules.keys()
        assert set(tfrio.__all__) <= set(dir(tfrio))
        from tfrio import *
    """
    run(code, folder, check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_an_import_does_not_turn_huge_pages_off():
    def setting(process):
        return re.findall("THP_enabled.*", Path(f"/proc/{process}/status").read_text())

    assert setting("self") == setting(os.getppid())


# Arrays

VARYING = {
    "ints": tfrio.VarLenFeature(tfrio.int64),
    "floats": tfrio.FixedLenSequenceFeature([], tfrio.float32, allow_missing=True),
    "words": tfrio.RaggedFeature(tfrio.string),
    "pixels": tfrio.RawFeature(tfrio.uint8, ("height", "width")),
    "optional": tfrio.FixedLenFeature([200], tfrio.int64, default_value=[0] * 200),
}


def row(length):
    return {
        "ints": np.full(length, -1),
        "floats": np.full(length, 9, np.float32),
        "words": np.array([b"word"] * length, object),
        "pixels": b"\xff" * (length * (length % 5 + 1)),
        "height": length,
        "width": length % 5 + 1,
        "optional": [7] * 200 if length % 2 else None,
    }


@pytest.fixture(scope="module")
def lengths():
    return np.random.default_rng(0).integers(0, 120, 1600).tolist()


@pytest.fixture(scope="module")
def varying(folder, lengths):
    return tfrio.TFRecordDataset(put(folder / "varying", [tfrio.serialize_example(row(n)) for n in lengths]), threads=3)


def test_held_arrays_never_change(varying):
    dataset = varying.parse(VARYING).padded_batch(16)
    held = []
    for number, batch in enumerate(dataset):
        if number % 5 == 0:
            held += [(view, view.copy()) for view in (array[1:] for array in batch.values())]
            assert all(
                array.flags.writeable and array.flags.aligned and array.flags.c_contiguous for array in batch.values()
            )
    assert sum(1 for _ in dataset.repeat(2)) == 200
    assert all(np.array_equal(view, copy) for view, copy in held)


def test_padding_never_shows_an_earlier_batch(varying, lengths):
    batches = varying.parse(VARYING).padded_batch(16, pad_to_multiple_of=8).repeat(3)
    for number, batch in enumerate(batches):
        own = np.array(lengths[number % 100 * 16 :][:16])
        expected = {"pixels": own * (own % 5 + 1), "optional": own % 2 * 200}
        for key, array in batch.items():
            assert np.count_nonzero(array.reshape(16, -1), axis=1).tolist() == expected.get(key, own).tolist(), key
            array.fill(b"stale" if key == "words" else 111)


@pytest.mark.parametrize("before", [lambda ds: ds, lambda ds: ds.map(dict)], ids=["native", "python"])
def test_writing_to_a_batch_does_not_change_a_cache(varying, before):
    dataset = before(varying.take(32).parse(VARYING).padded_batch(16)).cache()
    totals = []
    for batch in dataset.repeat(2):
        totals.append(batch["ints"].sum())
        batch["ints"].fill(5)
    assert totals[:2] == totals[2:]


@pytest.mark.parametrize("feature", ["VarLenFeature", "RaggedFeature"])
@pytest.mark.parametrize("steps", ["batch(2)", "map(lambda row: row).batch(2)"])
def test_interruptions_lose_no_batch(tmp_path, feature, steps):
    put(tmp_path / "data", examples(6000))
    code = f"""
        import signal
        spec = {{"id": tfrio.FixedLenFeature([], tfrio.int64), "blob": tfrio.{feature}(tfrio.string)}}
        dataset = tfrio.TFRecordDataset("data").parse(spec).{steps}
        next(iter(dataset))
        batches, got, armed = iter(dataset), [], []
        def interrupt(*_):
            if armed:
                raise armed.pop()
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        while True:
            try:
                armed.append(KeyboardInterrupt)
                got.extend(batches)
                armed.clear()
                break
            except KeyboardInterrupt:
                pass
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert [number for batch in got for number in batch["id"].tolist()] == list(range(6000))
    """
    result = run(code, tmp_path)
    assert result.returncode == 0, result.stderr.decode()
