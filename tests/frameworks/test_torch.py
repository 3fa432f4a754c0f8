"""Datasets under PyTorch's loaders."""

import copy
import io
import itertools
import pickle

import numpy as np
import pytest
import torch
from numbered import ID, SPEC, ids, write_numbered
from torch.utils.data import DataLoader, DistributedSampler, get_worker_info, random_split
from torchdata.stateful_dataloader import StatefulDataLoader
from written import run

import tfrio
from tfrio import errors
from tfrio.torch import Ragged, Sparse, to_tensors

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork.*multi-?threaded")
COUNT = 103


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_numbered(tmp_path_factory.mktemp("torch") / "a", range(COUNT))


def shuffled(path, ranks=None):
    records = tfrio.TFRecordDataset(path).global_shuffle(0)
    return (records.distribute(1, ranks) if ranks else records).parse(ID).batch(4)


def batches(elements):
    return [element["id"].tolist() for element in elements]


def epochs(dataset, count):
    return [batches(dataset) for _ in range(count)]


def loader(dataset, workers, kind=DataLoader, start="fork", **options):
    context = {"multiprocessing_context": start, "timeout": 120} if workers else {}
    return kind(dataset, batch_size=None, num_workers=workers, **context, **options)


@pytest.mark.parametrize("workers", [None, 0, 1])
def test_each_kind_of_value(path, workers):
    spec = SPEC | {"ragged": tfrio.RaggedFeature(tfrio.int64, value_key="words")}
    dataset = tfrio.TFRecordDataset(path).parse(spec).batch(3).to_torch()
    batch = next(iter(dataset if workers is None else loader(dataset, workers)))
    assert type(batch) is dict and list(batch) == list(spec)
    torch.testing.assert_close(batch["id"], torch.arange(3))
    torch.testing.assert_close(batch["pair"], torch.tensor([[0, -1], [0.5, -1], [1, -1]]))
    assert batch["name"] == [b"n0\0", b"n1\0", b"n2\0"]
    assert type(batch["words"]) is Sparse and batch["words"].to_dense().tolist() == [[0, 0], [0, 0], [0, 1]]
    assert type(batch["ragged"]) is Ragged
    assert [row.tolist() for row in batch["ragged"].to_nested().unbind()] == [[], [0], [0, 1]]


@pytest.mark.parametrize("spec", [ID, SPEC])
def test_tensors_share_the_arrays_memory(path, spec):
    seen = []
    dataset = tfrio.TFRecordDataset(path).parse(spec).batch(8).filter(lambda batch: seen.append(batch) or True)
    assert next(iter(dataset.to_torch()))["id"].data_ptr() == seen[0]["id"].ctypes.data


def test_what_a_map_may_give(path):
    odd = to_tensors((np.arange(3)[::-1], np.broadcast_to(1, 2), np.float32(2), "text"))
    assert [part.tolist() for part in odd[:3]] == [[2, 1, 0], [1, 1], 2.0] and odd[3] == "text"
    narrow = tfrio.TFRecordDataset(path).parse(ID).batch(3).cast({"id": "bfloat16"}).to_torch()
    torch.testing.assert_close(next(iter(loader(narrow, 1)))["id"], torch.arange(3, dtype=torch.bfloat16))


def test_small_tensors_cross_by_pipe_and_large_ones_in_shared_memory():
    arrays = {"small": np.arange(4), "scalar": np.int64(3), "large": np.arange(100_000)}
    (batch,) = loader(tfrio.Dataset.from_tensors(arrays).to_torch(), 1)
    assert not batch["small"].is_shared() and batch["large"].is_shared()
    assert all(np.array_equal(batch[key], array) for key, array in arrays.items())


def test_a_loader_may_do_the_batching(path):
    dataset = tfrio.TFRecordDataset(path).parse(ID | {"name": SPEC["name"]}).to_torch()
    found = list(DataLoader(dataset, batch_size=10, num_workers=2, multiprocessing_context="fork"))
    assert sorted(ids(found)) == list(range(COUNT)) and found[0]["name"][0] == b"n0\0"


def test_len(path):
    assert len(loader(shuffled(path).to_torch(), 2)) == 26
    unknown = shuffled(path).filter(lambda _: True).to_torch()
    with pytest.raises(TypeError, match=r"count\(\)"):
        len(unknown)
    assert unknown and len(list(loader(unknown, 0))) == 26


