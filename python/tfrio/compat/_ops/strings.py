"""`tf.strings`. Each op is a Python function of one string, applied to every entry."""

from __future__ import annotations

import base64
import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

import tfrio
from tfrio import ops
from tfrio._base.arguments import choice, integer
from tfrio._graph.eager import run
from tfrio._graph.table import basics
from tfrio.compat._basic_ops import debugging, reductions, shaping
from tfrio.compat._core import dtypes, shapes
from tfrio.compat._core.dtypes import BOOL, INEXACT, INTEGER, NUMBER, REAL, STRING, Array, DType, DTypeError
from tfrio.compat._core.graph import Op, op
from tfrio.compat._core.literals import as_bytes
from tfrio.compat._core.names import export, refuse
from tfrio.compat._core.tensor import Tensor, checked, convert, convert_alike, integers, scalar, static
from tfrio.compat._ops import hashes, patterns
from tfrio.compat._structures import specs
from tfrio.compat._structures.ragged_tensor import RaggedTensor
from tfrio.errors import InvalidArgumentError, UnimplementedError

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def _value(x: Any, kinds: str = STRING, what: str = "tf.strings") -> Any:
    """A dense or a ragged tensor."""
    x = specs.as_value(x) if isinstance(x, tfrio.RaggedArray) else x
    return x if isinstance(x, RaggedTensor) else checked(x, kinds, what)


def for_each(function: Callable[..., Any]) -> Callable[..., Any]:
    """Defines an op that applies `function` to each entry of its inputs, which broadcast."""

    def kernel(*arrays: Array, **attrs: Any) -> Any:
        return np.frompyfunc(lambda *items: function(*items, **attrs), len(arrays), 1)(*arrays)

    operation = Op(function.__name__.strip("_"), kernel)

    def apply(dtype: DType, first: Any, /, *others: Tensor, kinds: str = STRING, **attrs: Any) -> Any:
        if isinstance(first := _value(first, kinds, operation.name), RaggedTensor):
            return first.with_values(apply(dtype, first.values, *others, kinds=kinds, **attrs))
        inputs = [first, *others]
        return operation(inputs, dtype, reduce(shapes.broadcast, (tensor.dims for tensor in inputs)), **attrs)

    return apply


def into_pieces(function: Callable[..., list[Any]]) -> Callable[..., Any]:
    """Defines an op that cuts each string into pieces, which make a new ragged last axis."""

    def kernel(strings: Array, *others: Array, **attrs: Any) -> Any:
        if any(other.ndim for other in others):
            raise ValueError("the separator must be a scalar")
        rows = [function(string, *(other.item() for other in others), **attrs) for string in strings.flat]
        return [np.array([piece for row in rows for piece in row], object), np.cumsum([0, *map(len, rows)])]

    operation = Op(function.__name__.strip("_"), kernel)

    def apply(dtype: DType, strings: Any, /, *others: Any, **attrs: Any) -> Any:
        if isinstance(strings := _value(strings, STRING, operation.name), Tensor) and len(strings.shape) > 1:
            strings = RaggedTensor.from_tensor(strings)
        if isinstance(strings, RaggedTensor):
            return strings.with_values(apply(dtype, strings.values, *others, **attrs))
        count = shapes.size_of(strings.dims)
        types = [(dtype, (None,)), (dtypes.int64, (None if count is None else count + 1,))]
        pieces, splits = operation.multiple([strings, *(scalar(own, dtypes.string) for own in others)], types, **attrs)
        return RaggedTensor(pieces, splits) if strings.dims else pieces

    return apply


def _text(argument: Any) -> bytes:
    return as_bytes(static(argument))


def _by_character(unit: str) -> bool:
    return choice("unit", unit, "BYTE", "UTF8_CHAR") == "UTF8_CHAR"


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
    if isinstance(x := _value(input), RaggedTensor):
        return x.with_values(length(x.values, unit))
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
    bounds = convert_alike(pos, len)
    dims = shapes.merge(*(integers(bound, "substr").dims for bound in bounds))
    if dims and ((x := _value(input)).shape.rank or 0) > 2 and not shapes.compatible(dims, x.dims):
        raise UnimplementedError(f"substr broadcasts `pos` only up to rank 2, not against the shape {x.shape}")
    return _substr(dtypes.string, input, *bounds, by_character=_by_character(unit))


