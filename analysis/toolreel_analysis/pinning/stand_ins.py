"""Placeholders that count up in order of appearance. They are not computed from the value, so they confirm no guess."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from string import ascii_lowercase

from toolreel.redaction.rules import PLACEHOLDER
from toolreel_analysis.pinning.contacts import EMAIL, NUMBER, PHONE, digits_of, is_introduced_as_phone
from toolreel_analysis.pinning.known_values import KnownValues

_CODE_LENGTH = 14
_LOCAL_DIGITS = 9  # what is left of a phone number without its country's prefix
_SHORTEST_DIGEST = 8
_HEX = re.compile(rf"(?<![0-9A-Za-z])[0-9a-f]{{{_SHORTEST_DIGEST},64}}(?![0-9A-Za-z])")
_NAMED_DIGEST = re.compile(r"(?:action_id|idempotency_key)\W{1,8}([0-9a-f]{8,64})\b|\b([0-9a-f]{8,64})-p\d")
"""Keys and cursors from the guarded loop, also those that an earlier run left in the history."""
_PERSONS_NAME = re.compile(r"[^\W\d_][\w'.-]*(?: [^\W\d_][\w'.-]*){1,3}")
_PLACEHOLDERS = re.compile(r"(\[redacted:[a-z0-9_]+:[a-z]{14}\])")


class StandIns:
    """Replaces addresses, phone numbers, and whatever it has been asked to `hide`, in free text."""

    def __init__(self) -> None:
        self.lessons = 0
        """Counts what it has learnt to hide. While that stays the same, so does what becomes of any text."""
        self._placeholders: dict[str, str] = {}
        self._known = KnownValues()
        self._phones: set[str] = set()
        self._digests: dict[str, str] = {}
        self._hashed: set[str] = set()
        self._steps: list[Callable[[str], str]] = [
            lambda text: EMAIL.sub(self._email, text) if "@" in text or "%40" in text else text,
            partial(_HEX.sub, self._digest),
            partial(PHONE.sub, lambda match: self.phone(match[0])),
            partial(self._known.sub, self._personal),
            partial(NUMBER.sub, self._number),
        ]

    def hide(self, value: str) -> str:
        """The placeholder for a personal field's value. Unless it is very short, it is now replaced everywhere."""
        if not PLACEHOLDER.sub("", value).strip() or EMAIL.fullmatch(value) or PHONE.fullmatch(value):
            return self.text(value)
        for spelling in (value, *_name_parts(value)):
            self.lessons += self._known.add(spelling)
        return self._personal(value)

    def phone(self, number: str) -> str:
        local = digits_of(number)[-_LOCAL_DIGITS:]
        self.lessons += local not in self._phones
        self._phones.add(local)
        return self._placeholder("phone", digits_of(number), number)

    def hide_digest(self, digest: str) -> None:
        """Replace this hash, or its start, from now on: it was computed over what is hidden."""
        start = digest[:_SHORTEST_DIGEST]
        if len(digest) > len(self._digests.get(start, "")):
            self._digests[start] = digest
            self.lessons += 1

    def knows_number(self, number: str) -> bool:
        return number in self._known or number[-_LOCAL_DIGITS:] in self._phones

    def text(self, text: str) -> str:
        for key, cursor in _NAMED_DIGEST.findall(text):
            self.hide_digest(key or cursor)
        text = PLACEHOLDER.sub(lambda match: self._placeholder(match[1], match[0]), text)
        for step in self._steps:
            pieces = _PLACEHOLDERS.split(text)
            text = "".join(piece if at % 2 else step(piece) for at, piece in enumerate(pieces))
        return text

    def _email(self, match: re.Match[str]) -> str:
        address = match[0].replace("%40", "@").replace("%2B", "+")
        return self._placeholder("email", address.lower(), address)

    def _digest(self, match: re.Match[str]) -> str:
        is_hidden = self._digests.get(match[0][:_SHORTEST_DIGEST], "").startswith(match[0])
        return self._placeholder("digest", match[0]) if is_hidden else match[0]

    def _number(self, match: re.Match[str]) -> str:
        is_known = digits_of(match[0])[-_LOCAL_DIGITS:] in self._phones
        return self.phone(match[0]) if is_known or is_introduced_as_phone(match) else match[0]

    def _personal(self, value: str) -> str:
        """A name is replaced word by word, so that "Dear Ana" still goes with "Ana Silva"."""
        parts = _name_parts(value.title()) and value.split(" ")
        self._hide_hashes_of(value, value.lower())
        return " ".join(self._placeholder("personal", part.casefold()) for part in parts or [value])

    def _placeholder(self, kind: str, value: str, spelling: str | None = None) -> str:
        if spelling is not None:
            self._hide_hashes_of(value, spelling)
        if value not in self._placeholders:
            self._placeholders[value] = f"[redacted:{kind}:{_code(len(self._placeholders))}]"
        return self._placeholders[value]

    def _hide_hashes_of(self, *values: str) -> None:
        """Applications hash an address to make an id or an avatar's URL."""
        for value in set(values) - self._hashed:
            self._hashed.add(value)
            for algorithm in ("md5", "sha1", "sha256"):
                self.hide_digest(hashlib.new(algorithm, value.encode(), usedforsecurity=False).hexdigest())


def renumbered(text: str) -> str:
    """With each kind of placeholder counting up from the top, so that equal runs give equal files."""
    kinds: dict[str, dict[str, int]] = defaultdict(dict)

    def renumber(match: re.Match[str]) -> str:
        numbers = kinds[match[1]]
        return f"[redacted:{match[1]}:{_code(numbers.setdefault(match[2], len(numbers)))}]"

    return PLACEHOLDER.sub(renumber, text)


def _name_parts(value: str) -> list[str]:
    return value.split(" ") if _PERSONS_NAME.fullmatch(value) and all(it[0].isupper() for it in value.split()) else []


def _code(number: int) -> str:
    letters = len(ascii_lowercase)
    return "".join(ascii_lowercase[number // letters**place % letters] for place in reversed(range(_CODE_LENGTH)))
