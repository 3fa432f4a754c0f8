"""Steps that keep the elements of one pass for later ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field
from typing import Any, Self

from tfrio import _native
from tfrio._base.arguments import Seed
from tfrio._plan.steps.base import Counter, Step, fact
from tfrio._plan.steps.sources import Generated
from tfrio._schema.columns import Column


class Stores(dict[Any, _native.Cache]):
    """A cache's contents, which a pickle leaves behind."""

    _seeds: list[Any] | None = None

    def for_seeds(self, seeds: list[Any]) -> Self:
        if seeds != self._seeds:
            self.clear()
            self._seeds = seeds
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Stores, ()


class Cache(Step):
    """Keeps the first complete pass in memory."""

    name = "cache"
    only_orders = True

    stores: Stores = field(default_factory=Stores)
    #: Skipping changes the contents, as does a `zip` that wants holes, and a later parse that records are tried with.
    is_paired: bool = False
    tried_with: str | None = None

    def store(self, value_of: Callable[[Seed], int]) -> _native.Cache:
        """A state or a `shard` may have replaced a seed since the cache was filled."""
        seeds = [(seed.value, seed.is_fixed and value_of(seed)) for step in self.walk() for seed in step.seeds()]
        variant = self.ignores_errors, self.is_paired, self.tried_with
        return self.stores.for_seeds(seeds).setdefault(variant, _native.Cache())

    @property
    def is_python(self) -> bool:
        """Values are copied on their way out."""
        return not self.is_stored


class DiskCache(Generated):
    """Keeps the first complete pass in a file. Its generator takes the step as well as the pass."""

    name = "cache"
    has_one_pass = True

    def describe(self) -> str:
        return "cache(filename)"

    def arguments(self) -> dict[str, Any]:
        return {"on_disk": True}

    def started(self, *passes: Iterable[Any]) -> Iterable[Any]:
        return self.generator(self, *passes)

    def counted_inputs(self) -> Sequence[Step]:
        return self.inputs

    def size(self, sizes: list[int], counter: Counter) -> int:
        return sizes[0]

    @fact
    def spec(self) -> Any:
        return self.input.spec

    @fact
    def columns(self) -> Mapping[Any, Column]:
        return self.input.columns

    @fact
    def is_batched(self) -> bool:
        return self.input.is_batched
