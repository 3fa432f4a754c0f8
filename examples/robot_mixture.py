"""A weighted mixture of robot datasets into torch, with a history of observations and chunks of actions.

Give it RLDS folders, such as those of Open X-Embodiment, or nothing to use two made-up ones. It runs alone or under
`torchrun`, where each rank reads its own episodes.
"""

import itertools
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import tfrio
from tfrio import ops

HISTORY, CHUNK, SIZE = 2, 4, (32, 32)


@tfrio.jit
def windows(episode):
    """For each step, the last images and the next actions. The first image and the last action fill the ends."""
    steps = episode["steps"]
    now = ops.arange(steps["action"].shape[0])[:, None]
    past, future = now + np.arange(1 - HISTORY, 1), now + np.arange(CHUNK)
    return {
        "images": steps["observation"]["image"][np.maximum(past, 0)],
        "actions": steps["action"][np.minimum(future, now.size - 1)],
        "is_action": future < now.size,
    }


@tfrio.jit
def decode(frame):
    return frame | {"images": tfrio.decode_image(frame["images"], tfrio.ImageFeature(3, SIZE))}


def read(weights: dict[str, float]) -> tfrio.Dataset:
    def frames(folder: str) -> tfrio.Dataset:
        episodes = tfrio.TFDSDataset(folder, "train", decode=False).global_shuffle(seed=0).repeat().distribute()
        return episodes.map(windows).unbatch()

    # The weights are shares of frames. Those wait in the buffer as JPEG files, and so take little memory.
    mixture = tfrio.Dataset.sample_from_datasets([*map(frames, weights)], [*weights.values()], seed=0)
    return mixture.shuffle(500, seed=0).map(decode).batch(16)


def make_up(folder: Path, side: int) -> str:
    """An RLDS folder, in which the images and the actions of a step show its number."""

    def feature(name: str, kind: str, **content: object) -> dict[str, object]:
        return {"pythonClassName": f"tensorflow_datasets.core.features.{name}", kind: content}

    def group(**features: object) -> dict[str, object]:
        return feature("features_dict.FeaturesDict", "featuresDict", features=features)

    image = feature("image_feature.Image", "image", shape={"dimensions": [side, side, 3]}, dtype="uint8")
    action = feature("tensor_feature.Tensor", "tensor", shape={"dimensions": [7]}, dtype="float32")
    steps = feature("dataset_feature.Dataset", "sequence", feature=group(observation=group(image=image), action=action))
    info = {"name": folder.name, "version": "1.0.0", "splits": [{"name": "train", "shardLengths": [20]}]}
    folder.mkdir()
    (folder / "features.json").write_text(json.dumps(group(steps=steps)))
    (folder / "dataset_info.json").write_text(json.dumps(info))
    with tfrio.TFRecordWriter(folder / f"{folder.name}-train.tfrecord-00000-of-00001") as writer:
        for length in range(10, 30):
            images = [tfrio.encode_jpeg(np.full((side, side, 3), 8 * step, np.uint8)) for step in range(length)]
            actions = np.float32([[step] * 6 + [side] for step in range(length)])
            writer.write_example({"steps/observation/image": images, "steps/action": actions})
    return str(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folders = sys.argv[1:] or [make_up(Path(scratch, "arm"), 48), make_up(Path(scratch, "hand"), 64)]
        dataset = read({folder: 3 if folder == folders[0] else 1 for folder in folders}).to_torch()
        batches = iter(dataset)
        for batch in itertools.islice(batches, 20):
            images = batch["images"].permute(0, 1, 4, 2, 3) / 255  # The model's step goes here.
        # Each rank keeps its own state beside the model's checkpoint.
        resumed = iter(dataset)
        resumed.load_state_dict(batches.state_dict())
        is_same = next(resumed)["actions"].equal(next(batches)["actions"])
        print(f"images {tuple(images.shape)}, actions {tuple(batch['actions'].shape)}, resumes exactly: {is_same}")
