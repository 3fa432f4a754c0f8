"""What a compiled filter that keeps every record costs `clicks`.

python benches/filtering.py
"""

from __future__ import annotations

import statistics
import sys
import time

from harness import CLICKS, WORKLOADS, shards

import tfrio

TURNS = 15
TARGET = 0.75


def rate(dataset: tfrio.Dataset) -> float:
    start = time.perf_counter()
    return sum(len(batch["label"]) for batch in dataset) / (time.perf_counter() - start)


def main() -> int:
    features = {key: tfrio.FixedLenFeature([], dtype) for key, dtype in CLICKS.items()}
    parsed, size = tfrio.TFRecordDataset(shards("clicks")).parse(features), WORKLOADS["clicks"][0]
    plain, filtered = parsed.batch(size), parsed.filter(tfrio.jit(lambda row: row["label"] >= 0)).batch(size)
    ratio = statistics.median(rate(filtered) / rate(plain) for _ in range(TURNS))
    print(f"clicks with a filter, over clicks: {ratio:.2f}, target {TARGET}")
    return int(ratio < TARGET)


if __name__ == "__main__":
    sys.exit(main())
