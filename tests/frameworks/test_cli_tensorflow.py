"""`tfrio bench --against tensorflow`."""

import pytest
from commands import ok, report, write


@pytest.mark.parametrize("row", [{"name": "x", "ids": [1, 2]}, ({"x": 1.5}, {"x": [[1], [2]], "y": [[1], [1, 2]]})])
def test_tensorflow_is_measured_beside_tfrio(row, tmp_path):
    call = "bench", write(tmp_path / "data", [row] * 50, "GZIP"), "--against", "tensorflow", "--seconds", 0.01
    theirs = [each for each in report(*call)["results"] if each["reader"] == "TensorFlow"]
    assert [each["stage"] for each in theirs] == ["checksum", "parse"]
    assert "TensorFlow" in ok(*call)
