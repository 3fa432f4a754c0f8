"""Datasets that draw on several others."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import tfrio
from tfrio.compat._core import context, dtypes, nest
from tfrio.compat._core.names import checking_flags
from tfrio.compat._core.tensor import convert
from tfrio.compat._data.base import INFINITE, UNKNOWN, DatasetBase
from tfrio.compat._data.flow import Flow, Scope
from tfrio.compat._data.native import Passes, from_own_generator
from tfrio.compat._data.ordering import seed_for
from tfrio.compat._structures import specs
from tfrio.errors import InvalidArgumentError, UnimplementedError

if TYPE_CHECKING:
    from tfrio.compat._data.dataset import Dataset


def _choose_from_datasets(stops: bool, choices: Iterator[Any], *iterators: Iterator[Any]) -> Iterator[Any]:
    exhausted = set()
    for choice in choices:
        if not 0 <= choice < len(iterators):
            raise InvalidArgumentError(f"The choice {choice} names none of the {len(iterators)} datasets")
        try:
            yield next(iterators[choice])
        except StopIteration:
            exhausted.add(choice)
            if stops or len(exhausted) == len(iterators):
                return


class CombiningStages(DatasetBase):
    """The methods of `Dataset` that take other datasets."""

    @classmethod
    def zip(cls, *args: Any, datasets: Any = None, name: Any = None) -> Dataset:
        if bool(args) == (datasets is not None):
            raise TypeError("Give Dataset.zip its datasets either by position or as `datasets`")
        structure = datasets if datasets is not None else args[0] if len(args) == 1 else args
        parents = nest.flatten(structure)
        if isinstance(structure, list) or not all(isinstance(parent, DatasetBase) for parent in parents):
            raise TypeError("The input to Dataset.zip must be a tuple or dict of datasets")

        def plan(scope: Scope) -> Flow:
            flows = [parent.plan(scope).settled() for parent in parents]
            native = tfrio.Dataset.zip(tuple(flow.native for flow in flows))
            return Flow(
                native,
                tuple(flow.inputs for flow in flows),
                nest.pack_sequence_as(structure, [f.element for f in flows]),
            )

        def count(scope: Scope) -> int:
            counts = [parent.count_elements(scope) for parent in parents]
            return UNKNOWN if UNKNOWN in counts else min((n for n in counts if n != INFINITE), default=INFINITE)

        return cls._new(
            nest.pack_sequence_as(structure, [parent.element_spec for parent in parents]), plan, parents, count=count
        )

    def concatenate(self, dataset: DatasetBase, name: Any = None) -> Dataset:
        def count(scope: Scope) -> int:
            counts = self.count_elements(scope), dataset.count_elements(scope)
            return INFINITE if INFINITE in counts else UNKNOWN if UNKNOWN in counts else sum(counts)

        return self._combined([self, dataset], lambda natives, _: natives[0].concatenate(natives[1]), count=count)

    @classmethod
    @checking_flags
    def sample_from_datasets(
        cls,
        datasets: Any,
        weights: Any = None,
        seed: Any = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
    ) -> Dataset:
        if isinstance(weights, DatasetBase):
            raise UnimplementedError("tfrio.compat does not support a dataset of `weights`")
        shares = None if weights is None else convert(weights)
        stream = None if context.process.seed is None else context.Stream()

        def combine(natives: list[Any], scope: Scope) -> Any:
            native_seed = seed_for(seed, scope, stream)
            return tfrio.Dataset.sample_from_datasets(
                natives, scope.python(shares), native_seed, stop_on_empty_dataset, rerandomize_each_iteration
            )

        return cls._combined(
            list(datasets), combine, arguments=(shares, seed), passes=Passes(seed is not None or bool(stream))
        )

    @classmethod
    @checking_flags
    def choose_from_datasets(
        cls, datasets: Any, choice_dataset: DatasetBase, stop_on_empty_dataset: bool = True
    ) -> Dataset:
        def combine(natives: list[Any], scope: Scope) -> Any:
            chosen = partial(_choose_from_datasets, bool(stop_on_empty_dataset))
            return from_own_generator(chosen, choice_dataset.plan(scope).flattened(), *natives)

        result = cls._combined(list(datasets), combine, arguments=getattr(choice_dataset, "needs", ()))
        spec = getattr(choice_dataset, "element_spec", None)
        if not isinstance(spec, specs.TensorSpec) or not spec.is_compatible_with(specs.TensorSpec((), dtypes.int64)):
            raise TypeError(f"`choice_dataset` must be a dataset of int64 scalars, not {choice_dataset!r}")
        result.passes += choice_dataset.passes
        return result

    @classmethod
    def _combined(
        cls,
        parents: list[DatasetBase],
        combine: Callable[[list[Any], Scope], Any],
        arguments: Any = (),
        count: Callable[[Scope], int] = lambda _: UNKNOWN,
        passes: Passes | None = None,
    ) -> Dataset:
        """A dataset that draws its elements from several of one type."""
        if not parents:
            raise ValueError("`datasets` must not be empty")
        try:
            spec = specs.relaxed(*(parent.element_spec for parent in parents))
        except ValueError as error:
            raise TypeError(f"The datasets must have elements of one type: {error}") from None

        def plan(scope: Scope) -> Flow:
            return Flow.of(combine([parent.plan(scope).flattened() for parent in parents], scope), spec)

        return cls._new(spec, plan, parents, arguments, count, passes)
