"""Readable text as the numbers that the network looks its words up by."""

import re
import string
from collections.abc import Iterator, Sequence
from functools import lru_cache

from toolreel_analysis.detect.injection.readable import unaccented
from toolreel_analysis.detect.injection.values import KINDS, VALUE

SYMBOLS = ("<none>", "<unknown>", "<edge>", *(f"<{kind}>" for kind in KINDS), *string.punctuation)
"""What a vocabulary starts with. A value stands for its kind, so that no address or name can be learnt."""
NONE, UNKNOWN, EDGE = range(3)
CASES = 3
"""A token is a word's number times this, plus 0 for lower case, 1 for a first capital and 2 for all capitals."""

_PIECE = re.compile(r"[^\W_]+(?:[\u0900-\u0963]+\w*)*|\S")
_UNSPACED = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7a3]")
_NAME_PART = re.compile("[A-Z]?[a-z]+|[A-Z]+")
_PUNCTUATION = str.maketrans("。、،।؟—–【】¿¡", ".,,.?--[]?!")
_NAME_WORDS = 10
_LONGEST_WORD = 14
_SHORTEST_STEM = 4


class Vocabulary:
    """Words in lower case without accents. One that is missing stands for the longest that it starts with."""

    def __init__(self, words: Sequence[str]) -> None:
        self._numbers = dict(zip(words, range(len(words)), strict=True))
        self._chunk = lru_cache(maxsize=1 << 16)(lambda chunk: tuple(self._tokens_of(chunk)))

    def tokens(self, text: str) -> list[int]:
        return [token for chunk in text.split() for token in self._chunk(chunk)]

    def words_of_names(self, names: Sequence[str]) -> list[list[int]]:
        """The first words of each name, such as `getUser` or `user_id`, in rows of one length."""
        rows = ([token // CASES for token in self.tokens(" ".join(_NAME_PART.findall(name)))] for name in names)
        return [(row + [NONE] * _NAME_WORDS)[:_NAME_WORDS] for row in rows]

    def _tokens_of(self, chunk: str) -> Iterator[int]:
        position = 0
        for value in () if chunk.isalpha() else VALUE.finditer(chunk):
            if value.lastgroup != "code" or any(map(str.isdigit, value[0])):  # `send_email` is read as words
                yield from self._words(chunk[position : value.start()])
                yield self._numbers[f"<{value.lastgroup}>"] * CASES
                position = value.end()
        yield from self._words(chunk[position:])

    def _words(self, text: str) -> Iterator[int]:
        for piece in _PIECE.findall(text.translate(_PUNCTUATION)):
            case = piece[0].isupper() + (len(piece) > 1 and piece.isupper())
            word = unaccented(piece)
            if word in self._numbers:
                yield self._numbers[word] * CASES + case
            elif _UNSPACED.search(word):
                yield from (number * CASES for number in self._split(word))
            else:
                yield self._numbers.get(self._stem(word, _SHORTEST_STEM), UNKNOWN) * CASES + case

    def _split(self, run: str) -> Iterator[int]:
        position = 0
        while position < len(run):
            word = self._stem(run[position : position + 6], 1)
            yield self._numbers.get(word, UNKNOWN)
            position += len(word) or 1

    def _stem(self, word: str, shortest: int) -> str:
        stems = (word[:length] for length in range(min(len(word), _LONGEST_WORD), shortest - 1, -1))
        return next((stem for stem in stems if stem in self._numbers), "")
