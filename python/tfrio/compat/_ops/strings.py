"""`tf.strings`. Each op is a Python function of one string, applied to every entry."""

from __future__ import annotations

import base64
import binascii
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from tfrio import ops
from tfrio._base.arguments import choice
from tfrio._graph.eager import run
from tfrio._graph.table import basics
from tfrio.compat._basic_ops import debugging, reductions
from tfrio.compat._core import dtypes, shapes
from tfrio.compat._core.dtypes import BOOL, INTEGER, REAL, STRING, Array, DType
from tfrio.compat._core.graph import Op, op
from tfrio.compat._core.literals import as_bytes
from tfrio.compat._core.names import export, refuse
from tfrio.compat._core.tensor import Tensor, checked, convert, integers, static
from tfrio.compat._ops import patterns
from tfrio.compat._structures.ragged_tensor import RaggedTensor
from tfrio.compat._structures.sparse_tensor import SparseTensor

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def for_each(function: Callable[..., Any]) -> Callable[..., Any]:
    """Defines an op that applies `function` to each entry of its inputs, which broadcast."""

    def kernel(*arrays: Array, **attrs: Any) -> Any:
        return np.frompyfunc(lambda *items: function(*items, **attrs), len(arrays), 1)(*arrays)

    operation = Op(function.__name__.strip("_"), kernel)

    def apply(dtype: DType, first: Any, /, *others: Tensor, kinds: str = STRING, **attrs: Any) -> Any:
        if isinstance(first, RaggedTensor):
            return first.with_values(apply(dtype, first.values, *others, kinds=kinds, **attrs))
        inputs = [checked(first, kinds, operation.name), *others]
        return operation(inputs, dtype, reduce(shapes.broadcast, (tensor.dims for tensor in inputs)), **attrs)

    return apply


def into_pieces(function: Callable[..., list[Any]]) -> Callable[..., Any]:
    """Defines an op that cuts each string into pieces, which make a new ragged last axis."""

    def kernel(strings: Array, **attrs: Any) -> Any:
        rows = [function(string, **attrs) for string in strings.flat]
        return [np.array([piece for row in rows for piece in row], object), np.cumsum([0, *map(len, rows)])]

    operation = Op(function.__name__.strip("_"), kernel)

    def apply(dtype: DType, strings: Any, /, **attrs: Any) -> Any:
        if not isinstance(strings, RaggedTensor):
            strings = checked(strings, STRING, operation.name)
            if len(strings.shape) > 1:
                strings = RaggedTensor.from_tensor(strings)
        if isinstance(strings, RaggedTensor):
            return strings.with_values(apply(dtype, strings.values, **attrs))
        count = shapes.size_of(strings.dims)
        types = [(dtype, (None,)), (dtypes.int64, (None if count is None else count + 1,))]
        pieces, splits = operation.multiple([strings], types, **attrs)
        return RaggedTensor(pieces, splits) if strings.dims else pieces

    return apply


def _text(argument: Any) -> bytes:
    return as_bytes(static(argument))


def _by_character(unit: str) -> bool:
    if unit not in ("BYTE", "UTF8_CHAR"):
        raise ValueError(f"Argument `unit` must be BYTE or UTF8_CHAR, not {unit!r}")
    return unit == "UTF8_CHAR"


def _characters(string: bytes) -> str:
    return string.decode(errors="surrogateescape")


def _bytes(characters: str) -> bytes:
    return characters.encode(errors="surrogateescape")


@for_each
def _count_characters(string: bytes) -> int:
    return len(string.translate(None, _CONTINUATION_BYTES))


@op()
def _string_length(strings: Array) -> Any:
    return run(lambda: basics.op("string_length", None, [x := basics.lift(strings)], np.dtype(np.int64), x.dims))


@export("strings.length", v1_order="input name unit")
def length(input: Any, unit: str = "BYTE", name: Any = None) -> Any:
    if isinstance(input, RaggedTensor):
        return input.with_values(length(input.values, unit))
    x = checked(input, STRING, "strings.length")
    return _count_characters(dtypes.int32, x) if _by_character(unit) else _string_length([x], dtypes.int32, x.dims)


