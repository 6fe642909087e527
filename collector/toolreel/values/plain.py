"""Any Python value as JSON, and back.

What JSON has no form for becomes a one-key object such as `{"$bytes": "..."}`, so different values stay different.
"""

import base64
import dataclasses
import math
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

import msgspec

from toolreel.values.codec import Json, dumps, encode, encode_sorted, loads, mend

MAX_DEPTH = 100
_MAX_INT = 10**300  # beyond this, JSON parsers read infinity and Python soon refuses to print the digits

# Most values are plain JSON already. A round trip that gives an equal value shows so faster than a walk in Python can;
# whatever fails it, by raising or by coming back changed, is walked.
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode
_decode_canonical = msgspec.json.Decoder(float_hook=lambda digits: _whole(float(digits))).decode

_TAGS: list[tuple[type | tuple[type, ...], str, Callable[[Any], Json], Callable[[Any], object]]] = [
    ((bytes, bytearray, memoryview), "$bytes", lambda data: base64.b64encode(data).decode(), base64.b64decode),
    (datetime, "$datetime", lambda moment: moment.isoformat(), datetime.fromisoformat),
    (date, "$date", lambda day: day.isoformat(), date.fromisoformat),
    (time, "$time", lambda clock: clock.isoformat(), time.fromisoformat),
    (timedelta, "$seconds", timedelta.total_seconds, lambda seconds: timedelta(seconds=seconds)),
    (Decimal, "$decimal", str, Decimal),
    (UUID, "$uuid", str, UUID),
]
_REVIVERS: dict[str, Callable[[Any], object]] = {
    **{tag: revive for _, tag, _, revive in _TAGS},
    "$float": float,
    "$int": lambda digits: int(digits, 16),
    "$text": lambda escaped: escaped.encode().decode("unicode_escape"),
}


def plain(value: object) -> Json:
    """A JSON-ready copy of any value. It never raises and never consumes an iterator."""
    return _walk(value, False, set())


def canonical(value: object) -> str:
    """Canonical JSON, version 1: keys sorted by code point, compact, UTF-8, and `10.0` written as `10`."""
    return encode_canonical(value).decode()


def encode_canonical(value: object) -> bytes:
    try:
        copy = _decode_canonical(_encode(value))
        if copy == value:
            return encode_sorted(copy)
    except Exception:  # see `_encode`
        pass
    return encode_sorted(_walk(value, True, set()))


def revive(value: Json) -> Any:
    """Undo `plain` for the standard library's scalar types. Nothing is imported or evaluated."""
    if isinstance(value, list):
        return [revive(item) for item in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and (reviver := _REVIVERS.get(next(iter(value)))):
        try:
            return reviver(*value.values())
        except (ValueError, TypeError, ArithmeticError, AttributeError):
            return value
    return {key: revive(item) for key, item in value.items()}


def render(value: object) -> tuple[str, bool]:
    """A return value as text, and whether that text is JSON.

    The spacing is that of `json.dumps`, with which most loops hand a result to the model, so the store holds it once.
    """
    if type(value) is str and value.isascii():
        return value, False
    try:
        data = _encode(value)
        is_plain = not isinstance(value, str) and _decode(data) == value
    except Exception:  # see `_encode`
        is_plain = False
    if not is_plain:
        if isinstance(ready := plain(value), str):
            return ready, False
        data = encode(ready)
    return msgspec.json.format(data, indent=0).decode(), True


def unrender(text: str, is_json: bool) -> Any:
    """The value that `render` was given, as far as JSON and `revive` keep it."""
    return revive(loads(text)) if is_json else text


def _walk(value: Any, canonical: bool, path: set[int]) -> Json:
    kind = type(value)
    if kind is str:
        return value if value.isascii() or mend(value) == value else {"$text": value.encode("unicode_escape").decode()}
    if kind is int:
        return value if -_MAX_INT < value < _MAX_INT else {"$int": hex(value)}
    if kind is float:
        if not math.isfinite(value):
            return {"$float": repr(value)}
        return _whole(value) if canonical else value
    if value is None or kind is bool:
        return value
    identity = id(value)
    if identity in path or len(path) >= MAX_DEPTH:
        return {"$circular" if identity in path else "$too_deep": kind.__name__}
    path.add(identity)
    walked: Json
    if kind is dict:
        walked = {_key(key, value): _walk(item, canonical, path) for key, item in list(value.items())}
    elif kind is list or kind is tuple:
        walked = [_walk(item, canonical, path) for item in value]
    else:
        try:
            walked = _walk(_simpler(value, canonical), canonical, path)
        except Exception:  # the application's own `__repr__` or serializer failed
            walked = {"$object": object.__repr__(value)}
    path.remove(identity)
    return walked


def _whole(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < _MAX_INT else number


def _key(key: object, owner: dict[object, object]) -> str:
    ready = key if type(key) is str and key.isascii() else plain(key)
    text = ready if isinstance(ready, str) else dumps(ready)
    return f"${type(key).__name__}:{text}" if not isinstance(key, str) and text in owner else text


def _simpler(value: Any, canonical: bool) -> object:
    """One step towards JSON for a value that is not exactly one of JSON's types."""
    if isinstance(value, Enum):
        return value.value
    if canonical and isinstance(value, Decimal) and value.is_finite():
        digits = f"{value:f}" if abs(value.adjusted()) < 300 else str(value)
        return {"$decimal": digits.rstrip("0").rstrip(".") if "." in digits and "E" not in digits else digits}
    for kinds, tag, spell, _ in _TAGS:
        if isinstance(value, kinds):
            return {tag: spell(value)}
    if isinstance(value, str):
        return str.__str__(value)
    for kinds, convert in ((int, int), (float, float), (PurePath, str), (Mapping, dict), ((list, tuple), list)):
        if isinstance(value, kinds):
            return convert(value)
    return _contents(value)


def _contents(value: Any) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value, key=canonical)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_dump"):
        return value.model_dump(by_alias=True, warnings=False)
    return {"$object": repr(value)}
