"""The fuzz targets that need Python: `python targets.py NAME [libFuzzer's arguments]`. `run.py` starts them."""

import contextlib
import copy
import functools
import itertools
import json
import random
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tfrio"]):
    import chains
    import tfds_folders as made
    from test_jit_differential import compare_with_numpy

    import tfrio
    from tfrio import TFDSDataset, errors

NUMBERS = [0, 1, 2, 3, 7, 12, 64, 1000, 2**31, 2**32 - 1, 2**63 - 1, 2**63, 2**64 - 1, 2**64, -1]
ODD = [None, True, False, "", "x", "-1", "../x", "a/b", "\0", "\ud800", 0.5, float("inf"), [], {}, [[]], [None]]


class Dice(random.Random):
    """Takes its throws from the fuzzer's input, so that a small change to that changes one choice."""

    def __init__(self, data):
        super().__init__(0)
        self._data = iter(data)

    def getrandbits(self, count):
        taken = bytes(itertools.islice(self._data, (count + 7) // 8))
        return int.from_bytes(taken) % (1 << count) if taken else super().getrandbits(count)

    def random(self):
        return self.getrandbits(16) / (1 << 16)


def places(value):
    """Each container in a document, with each of its keys."""
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def edited(document, dice):
    holder = [copy.deepcopy(document)]
    for _ in range(dice.randint(1, 3)):
        found = list(places(holder))
        (owner, key), (other, other_key), action = dice.choice(found), dice.choice(found), dice.randrange(8)
        if action == 0 and owner is not holder:
            del owner[key]
        elif action == 1 and isinstance(owner, list):
            owner.append(copy.deepcopy(owner[key]))
        elif action == 2:
            owner[key] = copy.deepcopy(dice.choice(ODD))
        elif type(owner[key]) is int and action > 3:
            owner[key] = dice.choice([*NUMBERS, owner[key] - 1, owner[key] + 1])
        elif isinstance(owner[key], str) and owner[key].lstrip("-").isdigit():
            owner[key] = str(dice.choice(NUMBERS))
        else:
            owner[key] = copy.deepcopy(other[other_key])
    return holder[0]


@contextlib.contextmanager
def works_or_is_refused():
    try:
        yield
    except errors.InternalError:
        raise
    except errors.OpError:
        pass


@functools.cache
def saved_states(folder):
    """Of the release, and of this version."""
    chains.write_files(folder)
    return [json.loads(line) for line in (Path(chains.__file__).parent / "data/states-1.jsonl").open()]


@functools.cache
def pipeline_and_states(folder, number):
    saved = saved_states(folder)[number]
    dataset = functools.partial(chains.build, saved["words"], folder)
    return dataset, [saved["state"], chains.stopped(dataset(), 1 + number % 11)[0]]


def state(dice, folder):
    dataset, states = pipeline_and_states(folder, dice.randrange(len(saved_states(folder))))
    saved = dice.choice(states)
    if dice.randrange(8):
        saved = saved | {"position": json.dumps(edited(json.loads(saved["position"]), dice))}
    else:
        saved = edited(saved, dice)
    with works_or_is_refused(), iter(dataset()) as iterator:
        iterator.load_state_dict(saved)
        list(itertools.islice(iterator, chains.LONGEST))
        iterator.state_dict()


@functools.cache
def tfds_files(folder):
    """The metadata of some folders, by its path."""
    every = made.group(
        matrix=made.tensor((2, None), "float32", encoding="bytes"),
        text=made.feature("text_feature.Text", "text"),
        box=made.feature("bounding_boxes.BBoxFeature", "tensor"),
        sound=made.feature("audio_feature.Audio", "audio", shape=made.dimensions([None]), dtype="int64"),
        clip=made.feature("video_feature.Video", "video", shape=made.dimensions([None, 16, 16, 3])),
        old={"type": f"{made.MODULE}.tensor_feature.Tensor", "content": {"shape": [2], "dtype": "int32"}},
    )
    row = {"matrix": bytes(16), "text": "a", "box": [0.5] * 4, "sound": [1, 2], "clip": [made.frame(1)], "old": [1, 2]}
    made.write(folder / "every/1.0.0", every, {"train": [[row]]})
    made.robot(folder / "robot/1.0.0", (2, 1))
    made.numbered(folder / "numbered/1.0.0")
    return {path: path.read_text() for path in sorted(folder.glob("*/*/*.json"))}


def tfds(dice, folder):
    path, text = dice.choice(list(tfds_files(folder).items()))
    path.write_text(json.dumps(edited(json.loads(text), dice)))
    try:
        with works_or_is_refused():
            split = dice.choice(["train", "all", "train[1:50%]", "train[-1shard]"])
            list(TFDSDataset(path.parent, split, threads=1, max_batch_bytes=1 << 24).take(3))
    finally:
        path.write_text(text)


def graph(dice, folder):
    (folder / "data").unlink(missing_ok=True)
    compare_with_numpy(dice, dice, folder / "data", [1])


if __name__ == "__main__":
    assert "fuzz" in tfrio._native.__file__, "this is not the build with the sanitizer"
    warnings.simplefilter("ignore")
    target = {"state": state, "tfds": tfds, "graph": graph}[sys.argv.pop(1)]
    with tempfile.TemporaryDirectory() as folder:
        atheris.Setup(sys.argv, lambda data: target(Dice(data), Path(folder)))
        atheris.Fuzz()
