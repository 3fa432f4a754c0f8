"""`state_dict` and `load_state_dict` continue with the very next element."""

import io
import itertools
import json
import os
import pickle
import shutil

import numpy as np
import pytest
from damage import ID, drain, examples, framed, hit, ids, offsets, overwrite, payloads, put, shards
from written import run

import tfrio
from tfrio import Dataset, TFRecordDataset
from tfrio.errors import DataLossError, FailedPreconditionError, InvalidArgumentError, SkippedDataWarning

pytestmark = pytest.mark.filterwarnings("ignore::tfrio.errors.SkippedDataWarning")

LISTS = ID | {"tokens": tfrio.VarLenFeature(tfrio.int64)}
CROPS = ID | {"pixels": tfrio.RawFeature(tfrio.uint8, (8, 8, 1), size=(3, 3), crop="random", flip=True, seed=1)}
UNSEEDED_FLIPS = tfrio.RawFeature(tfrio.uint8, (8, 8, 1), flip=True)
SIZES = [7, 0, 13, 1, 9]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, dice = tmp_path_factory.mktemp("resume"), np.random.default_rng(0)
    rows = [{"id": n, "tokens": np.arange(n * 5 % 7), "pixels": dice.bytes(64)} for n in range(sum(SIZES))]
    records = list(map(tfrio.serialize_example, rows))
    shards(folder / "plain", records, SIZES)
    shards(folder / "gzip", records, SIZES, "GZIP")
    put(folder / "damaged/a", hit(records[:10], 4, "length"))
    put(folder / "damaged/b", hit([*records[10:14], b"\xff no Example", *records[14:20]], 0))
    put(folder / "damaged/c", framed(records[20:])[:-3])
    put(folder / "large/a", examples(24, 200_000))
    return folder


class Files:
    """Makes datasets of the fixture's files."""

    def __init__(self, folder, threads):
        self.folder, self.threads = folder, threads

    def __call__(self, kind="plain", **options):
        return TFRecordDataset(self.folder / kind, threads=self.threads, **options)

    def names(self, kind="plain"):
        return Dataset.list_files(self.folder / kind / "*")


def jitter(element, rng):
    return {"id": element["id"], "noise": rng.random()}


def is_even(element):
    return element["id"] % 2 == 0


def shuffled_file(name):
    return TFRecordDataset(name).shuffle(3)


def warmed(dataset):
    assert list(dataset)
    return dataset


