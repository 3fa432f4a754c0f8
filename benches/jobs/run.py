"""Run whole input pipelines in tfrio and in TensorFlow, and hold the ratio against its target.

    python run.py [JOB ...] [--compat] [--cores] [--memory] [--floor] [--chart] [--share FRACTION]

Needs tensorflow-cpu, pillow and scikit-image. Each contender has its own process, and they take turns at timed
epochs, so that both meet the same noise. The ratio is the median over the turns. Both shuffle, verify checksums and
hand numpy arrays to a Python loop, and the sums of their features must agree.

--compat  runs TensorFlow's code on `tfrio.compat` instead of tfrio's own API.
--share   holds that fraction of each target, as an interim step.
--cores   holds the serial share to its limit instead: the CPU time of the busiest thread that is not a worker (one
          whose name starts with `tfrio-work`), over that of all threads. Its inverse is how many cores a job can use.
--memory  holds the peak memory of two epochs, over TensorFlow's, to its limit instead.
--floor   also times the job's least work, in `floors.py`, which shows the ratio that no tuning of the rest could pass.
--chart   draws the ratios in `docs/jobs.svg`.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import data
import numpy as np

ROOT = Path(os.environ.get("YARDSTICK_DATA", Path(tempfile.gettempdir()) / "tfrio-jobs"))
TURNS = 5
SERIAL_LIMIT = 0.03
MEMORY_LIMIT = 1 / 3
COMPAT_TARGET = 2.0
TARGETS = {"ads": 8.0, "documents": 10.0, "episodes": 3.0, "imagenet": 3.0, "boxes": 2.5, "patches": 4.0}
OURS = {"tfrio": "with_tfrio", "floor": "floors"}
# Sums that follow from random draws, the order or a decoder's rounding agree only this closely.
LOOSE = {
    "documents": {"ids_segment_ids": 0.03, "ids_positions": 0.03},
    "episodes": {"image": 0.015},
    "imagenet": {"image": 0.06},
    "boxes": {"image": 0.03, "boxes": 0.05, "classes": 0.05},
}


def build(who: str, job: str, passes: int = 1) -> Any:
    files = data.files(ROOT, job) * passes
    if who in OURS:
        return getattr(importlib.import_module(OURS[who]), job)(files)
    import with_tensorflow

    if who == "compat":
        import tfrio.compat as tf
    else:
        import tensorflow as tf
    return getattr(with_tensorflow, job)(tf, files).prefetch(tf.data.AUTOTUNE)


def sums(dataset: Any) -> dict[str, float]:
    totals: Counter[str] = Counter()
    for batch in dataset.as_numpy_iterator():
        for key, value in batch.items():
            totals[f"{key} {value.dtype} {value.shape[1:]}"] += float(np.abs(value).sum(dtype=np.float64))
    return dict(totals)


def seconds(dataset: Any) -> float:
    start = time.perf_counter()
    for _ in dataset.as_numpy_iterator():
        pass
    return time.perf_counter() - start


def peak_bytes(dataset: Any) -> int:
    seconds(dataset.repeat(2))
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return 1024 * int(line.split()[1])


def serial_share(dataset: Any) -> float:
    """Within one long epoch, since some threads end with an epoch and take their times with them."""

    def by_thread() -> dict[tuple[str, str], int]:
        tasks = Path("/proc/self/task").iterdir()
        return {(t.name, (t / "comm").read_text()): int((t / "schedstat").read_text().split()[0]) for t in tasks}

    batches = dataset.as_numpy_iterator()
    next(batches)
    before, deadline = by_thread(), time.perf_counter() + 4
    while time.perf_counter() < deadline:
        next(batches)
    used = {thread: spent - before.get(thread, 0) for thread, spent in by_thread().items()}
    return max(spent for (_, name), spent in used.items() if not name.startswith("tfrio-work")) / sum(used.values())


class Contender:
    """A process that builds one job and then measures whatever it is asked to."""

    def __init__(self, who: str, job: str, *flags: str) -> None:
        self.who, self.errors = who, tempfile.TemporaryFile("w+")  # noqa: SIM115
        command, pipe = [sys.executable, __file__, "--serve", who, job, *flags], subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self.errors, text=True)

    def ask(self, measure: str) -> Any:
        assert self.process.stdin and self.process.stdout
        print(measure, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            self.errors.seek(0)
            raise RuntimeError(f"{self.who} failed: {self.errors.read().strip().splitlines()[-1][:200]}")
        return json.loads(answer)

    def __enter__(self) -> Contender:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()


def differences(job: str, ours: dict[str, float], theirs: dict[str, float]) -> list[str]:
    def agree(key: str) -> bool:
        closeness = LOOSE.get(job, {}).get(key.split()[0], 1e-6)
        return key in ours and key in theirs and bool(np.isclose(ours[key], theirs[key], rtol=closeness))

    return sorted(key for key in ours | theirs if not agree(key))


def compare(who: str, job: str, share: float, with_floor: bool) -> tuple[bool, str, float]:
    with contextlib.ExitStack() as stack:
        names = [who, "tensorflow", *["floor"] * with_floor]
        ours, theirs, *_ = contenders = [stack.enter_context(Contender(name, job)) for name in names]
        if differing := differences(job, ours.ask("sums"), theirs.ask("sums")):
            raise RuntimeError(f"THE VALUES DIFFER: {differing}")
        turns = [[contender.ask("seconds") for contender in contenders] for _ in range(TURNS)]
    rates = [data.DATA[job].count / statistics.median(times) for times in zip(*turns, strict=True)]
    ratio, *_, most = (statistics.median(turn[1] / turn[own] for turn in turns) for own in range(len(names)))
    target = round(share * (COMPAT_TARGET if who == "compat" else TARGETS[job]), 2)
    line = f"{who} {rates[0]:,.0f}, tensorflow {rates[1]:,.0f} records/s; ratio {ratio:.2f}, target {target}"
    return ratio >= target, line + f"; its least work alone {most:.2f}" * with_floor, ratio


def draw(ratios: dict[str, float]) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tfrio", "font.size": 10})
    figure, panel = plt.subplots(figsize=(7, 2.8), layout="constrained")
    places = np.arange(len(ratios))
    bars = panel.barh(places - 0.2, list(ratios.values()), 0.4, color="#d9480f", label="tfrio")
    panel.barh(places + 0.2, 1, 0.4, color="#868e96", label="tuned tf.data")
    panel.bar_label(bars, [f"{ratio:.1f} times" for ratio in ratios.values()], padding=3)
    panel.set(yticks=places, yticklabels=list(ratios), xticks=[], xlim=(0, max(ratios.values()) * 1.15))
    panel.set_title("Records a second, from files to batches")
    panel.spines[["top", "right", "bottom"]].set_visible(False)
    panel.invert_yaxis()
    panel.legend(frameon=False, loc="center right")
    figure.savefig(Path(__file__).parents[2] / "docs/jobs.svg", metadata={"Date": None, "Creator": None})


def cores(who: str, job: str) -> tuple[bool, str]:
    with Contender(who, job, "--cores") as ours:
        share = ours.ask("serial_share")
    return share <= SERIAL_LIMIT, f"can use {1 / share:.0f} cores; ratio {share:.3f}, target {SERIAL_LIMIT}"


def memory(who: str, job: str) -> tuple[bool, str]:
    with Contender(who, job) as ours, Contender("tensorflow", job) as theirs:
        own, other = ours.ask("peak_bytes") / 2**20, theirs.ask("peak_bytes") / 2**20
    return (
        own / other < MEMORY_LIMIT,
        f"{who} {own:,.0f}, tensorflow {other:,.0f} MiB; ratio {own / other:.2f}, limit 1/3",
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=list(TARGETS))
    for flag in ("compat", "cores", "memory", "floor", "chart"):
        parser.add_argument(f"--{flag}", action="store_true")
    parser.add_argument("--share", type=float, default=1.0)
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        dataset = build(*options.serve, passes=200 if options.cores else 1)
        measures = {measure.__name__: measure for measure in (sums, seconds, serial_share, peak_bytes)}
        for line in sys.stdin:
            print(json.dumps(measures[line.strip()](dataset)), flush=True)
        return 0
    failed, ratios, who = 0, {}, "compat" if options.compat else "tfrio"
    for job in options.jobs:
        if not (ROOT / job / "complete").exists():
            data.make(ROOT, job)
        try:
            if options.cores or options.memory:
                held, line = (cores if options.cores else memory)(who, job)
            else:
                held, line, ratios[job] = compare(who, job, options.share, options.floor)
        except RuntimeError as error:
            held, line = False, str(error)
        print(f"{job}: {line}", flush=True)
        failed += not held
    if options.chart:
        draw(ratios)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
