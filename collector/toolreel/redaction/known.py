"""Secrets that no pattern would find, remembered from where they were named."""

import json
import re
from typing import Any
from urllib.parse import quote

import re2

_MOST = 512


class KnownSecrets:
    """The latest secrets, with one pattern that finds each of them, escaped or not."""

    __slots__ = ("_spellings", "pattern")

    def __init__(self) -> None:
        self._spellings: dict[str, str] = {}
        self.pattern: Any = None

    def add(self, secret: str) -> None:
        if secret in self._spellings:
            return
        escaped = json.dumps(secret, ensure_ascii=False)[1:-1]
        forms = (secret, escaped, json.dumps(escaped, ensure_ascii=False)[1:-1], json.dumps(secret)[1:-1])
        latest = list(self._spellings.items())[-_MOST:]
        self._spellings = spellings = dict(latest) | dict.fromkeys((*forms, quote(secret, safe="")), secret)
        self.pattern = re2.compile("|".join(map(re2.escape, sorted(spellings, key=len, reverse=True))).encode())

    def find(self, data: bytes) -> list[tuple[int, int, str]]:
        """Where each secret stands in UTF-8 text. A weak one counts only as a word of its own."""
        found = []
        for match in self.pattern.finditer(data) if self.pattern else ():
            start, end = match.span()
            secret = self._spellings.get(spelling := match.group().decode(), spelling)
            inside_word = _ENDS_WORD.search(data[max(start - 2, 0) : start]) or _STARTS_WORD.match(data, end)
            if is_distinctive(secret) or not inside_word:
                found.append((start, end, secret))
        return found


_ENDS_WORD = re.compile(rb"(?<!\\)\w\Z")
_STARTS_WORD = re.compile(rb"\w")


def is_distinctive(secret: str) -> bool:
    """Whether the same text elsewhere is surely the secret, and not an ordinary word or number."""
    if len(secret) >= 16:
        return True
    return len(secret) >= 7 and not secret.isdigit() and not secret.replace("_", "").isalpha()


EVERYWHERE = KnownSecrets()
"""The distinctive secrets that this process has seen, whichever run or store they came by."""


def learn_credential(secret: str) -> None:
    """Keep a client's own key out of the store, whatever it looks like, unless it is a word such as "test"."""
    if is_distinctive(secret):
        EVERYWHERE.add(secret)
