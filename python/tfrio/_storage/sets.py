"""Whether some files are one whole dataset: no shard missing, none left from another write, one split."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from tfrio._storage import tfds
from tfrio._storage.base import FileSystem
from tfrio._storage.patterns import ANY_DIGIT
from tfrio._storage.secrets import shown
from tfrio._storage.urls import is_web, split_name
from tfrio.errors import InvalidArgumentError, NotFoundError, OpError

T = TypeVar("T")

_SHARD = r"(?s)(.*\D|)(\d{1,9})([-_]of[-_]0*([1-9]\d{0,6}))(\D.*|)"
# A name may claim millions of shards.
_MOST_COUNTED = 10_000


class Shard(NamedTuple):
    """A name such as `data/train-00002-of-00008.gz`, in parts."""

    folder: str
    stem: str
    digits: str
    of: str
    total: int
    ending: str
    tail: str

    @classmethod
    def parse(cls, name: str) -> Shard | None:
        folder, base, tail = split_name(name)
        match = re.fullmatch(_SHARD, base)
        if not match or int(match[2]) > int(match[4]):
            return None
        return cls(folder, match[1], match[2], match[3], int(match[4]), match[5], tail)

    @property
    def number(self) -> int:
        return int(self.digits)

    def named(self, digits: str | None = None) -> str:
        """Its name, or with other digits that of a sibling."""
        return f"{self.folder}{self.stem}{digits or self.digits}{self.of}{self.ending}{self.tail}"


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def flaws(system: FileSystem, names: list[str], is_missing: Callable[[str], bool] | None = None) -> Iterator[OpError]:
    """What is wrong with the numbered sets among the names.

    `is_missing` is asked of each shard that is not among them. By default, those that do not exist are missing.
    Of a name with `ANY_DIGIT` in it, it says whether any such shard may be.
    """
    shards = [shard for shard in map(Shard.parse, dict.fromkeys(names)) if shard]
    for namesakes in grouped(shards, lambda it: (it.folder, it.stem, re.sub(r"\.(gz|gzip|zlib)$", "", it.ending))):
        by_count, by_number = grouped(namesakes, lambda it: it.total), grouped(namesakes, lambda it: it.number)
        pair = [group[0] for group in by_count] if by_count[1:] else max(by_number, key=len)
        if pair[1:]:
            one, other = (shown(shard.named()) for shard in pair[:2])
            yield InvalidArgumentError(
                f"{one} and {other} belong to two sets of shards with one name, and one is probably left from an "
                f"earlier write; remove it, or name the other, as in {shown(pair[0].named('*'))!r}",
                one,
            )
    is_missing = is_missing or _absence(system)
    for alike in grouped(shards, lambda it: (it.stem, it.of)):
        # One set may be spread over folders, or give each shard its own ending. Then no number comes twice.
        is_one = len({shard.number for shard in alike}) == len(alike)
        for members in [alike] if is_one else grouped(alike, lambda it: (it.folder, it.ending)):
            if gap := _gap(system, members, is_missing):
                yield gap


def _absence(system: FileSystem) -> Callable[[str], bool]:
    @functools.cache
    def listed(folder: str) -> dict[str, bool | None] | None:
        with contextlib.suppress(OpError):
            return None if is_web(folder) else system.children(folder)
        return None

    def is_absent(name: str) -> bool:
        folder, base, tail = split_name(name)
        present = listed(folder + tail)
        return present is not None and base not in present

    return is_absent


def _gap(system: FileSystem, members: list[Shard], is_missing: Callable[[str], bool]) -> NotFoundError | None:
    numbers, total = {shard.number for shard in members}, members[0].total
    width = min(len(shard.digits) for shard in members)
    if width > 1 and not any(shard.digits.startswith("0") for shard in members) and system.kind(members[0].named("1")):
        width = 1  # the pattern chose the longer numbers of a set that is not padded

    def name(number: int) -> str:
        return members[0].named(f"{number:0{width}}")

    wanted = _numbers_below(total, width, lambda digits: is_missing(members[0].named(digits)))
    absent = list(itertools.islice((number for number in wanted if number not in numbers), _MOST_COUNTED))
    is_counted = len(absent) < _MOST_COUNTED
    if total not in numbers and is_missing(name(total)):
        absent.append(total)
    if 0 in numbers or (total not in numbers and total in absent and 0 not in absent and system.kind(name(0))):
        absent = [number for number in absent if number != total]
    elif total in numbers or (0 in absent and total not in absent and system.kind(name(total))):
        absent = [number for number in absent if number != 0]
    if not absent:
        return None
    first = shown(name(absent[0]))
    # With neither end there, nothing tells whether the set counts from 0 or from 1.
    is_open = absent[0] == 0 and absent[-1] == total
    other = f" (or {shown(name(total))}, if the set counts from 1)" * is_open
    inner = absent[1 : len(absent) - is_open]
    more = f", and so {'are' if inner[1:] else 'is'} {', '.join(shown(name(it)) for it in inner[:3])}" if inner else ""
    more += f" and {len(inner) - 3 if is_counted else 'thousands'} more" * (len(inner) > 3)
    return NotFoundError(f"the set of shards is incomplete: {first}{other} is missing{more}", first)


def _numbers_below(stop: int, width: int, fits: Callable[[str], bool]) -> Iterator[int]:
    """Those whose padded digits fit, in order. A run whose leading digits cannot fit is passed over at once."""

    def run(start: int, open_digits: int) -> Iterator[int]:
        digits = f"{start:0{width}}"
        if start >= stop or not fits(digits[: len(digits) - open_digits] + ANY_DIGIT * open_digits):
            return
        if not open_digits:
            yield start
            return
        for digit in range(10):
            yield from run(start + digit * 10 ** (open_digits - 1), open_digits - 1)

    yield from run(0, width)
    for open_digits, first in itertools.product(range(width, len(str(stop))), range(1, 10)):
        yield from run(first * 10**open_digits, open_digits)


def splits(system: FileSystem, names: list[str]) -> Iterator[dict[str, list[str]]]:
    """For each TFDS folder of which the names hold several splits, the files of each."""
    for neighbours in grouped(names, lambda name: split_name(name)[0]):
        # One set is one split, so the usual folder costs no request.
        kinds = {(shard.stem, shard.ending) if (shard := Shard.parse(name)) else name for name in neighbours}
        if len(kinds) > 1 and (info := tfds.info_beside(system, neighbours[0])):
            found = {split: group for group in grouped(neighbours, info.split_of) if (split := info.split_of(group[0]))}
            if len(found) > 1:
                yield found


def pattern_for(split: list[str]) -> str:
    """What matches the shards of one split."""
    shard = Shard.parse(split[0])
    return shard.named("*") if shard else split[0]


def joined_splits(system: FileSystem, names: list[str]) -> Iterator[OpError]:
    for found in splits(system, names):
        example = shown(pattern_for(found.get("train") or min(found.values())))
        problem = f"these are several splits of a TFDS dataset ({', '.join(sorted(found))})"
        yield InvalidArgumentError(f"{problem}; name one, as in {example!r}")
