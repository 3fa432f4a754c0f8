"""Whatever the pipeline, the ranks, the workers, the damage and the stops, an epoch has each good record once."""

import itertools
import random

import pytest
from random_pipelines import Job, with_stops

from tfrio import Dataset
from tfrio._plan.steps.order import WorkerShare

pytestmark = pytest.mark.filterwarnings("ignore::tfrio.errors.SkippedDataWarning")

EPOCHS = 3


@pytest.mark.parametrize("seed", range(300))
def test_each_record_comes_once_an_epoch(tmp_path, seed):
    job, dice = Job(seed, tmp_path), random.Random(seed)
    # A loader hands one dataset to all its workers, so they agree on a seed that was left out. These build their own.
    workers = 1 if job.shuffles_share else dice.choice([1, 1, 2, 3])

    def part(rank, worker):
        dataset = job.dataset(rank)
        return dataset if workers == 1 else Dataset(WorkerShare(skip=worker, period=workers).on(dataset._step))

    parts = itertools.product(range(job.world), range(workers))
    runs = [with_stops(lambda where=where: part(*where), dice, EPOCHS) for where in parts]
    for epoch in range(EPOCHS):
        found = [number for run in runs for number in job.real(run[epoch])]
        assert sorted(found + job.held_out()) == job.expected, (job, workers, epoch)
