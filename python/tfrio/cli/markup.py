"""HTML in which all text is escaped, because `tag` is the only way to make any."""

from __future__ import annotations

import html

from tfrio.cli.terminal import printable


class Markup(str):
    """Text that is HTML already."""


def _escaped(text: str) -> str:
    return text if isinstance(text, Markup) else html.escape(printable(text))


def tag(name: str, /, *children: str, **attributes: str) -> Markup:
    """An element. In an attribute's name, a last underscore is dropped and others become dashes."""
    written = "".join(f' {key.rstrip("_").replace("_", "-")}="{_escaped(value)}"' for key, value in attributes.items())
    if name in ("img", "meta"):
        return Markup(f"<{name}{written}>")
    return Markup(f"<{name}{written}>{''.join(map(_escaped, children))}</{name}>")
