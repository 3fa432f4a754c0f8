"""`pack`: class folders of images as shards and a label map."""

from __future__ import annotations

import collections
import contextlib
import json
import os
import random
import re
from argparse import Namespace
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import tfrio
from tfrio._storage.file_set import default_threads
from tfrio._storage.publishing import staging
from tfrio._storage.urls import is_url
from tfrio.cli.images import load_image
from tfrio.cli.outputs import SHARD_SUFFIX, refuse_replacing
from tfrio.cli.report import DataError, Report, UsageError
from tfrio.cli.terminal import Progress, counted

T = TypeVar("T")
R = TypeVar("R")

_LABELS = "labels.json"
_SHARD_BYTES = 128 << 20


def pack(args: Namespace) -> Report:
    folder, out = Path(args.folder), Path(args.out)
    existing = _check_places(args)
    left_out: dict[Path, str] = {}
    classes = _classes(folder, left_out)
    if not classes:
        example = next((f" ({path}: {reason})" for path, reason in sorted(left_out.items())), "")
        raise DataError(f"{folder}: no image was found in a class folder, such as {folder / 'cats'}{example}")
    images = [(path, label) for label, paths in enumerate(classes.values()) for path in paths]
    # Class after class would defeat a reader's shuffle buffer.
    random.Random(args.seed).shuffle(images)
    names = list(classes)
    packed: collections.Counter[int] = collections.Counter()
    counts = dict.fromkeys(["train", "validation"] if args.validation else ["train"], 0)
    split = (args.shards, None) if args.shards else (None, args.max_shard_bytes or _SHARD_BYTES)

    with staging(out, existing) as stage, contextlib.ExitStack() as stack, Progress("images", len(images)) as progress:
        writers = {part: stack.enter_context(tfrio.ShardedWriter(stage / part, *split)) for part in counts}
        loaded = _in_parallel(lambda path: load_image(path, args.resize), [path for path, _ in images])
        stack.callback(loaded.close)
        for (path, label), image in zip(images, progress.over(loaded), strict=True):
            if isinstance(image, str):
                left_out[path] = image
                continue
            packed[label] += 1
            part = "validation" if _is_set_aside(packed[label], args.validation or 0) else "train"
            about = {"image/class/text": os.fsencode(names[label]), "image/filename": bytes(path.relative_to(folder))}
            writers[part].write_example(image | about | {"image/class/label": label})
            counts[part] += 1
        labels = {name: label for label, name in enumerate(names)}
        text = json.dumps(labels, ensure_ascii=False, indent=2) + "\n"
        (stage / _LABELS).write_text(text, "utf-8", "backslashreplace")

    shards = {part: f"{out / part}@{len(writer.paths)}" for part, writer in writers.items()}
    dropped = [{"path": str(path), "reason": reason} for path, reason in sorted(left_out.items())]
    lines = [f"left out {each['path']}: {each['reason']}" for each in dropped]
    lines += [f"wrote {counted(counts[part], 'image')} to {shards[part]}" for part in counts]
    lines.append(f"wrote {counted(len(labels), 'label')} to {out / _LABELS}")
    return Report({"records": counts, "shards": shards, "labels": labels, "left_out": dropped}, lines)


def _check_places(args: Namespace) -> list[str]:
    """The files of an earlier run."""
    if is_url(args.folder) or is_url(args.out):
        raise UsageError("pack reads and writes local folders; `tfrio convert` can copy the shards to a URL")
    if not os.path.isdir(args.folder):
        raise UsageError(f"{args.folder}: no such folder")
    if Path(args.out).resolve().is_relative_to(Path(args.folder).resolve()):
        raise UsageError(f"{args.out} lies in the input folder, where it would pass for a class; choose another")
    own = rf"(train|validation){SHARD_SUFFIX}|{re.escape(_LABELS)}"
    names = sorted(os.listdir(args.out)) if os.path.exists(args.out) else []
    existing = [os.path.join(args.out, name) for name in names if re.fullmatch(own, name)]
    refuse_replacing(existing, [], args.force)
    return existing


def _is_set_aside(number: int, share: float) -> bool:
    """Whether a class's image of this number, from 1, is needed to keep the share. The first never is."""

    def set_aside(images: int) -> int:
        return min(int(images * share + 0.5), images - 1)

    return number > 1 and set_aside(number) > set_aside(number - 1)


def _classes(folder: Path, left_out: dict[Path, str]) -> dict[str, list[Path]]:
    """The files of each folder that holds an image, by name."""
    classes = {}
    for entry in sorted(folder.iterdir()):
        if not entry.is_dir():
            left_out[entry] = "not in a class folder"
            continue
        paths = collections.deque(_files(entry, left_out, frozenset([folder.resolve()])))
        # A folder gets a label only if one of its files decodes.
        while paths and isinstance(reason := load_image(paths[0], None), str):
            left_out[paths.popleft()] = reason
        if paths:
            classes[entry.name] = list(paths)
        else:
            left_out.setdefault(entry, "a folder with no images")
    return classes


def _files(path: Path, left_out: dict[Path, str], parents: frozenset[Path]) -> Iterator[Path]:
    try:
        if path.name.startswith(".") or path.name == "__MACOSX":
            left_out[path] = "hidden"
        elif path.is_file():
            yield path
        elif not path.is_dir():
            left_out[path] = "not a regular file"
        elif (real := path.resolve()) in parents:
            left_out[path] = "a link to a folder that holds it"
        else:
            for entry in sorted(path.iterdir()):
                yield from _files(entry, left_out, parents | {real})
    except OSError as error:
        left_out[path] = error.strerror or str(error)


def _in_parallel(function: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """`map` on every core, with only a few results waiting."""
    threads = default_threads()
    waiting: collections.deque[Future[R]] = collections.deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 4 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
