"""Everything else holds through compiled steps, however the passes place them."""

import contextlib
import functools
import itertools
import pickle
import random
import warnings

import numpy as np
import pytest
from elements import is_native, listed, plain, stored
from jit_rows import FEATURES, records, same

import tfrio
from tfrio import FixedLenFeature, RaggedFeature, VarLenFeature, errors, jit, ops
from tfrio._plan.planner import Planner
from tfrio._read import iterator

SCALARS = {key: FEATURES[key] for key in ("n", "x")}


def odd(row):
    return row["n"] % 2 == 1


def bump(row):
    return row | {"n": row["n"] + 1, "x": row["x"] * 2}


def fails_at_fives(row):
    return row | {"x": row["x"] + row["x"][(row["n"] % 5 == 0) * 3]}


# Each takes a dataset of single rows, and the mark or a function that leaves it off.
STEPS = [
    lambda ds, mark: ds.map(mark(bump)),
    lambda ds, mark: ds.map(mark(lambda row: row | {"n": row["n"] * 3})),
    lambda ds, mark: ds.filter(mark(odd)),
    lambda ds, mark: ds.filter(mark(lambda row: row["n"] % 3)),
    lambda ds, mark: ds.take_while(mark(lambda row: row["n"] != 37)),
    lambda ds, mark: ds.map(mark(fails_at_fives)).ignore_errors(),
    lambda ds, _: ds.shuffle(7, seed=1),
    lambda ds, _: ds.skip(2),
    lambda ds, _: ds.take(30),
    lambda ds, _: ds.repeat(2),
    lambda ds, _: ds.shard(3, 1),
    lambda ds, _: ds.distribute(1, 2),
    lambda ds, _: ds.cache(),
    lambda ds, _: ds.prefetch(2),
    lambda ds, _: ds.cast({"x": "float64"}),
    lambda ds, _: ds.filter(lambda row: row["n"] != 4),
    lambda ds, _: ds.concatenate(ds),
]
ENDINGS = [
    lambda ds, _: ds,
    lambda ds, _: ds.padded_batch(4, drop_remainder=True),
    lambda ds, _: ds.padded_batch(4, pad_to_multiple_of=2, padding_values=-1, with_lengths=True),
    lambda ds, _: ds.ragged_batch(3),
    lambda ds, mark: ds.map(mark(lambda row: (row["n"], row["x"]))).batch(5),
    lambda ds, mark: ds.padded_batch(4).map(mark(lambda batch: batch["x"] + batch["x"][::-1])),
    lambda ds, mark: ds.padded_batch(4).filter(mark(lambda batch: batch["n"].sum() % 2)).unbatch(),
    lambda ds, mark: ds.bucket_by_sequence_length(mark(lambda row: row["n"] % 7), [2, 4], [2, 3, 4]),
    lambda ds, mark: ds.enumerate().map(mark(lambda number, row: number + row["n"])),
    lambda ds, _: ds.distribute(1, 4, "pad").padded_batch(2),
]


def random_pipeline(seed, folder, mark, **options):
    dice = random.Random(seed)
    features, ending = dice.choice(
        [(FEATURES, dice.choice(ENDINGS)), (SCALARS, lambda ds, _: ds.batch(4)), (FEATURES, dice.choice(ENDINGS))]
    )
    dataset = tfrio.TFRecordDataset(folder / "rows", **options).parse(features)
    for step in [*dice.choices(STEPS, k=dice.randint(1, 5)), ending]:
        dataset = step(dataset, mark)
    return dataset


@pytest.mark.filterwarnings("ignore::tfrio.errors.SkippedDataWarning")
@pytest.mark.parametrize("seed", range(300))
def test_random_pipelines_equal_the_plain_ones_and_resume(tmp_path, seed):
    records(tmp_path, 45)
    expected = plain(list(random_pipeline(seed, tmp_path, lambda function: function)))
    assert plain(list(random_pipeline(seed, tmp_path, jit, threads=1))) == expected
    stop = random.Random(seed).randint(0, len(expected))
    with iter(random_pipeline(seed, tmp_path, jit, threads=8)) as first:
        before, state = list(itertools.islice(first, stop)), first.state_dict()
    with iter(random_pipeline(seed, tmp_path, jit)) as second:
        second.load_state_dict(state)
        assert plain(before + list(second)) == expected


def noisy(row, rng):
    return row["n"] + rng.random()


def test_draws_follow_seed_epoch_step_and_record(tmp_path):
    def drawn(seed=0, epoch=0, change=lambda ds: ds, end=lambda ds: ds, **options):
        dataset = end(change(records(tmp_path, 40, **options).parse(SCALARS)).map(jit(noisy), with_rng=True, seed=seed))
        dataset.set_epoch(epoch)
        return sorted(np.hstack(list(dataset)))

    usual = drawn()
    assert len({value % 1 for value in usual}) == 40
    assert drawn(threads=1) == drawn(end=lambda ds: ds.batch(7)) == usual
    assert drawn(change=lambda ds: ds.shuffle(9, seed=2).filter(lambda row: True)) == usual
    assert drawn(change=lambda ds: ds.filter(jit(odd)), end=lambda ds: ds.batch(3)) == usual[1::2]
    assert drawn(end=lambda ds: ds.distribute(1, 2)) == usual[20:]
    after_another = drawn(change=lambda ds: ds.map(jit(lambda row, rng: row), with_rng=True))
    for other in (drawn(seed=1), drawn(epoch=1), after_another):
        assert not set(other) & set(usual)


def test_a_cache_keeps_the_first_draws(tmp_path):
    noise = records(tmp_path).parse(SCALARS).map(jit(noisy), with_rng=True)
    cached, fresh = (listed(dataset.repeat(2)) for dataset in (noise.cache(), noise))
    assert cached[:12] == cached[12:]
    assert fresh[:12] != fresh[12:]


def test_a_state_outlives_the_passes_and_the_mark(tmp_path, monkeypatch):
    def build(mark):
        return records(tmp_path, 50).parse(SCALARS).filter(mark(odd)).map(mark(bump)).shuffle(5, seed=0).batch(3)

    with iter(build(jit)) as first:
        next(first)
        state, rest = first.state_dict(), plain(list(first))
    monkeypatch.setattr(iterator, "Planner", lambda: Planner(frozenset()))
    for mark in (jit, lambda function: function):
        with iter(build(mark)) as second:
            second.load_state_dict(state)
            assert plain(list(second)) == rest


def test_lambdas_pickle_as_graphs(tmp_path):
    def long(row):
        return sum(row["n"] + n for n in range(3000))

    dataset = records(tmp_path).parse(FEATURES).filter(jit(lambda row: row["n"] > 3 and row["n"] < 9)).map(jit(long))
    assert listed(pickle.loads(pickle.dumps(dataset))) == listed(dataset) == [3000 * n + 4498500 for n in range(4, 9)]


def test_only_what_is_used_is_parsed_and_only_once_it_has_passed(tmp_path):
    rows = stored(tmp_path / "a", [{"n": n, "x": [1.0] * (3 if n % 2 else 1), "ids": 0.5} for n in range(40)])
    dataset = rows.parse(FEATURES).filter(jit(odd)).map(jit(lambda row: row["x"] + row["n"])).batch(8)
    assert [batch[:, 0].tolist() for batch in dataset] == [list(range(n, min(n + 16, 42), 2)) for n in (2, 18, 34)]
    assert is_native(dataset)
    assert [len(batch["n"]) for batch in rows.parse(SCALARS).filter(jit(odd)).batch(8)] == [8, 8, 4]


def test_a_shuffle_after_a_map_holds_records(tmp_path):
    lines = records(tmp_path).parse(SCALARS).map(jit(bump)).shuffle(5).batch(2).explain().splitlines()
    assert [line.split()[1].partition("(")[0] for line in lines[2:-1]] == ["copy", "shuffle", "batch", "parse"]


@pytest.mark.parametrize(
    "end", [lambda ds: ds, lambda ds: ds.batch(3).unbatch(), lambda ds: ds.filter(jit(odd)).batch(1)]
)
def test_an_error_names_the_file_the_record_and_the_line(tmp_path, end):
    dataset, seen = end(records(tmp_path).skip(1).parse(SCALARS).map(jit(fails_at_fives))), []
    line = fails_at_fives.__code__.co_firstlineno + 1
    with pytest.raises(IndexError, match=f"rows, record 5, .*index 3 .*test_jit_pipelines.py, line {line}") as raised:
        seen.extend(np.ravel(row["n"])[0] for row in dataset)
    assert isinstance(raised.value, errors.InvalidArgumentError)
    assert seen in ([1, 2, 3, 4], [1, 3])


def test_ignore_errors_drops_only_that_record_and_only_of_earlier_steps(tmp_path):
    parsed = records(tmp_path).parse(SCALARS)
    with (
        warnings.catch_warnings(action="ignore"),
        iter(parsed.map(jit(fails_at_fives)).batch(4).ignore_errors()) as run,
    ):
        assert [batch["n"].tolist() for batch in run] == [[1, 2, 3, 4], [6, 7, 8, 9], [11]]
        assert [skipped.record for skipped in run.skipped] == [0, 5, 10]
    with pytest.raises(IndexError):
        list(parsed.map(jit(bump)).ignore_errors().map(jit(fails_at_fives)).batch(4))


