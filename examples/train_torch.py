"""Data-parallel training that can be killed at any step, and then ends with the same weights as an unbroken run.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/train_torch.py FOLDER
"""

import argparse
import os
import signal
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

import tfrio
import tfrio.torch

VOCABULARY = 100
EPOCHS = 3
SAVE_EVERY = 10


def write(path: Path) -> None:
    """Sentences of any length. The label is whether most of their words come from the upper half."""
    random = np.random.default_rng(0)
    sentences = [random.integers(0, VOCABULARY, length) for length in random.integers(1, 12, 2000)]
    labels = [int(np.mean(words >= VOCABULARY // 2) > 0.5) for words in sentences]
    with tfrio.TFRecordWriter(path) as writer:
        writer.write_batch({"words": sentences, "label": labels})


def read(path: Path) -> tfrio.torch.TorchDataset:
    features = {"words": tfrio.RaggedFeature(tfrio.int64), "label": tfrio.FixedLenFeature([], tfrio.int64)}
    return tfrio.TFRecordDataset(path).global_shuffle(seed=0).distribute().parse(features).batch(32).to_torch()


def save(checkpoint: dict[str, Any], path: Path) -> None:
    torch.save(checkpoint, path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)


def train(folder: Path, crash_at: int | None) -> None:
    is_first = dist.get_rank() == 0
    if is_first and not (folder / "train.tfrecord").exists():
        folder.mkdir(parents=True, exist_ok=True)
        write(folder / "train.tfrecord")
    dist.barrier()

    torch.manual_seed(0)
    model = torch.nn.EmbeddingBag(VOCABULARY, 2, include_last_offset=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    dataset = read(folder / "train.tfrecord")
    saved, step = None, 0
    if (folder / "checkpoint.pt").exists():
        saved = torch.load(folder / "checkpoint.pt")
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        step = saved["step"]
    parallel = torch.nn.parallel.DistributedDataParallel(model)

    for epoch in range(saved["epoch"] if saved else 0, EPOCHS):
        dataset.set_epoch(epoch)
        batches = iter(dataset)
        if saved and epoch == saved["epoch"]:
            # After `global_shuffle`, one rank's state tells every rank where to go on.
            batches.load_state_dict(saved["data"])
        for batch in batches:
            logits = parallel(batch["words"].values, batch["words"].row_splits)
            loss = torch.nn.functional.cross_entropy(logits, batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            step += 1
            if is_first and step % SAVE_EVERY == 0:
                states = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
                save(states | {"data": batches.state_dict(), "epoch": epoch, "step": step}, folder / "checkpoint.pt")
                print(f"step {step}: loss {loss.item():.4f}", flush=True)
            if step == crash_at:
                os.kill(os.getpid(), signal.SIGKILL)
    if is_first:
        save(model.state_dict(), folder / "weights.pt")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the data, the checkpoint and the weights")
    parser.add_argument("--crash-at", type=int, metavar="STEP", help="die there, to try out resuming")
    arguments = parser.parse_args()
    dist.init_process_group("gloo")
    train(arguments.folder, arguments.crash_at)
    dist.barrier()
    dist.destroy_process_group()
