"""Arrays that take more than a block, and so go other ways through the kernels than small ones do."""

import numpy as np
import pytest

import tfrio
from tfrio import ops
from tfrio.errors import InvalidArgumentError

RNG = np.random.default_rng(0)


def assert_as_numpy(function, *arrays):
    rows = tfrio.Dataset.from_tensor_slices(arrays)
    for found, *own in zip(rows.map(tfrio.jit(function)), *arrays, strict=True):
        np.testing.assert_array_equal(found, function(*own), strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.int64])
@pytest.mark.parametrize("times", [2, 3, 4, 7, 1536, 1999])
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


def test_results_of_several_sizes_wait_for_each_other():
    def tree(a, b):
        left, right = (a + 1) * (b - 2), (a.astype(np.int64) << 33) - (b * 3).astype(np.int8)
        return np.where((a ^ b) > (a & 7) + 40, left + (a - b) * (a | 5), right // 3) - (b + 9) * (a - 4)

    assert_as_numpy(tree, *RNG.integers(0, 99, (2, 3, 5001), np.int16))


@pytest.mark.parametrize("adjust", [ops.adjust_saturation, ops.adjust_hue])
@pytest.mark.parametrize("size", [(1, 1), (5, 7), (41, 59)])
def test_each_pixel_gets_the_colour_that_it_would_alone(adjust, size):
    images, amounts = RNG.random((4, *size, 3), np.float32), RNG.random(4, np.float32)
    rows = tfrio.Dataset.from_tensor_slices((images, amounts))
    changed = rows.map(tfrio.jit(lambda image, amount: adjust(image[:, ::-1] * 2, amount) + 1))
    for found, image, amount in zip(changed, images, amounts, strict=True):
        for y, x in RNG.integers(0, size, (30, 2)):
            np.testing.assert_array_equal(found[y, x], adjust(image[y, -1 - x] * 2, amount) + 1)


@pytest.mark.parametrize("channels", [1, 4, 6])
def test_a_colour_is_not_changed_without_three_channels(channels):
    rows = tfrio.Dataset.from_tensor_slices(([np.ones((9, 9, 6), np.float32)], [channels]))
    with pytest.raises(InvalidArgumentError, match=f"needs 3 channels, not {channels}"):
        list(rows.map(tfrio.jit(lambda image, count: ops.adjust_hue(image[..., :count], 0.1).shape[-1])))
