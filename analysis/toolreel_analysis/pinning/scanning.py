"""Runs a pattern only near its clue. Python's patterns can look behind, but read text fifty times slower than RE2."""

import re
from collections.abc import Iterator

import re2

_BLOCK = 4000
_REACH = 1000
"""No match is longer than this, with what it looks ahead at."""
_SHORT = 40
"""Fewer characters than this are read in the time that it takes to call RE2."""


class Scanner:
    """A pattern with a clue, which is an RE2 pattern that matches somewhere within each of its matches."""

    def __init__(self, pattern: str, *, clue: str) -> None:
        self.pattern = re.compile(pattern)
        self.match, self.fullmatch = self.pattern.match, self.pattern.fullmatch
        self._clue = re2.compile(clue.replace(r"\d", r"\p{Nd}").encode())  # in Python, any script's digits count

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        return self.pattern.finditer(text) if len(text) < _SHORT else self._by_block(text)

    def _by_block(self, text: str) -> Iterator[re.Match[str]]:
        done = 0
        for start in range(0, len(text), _BLOCK):
            end = start + _BLOCK + _REACH
            if self._clue.search(_for_re2(text[start:end])):
                for match in self.pattern.finditer(text, max(start, done), end):
                    if match.start() >= start + _BLOCK:
                        break
                    done = match.end()
                    yield match


def _for_re2(text: str) -> bytes:
    """Where case is ignored, Python takes the Turkish forms of "i" for that letter, and RE2 does not."""
    return text.replace("\u0130", "I").replace("\u0131", "i").encode(errors="replace")
