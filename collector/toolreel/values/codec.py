"""JSON text in and out, for values that are already JSON."""

import hashlib
import json
from typing import Any

import msgspec

Json = Any
JsonObject = dict[str, Any]

encode_strict = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode
decode_strict = msgspec.json.Decoder().decode


def encode(value: Json) -> bytes:
    """Compact JSON with keys in their given order. A lone surrogate, which UTF-8 cannot hold, is spelled out."""
    try:
        return encode_strict(value)
    except UnicodeEncodeError:
        return encode_strict(_mended(msgspec.to_builtins(value)))


def encode_sorted(value: Json) -> bytes:
    """`encode` with keys in order."""
    try:
        return _encode_sorted(value)
    except (UnicodeEncodeError, TypeError):  # a lone surrogate, or a key that is a number
        return _encode_sorted(loads(encode(value)))


def with_spaces(data: bytes) -> bytes:
    """Encoded JSON, spaced as `json.dumps` does it."""
    return msgspec.json.format(data, indent=0)


def dumps(value: Json) -> str:
    return encode(value).decode()


def loads(text: str | bytes) -> Json:
    """Parse JSON, including what Python writes beyond the standard: NaN and lone surrogates. Raises ValueError."""
    try:
        return decode_strict(text)
    except ValueError:
        return json.loads(text)


def mend(text: str) -> str:
    """The text with each lone surrogate spelled out as a backslash escape."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def digest(data: bytes) -> str:
    """The content address of a message or result: 80 bits of its SHA-256."""
    return hashlib.sha256(data).hexdigest()[:20]


def _mended(value: Json) -> Json:
    if isinstance(value, str):
        return mend(value)
    if isinstance(value, dict):
        return {_mended(key): _mended(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mended(item) for item in value]
    return value
