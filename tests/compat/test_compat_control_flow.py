"""Python's control flow in traced functions. `test_compat_control_flow_against_tensorflow.py` checks the cases."""

import contextlib
import pickle

import control_flow_cases
import pytest

import tfrio.compat as tf
import tfrio.compat.v1 as tf1

cases = control_flow_cases.load(tf)
numbers = tf.data.Dataset.range(5, output_type=tf.int32)


def values(dataset):
    return [element.tolist() for element in dataset.as_numpy_iterator()]


@pytest.mark.parametrize(
    ("name", "expected"), (cases.SAME | cases.BEYOND).items(), ids=lambda x: x if type(x) is str else ""
)
def test_results(name, expected):
    assert cases.mapped(getattr(cases, name)) == expected


@pytest.mark.parametrize("name", cases.REFUSED)
def test_refusals_name_their_cause(name):
    with pytest.raises((TypeError, ValueError, tf.errors.InvalidArgumentError), match=cases.REFUSED[name]):
        cases.mapped(getattr(cases, name))
    assert tf.executing_eagerly()


@pytest.mark.parametrize("name", ["early_returns", "collatz", "break_and_continue", "return_in_a_loop"])
def test_the_core_runs_it_and_it_pickles(name):
    dataset = numbers.map(getattr(cases, name)).batch(5)
    assert "numpy" not in str(dataset.explain())
    assert values(dataset) == [each.tolist() for each in pickle.loads(pickle.dumps(dataset.to_tfrio()))]
    assert values(dataset) == [(cases.SAME | cases.BEYOND)[name]]


def test_the_mapped_function_may_be_any_callable():
    assert values(numbers.map(cases._Scaler())) == [-1, 10, 20, 30, 41]
    assert values(numbers.map(cases._Scaler().scaled)) == [-1, 10, 20, 30, 40]
    assert values(numbers.map(tf.function(cases._clipped))) == [0, 1, 2, 2, 2]
    with pytest.raises(TypeError, match=r"bool\(\)"):
        numbers.map(tf.function(autograph=False)(cases._clipped))


def test_other_stages():
    assert values(numbers.filter(lambda n: n > 0 and n != 3)) == [1, 2, 4]
    assert values(numbers.scan(0, lambda total, n: (total + n if n > 1 else total, total))) == [0, 0, 0, 2, 5]
    assert values(numbers.take(3).flat_map(lambda n: numbers.take(1) if n > 0 else numbers.skip(3))) == [3, 4, 0, 0]
    assert values(numbers.window(2).map(lambda window: window.reduce(0, tf.add))) == [1, 5, 4]


def test_a_loop_that_breaks_leaves_the_rest_of_an_iterator():
    others = iter(tf.data.Dataset.range(10))

    def next_odd(_):
        for x in others:
            if x % 2 == 1:
                return x
        return tf.constant(-1, tf.int64)

    assert values(numbers.take(3).map(next_odd)) == [1, 3, 5]


def test_an_effect_happens_only_in_its_branch(capsys):
    def report(n):
        if n > 2:
            tf.print(n)
        return n

    values(numbers.map(report))
    assert capsys.readouterr().err == "3\n4\n"


def test_a_branch_does_not_read_the_padding_mark():
    def negated(example):
        if example["n"] > 1:
            example = {**example, "n": -example["n"]}
        return {"n": example["n"]}

    share = numbers.map(lambda n: {"n": n}).distribute(1, 2, remainder="pad").map(negated)
    assert [bool(each["_padding"]) for each in share] == [False, False, True]


def test_tf_function_in_a_tf1_graph():
    with tf1.Graph().as_default(), tf1.Session() as session:
        n = tf1.placeholder(tf.int32, [])
        result = tf.function(cases.while_with_break)(n), tf.function(cases.return_in_a_loop)(n)
        assert [session.run(result, {n: value}) for value in (1, 4)] == [(1, -1), (2, -1)]  # There, `==` is identity.


def test_an_exception_from_a_branch_cannot_be_caught():
    def guarded(n):
        with contextlib.suppress(KeyError):
            if n > 1:
                raise KeyError
        return n

    with pytest.raises(TypeError, match="cannot be caught"):
        numbers.map(guarded)
    assert tf.executing_eagerly()


def plain_python(log):
    def noted(value):
        log.append(value)
        return value

    def swallows():
        try:
            raise KeyError
        finally:
            return "swallowed"  # noqa: B012

    def undone():
        try:
            try:
                return "first"
            finally:
                raise KeyError
        except KeyError:
            pass
        return "second"

    def named(a, b=2):
        for _ in range(a):
            b += 1
        return sorted(locals())

    items = iter(range(6))
    for item in items:
        if item == 1:
            continue
        if item == 3:
            break
    else:
        noted("not reached")
    while (item := next(items, None)) is not None:
        noted(item)
    else:
        noted([] or noted(0) or noted("") and noted("not reached"))  # noqa: RUF021
    noted(noted(1) < noted(2) < noted(2) < noted(3))
    noted(
        [
            swallows(),
            undone(),
            named(1),
            int("11", 2),
            max([], default=5),
            list(zip("ab", enumerate("cd", 1), strict=True)),
        ]
    )
    match Point := complex, 1j:
        case _, Point(imag=imag):
            noted(imag)


def test_python_conditions_keep_their_meaning():
    expected, traced = [], []
    plain_python(expected)
    numbers.map(lambda n: plain_python(traced) or n)
    assert traced == expected
