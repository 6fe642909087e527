"""Secrets that no pattern would find, remembered from where they were named."""

import json
import os
import re
import threading
from typing import Any
from urllib.parse import quote

import re2

from toolreel.redaction.rules import BUILT_IN

_MOST = 512
_LONGEST = 512

_OPTIONS = re2.Options()
_OPTIONS.max_mem = 64 << 20
_adding = threading.RLock()
os.register_at_fork(before=_adding.acquire, after_in_parent=_adding.release, after_in_child=_adding.release)


class KnownSecrets:
    """The latest secrets, with one pattern that finds each of them, escaped or not."""

    __slots__ = ("_spellings", "pattern")

    def __init__(self) -> None:
        self._spellings: dict[str, str] = {}
        self.pattern: Any = None

    def add(self, secret: str) -> None:
        if secret in self._spellings or len(secret) > _LONGEST:
            return
        escaped = json.dumps(secret, ensure_ascii=False)[1:-1]
        forms = (secret, escaped, json.dumps(escaped, ensure_ascii=False)[1:-1], json.dumps(secret)[1:-1])
        with _adding:
            latest = dict(list(self._spellings.items())[-_MOST:])
            self._spellings = latest | dict.fromkeys((*forms, quote(secret, safe="")), secret)
            longest_first = sorted(self._spellings, key=len, reverse=True)
            self.pattern = re2.compile("|".join(map(re2.escape, longest_first)).encode(), _OPTIONS)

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
    has_rule = any(rule.kind == "api_key" and re2.fullmatch(rule.pattern, secret) for rule in BUILT_IN)
    if is_distinctive(secret) and not has_rule:
        EVERYWHERE.add(secret)