PIPELINES = {
    "records": lambda files: files(),
    "batches of records": lambda files: files().batch(4),
    "batches": lambda files: files().parse(LISTS).padded_batch(4, with_lengths=True),
    "shuffle": lambda files: files().shuffle(8, seed=1),
    "unseeded shuffle": lambda files: files().shuffle(8).parse(ID).batch(3),
    "shuffled batches": lambda files: files().batch(3).shuffle(4).parse(LISTS),
    "parallel reads": lambda files: files(num_parallel_reads=3).parse(ID),
    "interleave": lambda files: files.names().interleave(shuffled_file, 2, 2).shuffle(5).parse(ID).batch(2),
    "repeat": lambda files: files().shuffle(5).repeat(2).shuffle(5).parse(ID).batch(7),
    "endless": lambda files: files().global_shuffle().repeat().parse(CROPS).batch(7).take(12),
    "slices": lambda files: files().skip(2).shard(2, 1).take(9).concatenate(files("gzip").take(5)),
    "mixing": lambda files: Dataset.sample_from_datasets([files(), files("gzip").take(9)], [2, 1]).parse(ID).batch(2),
    "buckets": lambda files: files().shuffle(4).parse(LISTS).bucket_by_sequence_length("tokens", [2, 5], [4, 3, 2]),
    "python buckets": lambda files: files().parse(ID).bucket_by_sequence_length(is_even, [1], [4, 3]),
    "windows": lambda files: files().parse(ID).group_by_window(is_even, lambda _, window: window.batch(2), 4),
    "distribute": lambda files: files().shuffle(6, seed=1).distribute(1, 2).shuffle(3).parse(ID).batch(2),
    "padded ranks": lambda files: files().distribute(3, 4, "pad").shuffle(8).parse(ID).batch(2),
    "dealt batches": lambda files: files("gzip").parse(ID).batch(4).map(dict).distribute(2, 3, "pad"),
    "global shuffle": lambda files: files().global_shuffle(3, block_size=2).distribute(0, 2).parse(ID).batch(2),
    "augmentation": lambda files: files().repeat(2).shuffle(9).parse(CROPS).batch(5),
    "unseeded augmentation": lambda files: files().parse(ID | {"pixels": UNSEEDED_FLIPS}).batch(5),
    "map": lambda files: files().parse(ID).map(jitter, with_rng=True).shuffle(6).batch(2),
    "threads": lambda files: files().shuffle(4).parse(ID).map(jitter, 3, with_rng=True).batch(2).prefetch(3),
    "random batches": lambda files: files().batch(4).parse(ID).map(jitter, with_rng=True).shuffle(3),
    "map before parse": lambda files: files().map(bytes).shuffle(4).parse(CROPS).batch(3),
    "filter": lambda files: files().parse(ID).filter(is_even).shuffle(3).enumerate(),
    "unbatch": lambda files: files().parse(CROPS).batch(4).unbatch().shuffle(6),
    "zip": lambda files: Dataset.zip(files().shuffle(4).parse(ID), Dataset.range(99).shuffle(5)).shuffle(3),
    "cache": lambda files: files().cache().repeat(2).shuffle(7).parse(CROPS).batch(4),
    "cached values": lambda files: files().parse(ID).map(dict).cache().repeat(2).shuffle(7).map(jitter, with_rng=True),
    "cache filled by another": lambda files: warmed(files().cache()).shuffle(7).parse(ID).batch(4),
    "skipping": lambda files: files("damaged", on_error="skip").shuffle(4).parse(ID).batch(2),
    "skipping records": lambda files: files("damaged").parse(ID).ignore_errors(),
    "skipping by index": lambda files: files("damaged", on_error="skip").global_shuffle().parse(ID).batch(2),
    "gzip": lambda files: files("gzip", num_parallel_reads=2).shuffle(8).repeat(2).parse(ID).batch(4),
    "large records": lambda files: files("large").parse(ID).batch(2),
    "shuffled large records": lambda files: files("large").shuffle(3).parse(ID).batch(3),
}


def plain(element):
    """The element as lists and dicts, which compare by value."""
    if isinstance(element, dict):
        return {key: plain(value) for key, value in element.items()}
    if isinstance(element, tfrio.SparseArray):
        return plain(element.to_dense())
    return list(map(plain, element)) if isinstance(element, tuple) else np.asarray(element, object).tolist()


def saved(iterator):
    return json.loads(json.dumps(iterator.state_dict()))


def trace(dataset):
    """The elements of one pass, and the state before each and at the end."""
    iterator = iter(dataset)
    elements, states = [], [saved(iterator)]
    for element in iterator:
        elements.append(plain(element))
        states.append(saved(iterator))
    return elements, [*states, saved(iterator)]


def resumed(dataset, state):
    iterator = iter(dataset)
    iterator.load_state_dict(state)
    return iterator


def advanced(dataset, steps):
    iterator = iter(dataset)
    assert len(list(itertools.islice(iterator, steps))) == steps
    return iterator


@pytest.mark.parametrize("build", PIPELINES.values(), ids=PIPELINES)
def test_resumes_at_every_position(folder, build):
    dataset = build(Files(folder, 1))
    dataset.set_epoch(2)
    elements, states = trace(dataset)
    assert len(elements) > 2
    for position, state in enumerate(states):
        assert list(map(plain, resumed(build(Files(folder, 3)), state))) == elements[position:], position


