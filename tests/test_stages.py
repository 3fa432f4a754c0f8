"""The stages that choose, order, combine and map elements."""

import pickle
import re
import threading

import numpy as np
import pytest
from elements import assert_fits, is_native, listed, plain, stored

import tfrio
from tfrio import Dataset, FixedLenFeature, RaggedFeature, TFRecordDataset, VarLenFeature, int64
from tfrio.errors import DataLossError, InvalidArgumentError, NotFoundError, SkippedDataWarning

NUMBER = {"n": FixedLenFeature([], int64)}
SPEC = NUMBER | {
    "sparse": VarLenFeature(int64),
    "ragged": RaggedFeature(int64, "sparse", [RaggedFeature.RowLengths("k")]),
}


def row(n):
    return {"n": n, "sparse": np.arange(n % 4), "k": [0, n % 4]}


def numbers(dataset):
    return [element["n"] for element in listed(dataset)]


def as_pair(element):
    return element["n"], {"ragged": element["ragged"]}


@pytest.fixture
def records(tmp_path):
    return stored(tmp_path / "data", map(row, range(10)))


@pytest.fixture(params=["bytes", "dicts", "tuples", "batches"])
def dataset(request, records):
    """Ten distinct elements."""
    parsed = records.parse(SPEC)
    return {"bytes": records, "dicts": parsed, "tuples": parsed.map(as_pair), "batches": parsed.batch(1)}[request.param]


@pytest.fixture
def files(tmp_path):
    for name, count in zip("abcd", (3, 1, 4, 2), strict=True):
        stored(tmp_path / name, [f"{name}{number}".encode() for number in range(count)])
    return [str(tmp_path / name) for name in "abcd"]


def text(dataset):
    return b" ".join(dataset).decode()


SELECTIONS = {
    "take": (lambda ds: ds.take(3), [0, 1, 2]),
    "take none": (lambda ds: ds.take(0), []),
    "take all": (lambda ds: ds.take(-1).take(99), range(10)),
    "skip": (lambda ds: ds.skip(7), [7, 8, 9]),
    "skip all": (lambda ds: ds.skip(-1), []),
    "shard": (lambda ds: ds.shard(4, 1), [1, 5, 9]),
    "repeat": (lambda ds: ds.take(2).repeat(2), [0, 1, 0, 1]),
    "repeat never": (lambda ds: ds.repeat(0), []),
    "repeat nothing": (lambda ds: ds.take(0).repeat(), []),
    "repeat endlessly": (lambda ds: ds.repeat().skip(18).take(3), [8, 9, 0]),
    "shuffle by one": (lambda ds: ds.shuffle(1), range(10)),
    "concatenate": (lambda ds: ds.skip(8).concatenate(ds.take(1)), [8, 9, 0]),
    "cache": (lambda ds: ds.take(2).cache().repeat(2), [0, 1, 0, 1]),
    "prefetch": (lambda ds: ds.prefetch(2).take(4).prefetch(tfrio.AUTOTUNE), range(4)),
    "ignore_errors": (lambda ds: ds.ignore_errors(), range(10)),
    "sample": (lambda ds: Dataset.sample_from_datasets([ds.take(2), ds], [1, 0]), [0, 1]),
}


@pytest.mark.parametrize("name", SELECTIONS)
def test_selecting_elements(dataset, name):
    stage, positions = SELECTIONS[name]
    elements = plain(list(dataset))
    for selected in (stage(dataset), pickle.loads(pickle.dumps(stage(dataset)))):
        assert plain(list(selected)) == plain(list(selected)) == [elements[position] for position in positions]
        assert selected.count() == len(selected) == selected.cardinality() == len(positions)


@pytest.mark.parametrize("name", SELECTIONS)
def test_selecting_runs_natively_on_either_side_of_a_parse(records, name):
    stage, _ = SELECTIONS[name]
    before, after = stage(records).parse(SPEC).batch(3), stage(records.parse(SPEC)).batch(3)
    assert is_native(before) and is_native(after)
    assert plain(list(before)) == plain(list(after)) == plain(list(stage(records.parse(SPEC).map(dict)).batch(3)))


