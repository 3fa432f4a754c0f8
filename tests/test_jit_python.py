"""A marked function keeps Python's own rules: for its numbers, its containers, its scopes and its objects."""

import argparse
import collections
import functools
import itertools
import time
import tracemalloc

import numpy as np
import pytest
from elements import is_native
from jit_rows import FEATURES, records, same

import tfrio
from tfrio import ops


@pytest.fixture
def parsed(tmp_path):
    return records(tmp_path).parse(FEATURES)


traceable, refused = [], []


def traces(function):
    traceable.append(function)
    return function


def refuses(reason):
    return lambda function: refused.append((function, reason))


# Comparisons


@traces
def membership(row):
    n, tenth = row["n"], row["n"].astype(np.float32) / 10
    floats = tenth in (0.1, 0.2), tenth in [np.float64(0.1), 0.3], tenth in {0.1, 0.5}, n + 2**53 in (2**53 + 1, 0.5)
    ranges = n in range(3, 1000), n in range(10, -5, -3), n in range(0), tenth in range(2)
    return floats, ranges, row["word"] in (None, b"w1"), (n, row["word"]) in [(1, b"w1"), (2, b"w1"), (3,)]


@traces
def compared_bytes(row):
    one, two = row["word"] == b"w1", row["word"] > b"w0"
    return one + two, one - two, row["x"] * (1 - one), row["x"] * (one * 0.5), one is True, two is not False


@traces
def compared_tuples(row):
    shape = row["ids"].shape
    return shape == (2,), shape != (1,), shape == [2], shape == (2, 1), (row["n"], row["word"]) == (4, b"w1")


@traces
def any_and_all(row):
    ids = row["ids"]
    lazy = any(ids.size <= place or ids[place] > 6 for place in range(3))
    guarded = all(test() for test in (lambda: ids.size > 1, lambda: ids[1] > 4))
    return lazy, guarded, all([row["n"] > 1, ids.size]), any(row["x"] > 2), any([]), all(()) + lazy


refuses("use not")(lambda row: ~(row["word"] == b"w1"))
refuses("cannot be searched")(lambda row: b"w" in row["word"])
refuses("cannot be searched")(lambda row: row["word"] in b"w1w2")
refuses("ops.full")(lambda row: np.concatenate([row["ids"], [0] * (4 - row["ids"].size)]))
refuses("np.maximum")(lambda row: max(row["n"].astype(np.uint8), 5) * 100)
refuses("comprehension's if")(lambda row: [each for each in row["x"] if each > 0])
refuses("may depend on a branch")(lambda row: (row["x"] if row["n"] else -row["x"]) is row["x"])
refuses("clock")(lambda row: row["n"] + time.localtime().tm_year)


@refuses("case True")
def matched_boolean(row):
    match row["word"] == b"w1":
        case True:
            return 1
    return 0


# Types


class Box:
    def __init__(self, value):
        self.is_array = isinstance(value, np.ndarray)


@functools.singledispatch
def kind_of(value):
    match value:
        case bytes():
            return 1
        case np.integer():
            return 2
        case int():
            return 3


kind_of.register(np.ndarray, lambda value: 0)


def arrays_of(row):
    yield from (key for key, value in row.items() if isinstance(value, np.ndarray))


@traces
def types_in_code_that_is_not_rewritten(row):
    values = [*row.values(), row["ids"].size]
    kinds = [(Box(each).is_array, kind_of(each), getattr(each, "dtype", None) is None) for each in values]
    return *kinds, {key: row[key] for key in arrays_of(row)}, len(list(filter(np.isscalar, values)))


@traces
def branch_under_map(row):
    return tuple(map(last_or_zero, (row["ids"], row["ids"][1:])))


def last_or_zero(ids):
    return ids[-1] if ids.size else np.int64(0)


# Early returns


@traces
def nonlocal_at_a_return(row):
    first, second = 0, 5

    def change():
        nonlocal first, second
        if row["n"] > 3:
            first = 10
            return
        first, second = first + 1, 1

    change()
    return first, second


@traces
def nonlocal_of_a_new_function(row):
    total = 0
    if row["n"] > 3:

        def add():
            nonlocal total
            total += 1

        add()
    return total


@traces
def variables_after_a_return(row):
    seen, readers = {}, []

    def leave():
        step, other = 0, 0
        readers.append(lambda: other)
        try:
            if row["n"] > 3:
                step, other = 1, 3
                return
            step, other = 2, 4
        finally:
            seen["step"] = step

    leave()
    return seen, readers[0]()


