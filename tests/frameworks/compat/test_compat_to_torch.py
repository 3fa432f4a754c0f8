import pytest
import torch

import tfrio
import tfrio.compat as tf


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork.*multi-?threaded")
@pytest.mark.parametrize("workers", [0, 2])
def test_a_loader_gives_each_epoch_in_a_new_order(workers, tmp_path):
    with tfrio.TFRecordWriter(tmp_path / "data") as writer:
        writer.write_batch({"n": list(range(40))})

    def parse(record):
        n = tf.io.parse_single_example(record, {"n": tf.io.FixedLenFeature([], tf.int64)})["n"]
        return {"half": tf.cast(n, tf.float32) / 2}, n

    dataset = tf.data.TFRecordDataset(str(tmp_path / "data")).map(parse).shuffle(40, seed=0).batch(8)
    loader = torch.utils.data.DataLoader(dataset.to_torch(), batch_size=None, num_workers=workers)
    first, second = ([n for features, labels in loader for n in (features["half"] + labels / 2).tolist()] for _ in "12")
    assert first != second
    assert sorted(first) == sorted(second) == list(range(40))
