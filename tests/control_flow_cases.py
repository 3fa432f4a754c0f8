"""Functions with Python's control flow, and what mapping them over 0 to 4 gives. `load` chooses what `tf` is."""

import functools
import importlib.util
import itertools
import types

import numpy as np

tf = None
#: By name: what TensorFlow gives too; what only the drop-in takes; and the messages of what both refuse.
SAME, BEYOND, REFUSED = {}, {}, {}


def load(module):
    spec = importlib.util.spec_from_file_location(f"cases_on_{module.__name__}", __file__)
    spec.loader.exec_module(cases := importlib.util.module_from_spec(spec))
    cases.tf = module
    return cases


def mapped(function):
    numbers = tf.data.Dataset.from_tensor_slices(np.arange(5, dtype=np.int32))
    return [
        tf.nest.map_structure(lambda x: np.asarray(x).tolist(), x) for x in numbers.map(function).as_numpy_iterator()
    ]


def case(table, expected):
    return lambda function: table.update({function.__name__: expected}) or function


# Branches


@case(SAME, [0, 1, -2, 13, 14])
def guard_clauses(n):
    if n < 2:
        return n
    if n == 2:
        return -n
    return n + 10


@case(SAME, [10, 20, 4, 6, 8])
def elif_chain(n):
    if n == 0:
        y = 10
    elif n == 1:
        y = 20
    else:
        y = n * 2
    return y


@case(BEYOND, [0, 1, 12, -3, 14])
def early_returns(n):
    if n < 2:
        return n
    if n > 1:  # noqa: SIM102
        if n == 3:
            return -n
    y = n + 10
    return y


@case(SAME, [{"a": a, "b": b} for a, b in [(0, b"x"), (1, b"x"), (-2, b"y"), (-3, b"y"), (-4, b"y")]])
def items_of_a_dict(n):
    example, key = {"a": n}, "a"
    if n > 1:
        example[key] *= -1
        example["b"] = "y"
    else:
        example["b"] = "x"
    return example


@case(SAME, [{"a": a} for a in (0, 1, 2, 4, 5)])
def a_dict_that_is_returned_early(n):
    example = {"a": n, "unwanted": n}
    example.pop("unwanted")
    if n < 3:
        return example
    example["a"] += 1
    return example


@case(SAME, [(0, 0), (0, 1), (0, 2), (7, 6), (7, 8)])
def attributes_and_list_items(n):
    box, pair = types.SimpleNamespace(size=0), [n]
    if n > 2:
        box.size = 7
        pair[0] = n * 2
    return box.size, pair[0]


@case(SAME, [0, 0, 0, 3, 4])
def outer_variable(n):
    total = 0

    def add():
        nonlocal total
        if n > 2:
            total += n
        return total

    return add()


@case(SAME, [1, 2, 2, 3, 4])
def variables_that_nothing_reads_need_not_agree(n):
    if n > 1:
        part, _only_here = tf.cast(n, tf.float32), abs
        y = tf.cast(part, tf.int32)
    else:
        part = n + 1
        y = part
    return y


@case(SAME, [(0, False, True), (-1, True, False), (2, True, False), (3, False, False), (4, False, True)])
def expressions(n):
    return n if n > 1 else -n, n > 0 and not n > 2, n == 0 or n == 4


@case(SAME, [False, True, True, False, False])
def chained_comparison(n):
    return 0 < n < 3


@case(SAME, [False, False, True, False, False])
def the_second_operand_waits(n):
    return n < 3 and tf.constant([1, 2, 3])[n] > 2


@case(SAME, [[[0, 0]], [[0, 0]], [[2, 2]], [[3, 3]], [[4, 4]]])
def tensor_array_in_a_branch(n):
    array = tf.TensorArray(tf.int32, 1)
    if n > 1:
        array = array.write(0, [n, n])
    return array.stack()


@case(BEYOND, [[0, 7], [0, 7], [2, 0, 2], [3, 0, 3], [4, 0, 4]])
def sparse_results(n):
    def choose():
        if n >= 0:  # noqa: SIM102
            if n > 1:
                return tf.sparse.from_dense([n, 0, n])
        return tf.sparse.from_dense([0, 7])

    return tf.sparse.to_dense(choose())


@case(SAME, [2] * 5)
def side_effects_happen_once_for_each_side(n):
    seen = []
    if n > 1:
        seen.append("first")
    else:
        seen.append("second")
    return len(seen)


