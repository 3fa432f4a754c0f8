"""`to_tensorflow`, alone and under Keras."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numbered import ID, SPEC, ids, write_numbered

import tfrio
from tfrio import errors


@pytest.fixture
def path(tmp_path):
    return write_numbered(tmp_path / "a", range(10))


def plain(value):
    if isinstance(value, tf.SparseTensor):
        return [part.numpy().tolist() for part in (value.indices, value.values, value.dense_shape)]
    return value.to_list() if isinstance(value, tf.RaggedTensor) else np.asarray(value.numpy(), object).tolist()


@pytest.mark.parametrize("order", ["parse", "parse batch", "batch parse", "parse batch map"])
def test_the_elements_are_tensorflows_own(path, order):
    spec = {
        "id": tf.io.FixedLenFeature([], tf.int64),
        "pair": tf.io.FixedLenFeature([2], tf.float32),
        "words": tf.io.VarLenFeature(tf.int64),
        "name": tf.io.RaggedFeature(tf.string, row_splits_dtype=tf.int64),
    }
    ours, theirs = tfrio.TFRecordDataset(path), tf.data.TFRecordDataset(path)
    for step in order.split():
        ours = getattr(ours, step)({"parse": spec, "batch": 4, "map": dict}[step])
    theirs = (theirs.batch(4) if "batch" in order else theirs).map(lambda records: tf.io.parse_example(records, spec))
    ours = ours.to_tensorflow()
    assert all(ours.element_spec[key].is_compatible_with(part) for key, part in theirs.element_spec.items())
    assert [{k: plain(v) for k, v in e.items()} for e in ours] == [{k: plain(v) for k, v in e.items()} for e in theirs]


def test_a_dense_axis_of_unknown_size_inside_a_ragged_array():
    ragged = tfrio.RaggedArray(np.arange(6).reshape(3, 2), [0, 1, 3])
    (found,) = tfrio.Dataset.range(1).map(lambda _: ragged).to_tensorflow()
    assert found.to_list() == ragged.to_list()


def test_the_length_is_passed_on(path):
    records = tfrio.TFRecordDataset(path)
    lengths = [dataset.to_tensorflow().cardinality() for dataset in (records, records.repeat(), records.filter(bool))]
    assert lengths == [10, tf.data.INFINITE_CARDINALITY, tf.data.UNKNOWN_CARDINALITY]


def test_a_signature_gives_back_what_a_map_hid(path):
    signature = tf.TensorSpec([None, 2], tf.float32), tf.TensorSpec([None], tf.int64)
    pairs = tfrio.TFRecordDataset(path).parse(SPEC).batch(4).map(lambda batch: (batch["pair"], batch["id"]))
    dataset = pairs.to_tensorflow(output_signature=signature)
    assert dataset.element_spec == signature and [len(labels) for _, labels in dataset] == [4, 4, 2]


def test_a_label_that_is_not_there(path):
    with pytest.raises(errors.InvalidArgumentError, match="no key 'label'"):
        tfrio.TFRecordDataset(path).parse(ID).to_tensorflow(label="label")


@pytest.mark.parametrize("distributed", [False, True])
def test_fit_sees_a_new_epoch_each_time(path, distributed):
    def build():
        records = tfrio.TFRecordDataset(path).global_shuffle(0)
        return (records.distribute(0, 2) if distributed else records).parse(ID | {"pair": SPEC["pair"]}).batch(2)

    seen, reference = [], build()
    note = tf.numpy_function(Tout=tf.int64)(lambda labels: seen.extend(labels.tolist()) or labels)
    dataset = build().to_tensorflow(label="id").map(lambda x, y: (x["pair"], tf.ensure_shape(note(y), [None])))
    model = keras.Sequential([keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.02), "mse")
    losses = model.fit(dataset, epochs=3, verbose=0, shuffle=False).history["loss"]
    assert seen == ids(reference) + ids(reference) + ids(reference) and np.isfinite(losses).all()
