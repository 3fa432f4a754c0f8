"""Steps that run one of the core's kernels on each element: casting and stacking."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from tfrio._base import kernels, nest
from tfrio._base.arrays import ArraySpec
from tfrio._base.dtypes import DType, dtype_name, string
from tfrio._plan.steps.base import Step, fact
from tfrio._schema.columns import Column
from tfrio._schema.schema import Schema
from tfrio.errors import InvalidArgumentError


class Kernel(Step):
    """A step that a parse can do on its way, and that runs by itself otherwise."""

    needs_values = True

    def fused_into(self, schema: Schema) -> Schema:
        """Raises `NotNativeError` if a parse cannot do it."""
        raise NotImplementedError

    def apply(self, element: Any) -> Any:
        raise NotImplementedError

    @property
    def is_one_to_one(self) -> bool:
        return not self.may_skip


def _cast_error(key: Any, reason: str) -> InvalidArgumentError:
    """`key` is `None` for a value that is in no dict."""
    return InvalidArgumentError(reason if key is None else f"feature {key!r}: {reason}", feature=key)


class Cast(Kernel):
    """New types, by key or by present type. A key wins."""

    name = "cast"

    by_key: dict[Any, DType]
    by_dtype: dict[DType, DType]

    def arguments(self) -> dict[str, Any]:
        return {"by_key": self.by_key or None, "by_dtype": self.by_dtype or None}

    def _target(self, key: Any, dtype: DType) -> DType:
        target = self.by_key.get(key, self.by_dtype.get(dtype, dtype))
        if target != dtype and string in (target, dtype):
            raise _cast_error(key, f"cannot cast {dtype_name(dtype)} to {dtype_name(target)}")
        return target

    def fused_into(self, schema: Schema) -> Schema:
        return schema.cast(self._target)

    def _each(self, structure: Any, change: Callable[[Any, Any], Any]) -> Any:
        seen = []

        def visit(key: Any, part: Any) -> Any:
            seen.append(key)
            if isinstance(part, Mapping):
                return {own: visit(own, value) for own, value in part.items()}
            if nest.is_tuple(part):
                return nest.tuple_like(part, [visit(key, value) for value in part])
            return change(key, part)

        changed = visit(None, structure)
        if unknown := [key for key in self.by_key if key not in seen]:
            raise InvalidArgumentError(f"cast names {unknown}, but the elements have the keys {seen[1:]}")
        return changed

    def apply(self, element: Any) -> Any:
        return self._each(element, self._convert)

    def _convert(self, key: Any, leaf: Any) -> Any:
        return kernels.cast(leaf, self._target(key, ArraySpec.like(leaf).dtype), key)

    @fact
    def spec(self) -> Any:
        spec = self.input.spec
        if spec is None:
            return None
        return self._each(spec, lambda key, leaf: leaf._replace(dtype=self._target(key, leaf.dtype)))


class Stack(Kernel):
    """Each group of keys is replaced by one array that has their values side by side."""

    name = "stack"

    groups: dict[Any, tuple[Any, ...]]

    def arguments(self) -> dict[str, Any]:
        return {"groups": self.groups}

    def fused_into(self, schema: Schema) -> Schema:
        return schema.stacked(self.groups)

    @fact
    def columns(self) -> Mapping[Any, Column]:
        gone = {*self.groups, *(key for keys in self.groups.values() for key in keys)}
        return {key: column for key, column in self.input.columns.items() if key not in gone}

    def _each(self, structure: Any, join: Callable[[list[Any]], Any]) -> Any:
        if not isinstance(structure, Mapping):
            raise InvalidArgumentError("stack needs elements that are dicts")
        members = {key for keys in self.groups.values() for key in keys}
        if unknown := [key for key in members if key not in structure]:
            raise InvalidArgumentError(f"stack names {unknown}, but the elements have the keys {list(structure)}")
        kept = {key: value for key, value in structure.items() if key not in members}
        for name, keys in self.groups.items():
            parts = {
                key: structure[key] if isinstance(structure[key], ArraySpec) else ArraySpec.like(structure[key])
                for key in keys
            }
            if name in kept:
                raise InvalidArgumentError(f"stack would add {name!r}, but the elements have that key already")
            if odd := [key for key, part in parts.items() if part.kind != "dense" or part.dtype == string]:
                raise InvalidArgumentError(f"only dense arrays of numbers can be stacked, not {odd}")
            if len(dtypes := {str(part.dtype) for part in parts.values()}) > 1:
                raise InvalidArgumentError(
                    f"the parts of {name!r} have the types {sorted(dtypes)}; cast them to one first"
                )
            kept[name] = join([structure[key] for key in keys])
        return kept

    def apply(self, element: Any) -> Any:
        return self._each(element, lambda parts: kernels.side_by_side(parts, int(self.is_batched)))

    @fact
    def spec(self) -> Any:
        def join(parts: list[Any]) -> ArraySpec:
            lead = int(self.is_batched)
            shapes: list[Any] = [(None, None) if part.shape is None else part.shape for part in parts]
            known = all(None not in shape[lead:] for shape in shapes)
            width = sum(math.prod(shape[lead:]) for shape in shapes) if known else None
            return ArraySpec((*shapes[0][:lead], width), parts[0].dtype)

        spec = self.input.spec
        return None if spec is None else self._each(spec, join)
