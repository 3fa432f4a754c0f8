"""`count`, `verify`, `repair` and `index`: the commands that never look inside a record."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterator, Sequence

import tfrio
from tfrio._files.names import file_system
from tfrio._files.source import default_threads
from tfrio.cli.inputs import Input, dataset, find
from tfrio.cli.outputs import Output, compression_for, copy_records, is_pipe, refuse_replacing
from tfrio.cli.report import BAD_DATA, DataError, Report, UsageError
from tfrio.cli.terminal import Progress, counted


def _in_groups(inputs: Sequence[Input]) -> Iterator[Sequence[Input]]:
    """Enough files at a time to keep every core busy, and few enough to show progress."""
    size = 8 * default_threads()
    with Progress("files", len(inputs)) as progress:
        for start in range(0, len(inputs), size):
            yield inputs[start : start + size]
            progress.advance(size)


def _describe(fault: tfrio.Skipped) -> str:
    place = [
        f"{name} {value}" for name, value in (("record", fault.record), ("offset", fault.offset)) if value is not None
    ]
    lost = "the rest of the file" if fault.length is None else counted(fault.length, "byte")
    return f"{', '.join([str(fault.path), *place])}: {fault.reason} (lost: {lost})"


def _fields(fault: tfrio.Skipped) -> dict[str, object]:
    return {name: getattr(fault, name) for name in ("path", "record", "offset", "length", "reason")}


def count(args: Namespace) -> Report:
    inputs = find(args.files)
    records = sum(dataset(group).count() for group in _in_groups(inputs))
    return Report({"files": len(inputs), "records": records}, [str(records)])


def verify(args: Namespace) -> Report:
    inputs, records = find(args.files), 0
    faults: list[tfrio.Skipped] = []
    for group in _in_groups(inputs):
        # Several files at a time, since a compressed one inflates on one core.
        with iter(dataset(group, on_error="skip", num_parallel_reads=default_threads())) as elements:
            records += elements.drain()
            faults += elements.skipped
    order = {given.name: number for number, given in enumerate(inputs)}
    faults.sort(key=lambda fault: (order.get(str(fault.path), 0), fault.offset or 0))
    files = counted(len(inputs), "file")
    verdict = f"{counted(records, 'record')} in {files}, no faults"
    if faults:
        advice = (
            f"`tfrio repair FILE OUT` saves the {counted(records, 'good record')}" if records else "no record is good"
        )
        verdict = f"{counted(len(faults), 'fault')} in {len({fault.path for fault in faults}):,} of {files}; {advice}"
    data = {"files": len(inputs), "records": records, "faults": [_fields(fault) for fault in faults]}
    return Report(data, [*map(_describe, faults), verdict], BAD_DATA if faults else 0)


def repair(args: Namespace) -> Report:
    inputs = find([args.file])
    if len(inputs) > 1:
        raise UsageError(f"{args.file} stands for {len(inputs)} files; repair takes one")
    if is_pipe(args.out):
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
            raise DataError(f"no record can be saved: {_describe(dropped[0])}")
    verdict = f"kept {counted(progress.done, 'record')} in {output}, dropped {counted(len(dropped), 'damaged part')}"
    data = {"records": progress.done, "out": args.out, "dropped": [_fields(fault) for fault in dropped]}
    return Report(data, [*map(_describe, dropped), verdict])


def index(args: Namespace) -> Report:
    inputs = find(args.files)
    if any(given.stream for given in inputs):
        raise UsageError("standard input has no random access; save it to a file first")
    names = [given.name for given in inputs]
    places = [os.path.join(args.index_dir, os.path.basename(name)) for name in names] if args.index_dir else names
    existing = [f"{place}.idx" for place in places if file_system(place, None).kind(f"{place}.idx")]
    refuse_replacing(existing, inputs, args.force)
    written = tfrio.build_index(names, args.index_dir)
    return Report({"indexes": written}, written)
