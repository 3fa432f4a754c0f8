"""`TFDSDataset`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tfrio._base.arguments import flag
from tfrio._base.arrays import MAX_BATCH_BYTES
from tfrio._graph.tfds import examples
from tfrio._plan.steps.sources import Records
from tfrio._plan.steps.values import Map
from tfrio._read.dataset import Dataset
from tfrio._read.record_dataset import TFRecordDataset
from tfrio._schema.tfds import features_of, leaves
from tfrio._schema.tfds_specs import specs_for
from tfrio._storage import splits, tfds
from tfrio._storage.names import locator
from tfrio._storage.secrets import shown
from tfrio._storage.urls import checked_options, is_web
from tfrio.errors import NotFoundError, OpError

#: What reading JSON of another form than was expected raises.
_MALFORMED = (AttributeError, IndexError, KeyError, OverflowError, RecursionError, TypeError, ValueError)


class DatasetInfo(NamedTuple):
    """What a TensorFlow Datasets folder says of itself, which is the `info` of a `TFDSDataset`.

    Attributes:
        name: The name of the dataset.
        version: The version that is read.
        splits: The number of examples in each split.
        features: A dict that is nested as an example is. Each array's entry has `kind`, `shape`, `dtype`,
            `num_classes`, `names` and `sample_rate`.
        config: The name of the config, if there is one.
        description: The dataset's description.
        folder: The folder of the version that is read.
    """

    name: str
    version: str
    #: The number of examples in each.
    splits: dict[str, int]
    #: Nested as an example is, with a `FeatureInfo` for each array.
    features: dict[str, Any]
    config: str | None
    description: str
    #: That of the version that is read.
    folder: str

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={getattr(self, name)!r}" for name in ("name", "version", "splits", "features"))
        return f"DatasetInfo({shown})"


class Metadata:
    """That of the newest version in a folder."""

    def __init__(self, name: Any, storage_options: Mapping[str, Any] | None) -> None:
        self.folder = folder = tfds.find_version(*locator(checked_options(storage_options))(name))
        with self._reading(tfds.INFO) as info:
            tfds.require_records(folder, info)
            self.shards, listed = tfds.shards_in(folder, info), info.get("splits", ())
            if any(int(split.get("numShards", 0)) and "shardLengths" not in split for split in listed):
                raise folder.fault(tfds.INFO, "it is too old to list its shards; read the files with TFRecordDataset")
            self.splits = {split["name"]: sum(map(int, split.get("shardLengths", ()))) for split in listed}
            self._texts = [str(info.get(key, "")) for key in ("name", "version", "configName", "description")]

    @contextlib.contextmanager
    def _reading(self, name: str) -> Iterator[Any]:
        try:
            yield self.folder.json(name)
        except OpError:
            raise
        except _MALFORMED as error:
            raise self.folder.fault(name, f"it is not what TFDS writes ({type(error).__name__}: {error})") from None

    def info(self) -> DatasetInfo:
        name, version, config, description = self._texts
        with self._reading(tfds.FEATURES) as described:
            features = features_of(described, self._labels)
        return DatasetInfo(name, version, self.splits, features, config or None, description, str(self.folder))

    def _labels(self, name: str) -> list[str] | None:
        if not self.folder.has(name):
            return None
        try:
            lines = self.folder.read(name).decode("utf-8-sig").replace("\r", "\n").split("\n")
        except UnicodeDecodeError as error:
            raise self.folder.fault(name, f"it is not UTF-8 ({error})") from None
        return [line.strip() for line in lines if line.strip()]

    def records(self, split: str, **options: Any) -> Dataset:
        """Those of a split, as `bytes`."""
        if not isinstance(split, str):
            raise TypeError(f'split must be a string, such as "train[:80%]" or "train+test", not {split!r}')
        empty, system = TFRecordDataset([], **options)._step, self.folder.system
        assert isinstance(empty, Records)
        chosen = list(splits.extents(split, list(self.splits), self.shards))
        if not empty.source.skips and not is_web(self.folder.path):
            self.folder.below()  # One listing then tells of all the shards.
            if missing := next((shown(name) for name, _ in chosen if system.kind(name) != "file"), None):
                raise NotFoundError(f"{missing}: the shard is missing, though {tfds.INFO} lists it", missing)
        source = empty.source.with_files([system.file(name) for name, _ in chosen], [extent for _, extent in chosen])
        return Dataset(Records(source, empty.cycle))


class TFDSDataset(Dataset):
    """A `Dataset` of the examples of a TensorFlow Datasets folder, as nested dicts in stored order.

    Args:
        folder: The path or URL of a version, or of a dataset, whose newest version is then read. If the dataset has
            several configs, give the folder of one.
        split: The examples to read, in TFDS's syntax, such as `"train[:80%]"`, `"train[5:-7]+test"` or `"all"`.
        decode: If it is false, images, video frames and audio files stay `bytes`.
        max_batch_bytes: The most bytes that one array may take. The default is 4 GiB.
        **options: The keywords of `TFRecordDataset`.

    Attributes:
        info (DatasetInfo): The name, the version, the splits and the features.
    """

    def __init__(
        self,
        folder: Any,
        split: str = "train",
        *,
        decode: bool = True,
        max_batch_bytes: int = MAX_BATCH_BYTES,
        **options: Any,
    ) -> None:
        metadata = Metadata(folder, options.get("storage_options"))
        self.info = metadata.info()
        specs = {key: spec for feature in leaves(self.info.features) for key, spec in specs_for(feature).items()}
        parsed = metadata.records(split, **options).parse(specs, max_batch_bytes=max_batch_bytes)._step
        graph = examples(self.info.features, parsed.spec, flag("decode", decode), max_batch_bytes)
        super().__init__(Map(graph, is_compiled=True).on(parsed))
