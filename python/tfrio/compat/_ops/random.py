"""Random ops. They have TensorFlow's distributions and follow their seeds, but draw other numbers."""

from __future__ import annotations

import copy
import operator
import secrets
from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio.compat._basic_ops import shaping
from tfrio.compat._core import context, dtypes, shapes
from tfrio.compat._core.context import Stream
from tfrio.compat._core.dtypes import FLOAT, REAL, Array, DType, DTypeError
from tfrio.compat._core.graph import Op, op
from tfrio.compat._core.names import Described, export, refuse
from tfrio.compat._core.op_def import BatchRule, Call, Kernel
from tfrio.compat._core.shapes import Dims
from tfrio.compat._core.tensor import Tensor, checked, convert, convert_alike, integers, known_entries


class Stateless:
    """Stands where an op's seed does, for the `stateless_` functions: the numbers follow from a pair of integers."""

    def __init__(self, seed: Any) -> None:
        self.pair = integers(seed, "a stateless random op")
        self.pair.shape.assert_is_compatible_with([2])


class RandomOp:
    """An op whose kernel takes a numpy generator first. It comes in a stateful and a stateless form."""

    def __init__(self, kernel: Callable[..., Any], batch: BatchRule | None) -> None:
        def stateful(*arrays: Array, stream: Stream, **attrs: Any) -> Any:
            return kernel(stream.generator(), *arrays, **attrs)

        def stateless(pair: Array, *arrays: Array, **attrs: Any) -> Any:
            return kernel(np.random.default_rng(pair.astype(np.uint64)), *arrays, **attrs)

        def unless_seeded(call: Call) -> Kernel | None:
            # Ops with one seed draw the same numbers, which holds only if they all draw for each element.
            return None if batch is None or call.attrs["stream"].seeded else batch(call)

        name = kernel.__name__.strip("_")
        self._stateful = Op(name, stateful, batch and unless_seeded, stateful=True)
        self._stateless = Op(f"stateless_{name}", stateless)

    def __call__(self, seed: Any, inputs: list[Tensor], dtype: DType, dims: Dims, /, **attrs: Any) -> Tensor:
        return self.multiple(seed, inputs, [(dtype, dims)], **attrs)[0]

    def multiple(self, seed: Any, inputs: list[Tensor], types: list[Any], /, **attrs: Any) -> list[Tensor]:
        if isinstance(seed, Stateless):
            return self._stateless.multiple([seed.pair, *inputs], types, **attrs)
        return self._stateful.multiple(inputs, types, stream=Stream(seed), **attrs)


def random_op(batch: BatchRule | None = None) -> Callable[[Callable[..., Any]], RandomOp]:
    return lambda kernel: RandomOp(kernel, batch)


def _draw_for_each(call: Call) -> Kernel | None:
    """For an op whose first input is the shape to fill. With no batched input, it is handed a batch to count."""
    if any(call.batched):
        return None
    return lambda batch, shape, *others: call.run(np.append(len(batch), shape), *others)


@random_op(_draw_for_each)
def _random_uniform(rng: np.random.Generator, shape: Array, *, dtype: DType) -> Any:
    if dtype.size >= 4:
        return rng.random(shape.tolist(), dtype.numpy)
    steps = 128 if dtype is dtypes.bfloat16 else 1024  # Finer ones could round up to 1.
    return rng.integers(steps, size=shape.tolist()) / steps


@random_op(_draw_for_each)
def _random_integers(rng: np.random.Generator, shape: Array, low: Array, high: Array) -> Any:
    if low >= high:
        raise ValueError(f"need minval < maxval, got {low} >= {high}")
    return rng.integers(low, high, shape.tolist(), low.dtype)


@random_op(_draw_for_each)
def _random_normal(rng: np.random.Generator, shape: Array, *, limit: float | None) -> Any:
    values = np.asarray(rng.standard_normal(shape.tolist()))
    while limit and (outside := np.abs(values) > limit).any():
        values[outside] = rng.standard_normal(outside.sum())
    return values


def _shape(shape: Any) -> Tensor:
    tensor = integers(shape, "a random op")
    tensor.shape.assert_has_rank(1)
    return tensor


