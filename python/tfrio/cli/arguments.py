"""The commands and their arguments."""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Callable
from typing import NoReturn

import tfrio
from tfrio._storage.urls import as_name
from tfrio.cli.report import UsageError

_FILES = "paths, globs, folders, NAME@8 or URLs; - is standard input"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def _whole(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) < 2**63:
            raise argparse.ArgumentTypeError(f"expected a whole number from {least} up, not {text!r}")
        return int(text)

    return parse


def _between(low: float, high: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not low < number < high:
            raise argparse.ArgumentTypeError(f"expected a number above {low} and below {high}, not {text!r}")
        return number

    return parse


def _bytes(text: str) -> int:
    if match := re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?(?:([kmgt])(i)?)?b?", text.lower()):
        number, prefix, is_binary = match.groups()
        power = " kmgt".index(prefix or " ")
        size = round(float(number) * (1024 if is_binary else 1000) ** power)
        if 0 < size < 2**63:
            return int(size)
    raise argparse.ArgumentTypeError(f"expected a size such as 500000, 200MB or 1GiB, not {text!r}")


def _image_size(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9]\d{0,3}(x[1-9]\d{0,3})?", text):
        raise argparse.ArgumentTypeError(f"expected a size such as 256 or 224x320, not {text!r}")
    return tuple(map(int, text.split("x")))


def _add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace an existing output")


def _add_compression(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--compression",
        type=str.lower,
        choices=["none", "gzip", "zlib"],
        help="default: gzip if OUT ends in .gz, zlib if in .zlib, else none (Snappy for Parquet)",
    )


def _add_shards_and_seed(parser: argparse.ArgumentParser, seed: int | None = 0) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--shards", type=_whole(1), metavar="N", help="deal the records in turn to N shards")
    group.add_argument("--max-shard-bytes", type=_bytes, metavar="SIZE", help="fill shards up to SIZE, such as 200MB")
    parser.add_argument("--seed", type=_whole(0), default=seed, help="of the shuffle (default: 0)")


def _add_sample(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="look at every record, not at a sample")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="tfrio",
        description="See, check, mend and convert TFRecord files.",
        epilog="Exit status: 0 good, 1 bad data, 2 a wrong call.",
    )
    parser.add_argument("--version", action="version", version=f"tfrio {tfrio.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, module: str, summary: str, *, files: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(handler=(module, name))
        sub.add_argument("--json", action="store_true", help="print the result as JSON")
        if files:
            sub.add_argument("files", nargs="+", metavar="FILES", help=_FILES)
        return sub

    _add_sample(command("inspect", "summary", "show what is inside, and a spec to paste"))
    command("count", "checks", "count the records")
    head = command("head", "convert", "print the first records, one JSON object each")
    head.add_argument("-n", type=_whole(0), default=10, help="how many (default: %(default)s)")
    command("verify", "verify", "check every checksum and every set of shards, and list every fault")

    repair = command("repair", "checks", "copy the good records of a damaged file", files=False)
    repair.add_argument("file", metavar="FILE", help="the damaged file")
    repair.add_argument("out", type=as_name, metavar="OUT", help="the new file")
    _add_compression(repair)
    _add_force(repair)

    index = command("index", "checks", "write .tfrio/NAME for each file, for random access")
    index.add_argument("--dali", action="store_true", help="write NAME.idx instead, where DALI looks for it")
    index.add_argument("--index-dir", type=as_name, metavar="FOLDER", help="where they go (default: beside the files)")
    _add_force(index)

    convert = command("convert", "convert", "reshard, recompress, shuffle; to and from Parquet and JSON Lines")
    convert.add_argument("out", type=as_name, metavar="OUT", help="a file or a prefix of shards; - is standard output")
    convert.add_argument("--to", choices=["tfrecord", "jsonl", "parquet"], help="default: by the extension of OUT")
    convert.add_argument("--split", help="of a TFDS folder, such as train or 'train[:80%%]+test'")
    convert.add_argument("--shuffle", action="store_true", help="permute all records; they need not fit in memory")
    _add_shards_and_seed(convert, seed=None)
    _add_compression(convert)
    _add_force(convert)

    pack = command("pack", "pack", "turn class folders of images into shards and a label map", files=False)
    pack.add_argument("folder", metavar="FOLDER", help="holds a folder of images for each class")
    pack.add_argument("out", type=as_name, metavar="OUT", help="the folder for the shards and labels.json")
    pack.add_argument("--validation", type=_between(0, 1), metavar="SHARE", help="of each class to set aside, as 0.1")
    pack.add_argument("--resize", type=_image_size, metavar="SIZE", help="256 limits the shorter side; or HEIGHTxWIDTH")
    _add_shards_and_seed(pack)
    _add_force(pack)

    view = command("view", "view", "write one HTML page with the schema, histograms and a gallery")
    view.add_argument("--out", type=as_name, required=True, metavar="PAGE", help="the page to write")
    view.add_argument("-n", type=_whole(0), default=120, help="records in the gallery (default: %(default)s)")
    _add_sample(view)
    _add_force(view)

    bench = command("bench", "bench", "measure each stage of reading these files")
    bench.add_argument("--against", choices=["tensorflow"], help="also measure that reader")
    bench.add_argument("--seconds", type=_between(0, 3600), default=0.5, help="for each figure (default: %(default)s)")
    return parser
