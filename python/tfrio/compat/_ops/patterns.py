"""RE2's regular expressions, spelled for Python's `re`."""

from __future__ import annotations

import re
import unicodedata
from functools import cache
from itertools import groupby

from tfrio.errors import InvalidArgumentError

#: Python's own classes hold more: `\s` a vertical tab, and the others much of Unicode.
_CLASSES = {
    r"\d": "0-9",
    r"\s": r"\t\n\f\r ",
    r"\w": "0-9A-Z_a-z",
    r"\D": r"\x00-/:-\U0010ffff",
    r"\S": r"\x00-\x08\x0b\x0e-\x1f!-\U0010ffff",
    r"\W": r"\x00-/:-@\[-^`{-\U0010ffff",
    "[:alnum:]": "0-9A-Za-z",
    "[:alpha:]": "A-Za-z",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:space:]": r"\t-\r ",
    "[:upper:]": "A-Z",
}
_OUTSIDE_BRACKETS = {"$": r"\Z", r"\z": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?a:\B)", "{,": r"\{,"}

_ESCAPE = r"\\[pP](?:\{\w+\}|\w)|\\."
_MEMBER = rf"\[:\^?\w+:\]|{_ESCAPE}"
_TOKEN = re.compile(
    rf"\[(?P<members>\^?\]?(?:{_MEMBER}|[^\]])*)\]"
    r"|\\Q(?P<quoted>.*?)(?:\\E|\Z)"
    r"|(?P<foreign>\(\?(?:<?[=!]|[>#(]|P=)|\\[1-9](?![0-7])|[*+?]\+)"
    r"|\(\?(?P<on>[a-z]*)(?:-(?P<off>[a-z]*))?[:)]"
    rf"|{_ESCAPE}|[$()]|\{{,",
    re.DOTALL,
)


@cache
def _category(name: str, wanted: bool) -> str:
    """The ranges of the characters that are in a general category of Unicode, or that are not."""
    ranges, start = [], 0
    kinds = groupby(map(unicodedata.category, map(chr, range(0x110000))))
    for kind, run in kinds:
        end = start + sum(1 for _ in run)
        ranges += [rf"\U{start:08x}-\U{end - 1:08x}"] * ((kind.startswith(name) and kind != "Cn") == wanted)
        start = end
    return "".join(ranges)


def _member(match: re.Match[str]) -> str:
    if category := re.fullmatch(
        r"\\([pP])\{?([CLMNPSZ]|C[cfos]|L[lmotu]|M[cen]|N[dlo]|P[c-fios]|S[ckmo]|Z[lps])\}?", match[0]
    ):
        return _category(category[2], category[1] == "p")
    if match[0].startswith("[") and match[0] not in _CLASSES:
        raise re.error(f"the class {match[0]} is not supported")
    return _CLASSES.get(match[0], match[0])


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """`re` refuses the few escapes that it lacks, such as `\\p` with a script."""
    multiline = [False]  # For the whole pattern, and for each group that is open.

    def translate(token: re.Match[str]) -> str:
        text = token[0]
        if token["foreign"]:
            raise re.error(f"RE2 has no {text}")
        if token["members"] is not None:
            return f"[{re.sub(_MEMBER, _member, token['members'])}]"
        if token["quoted"] is not None:
            return re.escape(token["quoted"])
        if text in _CLASSES or text.startswith((r"\p", r"\P")):
            return f"[{_member(token)}]"
        if text.startswith("("):
            multiline.append((multiline[-1] or "m" in (token["on"] or "")) and "m" not in (token["off"] or ""))
            if text.endswith(")"):  # Bare flags open no group, but change the one that they are in.
                del multiline[-2]
        elif text == ")" and len(multiline) > 1:
            multiline.pop()
        return text if text == "$" and multiline[-1] else _OUTSIDE_BRACKETS.get(text, text)

    try:
        return re.compile(_TOKEN.sub(translate, pattern))
    except re.error as error:
        raise InvalidArgumentError(f"tfrio.compat cannot use the pattern {pattern!r}: {error}") from None


def compile_rewrite(rewrite: str, groups: int) -> str:
    """A template for `Match.expand`."""

    def translate(escape: re.Match[str]) -> str:
        if escape[1] != "\\" and not escape[1].isdigit():
            raise ValueError(f"A backslash in the rewrite {rewrite!r} must come before a digit or another backslash")
        if escape[1].isdigit() and int(escape[1]) > groups:
            raise ValueError(f"The rewrite {rewrite!r} names a group that the pattern lacks")
        return escape[0] if escape[1] == "\\" else rf"\g<{escape[1]}>"

    return re.sub(r"\\(.?)", translate, rewrite)
