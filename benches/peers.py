"""tfrio beside other readers, on the yardstick's workloads that parse only. It also draws docs/performance.svg.

DALI and tfx-bsl pin their own dependencies, so each gets an environment under build/, and is left out if that fails.
"""

from __future__ import annotations

import itertools
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness import CLICK_KINDS, CORES, DATA, WORKLOADS, in_child, rate, shards

ROOT = Path(__file__).resolve().parent.parent
KINDS = {
    "clicks": CLICK_KINDS,
    "tokens": dict.fromkeys(["label", "source", "target"], "int"),
    "pixels": {"label": "int", "pic": "int"},
}
#: The slow readers stop after this many records.
SAMPLE = 20_000
Epoch = Callable[[], int]


def with_tfrio(name: str, files: list[str], batch: int) -> Epoch:
    import with_tfrio

    batches = with_tfrio.dataset(name, files, batch)
    return lambda: sum(len(batch["label"]) for batch in batches)


def with_tensorflow(style: str) -> Callable[[str, list[str], int], Epoch]:
    def build(name: str, files: list[str], batch: int) -> Epoch:
        import tensorflow as tf
        import with_tensorflow

        pipelines = [getattr(with_tensorflow, style)(tf, name, files, batch, readers) for readers in (None, CORES)]
        pipelines = [data.take(SAMPLE // batch if style == "usual" else -1) for data in pipelines]
        epochs = [
            lambda data=data: sum(len(batch["label"]) for batch in data.as_numpy_iterator()) for data in pipelines
        ]
        return max(epochs, key=lambda epoch: rate(epoch, 0))

    return build


def with_tfrecord(name: str, files: list[str], batch: int) -> Epoch:
    """One record at a time, with no batching and no checksums."""
    from tfrecord.reader import tfrecord_loader

    return lambda: sum(1 for _ in itertools.islice(tfrecord_loader(files[0], None, KINDS[name]), SAMPLE // 4))


def with_dali(name: str, files: list[str], batch: int) -> Epoch:
    """On the CPU. It does not check checksums, and its index files are made beforehand."""
    from nvidia.dali import fn, pipeline_def, tfrecord

    def feature(key: str, kind: str) -> Any:
        dtype, default = (tfrecord.int64, 0) if kind == "int" else (tfrecord.float32, 0.0)
        if key in ("source", "target"):
            return tfrecord.VarLenFeature(dtype, default)
        return tfrecord.FixedLenFeature([784 if key == "pic" else 1], dtype, default)

    @pipeline_def(batch_size=batch, num_threads=CORES, device_id=None)
    def pipeline() -> Any:
        indexes = [str(DATA / "indexes" / name / f"{Path(file).name}.idx") for file in files]
        features = {key: feature(key, kind) for key, kind in KINDS[name].items()}
        parsed = fn.readers.tfrecord(path=files, index_path=indexes, features=features)
        return tuple(fn.pad(parsed[key]) if key in ("source", "target") else parsed[key] for key in features)

    running = pipeline()
    running.build()
    batches = iter(lambda: [output.as_array() for output in running.run()], None)
    return lambda: sum(len(arrays[0]) for arrays in itertools.islice(batches, SAMPLE // batch))


def with_tfx_bsl(name: str, files: list[str], batch: int) -> Epoch:
    """Only its decoder, on one thread: the records are in memory already, and nothing is padded."""
    from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder

    def records() -> Iterator[bytes]:
        with open(files[0], "rb") as file:
            while header := file.read(12):
                yield file.read(int.from_bytes(header[:8], "little") + 4)[:-4]

    held, decoder = list(records()), ExamplesToRecordBatchDecoder()
    return lambda: sum(decoder.DecodeBatch(held[at : at + batch]).num_rows for at in range(0, len(held), batch))


#: Each reader, and the package that needs an environment of its own.
READERS: dict[str, tuple[Callable[[str, list[str], int], Epoch], str | None]] = {
    "tfrio": (with_tfrio, None),
    "TensorFlow, tuned": (with_tensorflow("tuned"), None),
    "TensorFlow, usual": (with_tensorflow("usual"), None),
    "tfrecord": (with_tfrecord, None),
    "DALI": (with_dali, "nvidia-dali-cuda120"),
    "tfx-bsl": (with_tfx_bsl, "tfx-bsl"),
}


def python_with(package: str | None) -> str | None:
    if package is None:
        return sys.executable
    folder = ROOT / "build" / "peers" / package
    if not (folder / "complete").exists():
        install = [
            ROOT / ".venv/bin/uv",
            "pip",
            "install",
            "--quiet",
            "--system-certs",
            "--python",
            folder / "bin/python",
        ]
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        if subprocess.run([*install, "numpy", package], check=False).returncode:
            return None
        (folder / "complete").touch()
    return str(folder / "bin/python")


def draw(rates: dict[str, list[float]]) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tfrio", "font.size": 9})
    figure, panels = plt.subplots(1, len(KINDS), figsize=(9, 2.3), sharey=True, layout="constrained")
    for column, (name, panel) in enumerate(zip(KINDS, panels, strict=True)):
        values = [row[column] / 1000 for row in rates.values()]
        bars = panel.barh(list(rates), values, color=["#d9480f"] + ["#868e96"] * (len(rates) - 1))
        panel.bar_label(bars, [f"{value:,.0f}" for value in values], padding=3)
        panel.set(title=f"{name}, thousand records/s", xticks=[], xlim=(0, max(values) * 1.2))
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(ROOT / "docs" / "performance.svg", metadata={"Date": None, "Creator": None})


def main() -> None:
    import tfrio

    for name in KINDS:
        tfrio.build_index(shards(name), DATA / "indexes" / name, format="dali")
    pythons = {reader: python_with(package) for reader, (_, package) in READERS.items()}
    rates = {}
    for reader, python in pythons.items():
        if python is None:
            print(f"{reader}: does not install here")
            continue
        rates[reader] = in_child(__file__, reader, python=python)
        print(f"{reader}: " + ", ".join(f"{n} {r:,.0f}" for n, r in zip(KINDS, rates[reader], strict=True)), flush=True)
    draw(rates)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps([rate(READERS[sys.argv[1]][0](name, shards(name), WORKLOADS[name][0])) for name in KINDS]))
    else:
        main()