@traces
def guard_sets_a_key(row):
    if row["n"] > 3:
        row["weight"] = 1.0
        return row
    elif row["n"] > 1:
        row["weight"] = 1.5
        return row
    row["weight"] = 2.0
    return row


@traces
def changes_after_a_guard(row):
    parts, weights, pairs = [row["x"]], np.ones(3, np.float32), enumerate([2, 3])
    for place in range(2):
        if row["n"] == place:
            return row["x"]
    row["ids"] = row["ids"].astype(np.float32)
    parts.append(row.pop("x"))
    weights[0] = sum(place * each for place, each in pairs)
    return sum(parts) * weights + row["ids"].sum()


@traces
def guard_returns_another_dict(row):
    if row["n"] > 3:
        return {"x": row["x"] * 2, "n": row["n"]}
    del row["word"], row["ids"]
    return row


@traces
def both_sides_return_in_a_loop(row):
    for place in range(2):
        if row["n"] > 3:
            return place
        if place:
            break
        return -1
    return 7


def without_ids(row):
    if row["n"] > 3:
        return 0
    return row.pop("ids").size


refuses("dict is changed in a branch")(lambda row: (without_ids(row), len(row)))


@refuses("ndarray is changed in a branch")
def changes_what_a_guard_returned(row):
    weights = np.ones(3)
    if row["n"] > 3:
        return weights[:]
    weights[0] = 2
    return weights * 2


@refuses("value has no value")
def unlike_nonlocal(row):
    value = 0

    def change():
        nonlocal value
        if row["n"] > 3:
            value = row["x"]
            return

    change()
    return value


# Objects in branches


def doubled(x):
    parts = []
    parts.append(x)
    parts.append(x * 2)
    return np.concatenate(parts)


@traces
def new_objects_in_a_branch(row):
    if row["n"] > 3:
        found, weights = {}, np.zeros(6, np.float32)
        add = lambda **more: found.update(more)  # noqa: E731
        add(x=doubled(row["x"]))
        weights.fill(next(iter([2])))
        return found["x"] * weights
    return doubled(row["x"]) if row["n"] else row["x"]


@traces
def holders_of_the_library(row):
    options, table = argparse.Namespace(scale=1), collections.UserDict(scale=1)
    doubled.scale = 1
    if row["n"] > 3:
        options.scale = table["scale"] = doubled.scale = 2
    scales = options.scale, table["scale"], doubled.scale
    del doubled.scale
    return scales


@traces
def chosen_counter(row):
    counts = collections.Counter(a=1) if row["n"] > 3 else collections.Counter(a=2)
    return counts["a"], counts["b"]


def weighted(row):
    row = row if row["n"] > 3 else row | {"x": -row["x"]}
    row["weight"] = 1.0
    return row


@traces
def chosen_dict_whose_source_is_gone(row):
    row = weighted(row)
    row["other"] = 2
    return row


@refuses("chosen is changed later")
def source_changes(row):
    first, second = {"x": row["n"]}, {"x": -row["n"]}
    chosen = first if row["n"] > 3 else second
    chosen = chosen if row["n"] % 2 else {"x": row["n"]}
    first["x"] = row["n"] * 100
    chosen = chosen["x"]
    return chosen


@refuses("chosen is changed later")
def choice_changes(row):
    first, second = {"x": 1}, {"x": 2}
    (first if row["n"] > 3 else second)["x"] = 0
    return first


@refuses("chosen is changed later")
def one_dict_on_one_side(row):
    if row["n"] > 3:
        first = second = {"x": 1}
    else:
        first, second = {"x": 1}, {"x": 1}
    first["x"] = 2
    return second


@refuses("shares memory")
def chosen_constant_changes(row):
    zeros = np.zeros(3, np.float32)
    chosen = zeros if row["n"] > 3 else row["x"]
    zeros[0] = 9
    return chosen


@refuses("shares memory")
def stale_result(row):
    chosen = row["x"] * 2 if row["n"] > 3 else row["x"]
    chosen += 1
    return row | {"y": chosen}


@refuses("class is changed")
def class_attribute(row):
    Box.scale = 1
    if row["n"] > 3:
        Box.scale = 5


@refuses("Generator is changed")
def own_generator(row):
    rng = np.random.default_rng(0)
    return (rng.random() if row["n"] > 3 else 0.0) + rng.random()


@refuses("iterator is advanced")
def iterator_on_both_sides(row):
    pairs = zip([1, 2], [3, 4], strict=True)
    return sum(a for a, _ in pairs) if row["n"] > 3 else sum(b for _, b in pairs)


@refuses("iterator that is kept")
def iterator_after_a_break(row):
    items = iter([1, 2, 3, 4])
    for item in items:
        if row["n"] < item:
            break
    return sum(items)


