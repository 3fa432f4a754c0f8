"""Writes folders in the form of TensorFlow Datasets, without it."""

import json

import numpy as np

import tfrio

MODULE = "tensorflow_datasets.core.features"


def feature(name, kind, **content):
    return {"pythonClassName": f"{MODULE}.{name}", kind: content}


def dimensions(shape):
    return {"dimensions": [str(-1 if size is None else size) for size in shape]}


def group(**features):
    return feature("features_dict.FeaturesDict", "featuresDict", features=features)


def tensor(shape=(), dtype="int64", **more):
    return feature("tensor_feature.Tensor", "tensor", shape=dimensions(shape), dtype=dtype, **more)


def image(shape=(None, None, 3)):
    return feature("image_feature.Image", "image", shape=dimensions(shape), dtype="uint8")


def label(count):
    return feature("class_label_feature.ClassLabel", "classLabel", numClasses=str(count))


def steps(**features):
    return feature("dataset_feature.Dataset", "sequence", feature=group(**features), length="-1")


def write(folder, features, splits, **info):
    """`splits` has the rows of each shard of each split."""
    folder.mkdir(parents=True)
    listed = [{"name": name, "shardLengths": [str(len(rows)) for rows in own]} for name, own in splits.items()]
    (folder / "dataset_info.json").write_text(
        json.dumps({"name": "toy", "version": folder.name, "splits": listed} | info)
    )
    (folder / "features.json").write_text(json.dumps(features))
    for name, shards in splits.items():
        for number, rows in enumerate(shards):
            rewrite(folder / f"toy-{name}.tfrecord-{number:05}-of-{len(shards):05}", rows)
    return folder


def rewrite(path, rows):
    path.unlink(missing_ok=True)
    with tfrio.TFRecordWriter(path) as writer:
        for row in rows:
            writer.write_example(row)


def numbered(folder, train=(4, 0, 7, 9), test=(5,)):
    """The ids of train count from 0, and those of test from 100."""

    def shards(first, lengths):
        ends = first + np.cumsum(lengths)
        return [[{"id": n} for n in range(end - length, end)] for end, length in zip(ends, lengths, strict=True)]

    return write(folder, group(id=tensor()), {"train": shards(0, train), "test": shards(100, test)})


def frame(value, side=16):
    return tfrio.encode_jpeg(np.full((side, side, 3), value, np.uint8))


def robot(folder, lengths=(3, 1, 12, 5), broken=()):
    """Step `s` of episode `e` has the id `20 * e + s`, and an image of that brightness unless it is `broken`."""

    def episode(number, length):
        ids = [20 * number + step for step in range(length)]
        images = [b"broken" if own in broken else frame(own) for own in ids]
        return {"steps/id": ids, "steps/image": images, "task": number % 2}

    features = group(steps=steps(id=tensor(), image=image((16, 16, 3))), task=label(2))
    write(folder, features, {"train": [[episode(*each) for each in enumerate(lengths)]]})
    (folder / "task.labels.txt").write_text("push\n<b>pull</b>\n")
    return folder
