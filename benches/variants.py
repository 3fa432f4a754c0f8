"""The yardstick's workloads, varied one thing at a time, beside TensorFlow's faster tuned pipeline.

python benches/variants.py [VARIANT ...]
"""

from __future__ import annotations

import json
import os
import random
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from harness import CLICKS, CORES, DATA, datasets, in_child, rate, shards

import tfrio

ROWS = 100_000


def written(name: str, records: Callable[[], Iterable[bytes]], num_shards: int = 8) -> Callable[[], list[str]]:
    def files() -> list[str]:
        prefix = DATA / "variants" / name
        names = [tfrio.shard_name(prefix, number, num_shards) for number in range(num_shards)]
        if not os.path.exists(names[-1]):
            prefix.parent.mkdir(parents=True, exist_ok=True)
            everything = list(records())
            for number, path in enumerate(names):
                with tfrio.TFRecordWriter(path, sync=False) as writer:
                    writer.write_records(everything[number::num_shards])
            os.sync()
        return names

    return files


def rows_of(columns: dict[str, Any], count: int = ROWS) -> Iterable[dict[str, Any]]:
    lists = [column.tolist() for column in columns.values()]
    return (dict(zip(columns, values, strict=True)) for values in list(zip(*lists, strict=True))[:count])


def clicks() -> Iterable[bytes]:
    return tfrio.TFRecordDataset(shards("clicks"))


def reordered() -> Iterable[bytes]:
    dice = random.Random(0)
    for row in rows_of(datasets.click_columns(ROWS)):
        entries = b"".join(tfrio.serialize_example({key: row[key]})[2:] for key in dice.sample(list(row), len(row)))
        yield bytes([0x0A, len(entries) & 0x7F | 0x80, len(entries) >> 7]) + entries


def with_gaps() -> Iterable[bytes]:
    dice = random.Random(0)
    for row in rows_of(datasets.click_columns(ROWS)):
        yield tfrio.serialize_example({key: value for key, value in row.items() if dice.random() < 0.8})


def hashed() -> Iterable[bytes]:
    rng = np.random.default_rng(0)
    ids = {key: rng.integers(-(2**63), 2**63, ROWS) for key in datasets.CATEGORICAL}
    return map(tfrio.serialize_example, rows_of(datasets.click_columns(ROWS) | ids))


def hashed_lists() -> Iterable[bytes]:
    ids = np.random.default_rng(0).integers(-(2**63), 2**63, (ROWS, 100))
    return (tfrio.serialize_example({"label": 1, "ids": row}) for row in ids)


def strings() -> Iterable[bytes]:
    for row in rows_of(datasets.click_columns(ROWS)):
        yield tfrio.serialize_example(row | {key: b"%08x" % row[key] for key in datasets.CATEGORICAL})


