"""Lines of text of height 32 and any width, in batches with all that a CTC loss needs."""

import numpy as np
from PIL import Image, ImageDraw

import tfrio

ALPHABET = "abcdefghijklmnopqrstuvwxyz "
BLANK = len(ALPHABET)
WORDS = ["a", "quick", "brown", "fox", "jumps", "over", "the", "lazy", "dog", "again"]
LINES = [" ".join(WORDS[start : start + count]) for start in range(5) for count in range(1, 5)]


def draw(text: str) -> bytes:
    image = Image.new("L", (8 * len(text) + 8, 32), "white")
    ImageDraw.Draw(image).text((4, 10), text, "black")
    return tfrio.encode_jpeg(np.asarray(image))


def write() -> None:
    with tfrio.TFRecordWriter("train.tfrecord") as train, tfrio.TFRecordWriter("test.tfrecord") as test:
        for number, text in enumerate(LINES):
            writer = test if number % 5 == 4 else train
            writer.write_example({"image": draw(text), "label": [ALPHABET.index(letter) for letter in text]})


def read(split: str) -> tfrio.Dataset:
    features = {
        "image": tfrio.ImageFeature(channels=1, size=(32, None)),
        "label": tfrio.VarLenFeature(tfrio.int64),
    }
    lines = tfrio.TFRecordDataset(f"{split}.tfrecord").shuffle(1000, seed=0).parse(features)
    return lines.padded_batch(4, padding_values={"image": 255, "label": BLANK}, with_lengths=True).map(for_ctc)


def for_ctc(batch: dict[str, np.ndarray]) -> dict[str, np.ndarray | tfrio.SparseArray]:
    """Adds each line's width, and the labels in the sparse form that `tf.nn.ctc_loss` also takes."""
    present = batch["label"] != BLANK
    sparse = tfrio.SparseArray(np.argwhere(present), batch["label"][present], present.shape)
    return batch | {"width": batch["image_shape"][:, 1], "sparse_label": sparse}


if __name__ == "__main__":
    write()
    for batch in read("train"):
        print(batch["image"].shape, "widths", batch["width"], "letters", batch["label_length"])
