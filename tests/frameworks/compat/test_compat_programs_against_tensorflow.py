"""Whole programs give the same arrays when only their import of TensorFlow is changed."""

import sys
import types
from contextlib import nullcontext
from pathlib import Path

import pytest
import tensorflow
from compat.compat_values import assert_same, plain

from tfrio.compat._core import context

PROGRAMS = Path(__file__).with_name("programs")
HELPERS = ("pictures", "records")


def run(name, library, folder, monkeypatch):
    for module_name in (*HELPERS, name):
        path = PROGRAMS / f"{module_name}.py"
        module = types.ModuleType(module_name)
        module.__file__ = str(path)
        monkeypatch.setitem(sys.modules, module_name, module)
        exec(
            compile(
                path.read_text().replace("import tensorflow", f"import {library}").replace("compat.compat", "compat"),
                path,
                "exec",
            ),
            vars(module),
        )
    folder.mkdir()
    return plain(module.main(str(folder)))


@pytest.mark.parametrize("name", sorted({path.stem for path in PROGRAMS.glob("*.py")} - set(HELPERS)))
def test_program(name, tmp_path, monkeypatch):
    # A script for TensorFlow 1.x never asks for graph mode, and tfrio must notice by itself.
    monkeypatch.setattr(context.process, "mode", context.Mode.DEFAULT)
    with tensorflow.Graph().as_default() if name.startswith("v1_") else nullcontext():
        expected = run(name, "tensorflow", tmp_path / "theirs", monkeypatch)
    assert_same(run(name, "tfrio.compat", tmp_path / "ours", monkeypatch), expected)
