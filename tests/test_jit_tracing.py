"""What may be written inside a marked function, and what is refused."""

import collections
import copy
import functools
import importlib
import pickle
import random
import time

import numpy as np
import pytest
from elements import is_native, listed
from jit_rows import FEATURES, records, same

import tfrio
from tfrio import ops

TABLE = np.arange(20.0)
Pair = collections.namedtuple("Pair", "first second")


@pytest.fixture
def parsed(tmp_path):
    return records(tmp_path).parse(FEATURES)


def collect(cases):
    return lambda function: cases.append(function) or function


traceable = []
traces = collect(traceable)


@traces
def structures(row):
    return row | {"pair": Pair(row["n"], (1, 2.5, b"a")), "stack": np.stack([row["n"], 2]), "table": TABLE}, row["word"]


@traces
def early_returns(row):
    if row["ids"].size == 0:
        return np.int64(-1)
    first = row["ids"][0]
    if row["n"] > 3:
        if row["ids"].size > 2:
            return row["ids"][2]
        first = first * 2
    return first


@traces
def jumps_in_loops(row):
    total = np.int64(0)
    for outer in range(3):
        for inner in range(4):
            if inner == row["n"] % 4:
                break
            if (inner + row["n"]) % 2:
                continue
            total = total + inner
        else:
            total = total + 100
        if total > 2 + outer:
            return total, inner
    return total * 2, -1


def last_or(values, default):
    return values[-1] if values.size and values[-1] > 4 else default


@traces
def branches_in_callees(row):
    return last_or(row["ids"], np.int64(0)), *[last_or(row["ids"][:n], row["n"]) for n in range(2)]


@traces
def boolean_operators(row):
    n = row["n"]
    return (n and n + 1), (n % 2 or n), not n, 2 < n <= 5, n in (1, 4), row["word"] not in {b"w0"}, 7 in row["ids"]


@traces
def builtins(row):
    x = row["x"]
    kinds = isinstance(x, np.ndarray), isinstance(row["word"], bytes), np.isscalar(row["n"])
    return max(x[0], x[2]), min(row["ids"].size, 2), abs(x[1]), sum(x), len(x), bool(row["word"]), kinds


@traces
def writes_through_views(row):
    x = row["x"]
    alias = x
    x[x < 0] = 5
    x[1:] += 1
    x[:2][0] = row["n"]
    x *= 2
    return alias, row["x"]


@traces
def changes_in_branches(row):
    parts, before = [row["x"], 1], copy.deepcopy(row)
    if row["n"] % 2:
        row["x"] += 1
        row["ids"] = row["ids"][1:]
        row["new"] = row["n"]
        parts[1] = 2
    else:
        row["new"] = -row["n"]
    return row, tuple(parts), before


@traces
def nonlocal_variables(row):
    total = row["n"]

    def add(amount):
        nonlocal total
        total = total + amount

    if row["n"] > 4:
        add(10)
    return total


@traces
def weak_sizes(row):
    size = row["ids"].size
    return (
        row["x"] * size,
        row["x"] / (size + 1),
        row["x"].astype(np.uint8)[2] + size,
        size / 2,
        (size > 1) + (size > 2),
    )


@traces
def integer_division_by_zero(row):
    with np.errstate(divide="ignore"):
        return row["n"] // (row["n"] % 2), row["n"] % (row["n"] % 2)


@traces
def own_seeded_generator(row):
    return row["x"] + np.random.default_rng(3).normal(size=3)


class Scale:
    def __init__(self, factor):
        self.__factor = factor

    def __call__(self, row):
        return row["n"] * self.__factor if row["n"] > 2 else row["n"]


traceable += [Scale(3), functools.partial(lambda row, least: row["n"] if row["n"] > least else -row["n"], least=4)]
traceable += [lambda row: 1 if row["n"] % 2 else 2, lambda row: 3 if row["n"] % 2 else 4]


@pytest.mark.parametrize("function", traceable, ids=lambda function: getattr(function, "__name__", "object"))
def test_gives_the_plain_result(parsed, function):
    assert is_native(same(parsed.map, function))


refused = []


def refuses(advice):
    """The refusal must name the last line of the function."""
    return lambda function: refused.append((function, advice))


