"""The recipe for Accelerate, in a whole run and then in runs that resume from the checkpoints of the steps given."""

import sys

import pytest
import torch
from accelerate import Accelerator
from common import EPOCHS, note, share
from torchdata.stateful_dataloader import StatefulDataLoader

from tfrio.errors import FailedPreconditionError


def train(run, step=0):
    accelerator = Accelerator(cpu=True)
    model = accelerator.prepare(torch.nn.Linear(1, 1))
    loader = StatefulDataLoader(share().to_torch(), batch_size=None, num_workers=2)
    accelerator.register_for_checkpointing(loader)
    if step:
        accelerator.load_state(f"whole/{step}")
    while step < EPOCHS * len(loader):
        for batch in loader:
            note(run, accelerator.process_index, batch)
            accelerator.backward(model(batch["id"].float()[:, None]).sum())
            accelerator.save_state(f"{run}/{(step := step + 1)}")
    accelerator.wait_for_everyone()
    return accelerator


accelerator = train("whole")
for step in sys.argv[1:]:
    train(step, int(step))
with pytest.raises(FailedPreconditionError, match="leave the loader out"):
    next(iter(accelerator.prepare(torch.utils.data.DataLoader(share().to_torch(), batch_size=None))))
