"""Keeps passwords, signatures and keys out of whatever is shown to people."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

#: Outside the web a `?` may be a wildcard, so there a query must start with a key.
QUERY = r"(?i:https?)://[^?#]*(?P<web>[?#].*)|.*?://.*?(?P<other>\?[A-Za-z][\w.%-]*=.*)"

_MASK = "***"
# A user may be an email address. After the colon comes a password, which may hold a slash, or else a port.
# On the web a lone user is often a token.
_LOGIN = r"[\w+.-]+://[^/:\[]*:(?P<password>[^/]*|(?!\d*/)[^@]*)@|(?i:https?)://(?P<token>[^/?#]*)@"
_BETWEEN_LINKS = r"(::(?=[A-Za-z][\w+.-]*(?:::|://)))"
_SECRET_OPTION = r"(?i)secret|token|pass|key|auth|cookie|credential|connection_string|signature"
# A shorter string would be found inside ordinary words and numbers.
_SHORTEST_SECRET = 6

_from_options: set[str] = set()


def _masked(name: str) -> tuple[str, list[str]]:
    """The name without its secrets, and those."""
    links, found = re.split(_BETWEEN_LINKS, name), []
    for number, link in enumerate(links):
        for pattern, keep in ((_LOGIN, 0), (QUERY, 1)):
            if match := re.match(pattern, link, re.DOTALL):
                start, end = match.span(match.lastgroup or 0)
                found.append(link[start + keep : end])
                link = link[: start + keep] + _MASK + link[end:]
        links[number] = link
    return "".join(links), found


def shown(name: str) -> str:
    """A path as it is, or a URL without its password and its query."""
    return _masked(name)[0] if "://" in name else name


def is_signed(query: str) -> bool:
    """Whether the end of a URL holds a signature, a token or a password."""
    return re.search(r"(?i)[?&][\w.-]*(sig|signature|token|secret|password)=|://[^/]*@", query) is not None


def remember_secrets(options: Mapping[Any, Any], secret: bool = False) -> None:
    """Notes the secrets among `storage_options`, which a client may quote in an error."""
    for key, value in options.items():
        is_secret = secret or re.search(_SECRET_OPTION, str(key)) is not None
        if isinstance(value, Mapping):
            remember_secrets(value, is_secret)
        elif is_secret and isinstance(value, str):
            _from_options.add(value)


def scrubbed(text: str, url: str = "") -> str:
    """Another program's words, without the secrets of any URL in them, of `url`, or of `storage_options`."""
    from urllib.parse import unquote  # which would add 5 ms to every start

    text = re.sub(r"""\b[\w+.-]{1,32}://[^\s'"]*[^\s'":,.)]""", lambda match: shown(match[0]), text)
    own = [part for secret in _masked(url)[1] for part in (secret, *re.findall(r"=([^&]*)", secret))]
    for secret in sorted({*own, *map(unquote, own), *_from_options}, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, _MASK)
    return text


def may_hold_secret(error: BaseException | None, url: str) -> bool:
    """Whether a client's error, or one that led to it, may hold a secret."""
    seen: list[BaseException] = []
    while error is not None and error not in seen:
        seen.append(error)
        error = error.__cause__ or error.__context__
    text = " ".join(f"{each} {each!r}" for each in seen)
    return shown(url) != url or scrubbed(text) != text or re.search("(?i)authorization|cookie", text) is not None