def test_zip_and_enumerate(dataset):
    elements = plain(list(dataset))
    assert plain(list(Dataset.zip(dataset, dataset.skip(8)))) == [elements[0::8], elements[1::8]]
    assert plain(list(Dataset.zip({"a": (dataset.take(1),)}))) == [{"a": elements[:1]}]
    assert [(int(number), plain(element)) for number, element in dataset.enumerate(5)] == list(enumerate(elements, 5))
    for combined in (dataset.enumerate(), Dataset.zip({"a": dataset, "b": Dataset.range(3)}).batch(2)):
        assert_fits(combined.element_spec, next(iter(combined)))


def test_a_shuffle_moves_elements_no_further_forward_than_its_buffer(tmp_path):
    order = numbers(stored(tmp_path / "data", map(row, range(200))).shuffle(10, seed=0).parse(NUMBER))
    assert order != sorted(order) == list(range(200))
    assert max(number - position for position, number in enumerate(order)) == 9


@pytest.mark.parametrize(
    "holder", [lambda data: data, lambda data: data.shuffle(700, seed=1), Dataset.cache, lambda data: data.prefetch(99)]
)
def test_a_shuffle_reuses_only_memory_that_no_later_stage_holds(tmp_path, holder):
    rows = [[number] * (20 + number % 9) for number in range(200, 5200)]
    records = stored(tmp_path / "data", [{"ids": ids} for ids in rows])
    dataset = holder(records.shuffle(50, seed=0)).parse({"ids": RaggedFeature(int64)}).batch(64)
    for _ in range(2):
        assert sorted(ids for batch in dataset for ids in batch["ids"].to_list()) == rows


def test_each_pass_of_a_shuffle_is_new_and_follows_from_the_seed(dataset):
    def passes(**options):
        shuffled = dataset.shuffle(10, **options)
        return plain([list(shuffled), list(shuffled)])

    first, second = passes(seed=1)
    assert first != second and [first, second] == passes(seed=1) != passes(seed=2)
    first, second = passes(reshuffle_each_iteration=False)
    assert first == second
    repeated = plain(list(dataset.shuffle(10, seed=1).repeat(2)))
    assert repeated[:10] != repeated[10:]


def test_the_order_does_not_depend_on_threads_or_on_where_a_stage_runs(tmp_path):
    stored(tmp_path / "data", map(row, range(3000)))
    orders = [
        numbers(detour(TFRecordDataset(tmp_path / "data", threads=threads).parse(NUMBER)).shuffle(99, seed=3).batch(64))
        for threads in (1, 2, 8)
        for detour in (lambda ds: ds, lambda ds: ds.map(dict))
    ]
    assert all(order == orders[0] for order in orders)


@pytest.mark.parametrize(
    ("reads", "order"),
    [
        (None, "a0 a1 a2 b0 c0 c1 c2 c3 d0 d1"),
        (tfrio.AUTOTUNE, "a0 a1 a2 b0 c0 c1 c2 c3 d0 d1"),
        (2, "a0 b0 a1 a2 c0 c1 d0 c2 d1 c3"),
        (3, "a0 b0 c0 a1 c1 a2 d0 c2 d1 c3"),
    ],
)
def test_parallel_reads_set_the_order(files, reads, order):
    assert text(TFRecordDataset(files, num_parallel_reads=reads)) == order
    assert text(TFRecordDataset(Dataset.from_tensor_slices(files), num_parallel_reads=reads)) == order


def test_interleave(files):
    names = Dataset.from_tensor_slices(files)
    assert text(names.interleave(TFRecordDataset, 2, 2)) == "a0 a1 b0 a2 c0 c1 d0 d1 c2 c3"
    assert text(names.interleave(TFRecordDataset)) == "a0 b0 c0 d0 a1 c1 d1 a2 c2 c3"
    assert text(names.flat_map(lambda name: TFRecordDataset(name).take(1))) == "a0 b0 c0 d0"
    assert listed(Dataset.range(4).flat_map(Dataset.range)) == [0, 0, 1, 0, 1, 2]
    with pytest.raises(TypeError, match=r"must return a tfrio\.Dataset, not list"):
        list(names.flat_map(lambda name: [name]))


def test_interleaved_files_are_parsed_natively(records, tmp_path):
    names = Dataset.from_tensor_slices([str(tmp_path / "data")] * 2)
    expected = plain(list(TFRecordDataset([tmp_path / "data"] * 2, num_parallel_reads=2).parse(SPEC).batch(4)))
    for parsed in (
        names.interleave(TFRecordDataset).parse(SPEC),
        names.interleave(lambda n: TFRecordDataset(n).parse(SPEC)),
    ):
        assert plain(list(parsed.batch(4))) == expected
        assert "native  parse n, sparse, ragged into batches" in parsed.batch(4).explain()
        with pytest.raises(InvalidArgumentError, match="padded_shapes names"):
            parsed.padded_batch(2, {"missing": 1})


