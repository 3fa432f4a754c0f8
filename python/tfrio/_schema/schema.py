"""A whole spec, and all that the core does to its arrays in the same pass: padding, casting and stacking."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from typing import Any

from tfrio import _native
from tfrio._base.arguments import Seed, integer
from tfrio._base.arrays import MAX_BATCH_BYTES, ArraySpec, is_fixed
from tfrio._base.batching import Batching, report_name
from tfrio._base.dtypes import DType, bool_, int64
from tfrio._base.frozen import Frozen
from tfrio._schema.columns import Column, NotNativeError, make_column
from tfrio._schema.features import InFeatureList, own_spec
from tfrio.errors import InvalidArgumentError

MAX_NESTING = 100
PADDING_KEY = "_padding"


class Schema(Frozen):
    """Columns by the names of their results."""

    columns: dict[Any, Column]
    #: For the columns that crop or flip at random.
    seeds: dict[Any, Seed]
    max_batch_bytes: int
    max_nesting: int
    #: Whether a key that has no column is an error, as it is for an inferred spec.
    exhaustive: bool = False
    #: `None` for one record at a time.
    batching: Batching | None = None
    stacks: tuple[tuple[Any, tuple[Any, ...]], ...] = ()
    #: As in the core's `BucketSpec`.
    bucket: dict[str, Any] | None = None
    mark_padding: bool = False
    #: What `seeds` come to in one pass, since a state brings its own for those that were not given.
    seed_values: dict[Any, int] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        features: Mapping[Any, Any] | None,
        sequence_features: Mapping[Any, Any] | None = None,
        max_batch_bytes: int = MAX_BATCH_BYTES,
        max_nesting: int = MAX_NESTING,
        name: Callable[[Any, bool], Any] = lambda key, in_lists: key,
    ) -> Schema:
        """Checks a spec. `name` gives the name of each feature's result."""
        for given in (features, sequence_features):
            if given is not None and not isinstance(given, Mapping):
                raise TypeError(f"a spec is a dict of feature specs by key, not {given!r}")
        entries = [
            *(features or {}).items(),
            *((key, InFeatureList(f)) for key, f in (sequence_features or {}).items()),
        ]
        if not entries:
            raise InvalidArgumentError("the spec names no feature")
        columns, seeds = {}, {}
        for key, entry in entries:
            in_lists = isinstance(entry, InFeatureList)
            if name(key, in_lists) in columns:
                advice = f"rename one with InFeatureList(feature, key={key!r})"
                raise InvalidArgumentError(f"{key!r} is both a feature and a feature list; {advice}")
            try:
                feature = own_spec(entry.feature if in_lists else entry)
                stored = entry.key if in_lists and entry.key is not None else key
                column = make_column(stored, feature, in_lists=in_lists, in_context=sequence_features is not None)
            except TypeError as error:
                raise TypeError(f"feature {key!r}: {error}") from None
            except ValueError as error:
                raise InvalidArgumentError(f"feature {key!r}: {error}", feature=key) from None
            columns[name(key, in_lists)] = column
            if getattr(feature, "is_random", False):
                seeds[name(key, in_lists)] = Seed(feature.seed)
        return cls(
            columns, seeds, integer("max_batch_bytes", max_batch_bytes, 1), integer("max_nesting", max_nesting, 1)
        )

    def _how(self, name: Any) -> Batching:
        whole = self.batching or Batching()
        return whole.part(name).for_leaf(whole, self.columns[name].dtype)

    def _reports(self) -> dict[Any, str]:
        """The name of the lengths that each padded column adds."""
        reports = {name: column.report(self._how(name)) for name, column in self.columns.items()}
        return {name: report_name(name, report, self.columns) for name, report in reports.items() if report}

    def results(self) -> dict[Any, ArraySpec]:
        """The results in the core's order, before any is stacked. Shapes leave out the batch axis."""
        results, reports = {}, self._reports() if self.batching and self.batching.with_lengths else {}
        for name, column in self.columns.items():
            results[name] = column.spec._replace(dtype=column.dtype)
            if name in reports:
                rank = None if column.spec.shape is None else len(column.spec.shape)
                dtype = column.length_casts[-1] if column.length_casts else int64
                results[reports[name]] = ArraySpec((rank,) if column.is_decoded else (), dtype)
        if self.mark_padding:
            if PADDING_KEY in results:
                raise InvalidArgumentError(f'remainder="pad" adds {PADDING_KEY!r}, but the spec has that key already')
            results[PADDING_KEY] = ArraySpec((), bool_)
        return results

    def batched(self, how: Batching) -> Schema:
        """Raises `NotNativeError` if the core cannot fill such batches."""
        if self.stacks and any(isinstance(option, Mapping) for option in (how.shapes, how.values, how.multiples)):
            raise NotNativeError
        how.check_parts(self.columns | ({PADDING_KEY: None} if self.mark_padding else {}))
        how.check_value_serves(column.dtype for column in self.columns.values())
        schema = replace(self, batching=how)
        schema.describe()  # which raises for what the core cannot do
        return schema

    def cast(self, target: Callable[[Any, DType], DType]) -> Schema:
        """`target` gives the type for a result's name and present type."""
        if self.stacks or (self.mark_padding and target(PADDING_KEY, bool_) != bool_):
            raise NotNativeError
        columns, reports, results = {}, self._reports(), self.results()
        for name, column in self.columns.items():
            wanted = target(name, column.dtype)
            if wanted != column.dtype:
                if "c" in (wanted.kind, column.dtype.kind):
                    raise NotNativeError
                column = replace(column, casts=(*column.casts, wanted))
            if name in reports:
                wanted = target(reports[name], results[reports[name]].dtype)
                column = replace(column, length_casts=(*column.length_casts, wanted))
            columns[name] = column
        schema = replace(self, columns=columns)
        schema.describe()  # which raises for what the core cannot do
        return schema

    def stacked(self, groups: Mapping[Any, Sequence[Any]]) -> Schema:
        """Raises `NotNativeError` unless each member has a fixed shape and is in one group only."""
        results = self.results()
        members = [key for keys in (*(keys for _, keys in self.stacks), *groups.values()) for key in keys]
        if len(set(members)) < len(members) or not all(key in results and is_fixed(results[key]) for key in members):
            raise NotNativeError
        return replace(self, stacks=(*self.stacks, *((name, tuple(keys)) for name, keys in groups.items())))

    def describe(self) -> tuple[str, list[Any]]:
        """The spec for the core, and the names of its results."""
        names, stacks = list(self.results()), []
        for name, keys in self.stacks:
            places = {other: place for place, other in enumerate(names)}
            stacks.append([places.pop(key) for key in keys])
            names = [*places, name]
        seeds = {name: seed.value for name, seed in self.seeds.items()} | self.seed_values
        spec = {
            "columns": [column.describe(self._how(name), seeds.get(name)) for name, column in self.columns.items()],
            "single": self.batching is None,
            "exhaustive": self.exhaustive,
            "mark_padding": self.mark_padding,
            "stacks": stacks,
            "bucket": self.bucket,
            "max_batch_bytes": self.max_batch_bytes,
            "max_nesting": self.max_nesting,
        }
        return json.dumps(spec), names

    def compile(self) -> _native.Parser:
        return _native.Parser(*self.describe())
