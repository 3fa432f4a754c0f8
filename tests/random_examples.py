"""Random specs, and records that fit them. Specs are built from `io`, which is `tfrio` or `tf.io`."""

import itertools
import math

import numpy as np

import tfrio

DTYPES = ("int64", "float32", "string")
SHAPES = ([], [1], [3], [2, 2])
PARTITIONS = ("RowLengths", "RowSplits", "RowStarts", "RowLimits", "ValueRowIds")


def values(rng, dtype, count):
    if dtype == "int64":
        return np.array([rng.getrandbits(rng.choice([3, 7, 14, 33, 64])) for _ in range(count)], np.uint64).view(dtype)
    if dtype == "float32":
        return np.array([rng.choice([rng.gauss(0, 9), -0.0, math.inf, 1e-42]) for _ in range(count)], dtype)
    return np.array([rng.randbytes(rng.choice([0, 1, 5, 130])) for _ in range(count)], object)


def _length(rng):
    return rng.choice([0, 1, 2, 3, 5, 40])


def _fixed(rng, io, key, dtype):
    shape = rng.choice(SHAPES)
    default = values(rng, dtype, math.prod(shape)).reshape(shape) if rng.random() < 0.5 else None
    if default is not None and default.dtype.kind == "f":
        # TensorFlow caches scalar constants by equality, so a zero takes the sign of the first that it saw.
        default[default == 0] = 0.5

    def draw(rng):
        return {} if default is not None and rng.random() < 0.3 else {key: values(rng, dtype, math.prod(shape))}

    return io.FixedLenFeature(shape, dtype, None if default is None else default.tolist()), draw


def _items(key, dtype, size):
    return lambda rng: {} if rng.random() < 0.2 else {key: values(rng, dtype, size * _length(rng))}


def _var_len(rng, io, key, dtype):
    return io.VarLenFeature(dtype), _items(key, dtype, 1)


def _sequence(rng, io, key, dtype):
    shape, padding = rng.choice(SHAPES), rng.choice([None, values(rng, dtype, 1).tolist()[0]])
    return io.FixedLenSequenceFeature(shape, dtype, True, padding), _items(key, dtype, math.prod(shape))


def _sparse(rng, io, key, dtype):
    size = [rng.randint(2, 6) for _ in range(rng.randint(1, 2))]
    index_keys = [f"{key}/{axis}" for axis in range(len(size))]

    def draw(rng):
        places = rng.sample(list(itertools.product(*map(range, size))), rng.randint(0, size[0]))
        indices = np.array(places, np.int64).reshape(len(places), len(size))
        return {f"{key}/values": values(rng, dtype, len(places)), **dict(zip(index_keys, indices.T, strict=True))}

    return io.SparseFeature(index_keys, f"{key}/values", dtype, size), draw


def _partition(kind, lengths):
    splits = np.cumsum([0, *lengths])
    encodings = (lengths, splits, splits[:-1], splits[1:], np.repeat(np.arange(len(lengths)), lengths))
    return np.array(encodings[PARTITIONS.index(kind)], np.int64)


def _ragged(rng, io, key, dtype):
    kinds, width = rng.choices(PARTITIONS, k=rng.randint(0, 2)), rng.choice([None, None, 2])
    partitions = [getattr(io.RaggedFeature, kind)(f"{key}/{level}") for level, kind in enumerate(kinds)]
    partitions += [io.RaggedFeature.UniformRowLength(width)] if width else []

    def draw(rng):
        record, count = {}, rng.randint(0, 4)
        for level, kind in enumerate(kinds):
            # Row ids cannot tell of empty rows at the end.
            lengths = [rng.randint(kind == "ValueRowIds" and row == count - 1, 3) for row in range(count)]
            record[f"{key}/{level}"], count = _partition(kind, np.array(lengths, np.int64)), sum(lengths)
        return record | {key: values(rng, dtype, count * (width or 1))}

    return io.RaggedFeature(dtype, partitions=partitions, row_splits_dtype=rng.choice(["int32", "int64"])), draw


def _steps(rng, io, key, dtype):
    shape = rng.choice(SHAPES)
    return io.FixedLenSequenceFeature(shape, dtype, True), lambda rng: {key: values(rng, dtype, math.prod(shape))}


def _any_steps(rng, io, key, dtype):
    return io.VarLenFeature(dtype), lambda rng: {key: values(rng, dtype, _length(rng))}


def _choose(rng, io, makers, prefix):
    keys = [f"{prefix}{number}" for number in range(rng.randint(1, 5))]
    made = {key: rng.choice(makers)(rng, io, key, rng.choice(DTYPES)) for key in keys}
    return {key: feature for key, (feature, _) in made.items()}, [draw for _, draw in made.values()]


def _draw(rng, draws):
    return {"unread": values(rng, "string", 2)} | {key: part for draw in draws for key, part in draw(rng).items()}


def examples(rng, io, count):
    """A spec and `count` Examples."""
    spec, draws = _choose(rng, io, (_fixed, _var_len, _sequence, _sparse, _ragged), "f")
    return spec, [tfrio.serialize_example(_draw(rng, draws)) for _ in range(count)]


def sequence_examples(rng, io, count):
    """A spec for the context, one for the feature lists, and `count` SequenceExamples."""
    context, context_draws = _choose(rng, io, (_fixed, _var_len, _ragged), "c")
    lists, list_draws = _choose(rng, io, (_steps, _any_steps, _ragged), "s")
    records = []
    for _ in range(count):
        steps = {}
        for draw in list_draws:
            for _ in range(rng.randint(0, 4)):
                for key, part in draw(rng).items():
                    steps.setdefault(key, []).append(part)
        records.append(tfrio.serialize_example(_draw(rng, context_draws), steps))
    return context, lists, records