def wide() -> Iterable[bytes]:
    rng = np.random.default_rng(0)
    keys = ["label", *(f"feature-{number}" for number in range(299))]
    return map(tfrio.serialize_example, rows_of({key: rng.integers(0, 10_000, ROWS // 4) for key in keys}))


@dataclass
class Variant:
    files: Callable[[], list[str]]
    dtypes: dict[str, str] = field(default_factory=lambda: CLICKS)
    batch: int = 1024
    #: The least ratio: 5 where parsing is what varies, else 1.
    target: float = 5
    default: int | None = None
    shapes: dict[str, list[int]] = field(default_factory=dict)
    shuffle: int = 0
    take: int = -1
    cold: bool = False

    def spec(self, io: Any) -> dict[str, Any]:
        return {k: io.FixedLenFeature(self.shapes.get(k, []), dtype, self.default) for k, dtype in self.dtypes.items()}


VARIANTS = {
    "key-order": Variant(written("key-order", reordered)),
    "missing": Variant(written("missing", with_gaps), default=0),
    "large-integers": Variant(written("large-integers", hashed)),
    "large-lists": Variant(
        written("large-lists", hashed_lists), {"label": "int64", "ids": "int64"}, shapes={"ids": [100]}
    ),
    "strings": Variant(written("strings", strings), CLICKS | dict.fromkeys(datasets.CATEGORICAL, "string")),
    "3-of-300": Variant(written("wide", wide), dict.fromkeys(["label", "feature-7", "feature-250"], "int64")),
    "batch-1": Variant(lambda: shards("clicks"), batch=1, take=3000),
    "batch-8192": Variant(lambda: shards("clicks"), batch=8192),
    "one-file": Variant(written("one-file", clicks, 1), target=1),
    "3000-files": Variant(written("3000-files", clicks, 3000), target=1),
    "shuffle": Variant(lambda: shards("clicks"), shuffle=100_000, target=1),
    "cold-cache": Variant(lambda: shards("clicks"), cold=True, target=1),
}


def with_tfrio(variant: Variant) -> list[Callable[[], Iterable[Any]]]:
    records = tfrio.TFRecordDataset(variant.files())
    records = records.shuffle(variant.shuffle, seed=0) if variant.shuffle else records
    batches = records.parse(variant.spec(tfrio)).batch(variant.batch).take(variant.take)
    return [lambda: batches]


def with_tensorflow(variant: Variant) -> list[Callable[[], Iterable[Any]]]:
    """As the yardstick's tuned pipelines: batch, then parse, reading either one file at a time or one a core."""
    import tensorflow as tf

    files, spec = variant.files(), variant.spec(tf.io)
    serial, names = tf.data.TFRecordDataset(files), tf.data.Dataset.from_tensor_slices(files)
    unordered = {"cycle_length": CORES, "num_parallel_calls": CORES, "deterministic": False}
    if variant.shuffle:
        sources = [serial, names.interleave(tf.data.TFRecordDataset, **unordered)]
        batched = [source.shuffle(variant.shuffle, seed=0).batch(variant.batch) for source in sources]
    else:
        by_file = names.interleave(lambda name: tf.data.TFRecordDataset(name).batch(variant.batch), **unordered)
        batched = [serial.batch(variant.batch), by_file if variant.take < 0 else serial.batch(variant.batch)]

    def parsed(batches: Any) -> Any:
        batches = batches.take(variant.take).map(lambda b: tf.io.parse_example(b, spec), tf.data.AUTOTUNE, False)
        return batches.prefetch(tf.data.AUTOTUNE).as_numpy_iterator

    return [parsed(batches) for batches in batched]


def measure(variant: Variant, pipelines: list[Callable[[], Iterable[Any]]]) -> tuple[float, int]:
    """The best rate, and a sum of the integers that shows the work to be the same."""

    def evict() -> None:
        for path in variant.files() if variant.cold else []:
            with open(path, "rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    keys = [key for key, dtype in variant.dtypes.items() if dtype == "int64"]
    total = sum(int(batch[key].sum()) for batch in pipelines[0]() for key in keys) % 2**64
    epochs = [lambda batches=batches: sum(len(batch["label"]) for batch in batches()) for batches in pipelines]
    # A shared disk stalls now and then, so its median needs several passes.
    return max(rate(epoch, 4 if variant.cold else 0.7, evict) for epoch in epochs), total


def main(names: list[str]) -> int:
    for name in names:
        VARIANTS[name].files()
    ours, theirs = (in_child(__file__, "--child", who, *names) for who in ("tfrio", "tensorflow"))
    missed = False
    for name, (our_rate, our_sum), (their_rate, their_sum) in zip(names, ours, theirs, strict=True):
        ratio, target = our_rate / their_rate, VARIANTS[name].target
        verdict = f"ratio {ratio:.1f}, target {target}" if our_sum == their_sum else "THE VALUES DIFFER"
        print(f"{name}: tfrio {our_rate:,.0f}, TensorFlow {their_rate:,.0f} records/s; {verdict}")
        missed |= ratio < target or our_sum != their_sum
    return int(missed)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--child", who, *chosen]:
            build = with_tfrio if who == "tfrio" else with_tensorflow
            print(json.dumps([measure(VARIANTS[name], build(VARIANTS[name])) for name in chosen]))
        case chosen:
            sys.exit(main(chosen or list(VARIANTS)))
