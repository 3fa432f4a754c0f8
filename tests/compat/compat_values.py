"""Comparing results, whichever library they come from."""

from collections.abc import Mapping

import numpy as np


def plain(value):
    """Nested dicts and lists of arrays."""
    if hasattr(value, "dense_shape"):
        return {"indices": plain(value.indices), "values": plain(value.values), "shape": plain(value.dense_shape)}
    if hasattr(value, "row_splits"):
        return {"values": plain(value.values), "row_splits": plain(value.row_splits)}
    if hasattr(value, "element_spec"):
        return [plain(element) for element in value]
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    value = value.numpy() if hasattr(value, "numpy") else value
    return np.asarray(value, object if isinstance(value, bytes) else None)


def assert_same(ours, theirs, tolerance=1e-5, where="result"):
    """Structure, dtypes and shapes are equal, and so are values; floats up to rounding."""
    ours, theirs = plain(ours), plain(theirs)
    assert type(ours) is type(theirs), where
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys(), where
        for key in theirs:
            assert_same(ours[key], theirs[key], tolerance, f"{where}[{key!r}]")
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs), where
        for position, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, tolerance, f"{where}[{position}]")
    else:
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), where
        if theirs.dtype.kind in "fc":
            scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * float(scale), err_msg=where)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=where)


def kind_of(error):
    """The names of an error's classes. TensorFlow's eager ops say InvalidArgumentError for ValueError."""
    names = {cls.__name__ for cls in type(error).__mro__}
    return names | {"ValueError", "InvalidArgumentError"} if names & {"ValueError", "InvalidArgumentError"} else names