@for_each
def _change_case(string: bytes, *, method: str, encoding: str) -> Any:
    return getattr(string.decode(errors="replace"), method)().encode() if encoding else getattr(string, method)()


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
    compiled = _pattern(pattern)
    template = patterns.compile_rewrite(_text(rewrite).decode(), compiled.groups)
    return _regex_replace(dtypes.string, input, pattern=compiled, rewrite=template, limit=int(not replace_global))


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


@for_each
def _hash_slowly(string: bytes, *, buckets: int, key: tuple[int, int] | None) -> int:
    return (hashes.murmur(string) if key is None else hashes.sip(string, *key)) % buckets


@export("strings.to_hash_bucket_fast", v1="string_to_hash_bucket_fast")
def to_hash_bucket_fast(input: Any, num_buckets: int, name: Any = None) -> Any:
    if isinstance(strings := _value(input), RaggedTensor):
        return strings.with_values(to_hash_bucket_fast(strings.values, num_buckets))
    return _hash_bucket([strings], dtypes.int64, strings.dims, buckets=integer("num_buckets", static(num_buckets), 1))


@export("strings.to_hash_bucket", v1="string_to_hash_bucket", string_tensor="input")
def to_hash_bucket(input: Any, num_buckets: int, name: Any = None) -> Any:
    return _hash_slowly(dtypes.int64, input, buckets=integer("num_buckets", static(num_buckets), 1), key=None)


@export("strings.to_hash_bucket_strong", v1="string_to_hash_bucket_strong")
def to_hash_bucket_strong(input: Any, num_buckets: int, key: Any, name: Any = None) -> Any:
    integers(key, "to_hash_bucket_strong").shape.assert_is_compatible_with([2])
    return _hash_slowly(dtypes.int64, input, buckets=integer("num_buckets", static(num_buckets), 1), key=static(key))


def _to_number(string: bytes, *, dtype: DType) -> Any:
    with suppress(ValueError, OverflowError):
        is_hex = dtype.is_floating and b"0x" in string.lower()
        number = float.fromhex(string.decode()) if is_hex else float(string) if dtype.is_floating else int(string)
        if b"_" not in string and (dtype.is_floating or dtype.min <= number <= dtype.max):
            return number
    raise ValueError(f"could not convert the string {string!r} to {dtype.name}")


_to_numbers = for_each(_to_number)


def _number_type(value: Any) -> DType:
    dtype = dtypes.as_dtype(value)
    if dtype.kind not in REAL or dtype.size < 4:
        raise DTypeError(f"Text is read as integers or floats of 32 or 64 bits, not as {dtype.name}")
    return dtype


@export("strings.to_number", v1="string_to_number", string_tensor="input")
def to_number(input: Any, out_type: Any = dtypes.float32, name: Any = None) -> Any:
    return _to_numbers(dtypes.as_dtype(out_type), input, dtype=_number_type(out_type))


@for_each
def _decode_json_example(text: bytes) -> Any:
    from google.protobuf import json_format

    try:
        return json_format.Parse(text, tfrio.Example()).SerializeToString()
    except json_format.ParseError as error:
        raise ValueError(error) from None


@export("io.decode_json_example", v1="decode_json_example")
def decode_json_example(json_examples: Any, name: Any = None) -> Any:
    return _decode_json_example(dtypes.string, json_examples)


@op()
def _decode_csv(
    records: Array, *defaults: Array, types: list[DType], comma: bytes, quoted: bool, **options: Any
) -> Any:
    # Group 1 is a quoted field, and group 2 a bare one.
    inner, plain = rb'"((?:[^"]|"")*)"|' * quoted, b'"' * quoted + re.escape(comma)
    field = re.compile(rb"(?:%s([^%s\r\n]*))(?:%s|\Z)" % (inner or b"(?!)()|", plain, re.escape(comma)))
    if any(default.size > 1 or default.ndim > 1 for default in defaults):
        raise ValueError("a column has one default at most")
    columns: list[list[Any]] = [[] for _ in types]
    for record in records.flat:
        texts, at, chosen = list[bytes](), 0, options["chosen"]
        while at < len(record) and not (chosen and len(texts) > chosen[-1]):
            if (match := field.match(record, at)) is None:
                raise ValueError(f"a quote or a line break is out of place in {record!r}")
            texts.append(match[2] if match[1] is None else match[1].replace(b'""', b'"'))
            at = match.end()
        texts += [b""] * record.endswith(comma)
        texts = [texts[place] for place in chosen if place < len(texts)] if chosen else texts
        if len(texts) != len(types):
            raise ValueError(f"expected {len(types)} fields, but {record!r} has {len(texts)}")
        for column, text, default, dtype in zip(columns, texts, defaults, types, strict=True):
            if text and text != options["missing"]:
                column.append(text if dtype is dtypes.string else _to_number(text, dtype=dtype))
            elif default.size:
                column.append(default.item())
            else:
                raise ValueError(f"a field that has no default is missing in {record!r}")
    return [np.array(column, object).reshape(records.shape) for column in columns]