def test_inner_datasets_are_parsed_alike_unless_mapped(records):
    def inner(number):
        return records.take(2).parse({"n": FixedLenFeature([], int64), "k": VarLenFeature(int64)} if number else NUMBER)

    with pytest.raises(InvalidArgumentError, match="differs from its first"):
        list(Dataset.range(2).flat_map(inner))
    assert numbers(Dataset.range(2).flat_map(lambda number: inner(number).map(dict))) == [0, 1, 0, 1]


def test_a_missing_file_fails_in_its_place(files):
    elements = iter(Dataset.from_tensor_slices([files[1], files[1] + "?x"]).flat_map(TFRecordDataset))
    assert next(elements) == b"b0"
    with pytest.raises(NotFoundError):
        next(elements)


def test_list_files(files, tmp_path):
    names = [name.encode() for name in files]
    assert list(Dataset.list_files([tmp_path / "[cd]", tmp_path / "[ab]"], shuffle=False)) == names
    shuffled = Dataset.list_files(tmp_path / "*", seed=0)
    passes = {tuple(shuffled) for _ in range(6)}
    assert len(passes) > 1 and all(sorted(order) == names for order in passes)
    with pytest.raises(InvalidArgumentError, match="no file matches"):
        Dataset.list_files(tmp_path / "z*")


def test_sampling_follows_the_weights(files):
    parts = [TFRecordDataset(files[1]).repeat(), TFRecordDataset(files[3]).repeat()]
    mixed = Dataset.sample_from_datasets(parts, [3, 1], seed=0).take(2000)
    first = list(mixed)
    assert 1400 < first.count(b"b0") < 1600 and first != list(mixed)
    fixed = Dataset.sample_from_datasets(parts, seed=0, rerandomize_each_iteration=False).take(50)
    assert list(fixed) == list(fixed)


def test_sampling_ends_with_the_last_dataset_or_the_first(files):
    parts = [TFRecordDataset(files[0]), TFRecordDataset(files[2])]
    assert sorted(Dataset.sample_from_datasets(parts, seed=0)) == [*parts[0], *parts[1]]
    stopping = Dataset.sample_from_datasets([parts[0], parts[1].repeat()], seed=0, stop_on_empty_dataset=True)
    assert [record for record in stopping if record < b"b"] == list(parts[0])


def test_datasets_with_different_specs_are_joined_by_value(records):
    other = records.parse({"n": RaggedFeature(int64, "k")}).map(lambda element: {"n": element["n"][1]})
    assert numbers(records.parse(NUMBER).take(1).concatenate(other.skip(7)).batch(4)) == [[0, 3, 0, 1]]
    with pytest.raises(TypeError, match="differ in type"):
        records.concatenate(Dataset.range(2))


def test_functions_get_the_parts_of_a_tuple():
    pairs = Dataset.from_tensor_slices(([1, 2, 3, 4], [5, 0, 7, 8]))
    assert listed(pairs.filter(lambda _, b: b).take_while(lambda a, _: a < 4).map(lambda a, b: a * b)) == [5, 21]


def test_a_parallel_map_overlaps_its_calls_and_keeps_the_order():
    barrier = threading.Barrier(3, timeout=30)

    def meet(number):
        barrier.wait()
        return number

    assert listed(Dataset.range(12).map(meet, num_parallel_calls=3)) == list(range(12))