@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize(
    "build",
    [
        lambda records: records.shuffle(20).parse(ID).batch(4),
        lambda records: records.shuffle(20, 0).distribute(1, 3).parse(ID).batch(4, drop_remainder=True),
        lambda records: records.parse(SPEC).bucket_by_sequence_length("words", [2], [5, 3]).distribute(0, 2),
        lambda records: records.parse(ID).filter(lambda example: example["id"] % 3 > 0).batch(7).repeat(2),
        lambda records: records.parse(ID).batch(100),
    ],
)
def test_the_number_of_workers_changes_nothing(path, build, workers):
    dataset = build(tfrio.TFRecordDataset(path))
    assert epochs(copy.deepcopy(dataset), 2) == epochs(loader(dataset.to_torch(), workers), 2)


@pytest.mark.parametrize(
    ("start", "persistent", "ranks"),
    [*itertools.product(["fork"], [False, True], [None, 2]), ("spawn", True, None)],
)
def test_workers_see_each_epoch(path, start, persistent, ranks):
    expected = epochs(shuffled(path, ranks), 5)
    assert expected[0] != expected[1]
    records = shuffled(path, ranks)
    dataset = records.to_torch()
    batched = loader(dataset, 2, start=start, persistent_workers=persistent)
    for epoch in range(2):
        torch.manual_seed(0)  # which gives each pass's workers the same seed
        assert batches(batched) == expected[epoch]
    assert [batches(dataset), batches(batched)] == expected[2:4]
    dataset.set_epoch(1)
    assert epochs(batched, 2) == [expected[1]] * 2
    records.set_epoch(4)
    assert batches(batched) == expected[4]


def test_spawned_workers_that_do_not_persist(path):
    assert epochs(loader(shuffled(path, 2).to_torch(), 2, start="spawn"), 2) == epochs(shuffled(path, 2), 2)


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize(("ranks", "epoch"), [(None, 1), (2, 0)])
def test_a_peek_moves_the_epoch_unless_ranks_must_agree(path, persistent, ranks, epoch):
    batched = loader(shuffled(path, ranks).to_torch(), 2, persistent_workers=persistent)
    next(iter(batched))
    assert batches(batched) == epochs(shuffled(path, ranks), 2)[epoch]


@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (2, True)])
def test_a_loop_of_exactly_the_length_moves_the_epoch(path, workers, persistent):
    batched = loader(shuffled(path, 2).to_torch(), workers, persistent_workers=persistent)
    assert [batches(itertools.islice(batched, len(batched))) for _ in range(3)] == epochs(shuffled(path, 2), 3)


def test_a_look_at_a_short_loader_leaves_the_rank_in_step(path):
    batched = loader(shuffled(path, 2).take(4).to_torch(), 2)
    next(iter(batched))
    assert batches(batched) == batches(shuffled(path, 2).take(4))


def own_part():
    return range(get_worker_info().id, 200, 2)


@pytest.mark.parametrize("generator", [lambda: np.random.permutation(200), own_part])
def test_workers_whose_generators_differ_are_refused(generator):
    with pytest.raises(errors.FailedPreconditionError, match="workers would overlap"):
        list(loader(tfrio.Dataset.from_generator(generator).batch(4).to_torch(), 2))


def test_restored_seeds_reach_the_workers_of_later_epochs(path):
    def fresh():
        records = tfrio.TFRecordDataset(path).shuffle(COUNT, reshuffle_each_iteration=False)
        return loader(records.take(40).parse(ID).batch(4).to_torch(), 2, StatefulDataLoader)

    first, second = fresh(), fresh()
    head = batches(itertools.islice(first, 3))
    second.load_state_dict(first.state_dict())
    assert head + batches(second) == batches(second) == batches(first)


@pytest.mark.parametrize("ranks", [None, 2])
def test_workers_that_start_again_by_themselves(path, ranks):
    dataset, expected = shuffled(path, ranks).take(12).to_torch(), epochs(shuffled(path, ranks).take(12), 3)
    assert batches(loader(dataset + dataset + dataset, 2)) == [*itertools.chain(*expected)]


def test_two_loaders_at_a_time(path):
    dataset = shuffled(path).to_torch()
    first, second = zip(*zip(loader(dataset, 2), loader(dataset, 3), strict=True), strict=True)
    assert sorted(ids(first)) == sorted(ids(second)) == list(range(COUNT))


