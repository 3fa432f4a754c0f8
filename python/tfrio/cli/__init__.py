"""The `tfrio` command."""

from tfrio.cli.run import main

__all__ = ["main"]