@for_each
def _substr(string: bytes, start: int, count: int, *, by_character: bool) -> bytes:
    text = _characters(string) if by_character else string
    if not -len(text) <= start <= len(text):
        raise ValueError(f"pos {start} is out of range for the string {string!r}")
    piece = text[start:] if count < 0 else text[start:][:count]
    return _bytes(piece) if isinstance(piece, str) else piece


@export("strings.substr", v1="substr", v1_order="input pos len name unit")
def substr(input: Any, pos: Any, len: Any, unit: str = "BYTE", name: Any = None) -> Any:
    bounds = integers(pos, "substr"), integers(len, "substr")
    return _substr(dtypes.string, input, *bounds, by_character=_by_character(unit))


@for_each
def _change_case(string: bytes, *, method: str, encoding: str) -> bytes:
    return _bytes(getattr(_characters(string), method)()) if encoding else getattr(string, method)()


@export("strings.lower")
def lower(input: Any, encoding: str = "", name: Any = None) -> Any:
    return _change_case(dtypes.string, input, method="lower", encoding=choice("encoding", encoding, "", "utf-8"))


@export("strings.upper")
def upper(input: Any, encoding: str = "", name: Any = None) -> Any:
    return _change_case(dtypes.string, input, method="upper", encoding=choice("encoding", encoding, "", "utf-8"))


@for_each
def _strip(string: bytes) -> bytes:
    return string.strip()


@export("strings.strip", v1="string_strip")
def strip(input: Any, name: Any = None) -> Any:
    return _strip(dtypes.string, input)


def _pattern(pattern: Any) -> re.Pattern[str]:
    return patterns.compile_pattern(_text(pattern).decode())


@for_each
def _regex_replace(string: bytes, *, pattern: re.Pattern[str], rewrite: str, limit: int) -> bytes:
    last_end = -1

    def replace(match: re.Match[str]) -> str:
        nonlocal last_end
        again, last_end = match.end() == last_end, match.end()
        return "" if again else match.expand(rewrite)  # RE2 skips an empty match right after another.

    return _bytes(pattern.sub(replace, _characters(string), limit))


@export("strings.regex_replace", v1="regex_replace")
def regex_replace(input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: Any = None) -> Any:
    template = patterns.compile_rewrite(_text(rewrite).decode())
    return _regex_replace(
        dtypes.string, input, pattern=_pattern(pattern), rewrite=template, limit=int(not replace_global)
    )


@for_each
def _regex_full_match(string: bytes, *, pattern: re.Pattern[str]) -> bool:
    return pattern.fullmatch(_characters(string)) is not None


@export("strings.regex_full_match")
def regex_full_match(input: Any, pattern: Any, name: Any = None) -> Any:
    return _regex_full_match(dtypes.bool_, input, pattern=_pattern(pattern))


@op()
def _hash_bucket(strings: Array, *, buckets: int) -> Any:
    return ops.hash_bucket(strings, buckets)


HASH_BUCKET = _hash_bucket


@export("strings.to_hash_bucket_fast", v1="string_to_hash_bucket_fast")
def to_hash_bucket_fast(input: Any, num_buckets: int, name: Any = None) -> Any:
    if static(num_buckets) < 1:
        raise ValueError(f"Argument `num_buckets` must be 1 or more, not {num_buckets}")
    if isinstance(input, RaggedTensor):
        return input.with_values(to_hash_bucket_fast(input.values, num_buckets))
    strings = checked(input, STRING, "hash_bucket")
    return _hash_bucket([strings], dtypes.int64, strings.dims, buckets=static(num_buckets))


@for_each
def _to_number(string: bytes, *, dtype: DType) -> Any:
    try:
        number = float(string) if dtype.is_floating else int(string)
        if b"_" not in string and (dtype.is_floating or dtype.min <= number <= dtype.max):
            return number
    except ValueError:
        pass
    raise ValueError(f"could not convert the string {string!r} to {dtype.name}")


