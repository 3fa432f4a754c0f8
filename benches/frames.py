"""What frames take in a shuffle buffer, and how fast `unbatch().batch()` moves small rows.

python benches/frames.py
"""

from __future__ import annotations

import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import tfrio

BUFFER = 100_000
TARGET = 1.2
STEPS = 50


def memory(name: str) -> int:
    return 1024 * int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def write(path: Path) -> float:
    """Episodes of small JPEG frames with an action each. Gives the mean bytes of a step."""
    random = np.random.default_rng(0)
    scenes = (
        tfrio.transform_image(random.integers(0, 256, (16, 16, 3), np.uint8), size=(128, 128)) for _ in range(STEPS)
    )
    frames = [tfrio.encode_jpeg(scene, quality=90) for scene in scenes]
    with tfrio.TFRecordWriter(path) as writer:
        for _ in range(200):
            writer.write_example({"image": frames, "action": random.random(7 * STEPS, np.float32)})
    return sum(map(len, frames)) / STEPS + 28


def main() -> int:
    actions = {"action": tfrio.FixedLenSequenceFeature([7], tfrio.float32, allow_missing=True)}
    with tempfile.TemporaryDirectory() as folder:
        step_bytes = write(path := Path(folder, "episodes"))
        records, before = tfrio.TFRecordDataset(path), memory("VmRSS")
        # Three buffers' worth pass through, so that frames which kept their episodes alive would show.
        frames = records.repeat(30).parse(actions | {"image": tfrio.Each(tfrio.ImageFeature(3))}).unbatch()
        for _ in frames.shuffle(BUFFER, seed=0).batch(32):
            pass
        ratio = (memory("VmHWM") - before) / (BUFFER * step_bytes)
        print(f"{BUFFER:,} frames of {step_bytes:,.0f} bytes take {ratio:.2f} times their bytes, target {TARGET}")

        episodes = tfrio.Dataset.from_tensors(next(iter(records.parse(actions)))).repeat(20_000)
        with tfrio.TFRecordWriter(path := Path(folder, "actions")) as writer:
            for episode in episodes:
                writer.write_example(episode)
        parsed = tfrio.TFRecordDataset(path).parse(actions)
        for name, source in (("the core's", parsed), ("Python's", parsed.map(dict))):
            start = time.perf_counter()
            rows = sum(len(batch["action"]) for batch in source.unbatch().batch(1024))
            print(f"unbatch().batch() of {name} values: {rows / (time.perf_counter() - start):,.0f} rows/s")
    return int(ratio > TARGET)


if __name__ == "__main__":
    sys.exit(main())
