"""Optional libraries."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Adds the install command to the error of an import that fails inside the block."""
    try:
        yield
    except ImportError as error:
        command = f'pip install ".[{extra}]"'
        raise ImportError(f"{purpose} needs tfrio's {extra} extra ({error}): {command}", name=error.name) from error
