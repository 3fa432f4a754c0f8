"""`verify`: every checksum, every set of shards, and what a TFDS folder says of itself."""

from __future__ import annotations

import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence

import tfrio
from tfrio._storage import sets, tfds
from tfrio._storage.base import FileSystem
from tfrio._storage.file_set import default_threads
from tfrio._storage.secrets import shown
from tfrio._storage.urls import split_name
from tfrio.cli.checks import describe, fields, in_groups
from tfrio.cli.inputs import Input, Selection, dataset, select
from tfrio.cli.report import BAD_DATA, Report
from tfrio.cli.terminal import counted


def _fault(path: str | None, reason: str) -> tfrio.Skipped:
    return tfrio.Skipped(path and shown(path), None, None, reason, None, None)


def verify(args: Namespace) -> Report:
    inputs, selections = select(args.files)
    lengths: dict[str, int] = {}
    flaws: list[tfrio.Skipped] = []
    for selection in selections:
        flaws += _flaws(selection, lengths)
    records = 0
    faults: list[tfrio.Skipped] = []
    for group in in_groups(inputs):
        for run in sets.grouped(group, lambda given: given.location in lengths and given):
            # A shard of a known length is counted alone, once however often it was named.
            expected = lengths.get(run[0].location)
            count, damage = _read(run if expected is None else run[:1])
            if expected is not None and count != expected and not damage:
                reason = f"{run[0].name} holds {counted(count, 'record')}, but {tfds.INFO} lists {expected:,}"
                flaws.append(_fault(run[0].location, reason))
            records, faults = records + count, faults + damage
    order = {given.name: number for number, given in enumerate(inputs)}
    faults.sort(key=lambda fault: (order.get(str(fault.path), 0), fault.offset or 0))
    files = counted(len(inputs), "file")
    verdict = f"{counted(records, 'record')} in {files}, "
    verdict += f"but {counted(len(flaws), 'fault')} in the set of files" if flaws else "no faults"
    if faults:
        advice = (
            f"`tfrio repair FILE OUT` saves the {counted(records, 'good record')}" if records else "no record is good"
        )
        verdict = f"{counted(len(faults), 'fault')} in {len({fault.path for fault in faults}):,} of {files}; {advice}"
    data = {"files": len(inputs), "records": records, "faults": [fields(fault) for fault in flaws + faults]}
    lines = [*(flaw.reason for flaw in flaws), *map(describe, faults), verdict]
    return Report(data, lines, BAD_DATA if flaws or faults else 0)


def _read(inputs: Sequence[Input]) -> tuple[int, list[tfrio.Skipped]]:
    # Several files at a time, since a compressed one inflates on one core.
    with iter(dataset(inputs, on_error="skip", num_parallel_reads=default_threads())) as elements:
        return elements.drain(), elements.skipped


def _flaws(selection: Selection, lengths: dict[str, int]) -> Iterator[tfrio.Skipped]:
    """What the names alone show. `lengths` gets the number of records that each TFDS shard should have."""
    system, _, (names, pattern) = selection
    is_missing = pattern.would_match if pattern else None
    told = set()
    for flaw in sets.flaws(system, names, is_missing):
        told.add(flaw.path)
        if pattern or len(names) > 1:
            yield _fault(flaw.path, flaw.message)
        else:
            warnings.warn(flaw.message, stacklevel=1)  # the question was about this one file
    for neighbours in sets.grouped(names, lambda name: split_name(name)[0]):
        yield from (it for it in _against_info(system, neighbours, is_missing, lengths) if it.path not in told)


def _against_info(
    system: FileSystem, names: list[str], is_missing: Callable[[str], bool] | None, lengths: dict[str, int]
) -> Iterator[tfrio.Skipped]:
    info = tfds.info_beside(system, names[0])
    if not (info and info.shards and any(map(info.split_of, names))):
        return
    lengths |= {name: shard.records for name, shard in info.shards.items()}
    for name in names:
        if info.split_of(name) and name not in info.shards:
            yield _fault(name, f"{shown(name)} is not among the shards that {tfds.INFO} lists")
    for name in sorted(info.shards.keys() - set(names)):
        if is_missing and is_missing(name) and not system.kind(name):
            yield _fault(name, f"{shown(name)} is missing, though {tfds.INFO} lists it")
