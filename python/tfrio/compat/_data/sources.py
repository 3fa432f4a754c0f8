"""Where datasets start: files, tensors and generators."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import Any

import tfrio
from tfrio._base.arguments import choice, integer, tunable
from tfrio._plan.steps.sources import Generated
from tfrio._storage.secrets import scrubbed, shown
from tfrio.compat._basic_ops import debugging, elementwise, shaping
from tfrio.compat._core import context, dtypes, nest, shapes
from tfrio.compat._core.dtypes import STRING
from tfrio.compat._core.names import export
from tfrio.compat._core.program import read_only
from tfrio.compat._core.tensor import EagerTensor, Tensor, checked, convert, integers, static
from tfrio.compat._data.dataset import INFINITE, UNKNOWN, Dataset, as_element, static_method
from tfrio.compat._data.flow import Flow, Native, Scope
from tfrio.compat._data.steps import flat
from tfrio.compat._ops import files, python_calls, sparse
from tfrio.compat._structures import specs
from tfrio.compat._structures.sparse_tensor import SparseTensor
from tfrio.compat._structures.specs import TensorSpec
from tfrio.compat._support import contents, gfile
from tfrio.errors import InvalidArgumentError

STRING_SPEC = TensorSpec((), dtypes.string)
_BLOCK_BYTES = 2**16


def to_native(element: Any) -> Any:
    """An eager element as a native dataset carries it."""

    def leaf(value: Any) -> Any:
        arrays = [read_only(tensor.concrete("a value")) for tensor in specs.components(value)]
        return specs.spec_of(value).to_native(arrays)

    return flat([leaf(value) for value in specs.leaves(element)])


def from_own_generator(generator: Callable[..., Iterator[Any]], *inputs: Native, is_pure: bool = True) -> Native:
    """What `generator` yields from a pass over each input. Those follow the epoch of the whole."""
    return tfrio.Dataset(Generated(generator, is_pure).on(*(native._op for native in inputs)), *inputs)


def generated(element_spec: Any, elements: Callable[..., Iterator[Any]], *inputs: Native, is_pure: bool = True) -> Flow:
    """A flow of the eager elements that Python code yields."""

    def natives(*passes: Iterator[Any]) -> Iterator[Any]:
        remaining, ended = elements(*passes), object()
        while True:
            with context.running(context.process.frame):  # Not held across the yield, where the caller runs.
                element = next(remaining, ended)
            if element is ended:
                return
            yield to_native(element)

    return Flow.of(from_own_generator(natives, *inputs, is_pure=is_pure), element_spec)


def _resolved(element: Any, scope: Scope) -> Any:
    return specs.assemble(specs.each(specs.spec_of, element), scope.constants(specs.components(element)))


@static_method
def from_tensors(tensors: Any, name: Any = None) -> Dataset:
    element = as_element(tensors)
    spec = specs.each(specs.spec_of, element)

    def plan(scope: Scope) -> Flow:
        return Flow.of(tfrio.Dataset.from_tensors(to_native(_resolved(element, scope))), spec)

    return Dataset(spec, plan, arguments=element, count=lambda _: 1)


def rows_of(element: Any) -> Iterator[Any]:
    """The slices of an eager element along its first axis."""

    def row(value: Any, at: int) -> Any:
        if not isinstance(value, SparseTensor):
            return value[at]
        kept = sparse.retain(value, elementwise.equal(value.indices[:, 0], at))
        return SparseTensor(kept.indices[:, 1:], kept.values, value.dense_shape[1:])

    for at in range(int(shaping.shape(specs.leaves(element)[0])[0])):
        yield specs.each(lambda value, at=at: row(value, at), element)


@static_method
def from_tensor_slices(tensors: Any, name: Any = None) -> Dataset:
    if isinstance(tensors, list) and tensors and all(isinstance(item, Dataset) for item in tensors):
        inner = tensors[0].type_spec()
        return Dataset(inner, lambda _: generated(inner, lambda: iter(tensors)), count=lambda _: len(tensors))
    element = as_element(tensors)
    spec = specs.each(lambda value: specs.spec_of(value).unbatched(), element)
    first, *others = specs.leaves(element)
    for other in others:
        shapes.merge(shapes.part(first.dims, 0, 1), shapes.part(other.dims, 0, 1))

    def plan(scope: Scope) -> Flow:
        values = _resolved(element, scope)
        if all(isinstance(leaf, Tensor) for leaf in specs.leaves(values)):
            return Flow.of(tfrio.Dataset.from_tensor_slices(to_native(values)), spec)
        return generated(spec, lambda: rows_of(values))

    return Dataset(spec, plan, arguments=element, count=lambda scope: int(shaping.shape(_resolved(first, scope))[0]))


@static_method
def range_(*args: Any, output_type: Any = dtypes.int64, name: Any = None) -> Dataset:
    if not 1 <= len(args) <= 3:
        raise ValueError(f"Dataset.range takes 1 to 3 arguments, not {len(args)}")
    spec = TensorSpec((), dtypes.int64)
    args = tuple(
        integers(bound, "range") if isinstance(bound, Tensor) else convert(bound, spec.dtype) for bound in args
    )

    def bounds(scope: Scope) -> list[int]:
        return [int(scope.python(bound)) for bound in args]

    numbers = Dataset(
        spec, lambda s: Flow.of(tfrio.Dataset.range(*bounds(s)), spec), (), args, lambda s: len(range(*bounds(s)))
    )
    return numbers if output_type == dtypes.int64 else numbers.map(lambda n: elementwise.cast(n, output_type))


@export("data.experimental.Counter", v1="contrib.data.Counter")
@static_method
def counter(start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64, name: Any = None) -> Dataset:
    start, step = elementwise.cast(start, dtype), elementwise.cast(step, dtype)
    numbers: Dataset = range_(2**63 - 1, output_type=dtype).map(lambda n: start + n * step)
    return numbers.derive(lambda flow, _: flow, count=lambda *_: INFINITE)


@static_method
def from_generator(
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
    spec = specs_from(output_types, output_shapes) if output_signature is None else output_signature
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
                yield [conform(*pair) for pair in zip(nest.flatten(spec), nest.flatten_up_to(spec, item), strict=True)]

    return Dataset(spec, lambda scope: generated(spec, lambda: elements(scope), is_pure=False), arguments=arguments)


def specs_from(output_types: Any, output_shapes: Any) -> Any:
    """The specs that TF1 describes by a structure of dtypes and one of shapes."""
    types = nest.flatten(output_types)
    dims = [None] * len(types) if output_shapes is None else nest.flatten_up_to(output_types, output_shapes)
    return nest.pack_sequence_as(output_types, map(TensorSpec, dims, types))


@static_method
def list_files(file_pattern: Any, shuffle: bool | None = None, seed: Any = None, name: Any = None) -> Dataset:
    patterns = _as_names(file_pattern)
    matches = files.matching_files(patterns)
    count = shaping.size(matches, dtypes.int64)
    asked = scrubbed(repr(patterns.numpy() if isinstance(patterns, EagerTensor) else patterns))
    names = from_tensor_slices(debugging.require(count > 0, f"No files matched pattern: {asked}", matches))
    return names.shuffle(UNKNOWN, seed) if shuffle is None or shuffle else names


def _as_names(filenames: Any) -> Tensor:
    names = nest.map_structure(lambda name: os.fspath(name) if isinstance(name, os.PathLike) else name, filenames)
    return shaping.reshape(checked(names, STRING, "a list of files"), [-1])


def _as_name_dataset(filenames: Any) -> Dataset:
    if not isinstance(filenames, Dataset):
        return from_tensor_slices(_as_names(filenames))
    if not STRING_SPEC.is_compatible_with(filenames.element_spec):
        raise TypeError(f"`filenames` must be a dataset of scalar strings, not of {filenames.element_spec}")
    return filenames


@export("data.TFRecordDataset", v1="contrib.data.TFRecordDataset")
class TFRecordDataset(Dataset):
    """The records of TFRecord files. Compression is told from their content."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: Any = None,
    ) -> None:
        names = _as_name_dataset(filenames) if isinstance(filenames, Dataset) else _as_names(filenames)

        def plan(scope: Scope) -> Flow:
            if isinstance(names, Dataset):
                paths = names.plan(scope).flattened()
            elif not (paths := [os.fsdecode(name) for name in scope.python(names)]):
                return generated(STRING_SPEC, lambda: iter(()))
            compression = os.fsdecode(scope.python(compression_type) or "") or None
            native = tfrio.TFRecordDataset(paths, compression, num_parallel_reads=scope.python(num_parallel_reads))
            return Flow.of(native, STRING_SPEC)

        parents = [names] if isinstance(names, Dataset) else []
        super().__init__(STRING_SPEC, plan, parents, (None if parents else names, compression_type, num_parallel_reads))


