"""Runs the command line in this process, and makes and reads its files."""

import contextlib
import io
import json
import os
from typing import NamedTuple

import numpy as np

import tfrio
from tfrio.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(argument) for argument in arguments])
    out.flush()
    return Result(status, out.buffer.getvalue().decode(), err.getvalue())


def ok(*arguments):
    """What a command that must succeed prints."""
    result = run(*arguments)
    assert result.status == 0, result
    return result.out


def report(*arguments):
    return json.loads(ok(*arguments, "--json"))


def refused(status, *arguments):
    """The one line with which a command fails."""
    result = run(*arguments)
    assert (result.status, result.out, result.err.count("\n")) == (status, "", 1), result
    return result.err


def write(path, rows, options=None):
    """Each row is a record, the features of an Example, or the two parts of a SequenceExample."""
    with tfrio.TFRecordWriter(path, options) as writer:
        for row in rows:
            if isinstance(row, bytes):
                writer.write(row)
            else:
                writer.write_example(*(row if isinstance(row, tuple) else [row]))
    return path


def read(files):
    return list(tfrio.TFRecordDataset(files))


def everything_in(folder):
    """Hidden files too."""
    return sorted(os.listdir(folder))


def jpeg(height=24, width=32, colour=(200, 40, 40)):
    return tfrio.encode_jpeg(np.full((height, width, 3), colour, np.uint8))