def test_a_wrong_shape_names_its_record(tmp_path):
    parsed = records(tmp_path).parse(FEATURES)
    with pytest.raises(ValueError, match=r"record 0.*\[\[3\], \[0\]\] cannot be broadcast.*line"):
        list(parsed.map(jit(lambda row: row["x"] + row["ids"])))
    with pytest.raises(ValueError, match=r"record 1.*feature 'ids'.*use padded_batch"):
        list(parsed.map(jit(bump)).batch(2))


def test_arrays_that_a_function_makes_are_limited(tmp_path):
    parsed = records(tmp_path).parse(SCALARS, max_batch_bytes=8000)
    for make in (lambda row: ops.arange(row["n"] * 100).sum(), lambda row: np.tile(row["x"], row["n"] * 2**40).sum()):
        with pytest.raises(errors.ResourceExhaustedError, match=r"record 1.*max_batch_bytes=8000"):
            list(parsed.map(jit(make)).batch(12))


COMPOSITE = {
    "sparse": VarLenFeature(tfrio.int64),
    "ragged": RaggedFeature(tfrio.string, "words", [RaggedFeature.RowLengths("lengths")], tfrio.int32),
}


@pytest.mark.parametrize(
    "end",
    [
        lambda ds: ds,
        lambda ds: ds.padded_batch(3, with_lengths=True),
        lambda ds: ds.ragged_batch(3),
        lambda ds: ds.ragged_batch(3).cast({"sparse": "int8"}),
    ],
)
def test_sparse_and_ragged_arrays(tmp_path, end):
    def row(n):
        return {
            "sparse": np.arange(n % 3),
            "words": np.array([b"a", b"b", b"c"], object)[: n % 4],
            "lengths": [0, n % 4],
        }

    def function(row):
        hashed = row["ragged"].with_flat_values(ops.hash_bucket(row["ragged"].values, 9))
        return row | {"values": row["sparse"].values, "dense": row["sparse"].to_dense(), "hashed": hashed}

    def of_batches(batch):
        return batch["sparse"].to_dense(-1), batch["ragged"].to_dense(b"-"), batch["ragged"].values

    parsed = stored(tmp_path / "a", map(row, range(8))).parse(COMPOSITE)
    assert is_native(same(lambda f: end(parsed.map(f)), function))
    assert is_native(same(lambda f: parsed.batch(3).map(f), of_batches))


def test_padding_keeps_its_mark(tmp_path):
    share = records(tmp_path, 5).distribute(1, 2, "pad")
    marked = same(lambda f: share.parse(SCALARS).map(f).batch(3), lambda row: {"n": row["n"]})
    assert listed(marked) == [{"n": [2, 3, 4], "_padding": [False, False, True]}]
    same(lambda f: share.parse(SCALARS).batch(2).map(f), lambda batch: {"n": batch["n"]})
    same(share.map, lambda record: {"empty": record == b""})


def test_other_sources(tmp_path):
    rows = records(tmp_path)
    assert is_native(
        same(lambda f, g: rows.filter(f).map(g).batch(5), lambda r: r != b"", lambda r: ops.hash_bucket(r, 9))
    )
    same(lambda f: tfrio.Dataset.zip(tfrio.Dataset.range(5), rows.parse(SCALARS)).map(f), lambda n, row: n * row["x"])
    names = tfrio.Dataset.from_tensor_slices([str(tmp_path / "rows")] * 2)
    same(
        lambda f, g: (
            names.interleave(lambda name: tfrio.TFRecordDataset(name).parse(SCALARS).filter(f)).map(g).batch(5)
        ),
        odd,
        bump,
    )
    same(
        lambda f: rows.parse({"n": FixedLenFeature([], tfrio.int64)}).map(f).global_shuffle(1).batch(5),
        lambda row: -row["n"],
    )


