"""The namespaces: every spelling, a clear error for the rest, and no TensorFlow."""

import subprocess
import sys
from operator import attrgetter

import numpy as np
import pytest
from compat import names_page

import tfrio.compat as tf
import tfrio.compat.v1 as tf1
from tfrio.compat._core import names
from tfrio.compat._support import flags


def test_the_page_of_names_is_current():
    assert names_page.PAGE.read_text() == names_page.render(), "run tests/compat/names_page.py"


@pytest.mark.parametrize("root", [tf, tf1, tf.compat.v1, tf1.compat.v2])
def test_every_name_resolves(root):
    assert [name for name in names.V1 | names.V2 if attrgetter(name)(root) is None] == ["newaxis"]


def test_modules_can_be_imported():
    from tfrio.compat import image
    from tfrio.compat.data import Dataset
    from tfrio.compat.v1.train import Example

    assert (Dataset, Example, image.resize) == (tf.data.Dataset, tf.train.Example, tf.image.resize)


def test_a_name_means_what_its_version_says():
    row = np.array([0, 10, 20, 30], np.uint8).reshape(1, 4, 1)
    assert tf.image.resize(row, [1, 2]).numpy().ravel().tolist() == [5, 25]
    assert tf1.image.resize(row, [1, 2]).numpy().ravel().tolist() == [0, 20]


@pytest.mark.parametrize(
    "name", ["GradientTape", "keras.layers", "image.combined_non_max_suppression", "data.experimental.service"]
)
def test_a_missing_name_says_which_it_is(name):
    with pytest.raises(AttributeError, match=rf"no tf\.{name}\..*docs/compat-names\.md"):
        attrgetter(name)(tf)


@pytest.mark.parametrize("owner", [tf.data.Dataset.range(1), tf.data.Dataset, tf.ragged.constant([[1]])])
def test_so_does_a_missing_method(owner):
    with pytest.raises(AttributeError, match=r"no \w+\.snapshot\..*docs/compat-names\.md"):
        _ = owner.snapshot


def test_an_argument_that_is_not_honoured_is_refused():
    with pytest.raises(tf.errors.UnimplementedError, match="xmp_metadata='x'"):
        tf.io.encode_jpeg(np.zeros((1, 1, 1), np.uint8), xmp_metadata="x")


def test_a_tf1_script_runs_without_tensorflow(tmp_path):
    script = """
import sys
sys.modules["tensorflow"] = None
import tfrio.compat.v1 as tf

tf.app.flags.DEFINE_integer("count", 1, "How many.")
tf.app.flags.DEFINE_boolean("shuffle", True, "Whether to shuffle.")
FLAGS = tf.app.flags.FLAGS

def main(argv):
    with tf.python_io.TFRecordWriter(argv[1]) as writer:
        for n in range(FLAGS.count):
            feature = tf.train.Feature(int64_list=tf.train.Int64List(value=[n]))
            writer.write(tf.train.Example(features=tf.train.Features(feature={"n": feature})).SerializeToString())
    queue = tf.train.string_input_producer([argv[1]], shuffle=FLAGS.shuffle)
    n = tf.parse_single_example(tf.TFRecordReader().read(queue)[1], {"n": tf.FixedLenFeature([], tf.int64)})["n"]
    print(FLAGS.shuffle, tf.Session().run(tf.train.batch([n], 5)))

tf.app.run()
"""
    command = [sys.executable, "-c", script, "--count=3", "--noshuffle", tmp_path / "data"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "False [0 1 2 0 1]\n"


@pytest.mark.parametrize(
    ("words", "value", "rest"),
    [(["--on", "file"], True, ["file"]), (["file", "--on"], True, ["file"]), (["--on", "False"], False, [])],
)
def test_a_boolean_flag_takes_only_a_truth_value(words, value, rest, monkeypatch):
    monkeypatch.setattr(flags, "FLAGS", flags.FlagValues())
    tf1.flags.DEFINE_boolean("on", None)
    assert (flags.FLAGS(["program", *words])[1:], flags.FLAGS.on) == (rest, value)


def test_older_spellings():
    doubled = tf1.data.experimental.map_and_batch_with_legacy_function(lambda n: 2 * n, 3)
    options = tf.data.Options()
    options.experimental_distribute = tf.data.experimental.DistributeOptions()
    (batch,) = tf1.contrib.data.Dataset.range(3).with_options(options).apply(doubled)
    assert batch.numpy().tolist() == [0, 2, 4]
    assert tf1.logging.vlog is tf1.logging.log


@pytest.mark.parametrize(
    "call",
    [
        lambda: tf.atan2(1.0, y=0.0),
        lambda: tf1.multinomial([[0.0]], 1, dtype=tf.int32),
        lambda: tf.keras.backend.constant("text"),
        lambda: tf.keras.backend.dot([[1]], [[1]], transpose_b=True),
        lambda: tf.keras.backend.sum(input_tensor=[1]),
        lambda: tf.data.TextLineDataset("lines", "NONE"),
        lambda: tf.image.resize(tf.ones([1, 1, 1]), [1, 1], 1),
    ],
)
def test_signatures_are_tensorflows(call):
    with pytest.raises((TypeError, ValueError)):
        call()
