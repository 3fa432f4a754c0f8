"""Globs, the same on every file system. Those of Python and fsspec leave out a folder that they fail to list."""

from __future__ import annotations

import fnmatch
import re
from typing import NamedTuple

from tfrio._storage.base import FileSystem
from tfrio._storage.urls import is_url, is_web, spelled_out, split_name

#: In a name that `would_match` is asked about, a digit that is left open.
ANY_DIGIT = "\0"
# Spark's uncommitted output, and a folder that only root may list.
_PASSED_OVER = ("_temporary", "lost+found")


def has_wildcards(text: str) -> bool:
    return re.search(r"[*?[]", text) is not None


class Pattern(NamedTuple):
    """`root`, then `parts` joined by slashes, then `tail`. Only the parts hold wildcards."""

    root: str
    parts: tuple[str, ...]
    tail: str

    @classmethod
    def parse(cls, name: str) -> Pattern:
        folder, base, tail = split_name(name)
        # There is no wildcard in a password or an IPv6 address.
        start = re.match(r".*?://([^/]*[@\[][^/]*/)?", folder) if is_url(name) else None
        root = start[0] if start else ""
        return cls(root, (*folder[len(root) :].split("/")[:-1], base), tail)

    @classmethod
    def inside(cls, name: str) -> Pattern:
        """All that is directly inside a folder."""
        folder, base, tail = split_name(name)
        return cls(f"{folder}{base}/" if base else folder, ("*",), tail)

    @property
    def is_plain(self) -> bool:
        return not any(map(has_wildcards, self.parts))

    def anchored(self, system: FileSystem) -> Pattern:
        """Leading folders that exist are meant literally, even with brackets in their names."""
        root, parts = self.root, self.parts
        while parts[1:] and ("[" not in parts[0] or system.kind(root + parts[0] + self.tail) == "folder"):
            if re.search(r"[*?]", parts[0]):
                break
            root, parts = f"{root}{parts[0]}/", parts[1:]
        return Pattern(root, parts, self.tail)

    def with_literal_brackets(self) -> Pattern:
        return self._replace(parts=tuple(part.replace("[", "[[]") for part in self.parts))

    def _spelled_out(self, part: str) -> str:
        """On the web, an escape stands for its character, and never for a wildcard."""
        return spelled_out(re.sub("(?i)%(2A|3F|5B)", r"[\g<0>]", part), self.root) if is_web(self.root) else part

    def would_match(self, sibling: str) -> bool:
        """Whether a file that lay beside one of the matches would match too, or with `ANY_DIGIT` whether one might."""
        base, part = spelled_out(split_name(sibling)[1], self.root), self._spelled_out(self.parts[-1])
        if ANY_DIGIT in base:
            part = re.sub(r"(\d)|\[[!^]?+.[^]]*]|\[", lambda it: f"[{it[1]}{ANY_DIGIT}]" if it[1] else "?", part)
        return _fits(base, part)

    def matches(self, system: FileSystem, *, everything: bool = False) -> list[str]:
        """The files. With `everything`, also folders and what wildcards otherwise pass over."""
        known: dict[str, dict[str, bool | None]] = {}

        def matching(folders: list[str], part: str) -> list[tuple[str, bool | None]]:
            prefix, part = re.split(r"[*?[]", part)[0], self._spelled_out(part)
            new = [folder for folder in folders if folder not in known]
            listed = dict(zip(new, system.children_of_each([each + self.tail for each in new], prefix), strict=True))
            if not prefix:
                known.update(listed)
            return [
                (folder + name, is_folder)
                for folder in folders
                for name, is_folder in sorted((listed if folder in listed else known)[folder].items())
                if _fits(plain := spelled_out(name, self.root), part)
                and (everything or not _is_passed_over(plain, part))
            ]

        def subfolders(folders: list[str], part: str) -> list[str]:
            return [f"{name}/" for name, is_folder in matching(folders, part) if is_folder is not False]

        def with_all_below(level: list[str]) -> list[str]:
            for top, tree in zip(level, system.trees([each + self.tail for each in level]), strict=True):
                known.update({top + below: children for below, children in tree.items()})
            found: dict[str, str] = {}
            while level:
                new = []
                for folder in level:
                    # A link may lead to a folder that is read anyway, or back up.
                    if (real := system.real_name(folder)) not in found:
                        found[real] = folder
                        new.append(folder)
                level = subfolders(new, "*")
            return list(found.values())

        *inner, last = (*self.parts, "*") if self.parts[-1] == "**" else self.parts
        folders = [self.root]
        for part in inner:
            if part == "**":
                folders = with_all_below(folders)
            elif has_wildcards(part):
                folders = subfolders(folders, part)
            else:
                folders = [f"{folder}{part}/" for folder in folders]
        if has_wildcards(last):
            found = matching(folders, last)
        else:
            kinds = ((folder + last, system.kind(folder + last + self.tail)) for folder in folders)
            found = [(name, kind == "folder") for name, kind in kinds if kind]
        return [name + self.tail for name, is_folder in found if everything or not is_folder]


def _fits(name: str, part: str) -> bool:
    """`[^0]` is all but 0, as in a shell and in TensorFlow. Python alone would match just 0 and ^."""
    return fnmatch.fnmatchcase(name, part.replace("[^", "[!"))


def _is_passed_over(name: str, part: str) -> bool:
    return name in _PASSED_OVER or (name.startswith(".") and not part.startswith("."))
