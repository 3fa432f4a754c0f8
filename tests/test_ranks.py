"""`distribute()` finds the rank, and the steps before a share agree in every process."""

import json
import random
import sys
import types

import numpy as np
import pytest

import tfrio.compat as tf
from tfrio import Dataset
from tfrio.errors import FailedPreconditionError, InvalidArgumentError

NUMBERS = Dataset.range(12)


def setting(monkeypatch, variables):
    for pair in variables.split():
        monkeypatch.setenv(*pair.split("=", 1))


@pytest.mark.parametrize(
    ("variables", "rank", "world_size"),
    [
        ("", 0, 1),
        ("RANK=0 LOCAL_RANK=-1", 0, 1),
        ("RANK=2 WORLD_SIZE=3 SLURM_PROCID=0 SLURM_NTASKS=2", 2, 3),
        ("RANK=0 WORLD_SIZE=1 SLURM_PROCID=1 SLURM_NTASKS=2", 0, 1),
        ("SLURM_PROCID=2 SLURM_NTASKS=4", 2, 4),
        ("SLURM_PROCID=2 SLURM_NTASKS=4 WORLD_SIZE=4", 2, 4),
        ("SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=2", 0, 2),
        ("OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=3 SLURM_PROCID=0 SLURM_NTASKS=1", 1, 3),
        ("PMI_RANK=1 PMI_SIZE=2", 1, 2),
    ],
)
def test_the_launcher_tells(monkeypatch, variables, rank, world_size):
    setting(monkeypatch, variables)
    assert list(NUMBERS.distribute()) == list(range(rank, 12, world_size))


@pytest.mark.parametrize(
    "variables",
    [
        "WORLD_SIZE=4",
        "WORLD_SIZE=4 NODE_RANK=0 LOCAL_RANK=0",
        "RANK=2",
        "LOCAL_RANK=1",
        "RANK=one WORLD_SIZE=2",
        "SLURM_NTASKS=4",
        "RANK=5 SLURM_PROCID=1 SLURM_NTASKS=2",
        "LOCAL_RANK=3 SLURM_PROCID=1 SLURM_NTASKS=2",
        "WORLD_SIZE=8 SLURM_PROCID=1 SLURM_NTASKS=2",
        "LOCAL_RANK=1 SLURM_PROCID=0 SLURM_NTASKS=1",
        "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=4",
        "TPU_WORKER_HOSTNAMES=a,b",
        "TF_CONFIG=" + json.dumps({"cluster": {"worker": ["a", "b"]}}, separators=",:"),
    ],
)
def test_other_processes_with_no_rank_are_refused(monkeypatch, variables):
    setting(monkeypatch, variables)
    with pytest.raises(FailedPreconditionError, match="cannot tell this process's rank"):
        NUMBERS.distribute()
    assert list(NUMBERS.distribute(1, 4)) == [1, 5, 9]


@pytest.mark.parametrize("initialized", [True, False])
def test_jax_tells(monkeypatch, initialized):
    distributed = types.SimpleNamespace(is_initialized=lambda: initialized)
    jax = types.SimpleNamespace(process_index=lambda: 2, process_count=lambda: 4, distributed=distributed)
    monkeypatch.setitem(sys.modules, "jax", jax)
    assert list(NUMBERS.distribute()) == [2, 6, 10]


def test_a_rank_that_was_taken_too_early_is_refused(monkeypatch):
    early = NUMBERS.distribute()
    setting(monkeypatch, "RANK=1 WORLD_SIZE=2")
    with pytest.raises(FailedPreconditionError, match=r"\(0, 1\), but it is \(1, 2\)"):
        iter(early)


CUTS = {"shard": lambda ds, n: ds.shard(2, n), "distribute": lambda ds, n: ds.distribute(n, 2, "uneven")}
IMPURE = {
    "filter": lambda: Dataset.range(200).filter(lambda _: random.random() < 0.5),
    "cached filter": lambda: Dataset.range(200).filter(lambda _: random.random() < 0.5).cache(),
    "map and filter": lambda: Dataset.range(200).map(lambda _: random.random()).filter(lambda x: x < 0.5).batch(2),
    "generator": lambda: Dataset.from_generator(lambda: np.random.default_rng().permutation(200)),
    "inner filter": lambda: NUMBERS.flat_map(lambda _: NUMBERS.filter(lambda _: random.random() < 0.5)),
    "buckets": lambda: Dataset.range(200).bucket_by_sequence_length(lambda _: random.randrange(2), [1], [2, 2]),
    "rows": lambda: Dataset.range(200).batch(50).map(np.random.permutation).unbatch(),
    "inner rows": lambda: NUMBERS.flat_map(lambda _: Dataset.from_tensor_slices(np.random.permutation(20))),
    "drop-in rows": lambda: tf.data.Dataset.range(200).batch(50).map(tf.random.shuffle).unbatch(),
    "drop-in filter": lambda: tf.data.Dataset.range(200).filter(lambda _: tf.random.uniform([]) < 0.5),
}