@case(SAME, [[0, 0], [1, 1], [2, 2], [3, 3], [4, 4]])
def set_shape_holds_only_in_its_branch(n):
    row = tf.fill([n % 2 + 1], n)
    if n % 2 == 1:
        row.set_shape([2])
    else:
        row = tf.concat([row, row], 0)
    return row


# Loops


@case(SAME, [0, 1, 7, 2, 5])
def collatz(n):
    steps, n = 0, n + 1
    while n != 1:
        n, steps = n // 2 if n % 2 == 0 else 3 * n + 1, steps + 1
    return steps


@case(SAME, [0, 0, 1, 4, 10])
def nested_ranges(n):
    total = 0
    for i in range(n):
        for j in tf.range(i + 1):
            total += j
    return total


@case(SAME, [0, 1, 4, 4, 9])
def break_and_continue(n):
    total = 0
    for i in tf.range(100):
        if i > n + n // 2:
            break
        if i % 2 == 0:
            continue
        total += i
    return total


@case(SAME, [0, 1, 2, 2, 2])
def while_with_break(n):
    i = tf.constant(0)
    while i < 10:
        if i * i >= n:
            break
        i += 1
    return i


@case(BEYOND, [-1, -1, -1, 20, 20])
def return_in_a_loop(n):
    for i in tf.range(n):
        if i == 2:
            return i * 10
    return -1


@case(SAME, [0, 2, 4, 6, 8])
def a_variable_that_only_the_loop_sets(n):
    for i in tf.range(n):
        _unused = i
    for i in tf.range(n + 1):
        last = i * 2
    return last


@case(SAME, [0, 0, 1, 3, 6])
def items_in_a_loop(n):
    sums = {"all": 0}
    for i in tf.range(n):
        sums["all"] += i
    return sums["all"]


@case(SAME, [[], [0], [0, 1], [0, 1, 4], [0, 1, 4, 9]])
def tensor_array_in_a_loop(n):
    squares = tf.TensorArray(tf.int32, 0, dynamic_size=True, element_shape=[])
    for i in tf.range(n):
        squares = squares.write(i, i * i)
    return squares.stack()


@case(SAME, [[], [0], [0, 1], [0, 1], [0, 1]])
def loop_options(n):
    row = tf.zeros([0], tf.int32)
    for i in tf.range(n):
        tf.autograph.experimental.set_loop_options(
            maximum_iterations=2, shape_invariants=[(row, tf.TensorShape([None]))]
        )
        row = tf.concat([row, [i]], 0)
    return row


@case(SAME, [0, 3, 6, 9, 12])
def rows_of_a_ragged_tensor(n):
    total = 0
    for row in tf.RaggedTensor.from_row_lengths([n, n, n], [2, 0, 1]):
        total += tf.reduce_sum(row)
    return total


@case(SAME, [0, 0, 1, 3, 3])
def over_a_dataset(n):
    total = 0
    for x in tf.data.Dataset.from_tensor_slices(tf.range(n)):
        if x == 3:
            break
        total += x
    return total


@case(SAME, [0, 0, 2, 10, 28])
def enumerate_and_zip_of_datasets(n):
    total, numbers = tf.constant(0, tf.int64), tf.data.Dataset.range(tf.cast(n, tf.int64))
    for i, (a, b) in enumerate(zip(numbers, numbers)):  # noqa: B905
        total += i * (a + b)
    return total


@case(SAME, [(0, 1), (1, 2), (3, 3), (6, 4), (10, 5)])
def reduce_and_next(n):
    numbers = tf.data.Dataset.from_tensor_slices(tf.range(n + 1))
    rest = iter(tf.data.Dataset.from_tensor_slices(tf.range(n, n + 2)))
    next(rest)
    return numbers.reduce(0, lambda total, x: total + x if x > 0 else total), next(rest)


@case(SAME, [4] * 5)
def each_turn_draws_again(n):
    drawn = tf.zeros([4])
    for i in tf.range(4):
        drawn += tf.one_hot(i, 4) * tf.random.uniform([], seed=1)
    return tf.size(tf.unique(drawn)[0])


# Calls


@case(SAME, [(n, n, n / 2, abs(n - 2), 2) for n in range(5)])
def builtins(n):
    return len(tf.range(n)), int(tf.strings.as_string(n)), float(n) / 2, abs(n - 2), len(tf.stack([n, n]))


def _clipped(n, most=2):
    if n > most:
        return most
    return n


class _Base:
    def scaled(self, n):
        return n * 10 if n > 0 else n - 1


class _Scaler(_Base):
    def __call__(self, n):
        if n > 3:
            return super().scaled(n) + 1
        return self.scaled(n)