@export("random.uniform", v1="random_uniform")
def uniform(
    shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = dtypes.float32, seed: Any = None, name: Any = None
) -> Any:
    shape, dtype = _shape(shape), dtypes.as_dtype(dtype)
    if dtype.kind not in FLOAT and dtype not in (dtypes.int32, dtypes.int64):
        raise DTypeError(f"random.uniform does not make tensors of dtype {dtype.name}")
    if dtype.is_integer and maxval is None:
        raise ValueError(f"Must specify maxval for integer dtype {dtype!r}")
    low, high = convert(minval, dtype), convert(1 if maxval is None else maxval, dtype)
    if dtype.is_integer:
        return _random_integers(seed, [shape, low, high], dtype, known_entries(shape))
    unit = _random_uniform(seed, [shape], dtype, known_entries(shape), dtype=dtype)
    return unit if maxval is None and isinstance(minval, int) and minval == 0 else unit * (high - low) + low


def _normal(shape: Any, mean: Any, stddev: Any, dtype: Any, seed: Any, limit: float | None) -> Any:
    shape, dtype = _shape(shape), dtypes.as_dtype(dtype)
    unit = _random_normal(seed, [shape], dtype, known_entries(shape), limit=limit)
    return checked(unit, FLOAT, "random.normal") * stddev + mean


@export("random.normal", v1="random_normal")
def normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = dtypes.float32, seed: Any = None, name: Any = None
) -> Any:
    return _normal(shape, mean, stddev, dtype, seed, None)


@export("random.truncated_normal", v1="truncated_normal")
def truncated_normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = dtypes.float32, seed: Any = None, name: Any = None
) -> Any:
    return _normal(shape, mean, stddev, dtype, seed, 2.0)


@random_op()
def _random_gamma(rng: np.random.Generator, shape: Array, alpha: Array) -> Any:
    return rng.standard_gamma(alpha, (*shape.tolist(), *alpha.shape))


@export("random.gamma", v1="random_gamma")
def gamma(
    shape: Any, alpha: Any, beta: Any = None, dtype: Any = dtypes.float32, seed: Any = None, name: Any = None
) -> Any:
    shape, dtype = _shape(shape), dtypes.as_dtype(dtype)
    rate = convert(1 if beta is None else beta, dtype)
    alpha = convert(alpha, dtype) + 0 * rate
    return _random_gamma(seed, [shape, alpha], dtype, shapes.join(known_entries(shape), alpha.dims)) / rate


@export(v1="distributions.Beta")
class Beta(Described):
    """Only draws samples, as mixup does."""

    def __init__(self, concentration1: Any, concentration0: Any, name: Any = None) -> None:
        self.concentration1, self.concentration0 = convert_alike(concentration1, concentration0)

    def sample(self, sample_shape: Any = (), seed: Any = None, name: Any = None) -> Tensor:
        a, b = self.concentration1, checked(self.concentration0, FLOAT, "distributions.Beta")
        shape = shaping.reshape(convert(sample_shape, dtypes.int32), [-1])
        return _random_beta(seed, [shape, a, b], a.dtype, shapes.join(known_entries(shape), (a + b).dims))


@random_op()
def _random_beta(rng: np.random.Generator, shape: Array, a: Array, b: Array) -> Any:
    return rng.beta(a, b, (*shape.tolist(), *np.broadcast(a, b).shape))


@random_op()
def _random_poisson(rng: np.random.Generator, shape: Array, rate: Array) -> Any:
    return rng.poisson(rate, (*shape.tolist(), *rate.shape))


@export("random.poisson", v1="random_poisson", v1_order="lam shape dtype seed name")
def poisson(shape: Any, lam: Any, dtype: Any = dtypes.float32, seed: Any = None, name: Any = None) -> Tensor:
    shape, rate = _shape(shape), checked(lam, REAL, "random.poisson")
    return _random_poisson(seed, [shape, rate], dtypes.as_dtype(dtype), shapes.join(known_entries(shape), rate.dims))


@random_op()
def _random_shuffle(rng: np.random.Generator, x: Array) -> Any:
    return rng.permutation(x) if x.ndim else x


@export("random.shuffle", v1="random_shuffle")
def shuffle(value: Any, seed: Any = None, name: Any = None) -> Tensor:
    x = convert(value)
    return _random_shuffle(seed, [x], x.dtype, x.dims)


@random_op()
def _categorical(rng: np.random.Generator, logits: Array, count: Array) -> Any:
    rows, classes = logits.shape
    logits = np.where(np.isfinite(logits), logits, -np.inf)  # TensorFlow never draws the others.
    return np.argmax(logits[:, None] + rng.gumbel(size=(rows, int(count), classes)), -1)


@export("random.categorical")
def categorical(logits: Any, num_samples: Any, dtype: Any = None, seed: Any = None, name: Any = None) -> Tensor:
    logits, count = checked(logits, FLOAT, "random.categorical"), integers(num_samples, "random.categorical")
    dims = shapes.join((logits.shape.with_rank(2)[0],), known_entries(count))
    return _categorical(seed, [logits, count], dtypes.as_dtype(dtype or dtypes.int64), dims)


