"""Where datasets start: tensors, ranges, generators and lists of files."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import tfrio
from tfrio._storage.secrets import scrubbed
from tfrio.compat._basic_ops import debugging, elementwise, shaping
from tfrio.compat._core import context, dtypes, nest, shapes
from tfrio.compat._core.dtypes import STRING
from tfrio.compat._core.names import checking_flags
from tfrio.compat._core.tensor import EagerTensor, Tensor, checked, convert, integers, static
from tfrio.compat._data.base import INFINITE, UNKNOWN, DatasetBase
from tfrio.compat._data.elements import as_element, generated, resolved, rows_of, to_native
from tfrio.compat._data.flow import Flow, Scope
from tfrio.compat._ops import files, python_calls, random
from tfrio.compat._structures import specs
from tfrio.compat._structures.specs import TensorSpec

if TYPE_CHECKING:
    from tfrio.compat._data.dataset import Dataset


def as_names(filenames: Any) -> Tensor:
    names = nest.map_structure(lambda name: os.fspath(name) if isinstance(name, os.PathLike) else name, filenames)
    return shaping.reshape(checked(names, STRING, "a list of files"), [-1])


class Constructors(DatasetBase):
    """The constructors of `Dataset`."""

    @classmethod
    def from_tensors(cls, tensors: Any, name: Any = None) -> Dataset:
        element = as_element(tensors)
        spec = specs.each(specs.spec_of, element)

        def plan(scope: Scope) -> Flow:
            return Flow.of(tfrio.Dataset.from_tensors(to_native(resolved(element, scope))), spec)

        return cls._new(spec, plan, arguments=element, count=lambda _: 1)

    @classmethod
    def from_tensor_slices(cls, tensors: Any, name: Any = None) -> Dataset:
        if isinstance(tensors, list) and tensors and all(isinstance(item, DatasetBase) for item in tensors):
            inner = tensors[0].type_spec()
            return cls._new(inner, lambda _: generated(inner, lambda: iter(tensors)), count=lambda _: len(tensors))
        element = as_element(tensors)
        spec = specs.each(lambda value: specs.spec_of(value).unbatched(), element)
        first, *others = specs.leaves(element)
        for other in others:
            shapes.merge(shapes.part(first.dims, 0, 1), shapes.part(other.dims, 0, 1))

        def plan(scope: Scope) -> Flow:
            values = resolved(element, scope)
            if all(isinstance(leaf, Tensor) for leaf in specs.leaves(values)):
                return Flow.of(tfrio.Dataset.from_tensor_slices(to_native(values)), spec)
            return generated(spec, lambda: rows_of(values))

        result = cls._new(
            spec, plan, arguments=element, count=lambda scope: int(shaping.shape(resolved(first, scope))[0])
        )
        result.slices = element if all(isinstance(leaf, Tensor) and leaf.ndim for leaf in (first, *others)) else None
        return result

    @classmethod
    def range(cls, *args: Any, output_type: Any = dtypes.int64, name: Any = None) -> Dataset:
        if not 1 <= len(args) <= 3:
            raise ValueError(f"Dataset.range takes 1 to 3 arguments, not {len(args)}")
        spec = TensorSpec((), dtypes.int64)
        args = tuple(
            integers(bound, "range") if isinstance(bound, Tensor) else convert(bound, spec.dtype) for bound in args
        )

        def bounds(scope: Scope) -> list[int]:
            return [int(scope.python(bound)) for bound in args]

        numbers = cls._new(
            spec, lambda s: Flow.of(tfrio.Dataset.range(*bounds(s)), spec), (), args, lambda s: len(range(*bounds(s)))
        )
        return numbers if output_type == dtypes.int64 else numbers.map(lambda n: elementwise.cast(n, output_type))

    @classmethod
    def counter(cls, start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64, name: Any = None) -> Dataset:
        start, step = elementwise.cast(start, dtype), elementwise.cast(step, dtype)
        numbers = cls.range(2**63 - 1, output_type=dtype).map(lambda n: start + n * step)
        return numbers.derive(lambda flow, _: flow, count=lambda *_: INFINITE)

    @classmethod
    @checking_flags
    def random(cls, seed: Any = None, rerandomize_each_iteration: bool | None = None, name: Any = None) -> Dataset:
        if rerandomize_each_iteration or (seed is None and context.process.seed is None):
            return cls.counter().map(lambda _: random.uniform([], 0, 2**32, dtypes.int64, seed))
        first = context.Stream(static(seed)).as_seed() % 2**63
        return cls.counter().map(lambda n: random.stateless_uniform([], [n, first], 0, 2**32, dtypes.int64))

    @classmethod
    def from_generator(
        cls,
        generator: Any,
        output_types: Any = None,
        output_shapes: Any = None,
        args: Any = None,
        output_signature: Any = None,
        name: Any = None,
    ) -> Dataset:
        if not callable(generator):
            raise TypeError("`generator` must be a Python callable.")
        if (output_signature is None) == (output_types is None):
            raise TypeError("Give either `output_signature` or `output_types`.")
        if isinstance(output_types, list):
            raise TypeError(f"`output_types` may be a tuple or a dict of dtypes, but not the list {output_types}")
        spec = (
            specs.from_types_and_shapes(output_types, output_shapes) if output_signature is None else output_signature
        )
        arguments = [convert(argument) for argument in args or ()]

        def conform(leaf_spec: Any, value: Any) -> Any:
            if isinstance(leaf_spec, TensorSpec) and not isinstance(value, Tensor):
                value = convert(value, leaf_spec.dtype)
            if not leaf_spec.is_compatible_with(value):
                raise TypeError(f"`generator` yielded {specs.spec_of(value)} where {leaf_spec} was expected")
            return specs.as_value(value)

        def elements(scope: Scope) -> Iterator[Any]:
            with python_calls.python_errors():
                for item in generator(*(argument.numpy() for argument in scope.constants(arguments))):
                    yield [
                        conform(*pair) for pair in zip(nest.flatten(spec), nest.flatten_up_to(spec, item), strict=True)
                    ]

        return cls._new(
            spec, lambda scope: generated(spec, lambda: elements(scope), is_pure=False), arguments=arguments
        )

    @classmethod
    @checking_flags
    def list_files(cls, file_pattern: Any, shuffle: bool | None = None, seed: Any = None, name: Any = None) -> Dataset:
        patterns = as_names(file_pattern)
        matches = files.matching_files(patterns)
        count = shaping.size(matches, dtypes.int64)
        asked = scrubbed(repr(patterns.numpy() if isinstance(patterns, EagerTensor) else patterns))
        names = cls.from_tensor_slices(debugging.require(count > 0, f"No files matched pattern: {asked}", matches))
        return names.shuffle(UNKNOWN, seed) if shuffle is None or shuffle else names
