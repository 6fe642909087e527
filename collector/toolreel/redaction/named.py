"""Finds the value beside a secret-like name in text, whatever its syntax and however deeply it is escaped.

RE2 finds the names. The patterns here then run only at a name, and look a bounded way back.
"""

import re
from collections.abc import Collection, Iterator

import re2

from toolreel.lazy import lazy_pattern
from toolreel.redaction import tables
from toolreel.redaction.names import NAME_HINT, PASSWORD_ABROAD, Meaning, meaning_of
from toolreel.redaction.syntax import JOINT, LOOK_BACK, values_at
from toolreel.redaction.unquoted import Place
from toolreel.redaction.values import is_secret

_LONGEST_NAME = 80
_NAME_START = lazy_pattern(rb"(?:(?![nrt]\\|m[\d;]+\[)[\w.-])*")
"""It reads backwards, and stops at an escaped line break or a terminal's colour."""
_NAME_END = lazy_pattern(rb"(?i:[a-z]{3,10} (?=(?:key|word|phrase|code)\b))?[\w.-]{0,80}(?<!\.)|")
_NAME_ABROAD = lazy_pattern(PASSWORD_ABROAD, re.IGNORECASE)
_LINE_BREAK = lazy_pattern(rb"\n|\\[nr]")
_NAME_LAST = lazy_pattern(rb"""\\*(["']),? ?[\\"']*(?i:name|key)[\\"']*[:=] ?[\\"']+\Z""")
_VALUE_FIELD = lazy_pattern(rb"""(?i:value)[\\"']*[:=] ?[\\"']+\Z""")
_HEADS_COLUMN = lazy_pattern(rb"""[\\" ]{0,40}(?:[,;|\t]|\r?\n|\\+[nr])""")


class NamedSecrets:
    """Knows the built-in names, and the user's `own`."""

    def __init__(self, own: Collection[str]) -> None:
        self._own = {name.lower() for name in own}
        self.hint = "|".join([*(f"(?i:{re.escape(name)})" for name in own), NAME_HINT]).encode()
        """An RE2 pattern that matches wherever `find` could find something."""

    def meaning(self, name: str) -> Meaning | None:
        if name.lower() in self._own:
            return "own"
        return meaning_of(name) if len(name) <= _LONGEST_NAME else None

    def find(self, data: bytes) -> Iterator[tuple[int, int]]:
        """Where each secret starts and ends in UTF-8 text."""
        yield from tables.in_inserts(data, self.meaning)
        yield from tables.in_kubernetes_secrets(data)
        done = table_end = 0
        for hint in re2.compile(self.hint).finditer(data):
            if (at := hint.start()) < done:
                continue
            at += data[at] in b"?&"
            start = at - _match(_NAME_START, data[max(at - _LONGEST_NAME, 0) : at][::-1], 0).end()
            end = hint.end() if _NAME_ABROAD.fullmatch(hint[0].decode()) else _match(_NAME_END, data, at).end()
            name = data[start:end].decode()
            meaning = "key" if name == "key" and data[start - 1 : start] in (b"?", b"&") else self.meaning(name)
            if meaning is None or data.endswith(b"/etc/", 0, start):
                continue
            before = _LINE_BREAK.split(data[max(start - LOOK_BACK, 0) : start])[-1]
            if start >= table_end and _HEADS_COLUMN.match(data, end):
                found, table_end = tables.in_columns(data, start - len(before.rpartition(b': "')[2]), self.meaning)
                yield from found
            first = _value_before(data, start)
            if first and is_secret(name, meaning, data[slice(*first)].decode(errors="replace")):
                yield first
            elif joint := JOINT.match(data, end):
                for value in values_at(data, Place(name, meaning, before, joint)):
                    if value.is_secret or value.end - value.start > LOOK_BACK:  # so that nothing long is read twice
                        done = value.end
                    if value.is_secret:
                        yield value.start, value.end


def _value_before(data: bytes, name_start: int) -> tuple[int, int] | None:
    """Of a pair that is written as `value="Y" name="X"`."""
    if between := _NAME_LAST.search(data, max(name_start - 32, 0), name_start):
        start = data.rfind(between[1], 0, between.start()) + 1
        if _VALUE_FIELD.search(data, max(start - 32, 0), start):
            return start, between.start()
    return None


def _match(pattern: re.Pattern[bytes], data: bytes, at: int) -> re.Match[bytes]:
    found = pattern.match(data, at)
    assert found is not None  # the pattern also matches nothing
    return found
