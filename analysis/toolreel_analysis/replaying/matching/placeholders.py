"""Pairs the recording's placeholders with live values, one to one, without the key that made them."""

import functools
import itertools
import re
import secrets
from collections.abc import Collection, Mapping

import msgspec

from toolreel.config import Config, RedactionConfig
from toolreel.redaction.redactor import Redactor
from toolreel.redaction.rules import PLACEHOLDER

MARK = "[redacted:"
PASSWORD_MARK = f"{MARK}secret:"

_NUMBER = re.compile(r"[+(]*\d[\d ().\-/x]*\d")
_TOKEN = re.compile(r"[\w.~+/=%-]+")
_SHAPES = {
    "email": re.compile(r"[^\s@<>,;]+(?:@|%40)[\w-]+(?:\.[\w-]+)+"),
    "phone": _NUMBER,
    "card": _NUMBER,
    "api_key": _TOKEN,
    "token": _TOKEN,
    "name": re.compile(r"[^\W\d_]+"),
    **dict.fromkeys(("domain", "mailbox"), _TOKEN),
    **dict.fromkeys(("iban", "id_number"), re.compile(r"[A-Za-z\d][A-Z\d ./-]*[A-Za-z\d]")),
    "ip_address": re.compile(r"[\da-fA-F.:]+"),
}
_WORD = re.compile(r"\S+")
_LINE = re.compile(r"\S(?:.*\S)?")
_SETS_PASSWORD = re.compile(r"(?i:pass\w*|pwd|secret) ?[:=] ?\Z")
_ANYTHING = re.compile(r".+", re.DOTALL)
_LONGEST_SHARED = 40
_LONGEST_INSIDE = 16_384  # a private key fits


def pattern_of(stand_ins: Collection[str]) -> re.Pattern[str]:
    """Finds a pin's stand-ins, where they are not part of a longer word or number."""
    if not any(stand_ins):
        return re.compile(r"\A(?!)")  # it fails at once, and not at every character
    initials = re.escape("".join(sorted({text[0] for text in stand_ins if text})))  # quicker to test than the rest
    start = rf"(?=[{initials}])(?:(?<![A-Za-z])|(?<=\\[nrt])|(?![A-Za-z]))(?:(?<!\d)|(?!\d))"
    return re.compile(rf"{start}{_one_of(sorted(stand_ins))}(?!(?<=[a-z])[a-z]|(?<=\d)\d)")


def _one_of(texts: list[str], depth: int = 0) -> str:
    """A pattern for the longest of these sorted texts. Common starts are shared, so that thousands cost no more."""
    if len(texts) == 1 or depth == _LONGEST_SHARED:
        return f"(?:{'|'.join(map(re.escape, reversed(texts)))})"
    groups = itertools.groupby(texts, key=lambda text: text[:1])
    branches = [re.escape(first) + _one_of([text[1:] for text in group], depth + 1) for first, group in groups]
    return f"(?:{'|'.join(reversed(branches))})"


