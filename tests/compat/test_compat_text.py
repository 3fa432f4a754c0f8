"""Lines, compressed text and patterns are cut where TensorFlow cuts them."""

import gzip
import zlib

import pytest

import tfrio.compat as tf


@pytest.fixture
def file(tmp_path):
    def file(content):
        (tmp_path / "text").write_bytes(content)
        return str(tmp_path / "text")

    return file


def ids(path, **options):
    table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(path, tf.string, -2, tf.int64, -1, **options), -1)
    return table.lookup(tf.constant(["cat", "x\ry", "dog"])).numpy().tolist()


@pytest.mark.parametrize("content", [b"cat\nx\ry\ndog\n", b"cat\r\nx\ry\r\ndog\r\n", b"cat\nx\ry\ndog"])
def test_only_a_newline_ends_a_line_of_a_vocabulary(content, file):
    assert ids(file(content)) == [0, 1, 2]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"cat\n\ndog\n", {}, "Line 2 .* is empty"),
        (b"", {}, "has 0 lines"),
        (b"cat\ndog\n", {"vocab_size": 3}, "has 2 lines, and needs 3"),
        (b"cat\ndog\n", {"vocab_size": -1}, "at least 1"),
        (b"cat\ndog\n", {"delimiter": ", "}, "one character"),
    ],
)
def test_a_vocabulary_with_doubtful_ids_is_refused(content, options, message, file):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        ids(file(content), **options)


def test_a_line_may_span_blocks(file):
    lines = [b"a" * 200_000, b"", b"b" * 65_535, b"c"]
    assert list(tf.data.TextLineDataset(file(b"\r\n".join(lines))).as_numpy_iterator()) == lines


@pytest.mark.parametrize(("kind", "compress"), [("GZIP", gzip.compress), ("ZLIB", zlib.compress)])
def test_every_compressed_stream_is_read_to_its_end(kind, compress, file):
    data = compress(b"a\nb") + compress(b"") + compress(b"c\n")
    assert list(tf.data.TextLineDataset(file(data), kind).as_numpy_iterator()) == [b"a", b"bc"]
    assert tf.io.decode_compressed(data, kind).numpy() == b"a\nbc\n"
    with pytest.raises(tf.errors.DataLossError, match=f"text ends inside its {kind} stream"):
        list(tf.data.TextLineDataset(file(data[:-2]), kind))


@pytest.mark.parametrize("sizes", [(-2,), (2, -2), (2, 6), (3,)])
def test_fixed_lengths_must_fit_the_file(sizes, file):
    with pytest.raises(tf.errors.InvalidArgumentError):
        list(tf.data.FixedLengthRecordDataset(file(b"abcd"), *sizes))


@pytest.mark.parametrize(
    ("text", "pattern", "expected"),
    [
        ("a\n", "a$", "a\n"),
        ("a\nb", "(?m)$", "aX\nbX"),
        ("a\nb\nc", "(?m:(a)$)|b$", "X\nb\nc"),
        ("a\nb\n", "(?m)a$|(?-m:b$)", "X\nb\n"),
        ("a\nb\n", r"(?m:\)?[)]?a$)|b$", "X\nb\n"),
        ("a.[$ ab", r"\Q.[$\E|b", "aX aX"),
        (r"a(\d", r"\Q(\d", "aX"),
        ("abb", r"\Qab\E+", "X"),
        ("a$b", r"[$]", "aXb"),
        ("a\vb c", r"\s", "a\vbXc"),
        ("a\vé", r"[\S]", "XXX"),
        ("é1", r"\w", "éX"),
        ("Éé", "(?i)é", "XX"),
        ("aa{,2}", "a{,2}", "aX"),
        ("a:b", "[:alpha:]", "XXb"),
        ("a]1", "[][:digit:]]", "aXX"),
    ],
)
def test_patterns_mean_what_they_do_in_re2(text, pattern, expected):
    assert tf.strings.regex_replace(text, pattern, "X").numpy().decode() == expected


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        ([0.1, 1 / 3], tf.float32, b"[0.1 0.333333343]"),
        (1 / 3, tf.float64, b"0.33333333333333331"),
        ([2**62 + 1], tf.int64, b"[4611686018427387905]"),
        (b'a"\n\xff', tf.string, b'"a\\"\\n\xff"'),
    ],
)
def test_format_keeps_every_digit_and_byte(value, dtype, expected):
    assert tf.strings.format("{}", tf.constant(value, dtype)).numpy() == expected


def test_the_last_split_at_white_space_leaves_a_rest_even_if_it_is_empty():
    pieces = tf.strings.split(["a", "a ", " a b ", " "], maxsplit=1)
    assert pieces.to_list() == [[b"a", b""], [b"a", b""], [b"a", b"b "], []]
