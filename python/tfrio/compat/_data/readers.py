"""The datasets that read files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import Any

import tfrio
from tfrio._base.arguments import choice, integer, tunable
from tfrio._storage.secrets import shown
from tfrio.compat._core import dtypes
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import Tensor, static
from tfrio.compat._data.dataset import Dataset
from tfrio.compat._data.elements import generated
from tfrio.compat._data.flow import Flow, Scope
from tfrio.compat._data.native import from_own_generator
from tfrio.compat._data.sources import as_names
from tfrio.compat._structures.specs import TensorSpec
from tfrio.compat._support import contents, gfile
from tfrio.errors import InvalidArgumentError

STRING_SPEC = TensorSpec((), dtypes.string)
_BLOCK_BYTES = 2**16


def _as_name_dataset(filenames: Any) -> Dataset:
    if not isinstance(filenames, Dataset):
        return Dataset.from_tensor_slices(as_names(filenames))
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
        names = _as_name_dataset(filenames) if isinstance(filenames, Dataset) else as_names(filenames)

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