@case(SAME, [(0, 0, -1, 0), (1, 1, 10, 1), (2, 1, 20, 2), (2, 1, 30, 2), (2, 1, 41, 2)])
def functions_that_are_called(n):
    return _clipped(n), functools.partial(_clipped, most=1)(n), _Scaler()(n), tf.function(_clipped)(n)


@case(SAME, [[0, 1], [1, 2], [2, 2], [2, 2], [2, 2]])
def a_function_of_map_fn(n):
    return tf.map_fn(_clipped, tf.stack([n, n + 1]))


@case(SAME, [0, 1, 2, 2, 2])
def a_python_function_is_eager(n):
    def eager(x):
        while x > 2:
            x = int(x) - 1
        return x

    return tf.py_function(eager, [n], tf.int32)


# What TensorFlow refuses, but has a plain meaning


@case(BEYOND, [0, 0, 6, 24, 60])
def enumerate_and_zip_of_tensors(n):
    total = 0
    for i, (a, b) in enumerate(zip(tf.range(n), tf.range(9) * 2), 1):  # noqa: B905
        total += i * (a + b)
    return total


@case(BEYOND, [(0, 2, 0), (1, 2, 1), (2, 2, 2), (2, 3, 3), (2, 4, 4)])
def min_and_max(n):
    return min(n, 2), max(2, n, 1), max(tf.range(n + 1))


@case(BEYOND, [1, 1, 3, 3, -1])
def a_python_loop_ends_on_a_tensor(n):
    for size in (1, 3):
        if n <= size:
            break
    else:
        size = -1
    return size


@case(BEYOND, [0, 1, 2, 3, 4])
def while_true(n):
    i = 0
    while True:
        if i >= n:
            return i
        i += 1


@case(BEYOND, [{"a": a, "b": a} for a in (0, 1, 2, 9, 9)])
def a_dict_that_a_function_changes(n):
    example = {"a": n, "b": n}
    if n > 2:
        _overwrite(example)
    return example


def _overwrite(example):
    example.update(a=tf.constant(9))
    for key in ["b"]:
        example[key] = example["a"]


# What both refuse


@case(REFUSED, "no turn in which to set `last`")
def a_loop_without_a_turn(n):
    for i in tf.range(n):
        last = i
    return last


@case(REFUSED, "`y` has no one type after the branch .*Only one side")
def set_on_one_side(n):
    if n > 1:
        y = n
    return y


@case(REFUSED, "`mask` has no one type after the branch")
def none_on_one_side(n):
    mask = None
    if n > 1:
        mask = n
    return mask is None


@case(REFUSED, "item 'b' has no one type")
def an_item_on_one_side(n):
    example = {"a": n}
    if n > 1:
        example["b"] = 1
    return example


@case(REFUSED, "must return the same types .*float32")
def returns_of_two_dtypes(n):
    if n > 1:
        return 1.0
    return n


@case(REFUSED, "must return the same types")
def no_return_on_one_side(n):
    if n > 1:
        return n
    return None


@case(REFUSED, "`total` has no one type after a turn of the loop .*float32")
def a_dtype_changes_in_a_loop(n):
    total = 0
    for i in tf.range(n):
        total = tf.cast(total + i, tf.float32)
    return total


@case(REFUSED, "tf.TensorArray")
def appending_in_a_loop(n):
    rows = []
    for i in tf.range(n):
        rows.append(i)
    return tf.stack(rows)


@case(REFUSED, "used outside of the branch or loop")
def a_tensor_escapes(n):
    kept = set()
    if n > 1:
        kept.add(functools.partial(tf.identity, n + 1))
    return kept.pop()()


@case(REFUSED, "must be a boolean scalar")
def a_number_as_condition(n):
    return 1 if n else 0


@case(REFUSED, "must be a boolean scalar")
def a_vector_as_condition(n):
    return 1 if tf.stack([n, n]) > 1 else 0


@case(REFUSED, "too large")
def raising(n):
    if n > 9:
        raise ValueError("too large")
    return n


@case(REFUSED, "comprehension")
def a_comprehension(n):
    return [i for i in range(3) if i < n]


@case(REFUSED, "do_not_convert")
def not_converted(n):
    return tf.autograph.experimental.do_not_convert(_clipped)(n)


@case(REFUSED, "whose source can be read")
def no_source(n):
    return eval("lambda n: 1 if n > 1 else 0")(n)


@case(REFUSED, "Python iterator cannot end on a tensor")
def an_endless_python_loop(n):
    for i in itertools.count():
        if n < i:
            break
    return i
