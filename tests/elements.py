"""Writes small datasets, and compares elements exactly, whether tfrio or TensorFlow made them."""

import numpy as np

import tfrio


def dense(value):
    """A float32 is its bits as hex, and a string its bytes as hex."""
    array = np.array(value, object) if isinstance(value, bytes) else np.asarray(value)
    dtype, values = str(array.dtype), array.reshape(-1).tolist()
    if dtype == "object":
        dtype, values = "string", [bytes.hex(item) for item in values]
    elif dtype == "float32":
        values = [f"{bits:08x}" for bits in array.reshape(-1).view(np.uint32).tolist()]
    return {"dtype": dtype, "shape": list(array.shape), "values": values}


def plain(value):
    """`value` as lists and dicts that are equal only if the structure, dtypes, shapes and bits are."""
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        return [plain(part) for part in value]
    if hasattr(value, "row_splits"):
        return {"values": plain(value.values), "row_splits": plain(value.row_splits)}
    if hasattr(value, "dense_shape"):
        return {name: plain(getattr(value, name)) for name in ("indices", "values", "dense_shape")}
    return dense(value.numpy() if hasattr(value, "numpy") else value)


def listed(value):
    """`value` with every array a list, for comparing with a literal."""
    if isinstance(value, dict):
        return {key: listed(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(map(listed, value))
    if isinstance(value, list | tfrio.Dataset):
        return [listed(part) for part in value]
    if isinstance(value, tfrio.RaggedArray):
        return value.to_list()
    if isinstance(value, tfrio.SparseArray):
        return value.to_dense().tolist()
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def stored(path, rows, **options):
    """A dataset of `rows`, each a record or the features of an Example."""
    with tfrio.TFRecordWriter(path) as writer:
        writer.write_records(row if isinstance(row, bytes) else tfrio.serialize_example(row) for row in rows)
    return tfrio.TFRecordDataset(path, **options)


def is_native(dataset):
    return not any(line.startswith("python") for line in dataset.explain().splitlines())


def assert_fits(spec, element):
    """Checks an element against a dataset's `element_spec`."""
    if isinstance(spec, dict):
        assert spec.keys() == element.keys()
        for key in spec:
            assert_fits(spec[key], element[key])
    elif not isinstance(spec, tfrio.ArraySpec):
        for part, value in zip(spec, element, strict=True):
            assert_fits(part, value)
    else:
        found = tfrio.ArraySpec.like(element)
        assert (found.kind, found.dtype) == (spec.kind, spec.dtype)
        shape = () if isinstance(element, bytes) else element.shape
        assert spec.shape is None or all(size in (None, own) for size, own in zip(spec.shape, shape, strict=True))
