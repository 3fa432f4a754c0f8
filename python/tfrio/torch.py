"""Datasets for PyTorch. This module needs the `torch` extra."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from multiprocessing import context, reduction
from typing import Any, NamedTuple

import numpy as np

from tfrio._base import nest
from tfrio._base.arguments import flag
from tfrio._base.arrays import ArraySpec, RaggedArray, SparseArray
from tfrio._base.extras import needs_extra
from tfrio._interop.workers import SharedEpochs, WorkerEpochs
from tfrio._plan.planner import Planner
from tfrio._plan.states import ranks_of
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.order import WorkerShare
from tfrio._read.agreement import check_shares, compare, try_out
from tfrio._read.dataset import Dataset
from tfrio._read.epochs import Epochs
from tfrio._read.iterator import Iterator, is_distributed
from tfrio._storage.file_set import FileSet
from tfrio.errors import FailedPreconditionError, OpError

with needs_extra("torch", "tfrio.torch"):
    import torch
    from torch.utils.data import IterableDataset, get_worker_info

__all__ = ["Ragged", "Sparse", "TorchDataset", "TorchIterator", "to_tensors"]

# A smaller tensor crosses from a worker faster through the pipe than in shared memory of its own.
_PIPED_BYTES = 256 << 10
# A loader that is asked for one batch asks each worker for a few, so a share that short must reach its end to count.
_WORKER_PEEK = 4
_PIPED_DTYPES = {torch.from_numpy(np.empty(0, code)).dtype for code in "?bhilBHILefdFD"}


class Ragged(NamedTuple):
    """A `RaggedArray` as a named tuple of tensors, which `EmbeddingBag(include_last_offset=True)` takes.

    Attributes:
        values: The values of all the rows, which may be a `Ragged` in turn.
        row_splits: Where each row starts, and then where the last one ends.
    """

    values: Any
    row_splits: torch.Tensor

    def to_nested(self) -> torch.Tensor:
        """Returns a nested tensor of the jagged layout, which has one ragged dimension."""
        return torch.nested.nested_tensor_from_jagged(self.values, self.row_splits.long())


class Sparse(NamedTuple):
    """A `SparseArray` as a named tuple of tensors.

    Attributes:
        indices: The place of each value, with a row for each.
        values: The values.
        dense_shape: The shape of the whole tensor.
    """

    indices: torch.Tensor
    values: Any
    dense_shape: torch.Tensor

    def to_sparse_coo(self) -> torch.Tensor:
        """Returns a sparse tensor of torch's COO layout."""
        return torch.sparse_coo_tensor(self.indices.T, self.values, self.dense_shape.tolist(), check_invariants=True)

    def to_dense(self) -> torch.Tensor:
        """Returns the whole tensor, with zeros where there is no value."""
        return self.to_sparse_coo().to_dense()


def to_tensors(element: Any) -> Any:
    """Converts the arrays of an element to tensors.

    A tensor shares its array's memory, unless that is read-only or reversed. An array of strings becomes a list of
    `bytes`, a `RaggedArray` a `Ragged`, and a `SparseArray` a `Sparse`.

    Args:
        element: An array of any kind, or a dict or tuple of them.
    """
    return nest.map_leaves(_tensor, element)


def _tensor(leaf: Any) -> Any:
    if isinstance(leaf, RaggedArray):
        return Ragged(_tensor(leaf.values), _tensor(leaf.row_splits))
    if isinstance(leaf, SparseArray):
        return Sparse(_tensor(leaf.indices), _tensor(leaf.values), _tensor(leaf.dense_shape))
    if not isinstance(leaf, np.ndarray | np.generic):
        return leaf
    array = np.asarray(leaf)
    if array.dtype.kind in "OSUT":
        return array.tolist()
    if not array.flags.writeable or min(array.strides, default=0) < 0:
        array = array.copy()  # a `map` can make these, and a tensor can be neither
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


