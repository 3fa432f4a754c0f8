"""Ops that read, write and list whole files."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio.compat._core import dtypes
from tfrio.compat._core.dtypes import STRING, Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import Tensor, checked
from tfrio.compat._ops.codecs import scalar_string
from tfrio.compat._support import gfile


@op(stateful=True, costly=True)
def _read_file(filename: Array) -> Any:
    with gfile.GFile(filename.item(), "rb") as file:
        return file.read()


@export("io.read_file", v1="read_file")
def read_file(filename: Any, name: Any = None) -> Tensor:
    return _read_file.like(scalar_string(filename, "read_file"))


@op(stateful=True, effect=True)
def _write_file(filename: Array, contents: Array) -> None:
    folder = filename.item().rpartition(b"/")[0]
    if not folder.endswith(b":/"):  # the root of a URL, which would be taken for a local name
        gfile.makedirs(folder)
    with gfile.GFile(filename.item(), "wb") as file:
        file.write(contents.item())


@export("io.write_file", v1="write_file")
def write_file(filename: Any, contents: Any, name: Any = None) -> Tensor | None:
    return _write_file.perform([scalar_string(filename, "write_file"), scalar_string(contents, "write_file")])


@op(stateful=True)
def _matching_files(patterns: Array) -> Any:
    return np.array(sorted(name.encode() for name in gfile.glob(patterns.ravel().tolist())), object)


@export("io.matching_files io.match_filenames_once", v1="matching_files")
def matching_files(pattern: Any, name: Any = None) -> Tensor:
    return _matching_files([checked(pattern, STRING, "matching_files")], dtypes.string, (None,))