@pytest.mark.parametrize("build", PIPELINES.values(), ids=PIPELINES)
def test_a_resumed_iterator_can_be_saved_again(folder, build):
    elements, (state, *_) = trace(dataset := build(Files(folder, 2)))
    for element in elements:
        iterator = resumed(dataset, saved(resumed(dataset, state)))
        assert plain(next(iterator)) == element
        state = saved(iterator)


def test_resumes_in_another_process_from_copied_files(folder, tmp_path):
    traces = {name: trace(build(Files(folder, 1))) for name, build in PIPELINES.items()}
    (tmp_path / "states").write_text(json.dumps({name: states[2] for name, (_, states) in traces.items()}))
    shutil.copytree(folder, tmp_path / "copy")
    code = f"""
        import json, pathlib, pickle, sys
        sys.path.insert(0, {os.path.dirname(__file__)!r})
        from test_resume import PIPELINES, Files, plain, resumed
        files, states = Files(pathlib.Path("copy"), 4), json.load(open("states"))
        rest = {{name: list(map(plain, resumed(PIPELINES[name](files), states[name]))) for name in states}}
        sys.stdout.buffer.write(pickle.dumps(rest))
    """
    result = run(code, tmp_path)
    assert result.returncode == 0, result.stderr.decode()
    assert pickle.loads(result.stdout) == {name: elements[2:] for name, (elements, _) in traces.items()}


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_resumes_far_into_large_files(tmp_path, compression):
    names = shards(tmp_path, examples(30_000, 200), [20_000, 10_000], compression)

    def build(threads):
        files = TFRecordDataset(names, num_parallel_reads=2, threads=threads)
        return files.shuffle(1000, seed=1).parse(ID).batch(500).map(jitter, with_rng=True)

    elements, states = trace(build(1))
    for position in range(1, len(states), 7):
        assert list(map(plain, resumed(build(4), states[position]))) == elements[position:]


def test_the_next_pass_after_a_resumed_one_is_the_next_epoch(folder):
    for build in (
        lambda: Files(folder, 1)().shuffle(30, 1),
        lambda: Files(folder, 1)().global_shuffle(1).distribute(0, 2),
    ):
        dataset, other = build(), build()
        list(dataset)
        elements, states = trace(dataset)
        assert len(list(iterator := resumed(other, states[3]))) == len(elements) - 3 and iterator.epoch == 1
        assert list(other) == list(dataset)


def test_a_closed_iterator_keeps_its_state(folder):
    with advanced(dataset := Files(folder, 1)().parse(ID), 5) as iterator:
        pass
    assert ids(resumed(dataset, saved(iterator))) == list(range(5, 30))


@pytest.mark.parametrize("batch_size", [1, 4])
def test_the_state_after_a_fault_loses_no_record(tmp_path, batch_size):
    dataset = TFRecordDataset(put(tmp_path / "data", hit(examples(20), 10))).parse(ID).batch(batch_size)
    assert ids(drain(iterator := iter(dataset)).elements) == list(range(10))
    assert isinstance(drain(resumed(dataset, saved(iterator))).error, DataLossError)


def test_damage_after_the_position_is_still_reported(tmp_path):
    dataset = TFRecordDataset(put(tmp_path / "data", hit(examples(20), 10)), on_error="skip").parse(ID).batch(2)
    with pytest.warns(SkippedDataWarning, match="record 10"):
        list(resumed(dataset, saved(advanced(dataset, 1))))


# Cost


@pytest.mark.parametrize("after", [lambda ds: ds, lambda ds: ds.parse(ID).map(dict)], ids=["records", "values"])
def test_a_state_holds_positions_not_payloads(tmp_path, after):
    dataset = after(TFRecordDataset(shards(tmp_path, examples(12_000, 1000), [1200] * 10))).shuffle(10_000).repeat()
    dataset.set_epoch(1000)
    assert len(json.dumps(advanced(dataset.batch(32), 5).state_dict())) < 1_000_000


class Counted(io.BytesIO):
    lowest = float("inf")

    def read(self, count):
        if count > 512:
            self.lowest = min(self.lowest, self.tell())
        return super().read(count)