def test_a_copy_counts_its_own_epochs(path):
    dataset, expected = shuffled(path).to_torch(), epochs(shuffled(path), 3)
    batches(dataset)
    assert epochs(loader(pickle.loads(pickle.dumps(dataset)), 2), 2) == expected[1:]
    assert batches(dataset) == expected[1]


def train_as_a_rank(_, dataset, expected):
    batched = loader(dataset, 2, persistent_workers=True)
    assert epochs(batched, 2) == expected[:2]
    dataset.set_epoch(0)
    assert batches(batched) == expected[0]


@pytest.mark.parametrize(("start", "ranks"), [("fork", 2), ("spawn", 1)])
def test_ranks_that_are_handed_a_dataset_count_their_own_epochs(path, start, ranks):
    dataset, expected = shuffled(path).to_torch(), epochs(shuffled(path), 2)
    torch.multiprocessing.start_processes(train_as_a_rank, (dataset, expected), ranks, start_method=start)
    assert epochs(dataset, 2) == expected


def index_of_worker(_):
    (source,) = [source for step in get_worker_info().dataset.dataset._step.walk() for source in step.sources()]
    return id(source.index()), source.index().trusted


def test_workers_do_not_scan_the_files_again(path):
    dataset = shuffled(path).to_torch()
    (source,) = [source for step in dataset.dataset._step.walk() for source in step.sources()]
    assert next(iter(loader(dataset, 1, collate_fn=index_of_worker)))[0] == id(source.index())
    assert next(iter(loader(dataset, 1, start="spawn", collate_fn=index_of_worker)))[1] == [True]


@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (2, True)])
@pytest.mark.parametrize("ranks", [None, 2])
def test_a_stateful_loader_resumes_and_goes_on_to_the_next_epoch(path, workers, persistent, ranks):
    def fresh():
        return loader(shuffled(path, ranks).to_torch(), workers, StatefulDataLoader, persistent_workers=persistent)

    expected, first = epochs(shuffled(path, ranks), 4), fresh()
    batches(first)
    states = [first.state_dict() for _ in first]
    ended = first.state_dict()
    for step, state in [(1, states[0]), (6, states[5]), (len(states), states[-1]), (None, ended)]:
        file = io.BytesIO()
        torch.save(state, file)
        resumed = fresh()
        resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
        assert epochs(resumed, 2) == (expected[2:] if step is None else [expected[1][step:], expected[2]])


def test_a_workers_error_keeps_its_class_and_place(tmp_path):
    name = write_numbered(tmp_path / "a", range(9))
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:-1])
    with pytest.raises(errors.DataLossError, match="record 8"):
        list(loader(tfrio.TFRecordDataset(name).parse(ID).batch(2).to_torch(), 2))


def test_pinning_reaches_every_tensor(path, monkeypatch):
    dataset = tfrio.TFRecordDataset(path).parse(SPEC).batch(3)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.warns(UserWarning, match="no GPU"):
        dataset.to_torch(pin_memory=True)
    # Page-locking needs a GPU's driver, so a mark stands for it.
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda *_: "pinned")
    by_a_loader = torch.utils.data._utils.pin_memory.pin_memory(next(iter(dataset.to_torch())))
    for batch in (by_a_loader, next(iter(dataset.to_torch(pin_memory=True)))):
        assert batch["id"] == "pinned" and batch["words"] == Sparse(*["pinned"] * 3) and batch["name"][1] == b"n1\0"


def test_a_record_source_under_samplers(path):
    train, held_out = random_split(tfrio.RecordSource(path, ID), [90, 13], torch.Generator().manual_seed(0))
    shares = [
        ids(DataLoader(train, 8, sampler=DistributedSampler(train, 2, rank), num_workers=rank * 2)) for rank in (0, 1)
    ]
    assert list(map(len, shares)) == [45, 45]
    assert sorted(shares[0] + shares[1] + ids(DataLoader(held_out, 5))) == list(range(COUNT))


def test_a_missing_extra_names_its_command(tmp_path):
    code = "import sys; assert 'torch' not in sys.modules; sys.modules['torch'] = None; tfrio.torch"
    assert b'pip install ".[torch]"' in run(code, tmp_path).stderr
