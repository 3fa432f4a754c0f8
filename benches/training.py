"""What training at scale costs: shuffling, indexing, PyTorch, Ray, S3 and memory, each against its target.

    python benches/training.py [shuffle] [index] [torch] [ray] [s3] [memory]

Each runs in a process of its own, on a warm page cache. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from harness import CLICK_KINDS, CLICKS, CORES, WORKLOADS, in_child, rate, shards
from with_tfrio import LABEL, dataset

import tfrio

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "frameworks"))

from local_services import local_ray, local_s3, s3_options

CLICK_SPEC = {key: tfrio.FixedLenFeature([], dtype) for key, dtype in CLICKS.items()}

# What was compared, with both figures; their ratio; and its target.
Result = tuple[str, float, float]


def rows(batches: Iterable[Any]) -> int:
    return sum(len(batch["label"]) for batch in batches)


def compared(what: str, ours: float, peer: str, theirs: float, target: float, unit: str = "records/s") -> Result:
    return f"{what} {ours:,.0f}, {peer} {theirs:,.0f} {unit}", ours / theirs, target


def in_turns(epochs: list[Callable[[], int]], rounds: int) -> list[float]:
    """Rates that are close are taken in turns, so that a drift of the machine falls on all alike."""
    found = [[rate(epoch, 0.2) for epoch in epochs] for _ in range(rounds)]
    return [statistics.median(rates) for rates in zip(*found, strict=True)]


def shuffle() -> list[Result]:
    files, batch = shards("tokens"), WORKLOADS["tokens"][0]
    pair = dict.fromkeys(("source", "target"), tfrio.VarLenFeature(tfrio.int64))
    shuffled = tfrio.TFRecordDataset(files).global_shuffle(0).parse(LABEL | pair).padded_batch(batch)
    ours = rate(lambda: rows(shuffled))

    import tensorflow as tf
    from with_tensorflow import epochs, tuned

    pipelines = [epochs(tuned(tf, "tokens", files, batch, readers)) for readers in (None, CORES)]
    theirs = max(rate(lambda epoch=epoch: rows(epoch())) for epoch in pipelines)
    return [compared("global_shuffle", ours, "TensorFlow in order", theirs, 3)]


def index() -> list[Result]:
    def compare(name: str) -> Result:
        file = shards(name)[0]
        built, read = in_turns(
            [lambda: len(tfrio.RecordSource(file)), lambda: iter(tfrio.TFRecordDataset(file)).drain()], 3
        )
        return compared(f"{name}: building the index", built, "a verified read that makes no objects", read, 1)

    return [compare(name) for name in ("tokens", "clicks", "raw")]


def torch() -> list[Result]:
    from tfrecord.tools.tfrecord2idx import create_index
    from tfrecord.torch.dataset import TFRecordDataset
    from torch.utils.data import DataLoader

    files, batch = shards("clicks"), WORKLOADS["clicks"][0]
    plain = dataset("clicks", files, batch)
    tensors = dataset("clicks", files, batch).to_torch()
    direct, arrays = in_turns([lambda: rows(tensors), lambda: rows(plain)], 5)

    # Workers persist on both sides, so that starting them does not count against the peer's shorter pass.
    workers = {"num_workers": 2, "persistent_workers": True}
    ours = DataLoader(tensors, batch_size=None, **workers)
    loaded = rate(lambda: rows(ours))
    with tempfile.TemporaryDirectory() as folder:
        subset = first_records(files[0], 16 * batch, folder)
        create_index(subset, f"{subset}.index")
        theirs = DataLoader(TFRecordDataset(subset, f"{subset}.index", CLICK_KINDS), batch_size=batch, **workers)
        peer = rate(lambda: rows(theirs))
    return [
        compared("to_torch", direct, "plain iteration", arrays, 0.9),
        compared("two workers", loaded, "the tfrecord package", peer, 30),
    ]


def first_records(file: str, count: int, folder: str) -> str:
    """A copy that a slow peer gets through in seconds."""
    name = f"{folder}/{Path(file).name}"
    with tfrio.TFRecordWriter(name, sync=False) as writer:
        writer.write_records(itertools.islice(tfrio.TFRecordDataset(file), count))
    return name


def ray() -> list[Result]:
    def count(blocks: Any) -> int:
        return rows(blocks.iter_batches(batch_size=None, batch_format="pyarrow"))

    files = shards("clicks")
    with local_ray(CORES), tempfile.TemporaryDirectory() as folder:
        from ray.data import read_tfrecords

        ours = rate(lambda: count(tfrio.ray.read_tfrecords(files)), 2)
        subset = [first_records(file, 3000, folder) for file in files[:CORES]]
        theirs = rate(lambda: count(read_tfrecords(subset, override_num_blocks=len(subset))))
    return [compared("tfrio.ray", ours, "ray.data.read_tfrecords", theirs, 10)]


def s3() -> list[Result]:
    import s3fs

    files = shards("clicks")[:4]
    urls, megabytes = [f"s3://bucket/{Path(file).name}" for file in files], sum(map(os.path.getsize, files)) >> 20
    with local_s3() as port:
        client = s3fs.S3FileSystem(**s3_options(port))
        client.call_s3("create_bucket", Bucket="bucket")
        client.put(files, urls)
        batches = tfrio.TFRecordDataset(urls, storage_options=s3_options(port)).parse(CLICK_SPEC).batch(1024)

        def moving(action: Callable[[], Any]) -> Callable[[], int]:
            return lambda: action() and megabytes

        downloads = [lambda: client.cat(urls), lambda: [len(client.cat_file(url)) for url in urls]]
        ours, *theirs = in_turns([moving(action) for action in (lambda: rows(batches), *downloads)], 3)
    return [compared("reading and parsing", ours, "s3fs only downloading", max(theirs), 0.8, "MiB/s")]


def memory() -> list[Result]:
    count, limit, folder = 10_000_000, 400, tempfile.mkdtemp()
    try:
        with tfrio.TFRecordWriter(f"{folder}/small", sync=False) as writer:
            for start in range(0, count, 100_000):
                writer.write_batch({"label": np.arange(start, start + 100_000)})
        began = time.perf_counter()
        batches = iter(tfrio.TFRecordDataset(folder).global_shuffle(0).parse(LABEL).batch(1024))
        total = int(next(batches)["label"].sum())
        started = time.perf_counter() - began
        assert total + sum(int(batch["label"].sum()) for batch in batches) == count * (count - 1) // 2
    finally:
        shutil.rmtree(folder)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    text = f"{count:,} records shuffled, the first batch after {started:.2f} s: {limit} MiB allowed, {peak:.0f} used"
    return [(text, limit / peak, 1)]


MEASUREMENTS = {measure.__name__: measure for measure in (shuffle, index, torch, ray, s3, memory)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(MEASUREMENTS[options.child]()))
        return 0
    if unknown := set(options.names) - MEASUREMENTS.keys():
        parser.error(f"no measurement is named {', '.join(sorted(unknown))}")
    missed = False
    for name in options.names or MEASUREMENTS:
        for text, ratio, target in in_child(__file__, "--child", name):
            print(f"{name}: {text}; ratio {ratio:.2f}, target {target}{', MISSED' * (ratio < target)}", flush=True)
            missed |= ratio < target
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
