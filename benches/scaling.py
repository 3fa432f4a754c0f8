"""How tfrio uses its threads: the gain from more of them, the serial share, and what a slow consumer sees."""

from __future__ import annotations

import os
import statistics
import sys
import time
from pathlib import Path

from harness import CORES, WORKLOADS, rate, shards
from variants import VARIANTS
from with_tfrio import dataset

import tfrio

#: For shuffled pipelines, as training has. The shares of the others are only shown.
SERIAL_LIMIT = 0.03


def thread_gain(name: str, files: list[str]) -> bool:
    def measure(threads: int) -> float:
        variant = VARIANTS["one-file"]
        batches = tfrio.TFRecordDataset(files, threads=threads).parse(variant.spec(tfrio)).batch(variant.batch)
        return rate(lambda: sum(len(batch["label"]) for batch in batches), 0.4)

    counts = [2**power for power in range(1, CORES.bit_length())]
    rounds = [[measure(threads) for threads in (1, *counts)] for _ in range(5)]
    gains = [statistics.median(rates[at] / rates[0] for rates in rounds) for at in range(1, len(counts) + 1)]
    shown = ", ".join(f"{threads} threads give {gain:.2f}" for threads, gain in zip(counts, gains, strict=True))
    print(f"{name}: {shown} times the rate of one, target 1.5 for two")
    return gains[0] >= 1.5


def cpu_seconds() -> dict[tuple[str, int], float]:
    """By each thread's name and number."""
    seconds = {}
    for task in Path("/proc/self/task").iterdir():
        name = "consumer" if int(task.name) == os.getpid() else (task / "comm").read_text().strip()
        if name == "consumer" or name.startswith("tfrio-"):
            seconds[name, int(task.name)] = int((task / "schedstat").read_text().split()[0]) / 1e9
    return seconds


def endless(name: str) -> tfrio.Iterator:
    return iter(dataset(name, shards(name), WORKLOADS[name][0]).repeat())


def shuffled_clicks() -> dict[str, tfrio.Dataset]:
    """Each is one long epoch, since some threads end with an epoch."""
    files, spec = shards("clicks") * 40, VARIANTS["one-file"].spec(tfrio)
    woven = tfrio.Dataset.list_files(files, seed=0).interleave(tfrio.TFRecordDataset).shuffle(10_000, seed=0)
    orders = {"global_shuffle": tfrio.TFRecordDataset(files).global_shuffle(0), "interleave and shuffle": woven}
    return {f"clicks, {name}": records.parse(spec).batch(1024) for name, records in orders.items()}


def serial_share(name: str, batches: tfrio.Iterator) -> float:
    with batches:
        next(batches)
        before, deadline = cpu_seconds(), time.perf_counter() + 2
        while time.perf_counter() < deadline:
            next(batches)
        used = {thread: seconds - before.get(thread, 0) for thread, seconds in cpu_seconds().items()}
    ordering, consumer = (
        max((own for (thread, _), own in used.items() if thread == kind), default=0) / sum(used.values())
        for kind in ("tfrio-order", "consumer")
    )
    print(f"{name}: ordering {ordering:.1%} and the consumer {consumer:.1%} of CPU time")
    return max(ordering, consumer)


def slow_consumer(name: str) -> bool:
    """A step of 100 ms, spent asleep or in Python with the GIL held."""
    waits = []
    with endless(name) as batches:
        for step in range(12):
            start = time.perf_counter()
            next(batches)
            waits.append(time.perf_counter() - start)
            time.sleep(0.1 * (step % 2))
            while time.perf_counter() - start < 0.1:
                pass
        time.sleep(1)
        before = cpu_seconds()
        time.sleep(1)
        idle = sum(seconds - before[thread] for thread, seconds in cpu_seconds().items() if thread[0] != "consumer")
    wait = statistics.median(waits[2:])
    print(f"{name}: a slow consumer waits {wait * 1e6:.0f} µs a batch; idle threads use {idle:.2%} of a core")
    return wait < 1e-3 and idle < 1e-3


if __name__ == "__main__":
    held = [thread_gain("clicks", shards("clicks")), thread_gain("clicks in one file", VARIANTS["one-file"].files())]
    for name in ("clicks", "tokens", "photos"):
        serial_share(name, endless(name))
        held.append(slow_consumer(name))
    held += [serial_share(name, iter(batches)) <= SERIAL_LIMIT for name, batches in shuffled_clicks().items()]
    sys.exit(not all(held))
