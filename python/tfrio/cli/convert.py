"""`convert` and `head`."""

from __future__ import annotations

import contextlib
import gzip
import itertools
import operator
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import tfrio
from tfrio._storage.publishing import scratch
from tfrio._storage.secrets import shown
from tfrio._storage.urls import split_name
from tfrio._write.writer import BaseWriter
from tfrio.cli.inputs import Input, as_usage_errors, bare_name, dataset, find, named_format, rereadable
from tfrio.cli.json_reader import JsonReader
from tfrio.cli.json_writer import json_lines
from tfrio.cli.outputs import Output, compression_for, copy_records, writes_to_stream
from tfrio.cli.report import Report, UsageError
from tfrio.cli.terminal import Progress, counted
from tfrio.cli.tfds import metadata_for

#: Extensions under which TFRecords would pass for something else.
_OTHER_FORMATS = (".csv", ".tsv", ".txt", ".npy", ".npz", ".h5", ".arrow", ".feather", ".pq")


def head(args: Namespace) -> Report:
    with iter(dataset(find(args.files))) as records:
        sys.stdout.buffer.writelines(itertools.islice(json_lines(records), args.n))
    return Report({}, [])


def _take_shards_from_name(args: Namespace) -> tuple[str, str]:
    """The name or prefix of the output, and its shards' suffix. `train@8.gz` names eight, as it does as an input."""
    folder, base, tail = split_name(args.out)
    if not (match := re.fullmatch(r"(.+)@(\d+)(\.[^@]*|)", base)):
        return args.out, ""
    count = int(match[2])
    if not 0 < count < 2**63 or args.max_shard_bytes or args.shards not in (None, count):
        raise UsageError(f"{args.out} names {match[2]} shards; give their number once, and at least 1")
    args.shards = count
    return folder + match[1] + tail, match[3]


def _target(args: Namespace) -> tuple[str, str]:
    """The output's format and compression."""
    if not args.to and bare_name(args.out).endswith(_OTHER_FORMATS):
        raise UsageError(f"{args.out}: the formats are tfrecord, jsonl and parquet; choose one with --to")
    target = args.to or named_format(args.out)
    compression = compression_for(args.out, args.compression, "snappy" if target == "parquet" else "none")
    if target != "tfrecord" and (args.shards or args.max_shard_bytes):
        raise UsageError(f"only TFRecord files are written in shards, not {target}")
    if target != "tfrecord" and compression == "zlib":
        raise UsageError(f"{target} takes --compression none or gzip")
    return target, compression


def _split_of(args: Namespace) -> tuple[Sequence[str], tfrio.Dataset | None]:
    """The names to read and, for a TFDS folder, the records of the split."""
    if (metadata := metadata_for(args.files)) is None:
        if args.split is not None:
            raise UsageError("--split needs one TFDS folder, with its dataset_info.json and features.json")
        return args.files, None
    if args.split is None and len(metadata.splits) > 1:
        raise UsageError(f"{metadata.folder} has the splits {list(metadata.splits)}; choose with --split")
    with as_usage_errors():
        records = metadata.records("all" if args.split is None else args.split)
    return [file.location for source in records._step.sources() for file in source.files], records


def convert(args: Namespace) -> Report:
    if args.seed is not None and not args.shuffle:
        raise UsageError("--seed has no effect without --shuffle")
    out, suffix = _take_shards_from_name(args)
    target, compression = _target(args)
    names, split = _split_of(args)
    with rereadable(names, is_whole=split is not None) as inputs, Progress("records") as progress:
        output = Output(out, inputs, args.force, args.shards, args.max_shard_bytes, suffix)
        if split is not None:
            _write(
                split.global_shuffle(args.seed or 0) if args.shuffle else split, output, target, compression, progress
            )
        elif target == "tfrecord" and not args.shuffle:
            # Other formats go straight to the output, with no file in between.
            with output.records(compression) as writer:
                _copy_inputs(inputs, writer, progress)
        else:
            with _as_dataset(inputs, output, (args.seed or 0) if args.shuffle else None) as records:
                _write(records, output, target, compression, progress)
    if writes_to_stream(args.out):
        return Report({}, [])
    data = {"records": progress.done, "files": list(map(shown, output.names))}
    return Report(data, [f"wrote {counted(progress.done, 'record')} to {output}"])


@contextlib.contextmanager
def _as_dataset(inputs: Sequence[Input], output: Output, seed: int | None) -> Iterator[tfrio.Dataset]:
    """The inputs' records, permuted if there is a seed.

    Other formats, and compressed files that must be permuted, go through a plain file. It lies beside the output,
    because the system's temporary folder may be memory.
    """
    with contextlib.ExitStack() as stack:
        if all(each.format() == "tfrecord" and (seed is None or each.compression() == "none") for each in inputs):
            records = dataset(inputs)
        else:
            plain = stack.enter_context(scratch(output.folder)) / "records"
            with tfrio.TFRecordWriter(plain, sync=False) as writer, Progress("records read") as progress:
                _copy_inputs(inputs, writer, progress)
            records = tfrio.TFRecordDataset(plain)
        yield records if seed is None else records.global_shuffle(seed)


def _copy_inputs(inputs: Sequence[Input], writer: BaseWriter, progress: Progress) -> None:
    formats = list(zip(inputs, map(Input.format, inputs), strict=True))
    tables, texts = ([each for each, own in formats if own == kind] for kind in ("parquet", "jsonl"))
    json, parquet = JsonReader(texts), None
    for kind, group in itertools.groupby(formats, operator.itemgetter(1)):
        run = [each for each, _ in group]
        if kind == "parquet":
            from tfrio.cli.parquet_reader import ParquetReader

            parquet = parquet or ParquetReader(tables)
            for each in run:
                parquet.copy(each, writer, progress)
        else:
            copy_records(json.records(run) if kind == "jsonl" else dataset(run), writer, progress)


def _write(records: tfrio.Dataset, output: Output, target: str, compression: str, progress: Progress) -> None:
    if target == "tfrecord":
        with output.records(compression) as writer:
            copy_records(records, writer, progress)
    elif target == "jsonl":
        with output.file() as file:
            _write_lines(progress.over(json_lines(records)), file, compression)
    else:
        from tfrio.cli.parquet_writer import write_parquet

        with output.file() as file:
            write_parquet(records, file, compression, progress)


def _write_lines(lines: Iterable[bytes], file: IO[bytes], compression: str) -> None:
    if compression == "none":
        file.writelines(lines)
    else:
        with gzip.GzipFile("", "wb", 6, file, mtime=0) as compressed:
            compressed.writelines(lines)
