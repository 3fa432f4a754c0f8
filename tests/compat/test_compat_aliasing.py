"""`python -m tfrio.compat` and `install`. Each case has a process of its own, since neither can be undone."""

import subprocess
import sys

import pytest


@pytest.fixture
def run(tmp_path):
    def run(source, *arguments):
        (tmp_path / "program.py").write_text(source)
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


RESIZE = """
import multiprocessing, os, sys

def resized(_=None):
    import tensorflow as tf
    return tf.image.resize([[[0], [10], [20], [30]]], [1, 2]).numpy().ravel().tolist()

if __name__ == "__main__":
    assert os.path.samefile(sys.path[0], ".")
    os.mkdir("other")
    open("other/tensorflow.py", "w").close()
    sys.path.insert(0, "other")
    with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
        print(resized(), *pool.map(resized, [0]), sys.argv[2:])
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize(("options", "row"), [("program.py", [5.0, 25.0]), ("--v1 -m program", [0.0, 20.0])])
def test_a_program_and_its_workers_get_the_version_that_was_asked_for(run, method, options, row):
    printed = run(RESIZE, "-m", "tfrio.compat", *options.split(), method, "--v1", "-h", "--", "-m")
    assert printed == f"{row} {row} ['--v1', '-h', '--', '-m']"


def test_submodules_are_imported_and_missing_ones_named(run):
    source = """
import importlib.util, pytest, tfrio.compat.v1
tfrio.compat.install()
tfrio.compat.install()
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from tensorflow.compat.v2.io import gfile
from tensorflow.data import Dataset

assert (Dataset, gfile.GFile, tf1.Session) == (tfrio.compat.data.Dataset, tf.io.gfile.GFile, tfrio.compat.v1.Session)
assert importlib.util.find_spec("tensorflow") and not hasattr(tf.image, "no_such_op")
with pytest.raises(ModuleNotFoundError, match="no tf.nothing"):
    import tensorflow.nothing
with pytest.raises(RuntimeError, match="means TF2 already"):
    tfrio.compat.install(v1=True)
print("done")
"""
    assert run(source, "program.py") == "done"


def test_a_model_can_be_defined_but_not_run(run):
    source = """
import pickle, pytest, threading, tensorflow as tf
from tensorflow.core.example import example_pb2
from tensorflow.keras.layers import Dense
from tensorflow.python.framework import ops

@tf.keras.utils.register_keras_serializable(package="own")
class Block(tf.keras.layers.Layer):
    def __init__(self, activation=tf.nn.swish, start=tf.keras.initializers.Constant(1)) -> tf.keras.Model | None:
        self.start = start

for call in (Block, lambda: Dense(3), tf.GradientTape, tf.zeros_initializer(), ops.NoGradient):
    with pytest.raises(tf.errors.UnimplementedError, match=r"tf\\..* cannot run.*not models"):
        call()
for use in (bool, list, lambda name: isinstance(tf.constant(1), name)):
    with pytest.raises(tf.errors.UnimplementedError, match="EagerTensor"):
        use(ops.EagerTensor)
assert isinstance(tf.constant(1), ops.Tensor) and example_pb2.Example is tf.train.Example
assert pickle.loads(pickle.dumps([Block, tf.nn.swish])) == [Block, tf.nn.swish]
threading.Timer(0.1, lambda: print(pickle.loads(pickle.dumps(Block)).__name__)).start()
"""
    assert run(source, "-m", "tfrio.compat", "program.py") == "Block"


def test_tensorflow_that_is_loaded_is_not_replaced(run):
    source = """
import sys, types, pytest, tfrio.compat
sys.modules["tensorflow"] = real = types.ModuleType("tensorflow")
with pytest.raises(RuntimeError, match="loaded already"):
    tfrio.compat.install()
print(sys.modules["tensorflow"] is real)
"""
    assert run(source, "program.py") == "True"
