import pytest

import tfrio
from tfrio.compat._core import context


@pytest.fixture(autouse=True)
def fresh_process_state(monkeypatch):
    monkeypatch.setattr(context.process, "mode", context.Mode.DEFAULT)
    yield
    context.set_seed(None)


@pytest.fixture
def write(tmp_path):
    """Writes dicts as Examples, and gives the path."""

    def write(rows, name="data.tfrecord"):
        with tfrio.TFRecordWriter(tmp_path / name) as writer:
            for row in rows:
                writer.write_example(row)
        return str(tmp_path / name)

    return write
