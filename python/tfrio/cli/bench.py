"""`bench`: how fast each stage of reading runs on the user's own files."""

from __future__ import annotations

import dataclasses
import functools
import os
import time
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Unpack

import tfrio
from tfrio._base.extras import needs_extra
from tfrio._read.stats import Stats
from tfrio._storage.file_set import ReadOptions, default_threads
from tfrio.cli.inputs import Input, dataset, rereadable
from tfrio.cli.profile import Profile, profile
from tfrio.cli.report import DataError, Report, UsageError
from tfrio.cli.terminal import Progress, byte_size, counted, table

#: One pass over the records. It yields after each batch, so that a slow one can be broken off.
Pass = Callable[[], Iterable[Any]]
#: Records a second at each stage, by the reader and its number of threads.
Rates = dict[tuple[str, int | None], dict[str, float]]

_MOST_RECORDS = 100_000
_MOST_BYTES = 256 << 20
_BATCH_BYTES = 4 << 20
_IMAGE_BATCH = 32
_IMAGE_SIZE = (224, 224)


class _Workload:
    """The first records of the files, and the stages that apply to them. Each stage includes those before it."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.inputs = inputs
        self.records = self.bytes = 0
        for record in self._read().take(_MOST_RECORDS):
            self.records, self.bytes = self.records + 1, self.bytes + len(record)
            if self.bytes >= _MOST_BYTES:
                break
        if not self.records:
            raise DataError("there are no records to measure")
        found = profile(self._read().take(self.records))
        self.spec = {} if found.others else found.spec
        self._decoders = _decoders(found) if self.spec else {}
        self.has_images = any(isinstance(spec, tfrio.ImageFeature) for spec in self._decoders.values())
        most = _IMAGE_BATCH if self.has_images else 1024
        self.batch_size = min(max(_BATCH_BYTES * self.records // max(self.bytes, 1), 1), most)
        pads = any(not isinstance(spec, tfrio.FixedLenFeature) for spec in self.spec.values())
        wanted = {"read": True, "checksum": True, "parse": self.spec, "decode": self._decoders, "pad": pads}
        self.stages = [stage for stage, applies in wanted.items() if applies]

    def _read(self, **options: Unpack[ReadOptions]) -> tfrio.Dataset:
        # Every figure is of the same records in the same order, whatever the number of threads.
        return dataset(self.inputs, num_parallel_reads=default_threads(), **options)

    def _up_to(self, stage: str, threads: int) -> tfrio.Dataset:
        records = self._read(threads=threads, verify=stage != "read").take(self.records)
        if stage in ("read", "checksum"):
            return records
        parsed = records.parse(self.spec if stage == "parse" else self.spec | self._decoders)
        return (parsed.padded_batch if stage == "pad" else parsed.batch)(self.batch_size)

    def rate(self, stage: str, threads: int, seconds: float) -> float:
        data = self._up_to(stage, threads)
        if stage in ("read", "checksum"):
            return self.time(lambda: [iter(data).drain()], self.records, seconds)
        return self.time(lambda: data, self.batch_size, seconds)

    def stats(self, threads: int, seconds: float) -> Stats:
        """Of one pass through all stages, or of as much as fits."""
        deadline = time.perf_counter() + seconds
        with iter(self._up_to(self.stages[-1], threads)) as elements:
            for _ in elements:
                if time.perf_counter() > deadline:
                    break
            return elements.stats()

    def time(self, one_pass: Pass, batch_size: int, seconds: float) -> float:
        """Records a second, over as many passes as fit."""

        def delivered() -> Iterator[int]:
            while True:
                for number, _ in enumerate(one_pass()):
                    yield min(batch_size, self.records - number * batch_size)

        counts = delivered()
        # The first batch warms up. Then a new pass starts, so that nothing read ahead is counted as free.
        next(counts)
        counts, total, start = delivered(), 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds or not total:
            total += next(counts)
        return total / elapsed


def _decoders(found: Profile) -> dict[str, Any]:
    decoders: dict[str, Any] = {}
    for feature in found.features:
        if not isinstance(found.spec.get(feature.key.name), tfrio.FixedLenFeature):
            continue
        match feature.decoder():
            case ("image", _):
                decoders[feature.key.name] = tfrio.ImageFeature(3, _IMAGE_SIZE)
            case ("tensor", dtype) if len(feature.contents) == 1 and feature.values.min == feature.values.max:
                decoders[feature.key.name] = tfrio.TensorFeature(dtype)
    return decoders


def _tensorflow_passes(work: _Workload) -> dict[str, Pass]:
    """Batches first and then parses in parallel, which is TensorFlow's fast way."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    with needs_extra("tensorflow", "--against tensorflow"):
        import tensorflow as tf
    compressions = {given.compression() for given in work.inputs}
    if len(compressions) > 1 or any(given.stream for given in work.inputs):
        raise UsageError("--against tensorflow needs files, not pipes, that all have the same compression")
    names, compression = [given.location for given in work.inputs], compressions.pop().upper().replace("NONE", "")
    records = tf.data.TFRecordDataset(names, compression, num_parallel_reads=default_threads())
    batches = records.take(work.records).batch(work.batch_size)

    def theirs(spec: Any) -> Any:
        dtype = tf.string if spec.dtype == tfrio.string else tf.as_dtype(spec.dtype)
        return getattr(tf.io, type(spec).__name__)(**vars(spec) | {"dtype": dtype})

    lists = {s.key or key: theirs(s.feature) for key, s in work.spec.items() if isinstance(s, tfrio.InFeatureList)}
    context = {key: theirs(spec) for key, spec in work.spec.items() if not isinstance(spec, tfrio.InFeatureList)}

    def parse(batch: Any) -> Any:
        return tf.io.parse_sequence_example(batch, context, lists) if lists else tf.io.parse_example(batch, context)

    def run(data: Any) -> Iterator[Any]:
        try:
            yield from data.prefetch(tf.data.AUTOTUNE)
        except tf.errors.OpError as error:
            raise DataError(f"TensorFlow cannot read these files: {error.message}") from None

    stages = {"checksum": batches}
    if work.spec:
        stages["parse"] = batches.map(tf.autograph.experimental.do_not_convert(parse), tf.data.AUTOTUNE)
    return {stage: functools.partial(run, data) for stage, data in stages.items()}


