"""Both recipes for Lightning, in a whole run and then in runs that resume from the checkpoints of the steps given."""

import sys

import lightning
import torch
from common import EPOCHS, note, share
from lightning.pytorch.callbacks import ModelCheckpoint
from torchdata.stateful_dataloader import StatefulDataLoader


class Model(lightning.LightningModule):
    def __init__(self, run):
        super().__init__()
        self.run, self.weight = run, torch.nn.Parameter(torch.zeros(()))

    def training_step(self, batch):
        note(self.run, self.global_rank, batch)
        return (self.weight - batch["id"].float().mean()) ** 2

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class ByEpochs(Model):
    options = (("max_epochs", EPOCHS), ("reload_dataloaders_every_n_epochs", 1))
    saving = (("every_n_epochs", 1),)

    def train_dataloader(self):
        batches = share().to_torch()
        batches.set_epoch(self.current_epoch)
        return torch.utils.data.DataLoader(batches, batch_size=None, num_workers=2)


class BySteps(Model):
    options = (("max_epochs", 1),)
    saving = (("every_n_train_steps", 1),)

    def train_dataloader(self):
        return StatefulDataLoader(share().repeat(EPOCHS).to_torch(), batch_size=None, num_workers=2)


def fit(run, checkpoint=None):
    kind = {"epochs": ByEpochs, "steps": BySteps}[sys.argv[1]]
    saver = ModelCheckpoint(run, "{step}", save_top_k=-1, auto_insert_metric_name=False, **dict(kind.saving))
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(accelerator="cpu", devices=2, callbacks=saver, **dict(kind.options), **quiet)
    trainer.fit(kind(run), ckpt_path=checkpoint)


fit("whole")
for step in sys.argv[2:]:
    fit(step, f"whole/{step}.ckpt")
