"""Arrays that take more than a block, and so go other ways through the kernels than small ones do."""

import numpy as np
import pytest

import tfrio

RNG = np.random.default_rng(0)


def assert_as_numpy(function, *arrays):
    rows = tfrio.Dataset.from_tensor_slices(arrays)
    for found, *own in zip(rows.map(tfrio.jit(function)), *arrays, strict=True):
        np.testing.assert_array_equal(found, function(*own), strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.int64])
@pytest.mark.parametrize("times", [2, 3, 4, 7, 1024, 1500])
def test_a_last_axis_is_broadcast(dtype, times):
    column, row = (RNG.integers(0, 99, shape).astype(dtype) for shape in [(3, 2, 4000 // times, 1), (3, times)])
    assert_as_numpy(lambda a, b: np.where(a > b, a[::-1], b) + a[0], column, row)


@pytest.mark.parametrize("dtype", [np.bool_, np.int32, np.float32])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_the_first_best_is_found_on_each_axis(dtype, axis):
    values = RNG.integers(0, 4, (3, 5, 30, 11)).astype(dtype)
    if dtype is np.float32:
        values[RNG.random(values.shape) < 0.05] = np.nan
    assert_as_numpy(lambda x: np.stack([x.argmax(axis), x.argmin(axis)]), values)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("width", [1, 2, 3, 5, 7, 12])
def test_rows_of_any_width_are_taken_and_repeated(dtype, width):
    table, places = RNG.integers(0, 255, (2, 50, width), np.uint8), RNG.integers(-50, 50, (2, 3000), dtype)
    assert_as_numpy(lambda x, at: x[at], table, places)
    assert_as_numpy(lambda x, at: np.repeat(x, at[:50] % 4, 0), table, places)
    assert_as_numpy(lambda x, at: np.repeat(at, at % 3).cumsum(dtype=dtype), table, places)