@export(
    "io.decode_csv",
    v1="decode_csv",
    v1_order="records record_defaults field_delim use_quote_delim name na_value select_cols",
)
def decode_csv(
    records: Any,
    record_defaults: Any,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Any = None,
    name: Any = None,
) -> list[Tensor]:
    x, defaults, chosen = checked(records, STRING, "decode_csv"), [*map(convert, record_defaults)], static(select_cols)
    types = [own.dtype if own.dtype is dtypes.string else _number_type(own.dtype) for own in defaults]
    if len(_text(field_delim)) != 1:
        raise InvalidArgumentError(f"field_delim must be one byte, not {field_delim!r}")
    if chosen is not None and (len(chosen) != len(types) or any(a >= b for a, b in pairwise((-1, *chosen)))):
        raise InvalidArgumentError("select_cols must rise from 0 or more, and have one entry for each default")
    options = {"comma": _text(field_delim), "quoted": use_quote_delim, "missing": _text(na_value), "chosen": chosen}
    return _decode_csv.multiple([x, *defaults], [(dtype, x.dims) for dtype in types], types=types, **options)


@for_each
def _as_string(value: Any, *, template: bytes) -> Any:
    if isinstance(value, complex):
        return b"(%s,%s)" % (_printf(template, value.real), _printf(template, value.imag))
    return (b"true" if value else b"false") if isinstance(value, bool) else _printf(template, value)


def _printf(template: bytes, value: Any) -> Any:
    """C pads only finite numbers with zeros."""
    return (template if isinstance(value, bytes) or math.isfinite(value) else template.replace(b"%0", b"%")) % value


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
    x = _value(input, NUMBER + BOOL + STRING, "as_string")
    if scientific and shortest:
        raise InvalidArgumentError("Give `scientific` or `shortest`, but not both")
    if x.dtype.kind not in INEXACT and (scientific or shortest or precision >= 0):
        raise InvalidArgumentError(f"`precision`, `scientific` and `shortest` are for floats, not for {x.dtype.name}")
    letter = ("g" if shortest else "e" if scientific else "f") if x.dtype.kind in INEXACT else "d"
    flags = (
        choice("fill", fill, "", *" +-0#") + f"{width if width > 0 else ''}{f'.{precision}' if precision >= 0 else ''}"
    )
    template = f"%{flags}{'s' if x.dtype is dtypes.string else letter}".encode()
    return _as_string(dtypes.string, x, kinds=NUMBER + BOOL + STRING, template=template)


@export("strings.join", v1="string_join")
def join(inputs: Any, separator: Any = "", name: Any = None) -> Any:
    parts = [_value(part) for part in inputs]
    reduce(shapes.merge, (part.dims for part in parts if isinstance(part, Tensor) and part.dims), shapes.unknown(None))
    return reduce(lambda left, right: left + scalar(separator) + right, parts or [convert(b"")])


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
def _split_string(string: bytes, separator: bytes, *, limit: int) -> list[bytes]:
    if not limit:
        return [string]
    pieces = string.split(separator or None, limit)
    # Unlike Python, TensorFlow gives what is left after the last word that it may split off, even if that is nothing.
    return [*pieces, b""] if not separator and len(pieces) == limit else pieces


@export("strings.split")
def split(input: Any, sep: Any = None, maxsplit: int = -1, name: Any = None) -> Any:
    return _split_string(dtypes.string, input, b"" if sep is None else sep, limit=maxsplit)


def _as_result_type(pieces: Any, result_type: str) -> Any:
    is_sparse = choice("result_type", result_type, "SparseTensor", "RaggedTensor") == "SparseTensor"
    return pieces.to_sparse() if is_sparse else pieces


@export(v1="strings.split")
def split_v1(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: Any = None,
) -> Any:
    strings = _value(source if input is None else input)
    return _as_result_type(split(strings[None] if strings.dims == () else strings, sep, maxsplit), result_type)


@into_pieces
def _split_at_any(string: bytes, delimiters: bytes, *, skip_empty: bool) -> list[bytes]:
    pieces = re.split(b"[%s]" % re.escape(delimiters), string) if delimiters else [bytes([byte]) for byte in string]
    return [piece for piece in pieces if piece or (string and not skip_empty)]


