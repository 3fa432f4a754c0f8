"""Audio that libsndfile and TensorFlow write, decoded by them and by tfrio."""

import io

import numpy as np
import pytest
import soundfile
import tensorflow as tf

import tfrio

TIME = np.arange(20_000)[:, None]
SOUND = 0.7 * np.sin(TIME / [9, 31, 50]) + np.random.default_rng(0).uniform(-0.01, 0.01, (len(TIME), 3))
WAV = ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT")


def written(samples, kind, subtype):
    soundfile.write(file := io.BytesIO(), samples, 22050, subtype, format=kind)
    return file.getvalue()


@pytest.mark.parametrize("channels", [1, 2, 3])
@pytest.mark.parametrize(
    ("kind", "subtype"),
    [*((kind, own) for kind in ("WAV", "WAVEX") for own in WAV), *(("FLAC", f"PCM_{own}") for own in ("S8", 16, 24))],
)
def test_the_samples_are_libsndfiles(kind, subtype, channels):
    file = written(SOUND[:, :channels], kind, subtype)
    for dtype in ("float32", "float64") + ("int16", "int32") * (subtype != "FLOAT"):
        expected, _ = soundfile.read(io.BytesIO(file), dtype=dtype, always_2d=True)
        np.testing.assert_array_equal(tfrio.decode_audio(file, tfrio.AudioFeature(dtype=dtype)), expected, strict=True)


@pytest.mark.parametrize("subtype", ["ULAW", "IMA_ADPCM", "DOUBLE"])
def test_other_encodings_are_refused(subtype):
    with pytest.raises(tfrio.errors.InvalidArgumentError, match="the WAV file cannot be read"):
        tfrio.decode_audio(written(SOUND[:, :1], "WAV", subtype))


def test_the_samples_are_tensorflows():
    file = tf.audio.encode_wav(np.float32(SOUND), 16000).numpy()
    np.testing.assert_array_equal(tfrio.decode_audio(file), tf.audio.decode_wav(file).audio.numpy(), strict=True)
