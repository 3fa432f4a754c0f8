"""Optional libraries."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any


def adapter(name: str) -> Any:
    """Loads the adapter for a framework. Adapters are built on `Dataset`, whose `to_` methods reach them only so."""
    return importlib.import_module(f"tfrio.{name}")


@contextlib.contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Adds the install command to the error of an import that fails inside the block."""
    try:
        yield
    except ImportError as error:
        command = f'pip install ".[{extra}]"'
        raise ImportError(f"{purpose} needs tfrio's {extra} extra ({error}): {command}", name=error.name) from error