@export(v1="string_split")
def string_split(
    source: Any,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: Any = None,
) -> Any:
    delimiters = next(own for own in (delimiter, sep, " ") if own is not None)
    strings = shaping.ensure_shape(checked(source, STRING, "string_split"), [None])
    return _as_result_type(_split_at_any(dtypes.string, strings, delimiters, skip_empty=skip_empty), result_type)


@export("strings.bytes_split")
def bytes_split(input: Any, name: Any = None) -> Any:
    return _split_at_any(dtypes.string, input, b"", skip_empty=True)


def _stand_in(errors: str, code: int) -> str | None:
    """What takes the place of a bad character, or None if that is an error."""
    if not 0 <= code < 0x110000:
        raise ValueError(f"replacement_char {code} is not a code point")
    return {"replace": chr(code), "ignore": ""}.get(errors)


@into_pieces
def _unicode_decode(string: bytes, *, encoding: str, errors: str, code: int, controls: bool, offsets: bool) -> Any:
    stand_in, found, at = _stand_in(errors, code), [], 0
    while at < len(string):
        try:
            letters, resume = string[at:].decode(encoding), None
        except UnicodeDecodeError as error:
            if stand_in is None:
                raise
            letters, resume = string[at : at + error.start].decode(encoding), at + error.end
        for letter in letters:
            found.append(at if offsets else code if controls and letter < " " else ord(letter))
            at += len(letter.encode(encoding)) if offsets else 0
        if resume is None:
            break
        found += [at if offsets else code] * bool(stand_in)
        at = resume
    return found


@for_each
def _encode_character(point: int, *, encoding: str, errors: str, code: int) -> bytes:
    stand_in = _stand_in(errors, code)
    letter = chr(point) if 0 <= point < 0x110000 and not 0xD800 <= point < 0xE000 else stand_in
    if letter is None:
        raise ValueError(f"{point} is not the code point of a character")
    return letter.encode(encoding)


def _on_errors(errors: str, code: int) -> dict[str, Any]:
    return {"errors": choice("errors", errors, "strict", "replace", "ignore"), "code": code}


def _encoded(points: Any, encoding: str, errors: str, code: int) -> Any:
    choice("encoding", encoding, "UTF-8", "UTF-16-BE", "UTF-32-BE")
    points = points if isinstance(points, RaggedTensor) else convert(points, dtypes.int32)
    return _encode_character(dtypes.string, points, kinds=INTEGER, encoding=encoding, **_on_errors(errors, code))


def _unicode_readers(suffix: str) -> None:
    def decode(
        input: Any,
        input_encoding: str,
        errors: str = "replace",
        replacement_char: int = 0xFFFD,
        replace_control_characters: bool = False,
        name: Any = None,
    ) -> Any:
        try:  # Python takes the machine's byte order where the name has none, and TensorFlow does not.
            refuse("strings.unicode_decode", input_encoding=input_encoding if "".encode(input_encoding) else None)
        except LookupError:
            raise InvalidArgumentError(f"input_encoding {input_encoding!r} is unknown") from None
        options = _on_errors(errors, replacement_char)
        read = partial(_unicode_decode, encoding=input_encoding, controls=replace_control_characters, **options)
        points = read(dtypes.int32, input, offsets=False)
        return (points, read(dtypes.int64, input, offsets=True)) if suffix else points

    def split(
        input: Any, input_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD, name: Any = None
    ) -> Any:
        found = decode(input, input_encoding, errors, replacement_char)
        letters = _encoded(found[0] if suffix else found, input_encoding, errors, replacement_char)
        return (letters, found[1]) if suffix else letters

    export(f"strings.unicode_decode{suffix}")(decode)
    export(f"strings.unicode_split{suffix}")(split)


_unicode_readers("")
_unicode_readers("_with_offsets")


@export("strings.unicode_encode")
def unicode_encode(
    input: Any, output_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD, name: Any = None
) -> Any:
    return reduce_join(_encoded(input, output_encoding, errors, replacement_char), -1)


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
    if not re.fullmatch(rb"[\w-]*={0,2}", string) or (string.endswith(b"=") and len(string) % 4):
        raise ValueError(f"{string[:40]!r} is not web-safe base64")
    return base64.b64decode(string + b"=" * (-len(string) % 4), b"-_", validate=True)


@export("io.decode_base64", v1="decode_base64")
def decode_base64(input: Any, name: Any = None) -> Any:
    return _decode_base64(dtypes.string, input)