class _ReadInPython(Dataset):
    """The pieces that `cut` finds in the blocks of each file."""

    def __init__(self, filenames: Any, compression: Any, readers: Any, cut: Callable[[Any], Iterator[bytes]]) -> None:
        compression = choice("compression_type", os.fsdecode(static(compression) or ""), "", "ZLIB", "GZIP")
        readers = tunable("num_parallel_reads", static(readers)) or 1

        def pieces(name: bytes) -> Iterator[bytes]:
            with gfile.GFile(name, "rb") as file:
                blocks = iter(lambda: file.read(_BLOCK_BYTES), b"")
                label = shown(os.fsdecode(name))
                yield from cut(contents.inflated(blocks, compression, label) if compression else blocks)

        def of_file(name: Tensor) -> Dataset:
            def plan(scope: Scope) -> Flow:
                return Flow.of(from_own_generator(lambda: pieces(scope.python(name))), STRING_SPEC)

            return Dataset(STRING_SPEC, plan, arguments=name)

        whole = _as_name_dataset(filenames).interleave(of_file, max(readers, 1))
        super().__init__(STRING_SPEC, whole.plan, [whole])


@export("data.TextLineDataset", v1="contrib.data.TextLineDataset")
class TextLineDataset(_ReadInPython):
    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: Any = None,
    ) -> None:
        super().__init__(filenames, compression_type, num_parallel_reads, contents.lines)


@export("data.FixedLengthRecordDataset")
class FixedLengthRecordDataset(_ReadInPython):
    def __init__(
        self,
        filenames: Any,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        buffer_size: Any = None,
        compression_type: Any = None,
        num_parallel_reads: Any = None,
        name: Any = None,
    ) -> None:
        size = integer("record_bytes", record_bytes, 1)
        header, footer = integer("header_bytes", header_bytes or 0, 0), integer("footer_bytes", footer_bytes or 0, 0)

        def cut(blocks: Iterator[bytes]) -> Iterator[bytes]:
            content = b"".join(blocks)
            if (body := len(content) - header - footer) < 0 or body % size:
                raise InvalidArgumentError(
                    f"{len(content)} bytes are not a header of {header}, records of {size} and a footer of {footer}"
                )
            return (content[at : at + size] for at in range(header, header + body, size))

        super().__init__(filenames, compression_type, num_parallel_reads, cut)
