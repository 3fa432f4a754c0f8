"""The random jobs of `test_exactly_once`, under a real loader that is stopped and resumed."""

import itertools
import random

import pytest
from random_pipelines import Job
from torchdata.stateful_dataloader import StatefulDataLoader

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("seed", range(1000, 1020))
def test_each_record_comes_once_an_epoch(tmp_path, seed):
    job, dice = Job(seed, tmp_path), random.Random(seed)
    workers, persistent = dice.choice([1, 2, 3]), dice.random() < 0.5

    def loader(rank):
        options = {"num_workers": workers, "persistent_workers": persistent, "multiprocessing_context": "fork"}
        return StatefulDataLoader(job.dataset(rank).to_torch(), batch_size=None, **options)

    first, second = job.held_out(), job.held_out()
    for rank in range(job.world):
        stopped, resumed = loader(rank), loader(rank)
        batches = list(itertools.islice(stopped, steps := dice.randint(1, 3)))
        if len(batches) == steps:
            resumed.load_state_dict(stopped.state_dict())
            batches += resumed
        first += job.real(batches)
        second += job.real(resumed if len(batches) >= steps else stopped)
    assert sorted(first) == sorted(second) == job.expected, job