@export(v1="multinomial random.multinomial")
def multinomial(logits: Any, num_samples: Any, seed: Any = None, name: Any = None, output_dtype: Any = None) -> Tensor:
    return categorical(logits, num_samples, output_dtype, seed)


def _check_algorithm(alg: Any) -> None:
    refuse("random", alg=None if alg in ("auto_select", "philox", 1, 3, None) else alg)


@export("random.stateless_uniform")
def stateless_uniform(
    shape: Any,
    seed: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    name: Any = None,
    alg: Any = "auto_select",
) -> Any:
    _check_algorithm(alg)
    dtype = dtypes.as_dtype(dtype)
    if minval is None and maxval is None and dtype.is_integer:
        minval, maxval = dtype.min, dtype.max
    return uniform(shape, minval, maxval, dtype, Stateless(seed))


@export("random.stateless_normal")
def stateless_normal(
    shape: Any, seed: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = dtypes.float32, name: Any = None
) -> Any:
    return normal(shape, mean, stddev, dtype, Stateless(seed))


@export("random.stateless_truncated_normal")
def stateless_truncated_normal(
    shape: Any, seed: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = dtypes.float32, name: Any = None
) -> Any:
    return truncated_normal(shape, mean, stddev, dtype, Stateless(seed))


@export("random.stateless_categorical")
def stateless_categorical(logits: Any, num_samples: Any, seed: Any, dtype: Any = dtypes.int64, name: Any = None) -> Any:
    return categorical(logits, num_samples, dtype, Stateless(seed))


@export("random.experimental.stateless_shuffle")
def stateless_shuffle(value: Any, seed: Any, *, name: Any = None) -> Tensor:
    return shuffle(value, Stateless(seed))


@op()
def _derive_seeds(seed: Array, labels: Array) -> Any:
    rngs = (np.random.default_rng(np.append(seed, [1, label]).astype(np.uint64)) for label in labels.flat)
    return np.reshape([rng.integers(2**31, size=2) for rng in rngs], (*labels.shape, 2))


@export("random.fold_in random.experimental.stateless_fold_in")
def fold_in(seed: Any, data: Any) -> Tensor:
    pair, labels = Stateless(seed).pair, integers(data, "random.fold_in")
    return _derive_seeds([pair, labels], pair.dtype, shapes.join(labels.dims, (2,)))


@export("random.split random.experimental.stateless_split")
def split(seed: Any, num: int = 2) -> Tensor:
    return fold_in(seed, -1 - np.arange(num))


@export("random.Generator random.experimental.Generator")
class Generator:
    """A series of random numbers of its own. Each op built from it has the next seed of that series."""

    def __init__(self, copy_from: Generator | None = None, state: Any = None, alg: Any = None) -> None:
        _check_algorithm(alg)
        if (copy_from is None) == (state is None):
            raise ValueError("Give either `copy_from` or `state`, or use Generator.from_seed")
        if copy_from is None:
            self.reset_from_seed(state)
        else:
            self._seeds: np.random.Generator = copy.deepcopy(copy_from._seeds)

    @classmethod
    def from_seed(cls, seed: Any, alg: Any = None) -> Generator:
        return cls(state=seed, alg=alg)

    @classmethod
    def from_non_deterministic_state(cls, alg: Any = None) -> Generator:
        return cls(state=secrets.randbits(63), alg=alg)

    def _next(self) -> int:
        return int(self._seeds.integers(2**63))

    def _seed(self) -> Any:
        """A recorded op draws anew in each run. An eager one follows from this generator's state alone."""
        return self._next() if context.building() else Stateless([self._next(), 0])

    def reset_from_seed(self, seed: Any) -> None:
        parts = seed if np.ndim(seed) else [seed]
        self._seeds = np.random.default_rng([n if n >= 0 else n % 2**64 for n in map(operator.index, parts)])

    def split(self, count: int = 1) -> list[Generator]:
        return [Generator(state=self._next()) for _ in range(count)]

    def make_seeds(self, count: int = 1) -> Any:
        return shaping.transpose(uniform([count, 2], 0, 2**63 - 1, dtypes.int64, self._seed()))

    def uniform(self, shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = dtypes.float32) -> Any:
        return uniform(shape, minval, maxval, dtype, self._seed())

    def normal(self, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = dtypes.float32) -> Any:
        return normal(shape, mean, stddev, dtype, self._seed())
