"""Integers of fixed and of varying length, through map, repeat and batch into `(features, labels)`."""

import numpy as np

import tfrio

END = 1


def write() -> None:
    numbers = np.arange(1000, 1006)
    with tfrio.TFRecordWriter("digits.tfrecord") as writer:
        writer.write_batch({"digits": numbers[:, None] // [1000, 100, 10, 1] % 10, "odd": numbers % 2})
    sources = [np.arange(2, 3 + length) for length in range(4)]
    with tfrio.TFRecordWriter("sentences.tfrecord") as writer:
        writer.write_batch({"source": sources, "target": [source[::-2] for source in sources]})


def digits() -> tfrio.Dataset:
    features = {"digits": tfrio.FixedLenFeature([4], tfrio.int64), "odd": tfrio.FixedLenFeature([], tfrio.int64)}
    # After `batch`, the function is called once a batch, not once a record.
    batches = tfrio.TFRecordDataset("digits.tfrecord").parse(features).repeat(2).batch(4)
    return batches.map(lambda batch: (batch["digits"], batch["odd"]))


def sentences() -> tfrio.Dataset:
    features = {"source": tfrio.RaggedFeature(tfrio.int64), "target": tfrio.RaggedFeature(tfrio.int64)}
    pairs = tfrio.TFRecordDataset("sentences.tfrecord").parse(features)
    return pairs.map(lambda pair: (pair["source"], np.append(pair["target"], END))).repeat(2).padded_batch(2)


if __name__ == "__main__":
    write()
    for features, labels in (*digits(), *sentences()):
        print(features.tolist(), labels.tolist())
