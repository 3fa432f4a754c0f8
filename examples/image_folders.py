"""Class folders of JPEGs to records and a label map, and back to batches.

python image_folders.py [FOLDER]
"""

import json
import sys
from pathlib import Path

import numpy as np

import tfrio


def make_folders(root: Path) -> Path:
    """Three classes of plain pictures, each in the colour that it is named for."""
    for channel, name in enumerate(["red", "green", "blue"]):
        (root / name).mkdir(parents=True, exist_ok=True)
        for number in range(4):
            pixels = np.zeros((40 + number, 60, 3), np.uint8)
            pixels[..., channel] = 200
            (root / name / f"{number}.jpg").write_bytes(tfrio.encode_jpeg(pixels))
    return root


def write(root: Path) -> None:
    classes = sorted(folder.name for folder in root.iterdir() if folder.is_dir())
    Path("labels.json").write_text(json.dumps({name: label for label, name in enumerate(classes)}))
    with tfrio.TFRecordWriter("photos.tfrecord") as writer:
        for label, name in enumerate(classes):
            for path in sorted((root / name).iterdir()):
                if path.suffix.lower() not in (".jpg", ".jpeg"):
                    continue
                jpeg = path.read_bytes()
                height, width, _ = tfrio.image_shape(jpeg)
                writer.write_example(
                    {
                        "image/encoded": jpeg,
                        "image/format": "jpeg",
                        "image/class/label": label,
                        "image/height": height,
                        "image/width": width,
                    }
                )


def read() -> tfrio.Dataset:
    features = {
        "image/encoded": tfrio.ImageFeature(channels=3, size=(32, 32)),
        "image/class/label": tfrio.FixedLenFeature([], tfrio.int64),
    }
    return tfrio.TFRecordDataset("photos.tfrecord").shuffle(1000, seed=0).parse(features).batch(4)


if __name__ == "__main__":
    write(Path(sys.argv[1]) if sys.argv[1:] else make_folders(Path("photos")))
    for batch in read():
        print(batch["image/encoded"].shape, batch["image/class/label"])
