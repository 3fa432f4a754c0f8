"""Many processes write one dataset. Run it again after a crash, and it writes only the shards that are missing.

python examples/write_in_parallel.py FOLDER
"""

import argparse
import functools
import os
import signal
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import tfrio

SHARDS = 8
BATCHES = 4
ROWS = 250


def write_shard(prefix: Path, crash_at: int | None, shard: int) -> str:
    """Its content follows from its number alone, so it does not matter which run writes it."""
    random = np.random.default_rng(shard)
    name = tfrio.shard_name(prefix, shard, SHARDS)
    # No `flush()`, which would give the file its name before it is whole.
    with tfrio.TFRecordWriter(name) as writer:
        for batch in range(BATCHES):
            ids = np.arange(ROWS) + (shard * BATCHES + batch) * ROWS
            writer.write_batch({"id": ids, "vector": random.random((ROWS, 16), np.float32)})
            if shard == crash_at:
                os.kill(os.getpid(), signal.SIGKILL)
    return name


def write_missing(folder: Path, crash_at: int | None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for unfinished in folder.glob(".train-*.partial"):
        unfinished.unlink()
    prefix = folder / "train"
    missing = [shard for shard in range(SHARDS) if not os.path.exists(tfrio.shard_name(prefix, shard, SHARDS))]
    with ProcessPoolExecutor(2) as pool:
        for name in pool.map(functools.partial(write_shard, prefix, crash_at), missing):
            print("wrote", name, flush=True)
    # `name@8` refuses a set that is incomplete.
    print(len(tfrio.TFRecordDataset(f"{prefix}@{SHARDS}")), "records")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--crash-at", type=int, metavar="SHARD", help="die in that shard, to try out resuming")
    arguments = parser.parse_args()
    write_missing(arguments.folder, arguments.crash_at)
