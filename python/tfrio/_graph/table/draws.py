"""Random numbers. Each is a function of the step's seed, the element, and which draw of the function it is."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio._base.dtypes import DType, as_dtype, bool_, float32, float64, int64, uint64
from tfrio._graph.recording import current, refuse
from tfrio._graph.table import basics
from tfrio._graph.table.basics import astype, lift, loop, require
from tfrio._graph.traced import Traced, product


def mixed(key: Any, more: Any) -> Traced:
    """64 bits that follow from two integers."""
    first, second = (np.uint64(each % 2**64) if type(each) is int else each for each in (key, more))
    return loop("mix", uint64, astype(first, uint64), astype(second, uint64))


def element_key() -> Traced:
    return basics.op("key", None, [], int64, ())


def key_for(seed: int) -> Traced:
    """64 bits that follow from `seed` and the element."""
    return mixed(element_key(), seed)


def new_key() -> Traced:
    """64 bits that no other draw has."""
    recording = current()
    recording.draws += 1
    return mixed(key_for(recording.salt), recording.draws)


def _floats(*values: Any) -> list[Any]:
    return [astype(basics.numeric(value, "a parameter"), float64) for value in values]


def _drawn(x: Any, bits: Traced, size: Any) -> Traced:
    """One float that was not asked for by its size is Python's."""
    return Traced(basics.broadcast(x, bits.shape).node, is_weak=size is None and not x.ndim and x.dtype == float64)


def _bound(value: Any, dtype: DType) -> Any:
    return x if (x := lift(value)).dtype == dtype else basics.narrow(basics.integers(x, "a bound"), dtype)


class TracedGenerator:
    """Stands for the `numpy.random.Generator` of `map(with_rng=True)`. `keys` gives the key of each draw."""

    def __init__(self, keys: Callable[[], Traced] = new_key) -> None:
        self._keys = keys

    def _bits(self, size: Any, *parameters: Traced) -> Traced:
        """For the shape `size`, or if that is `None` for that of the parameters."""
        shape = basics.as_sizes(size) if size is not None else np.shape(sum(parameters))
        return mixed(self._keys(), basics.reshape(basics.arange(product(shape)), shape) if shape else 0)

    def random(self, size: Any = None, dtype: Any = float64) -> Traced:
        bits = self._bits(size)
        if as_dtype(dtype) == float32:  # Rounding a double could give 1.
            unit = astype(bits >> 40, float32) * 2.0**-24
            return _drawn(unit if size is not None else astype(unit, float64), bits, size)
        return _drawn(loop("unit", float64, bits), bits, size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Traced:
        start, end = _floats(low, high)
        bits, width = self._bits(size, start, end), end - start
        width = require(
            width, (width >= 0) & (width < math.inf), "uniform needs finite bounds, with high not below low"
        )
        return _drawn(start + width * loop("unit", float64, bits), bits, size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Traced:
        centre, spread = _floats(loc, scale)
        bits, spread = (
            self._bits(size, centre, spread),
            require(spread, ~(spread < 0), "normal's scale must not be negative"),
        )
        return _drawn(centre + spread * loop("normal", float64, bits), bits, size)

    def standard_normal(self, size: Any = None, dtype: Any = float64) -> Traced:
        return self.normal() if size is None else astype(self.normal(size=size), dtype)

    def standard_gamma(self, shape: Any, size: Any = None) -> Traced:
        (own,) = _floats(shape)
        bits = self._bits(size, own)
        return _drawn(np.exp(loop("log_gamma", float64, bits, own)), bits, size)

    def beta(self, a: Any, b: Any, size: Any = None) -> Traced:
        shapes = [require(x, x > 0, "beta's parameters must be above 0") for x in _floats(a, b)]
        first, second = (loop("log_gamma", float64, bits := self._bits(size, *shapes), shape) for shape in shapes)
        return _drawn(1 / (1 + np.exp(second - first)), bits, size)

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = int64, endpoint: bool = False
    ) -> Traced:
        low, high = (0, low) if high is None else (low, high)
        if isinstance(high, int) and not endpoint:  # 2**63 is a common bound, and no int64.
            high, endpoint = high - 1, True
        own = as_dtype(dtype)
        start, end = (_bound(bound, uint64 if own == uint64 else int64) for bound in (low, high))
        least, most = (0, 1) if own == bool_ else (np.iinfo(own).min, np.iinfo(own).max)
        last = end - int(not endpoint)
        fits = (start <= end if endpoint else start < end) & (start >= least) & (last <= most)
        count = astype(require(last - start, fits, f"integers needs low < high, within {own}"), uint64) + 1
        bits = self._bits(size, start, end)
        offset = np.where(count == 0, bits, loop("below", uint64, bits, count))
        drawn = _drawn(astype(start + astype(offset, start.dtype), own), bits, size)
        return Traced(drawn.node, is_weak=size is None and not drawn.ndim and (dtype is int or dtype is bool))

    def permutation(self, x: Any, axis: int = 0) -> Any:
        if not (items := lift(x)).ndim:
            return np.argsort(self._bits(basics.as_size(x)))
        own = basics.as_axis(axis, items.ndim)
        return Traced(basics.take(items, self.permutation(items.size_at(own)), own).node)

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Traced:
        if p is not None:
            refuse("choice cannot be traced with weights", "use np.searchsorted(np.cumsum(p), rng.random())")
        items = lift(a)
        count = items.size_at(0) if items.ndim else a
        if replace or size is None:
            places = self.integers(count, size=size)
        else:
            wanted = product(shape := basics.as_sizes(size))
            order = require(self.permutation(count), wanted <= count, "choice needs more to choose from, or replace")
            places = basics.reshape(basics.take(order, basics.arange(wanted)), shape)
        return basics.take(items, places) if items.ndim else Traced(places.node, is_weak=size is None)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"rng.{name} cannot be traced", "use random, uniform, normal, integers, beta, permutation or choice")
