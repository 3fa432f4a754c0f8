"""A marked function gives what the plain one does. `TFRIO_SEEDS` runs more of them."""

import os
import random

import numpy as np
import pytest
from random_functions import EXACT, INEXACT, STATEMENTS, as_record, random_elements, random_function

import tfrio

SEEDS = range(int(os.environ.get("TFRIO_SEEDS", 400)))

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.3.0", reason="older numpy accepts what jit refuses"),
]


def check(found, expected, is_exact, what):
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), what
    if is_exact or expected.dtype.kind != "f":
        np.testing.assert_array_equal(found, expected, what)
    else:
        error = 64 * float(np.finfo(expected.dtype).eps)
        # numpy's sums of halves overflow on the way, where the core's do not.
        counts = np.isfinite(expected) | (expected.dtype != np.float16)
        np.testing.assert_allclose(found[counts], expected[counts], error, error, err_msg=what)


def compare_with_numpy(dice_for_elements, dice_for_function, path, thread_counts):
    features, elements = random_elements(dice_for_elements, 11)
    function, source, used = random_function(dice_for_function, elements)
    with tfrio.TFRecordWriter(path) as writer:
        for element in elements:
            writer.write(as_record(features, element))
    for threads in thread_counts:
        parsed = tfrio.TFRecordDataset(path, threads=threads).parse(features)
        plain, marked = parsed.map(function), parsed.map(tfrio.jit(function))
        for ours, theirs in [(marked, plain), (marked.padded_batch(4), plain.padded_batch(4))]:
            for found, expected in zip(ours, theirs, strict=True):
                for name, template in used.items():
                    check(found[name], expected[name], template not in INEXACT, f"{name} of\n{source}")
                    spec = ours.element_spec[name]
                    assert all(size in (None, own) for size, own in zip(spec.shape, found[name].shape, strict=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_functions(seed, tmp_path):
    compare_with_numpy(random.Random(seed), random.Random(seed), tmp_path / "data", (1, 8))


def test_the_seeds_use_the_whole_table():
    used = set()
    for seed in range(400):
        used.update(random_function(random.Random(seed), random_elements(random.Random(seed), 11)[1])[2].values())
    assert not {*EXACT, *INEXACT, *STATEMENTS} - used


@pytest.mark.parametrize("shape", [(0, 3), (2, 3)])
def test_indices_that_broadcast_to_nothing_may_name_an_empty_axis(shape, tmp_path):
    def function(row):
        return row["x"][[0], row["x"].ravel()[:0]]

    with tfrio.TFRecordWriter(tmp_path / "data") as writer:
        writer.write_example({"x": tfrio.serialize_tensor(np.zeros(shape, np.int64))})
    parsed = tfrio.TFRecordDataset(tmp_path / "data").parse({"x": tfrio.TensorFeature(tfrio.int64, [None, 3])})
    assert [found.shape for found in parsed.map(tfrio.jit(function))] == [(0,)]
