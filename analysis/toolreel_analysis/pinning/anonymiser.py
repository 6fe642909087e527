"""Takes personal data out of JSON, also where that JSON sits inside a string, whose spacing must not change."""

import functools
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TypeVar

from toolreel.values.codec import Json, loads
from toolreel_analysis.pinning.fields import Field, describes_a_person, is_bare_name, is_person, kind_of, personal_kind
from toolreel_analysis.pinning.names import looks_like_name
from toolreel_analysis.pinning.stand_ins import StandIns
from toolreel_analysis.pinning.tables import records_in

T = TypeVar("T")

_STRING = r'"(?:[^"\\]|\\.)*+"'
_TOKEN = re.compile(rf"(?P<scalar>{_STRING}|-?\d[\d.eE+-]*)(?P<colon>\s*:)?|[{{\[]|[}}\]]")
_LABELLED = re.compile(
    r"(?<![\w-])(?P<key>[^\W\d][\w-]{0,40}+(?: \w{1,20}+){0,3}?)\\?[\"']? ?[:=] ?"  # in a repr, or JSON in prose
    r"""(?:\\?"([^"\\\n]{1,200})|'([^'\n]{1,200})'|(\d+\b(?![.:/ -]?\w)))"""
    r"""|^[ \t*-]*+(?:\d{1,3}\. \**)?(?P<label>[^\W\d][\w' -]{0,40}+)\**:\** +(?=([^\s"'](?:.*\S)?))"""  # a line
    r"|<(?P<tag>[\w-]{1,40})>([^<]+)",
    re.MULTILINE,
)
_WIRE_FIELDS = ("type", "role", "object", "stop_reason", "finish_reason")
_IDENTIFIER = re.compile(r"[a-z_$]+|\d+\.[\w.]*[a-z]")  # or a stream's channel
_SCHEMA_TYPES = ("string", "integer", "number", "object", "array")
_KEY_FIELDS = ("idempotency_key", "action_id")