@refuses("large constant")
def large_constant(row):
    table = np.zeros(2**20)
    if row["n"] > 3:
        table[0] = 1
    return table[0]


Pair, Reversed = collections.namedtuple("Pair", "a b"), collections.namedtuple("Reversed", "b a")
refuses("a Pair and a Reversed")(lambda row: (Pair(a=1, b=2) if row["n"] > 3 else Reversed(a=1, b=2)).a)
refuses("different orders")(lambda row: [*({"a": 1, "b": 2} if row["n"] > 3 else {"b": 2, "a": 1}).values()])


class Counts:
    calls = 0

    def __call__(self, row):
        self.calls += 1
        return row["n"] * (self.calls > 3)


refuses("counter outside it")(Counts())
refuses("counter outside it")(lambda row, numbers=itertools.count(): row["n"] + next(numbers) // 9)  # noqa: B008


@traces
def fills_a_cache(row, cache={"size": 0}):  # noqa: B006
    cache["size"] = cache["size"] or 3
    return row["n"] * cache["size"]


# Arrays


@traces
def index_of_rank_0(row):
    both = np.stack([row["x"], row["x"]])
    for index in (np.array(0), np.where(row["n"] > 3, 1, 0)):
        copied = both[index]
        copied += 10
    return both


@traces
def bound_that_is_written_to(row):
    start = np.where(row["n"] > 3, 1, 0)
    view = row["x"][start:]
    start += 1
    view += 10
    return row["x"]


@traces
def constants_with_traced_counts(row):
    table, n = np.arange(6).reshape(2, 3), row["n"]
    return np.roll(table, n), np.repeat([1, 2], n), np.pad(table, n), np.rot90(table, k=n), np.take(table, n % 6)


@refuses("ops.full")
def write_into_a_constant(row):
    padded = np.zeros(8)
    padded[:3] = row["x"]


def name_of(function):
    return getattr(function, "__name__", "object")


@pytest.mark.parametrize("function", traceable, ids=name_of)
def test_gives_the_plain_result(parsed, function):
    assert is_native(same(parsed.map, function))


@pytest.mark.parametrize(("function", "reason"), refused, ids=[reason for _, reason in refused])
def test_is_refused_with_a_line(parsed, function, reason):
    with pytest.raises(TypeError, match=f"test_jit_python.py, line \\d+, .*{reason}"):
        parsed.map(tfrio.jit(function))


def test_a_filter_may_not_change_its_element_after_a_guard(parsed):
    def keeps(row):
        if row["n"] > 3:
            return row.pop("ids").size > 1
        return True

    with pytest.raises(TypeError, match="dict is changed in a branch"):
        parsed.filter(tfrio.jit(keeps))


BETWEEN = {
    "nothing": lambda rows: rows,
    "order": lambda rows: rows.shuffle(3, seed=1).repeat(2).prefetch(1).take(20),
    "filter": lambda rows: rows.filter(lambda row: row["size"] != 1),
    "cache": lambda rows: rows.cache(),
    "concatenate": lambda rows: rows.concatenate(rows),
    "cast": lambda rows: rows.cast({"size": tfrio.int32}),
    "stack": lambda rows: rows.stack({"both": ["n"]}),
    "enumerate": lambda rows: rows.enumerate(),
    "zip": lambda rows: tfrio.Dataset.zip((rows, rows)),
    "batch": lambda rows: rows.batch(3),
}


@pytest.mark.parametrize("between", BETWEEN)
def test_numbers_and_aliases_pass_from_map_to_map(parsed, between):
    def first(row):
        x = row["x"] * 2
        return {"n": row["n"], "size": row["ids"].size, "half": 0.5, "x": x, "alias": x}

    def second(*parts):
        row = parts[-1]
        if between != "batch":
            row["x"][0] = -1
        return row["x"] * row["size"], row["x"] * row["half"], row["alias"]

    same(lambda one, two: BETWEEN[between](parsed.map(one)).map(two), first, second)


def test_a_large_table_is_held_once(parsed):
    table = np.arange(2**21, dtype=np.float64)

    def function(row):
        total = np.float64(0)
        for place in range(8):
            if row["n"] > place:
                total = total + ops.take(table, row["n"] + place)
        return total

    tracemalloc.start()
    try:
        parsed.map(tfrio.jit(function))
        assert tracemalloc.get_traced_memory()[1] < 1.5 * table.nbytes
    finally:
        tracemalloc.stop()
    same(parsed.map, function)


def test_a_range_is_not_listed(parsed):
    assert len(list(parsed.filter(tfrio.jit(lambda row: row["n"] in range(3, 10**15))))) == 9