class TorchDataset(IterableDataset):  # type: ignore[misc]
    """A torch `IterableDataset` of a dataset's elements, converted by `to_tensors`. `Dataset.to_torch` makes one.

    Batch in tfrio, and give a `DataLoader` `batch_size=None`. Its workers then take the batches in turn, so their
    number changes neither the batches nor their order. It has a length where the dataset has one.

    Args:
        dataset: The dataset, which shares its count of epochs with this one.
        pin_memory: Whether to copy each tensor to page-locked memory. Under a `DataLoader`, use the loader's own
            `pin_memory` instead.
    """

    def __init__(self, dataset: Dataset, *, pin_memory: bool = False) -> None:
        self.dataset = dataset
        self._pins = flag("pin_memory", pin_memory) and torch.cuda.is_available()
        if pin_memory and not self._pins:
            warnings.warn("pin_memory has no effect, since there is no GPU", stacklevel=3)
        self._epochs = SharedEpochs.take_over(dataset._epochs)
        self._last_pass: WorkerEpochs | None = None
        # Planning builds any index, which workers would otherwise each build for each epoch. Iterating tells of faults.
        with contextlib.suppress(OpError):
            Planner().plan(dataset._step)

    def set_epoch(self, epoch: int) -> None:
        """Makes every later pass this epoch, in a loader's workers too, until the next call.

        Args:
            epoch: The number of the epoch, from 0.
        """
        # Accelerate's loaders call this before each pass. They would deal out one rank's share, and drop the others.
        is_prepared = sys._getframe(1).f_globals.get("__name__") == "accelerate.data_loader"
        if is_prepared and any(size > 1 for _, size in ranks_of(self.dataset._step)):
            raise FailedPreconditionError(
                "distribute() has given this rank its share already, and Accelerate would split that again; "
                "leave the loader out of accelerator.prepare"
            )
        self.dataset.set_epoch(epoch)

    def __len__(self) -> int:
        return len(self.dataset)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> TorchIterator:
        worker, step = get_worker_info(), self.dataset._step
        if worker is None:
            return TorchIterator(step, self._epochs, self.dataset._prepare_pass(), pins=self._pins)
        if self._pins:
            raise FailedPreconditionError("a worker cannot pin memory; give pin_memory=True to the DataLoader instead")
        if pipes := [file.name for source in self._sources() for file in source.files if file.is_pipe]:
            raise FailedPreconditionError(f"{pipes[0]}: workers cannot share a pipe; use num_workers=0", pipes[0])
        # A loader draws one seed, and each worker adds its number.
        loader = f"{os.getppid()} {worker.seed - worker.id} {worker.num_workers}"
        # Under `distribute` a pass moves the epoch when it ends, which is when its last worker does.
        quorum = worker.num_workers if is_distributed(step) else 1
        is_first = self._last_pass is None
        self._last_pass = WorkerEpochs(self._epochs.ledger, loader, worker.id, quorum, self._last_pass)
        length, cut = self.dataset._prepare_pass(), "a DataLoader's workers"
        if worker.num_workers > 1 and is_first:
            compare(trials := try_out(step, cut), self._last_pass.first_of(trials), cut)
        length = length and len(range(worker.id, length, worker.num_workers))
        length = length if length and length > _WORKER_PEEK else None
        return TorchIterator(
            WorkerShare(skip=worker.id, period=worker.num_workers).on(step), self._last_pass, length, in_worker=True
        )

    def _sources(self) -> list[FileSet]:
        return [source for step in self.dataset._step.walk() for source in step.sources()]

    def __getstate__(self) -> dict[str, Any]:
        if context.get_spawning_popen() is None:
            return vars(self) | {"_last_pass": None}
        check_shares(self.dataset._step)  # a spawned worker cannot ask torch for the rank
        return self.__dict__

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        SharedEpochs.take_over(self._epochs)

    def __repr__(self) -> str:
        return f"{self.dataset!r}.to_torch()"


class TorchIterator(Iterator):
    """The `Iterator` of one pass over a `TorchDataset`. Its state is what torchdata's `StatefulDataLoader` saves."""

    def __init__(
        self, step: Step, epochs: Epochs, length: int | None, *, pins: bool = False, in_worker: bool = False
    ) -> None:
        spec, self._pins, self._in_worker = step.spec, pins, in_worker
        self._all_arrays = isinstance(spec, dict) and all(map(_is_numbers, spec.values()))
        super().__init__(step, epochs, length)

    def _present(self, element: Any) -> Any:
        element = self._convert(element)
        if self._in_worker:
            return _as_parcels(element)
        return nest.map_leaves(_pinned, element) if self._pins else element

    def _convert(self, element: Any) -> Any:
        if self._all_arrays:
            # No Python runs for each array, which counts when a batch has dozens.
            try:
                return dict(zip(element, map(torch.from_numpy, element.values()), strict=False))
            except (TypeError, ValueError):
                self._all_arrays = False
        return to_tensors(element)


def _is_numbers(spec: Any) -> bool:
    return isinstance(spec, ArraySpec) and spec.kind == "dense" and spec.dtype.kind in "biufc"


def _pinned(leaf: Any) -> Any:
    return leaf.pin_memory() if isinstance(leaf, torch.Tensor) else leaf


class _Parcel(dict[Any, Any]):
    """A dict in a worker, where a `collate_fn` may see it. It reaches the main process as a plain one."""


def _as_parcels(element: Any) -> Any:
    if type(element) is tuple:
        return tuple(map(_as_parcels, element))
    return _Parcel(element) if type(element) is dict else element


class _Piped:
    """A tensor that is pickled by value."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._array = tensor.numpy()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpipe, (self._array.tobytes(), self._array.dtype.char, self._array.shape)


def _unpipe(data: bytes, dtype: str, shape: tuple[int, ...]) -> torch.Tensor:
    return torch.from_numpy(np.ndarray(shape, dtype, data).copy())


def _for_pipe(value: Any) -> Any:
    if type(value) is torch.Tensor:
        plain = value.is_cpu and value.layout == torch.strided and value.dtype in _PIPED_DTYPES
        small = plain and value.nbytes < _PIPED_BYTES and not (value.requires_grad or value.is_conj())
        return _Piped(value) if small and not value.is_shared() else value
    if isinstance(value, Ragged | Sparse):
        return nest.map_leaves(_for_pipe, value)
    return {key: _for_pipe(part) for key, part in value.items()} if type(value) is dict else value


reduction.ForkingPickler.register(_Parcel, lambda parcel: (dict, (_for_pipe(dict(parcel)),)))
