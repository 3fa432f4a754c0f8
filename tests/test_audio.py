"""`AudioFeature` and `decode_audio`. `frameworks/test_audio_peers.py` compares them with libsndfile and TensorFlow."""

import numpy as np
import pytest
from elements import is_native, plain, stored
from sounds import flac, wav

import tfrio
from tfrio import AudioFeature, decode_audio, errors

SAMPLES = np.random.default_rng(0).integers(-(2**15), 2**15, (40, 2)).astype(np.int16)
FILES = {"wav": wav(SAMPLES), "flac": flac(SAMPLES), "flac of no length": flac(SAMPLES, has_length=False)}


@pytest.mark.parametrize("name", FILES)
def test_dtypes_and_channels(name):
    def decoded(*arguments):
        return plain(decode_audio(FILES[name], AudioFeature(*arguments)))

    assert decoded() == plain(np.float32(SAMPLES / 2**15)) and decoded(2, tfrio.int16) == plain(SAMPLES)
    assert decoded(None, tfrio.int32) == plain(SAMPLES.astype(np.int32) << 16)
    assert decoded(1, tfrio.float64) == plain(SAMPLES.mean(axis=1, keepdims=True) / 2**15)
    with pytest.raises(errors.InvalidArgumentError, match="2 channels cannot be mixed to 3"):
        decoded(3)
    with pytest.raises(errors.InvalidArgumentError, match="sample rate of 16000, found 8000"):
        decode_audio(FILES[name], AudioFeature(sample_rate=16000))


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_the_full_scale_is_one(width):
    full = 2 ** (8 * width - 1)
    file = wav(np.array([[-full], [0], [full // 2]]), width)
    assert decode_audio(file, AudioFeature(2)).tolist() == [[-1, -1], [0, 0], [0.5, 0.5]]


@pytest.mark.parametrize("name", ["wav", "flac"])
def test_a_file_that_is_cut_anywhere_is_an_error(name):
    for size in range(len(FILES[name])):
        with pytest.raises(errors.InvalidArgumentError, match="cut short" if size >= 4 else "expected a WAV or FLAC"):
            decode_audio(FILES[name][:size])


def test_damage_to_flac_is_found():
    damaged = bytearray(FILES["flac"])
    damaged[-9] ^= 1
    with pytest.raises(errors.InvalidArgumentError, match="CRC"):
        decode_audio(damaged)


def test_files_as_programs_leave_them():
    file, expected = FILES["wav"], plain(decode_audio(FILES["wav"]))
    variants = [
        file[:36] + b"note\3\0\0\0abc\0" + file[36:] + b"LIST\0\0\0\0",
        file[:4] + b"\xff" * 4 + file[8:40] + b"\xff" * 4 + file[44:],
        file[:4] + b"\x24\0\0\0" + file[8:40] + bytes(4) + file[44:],
        FILES["flac"] + b"TAG" + bytes(125),
        b"ID3\3\0\0\0\0\1\2" + bytes(130) + FILES["flac"],
    ]
    assert [plain(decode_audio(variant)) for variant in variants] == [expected] * 5
    assert decode_audio(wav(SAMPLES[:0])).shape == (0, 2)


def test_a_length_that_is_only_claimed_is_refused_by_the_limit():
    claim = bytearray(FILES["flac"])
    claim[21] |= 0x0F
    with pytest.raises(errors.ResourceExhaustedError, match="max_batch_bytes"):
        decode_audio(claim)


def test_in_a_spec_and_in_a_marked_function(tmp_path):
    records = stored(tmp_path / "data", [{"sound": wav(SAMPLES[:7])}, {"sound": flac(SAMPLES)}])
    parsed = records.parse({"sound": AudioFeature()}).padded_batch(2, pad_to_multiple_of=16, with_lengths=True)
    (batch,) = parsed
    assert batch["sound"].shape == (2, 48, 2) and batch["sound_shape"].tolist() == [[7, 2], [40, 2]]
    strings = records.parse({"sound": tfrio.FixedLenFeature([], tfrio.string)})
    marked = strings.map(tfrio.jit(lambda row: decode_audio(row["sound"]))).padded_batch(2, [48, 2])
    assert plain(list(marked)) == plain([batch["sound"]]) and is_native(marked) and is_native(parsed)
    assert decode_audio(np.array([FILES["wav"], FILES["flac"]], object)).shape == (2, 40, 2)


def test_a_piped_wav_may_end_in_a_byte_of_padding():
    file = wav(SAMPLES[:5, :1], 3)[:59]
    assert plain(decode_audio(file[:40] + b"\xff" * 4 + file[44:] + b"\0")) == plain(decode_audio(file))


def test_flac_samples_must_fit_the_depth_that_is_declared():
    file = bytearray(FILES["flac"])
    file[21] &= 0x7F
    with pytest.raises(errors.InvalidArgumentError, match="do not fit its 8 bits"):
        decode_audio(file)


@pytest.mark.parametrize(("tag", "bits"), [(3, 64), (7, 8), (0x11, 4)], ids=["float64", "mu-law", "adpcm"])
def test_a_wav_of_another_encoding_is_not_called_damaged(tag, bits):
    file = bytearray(wav(np.zeros((8, 1)), width=2))
    file[20], file[34] = tag, bits
    with pytest.raises(errors.InvalidArgumentError, match="encoding is not supported"):
        tfrio.decode_audio(bytes(file))
