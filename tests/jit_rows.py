"""One small dataset for the tests of `tfrio.jit`, and a way to hold a marked function to the plain one."""

import contextlib

import numpy as np
from elements import assert_fits, plain, stored

import tfrio
from tfrio import FixedLenFeature, FixedLenSequenceFeature

FEATURES = {
    "n": FixedLenFeature([], tfrio.int64),
    "x": FixedLenFeature([3], tfrio.float32),
    "word": FixedLenFeature([], tfrio.string),
    "ids": FixedLenSequenceFeature([], tfrio.int64, allow_missing=True),
}


def records(folder, count=12, **options):
    def row(n):
        return {"n": n, "x": [n / 2, -1.0, n % 3 * 1.0], "word": b"w%d" % (n % 3), "ids": np.arange(n % 4) + n}

    return stored(folder / "rows", map(row, range(count)), **options)


@contextlib.contextmanager
def promotion_of_numpy_2():
    """Marked functions follow it under numpy 1 too, which has it as an option."""
    choose = np._set_promotion_state if np.__version__.startswith("1.") else lambda _: None
    choose("weak")
    try:
        yield
    finally:
        choose("legacy")


def same(build, *functions):
    """`build` makes a dataset of the functions. Gives the marked one, which must have the plain one's elements."""
    marked = build(*map(tfrio.jit, functions))
    found = list(marked)
    with promotion_of_numpy_2():
        assert plain(found) == plain(list(build(*functions)))
    for element in found:
        assert_fits(marked.element_spec, element)
    return marked