def test_results_share_no_memory(tmp_path):
    table = np.arange(3)
    for first, second, constant in records(tmp_path).parse(SCALARS).map(jit(lambda row: (row["x"], row["x"], table))):
        first[:], constant[0] = 7, constant[0] + 1
        assert (second[1], constant[0]) == (-1, 1)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: np.concatenate([[7, 8], a, b[1:], a[-2:]]),
        lambda a, b: np.where(a > 2, a * a, 0.5)[:-1],
        lambda a, b: a[1:] - a[:-1],
        lambda a, b: a[:1] * 3 + b.size,
        lambda a, b: np.append(a[::2], b[a.size % 2 :]),
        lambda a, b: (a + 1)[2:] if a.size > 3 else np.append(b, 1),
    ],
)
def test_lists_that_run_together_give_what_each_would(tmp_path, function):
    rows = [{"a": range(n % 7), "b": range(n % 3, 2 * (n % 5))} for n in range(200)]
    spec = dict.fromkeys("ab", tfrio.FixedLenSequenceFeature([], tfrio.int64, allow_missing=True))
    parsed = stored(tmp_path / "data", [{key: np.int64(own) for key, own in row.items()} for row in rows]).parse(spec)
    plainly, marked = (
        parsed.filter(mark(lambda row: row["b"].size != 1)).map(mark(lambda row: function(row["a"], row["b"])))
        for mark in (lambda own: own, tfrio.jit)
    )
    assert plain(list(marked)) == plain(list(plainly))
    assert plain(list(marked.padded_batch(50))) == plain(list(plainly.padded_batch(50)))


def only_n(row):
    return row["n"]


@pytest.mark.filterwarnings("ignore::tfrio.errors.SkippedDataWarning")
@pytest.mark.parametrize("between", [lambda ds: ds, lambda ds: ds.prefetch(2)])
def test_what_ignore_errors_drops_does_not_follow_from_later_steps(tmp_path, between):
    rows = records(tmp_path).parse(FEATURES)
    for source in (rows, rows.filter(lambda row: True)):
        kept = between(source.map(jit(fails_at_fives), 2).ignore_errors())
        assert list(kept.map(jit(only_n))) == [n for n in range(12) if n % 5]
    one_id = records(tmp_path).parse(SCALARS | {"ids": FixedLenFeature([1], tfrio.int64)})
    assert list(between(one_id.ignore_errors()).map(jit(only_n))) == [1, 5, 9]


@pytest.mark.parametrize("between", [lambda ds: ds, lambda ds: ds.prefetch(2)])
def test_a_value_that_nothing_uses_cannot_fail_across_a_prefetch(tmp_path, between):
    rows = records(tmp_path).parse(FEATURES)
    named = tfrio.Dataset.from_tensor_slices([str(tmp_path / "rows")]).interleave(tfrio.TFRecordDataset, 1)
    for source in (rows, rows.filter(lambda row: True), named.parse(FEATURES)):
        kept = between(source.map(jit(fails_at_fives), 2)).map(jit(only_n)).ignore_errors()
        assert list(kept) == list(range(12))
        state = (next(first := iter(kept)), first.state_dict())[1]
        (second := iter(source.map(jit(fails_at_fives), 2).map(jit(only_n)).ignore_errors())).load_state_dict(state)
        assert list(second) == list(range(1, 12))


def test_a_marked_function_follows_one_and_padding(tmp_path):
    rows = records(tmp_path).parse(SCALARS)
    assert len(same(lambda f, g: rows.map(f).distribute(4, 5, "pad").map(g), bump, bump)) == 3


def test_a_state_of_a_graph_before_distribute_needs_no_pass(tmp_path, monkeypatch):
    share = records(tmp_path).parse(SCALARS).map(jit(bump)).shuffle(5, 1).distribute(1, 3)
    share.set_epoch(0)
    next(first := iter(share))
    monkeypatch.setattr(iterator.Iterator, "_planner", Planner(frozenset()))
    (second := iter(share)).load_state_dict(first.state_dict())
    assert plain(list(second)) == plain(list(first))


def test_a_marked_partial_has_its_functions_name(tmp_path):
    assert "filter(odd)" in records(tmp_path).parse(SCALARS).filter(jit(functools.partial(odd))).explain()


def test_arange_counts_in_its_bounds_type(tmp_path):
    bounds = tfrio.Dataset.from_tensor_slices(np.float32([0.3, 0.6, 1.1]))
    assert list(map(len, same(bounds.map, lambda x: ops.arange(0, x, 0.1)))) == [3, 6, 11]


def test_suppress_is_refused_as_try_is(tmp_path):
    def second(row):
        with contextlib.suppress(IndexError):
            return row["ids"][1]
        return row["n"]

    with pytest.raises(TypeError, match="try"):
        records(tmp_path).parse(FEATURES).map(jit(second))


def test_strings_that_are_left_out_do_not_count_against_the_limit(tmp_path):
    with tfrio.TFRecordWriter(tmp_path / "a") as writer:
        writer.write_example({"v": [b"x" * 1000, b"y" * 1000]})
    parsed = tfrio.TFRecordDataset(tmp_path / "a").parse(
        {"v": FixedLenFeature([2], tfrio.string)}, max_batch_bytes=4100
    )
    [stacked] = parsed.map(jit(lambda row: np.stack([row["v"][0]] * 4)))
    assert stacked.tolist() == [b"x" * 1000] * 4