@pytest.mark.parametrize("cut", CUTS.values(), ids=CUTS)
@pytest.mark.parametrize("build", IMPURE.values(), ids=IMPURE)
def test_an_impure_choice_before_a_share_is_refused(build, cut):
    with pytest.raises(FailedPreconditionError, match="other elements each time it runs"):
        iter(cut(build(), 0))


@pytest.mark.parametrize("cut", CUTS.values(), ids=CUTS)
def test_randomness_that_chooses_nothing_is_allowed(cut):
    noisy = NUMBERS.map(lambda n: (n, random.random())).filter(lambda n, _: n % 3)
    assert sorted(n for index in range(2) for n, _ in cut(noisy, index)) == [1, 2, 4, 5, 7, 8, 10, 11]
    noisy = tf.data.Dataset.range(12).map(lambda n: (n, tf.random.uniform([]))).filter(lambda n, _: n < 4)
    assert sorted(int(n) for index in range(2) for n, _ in cut(noisy, index)) == [0, 1, 2, 3]


@pytest.mark.parametrize("cut", CUTS.values(), ids=CUTS)
def test_code_that_keeps_a_count_or_only_augments_is_left_alone(cut):
    def capped():
        seen = []
        return Dataset.range(900).filter(lambda n: seen.append(n) or len(seen) <= 600)

    assert sorted(n for index in range(2) for n in cut(capped(), index)) == list(range(600))
    augmented = Dataset.from_generator(lambda: ((n, random.random()) for n in range(12)))
    assert sorted(n for index in range(2) for n, _ in cut(augmented, index)) == list(range(12))


@pytest.mark.parametrize("datasets", [Dataset, tf.data.Dataset], ids=["native", "drop-in"])
class TestShards:
    @pytest.mark.parametrize("reshuffle", [True, False])
    def test_an_unseeded_shuffle_takes_a_fixed_seed(self, datasets, reshuffle):
        shards = [datasets.range(40).shuffle(40, None, reshuffle).shard(3, index) for index in range(3)]
        next(iter(shards[0]))
        list(shards[1].take(1))
        first, second = ([int(n) for shard in shards for n in shard] for _ in range(2))
        assert sorted(first) == sorted(second) == list(range(40)) and (first != second) == reshuffle

    def test_the_shards_of_one_dataset_are_of_one_epoch(self, datasets):
        shuffled = datasets.range(40).shuffle(40)
        first, second = ([int(n) for index in range(3) for n in shuffled.shard(3, index)] for _ in range(2))
        assert sorted(first) == sorted(second) == list(range(40)) and first != second

    def test_a_split_stays_one_when_only_a_part_is_sharded(self, datasets):
        fixed = datasets.range(40).shuffle(40, reshuffle_each_iteration=False)
        parts = [fixed.take(10), *(fixed.skip(10).shard(2, index) for index in range(2))]
        assert sorted(int(n) for part in parts for n in part) == list(range(40))

    def test_a_split_that_has_been_read_is_not_drawn_anew(self, datasets):
        fixed = datasets.range(40).shuffle(40, reshuffle_each_iteration=False)
        assert len(list(fixed.take(10))) == 10
        with pytest.raises(InvalidArgumentError, match="give the shuffle a seed"):
            fixed.skip(10).shard(2, 0)

    def test_only_the_first_look_is_free(self, datasets):
        shard = datasets.range(400).shuffle(400).shard(2, 0)
        assert len({int(next(iter(shard))) for _ in range(8)}) == 7

    def test_inside_an_interleave(self, datasets):
        def shard(index):
            return datasets.range(1).flat_map(lambda _: datasets.range(40).shuffle(40).shard(2, index))

        assert sorted(int(n) for index in range(2) for n in shard(index)) == list(range(40))
