"""Installs the committed tree from a wheel, an sdist and a git URL, each into a new environment, and uses it there."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
USE = """
import sys, tfrio
assert tfrio.__file__.startswith(sys.prefix)
with tfrio.TFRecordWriter("data.tfrecord") as writer:
    writer.write_batch({"ids": [[1], [2, 3]]})
[batch] = tfrio.TFRecordDataset("data.tfrecord").parse({"ids": tfrio.VarLenFeature(tfrio.int64)}).padded_batch(2)
assert batch["ids"].tolist() == [[1, 0], [2, 3]]
"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        # Optimising three builds would take ten minutes and prove nothing more.
        quick = {"CARGO_TARGET_DIR": f"{folder}/target", "CARGO_PROFILE_RELEASE_LTO": "off"}
        environment = os.environ | quick | {"CARGO_PROFILE_RELEASE_OPT_LEVEL": "0"}

        def run(*command, cwd=folder):
            subprocess.run(command, cwd=cwd, env=environment, check=True)

        for command in (["build", "--release"], ["sdist"]):
            run(sys.executable, "-m", "maturin", *command, "--out", f"{folder}/dist", cwd=ROOT)
        [wheel], [sdist] = (list(Path(folder, "dist").glob(pattern)) for pattern in ("*abi3*.whl", "*.tar.gz"))
        for number, source in enumerate([wheel, sdist, f"git+file://{ROOT}"]):
            run(sys.executable, "-m", "venv", str(number))
            run(f"{folder}/{number}/bin/pip", "install", "--quiet", "--no-cache-dir", source)
            run(f"{folder}/{number}/bin/python", "-c", USE)
            run(f"{folder}/{number}/bin/tfrio", "view", "data.tfrecord", "--out", f"{number}.html")
    print("3 passed, 0 failed")


if __name__ == "__main__":
    main()
