"""Raw images in two shards, found by a glob and read for three epochs in shuffled batches of one shape."""

import numpy as np

import tfrio


def write() -> None:
    labels = np.arange(50)
    with tfrio.ShardedWriter("images", num_shards=2) as writer:
        pixels = [np.full((28, 28, 1), label, np.uint8).tobytes() for label in labels]
        writer.write_batch({"image": pixels, "label": labels})


def read() -> tfrio.Dataset:
    features = {"image": tfrio.RawFeature(tfrio.uint8, (28, 28, 1)), "label": tfrio.FixedLenFeature([], tfrio.int64)}
    records = tfrio.TFRecordDataset("images-*-of-00002")
    return records.shuffle(1000, seed=0).repeat(3).parse(features).batch(25, drop_remainder=True)


if __name__ == "__main__":
    write()
    for batch in read():
        print(batch["image"].shape, batch["label"][:5])
