"""Raw images of different sizes: restored, resized to 224 by 224, batched and saved as one picture."""

import numpy as np
from PIL import Image

import tfrio

SIZES = [(120, 160), (300, 200), (224, 224), (64, 500)]


def gradient(height: int, width: int) -> np.ndarray:
    """Red rises downwards, and green to the right."""
    y, x = np.mgrid[:height, :width]
    return np.dstack([256 * y // height, 256 * x // width, np.full_like(x, height // 2)]).astype(np.uint8)


def write() -> None:
    with tfrio.TFRecordWriter("raw.tfrecord") as writer:
        for size in SIZES:
            pixels = gradient(*size)
            height, width, channels = pixels.shape
            writer.write_example({"image": pixels.tobytes(), "height": height, "width": width, "channels": channels})


def read(size: tuple[int, int] | None = None) -> tfrio.Dataset:
    image = tfrio.RawFeature(tfrio.uint8, ("height", "width", "channels"), size=size)
    return tfrio.TFRecordDataset("raw.tfrecord").parse({"image": image})


if __name__ == "__main__":
    write()
    print("stored:", [element["image"].shape for element in read()])
    (batch,) = read(size=(224, 224)).batch(len(SIZES))
    Image.fromarray(np.hstack(batch["image"])).save("batch.png")
    print("batch.png:", batch["image"].shape)