for advice, function in {
    "ops.take": lambda row: TABLE[row["n"]],
    "np.stack": lambda row: np.array([row["n"]]),
    "astype": lambda row: np.float32(row["n"]),
    "int\\(\\)": lambda row: int(row["n"]),
    "shape\\[0\\]": lambda row: len(row["ids"]),
    "fixed length": lambda row: [each for each in row["ids"]],  # noqa: C416
    "ops.arange": lambda row: sum(range(row["n"])),
    "ops.full": lambda row: np.zeros(row["ids"].shape),
    'b"text"': lambda row: row["word"] == "w1",
    "never equal a str": lambda row: np.isin(row["word"], ["w1"]),
    "use not": lambda row: ~(row["ids"].size > 1),
    "any\\(\\)": lambda row: 1 if row["x"] else 2,
    "unique is not among": lambda row: np.unique(row["ids"]),
    "leave the option out": lambda row: np.sum(row["x"], where=True),
    "lookup": lambda row: {1: 2}[row["n"]],
    "text": lambda row: f"{row['n']}",
    "no decode": lambda row: row["word"].decode(),
    "one structure, rank and dtype": lambda row: row["x"] if row["n"] else row["x"][0],
    "int64 of shape": lambda row: row["n"] if row["n"] else 0.5,
    "float32 of shape": lambda row: row["x"] if row["n"] else row["x"].astype(np.float64),
    "with_rng=True": lambda row: row["x"] + np.random.rand(),
    "drawn once": lambda row: row["n"] + random.choice([1, 1]),
    "generator's numbers": lambda row: row["n"] + np.random.default_rng().integers(1),
    "clock": lambda row: row["n"] + int(time.time()) // 10**6,
    "None": lambda row: None,
}.items():
    refuses(advice)(function)


@refuses("drawn once")
def captured_generator(row, rng=np.random.default_rng(0)):  # noqa: B008
    return row["n"] + rng.integers(1)


@refuses("shares memory")
def stale_view(row):
    reverse = row["x"][::-1]
    row["x"] += 1
    return reverse + 1


@refuses("shares memory")
def write_to_one_of_two(row):
    other = row["x"] * 2
    chosen = row["x"] if row["n"] else other
    chosen += 1
    return other + 1


@refuses("x = x \\+ y")
def write_to_constant(row):
    total = np.zeros(3)
    total += row["x"]


@refuses("y has no value.*only one side")
def one_sided_variable(row):
    if row["n"]:
        y = 1
    return y


@refuses("filter")
def raising(row):
    if row["n"]:
        raise ValueError


@pytest.mark.parametrize(("function", "advice"), refused, ids=[advice for _, advice in refused])
def test_refusals_name_the_line_and_the_way_out(parsed, function, advice):
    line = max(line for *_, line in function.__code__.co_lines() if line)
    with pytest.raises(TypeError, match=f"test_jit_tracing.py, line {line}, .*{advice}"):
        parsed.map(tfrio.jit(function))


def test_a_missing_parse_and_a_sparse_list_are_named(tmp_path):
    with pytest.raises(TypeError, match=r"no key 'n'.*parse\(features\)"):
        records(tmp_path).map(tfrio.jit(lambda row: row["n"]))
    lists = records(tmp_path).parse({"ids": tfrio.VarLenFeature(tfrio.int64)})
    for function in (tfrio.jit(lambda row: row["ids"][:2]), lambda row: np.append(row["ids"], 1)):
        with pytest.raises(TypeError, match=r"SparseArray.*use its values"):
            next(iter(lists.map(function)))


def appends(row):
    parts = [row["n"]]
    if row["n"]:
        parts.append(1)
    return tuple(parts)


def changes_constant(row):
    weights = np.ones(3)
    if row["n"]:
        weights[0] = 2
    return weights


def changes_chosen_dict(row):
    first, second = {"a": 1}, {"a": 2}
    chosen = first if row["n"] else second
    chosen["a"] = 3
    return first


def catches(row):
    try:
        return row["ids"][2]
    except IndexError:
        return 0


def swallows(row):
    with __import__("contextlib").suppress(Exception):
        return int(row["n"])
    return 0


def loops(row):
    while True:
        if row["n"]:
            break


def counts(row, calls=[]):  # noqa: B006
    calls.append(1)
    return row["n"] + len(calls)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (appends, "list is changed in a branch"),
        (changes_constant, "ndarray is changed in a branch"),
        (changes_chosen_dict, "chosen is changed later"),
        (catches, "cannot be caught"),
        (swallows, "int"),
        (loops, "while loop"),
        (counts, "two traces of it differ"),
        (eval("lambda row: 1 if row['n'] else 2"), "np.where"),
        (eval("lambda row: row['n'] + 0 * random.random()"), "generator outside"),
    ],
)
def test_what_would_be_silently_wrong_is_refused(parsed, function, reason):
    with pytest.raises(TypeError, match=reason):
        parsed.map(tfrio.jit(function))


def test_a_filter_may_not_change_its_element(parsed):
    with pytest.raises(TypeError, match="changes its element"):
        parsed.filter(tfrio.jit(lambda row: row.pop("n") > 1))


def test_source_that_has_changed_is_not_used(parsed, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "edited.py").write_text("def f(row):\n    return row['n'] + 1\n")
    function = importlib.import_module("edited").f
    (tmp_path / "edited.py").write_text("def f(row):\n    return row['n'] + 2\n")
    same(parsed.map, function)


def test_branches_cost_their_sum(parsed):
    calls = []

    def step(total, n):
        if n % 3 == 0:
            return total + 1
        return total * 2 % 1000 if n % 2 else total

    def function(row):
        total = row["n"]
        for n in range(100):
            calls.append(n)
            total = step(total, row["n"] + n)
        return total

    parsed.map(tfrio.jit(function))
    assert len(calls) == 200  # two traces
    same(parsed.map, function)


def test_outer_values_are_read_when_the_step_is_added(parsed):
    weights = np.ones(3, np.float32)
    dataset = parsed.map(tfrio.jit(lambda row: row["x"] * weights))
    weights[:] = 0
    assert listed(dataset)[2] == [1, -1, 2]


def test_strings_keep_every_byte():
    words = tfrio.Dataset.from_tensor_slices(np.array([b"a\0", b"\0\0"], object))
    stacked = words.map(tfrio.jit(lambda word: np.stack([word, b"b\0"])))
    assert listed(stacked) == [[b"a\0", b"b\0"], [b"\0\0", b"b\0"]]


@tfrio.jit
def doubled(row):
    return row["n"] * 2


def test_a_marked_function_is_the_plain_one_when_called():
    assert doubled({"n": 4}) == 8
    assert pickle.loads(pickle.dumps(doubled)) is doubled
    assert pickle.loads(pickle.dumps(tfrio.jit(last_or)))(TABLE, 0) == 19


def test_after_a_python_map_it_runs_as_python(parsed):
    dataset = parsed.map(dict).map(doubled)
    assert listed(dataset) == list(range(0, 24, 2))
    assert "map(dict): tfrio.jit may make it native" in dataset.explain()
    assert "map(doubled): marked, but run as Python" in dataset.explain()


DRAWS = {
    "random": lambda rng: rng.random(),
    "float32": lambda rng: rng.random(2, np.float32),
    "uniform": lambda rng: rng.uniform(-1, [3, 5]),
    "normal": lambda rng: rng.normal(2, 3),
    "integers": lambda rng: rng.integers(-2, 3),
    "bytes": lambda rng: rng.integers(255, size=2, dtype=np.uint8, endpoint=True),
    "wide": lambda rng: rng.integers(2**63),
    "unsigned": lambda rng: rng.integers([0, 2**62], 2**64, dtype=np.uint64),
    "boolean": lambda rng: rng.integers(2, dtype=bool),
    "weak integer": lambda rng: np.ones(2, np.float32) * rng.integers(3, dtype=int),
    "distinct": lambda rng: np.sort(rng.choice(5, 3, replace=False)),
    "distinct items": lambda rng: rng.choice(TABLE[:5], (2, 2), replace=False),
    "beta": lambda rng: rng.beta(0.2, 0.2),
    "skewed": lambda rng: rng.beta(5, 1.5),
    "permutation": lambda rng: rng.permutation(4),
    "shuffled": lambda rng: rng.permutation(TABLE[:3]),
    "choice": lambda rng: rng.choice([1, 5, 6]),
    "weak": lambda rng: np.ones(2, np.float32) * rng.uniform(),
    "difference": lambda rng: rng.normal() - rng.normal(),
}


@pytest.mark.parametrize("name", DRAWS)
def test_draws_have_numpys_distribution(tmp_path, name):
    def function(_, rng):
        return DRAWS[name](rng)

    rows = records(tmp_path, 1).repeat(4000)
    ours, theirs = (next(iter(rows.map(f, with_rng=True).batch(4000))) for f in (tfrio.jit(function), function))
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    for found, expected in zip(ours.reshape(4000, -1).T, theirs.reshape(4000, -1).T, strict=True):
        # The largest distance between the two distribution functions.
        shares = [np.searchsorted(np.sort(sample), expected, "right") / 4000 for sample in (found, expected)]
        assert np.abs(shares[0] - shares[1]).max() < 0.045


def test_ops_work_eagerly():
    assert ops.lookup(["b", "z"], ["a", "b"], default=9).tolist() == [1, 9]
    assert ops.lookup(np.array([7, 5]), [5, 7]).tolist() == [1, 0]
    assert ops.one_hot([1, 3], 2).tolist() == [[0, 1], [0, 0]]
    assert ops.take(TABLE.reshape(4, 5), [1], axis=1).tolist() == [[1], [6], [11], [16]]
    assert (ops.arange(1, 6, 2).tolist(), ops.full((1, 2), 0.5).tolist()) == ([1, 3, 5], [[0.5, 0.5]])
    with pytest.raises(ValueError, match="b'a' more than once"):
        ops.lookup(b"a", [b"a", b"b", b"a"])
    with pytest.raises(TypeError, match="strings cannot be found among numbers"):
        ops.lookup(b"a", [1])
    with pytest.raises(IndexError, match="index 20 is out of bounds"):
        ops.take(TABLE, [20])
