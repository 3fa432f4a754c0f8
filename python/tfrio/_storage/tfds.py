"""What the `dataset_info.json` of a TensorFlow Datasets folder says of the files beside it."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from tfrio._storage.base import FileSystem
from tfrio._storage.urls import split_name

INFO = "dataset_info.json"
_USUAL_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_USUAL_NAME = r"[^-]+-(.+)\.tfrecord-\d+-of-\d+"


class Shard(NamedTuple):
    split: str
    records: int


class Info(NamedTuple):
    #: By their whole names. It is empty if the file is too old to list them, or is another library's.
    shards: dict[str, Shard]

    def split_of(self, name: str) -> str | None:
        if name in self.shards:
            return self.shards[name].split
        match = re.fullmatch(_USUAL_NAME, split_name(name)[1])
        return match[1] if match else None


def info_beside(system: FileSystem, name: str) -> Info | None:
    folder, _, tail = split_name(name)
    try:
        if system.kind(folder + INFO + tail) != "file":
            return None
        with system.file(folder + INFO + tail, wanted=False).stream() as file:
            text = file.read()
    except (FileNotFoundError, PermissionError):
        return None
    shards = {}
    try:
        info = json.loads(text)
        for split in info["splits"]:
            lengths = split.get("shardLengths", [])
            for number, length in enumerate(lengths):
                index, count = f"{number:05}", f"{len(lengths):05}"
                words = {"DATASET": info["name"], "SPLIT": split["name"], "FILEFORMAT": "tfrecord"}
                words |= {"SHARD_INDEX": index, "NUM_SHARDS": count, "SHARD_X_OF_Y": f"{index}-of-{count}"}
                base = split.get("filepathTemplate", _USUAL_TEMPLATE)
                for word, value in words.items():
                    base = base.replace(f"{{{word}}}", value)
                shards[folder + base + tail] = Shard(split["name"], int(length))
    except (ValueError, TypeError, KeyError, AttributeError):
        return Info({})
    return Info(shards)
