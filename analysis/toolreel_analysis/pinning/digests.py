"""Hashes that were computed over personal data, and would confirm a guess at it. They become placeholders."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from string import ascii_lowercase

from toolreel.redaction.rules import PLACEHOLDER
from toolreel_analysis.pinning.scanning import Scanner

_CODE_LENGTH = 14
_SHORTEST = 8
_DIGEST = f"[0-9a-f]{{{_SHORTEST},64}}"
_HEX = Scanner(rf"(?<![0-9A-Za-z]){_DIGEST}(?![0-9A-Za-z])", clue=_DIGEST)
_NAMED = Scanner(
    rf"(?:action_id|idempotency_key)\W{{1,8}}({_DIGEST})\b|\b({_DIGEST})-p\d", clue=r"action_id|idempotency_key|-p\d"
)
"""Keys and cursors from the guarded loop, also those that an earlier run left in the history."""


class Digests:
    def __init__(self) -> None:
        self._all: set[str] = set()
        self._longest: dict[str, str] = {}
        self._hashed: set[str] = set()
        self._placeholders: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self._all)

    def add(self, digest: str) -> None:
        """Replace this hash, or its start, from now on."""
        self._all.add(digest)
        start = digest[:_SHORTEST]
        self._longest[start] = max(self._longest.get(start, ""), digest, key=len)

    def add_hashes_of(self, *values: str) -> None:
        """Applications hash an address to make an id or an avatar's URL."""
        for value in set(values) - self._hashed:
            self._hashed.add(value)
            for algorithm in ("md5", "sha1", "sha256"):
                self.add(hashlib.new(algorithm, value.encode(), usedforsecurity=False).hexdigest())

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start and end of each hash, and its placeholder."""
        for match in _NAMED.finditer(text):
            self.add(match[1] or match[2])
        for match in _HEX.finditer(text):
            if self._longest.get(match[0][:_SHORTEST], "").startswith(match[0]):
                yield *match.span(), self.placeholder("digest", match[0])

    def placeholder(self, kind: str, value: str) -> str:
        return self._placeholders.setdefault(value, f"[redacted:{kind}:{_code(len(self._placeholders))}]")


def renumbered(text: str) -> str:
    """With each kind of placeholder counting up from the top, so that equal runs give equal files."""
    kinds: dict[str, dict[str, int]] = defaultdict(dict)

    def renumber(match: re.Match[str]) -> str:
        numbers = kinds[match[1]]
        return f"[redacted:{match[1]}:{_code(numbers.setdefault(match[2], len(numbers)))}]"

    return PLACEHOLDER.sub(renumber, text)


def _code(number: int) -> str:
    letters = len(ascii_lowercase)
    return "".join(ascii_lowercase[number // letters**place % letters] for place in reversed(range(_CODE_LENGTH)))
