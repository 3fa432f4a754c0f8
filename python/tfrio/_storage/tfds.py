"""A TensorFlow Datasets folder, and what its `dataset_info.json` says of the files in it."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from tfrio._storage.base import FileSystem
from tfrio._storage.secrets import shown
from tfrio._storage.urls import is_url, is_web, split_name
from tfrio.errors import InvalidArgumentError, NotFoundError, UnimplementedError

INFO = "dataset_info.json"
FEATURES = "features.json"
#: The largest label files of public datasets have a few megabytes.
MAX_METADATA_BYTES = 64 << 20

_USUAL_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_USUAL_NAME = r"[^-]+-(.+)\.tfrecord-\d+-of-\d+"
_FORMATS = {"array_record": "ArrayRecord", "parquet": "Parquet", "riegeli": "Riegeli"}


class Shard(NamedTuple):
    split: str
    records: int


class Folder(NamedTuple):
    system: FileSystem
    #: With its last slash.
    path: str
    #: A URL's query or further links.
    tail: str = ""

    @classmethod
    def named(cls, system: FileSystem, name: str) -> Folder:
        folder, base, tail = split_name(name)
        return cls(system, folder + base + "/" * bool(base), tail)

    def __str__(self) -> str:
        return shown((self.path.rstrip("/") or self.path) + self.tail)

    def inside(self, name: str) -> str:
        """The whole name of a file that the metadata has named."""
        is_odd = re.search(r"[\\\0\ud800-\udfff]" + r"|[?#%]|::|://" * is_url(self.path), name)
        if is_odd or {"", ".."} & set(name.split("/")):
            raise InvalidArgumentError(f"{self}: its metadata names {name!r}, which is no file inside the folder")
        return self.path + name + self.tail

    def has(self, name: str) -> bool:
        return self.system.kind(self.inside(name)) == "file"

    def read(self, name: str) -> bytes:
        with self.system.file(self.inside(name), wanted=False).stream() as file:
            data = file.read(MAX_METADATA_BYTES + 1)
        if len(data) > MAX_METADATA_BYTES:
            raise self.fault(name, f"it is larger than {MAX_METADATA_BYTES:,} bytes")
        return data

    def json(self, name: str) -> Any:
        data = self.read(name)
        try:
            return json.loads(data)
        except (ValueError, RecursionError) as error:
            raise self.fault(name, f"it is not JSON ({error})") from None

    def fault(self, name: str, reason: str) -> InvalidArgumentError:
        return InvalidArgumentError(f"{shown(self.inside(name))}: {reason}", shown(self.inside(name)))

    def below(self) -> dict[str, Folder]:
        children = {} if is_web(self.path) else self.system.children(self.path + self.tail)
        names = sorted(name for name, is_folder in children.items() if is_folder and not name.startswith("."))
        return {name: self._replace(path=f"{self.path}{name}/") for name in names}

    def newest_version(self) -> Folder | None:
        """Itself, if it is a version. One that is still being written has a longer name."""
        if self.has(INFO):
            return self
        versions = [(name, own) for name, own in self.below().items() if re.fullmatch(r"\d+\.\d+\.\d+", name, re.A)]
        return max(versions, key=lambda each: [*map(int, each[0].split("."))])[1] if versions else None


def find_version(system: FileSystem, name: str) -> Folder:
    """The folder of a version, given that or the folder of its dataset or its config."""
    folder = Folder.named(system, name)
    if not is_web(name) and (kind := system.kind(name)) != "folder":
        raise NotFoundError(f"{folder}: {'it is a file, not a' if kind else 'no such'} folder", str(folder))
    if (version := folder.newest_version()) is None:
        configs = {name: found for name, own in folder.below().items() if (found := own.newest_version())}
        if len(configs) > 1:
            raise InvalidArgumentError(f"{folder}: give the folder of one of {list(configs)}", str(folder))
        version = next(iter(configs.values()), folder)
    for needed in (INFO, FEATURES):
        if not version.has(needed):
            advice = "TFRecordDataset reads record files that have no metadata"
            raise NotFoundError(f"{version}: the folder has no {needed}; {advice}", str(version))
    return version


def require_records(folder: Folder, info: Any) -> None:
    """Raises if the data is kept in another format."""
    own = info.get("fileFormat") or "tfrecord"
    if own != "tfrecord" and "tfrecord" not in info.get("alternativeFileFormats", ()):
        kept = _FORMATS.get(str(own), repr(own))
        reason = f'the data is kept as {kept}, and tfrio reads TFRecord; prepare it with file_format="tfrecord"'
        raise UnimplementedError(f"{folder}: {reason}", str(folder))


def shards_in(folder: Folder, info: Any) -> dict[str, Shard]:
    """By their whole names, in stored order."""
    shards = {}
    for split in info.get("splits", ()):
        lengths = split.get("shardLengths", [])
        for number, length in enumerate(lengths):
            index, count = (f"{each:0{max(5, len(str(len(lengths))))}}" for each in (number, len(lengths)))
            words = {"DATASET": info["name"], "SPLIT": split["name"], "FILEFORMAT": "tfrecord"}
            words |= {"SHARD_INDEX": index, "NUM_SHARDS": count, "SHARD_X_OF_Y": f"{index}-of-{count}"}
            base = split.get("filepathTemplate") or _USUAL_TEMPLATE
            for word, value in words.items():
                base = base.replace(f"{{{word}}}", value)
            if not re.fullmatch(r"\d{1,18}", str(length), re.A):
                raise folder.fault(INFO, f"{length!r} is no number of records")
            if folder.inside(base) in shards:
                raise folder.fault(INFO, f"two shards have the name {base!r}")
            shards[folder.inside(base)] = Shard(split["name"], int(length))
    return shards


class Info(NamedTuple):
    #: By their whole names. It is empty if the file is too old to list them, or is another library's.
    shards: dict[str, Shard]

    def split_of(self, name: str) -> str | None:
        if name in self.shards:
            return self.shards[name].split
        match = re.fullmatch(_USUAL_NAME, split_name(name)[1])
        return match[1] if match else None


def info_beside(system: FileSystem, name: str) -> Info | None:
    path, _, tail = split_name(name)
    folder = Folder(system, path, tail)
    try:
        return Info(shards_in(folder, folder.json(INFO))) if folder.has(INFO) else None
    except (FileNotFoundError, PermissionError):
        return None
    except (ValueError, TypeError, KeyError, AttributeError):
        return Info({})
