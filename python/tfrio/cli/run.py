"""Runs a command, prints its report, and turns any failure into one message and an exit status."""

from __future__ import annotations

import contextlib
import importlib
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence

from tfrio import errors
from tfrio._storage.secrets import scrubbed, shown
from tfrio._storage.sinks import is_stream
from tfrio.cli.arguments import make_parser
from tfrio.cli.report import BAD_DATA, WRONG_CALL, DataError, Report, UsageError
from tfrio.cli.terminal import json_line, printable

_WRONG_CALLS = (
    UsageError,
    ImportError,
    FileExistsError,
    FileNotFoundError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
    errors.FailedPreconditionError,
)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs `tfrio` with these arguments, and gives its exit status."""
    report, argv = Report({}, []), sys.argv[1:] if argv is None else argv
    try:
        args = make_parser().parse_args(argv)
        if args.json and (out := getattr(args, "out", None)) and (out == "-" or is_stream(out)):
            raise UsageError("--json is for the report, and there is none when the output is a stream")
        # Only the chosen command is imported, so that each starts quickly.
        module, function = args.handler
        with _warnings_as_lines(), _exit_on_sigterm():
            report = getattr(importlib.import_module(f"tfrio.cli.{module}"), function)(args)
            _print(report, args.json)
    except SystemExit as stop:
        return int(stop.code or 0)
    except BrokenPipeError:
        # Python would try the pipe again as it exits.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
    except KeyboardInterrupt:
        return _fail("interrupted", 128 + signal.SIGINT)
    except _WRONG_CALLS as error:
        return _fail(_message(error, argv), WRONG_CALL)
    except (DataError, errors.OpError, OSError) as error:
        return _fail(_message(error, argv), BAD_DATA)
    return report.status


def _print(report: Report, as_json: bool) -> None:
    if as_json and report.data:
        sys.stdout.buffer.write(json_line(report.data))
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        for line in report.lines:
            print(printable(line))
    sys.stdout.flush()


def _message(error: Exception, argv: Sequence[str]) -> str:
    message = str(error)
    if isinstance(error, OSError) and error.filename and error.strerror:
        message = f"{error.filename}: {error.strerror}"
    # In a sentence, a URL seems to end at a space or a quote.
    for url in (word for word in argv if "://" in word):
        message = scrubbed(message.replace(url, shown(url)), url)
    return message


def _tell(message: str) -> None:
    print(printable(f"tfrio: {scrubbed(message)}"), file=sys.stderr)


def _fail(message: str, status: int) -> int:
    _tell(message)
    return status


@contextlib.contextmanager
def _warnings_as_lines() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.simplefilter("ignore", errors.SkippedDataWarning)  # the commands that skip list it all themselves
        warnings.showwarning = lambda message, *_, **__: _tell(f"warning: {message}")
        yield


@contextlib.contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """Lets a terminated command remove its unfinished files."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield
