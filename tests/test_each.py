"""Lists of strings that are decoded: `Each`, feature lists, and a raw shape from one list."""

import numpy as np
import pytest
from elements import assert_fits, is_native, plain, stored
from sounds import wav

import tfrio
from tfrio import Each, ImageFeature, RawFeature, errors
from tfrio._base.kernels import encode_png

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 9, 12, 3), np.uint8)
FRAMES = [encode_png(frame) for frame in PIXELS]
SAMPLES = PIXELS.reshape(6, -1, 2).astype(np.int16)
KINDS = {
    "image": (ImageFeature(3), FRAMES, PIXELS),
    "raw": (RawFeature(tfrio.uint8, [9, 12, 3]), [*map(bytes, PIXELS)], PIXELS),
    "raw by sizes": (RawFeature(tfrio.uint8, ["height", -1, 3]), [*map(bytes, PIXELS)], PIXELS),
    "raw by shape": (RawFeature(tfrio.uint8, "shape"), [*map(bytes, PIXELS)], PIXELS),
    "raw image": (RawFeature(tfrio.uint8, "shape", layout="CHW"), [*map(bytes, PIXELS)], PIXELS.transpose(0, 3, 1, 2)),
    "tensor": (tfrio.TensorFeature(tfrio.int16), [*map(tfrio.serialize_tensor, SAMPLES)], SAMPLES),
    "audio": (tfrio.AudioFeature(dtype=tfrio.int16), [*map(wav, SAMPLES)], SAMPLES),
}
SIZES = {"height": 9, "shape": [9, 12, 3]}


@pytest.mark.parametrize("kind", KINDS)
def test_each_decoding_spec_in_each_place(tmp_path, kind):
    feature, strings, expected = KINDS[kind]
    lists = {"steps": [[own] for own in strings], "pairs": [strings[:3], strings[3:]]}
    record = tfrio.serialize_example(SIZES | {"all": strings}, lists)
    spec = {"all": Each(feature), "other": tfrio.InFeatureList(feature, "steps")}
    dataset = stored(tmp_path / "data", [record] * 2).parse(spec, {"steps": feature, "pairs": Each(feature)})
    wanted = dict.fromkeys(["all", "other", "steps"], expected) | {"pairs": expected.reshape(2, 3, *expected.shape[1:])}
    for variant in (dataset, dataset.map(tfrio.jit(lambda row: row)), dataset.batch(2).unbatch()):
        assert plain(list(variant)) == [plain(wanted)] * 2
        assert_fits(variant.element_spec, wanted)
    _, steps, lengths = tfrio.parse_sequence_example([record], None, {"steps": feature})
    assert np.array_equal(steps["steps"], [expected]) and lengths["steps"].tolist() == [6]


@pytest.fixture
def videos(tmp_path):
    return stored(tmp_path / "data", [{"frames": FRAMES[:count]} for count in (2, 0, 6)])


def test_lists_of_other_lengths_are_padded_on_request(videos):
    parsed = videos.parse({"frames": Each(ImageFeature(3, (4, 5)))})
    assert [row["frames"].shape for row in parsed] == [(2, 4, 5, 3), (0, 4, 5, 3), (6, 4, 5, 3)]
    (batch,) = parsed.padded_batch(3, pad_to_multiple_of=4, with_lengths=True)
    assert batch["frames"].shape == (3, 8, 4, 5, 3) and batch["frames_shape"][:, 0].tolist() == [2, 0, 6]
    with pytest.raises(errors.InvalidArgumentError, match="padded_batch"):
        list(parsed.batch(3))


def test_the_frames_of_a_record_share_a_crop_wherever_they_are_decoded(tmp_path):
    feature = ImageFeature(3, (4, 4), crop="random", flip=True, seed=1)
    records = stored(tmp_path / "data", [{"frames": FRAMES[:1] * 3, "one": FRAMES[0]}] * 8)
    rows = list(records.parse({"frames": Each(feature), "one": feature}))
    assert all((row["frames"] == row["one"]).all() for row in rows) and len({bytes(row["one"]) for row in rows}) > 4
    frames = records.parse({"frames": Each(feature)})
    frames.set_epoch(0)
    taken, apart = frames.map(tfrio.jit(lambda row: row["frames"][1])), frames.unbatch().batch(3)
    assert plain(list(taken)) == plain([row["one"] for row in rows]) and is_native(apart)
    assert plain([batch["frames"] for batch in apart]) == plain([row["frames"] for row in rows])