def bench(args: Namespace) -> Report:
    thread_counts = sorted({1, default_threads()})
    with rereadable(args.files) as inputs:
        work = _Workload(inputs)
        others = _tensorflow_passes(work) if args.against else {}
        rates: Rates = {}
        with Progress("figures", len(work.stages) * len(thread_counts) + len(others)) as progress:
            for threads in thread_counts:
                stages = progress.over(work.stages)
                rates["tfrio", threads] = {stage: work.rate(stage, threads, args.seconds) for stage in stages}
            for stage, one_pass in progress.over(others.items()):
                rates.setdefault(("TensorFlow", None), {})[stage] = work.time(one_pass, work.batch_size, args.seconds)
        stats = work.stats(thread_counts[-1], args.seconds)

    gigabytes = work.bytes / work.records / 1e9  # in a record
    limit = _limit(rates["tfrio", thread_counts[-1]])
    results = [
        {"reader": reader, "threads": threads, "stage": stage, "records_per_s": rate, "gb_per_s": rate * gigabytes}
        for (reader, threads), by_stage in rates.items()
        for stage, rate in by_stage.items()
    ]
    measured = f"{counted(work.records, 'record')} ({byte_size(work.bytes)}) from a warm cache"
    resized = ", with images resized to {}x{}".format(*_IMAGE_SIZE) if work.has_images else ""
    lines = [
        f"{measured}, in batches of {work.batch_size}{resized}",
        "",
        *_table(work.stages, rates, gigabytes),
        "",
        f"Each stage includes those above it. The limit is {limit}, which adds the most time.",
        "",
        *str(stats).splitlines(),
    ]
    data = {"records": work.records, "bytes": work.bytes, "batch_size": work.batch_size}
    return Report(data | {"results": results, "limit": limit, "stats": dataclasses.asdict(stats)}, lines)


def _table(stages: list[str], rates: Rates, gigabytes: float) -> list[str]:
    """A row for each stage, and two columns for each reader."""
    titles, units = [""], ["stage"]
    rows = {stage: [stage] for stage in stages}
    for (reader, threads), by_stage in rates.items():
        titles += [counted(threads, "thread") if threads else reader, ""]
        units += ["records/s", "GB/s"]
        for stage, row in rows.items():
            rate = by_stage.get(stage)
            row += [f"{rate:,.0f}", f"{rate * gigabytes:.2f}"] if rate else ["", ""]
    return table([titles, units, *rows.values()], right=range(1, len(titles)))


def _limit(rates: dict[str, float]) -> str:
    """The stage that adds the most time to a record."""
    added, before = {}, 0.0
    for stage, rate in rates.items():
        added[stage], before = 1 / rate - before, max(before, 1 / rate)
    return max(added, key=added.__getitem__)