@export("strings.to_number", v1="string_to_number", string_tensor="input")
def to_number(input: Any, out_type: Any = dtypes.float32, name: Any = None) -> Any:
    return _to_number(dtypes.as_dtype(out_type), input, dtype=dtypes.as_dtype(out_type))


@for_each
def _as_string(value: Any, *, template: bytes) -> bytes:
    return (b"true" if value else b"false") if isinstance(value, bool) else template % value


@export("strings.as_string as_string", v1="dtypes.as_string")
def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: Any = None,
) -> Any:
    x = input if isinstance(input, RaggedTensor) else convert(input)
    if scientific and shortest:
        raise ValueError("Give `scientific` or `shortest`, but not both")
    if not x.dtype.is_floating and (scientific or shortest or precision >= 0):
        raise ValueError(f"`precision`, `scientific` and `shortest` are for floats, not for {x.dtype.name}")
    letter = ("g" if shortest else "e" if scientific else "f") if x.dtype.is_floating else "d"
    flags = (
        choice("fill", fill, "", *" +-0#") + f"{width if width > 0 else ''}{f'.{precision}' if precision >= 0 else ''}"
    )
    template = f"%{flags}{'s' if x.dtype is dtypes.string else letter}".encode()
    return _as_string(dtypes.string, x, kinds=REAL + BOOL + STRING, template=template)


@export("strings.join", v1="string_join")
def join(inputs: Any, separator: Any = "", name: Any = None) -> Any:
    parts = [part if isinstance(part, RaggedTensor) else checked(part, STRING, "strings.join") for part in inputs]
    return reduce(lambda left, right: left + separator + right, parts)


@op()
def _reduce_join(x: Array, *, axis: tuple[int, ...] | None, keepdims: bool, separator: bytes) -> Any:
    # The first axis named is joined first, so it varies fastest.
    axes = range(x.ndim) if axis is None else axis[::-1]
    rows = np.moveaxis(x, axes, range(-len(axes), 0))
    outer = rows.shape[: x.ndim - len(axes)]
    joined = np.array([separator.join(rows[(*at, ...)].flat) for at in np.ndindex(outer)], object).reshape(outer)
    return np.expand_dims(joined, tuple(axes)) if keepdims else joined


@op()
def _join_rows(values: Array, splits: Array, *, separator: bytes) -> Any:
    return np.array([separator.join(row) for row in np.split(values, splits[1:-1])][: len(splits) - 1], object)


@export("strings.reduce_join", v1="reduce_join", keep_dims="keepdims", reduction_indices="axis")
def reduce_join(inputs: Any, axis: Any = None, keepdims: bool = False, separator: Any = "", name: Any = None) -> Any:
    axes = reductions.axes_of(axis)
    if isinstance(inputs, RaggedTensor):
        last = axes in (None, (-1,), (len(inputs.shape) - 1,))
        refuse("strings.reduce_join of a ragged tensor", keepdims=keepdims, axis=None if last else axis)
        if axes is None:
            return reduce_join(inputs.flat_values, separator=separator)
        if len(inputs.shape) > 2:
            return inputs.with_values(reduce_join(inputs.values, -1, separator=separator))
        return _join_rows(
            inputs.components(), dtypes.string, shapes.part(inputs.dims, 0, 1), separator=_text(separator)
        )
    x = checked(inputs, STRING, "reduce_join")
    axes = tuple(reversed(range(len(x.dims)))) if axes is None and x.dims is not None else axes
    dims = reductions.reduced(x.dims, axes, keepdims)
    return _reduce_join([x], x.dtype, dims, axis=axes, keepdims=keepdims, separator=_text(separator))


@into_pieces
def _split_string(string: bytes, *, separator: bytes, limit: int) -> list[bytes]:
    return string.split(separator or None, limit) if limit else [string]


@export("strings.split")
def split(input: Any, sep: Any = None, maxsplit: int = -1, name: Any = None) -> Any:
    return _split_string(dtypes.string, input, separator=b"" if sep is None else _text(sep), limit=maxsplit)


def _as_result_type(pieces: Any, result_type: str) -> RaggedTensor | SparseTensor:
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise ValueError("result_type must be 'RaggedTensor' or 'SparseTensor'.")
    return pieces.to_sparse() if result_type == "SparseTensor" else pieces  # type: ignore[no-any-return]


