"""Real trainers on two processes: each epoch is new and whole, steps are equal, and resuming is exact."""

import contextlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from numbered import write_numbered

#: Each rank has 22 records, in 6 steps.
RECORDS, STEPS = 44, 6
#: Each program with its arguments. Runs resume inside the first epoch, at its end, and inside the second.
PROGRAMS = ["lightning epochs 6 12", "lightning steps 3 6 7", "accelerate 3 6 7", "jax 3 6 7"]


def launch(folder, name, *arguments):
    """As `torchrun` does."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    shared |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "JAX_PLATFORMS": "cpu"}
    shared |= {"HF_HUB_OFFLINE": "1", "DO_NOT_TRACK": "1", "OMP_NUM_THREADS": "1", "no_proxy": "127.0.0.1"}
    command = [sys.executable, Path(__file__).with_name("trainers") / f"with_{name}.py", *arguments]
    with contextlib.ExitStack() as stack:
        ranks = []
        for rank in "01":
            settings = os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank}
            ranks.append(stack.enter_context(subprocess.Popen(command, cwd=folder, env=settings)))
            stack.callback(ranks[-1].kill)
        assert [process.wait(240) for process in ranks] == [0, 0]


@pytest.mark.parametrize("program", PROGRAMS)
def test_two_ranks_train_and_resume(tmp_path, program):
    def steps(run):
        return [list(map(json.loads, (tmp_path / f"{run}.{rank}.log").read_text().splitlines())) for rank in range(2)]

    write_numbered(tmp_path / "data", range(RECORDS))
    launch(tmp_path, *program.split())
    whole = steps("whole")
    assert [len(own) for own in whole] == [3 * STEPS] * 2
    epochs = [
        [n for own in whole for batch in own[at : at + STEPS] for n in batch] for at in range(0, 3 * STEPS, STEPS)
    ]
    assert all(sorted(epoch) == list(range(RECORDS)) for epoch in epochs) and len(set(map(tuple, epochs))) == 3
    for step in map(int, filter(str.isdigit, program.split())):
        assert steps(step) == [own[step:] for own in whole], step