@pytest.mark.parametrize(
    "choose",
    [
        lambda frames: frames[-1],
        lambda frames: frames[::2],
        lambda frames: frames[np.array([[0, 0], [2, 0]])],
        lambda frames: frames[None, :1],
        lambda frames: frames[frames.shape[0] - 1, 2:5, 1:],
        lambda frames: frames[tfrio.ops.arange(frames.shape[0]) != 1],
    ],
)
def test_a_frame_that_is_not_taken_is_not_decoded(tmp_path, choose):
    parsed = stored(tmp_path / "data", [{"frames": [FRAMES[0], b"broken", FRAMES[2]]}]).parse(
        {"frames": Each(ImageFeature(3))}
    )
    assert plain(list(parsed.map(tfrio.jit(lambda row: choose(row["frames"]))))) == plain([choose(PIXELS[:3])])


@pytest.mark.parametrize("is_marked", [False, True])
@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"other": 1}, "required but missing"),
        ({"frames": [1]}, "expected string values"),
        ({"frames": [FRAMES[0], encode_png(PIXELS[0, :4])]}, r"\[9, 12, 3\] and \[4, 12, 3\] cannot be stacked"),
    ],
)
def test_bad_lists(tmp_path, row, words, is_marked):
    parsed = stored(tmp_path / "data", [row]).parse({"frames": Each(ImageFeature(3))})
    with pytest.raises(errors.InvalidArgumentError, match=f"record 0, .*'frames': .*{words}"):
        list(parsed.map(tfrio.jit(lambda row: row)) if is_marked else parsed)


def test_bad_steps_shapes_and_specs():
    with pytest.raises(errors.InvalidArgumentError, match="step 1: expected 1 value, found 2"):
        tfrio.parse_single_sequence_example(
            tfrio.serialize_example({}, {"x": [FRAMES[:1], FRAMES[:2]]}), None, {"x": ImageFeature()}
        )
    for shape, words in (([2, 3], "expected 6 bytes"), ([-2, -2], "size of 0 or more"), ([1] * 99, "99 sizes")):
        with pytest.raises(errors.InvalidArgumentError, match=words):
            tfrio.parse_single_example(
                tfrio.serialize_example({"x": b"1234", "n": shape}), {"x": RawFeature("uint8", "n")}
            )
    with pytest.raises(TypeError, match="Each takes"):
        Each(tfrio.VarLenFeature(tfrio.int64))
    assert repr(Each(ImageFeature(3))) == "tfrio.Each(tfrio.ImageFeature(channels=3))"


@pytest.mark.parametrize(
    "function",
    [
        lambda frames: frames[2:],
        lambda frames: frames[2:][::2].shape[2],
        lambda frames: frames[np.zeros(2, bool)].sum(0),
        lambda frames: np.concatenate([frames[2:], frames]),
        lambda frames: frames[None][:, 2:],
    ],
)
@pytest.mark.parametrize("kind", ["image", "audio"])
def test_frames_keep_their_sizes_when_none_is_chosen(tmp_path, kind, function):
    feature, strings, expected = KINDS[kind]
    parsed = stored(tmp_path / "data", [{"frames": strings[:2]}]).parse({"frames": Each(feature)})
    chosen, wanted = parsed.map(tfrio.jit(lambda row: function(row["frames"]))), np.asarray(function(expected[:2]))
    assert [(np.shape(own), np.asarray(own).tolist()) for own in chosen] == [(wanted.shape, wanted.tolist())]
    if wanted.ndim:
        assert [own.shape for own in chosen.unbatch()] == [own.shape for own in wanted]


def test_no_steps_have_the_shape_that_the_context_gives(tmp_path):
    steps = [{"raw": [[bytes(4)]] * count} for count in (3, 0, 2)]
    records = stored(tmp_path / "data", [tfrio.serialize_example({"shape": [2, 1]}, own) for own in steps])
    parsed = records.parse({}, {"raw": RawFeature(tfrio.int16, "shape")})
    assert [row["raw"].shape for row in parsed] == [(3, 2, 1), (0, 2, 1), (2, 2, 1)]
    assert [batch["raw"].shape for batch in parsed.padded_batch(3)] == [(3, 3, 2, 1)]
