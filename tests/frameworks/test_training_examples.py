"""The examples that train, and the one that writes from many processes."""

import os
import re
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numbered import ID, ids
from written import names

import tfrio

EXAMPLES = Path(__file__).parents[2] / "examples"
LOOPBACK = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))


def run(*arguments, crashes=False):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "GLOO_SOCKET_IFNAME": LOOPBACK, "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)
    assert bool(done.returncode) == crashes, done.stderr
    return done.stdout


def torchrun(*arguments, example="train_torch.py", **keywords):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    return run(*launcher, EXAMPLES / example, *arguments, **keywords)


def losses(output):
    return [float(loss) for loss in re.findall(r"loss (\S+)", output)]


@pytest.mark.parametrize("name", ["packed_text.py", "train_jax.py", "train_keras.py"])
def test_the_loss_falls(name):
    first, *_, last = losses(run(EXAMPLES / name))
    assert last < first / 3


def test_torch_is_killed_and_resumes_to_the_same_weights(tmp_path):
    unbroken = losses(torchrun(tmp_path / "unbroken"))
    assert unbroken[-1] < unbroken[0] * 0.7
    before = losses(torchrun(tmp_path / "broken", "--crash-at=47", crashes=True))
    assert len(before) == 4 and before + losses(torchrun(tmp_path / "broken")) == unbroken
    weights = [torch.load(tmp_path / name / "weights.pt")["weight"] for name in ("unbroken", "broken")]
    assert torch.equal(*weights)


def test_the_robot_mixture_resumes_on_each_rank():
    output = torchrun(example="robot_mixture.py")
    assert output.count("images (16, 2, 3, 32, 32), actions (16, 4, 7), resumes exactly: True") == 2


def test_the_robot_mixture_has_its_weights_and_windows(tmp_path):
    example = runpy.run_path(str(EXAMPLES / "robot_mixture.py"))
    arm, hand = example["make_up"](tmp_path / "arm", 48), example["make_up"](tmp_path / "hand", 64)
    dataset = example["read"]({arm: 3, hand: 1})
    frames = next(iter(dataset.unbatch().batch(2000)))
    steps = frames["actions"][:, :, 0]
    assert 0.7 < np.mean(frames["actions"][:, 0, 6] == 48) < 0.8
    assert np.array_equal(frames["images"][:, :, 0, 0, 0] / 8, np.maximum(steps[:, :1] + np.arange(-1, 1), 0))
    assert np.array_equal(np.diff(steps) == 1, frames["is_action"][:, 1:])
    assert "python" not in dataset.explain()


def test_writing_is_killed_and_finishes_only_the_missing_shards(tmp_path):
    run(EXAMPLES / "write_in_parallel.py", tmp_path, "--crash-at=5", crashes=True)
    with pytest.raises(tfrio.errors.NotFoundError, match="incomplete"):
        tfrio.TFRecordDataset(f"{tmp_path}/train@8")
    whole = {path: path.stat().st_mtime_ns for path in tmp_path.glob("train-*")}
    output = run(EXAMPLES / "write_in_parallel.py", tmp_path)
    assert 4 <= len(whole) == 8 - output.count("wrote") and len(names(tmp_path)) == 8
    assert all(path.stat().st_mtime_ns == written for path, written in whole.items())
    assert ids(tfrio.TFRecordDataset(f"{tmp_path}/train@8").parse(ID).batch(1000)) == list(range(8000))
