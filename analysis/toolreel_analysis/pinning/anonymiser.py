"""Takes personal data out of JSON, also where that JSON sits inside a string, whose spacing must not change."""

import functools
import json
import re
from collections.abc import Collection, Iterable, Iterator

from toolreel.values.codec import Json, loads
from toolreel_analysis.pinning.contacts import NUMBER, PHONE_FIELD
from toolreel_analysis.pinning.stand_ins import StandIns

_STRING = r'"(?:[^"\\]|\\.)*+"'
_TOKEN = re.compile(rf"(?P<scalar>{_STRING}|-?\d[\d.eE+-]*)(?P<colon>\s*:)?|[{{\[]|[}}\]]")
_WIRE_FIELDS = ("type", "role", "object", "stop_reason", "finish_reason")
_IDENTIFIER = re.compile(r"[a-z_$]+|\d+\.[\w.]*[a-z]")  # or a stream's channel
_SCHEMA_TYPES = ("string", "integer", "number", "object", "array")
_KEY_FIELDS = ("idempotency_key", "action_id")


class Anonymiser:
    """Call `value` on everything twice, and keep the second: a name may be used before the field that has it.

    Args:
        fields: The names of personal fields, in any case, with or without underscores.
        keep: Values that are never personal, such as a tool's name in a field called `name`.
        digests: Hashes that were computed over the data, and would confirm a guess at it.
    """

    def __init__(self, fields: Collection[str], *, keep: Collection[str], digests: Iterable[str]) -> None:
        self._fields, self._keep = set(map(_folded, fields)), keep
        self._stand_ins = StandIns()
        self._done: dict[tuple[str, str], tuple[int, str]] = {}
        """By text and field, what it became and after how many lessons. Most texts come several times."""
        for digest in digests:
            self._stand_ins.hide_digest(digest)
        names = "|".join("[ _-]?".join(map(re.escape, _folded(name))) for name in fields) or "(?!)"
        self._labelled = re.compile(
            rf"(?im)(?<!\w)(?:{names})\\?[\"']? ?[:=] ?"  # in a repr, or in JSON that is cut off or inside prose
            r"""(?:\\?"([^"\\\n]+)|'([^'\n]+)'|(\d+\b(?![.:/ -]?\w)))"""
            rf"""|^[ \t*-]*+(?:{names}): +([^\s"'](?:.*\S)?)"""  # on a line of its own
            rf"|<(?:{names})>([^<]+)"
        )

    def value(self, value: Json, field: str = "") -> Json:
        """A copy with placeholders. `field` is the name of the personal field that the value is in, if any."""
        if isinstance(value, str):
            return self._string(value, field)
        if isinstance(value, dict):
            return dict(self._entry(name, item, field) for name, item in value.items())
        if isinstance(value, list):
            return [self.value(item, field) for item in value]
        if type(value) in (int, float):
            is_personal = field or self._stand_ins.knows_number(str(value))
            return hidden if is_personal and (hidden := self._string(str(value), field)) != str(value) else value
        return value

    def _entry(self, name: str, value: Json, around: str) -> tuple[str, Json]:
        """Someone whose name is "user" or "text" must not change the structure of a message."""
        if name in _WIRE_FIELDS and isinstance(value, str) and _IDENTIFIER.fullmatch(value):
            return name, value
        field = "" if _is_schema(value) else self._field(name, around)
        return name if _IDENTIFIER.fullmatch(name) else self._stand_ins.text(name), self.value(value, field)

    def _field(self, name: str, around: str) -> str:
        if _folded(name) in self._fields:
            return name
        return around or (name if _is_telling(name) else "")

    def _string(self, text: str, field: str) -> str:
        lessons, done = self._stand_ins.lessons, self._done.get((text, field))
        if done is None or done[0] != lessons:
            done = self._done[text, field] = lessons, self._search(text, field)
        return done[1]

    def _search(self, text: str, field: str) -> str:
        if text in self._keep:
            return text
        if field in _KEY_FIELDS:
            self._stand_ins.hide_digest(text)
        elif PHONE_FIELD.fullmatch(field) and NUMBER.fullmatch(text):
            return self._stand_ins.phone(text)
        elif _folded(field) in self._fields:
            return self._stand_ins.hide(text)
        if _is_json(text):
            return self._json_text(text)
        return "".join(self._prose(text))

    def _prose(self, text: str) -> Iterator[str]:
        done = 0
        for match in self._labelled.finditer(text):
            start, end = match.span(match.lastindex or 0)
            if text[start:end] not in self._keep:
                yield from (self._stand_ins.text(text[done:start]), self._stand_ins.hide(text[start:end]))
                done = end
        yield self._stand_ins.text(text[done:])

    def _json_text(self, text: str) -> str:
        """Token by token. `fields` has, for each open bracket, the personal field around it and the one inside it."""
        fields = [["", ""]]

        def replace(match: re.Match[str]) -> str:
            if match["scalar"] is None:
                fields.append([fields[-1][1]] * 2) if match[0] in "{[" else fields.pop()
                return match[0]
            value = loads(match["scalar"])
            if match["colon"]:
                fields[-1][1] = self._field(value, fields[-1][0])
            hidden = self._stand_ins.text(value) if match["colon"] else self.value(value, fields[-1][1])
            return match[0] if hidden == value else json.dumps(hidden, ensure_ascii=escapes) + (match["colon"] or "")

        escapes = text.isascii()
        return _TOKEN.sub(replace, text)


@functools.lru_cache(maxsize=4096)
def _folded(name: str) -> str:
    return re.sub(r"[ _-]", "", name).casefold()


@functools.lru_cache(maxsize=4096)
def _is_telling(name: str) -> bool:
    """Whether a field's name says that it holds a key or a phone number."""
    return name in _KEY_FIELDS or PHONE_FIELD.fullmatch(name) is not None


def _is_schema(value: Json) -> bool:
    """Whether a field's value is the description of that field in a tool's definition."""
    if not isinstance(value, dict):
        return False
    return "anyOf" in value or "$ref" in value or value.get("type") in _SCHEMA_TYPES


def _is_json(text: str) -> bool:
    try:
        return text.lstrip().startswith(("{", "[")) and loads(text) is not None
    except (ValueError, RecursionError):
        return False
