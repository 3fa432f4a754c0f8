"""The command line's targets: the speed of `verify`, and the memory of `convert`.

    python benches/cli.py [--also parquet jsonl]

`verify` is timed without Python's start, against a bare read of the same files on every core. `convert` needs 4 GB
of temporary space. `--also` adds round trips through other formats, which take far longer.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from harness import CORES, DATA, rate, shards

from tfrio.cli import main as command

LEAST_SHARE_OF_BARE_READ = 0.5
MOST_MIB = 500
COPIES = 10


def read_bare(path: str) -> int:
    buffer, size = bytearray(1 << 20), 0
    with open(path, "rb", buffering=0) as file:
        while count := file.readinto(buffer):
            size += count
    return size


def verify_is_fast() -> bool:
    files = shards("raw")
    size = sum(map(os.path.getsize, files))

    def verify() -> int:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            if command(["verify", *files]):
                raise RuntimeError(output.getvalue())
        return size

    with ThreadPoolExecutor(CORES) as pool:
        bare = rate(lambda: sum(pool.map(read_bare, files)), 2.0)
    ours = rate(verify, 2.0)
    met = ours / bare >= LEAST_SHARE_OF_BARE_READ
    print(
        f"verify raw: {ours / 1e9:.2f} GB/s, bare read {bare / 1e9:.2f} GB/s, ratio {ours / bare:.2f}"
        f" (target {LEAST_SHARE_OF_BARE_READ}) {'ok' if met else 'MISS'}"
    )
    return met


def convert_is_small(name: str, *arguments: str) -> bool:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "tfrio", "convert", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"convert {name} failed")
    peak = usage.ru_maxrss / 1024
    met = peak < MOST_MIB
    print(
        f"convert {COPIES} x clicks, {name}: peak {peak:.0f} MiB in {time.perf_counter() - start:.0f} s"
        f" (target {MOST_MIB}) {'ok' if met else 'MISS'}"
    )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--also", nargs="+", choices=["parquet", "jsonl"], default=[])
    formats = parser.parse_args().also
    results = [verify_is_fast()]
    files = shards("clicks") * COPIES
    with tempfile.TemporaryDirectory(dir=DATA) as folder:
        results.append(convert_is_small("shuffled into 64 shards", *files, f"{folder}/set", "--shuffle", "--shards=64"))
    for kind in formats:
        with tempfile.TemporaryDirectory(dir=DATA) as folder:
            results.append(convert_is_small(f"to {kind}", *files, f"{folder}/rows.{kind}"))
            results.append(convert_is_small(f"from {kind}", f"{folder}/rows.{kind}", f"{folder}/records"))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