@pytest.mark.parametrize("threads", [None, 4])
def test_an_error_in_a_function_comes_after_the_good_elements(threads):
    elements = iter(Dataset.range(9).map(lambda n: 6 // (2 - int(n)), threads).prefetch(2))
    assert [next(elements), next(elements)] == [3, 6]
    with pytest.raises(ZeroDivisionError):
        next(elements)
    assert list(elements) == []


def test_a_map_may_draw_reproducible_numbers(records):
    def draws(threads):
        return records.map(lambda _, rng: rng.random(), threads, with_rng=True)

    dataset = draws(None)
    first = list(dataset)
    assert first == list(draws(4)) and len({*first, *dataset}) == 20


def test_a_cache_runs_its_input_once_and_hands_out_copies():
    calls = []
    cached = Dataset.range(3).map(lambda n: calls.append(n) or np.full(1, n)).cache()
    for array in cached:
        array += 10
    assert listed(cached) == [[0], [1], [2]] and len(calls) == 3


def test_a_cache_outlives_its_files(records, tmp_path):
    cached = records.parse(NUMBER).cache()
    assert numbers(cached.take(2)) == [0, 1] and numbers(cached) == list(range(10))
    (tmp_path / "data").unlink()
    assert numbers(cached.batch(10)) == [list(range(10))]


def test_sources_in_memory():
    rows = {"a": np.eye(2, dtype=int), "b": ["x", "y\0"], "c": tfrio.RaggedArray([1, 2], [0, 0, 2])}
    assert listed(Dataset.from_tensor_slices(rows)) == [
        {"a": [1, 0], "b": b"x", "c": []},
        {"a": [0, 1], "b": b"y\0", "c": [1, 2]},
    ]
    assert listed(Dataset.from_tensors(([1, 2], "x"))) == [([1, 2], b"x")]
    assert listed(Dataset.from_generator(range, args=(2,)).repeat(2)) == [0, 1, 0, 1]
    assert listed(Dataset.range(5, 0, -2)) == [5, 3, 1]
    with pytest.raises(InvalidArgumentError, match="first axis of the same size"):
        Dataset.from_tensor_slices(([1], [1, 2]))


def test_group_by_window():
    windows = Dataset.range(7).group_by_window(lambda n: n % 2, lambda _, window: window.batch(3), 3)
    assert listed(windows) == [[0, 2, 4], [1, 3, 5], [6]]


def test_lengths(records, tmp_path):
    assert records.cardinality() == tfrio.UNKNOWN_CARDINALITY
    assert records.repeat().cardinality() == tfrio.INFINITE_CARDINALITY
    assert len(records.parse(NUMBER).batch(3)) == 4 and len(records.batch(3, True).unbatch()) == 9
    with tfrio.TFRecordWriter(tmp_path / "zipped", "GZIP") as writer:
        writer.write_records([b""] * 5)
    for unknown in (
        TFRecordDataset(tmp_path / "zipped"),
        records.parse(NUMBER).filter(lambda element: element["n"] % 2),
    ):
        with pytest.raises(TypeError, match=r"count\(\)"):
            len(unknown)
        assert unknown and unknown.count() == len(unknown) == 5
    with pytest.raises(InvalidArgumentError, match="endless"):
        records.repeat().count()


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda ds: ds.shuffle(0), ValueError, "buffer_size must be at least 1"),
        (lambda ds: ds.shard(2, 2), ValueError, "index must be below num_shards"),
        (lambda ds: ds.take(1.5), TypeError, "count must be an integer"),
        (lambda ds: ds.map(None), TypeError, "map_func must be a function"),
        (lambda ds: ds.map(len, 0), ValueError, "num_parallel_calls"),
        (lambda ds: ds.cache("s3://b/file"), ValueError, "local file"),
        (lambda ds: ds.unbatch(), ValueError, "a scalar cannot be unbatched"),
        (lambda ds: Dataset.zip(ds, 3), TypeError, "tfrio datasets"),
        (lambda ds: Dataset.sample_from_datasets([ds], [0]), ValueError, "not all 0"),
    ],
)
def test_wrong_arguments_fail_when_the_dataset_is_built(records, build, error, message):
    with pytest.raises(error, match=message):
        build(records)


