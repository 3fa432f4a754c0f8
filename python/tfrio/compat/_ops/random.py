"""Random ops. They have TensorFlow's distributions and follow their seeds, but draw other numbers."""

from __future__ import annotations

import copy
import itertools
import operator
import secrets
from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio._base.traceable import thread
from tfrio._graph.eager import run
from tfrio._graph.table import draws
from tfrio._graph.table.basics import lift
from tfrio.compat._basic_ops import shaping
from tfrio.compat._core import arrays, context, dtypes, shapes
from tfrio.compat._core.context import Stream
from tfrio.compat._core.dtypes import FLOAT, REAL, Array, DType, DTypeError
from tfrio.compat._core.graph import Op, op
from tfrio.compat._core.names import Described, export, refuse
from tfrio.compat._core.shapes import Dims
from tfrio.compat._core.tensor import Tensor, checked, convert, convert_alike, integers, known_entries, scalar


class Stateless:
    """Stands where an op's seed does, for the `stateless_` functions: the numbers follow from a pair of integers."""

    def __init__(self, seed: Any) -> None:
        self.pair = integers(seed, "a stateless random op")
        self.pair.shape.assert_is_compatible_with([2])


class RandomOp:
    """An op whose kernel takes a traced generator and traced values. It comes in a stateful and a stateless form.

    Eager calls go through the core too, so a seed gives the same numbers wherever the op runs.
    """

    def __init__(self, kernel: Callable[..., Any]) -> None:
        def draw(first: Any, second: Any, inputs: Any, attrs: Any) -> Any:
            key, numbers = draws.mixed(first, second), itertools.count()
            return kernel(draws.TracedGenerator(lambda: draws.mixed(key, next(numbers))), *map(lift, inputs), **attrs)

        def drawn(*arguments: Any) -> Any:
            return list(results) if isinstance(results := run(draw, *arguments), tuple) else results

        def stateful(*inputs: Array, stream: Stream, **attrs: Any) -> Any:
            key = draws.element_key() if thread.recording else context.current_frame().key
            return drawn(key, stream.next_seed(), inputs, attrs)

        name = kernel.__name__.strip("_")
        self._stateful = Op(name, stateful, stateful=True)
        self._stateless = Op(f"stateless_{name}", lambda pair, *x, **attrs: drawn(*arrays.numbers(pair), x, attrs))

    def __call__(self, seed: Any, inputs: list[Tensor], dtype: DType, dims: Dims, /, **attrs: Any) -> Tensor:
        return self.multiple(seed, inputs, [(dtype, dims)], **attrs)[0]

    def multiple(self, seed: Any, inputs: list[Tensor], types: list[Any], /, **attrs: Any) -> list[Tensor]:
        if isinstance(seed, Stateless):
            return self._stateless.multiple([seed.pair, *inputs], types, **attrs)
        return self._stateful.multiple(inputs, types, stream=Stream(seed), **attrs)


@RandomOp
def _random_uniform(rng: Any, shape: Any, *, dtype: DType) -> Any:
    if dtype.size >= 4:
        return rng.random(arrays.numbers(shape), dtype.numpy)
    steps = 128 if dtype is dtypes.bfloat16 else 1024  # Finer ones could round up to 1.
    return rng.integers(steps, size=arrays.numbers(shape)) / steps


@RandomOp
def _random_integers(rng: Any, shape: Any, low: Any, high: Any) -> Any:
    low = arrays.require(low, low < high, "need minval < maxval, got {} >= {}", low, high)
    return rng.integers(low, high, arrays.numbers(shape), low.dtype)


@RandomOp
def _random_normal(rng: Any, shape: Any, *, limit: float | None) -> Any:
    values = rng.standard_normal(sizes := arrays.numbers(shape))
    for _ in range(6 if limit else 0):  # One in three billion is still outside after that.
        values = np.where(abs(values) > limit, rng.standard_normal(sizes), values)
    return np.clip(values, -limit, limit) if limit else values


def _shape(shape: Any) -> Tensor:
    return integers(shape, "a random op", 1)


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
        return _random_integers(seed, [shape, scalar(low), scalar(high)], dtype, known_entries(shape))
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


@RandomOp
def _random_gamma(rng: Any, shape: Any, alpha: Any) -> Any:
    return rng.standard_gamma(alpha, [*arrays.numbers(shape), *alpha.shape])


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


@RandomOp
def _random_beta(rng: Any, shape: Any, a: Any, b: Any) -> Any:
    return rng.beta(a, b, [*arrays.numbers(shape), *(a + b).shape])


@op()
def _poisson(seed: Array, shape: Array, rate: Array) -> Any:
    return np.random.default_rng(int(seed)).poisson(rate, (*shape.tolist(), *rate.shape))


@export("random.poisson", v1="random_poisson", v1_order="lam shape dtype seed name")
def poisson(shape: Any, lam: Any, dtype: Any = dtypes.float32, seed: Any = None, name: Any = None) -> Tensor:
    shape, rate = _shape(shape), checked(lam, REAL, "random.poisson")
    own = uniform([], 0, 2**62, dtypes.int64, seed)
    return _poisson([own, shape, rate], dtypes.as_dtype(dtype), shapes.join(known_entries(shape), rate.dims))


@RandomOp
def _random_shuffle(rng: Any, x: Any) -> Any:
    return rng.permutation(x) if x.ndim else x


@export("random.shuffle", v1="random_shuffle")
def shuffle(value: Any, seed: Any = None, name: Any = None) -> Tensor:
    x = convert(value)
    return _random_shuffle(seed, [x], x.dtype, x.dims)


@RandomOp
def _categorical(rng: Any, logits: Any, count: Any) -> Any:
    rows, classes = logits.shape
    logits = np.where(np.isfinite(logits), logits, -np.inf)  # TensorFlow never draws the others.
    return np.argmax(logits[:, None] - np.log(-np.log(rng.random([rows, arrays.number(count), classes]))), -1)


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
    def derive() -> Any:
        own = draws.mixed(draws.mixed(draws.mixed(*arrays.numbers(seed)), -1), labels)
        return draws.mixed(own[..., None], np.arange(2)) >> 33

    return run(derive)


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
