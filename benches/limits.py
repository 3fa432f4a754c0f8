"""Measures what docs/guarantees.md promises: Ctrl-C latency, bounded memory, and cost that grows as the data does.

Run it with `python benches/limits.py`, on Linux. Each figure comes from a process of its own.
"""

import multiprocessing
import os
import signal
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import tfrio

MIB = 2**20
BLOB = {"blob": tfrio.RawFeature(tfrio.uint8)}
INTERRUPTIONS = 7


def write(path, count, row, options=None):
    record = tfrio.serialize_example(row)
    with tfrio.TFRecordWriter(path, options, sync=False) as writer:
        writer.write_records([record] * count)
    return path


def resident(field):
    """`VmRSS` is the memory now, and `VmHWM` its peak."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024


def metered(job, *arguments):
    before, began = resident("VmRSS"), time.perf_counter()
    job(*arguments)
    return time.perf_counter() - began, (resident("VmHWM") - before) / MIB


def alone(job, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(job, *arguments).result()


def fill_a_shuffle_buffer(folder):
    next(iter(tfrio.TFRecordDataset(folder / "small").repeat().shuffle(10**9).parse(BLOB)))


def wait_for_a_pipe(folder):
    next(iter(tfrio.TFRecordDataset(folder / "pipe")))


def count_compressed_files(folder):
    tfrio.TFRecordDataset([folder / "small.gz"] * 1000).count()


def latencies(wait, folder):
    """From a signal that the kernel sends at a known time to the `KeyboardInterrupt`, in milliseconds."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    found = []
    for attempt in range(INTERRUPTIONS):
        delay = 0.1 + 0.013 * attempt
        due = time.perf_counter() + delay
        signal.setitimer(signal.ITIMER_REAL, delay)
        try:
            wait(folder)
        except KeyboardInterrupt:
            found.append(1000 * (time.perf_counter() - due))
    return found


def ctrl_c(folder):
    write(folder / "small", 200_000, {"blob": bytes(100)})
    write(folder / "small.gz", 200_000, {"blob": bytes(100)}, "GZIP")
    os.mkfifo(folder / "pipe")
    print(f"{'Ctrl-C':<44}{'median ms':>12}{'worst ms':>12}")
    for wait in (fill_a_shuffle_buffer, wait_for_a_pipe, count_compressed_files):
        found = alone(latencies, wait, folder)
        print(f"{wait.__name__.replace('_', ' '):<44}{statistics.median(found):>12.1f}{max(found):>12.1f}")


def consume_slowly(path, parsed):
    dataset = tfrio.TFRecordDataset(path).repeat()
    # After `enumerate`, `take` does not stop the stages before it from reading ahead.
    for _ in (dataset.parse(BLOB) if parsed else dataset).enumerate().take(8):
        time.sleep(0.1)


def keep_a_few(path):
    """The buffer holds one record of every hundred, so holding their blocks would take a hundred times as much."""
    next(iter(tfrio.TFRecordDataset(path).repeat().shard(100, 0).shuffle(10_000)))


def keep_all(path):
    next(iter(tfrio.TFRecordDataset(path).repeat().shuffle(100_000)))


def shuffle_twice(path):
    """The second buffer holds on to records whose memory the first waits to use again."""
    iter(tfrio.TFRecordDataset(path).shuffle(100).shuffle(100)).drain()


def memory(folder):
    large = {"blob": bytes(16 * MIB)}
    plain, compressed = write(folder / "large", 8, large), write(folder / "large.gz", 8, large, "GZIP")
    small = write(folder / "kilobytes", 50_000, {"blob": bytes(1000)})
    cases = {
        "slow consumer, 16 MiB records": (consume_slowly, plain, False),
        "slow consumer, 16 MiB records, parsed": (consume_slowly, plain, True),
        "slow consumer, 16 MiB records, gzip": (consume_slowly, compressed, False),
        "shuffle buffer of 97 MiB": (keep_all, small),
        "shuffle buffer of 10 MiB, from 970 MiB": (keep_a_few, small),
        "two small shuffle buffers": (shuffle_twice, write(folder / "tiny", 2_000_000, {"n": 1})),
    }
    print(f"{'Memory':<44}{'peak MiB':>12}")
    for name, case in cases.items():
        print(f"{name:<44}{alone(metered, *case)[1]:>12.0f}")


def read_through(files, features, batch_size):
    for _ in tfrio.TFRecordDataset(files).parse(features).batch(batch_size):
        pass


def file_size(folder, scale):
    return write(folder / "data", 50_000 * scale, {"blob": bytes(1000)}), BLOB, 256


def record_size(folder, scale):
    return write(folder / "data", 64, {"blob": bytes(scale * MIB)}), BLOB, 2


def feature_count(folder, scale):
    row = {f"feature_{number}": number for number in range(40 * scale)}
    return write(folder / "data", 50_000, row), dict.fromkeys(row, tfrio.FixedLenFeature([], tfrio.int64)), 256


def shard_count(folder, scale):
    for number in range(500 * scale):
        write(folder / f"{number:05}", 20, {"blob": bytes(1000)})
    return folder, BLOB, 256


def growth(folder):
    print(f"{'Ten times the':<20}" + "".join(f"{title:>12}" for title in ("ms", "ms at 10x", "MiB", "MiB at 10x")))
    for make in (file_size, record_size, feature_count, shard_count):
        figures = []
        for scale in (1, 10):
            with tempfile.TemporaryDirectory(dir=folder) as own:
                arguments = make(Path(own), scale)
                figures.append(min(alone(metered, read_through, *arguments) for _ in range(2)))
        (seconds, peak), (more_seconds, more_peak) = figures
        row = (1000 * seconds, 1000 * more_seconds, peak, more_peak)
        print(f"{make.__name__.replace('_', ' '):<20}" + "".join(f"{figure:>12.0f}" for figure in row))


def main():
    for section in (ctrl_c, memory, growth):
        with tempfile.TemporaryDirectory() as folder:
            section(Path(folder))
        print()


if __name__ == "__main__":
    main()