class Placeholders:
    """What each placeholder has stood for so far. Equal placeholders need equal values, and others other values.

    A pin's stand-ins count as placeholders: the application may hold the real value itself, as in its prompt.
    """

    def __init__(self, stand_ins: Mapping[str, str] | None = None) -> None:
        self._stand_ins = stand_ins or {}
        self._any = re.compile(f"{PLACEHOLDER.pattern}|{pattern_of(stand_ins).pattern}") if stand_ins else PLACEHOLDER
        self.values: dict[str, str] = {}
        self.issued: dict[str, str] = {}
        """The secrets behind the placeholders that the replay's own recorder made."""
        self.handed_over: set[str] = set()
        """Those that the application was given in place of a value, and so can only pass on as they are."""

    def are_in(self, text: str) -> bool:
        return MARK in text or bool(self._stand_ins and self._any.search(text))

    def hand_over(self, text: str | None) -> None:
        if text and self.are_in(text):
            self.handed_over.update(match[0] for match in self._any.finditer(text))

    def revealed(self, live: str) -> str:
        """Live text as it was before the replay's own recorder redacted it."""
        return PLACEHOLDER.sub(lambda found: self.issued.get(found[0], found[0]), live) if MARK in live else live

    def match(self, recorded: str, live: str, new: dict[str, str], *, acting: bool) -> bool:
        """Whether `live` is `recorded` with its placeholders filled in. Pairs that this takes are added to `new`.

        In a tool's arguments (`acting`), a placeholder that the application was handed stands for nothing else:
        otherwise an email to the wrong address would pass for one to the right address.
        """
        found = list(self._any.finditer(recorded))
        starts = [*(match.start() for match in found), len(recorded)]
        if not live.startswith(recorded[: starts[0]]):
            return False
        position, pairs = starts[0], dict(new)
        for match, end in zip(found, starts[1:], strict=True):
            placeholder, kind, after = match[0], match[1] or self._stand_ins[match[0]], recorded[match.end() : end]
            is_last = match is found[-1]
            if live.startswith(placeholder + after, position):
                position += len(placeholder + after)
                continue
            shape = _shape(kind, live[position - 1 : position], is_whole=is_last and not (position or after))
            if (
                kind == "secret"
                and after[:1] in "\r\n;"
                and _SETS_PASSWORD.search(live, max(position - 20, 0), position)
            ):
                shape = _LINE  # a password that ends its line may hold spaces
            known = self.values.get(placeholder) or pairs.get(placeholder)
            value = _value_at(live, position, after, shape, known, is_last=is_last)
            if value is None or not self._pair(placeholder, _meant(kind, value), pairs, acting=acting):
                return False
            position += len(value + after)
        if position == len(live):
            new.update(pairs)
        return position == len(live)

    def conceal(self, text: str) -> str:
        """The text with each paired value replaced by its placeholder."""
        for placeholder, value in sorted(self.values.items(), key=lambda pair: -len(pair[1])):
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", placeholder, text)
        return text

    def _pair(self, placeholder: str, value: str, pairs: dict[str, str], *, acting: bool) -> bool:
        if (known := self.values.get(placeholder) or pairs.get(placeholder)) is not None:
            return known == value
        taken = value in self.values.values() or value in pairs.values()
        if taken or self.are_in(value) or (acting and placeholder in self.handed_over):
            return False
        pairs[placeholder] = value
        return True


class ScratchRedactor(Redactor):
    """Redacts the replayed run with a throwaway key, or with the recording's placeholder where that is known."""

    placeholders: Placeholders

    @classmethod
    def using(cls, placeholders: Placeholders, config: Config) -> "ScratchRedactor":
        redactor = object.__new__(cls)
        redactor.__dict__.update(vars(_compiled(msgspec.json.encode(config.redaction))), placeholders=placeholders)
        return redactor.for_run()

    def for_run(self, *, isolated: bool = False) -> "ScratchRedactor":
        child = super().for_run(isolated=isolated)
        child.__class__ = ScratchRedactor
        assert isinstance(child, ScratchRedactor)
        return child

    def placeholder(self, kind: str, secret: str) -> str:
        paired = (placeholder for placeholder, value in self.placeholders.values.items() if value == secret)
        placeholder = next(paired, None) or super().placeholder(kind, secret)
        self.placeholders.issued[placeholder] = secret
        return placeholder


@functools.lru_cache(maxsize=8)
def _compiled(settings: bytes) -> Redactor:
    config = Config(redaction=msgspec.json.decode(settings, type=RedactionConfig))
    key = secrets.token_bytes()
    return Redactor.from_config(config, key=lambda: key)


def _shape(kind: str, before: str, *, is_whole: bool) -> re.Pattern[str]:
    """What a value may look like. It is narrow, so that an edit beside a placeholder is not taken for its value."""
    if kind in _SHAPES:
        return _SHAPES[kind]
    if is_whole or kind == "private_key":
        return _ANYTHING
    return _WORD if kind == "secret" and before not in ('"', "'") else _LINE


def _value_at(
    live: str, start: int, after: str, shape: re.Pattern[str], known: str | None, *, is_last: bool
) -> str | None:
    if known is not None and live.startswith(known + after, start):
        return known
    if is_last:
        value = live[start : len(live) - len(after)]
        return value if live.endswith(after) and shape.fullmatch(value) else None
    end = start
    while (end := live.find(after, end + 1, start + _LONGEST_INSIDE + len(after))) >= 0:
        if shape.fullmatch(live, start, end):
            return live[start:end]
    return None


def _meant(kind: str, value: str) -> str:
    return value.replace(" ", "").replace("-", "") if kind == "card" else value