def test_resuming_does_not_read_the_epoch_again():
    records = examples(20_000, 500)
    first, second = Counted(framed(records)), Counted(framed(records))
    state = saved(advanced(TFRecordDataset(first).parse(ID).batch(100), 150))
    assert ids(resumed(TFRecordDataset(second).parse(ID).batch(100), state)) == list(range(15_000, 20_000))
    assert second.lowest >= offsets(records)[12_000]


def test_resuming_calls_functions_only_for_what_was_buffered(tmp_path):
    calls = []
    dataset = TFRecordDataset(put(tmp_path / "data", payloads(1000))).map(lambda r: calls.append(r) or r).shuffle(10)
    state = saved(advanced(dataset, 900))
    calls.clear()
    next(resumed(dataset, state))
    assert len(calls) == 10


# Other ranks

SHARES = {
    "native": lambda order, *rank: order.distribute(*rank).parse(ID).batch(3),
    "python": lambda order, *rank: order.distribute(*rank).parse(ID).map(dict, 2).batch(3).prefetch(2),
}


@pytest.mark.parametrize("build", SHARES.values(), ids=SHARES)
@pytest.mark.parametrize(("before", "now"), [(4, 3), (2, 5), (3, 1), (3, 3)])
def test_an_epoch_resumes_on_another_number_of_ranks(tmp_path, before, now, build):
    names = shards(tmp_path, examples(50), [30, 20])

    def share(rank, world_size):
        return build(TFRecordDataset(names).global_shuffle(7), rank, world_size, "uneven")

    traces = [trace(share(rank, before)) for rank in range(before)]
    for step in range(50 // (3 * before) + 1):
        seen = [number for elements, _ in traces for batch in elements[:step] for number in batch["id"]]
        for _, states in (traces[0], traces[-1]):
            rest = [number for rank in range(now) for number in ids(resumed(share(rank, now), states[step]))]
            assert sorted(seen + rest) == list(range(50))


def test_the_number_of_ranks_changes_under_several_stages_that_run_ahead(tmp_path):
    order = TFRecordDataset(put(tmp_path / "data", examples(3000, 4000))).global_shuffle(7).shuffle(500, seed=1)

    def share(rank, world_size):
        return order.distribute(rank, world_size).parse(ID).batch(10).map(dict, 2).prefetch()

    for step in (70, 101, 133):
        state = saved(advanced(share(0, 2), step))
        assert ids(resumed(share(0, 1), state)) == ids(share(0, 1))[2 * 10 * step :]


def test_the_number_of_ranks_changes_under_a_count_of_steps(folder):
    def share(rank, world_size):
        records = Files(folder, 1)().global_shuffle(7).distribute(rank, world_size)
        return records.parse(ID).batch(2).take(5).enumerate()

    state = saved(advanced(share(1, 2), 2))
    steps, batches = zip(*resumed(share(0, 1), state), strict=True)
    assert steps == (2, 3, 4)
    assert ids(batches) == ids(Files(folder, 1)().global_shuffle(7).parse(ID))[8:14]


def test_one_ranks_state_serves_the_others(folder):
    def share(rank):
        return Files(folder, 1)().distribute(rank, 3).parse(ID).batch(2)

    assert ids(resumed(share(2), saved(advanced(share(0), 2)))) == ids(share(2))[4:]


@pytest.mark.parametrize("block_size", [1, 3])
def test_a_state_of_bare_records_serves_the_others(tmp_path, block_size):
    order = TFRecordDataset(put(tmp_path / "data", payloads(48))).global_shuffle(7)

    def share(rank, world_size):
        return order.distribute(rank, world_size, block_size=block_size)

    state = saved(advanced(share(0, 2), 3))
    assert list(resumed(share(1, 2), state)) == list(share(1, 2))[3:]
    assert list(resumed(share(0, 1), state)) == list(share(0, 1))[6:]


@pytest.mark.parametrize("end", [lambda it: it.batch(3, drop_remainder=True), lambda it: it.batch(4).enumerate()])
def test_a_state_from_after_the_loop_serves_the_others(folder, end):
    def share(rank):
        return end(Files(folder, 1)().global_shuffle(1).distribute(rank, 4).parse(ID))

    assert len(list(finished := iter(share(0)))) == 2
    assert list(resumed(share(1), saved(finished))) == []


def test_whole_batches_are_dealt_alike_where_records_are_skipped(tmp_path):
    path = put(tmp_path / "data", [*examples(5), b"\xff", *examples(20)[5:]])

    def share(rank):
        return TFRecordDataset(path, on_error="skip").parse(ID).batch(2).distribute(rank, 2).prefetch(2)

    assert ids(resumed(share(1), saved(advanced(share(0), 3)))) == [14, 15, 18, 19]


@pytest.mark.parametrize("depth", [1, 2])
def test_a_share_inside_an_interleave_suits_only_its_rank(tmp_path, depth):
    names = shards(tmp_path, examples(48), [24, 24])

    def share(rank, world_size):
        def opened(name, left):
            if left:
                return Dataset.from_tensor_slices([name]).flat_map(lambda name: opened(name, left - 1))
            return TFRecordDataset(name).global_shuffle(1).distribute(rank, world_size)

        return Dataset.from_tensor_slices(names).interleave(lambda name: opened(name, depth - 1), 2).parse(ID)

    state = saved(advanced(share(0, 2), 4))
    assert ids(resumed(share(0, 2), state)) == ids(share(0, 2))[4:]
    for other in (share(1, 2), share(0, 3)):
        with pytest.raises(InvalidArgumentError, match='"rank": 0, "world_size": 2'):
            resumed(other, state)


@pytest.mark.parametrize("block_size", [1, 4])
def test_a_short_last_batch_ends_the_epoch_for_all_ranks(tmp_path, block_size):
    records = TFRecordDataset(put(tmp_path / "data", examples(17)))

    def share(rank, world_size):
        return (
            records.global_shuffle(1).distribute(rank, world_size, "uneven", block_size=block_size).parse(ID).batch(3)
        )

    state = saved(advanced(share(1, 2), 3))
    assert ids(resumed(share(0, 2), state)) == ids(resumed(share(0, 1), state)) == []


@pytest.mark.parametrize(
    "build",
    [
        lambda path, rank: TFRecordDataset(path).global_shuffle(1).distribute(rank, 2, "uneven").repeat(3).parse(ID),
        lambda path, rank: TFRecordDataset(path, on_error="skip").global_shuffle(1).parse(ID).distribute(rank, 2),
    ],
    ids=["uneven shares that repeat", "records that may be skipped"],
)
def test_ranks_that_may_drift_apart_keep_their_own_states(tmp_path, build):
    path = put(tmp_path / "data", examples(7))
    state = saved(advanced(build(path, 1), 2))
    assert ids(resumed(build(path, 1), state)) == ids(build(path, 1))[2:]
    with pytest.raises(InvalidArgumentError, match=r"repeat equal shares.*bad records are skipped"):
        resumed(build(path, 0), state)


@pytest.mark.parametrize(
    "share",
    [
        lambda files, world: files.distribute(0, world),
        lambda files, world: files.global_shuffle(1).distribute(0, world).shuffle(4, seed=1),
        lambda files, world: files.global_shuffle(1).distribute(0, world).parse(ID).filter(is_even),
    ],
)
def test_a_change_of_ranks_that_would_lose_records_is_refused(folder, share):
    state = saved(advanced(share(Files(folder, 1)(), 2), 2))
    with pytest.raises(InvalidArgumentError, match="The number of ranks can change only after global_shuffle"):
        resumed(share(Files(folder, 1)(), 3), state)


# Refusals


@pytest.mark.parametrize(
    "other",
    [
        lambda files: files().shuffle(8, seed=2).parse(ID).batch(2),
        lambda files: files().shuffle(9, seed=1).parse(ID).batch(2),
        lambda files: files().shuffle(8, seed=1).parse(ID).batch(3),
        lambda files: files().shuffle(8, seed=1).parse(LISTS).batch(2),
        lambda files: files(num_parallel_reads=2).shuffle(8, seed=1).parse(ID).batch(2),
    ],
)
def test_a_state_of_another_pipeline_is_refused_and_the_iterator_goes_on(folder, other):
    files = Files(folder, 1)
    state, iterator = saved(iter(files().shuffle(8, seed=1).parse(ID).batch(2))), iter(other(files))
    with pytest.raises(InvalidArgumentError, match=r"another pipeline: its step \d is \{'step': .*, not \{'step': "):
        iterator.load_state_dict(state)
    assert sorted(ids(iterator)) == list(range(30))


def test_a_state_of_other_files_is_refused(tmp_path):
    first, second = put(tmp_path / "a", [b"a"] * 9), put(tmp_path / "b", [b"b"] * 9)
    state = saved(advanced(TFRecordDataset([first, second]), 2))
    longer = put(tmp_path / "c", [b"b"] * 10)
    for names in ([second, first], [first], [first, first], [first, longer]):
        with pytest.raises(InvalidArgumentError, match="other files"):
            resumed(TFRecordDataset(names), state)


def test_a_state_of_other_listed_names_is_refused(tmp_path):
    def opened(folder, *names):
        paths = [put(tmp_path / folder / name, [name.encode()] * 3) for name in names]
        return Dataset.from_tensor_slices(paths).flat_map(TFRecordDataset)

    state = saved(advanced(opened("here", "a", "b"), 2))
    assert list(resumed(opened("moved", "a", "b"), state)) == [b"a", b"b", b"b", b"b"]
    with pytest.raises(InvalidArgumentError, match="other files"):
        resumed(opened("here", "b", "a"), state)


def test_a_buffered_record_that_has_changed_is_an_error(tmp_path):
    records = payloads(50)
    dataset = TFRecordDataset(put(tmp_path / "data", records)).shuffle(50, seed=1)
    state = saved(iterator := advanced(dataset, 1))
    put(tmp_path / "data", overwrite(framed(records), offsets(records)[20] + 13, b"xx"))
    assert records[20] in list(iterator) and drain(resumed(dataset, state)).error.record == 20


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"version": 3}, "has version 3, and this tfrio reads up to 2"),
        ({"version": 3, "position": ...}, "has version 3"),
        ({"version": 1}, "not a state"),
        ({"position": ...}, "not a state"),
        ({"position": None}, "not a state"),
        ({"position": "{"}, "damaged"),
        ({"seeds": [1, 2]}, "not a state"),
        ({"epoch": "one"}, "not a state"),
        ({"epoch": 2**64}, "not a state"),
        ({"seeds": [-1]}, "not a state"),
        ({"ranks": [0.5]}, "not a state"),
        ({"position": "\ud800"}, "not a state"),
    ],
)
def test_what_is_no_state_is_refused(folder, change, complaint):
    state = saved(advanced(dataset := Files(folder, 1)().shuffle(3), 2)) | change
    with pytest.raises(InvalidArgumentError, match=complaint):
        resumed(dataset, {key: value for key, value in state.items() if value is not ...})


