"""Random access to records."""

from __future__ import annotations

import bisect
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from tfrio import _native
from tfrio._base.arguments import Seed, integer
from tfrio._plan.running import Skipped
from tfrio._plan.steps.order import WorkerShare
from tfrio._plan.steps.sources import Permuted, Records
from tfrio._plan.steps.values import Map, Parse
from tfrio._read import iterator
from tfrio._read.dataset import Dataset
from tfrio._schema.schema import Schema
from tfrio._storage.file_set import FileSet, ReadOptions
from tfrio.errors import DataLossError, OpError, OutOfRangeError

if TYPE_CHECKING:
    from tfrio._base.shared import SharedNumber

_STRIDE = 256
_UNSET = -1


def _parts_of(dataset: Dataset) -> tuple[FileSet, Schema | None, Callable[[Any], Any] | None]:
    """The files, the spec, and the graph that makes an example of what that parses."""
    match dataset._step.walk():
        case [Records() as records, *rest] if type(records) is Records and records.cycle == 1:
            match rest:
                case []:
                    return records.source, None, None
                case [Parse() as parse]:
                    return records.source, parse.schema, None
                case [Parse() as parse, Map(is_compiled=True, seed=None) as arrange]:
                    return records.source, parse.schema, arrange.function
    raise TypeError("RecordSource takes a TFDSDataset or a TFRecordDataset as it was made, or with one parse")


class RecordSource:
    """The records of some files as a sequence, for torch's map-style loaders and for Grain.

    It has a length, and takes an index or a slice. An item is `bytes`, or a dict if there is a spec. The indexes of the
    files are built at once, unless they are saved.

    Args:
        filenames: The files, named as for `TFRecordDataset`. It may instead be a `TFDSDataset`, or a `TFRecordDataset`
            with at most one `parse`. A dataset takes no other arguments.
        features: The spec of the features, as for `Dataset.parse`.
        sequence_features: The spec of the feature lists, as for `Dataset.parse`.
        **options: `compression_type` and the keyword-only arguments of `TFRecordDataset`.

    Attributes:
        skipped (list[Skipped]): What the index leaves out under `on_error="skip"`. An item with damaged data is an
            error even then.
    """

    def __init__(
        self,
        filenames: Any,
        features: Mapping[Any, Any] | None = None,
        sequence_features: Mapping[Any, Any] | None = None,
        **options: Unpack[ReadOptions],
    ) -> None:
        parses = features is not None or sequence_features is not None
        self._arrange: Callable[[Any], Any] | None = None
        self._schema: Schema | None
        if isinstance(filenames, Dataset):
            if parses or options:
                raise TypeError("a dataset brings its own features and options")
            self._source, self._schema, self._arrange = _parts_of(filenames)
        else:
            self._schema = Schema.of(features, sequence_features) if parses else None
            self._source = FileSet(filenames, **options)
        self._epoch: SharedNumber | None = None
        if self._schema and self._schema.seeds:
            from tfrio._base import shared

            self._epoch = shared.SharedNumber(_UNSET)
        self._opened: tuple[_native.Table, _native.Parser | None, int] | None = None
        self._opener = os.getpid()
        self._open()
        self.skipped = self._left_out() if self._source.skips else []

    def _left_out(self) -> list[Skipped]:
        """A pass over the index warns of its gaps. This one reads no record."""
        nothing = WorkerShare(skip=len(self) + 1).on(Permuted(self._source, 1, Seed(0), 1))
        with iterator.Iterator(nothing) as records:
            next(records, None)
        return records.skipped

    def _open(self) -> tuple[_native.Table, _native.Parser | None, int]:
        # A forked child must not share its parent's connections.
        if self._opened is None or self._opener != os.getpid():
            index = self._source.index(self._source.skips)
            if self._opened and self._opened[2] != index.starts[-1]:
                raise DataLossError("the files have changed since this RecordSource was made; make a new one")
            parser = self._schema.compile() if self._schema else None
            self._opened, self._opener = (_native.Table(index), parser, index.starts[-1]), os.getpid()
        return self._opened

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": None}

    def set_epoch(self, epoch: int) -> None:
        """Makes random crops and flips those of this epoch, in a loader's workers too.

        Until it is called, those that have no seed are new at each read.

        Args:
            epoch: The number of the epoch, from 0.
        """
        epoch = integer("epoch", epoch, 0)
        if self._epoch is not None:
            self._epoch.set(epoch)

    def _epoch_of_read(self) -> int:
        if self._schema is None or self._epoch is None:
            return 0
        if (epoch := self._epoch.get()) != _UNSET:
            return epoch
        # A sampler tells of no epoch, and crops that were left to chance must not stay the same for ever.
        return 0 if any(seed.given for seed in self._schema.seeds.values()) else Seed(None).value

    def __len__(self) -> int:
        return self._open()[2]

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self.__getitems__(range(len(self))[index])
        return self.__getitems__([operator.index(index)])[0]

    def __getitems__(self, ids: Iterable[int]) -> list[Any]:
        """Returns a list of items, which are read in one native call.

        Args:
            ids: The numbers of the items.
        """
        table, parser, count = self._open()
        try:
            items = table.read(ids := list(ids), self._epoch_of_read(), parser)
        except OverflowError:
            raise OutOfRangeError(f"an index is out of range for {count} records") from None
        return items if self._arrange is None else list(map(self._arranged, ids, items))

    def _arranged(self, index: int, parsed: Any) -> Any:
        try:
            return self._arrange and self._arrange(parsed)
        except OpError as error:
            starts = self._source.index(self._source.skips).starts
            name = self._source.files[bisect.bisect_right(starts, index % len(self)) - 1].name
            raise type(error)(f"{name}, item {index} of the source, {error}", name, feature=error.feature) from None

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), _STRIDE):
            ids = range(len(self))[start : start + _STRIDE]
            try:
                items: Iterable[Any] = self.__getitems__(ids)
            except OpError:
                items = map(self.__getitem__, ids)  # delivers the good items before the fault
            yield from items

    def __repr__(self) -> str:
        # Grain compares this between runs, so it holds no address.
        names = [file.name for file in self._source.files]
        files = names if len(names) < 4 else f"{len(names)} files from {names[0]!r}"
        return f"RecordSource({len(self)} records in {files})"
