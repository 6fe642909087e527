"""The notation that word lists and phrases are written in, and how they are compiled.

Everything that is matched against a result of unbounded length is RE2, which takes linear time and compiles a long
list of words a hundred times faster than `re` does.
"""

import re
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import re2

Name = TypeVar("Name", bound=str)

PAUSE = "(<s>|[:,])"
"""The edge of a clause, in a sentence as `signals.words` writes it."""


def either(alternatives: str) -> str:
    """One group from regular expressions separated by `; ` or line ends, sorted so that RE2 shares their prefixes."""
    parts = {part.strip() for line in alternatives.splitlines() for part in line.split("; ")}
    return "(" + "|".join(sorted(parts - {""})) + ")"


def alternatives_of(group: str) -> set[str]:
    """The parts that `either` made a group from."""
    return set(re.findall(r"(?:[^|()]|\([^()]*\))+", group[1:-1]))


def gap(words: int) -> str:
    """Up to this many words, each with its trailing space."""
    return rf"([^ ]+ ){{0,{words}}}"


def compile_re2(pattern: str) -> Any:
    """Compile for UTF-8 bytes. Groups do not capture."""
    return re2.compile(pattern.encode(), _options())


class PatternSet(Generic[Name]):
    """Named patterns, all tried in one pass over a text."""

    def __init__(self, patterns: Mapping[Name, str]) -> None:
        self._names = list(patterns)
        self._set = re2.Set.SearchSet(_options())
        for pattern in patterns.values():
            self._set.Add(pattern)
        self._set.Compile()

    def matching(self, text: str) -> set[Name]:
        return {self._names[index] for index in self._set.Match(text.encode(errors="replace")) or ()}


def _options() -> Any:
    options = re2.Options()
    options.never_capture = True
    options.max_mem = 256 << 20  # room for the automaton's states, which are built as the text calls for them
    return options
