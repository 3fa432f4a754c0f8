"""Reading from a store that adds 30 ms to each request and gives each connection 100 MB/s, beside a plain download.

The store is the tests' own, on loopback, in another process. The download takes the same bytes from it through the same
client, in ranges of 8 MiB on 16 or 32 connections, whichever is faster.
"""

from __future__ import annotations

import contextlib
import io
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/frameworks"))

import fsspec
from object_store import Store, address, serving

import tfrio

TARGET, TURNS, RANGE = 0.8, 3, 8 << 20
#: The number of shards, and the MiB in each. Every set has 2 GiB but the first, whose shards are so small.
SETS = {"small": (512, 2), "medium": (64, 32), "large": (4, 512)}
MANY, MOST_REQUESTS = 10_000, 30


def content(records: int, size: int) -> bytes:
    with tfrio.TFRecordWriter(file := io.BytesIO()) as writer:
        writer.write_records([bytes(size - 16)] * records)
    return file.getvalue()


def serve(pipe: Connection) -> None:
    store = Store()
    shards = {name: (count, content(size << 10, 1024)) for name, (count, size) in SETS.items()}
    for name, (count, data) in (shards | {"many": (MANY, content(100, 1024))}).items():
        for number in range(count):
            store.put(tfrio.shard_name(f"{name}/t", number, count), data)
    store.latency, store.bytes_per_second = 0.03, 100e6
    with serving(store) as server:
        pipe.send(server.server_port)
        while pipe.recv():
            pipe.send(store.log)
            store.log.clear()


@contextlib.contextmanager
def server() -> Iterator[tuple[int, Callable[[], list[str]]]]:
    """The port, and a function that gives the requests since its last call."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs,), daemon=True)
    process.start()
    yield ours.recv(), lambda: ours.send(True) or ours.recv()
    ours.send(False)
    process.join()


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def in_order(scheme: str, port: int, name: str) -> bool:
    (url, options), (count, size) = address(scheme, port), SETS[name]
    names = [tfrio.shard_name(f"{url}/{name}/t", number, count) for number in range(count)]
    pool = {"config_kwargs": {"max_pool_connections": 32}} if scheme == "s3" else {}
    client = fsspec.filesystem(scheme, **options, **pool)
    ranges = [(name, start) for name in names for start in range(0, size << 20, RANGE)]

    def download(connections: int) -> None:
        with ThreadPoolExecutor(connections) as threads:
            sizes = threads.map(lambda at: len(client.cat_file(at[0], start=at[1], end=at[1] + RANGE)), ranges)
            assert sum(sizes) == count * size << 20

    dataset = tfrio.TFRecordDataset(names, storage_options=options)
    ways = (lambda: iter(dataset).drain(), lambda: download(16), lambda: download(32))
    ours, *plain = map(statistics.median, zip(*([seconds(way) for way in ways] for _ in range(TURNS)), strict=True))
    rates = f"{(count * size << 20) / ours / 1e6:.0f} MB/s, a download {(count * size << 20) / min(plain) / 1e6:.0f}"
    ratios = f"ratio {min(plain) / ours:.2f}, target {TARGET}; {plain[0] / ours:.2f} of 16 connections"
    print(f"{scheme}, {count} shards of {size} MiB: {rates}; {ratios}", flush=True)
    return min(plain) / ours >= TARGET


def first_batch(scheme: str, port: int, requests: Callable[[], list[str]]) -> bool:
    url, options = address(scheme, port)
    requests()
    start = time.perf_counter()
    with iter(tfrio.TFRecordDataset(f"{url}/many/t@{MANY}", storage_options=options).batch(32)) as batches:
        next(batches)
        elapsed, log = time.perf_counter() - start, requests()
    pages = log.count("list")
    print(
        f"{scheme}, the first batch of {MANY:,} shards: {elapsed:.2f} s, {len(log)} requests, {pages} of them listings"
    )
    return len(log) <= MOST_REQUESTS


if __name__ == "__main__":
    with server() as (port, requests):
        held = [first_batch(scheme, port, requests) for scheme in ("s3", "gs")]
        held += [in_order(scheme, port, name) for scheme in sys.argv[1:] or ("s3", "gs", "http") for name in SETS]
    sys.exit(not all(held))
