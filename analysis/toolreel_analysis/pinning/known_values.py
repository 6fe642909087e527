"""The values of personal fields, found again in any text at a cost that does not grow with their number."""

import re
from collections import defaultdict
from collections.abc import Callable

from toolreel_analysis.pinning.contacts import LETTER

_TOKEN = re.compile(rf"\\[nrt]|[{LETTER}]+|\S")
_INSIDE_WORD = re.compile(rf"(?<=[{LETTER}])[{LETTER}]")


class KnownValues:
    """A single word keeps its case, or hiding "Will" would take every "will" with it. Anything longer need not."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._lengths: dict[str, set[int]] = defaultdict(set)
        """Of the values that start with each token."""

    def __contains__(self, text: str) -> bool:
        return _key(text) in self._values

    def add(self, value: str) -> bool:
        """Whether it is new. A very short value is passed over: elsewhere, that text is most likely something else."""
        shortest = 5 if value.replace(".", "").isdigit() else 3 if value.isascii() else 2
        if len(value := value.strip()) < shortest or value in self or not (first := _TOKEN.match(value)):
            return False
        self._values.add(_key(value))
        self._lengths[first[0].lower()].add(len(value))
        return True

    def sub(self, replacement: Callable[[str], str], text: str) -> str:
        pieces, done = [], 0
        for token in _TOKEN.finditer(text) if self._values else ():
            if (lengths := self._lengths.get(token[0].lower())) and (start := token.start()) >= done:
                ends = sorted((start + length for length in lengths), reverse=True)
                end = next((it for it in ends if text[start:it] in self and not _INSIDE_WORD.match(text, it)), None)
                if end is not None:
                    pieces += [text[done:start], replacement(text[start:end])]
                    done = end
        return "".join([*pieces, text[done:]])


def _key(value: str) -> str:
    return value if value.isalpha() else value.lower()
