"""What the benchmarks share: the yardstick's data, and how a rate is taken."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parent / "yardstick"))

import datasets
from run import CORES, DATA, WORKLOADS
from run import child as yardstick_child

__all__ = ["CLICKS", "CLICK_KINDS", "CORES", "DATA", "WORKLOADS", "datasets", "in_child", "rate", "shards"]

#: The type of each feature of that workload.
CLICKS = {"label": "int64"} | dict.fromkeys(datasets.DENSE, "float32") | dict.fromkeys(datasets.CATEGORICAL, "int64")
#: The same, as the `tfrecord` package spells it.
CLICK_KINDS = {key: "float" if dtype == "float32" else "int" for key, dtype in CLICKS.items()}


def shards(name: str) -> list[str]:
    """A workload's files, which are made on first use."""
    if not (DATA / name / "complete").exists():
        yardstick_child("make", name)
    return datasets.shards(DATA, name)


def rate(epoch: Callable[[], int], seconds: float = 1.0, before: Callable[[], None] = lambda: None) -> float:
    """Records a second: the median of the passes after an untimed first. `epoch` gives how many records it read."""
    before()
    epoch()
    rates: list[float] = []
    deadline = time.perf_counter() + seconds
    while not rates or time.perf_counter() < deadline:
        before()
        start = time.perf_counter()
        rates.append(epoch() / (time.perf_counter() - start))
    return statistics.median(rates)


def in_child(script: str, *arguments: str, python: str = sys.executable) -> Any:
    """Runs a contender in a process of its own, and gives the JSON on the last line of its output."""
    environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"}
    done = subprocess.run([python, script, *arguments], capture_output=True, text=True, env=environment, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])
