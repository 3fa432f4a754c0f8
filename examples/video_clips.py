"""Clips sampled from videos that are stored as JPEG frames. Only the frames of each clip are decoded."""

import numpy as np

import tfrio

FRAMES, STRIDE = 8, 2


def write() -> None:
    """The brightness of a frame is twice its number."""
    with tfrio.TFRecordWriter("videos.tfrecord") as writer:
        for label, length in enumerate(range(10, 130, 10)):
            frames = [tfrio.encode_jpeg(np.full((48, 64, 3), 2 * number, np.uint8)) for number in range(length)]
            writer.write_example({"frames": frames, "label": label})


@tfrio.jit
def clip(video, rng):
    """A video that is too short repeats its last frame."""
    length = video["frames"].shape[0]
    start = rng.integers(max(length - STRIDE * (FRAMES - 1), 1))
    return video | {"frames": video["frames"][np.minimum(start + STRIDE * np.arange(FRAMES), length - 1)]}


def read() -> tfrio.Dataset:
    # All the frames of a video share one crop and one flip.
    frames = tfrio.Each(tfrio.ImageFeature(3, (32, 32), crop="random", flip=True))
    videos = tfrio.TFRecordDataset("videos.tfrecord").global_shuffle(seed=0)
    return (
        videos.parse({"frames": frames, "label": tfrio.FixedLenFeature([], tfrio.int64)})
        .map(clip, with_rng=True)
        .batch(4)
    )


if __name__ == "__main__":
    write()
    for batch in read():
        print(batch["frames"].shape, batch["label"])