def test_what_cannot_be_read_again_has_no_state(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FailedPreconditionError, match="pipe"):
        iter(TFRecordDataset(tmp_path / "pipe")).state_dict()
    with pytest.raises(FailedPreconditionError, match="generator"):
        iter(Dataset.from_generator(lambda: [1])).state_dict()


# Users store states, so these values must never change.


@pytest.fixture
def numbered(tmp_path):
    return shards(tmp_path, [tfrio.serialize_example({"id": number}) for number in range(12)], [5, 7])


STORED = {
    "version": 1,
    "pipeline": [
        "TFRecordDataset(num_parallel_reads=2, on_error=raise)",
        "shuffle(3, seed=5)",
        "repeat(2)",
        "parse(1 features, 351363e5)",
        "map(dict)",
        "shuffle(3, seed=6)",
        "batch(3)",
    ],
    "files": "2 files, bdd4a80a2cc8a0617774e62bfb13fadb",
    "epoch": 0,
    "seeds": [5, 6],
    "ranks": [],
    "position": '{"scopes":[],"files":[[[0,7],0]],"records":[[0,0,2,62,1,31,0],[0,0,4,124,1,31,0]],'
    '"root":[[],[],[[[],[],[[[6],[{"d":[[0,3],{"d":[[0,4],0]}]},{"d":[[0,3],{"d":[[0,4],1]}]}],'
    "[[[],[],[[[8],[],[[[0,0],[],[[[0],[],[[[0,0,0,0,0],[],[[[0],[],[]]]]]]]]]]]]]]]]]]}",
}


