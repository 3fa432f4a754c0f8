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

SERIAL_LIMIT = 0.05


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


def cpu_seconds() -> dict[str, float]:
    """By thread: the consumer, the one that orders records, and the workers."""
    seconds = dict.fromkeys(("consumer", "tfrio-order", "tfrio-work"), 0.0)
    for task in Path("/proc/self/task").iterdir():
        name = "consumer" if int(task.name) == os.getpid() else (task / "comm").read_text().strip()
        if name in seconds:
            seconds[name] += int((task / "schedstat").read_text().split()[0]) / 1e9
    return seconds


def endless(name: str) -> tfrio.Iterator:
    return iter(dataset(name, shards(name), WORKLOADS[name][0]).repeat())


def serial_share(name: str) -> bool:
    with endless(name) as batches:
        next(batches)
        before, deadline = cpu_seconds(), time.perf_counter() + 2
        while time.perf_counter() < deadline:
            next(batches)
        used = {thread: seconds - before[thread] for thread, seconds in cpu_seconds().items()}
    ordering, consumer = (used[thread] / sum(used.values()) for thread in ("tfrio-order", "consumer"))
    print(
        f"{name}: ordering {ordering:.1%} and the consumer {consumer:.1%} of CPU time, limit {SERIAL_LIMIT:.0%} in all"
    )
    return ordering + consumer < SERIAL_LIMIT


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
        idle = sum(seconds - before[thread] for thread, seconds in cpu_seconds().items() if thread != "consumer")
    wait = statistics.median(waits[2:])
    print(f"{name}: a slow consumer waits {wait * 1e6:.0f} µs a batch; idle threads use {idle:.2%} of a core")
    return wait < 1e-3 and idle < 1e-3


if __name__ == "__main__":
    held = [thread_gain("clicks", shards("clicks")), thread_gain("clicks in one file", VARIANTS["one-file"].files())]
    held += [check(name) for check in (serial_share, slow_consumer) for name in ("clicks", "tokens", "photos")]
    sys.exit(not all(held))
