"""`count`, `repair` and `index`: commands that never look inside a record."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Literal

import tfrio
from tfrio._storage.file_set import default_threads
from tfrio._storage.indexes import checked_index_dir, index_name
from tfrio._storage.names import locator
from tfrio._storage.secrets import shown
from tfrio.cli.inputs import Input, as_usage_errors, dataset, find
from tfrio.cli.outputs import Output, compression_for, copy_records, refuse_replacing, writes_to_stream
from tfrio.cli.report import DataError, Report, UsageError
from tfrio.cli.terminal import Progress, counted


def in_groups(inputs: Sequence[Input]) -> Iterator[Sequence[Input]]:
    """Enough files at a time to keep every core busy, and few enough to show progress."""
    size = 8 * default_threads()
    with Progress("files", len(inputs)) as progress:
        for start in range(0, len(inputs), size):
            yield inputs[start : start + size]
            progress.advance(size)


def describe(fault: tfrio.Skipped) -> str:
    place = [
        f"{name} {value}" for name, value in (("record", fault.record), ("offset", fault.offset)) if value is not None
    ]
    lost = "the rest of the file" if fault.length is None else counted(fault.length, "byte")
    return f"{', '.join([str(fault.path), *place])}: {fault.reason} (lost: {lost})"


def fields(fault: tfrio.Skipped) -> dict[str, object]:
    return {name: getattr(fault, name) for name in ("path", "record", "offset", "length", "reason")}


def count(args: Namespace) -> Report:
    inputs = find(args.files)
    records = sum(dataset(group).count() for group in in_groups(inputs))
    return Report({"files": len(inputs), "records": records}, [str(records)])


def repair(args: Namespace) -> Report:
    inputs = find([args.file])
    if len(inputs) > 1:
        raise UsageError(f"{args.file} stands for {len(inputs)} files; repair takes one")
    if writes_to_stream(args.out):
        raise UsageError("OUT must be a file, since the list of what was dropped goes to standard output")
    output = Output(args.out, inputs, args.force)
    with (
        iter(dataset(inputs, on_error="skip")) as elements,
        output.records(compression_for(args.out, args.compression)) as writer,
        Progress("records") as progress,
    ):
        copy_records(elements, writer, progress)
        dropped = elements.skipped
        if dropped and not progress.done:
            raise DataError(f"no record can be saved: {describe(dropped[0])}")
    verdict = f"kept {counted(progress.done, 'record')} in {output}, dropped {counted(len(dropped), 'damaged part')}"
    data = {"records": progress.done, "out": shown(args.out), "dropped": [fields(fault) for fault in dropped]}
    return Report(data, [*map(describe, dropped), verdict])


def index(args: Namespace) -> Report:
    inputs = find(args.files, all_splits=True)
    if any(given.stream for given in inputs):
        raise UsageError("standard input has no random access; save it to a file first")
    with as_usage_errors():
        folder = checked_index_dir(args.index_dir)
    names = [given.location for given in inputs]
    format: Literal["tfrio", "dali"] = "dali" if args.dali else "tfrio"
    places = map(locator(None), (index_name(name, format, folder) for name in names))
    refuse_replacing([place for system, place in places if system.kind(place)], inputs, args.force)
    written = list(map(shown, tfrio.build_index(names, folder, format=format)))
    return Report({"indexes": written}, written)