def test_a_stored_state_still_loads(numbered):
    records = TFRecordDataset(numbered, num_parallel_reads=2).shuffle(3, seed=5).repeat(2)
    dataset = records.parse(ID).map(dict).shuffle(3, seed=6).batch(3)
    assert ids(resumed(dataset, STORED)) == [4, 8, 9, 11, 2, 10, 0, 5, 2, 1, 8, 4, 10, 3, 11, 6, 7, 9]


def test_a_stored_state_with_an_open_file_still_loads(numbered):
    state = STORED | {
        "pipeline": ["TFRecordDataset(num_parallel_reads=1, on_error=raise)", "shuffle(3, seed=5)"],
        "seeds": [5],
        "position": '{"scopes":[],"files":[[[0,1],0],[[0,1],1]],"records":[[0,0,4,124,1,31,0],[1,0,0,0,1,31,0]],'
        '"root":[[4],[0,1],[[[0,0,0,1],[{"n":[1,0]}],[[[2],[],[]],[[1,31],[],[]]]]]]}',
    }
    records = resumed(TFRecordDataset(numbered).shuffle(3, seed=5), state)
    assert [tfrio.parse_single_example(record, ID)["id"] for record in records] == [6, 5, 4, 8, 7, 11, 9, 10]


@pytest.mark.parametrize(
    ("shuffle", "orders"),
    [
        (
            lambda files: files.shuffle(6, seed=42),
            [[1, 4, 3, 7, 2, 8, 11, 5, 0, 10, 9, 6], [0, 1, 5, 8, 7, 6, 10, 3, 4, 2, 9, 11]],
        ),
        (
            lambda files: files.global_shuffle(42),
            [[2, 9, 5, 8, 4, 10, 1, 3, 6, 0, 7, 11], [10, 9, 7, 2, 11, 6, 1, 4, 8, 5, 0, 3]],
        ),
        (
            lambda files: files.global_shuffle(42, block_size=5),
            [[10, 11, 5, 6, 7, 8, 9, 0, 1, 2, 3, 4], [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]],
        ),
        (
            lambda files: Dataset.sample_from_datasets([files.take(6), files.skip(6)], seed=42),
            [[0, 6, 7, 8, 1, 9, 10, 2, 3, 4, 5, 11], [0, 1, 2, 6, 3, 4, 5, 7, 8, 9, 10, 11]],
        ),
    ],
)
def test_seeds_keep_their_orders(numbered, shuffle, orders):
    dataset = shuffle(TFRecordDataset(numbered)).parse(ID)
    assert [ids(dataset), ids(dataset)] == orders


@pytest.mark.parametrize(
    ("held", "damage"),
    [
        (lambda ids: ids, lambda item: item["number"].update(value=9)),
        (lambda ids: ids.batch(2), lambda item: item["list"].clear()),
        (lambda ids: Dataset.zip(ids, ids), lambda item: item["list"].pop()),
    ],
)
def test_a_state_that_holds_an_impossible_element_is_refused(held, damage):
    dataset = held(Dataset.from_tensor_slices(np.arange(9))).shuffle(2, seed=0)
    state = saved(advanced(dataset, 1))
    position = json.loads(state["position"])
    damage(position["stages"][-1]["held"][0])
    with pytest.raises(InvalidArgumentError, match="state"):
        resumed(dataset, state | {"position": json.dumps(position)})
