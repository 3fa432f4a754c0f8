"""The errors that tfrio raises, and its warnings.

Each error derives from `OpError` and from the built-in exception that fits, and most have TensorFlow's names. They
pickle. An argument of the wrong type is a plain `TypeError`.
"""

from __future__ import annotations

from typing import Any

__all__ = [
    "AlreadyExistsError",
    "CancelledError",
    "DamagedImageWarning",
    "DataLossError",
    "FailedPreconditionError",
    "InternalError",
    "InvalidArgumentError",
    "InvalidIndexError",
    "NotFoundError",
    "OpError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "SkippedDataWarning",
    "UnavailableError",
    "UnimplementedError",
    "UnknownError",
]


class OpError(Exception):
    """The base of tfrio's errors. Each argument is also an attribute, which is `None` where it does not apply.

    Args:
        message: What went wrong.
        path: The name of the file.
        record: The record's number in that file, from 0.
        offset: Where the record's header starts, in uncompressed bytes.
        feature: The key of the feature.
    """

    def __init__(
        self,
        message: str = "",
        path: str | None = None,
        record: int | None = None,
        offset: int | None = None,
        feature: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.path = path
        self.record = record
        self.offset = offset
        self.feature = feature

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message,), self.__dict__


class AlreadyExistsError(OpError, FileExistsError):
    """A file that must be new exists."""


class CancelledError(OpError, RuntimeError):
    """The work was stopped before it was done."""


class DataLossError(OpError, OSError):
    """A file is damaged, cut short or not a TFRecord file, or an element is longer than its padded shape."""


class FailedPreconditionError(OpError, RuntimeError):
    """The call needs something that does not hold, such as an open writer, a file that can seek or a sound index."""


class InternalError(OpError, RuntimeError):
    """There is a bug in tfrio."""


class InvalidArgumentError(OpError, ValueError):
    """A record does not fit its spec, or an argument is wrong."""


class InvalidIndexError(InvalidArgumentError, IndexError):
    """A compiled function has indexed past the end of an array."""


class NotFoundError(OpError, FileNotFoundError):
    """A file does not exist, or a pattern matches none."""


class OutOfRangeError(OpError, IndexError):
    """A position lies past the end."""


class PermissionDeniedError(OpError, PermissionError):
    """A file may not be read or written."""


class ResourceExhaustedError(OpError, OSError):
    """One of the `max_` limits was passed, or the memory or the disk ran out."""


class UnavailableError(OpError, ConnectionError):
    """Remote storage kept failing."""


class UnimplementedError(OpError, NotImplementedError):
    """tfrio does not do this."""


class UnknownError(OpError, OSError):
    """The operating system failed in a way that no other class describes."""


class DamagedImageWarning(UserWarning):
    """`tfrio.compat` has decoded a damaged JPEG, as TensorFlow would."""


class SkippedDataWarning(UserWarning):
    """Something was passed over under `on_error="skip"` or `ignore_errors()`."""
