"""What one rank of a thousand pays for its first batch, from a million records to a billion, with saved indexes.

Each dataset is one shard and its index under many names, so that a billion records fit on a small disk.
"""

from __future__ import annotations

import json
import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from harness import DATA, in_child, shards

import tfrio

ID = {"id": tfrio.FixedLenFeature([], tfrio.int64)}
#: For each way to grow: the number of shards and the records in each, at 10^6, 10^8 and 10^9 records.
LAYOUTS = {
    "larger shards": [(100, 10**4), (100, 10**6), (100, 10**7)],
    "more shards": [(1, 10**6), (100, 10**6), (1000, 10**6)],
    "more, small shards": [(10, 10**5), (1000, 10**5), (10_000, 10**5)],
}
MOST_TIMES, MOST_MIB = 3, 150


def made(count: int, records: int) -> str:
    original, folder = DATA / f"billion/{records}", DATA / f"billion/{count}x{records}"
    if not original.exists():
        original.parent.mkdir(parents=True, exist_ok=True)
        with tfrio.TFRecordWriter(original, index=True) as writer:
            writer.write_batch({"id": np.arange(records)})
    if not folder.exists():
        (folder / ".tfrio").mkdir(parents=True)
        for name in (tfrio.shard_name("t", number, count) for number in range(count)):
            os.link(original, folder / name)
            os.link(original.parent / ".tfrio" / original.name, folder / ".tfrio" / name)
    return f"{folder}/t@{count}"


def bytes_read() -> int:
    return int(Path("/proc/self/io").read_text().split()[1])


def first_batch(name: str, block: int) -> dict[str, float]:
    start, before = time.perf_counter(), bytes_read()
    share = tfrio.TFRecordDataset(name).global_shuffle(0, block).distribute(7, 1000, block_size=block)
    with iter(share.parse(ID).batch(256)) as batches:
        next(batches)
        seconds = time.perf_counter() - start
    # `ru_maxrss` would start at the peak of the parent, which has made the data.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return {
        "ms": 1000 * seconds,
        "process ms": 1000 * time.process_time(),
        "MiB": peak,
        "MB read": (bytes_read() - before) / 1e6,
    }


def grows(layout: str, block: int) -> bool:
    figures = []
    for count, records in LAYOUTS[layout]:
        runs = [in_child(__file__, made(count, records), str(block)) for _ in range(7)]
        figures.append({key: statistics.median(run[key] for run in runs) for key in runs[0]})
        shown = ", ".join(f"{value:.1f} {key}" for key, value in figures[-1].items())
        print(f"block_size={block}, {count:,} shards of {records:,}: {shown}", flush=True)
    times = figures[1]["ms"] / figures[0]["ms"]
    print(f"  {layout}: 10^8 records take {times:.1f} times as long as 10^6, limit {MOST_TIMES}")
    return times <= MOST_TIMES and figures[1]["MiB"] < MOST_MIB


def share_of_gzip() -> bool:
    path = shards("gzip")[0]
    tfrio.build_index(path, folder := DATA / "billion/indexes")
    next(iter(tfrio.TFRecordDataset(shards("clicks"))))  # or the modules that it imports would count
    before = bytes_read()
    iter(tfrio.TFRecordDataset(path, index_dir=folder).distribute(4, 10)).drain()
    share = (bytes_read() - before) / os.path.getsize(path)
    print(f"one rank of ten reads {share:.1%} of a gzip file of {os.path.getsize(path) / 1e6:.0f} MB, limit 20%")
    return share < 0.2


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(first_batch(sys.argv[1], int(sys.argv[2]))))
    else:
        sys.exit(not all([share_of_gzip(), *(grows(layout, block) for block in (1, 1000) for layout in LAYOUTS)]))
