"""What memory allows `speech`: its bytes read, and written into padded batches, with no check and no parse."""

from __future__ import annotations

import itertools
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from harness import shards

import tfrio

READ = 256 << 10
#: Two batches for each thread: one is written while the consumer has the other. More would fall out of cache.
WAITING = 6 << 20
FEATURES = {"mel": tfrio.InFeatureList(tfrio.FixedLenSequenceFeature([80], tfrio.float32))}


def move(paths: list[str], batches: np.ndarray) -> None:
    """Each row of `batches` has room for one read and its share of the padding."""
    chunk, rows = np.empty(READ, np.uint8), itertools.cycle(batches)
    for path in paths:
        with open(path, "rb", buffering=0) as file:
            while file.readinto(chunk.data):
                row = next(rows)
                row[:READ], row[READ:] = chunk, 0


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    paths, threads = shards("speech"), len(os.sched_getaffinity(0))
    dataset = tfrio.TFRecordDataset(paths).parse(FEATURES).padded_batch(32)
    row = READ * sum(batch["mel"].nbytes for batch in dataset) // sum(map(os.path.getsize, paths))
    shares = [paths[first::threads] for first in range(threads)]
    batches = np.ones((threads, WAITING // row, row), np.uint8)
    with ThreadPoolExecutor(threads) as pool:
        works = (lambda: sum(1 for _ in dataset), lambda: list(pool.map(move, shares, batches)))
        turns = [list(map(seconds, works)) for _ in range(51)]
    ours, bare = (dataset.unbatch().count() / statistics.median(times) for times in zip(*turns, strict=True))
    print(f"speech: tfrio {ours:,.0f}, memory alone {bare:,.0f} records/s; ratio {ours / bare:.2f}")


if __name__ == "__main__":
    main()