@export(v1="strings.split")
def split_v1(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: Any = None,
) -> Any:
    strings = convert(source if input is None else input)
    return _as_result_type(split(strings if strings.dims else strings[None], sep, maxsplit), result_type)


@into_pieces
def _split_at_any(string: bytes, *, delimiters: bytes, skip_empty: bool) -> list[bytes]:
    pieces = re.split(b"[%s]" % re.escape(delimiters), string) if delimiters else [bytes([byte]) for byte in string]
    return [piece for piece in pieces if piece or (string and not skip_empty)]


@export(v1="string_split")
def string_split(
    source: Any,
    sep: Any = " ",
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: Any = None,
) -> Any:
    delimiters = _text(sep if delimiter is None else delimiter)
    return _as_result_type(
        _split_at_any(dtypes.string, source, delimiters=delimiters, skip_empty=skip_empty), result_type
    )


@export("strings.bytes_split")
def bytes_split(input: Any, name: Any = None) -> Any:
    return _split_at_any(dtypes.string, input, delimiters=b"", skip_empty=True)


@into_pieces
def _unicode_split(string: bytes, *, encoding: str, errors: str, as_numbers: bool) -> list[Any]:
    letters = string.decode(encoding, choice("errors", errors, "strict", "replace", "ignore"))
    return [ord(letter) if as_numbers else letter.encode(encoding) for letter in letters]


@export("strings.unicode_split")
def unicode_split(input: Any, input_encoding: str, errors: str = "replace", *, name: Any = None) -> Any:
    return _unicode_split(dtypes.string, input, encoding=input_encoding, errors=errors, as_numbers=False)


@export("strings.unicode_decode")
def unicode_decode(input: Any, input_encoding: str, errors: str = "replace", *, name: Any = None) -> Any:
    return _unicode_split(dtypes.int32, input, encoding=input_encoding, errors=errors, as_numbers=True)


@for_each
def _encode_character(code: int, *, encoding: str) -> bytes:
    valid = 0 <= code < 0x110000 and not 0xD800 <= code < 0xE000
    return chr(code if valid else 0xFFFD).encode(encoding)


@export("strings.unicode_encode")
def unicode_encode(input: Any, output_encoding: str, *, name: Any = None) -> Any:
    choice("output_encoding", output_encoding, "UTF-8", "UTF-16-BE", "UTF-32-BE")
    return reduce_join(_encode_character(dtypes.string, input, kinds=INTEGER, encoding=output_encoding), -1)


@op()
def _format(*arrays: Array, pieces: list[str], summarize: int) -> Any:
    shown = [*(debugging.render(array, summarize) for array in arrays), b""]
    return b"".join(piece.encode() + text for piece, text in zip(pieces, shown, strict=True))


@export("strings.format")
def format_(template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: Any = None) -> Tensor:
    tensors = [convert(item) for item in (inputs if isinstance(inputs, list | tuple) else [inputs])]
    if template.count(placeholder) != len(tensors):
        raise ValueError(f"The template has {template.count(placeholder)} placeholders, for {len(tensors)} tensors")
    return _format(tensors, dtypes.string, (), pieces=template.split(placeholder), summarize=summarize)


@for_each
def _encode_base64(string: bytes, *, pad: bool) -> bytes:
    return base64.urlsafe_b64encode(string).rstrip(b"" if pad else b"=")


@export("io.encode_base64", v1="encode_base64")
def encode_base64(input: Any, pad: bool = False, name: Any = None) -> Any:
    return _encode_base64(dtypes.string, input, pad=pad)


@for_each
def _decode_base64(string: bytes) -> bytes:
    if b"+" in string or b"/" in string:
        raise binascii.Error("found a character that is not web-safe base64")
    return base64.b64decode(string + b"=" * (-len(string) % 4), b"-_", validate=True)


@export("io.decode_base64", v1="decode_base64")
def decode_base64(input: Any, name: Any = None) -> Any:
    return _decode_base64(dtypes.string, input)