class TestSkipping:
    @pytest.fixture
    def path(self, tmp_path):
        """Record 1 is no Example, and record 4 has the wrong type."""
        stored(tmp_path / "bad", [row(0), b"\xff", row(2), row(3), {"n": "four"}, row(5), row(6)])
        return tmp_path / "bad"

    @pytest.mark.parametrize(
        "build",
        [
            lambda path: TFRecordDataset(path, on_error="skip").parse(SPEC).batch(3),
            lambda path: TFRecordDataset(path, on_error="skip").batch(3).parse(SPEC),
            lambda path: TFRecordDataset(path, on_error="skip").ignore_errors().parse(SPEC).padded_batch(3),
            lambda path: (
                TFRecordDataset(path, on_error="skip").parse(SPEC).bucket_by_sequence_length("sparse", [9], [3, 3])
            ),
            lambda path: TFRecordDataset(path, on_error="skip").parse(SPEC).map(dict).batch(3),
            lambda path: TFRecordDataset(path, on_error="skip").map(bytes).parse(SPEC).batch(3),
            lambda path: TFRecordDataset(path, on_error="skip").map(bytes).batch(3).parse(SPEC),
            lambda path: TFRecordDataset(path, on_error="skip").cache().parse(SPEC).batch(3),
            lambda path: TFRecordDataset(path).parse(SPEC).ignore_errors().batch(3),
            lambda path: TFRecordDataset(path).parse(SPEC).batch(3).ignore_errors(),
            lambda path: TFRecordDataset(path).batch(3).parse(SPEC).ignore_errors(),
            lambda path: Dataset.list_files(path).interleave(TFRecordDataset).parse(SPEC).batch(3).ignore_errors(),
        ],
    )
    def test_a_bad_record_is_dropped_and_its_batch_is_filled(self, path, build):
        elements = iter(build(path))
        with pytest.warns(SkippedDataWarning):
            assert numbers(list(elements)) == [[0, 2, 3], [5, 6]]
        assert [(entry.path, entry.record) for entry in elements.skipped] == [(str(path), 1), (str(path), 4)]

    def test_ignore_errors_covers_only_earlier_stages(self, path):
        with pytest.raises(InvalidArgumentError, match="record 1"):
            list(TFRecordDataset(path).ignore_errors().parse(SPEC).batch(3))
        with pytest.raises(ZeroDivisionError):
            list(Dataset.range(2).ignore_errors().map(lambda n: 1 // int(n)))

    def test_ignore_errors_covers_functions_and_missing_files(self, files):
        with pytest.warns(SkippedDataWarning, match="ZeroDivisionError"):
            assert listed(Dataset.range(3).map(lambda n: 2 // int(n)).ignore_errors()) == [2, 1]
        with pytest.warns(SkippedDataWarning, match="missing"):
            names = Dataset.from_tensor_slices([files[0] + "missing", files[1]])
            assert text(names.flat_map(TFRecordDataset).ignore_errors()) == "b0"

    def test_ignore_errors_covers_an_element_with_no_rows(self):
        rows = Dataset.range(3).map(lambda n: n if n == 1 else [n, n]).unbatch()
        with pytest.raises(InvalidArgumentError, match="first axis"):
            list(rows)
        with pytest.warns(SkippedDataWarning, match="first axis"):
            assert listed(rows.ignore_errors()) == [0, 0, 2, 2]

    def test_ignore_errors_drops_a_whole_batch_that_numpy_cannot_fill(self):
        lists = Dataset.range(4).map(lambda n: [n] * (3 if n == 1 else 1))
        with pytest.warns(SkippedDataWarning, match="at most 1"):
            assert listed(lists.padded_batch(2, [1]).ignore_errors()) == [[[2], [3]]]

    def test_a_bad_checksum_costs_one_record(self, records, tmp_path):
        data = bytearray((tmp_path / "data").read_bytes())
        data[14] ^= 1
        (tmp_path / "data").write_bytes(data)
        with pytest.raises(DataLossError):
            list(records.parse(NUMBER))
        for dataset in (records.parse(NUMBER).batch(5).ignore_errors(), records.ignore_errors().parse(NUMBER).batch(5)):
            with pytest.warns(SkippedDataWarning):
                assert numbers(dataset) == [[1, 2, 3, 4, 5], [6, 7, 8, 9]]


def test_small_records_do_not_put_off_the_checkpoints_among_large_ones(tmp_path):
    for name, count, size in (("small", 60_000, 0), ("large", 2000, 10_000)):
        with tfrio.TFRecordWriter(tmp_path / name) as writer:
            writer.write_batch({"n": np.arange(count), "filler": [bytes(size)] * count})
    records = TFRecordDataset([tmp_path / "small", *[tmp_path / "large"] * 20])
    with iter(records.shuffle(100, seed=0).parse(NUMBER).batch(100)) as batches:
        for _ in range(990):
            next(batches)
        replayed = re.findall(r'"passed":(\d+)', batches.state_dict()["position"])
    assert 0 < sum(map(int, replayed)) < 10_000


@pytest.mark.parametrize("step", ["map", "filter"])
def test_an_exception_of_a_function_names_its_record(tmp_path, step):
    parsed = stored(path := tmp_path / "data", [{"n": 1}, {"n": 0}]).parse(NUMBER)
    with pytest.raises(ZeroDivisionError) as caught:
        list(getattr(parsed, step)(lambda row: 1 // int(row["n"]) > 0))
    assert caught.value.__notes__ == [f"raised for {path}, record 1, offset {path.stat().st_size // 2}"]