class Anonymiser:
    """Replaces personal data. A name may be used before the field that has it, so use it through `settled`.

    Args:
        fields: The names of further personal fields, in any case, with or without underscores.
        keep: Values that are never personal, such as a tool's name in a field called `name`.
        digests: Hashes that were computed over the data, and would confirm a guess at it.
        earlier: The stand-ins that are in the data already.
    """

    def __init__(
        self, fields: Collection[str], *, keep: Collection[str], digests: Iterable[str], earlier: Mapping[str, str]
    ) -> None:
        self._listed, self._keep = set(map(_folded, fields)), keep
        self.stand_ins = StandIns(earlier)
        self._done: dict[tuple[str, Field], tuple[int, str]] = {}
        """By text and field, what it became and after how many lessons. Most texts come several times."""
        for digest in digests:
            self.stand_ins.digests.add(digest)

    def settled(self, attempt: Callable[[], T]) -> T:
        """The result of calls of `value`, which are made again until they teach nothing new."""
        while True:
            lessons, result = self.stand_ins.lessons, attempt()
            if lessons == self.stand_ins.lessons:
                return result

    def value(self, value: Json, field: Field = Field()) -> Json:  # noqa: B008 (a tuple)
        """A copy with stand-ins."""
        if isinstance(value, str):
            return self._string(value, field)
        if isinstance(value, dict):
            self._learn_name(value)
            return dict(self._entry(name, item, field) for name, item in value.items())
        if isinstance(value, list):
            return [self.value(item, field) for item in value]
        if type(value) in (int, float) and (field.kind or self.stand_ins.knows_number(str(value))):
            with suppress(ValueError):
                return loads(hidden := self._string(str(value), field))
            return hidden
        return value

    def _learn_name(self, record: dict[str, Json]) -> None:
        """A bare `name` or `city` is personal if the fields beside it are a person's."""
        for key, value in record.items():
            if isinstance(value, str) and value not in self._keep:
                if is_bare_name(key) and looks_like_name(value) and describes_a_person(list(record)):
                    self.stand_ins.hide(value, "name")
                elif _folded(key) == "city" and describes_a_person(list(record)):
                    self.stand_ins.hide(value, "address")

    def _entry(self, name: str, value: Json, around: Field) -> tuple[str, Json]:
        """Someone whose name is "user" or "text" must not change the structure of a message."""
        if name in _WIRE_FIELDS and isinstance(value, str) and _IDENTIFIER.fullmatch(value):
            return name, value
        field = Field() if _is_schema(value) else self._field(name, around)
        return name if _IDENTIFIER.fullmatch(name) else self._string(name, Field()), self.value(value, field)

    def _field(self, name: str, around: Field) -> Field:
        if name.startswith("$"):  # the tag of a date, say
            return around
        kind = kind_of(name, around.name)
        if around.is_listed or _folded(name) in self._listed:
            return Field(name, kind or around.kind or ("name" if is_bare_name(name) else "other"), is_listed=True)
        return Field(name, kind)

    def _string(self, text: str, field: Field) -> str:
        lessons, done = self.stand_ins.lessons, self._done.get((text, field))
        if done is None or done[0] != lessons:
            done = self._done[text, field] = lessons, self._search(text, field)
        return done[1]

    def _search(self, text: str, field: Field) -> str:
        if text in self._keep:
            return text
        if field.name in _KEY_FIELDS:
            self.stand_ins.digests.add(text)
        if (parsed := _parsed(text)) is not None:
            self.value(parsed, field)  # learns from whole records, which tokens do not show
            return self._json_text(text, field)
        if kind := personal_kind(text, field):
            return self.stand_ins.hide(text, kind)
        if field != Field():  # the rest is the same in any field, so it is done once
            return self._string(text, Field())
        for record in records_in(text, self._is_telling):
            self.value(record)  # learns the cells, which are then found as any known value is
        return "".join(self._prose(text))

    def _is_telling(self, heading: str) -> bool:
        return self._field(heading, Field()).kind is not None or is_person(heading)

    def _prose(self, text: str) -> Iterator[str]:
        labelled = [(match["key"] or match["label"] or match["tag"], match) for match in _LABELLED.finditer(text)]
        around = Field("person" if describes_a_person([label for label, _ in labelled]) else "")
        done = 0
        for label, match in labelled:
            start, end = match.span(match.lastindex or 0)
            field, value = self._field(label, around), text[start:end]
            if match["key"] and not field.kind:  # the words before a key are prose
                field = self._field(label.split()[-1], around)
            kind = personal_kind(value, field, is_prose=match["label"] is not None)
            if kind and start >= done and value not in self._keep:
                yield from (self.stand_ins.text(text[done:start]), self.stand_ins.hide(value, kind))
                done = end
        yield self.stand_ins.text(text[done:])

    def _json_text(self, text: str, field: Field) -> str:
        """Token by token. `fields` has, for each open bracket, the field around it and the one inside it."""
        fields = [[field, field]]

        def replace(match: re.Match[str]) -> str:
            if match["scalar"] is None:
                fields.append([fields[-1][1]] * 2) if match[0] in "{[" else fields.pop()
                return match[0]
            value = loads(match["scalar"])
            if match["colon"]:
                fields[-1][1] = self._field(value, fields[-1][0])
            hidden = self.value(value, Field() if match["colon"] else fields[-1][1])
            return match[0] if hidden == value else json.dumps(hidden, ensure_ascii=escapes) + (match["colon"] or "")

        escapes = text.isascii()
        return _TOKEN.sub(replace, text)


@functools.lru_cache(maxsize=4096)
def _folded(name: str) -> str:
    return re.sub(r"[ _-]", "", name).casefold()


def _is_schema(value: Json) -> bool:
    """Whether a field's value is the description of that field in a tool's definition."""
    if not isinstance(value, dict):
        return False
    return "anyOf" in value or "$ref" in value or value.get("type") in _SCHEMA_TYPES


def _parsed(text: str) -> Json:
    with suppress(ValueError, RecursionError):
        return loads(text) if text.lstrip().startswith(("{", "[")) else None
    return None
