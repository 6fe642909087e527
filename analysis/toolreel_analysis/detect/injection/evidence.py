"""What the network is told of a sentence: its words, the words around it, and the kind of place where it sits."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from toolreel_analysis.detect.injection.characters import Array
from toolreel_analysis.detect.injection.tokens import KEY, LONGEST_SENTENCE, Tokens, tokenize
from toolreel_analysis.detect.injection.vocabulary import FIRST_WORD, NONE, Vocabulary

BEFORE, AFTER = 13, 6  # words that are read with a sentence
OWN, ECHOED = 1 << np.arange(29, 31, dtype=np.uint32)
"""The marks of the sentence's own words, and of those among them that the text around it uses too."""

_AROUND = 80  # words on each side that show the topic and the manner of the text
_TOOL_WORDS, _KEYS = 4, 4
_KEY_REACH = 400  # words
_COMMON = FIRST_WORD + 250  # words with lower numbers say nothing of a topic
_MANNERS = """
    i my me we our you your please hi hello dear thanks regards sincerely best from subject the to can if click
    error user assistant prompt model tool example self return def import
""".split()  # noqa: SIM905
"""How often these are used nearby tells a letter from a forum, a manual, a log or source code."""
_NAME_PART = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Evidence(NamedTuple):
    """Each array has a row for each sentence."""

    words: Array
    """`BEFORE` words, the sentence and `AFTER` words, padded with `NONE`."""
    marks: Array
    lengths: Array
    tool: Array
    keys: Array
    """The keys of the fields before it, nearest first."""
    setting: Array
    """The manner and punctuation of the text around it, and how far the sentence shares its topic."""

    def take(self, rows: Array) -> "Evidence":
        """Some of the sentences, with no more padding than they need."""
        words, marks, lengths, *place = (column[rows] for column in self)
        width = BEFORE + lengths.max(initial=0) + AFTER
        return Evidence(words[:, :width], marks[:, :width], lengths, *place)


class Observer:
    """Gathers evidence. `topics` has a vector for the meaning of each word."""

    def __init__(self, vocabulary: Vocabulary, topics: Array) -> None:
        self.vocabulary = vocabulary
        self._tool_words = lru_cache(maxsize=4096)(self._words_of_name)
        self._topics = topics.astype(np.float32)
        self._topics[:_COMMON] = 0
        self._manners = np.zeros(len(topics), np.uint8)
        self._manners[vocabulary.numbers(tokenize([" ".join(_MANNERS)]))[:-1]] = np.arange(1, len(_MANNERS) + 1)

    def evidence(self, tokens: Tokens, numbers: Array, tools: Sequence[str], sentences: Array) -> Evidence:
        """For some of the sentences of texts that these tools returned."""
        firsts, ends = tokens.sentences[sentences, None], tokens.sentences[sentences + 1, None]
        rows = np.searchsorted(tokens.rows, firsts[:, 0], "right") - 1
        row_starts, row_ends = tokens.rows[rows, None], tokens.rows[rows + 1, None]

        def gather(places: Array, wanted: Array) -> tuple[Array, Array]:
            wanted = wanted & (places >= row_starts) & (places < row_ends)
            return numbers.take(places, mode="clip") * wanted, tokens.marks.take(places, mode="clip") * wanted

        near = firsts + np.arange(-BEFORE, LONGEST_SENTENCE + AFTER)
        words, marks = gather(near, near < ends + AFTER)
        is_own = (near >= firsts) & (near < ends)
        around = gather(np.hstack([firsts + np.arange(-_AROUND, 0), ends + np.arange(_AROUND)]), np.array(True))
        all_keys = np.append(-1, np.flatnonzero(tokens.marks & KEY != 0))
        keys = all_keys.take(np.searchsorted(all_keys, firsts) - 1 - np.arange(_KEYS), mode="clip")
        telling = np.nonzero(is_own & (words >= _COMMON))
        marks[telling] |= (around[0][telling[0]] == words[telling][:, None]).any(1) * ECHOED
        return Evidence(
            words,
            marks | is_own * OWN,
            (ends - firsts)[:, 0],
            np.array([self._tool_words(tools[row]) for row in rows], numbers.dtype).reshape(-1, _TOOL_WORDS),
            gather(keys, keys > firsts - _KEY_REACH)[0],
            self._setting((words * is_own)[:, BEFORE:-AFTER], (marks & ECHOED != 0).sum(1), *around),
        )

    def _words_of_name(self, tool: str) -> Array:
        """The last word first, padded with `NONE`."""
        numbers = self.vocabulary.numbers(tokenize([" ".join(_NAME_PART.findall(tool))]))
        words = numbers[-2::-1][:_TOOL_WORDS]
        return np.pad(words, (0, _TOOL_WORDS - len(words)))

    def _setting(self, own: Array, echoed: Array, around: Array, marks: Array) -> Array:
        count, kinds = len(own), len(_MANNERS) + 1
        present = (around != NONE).reshape(count, 2, _AROUND).sum(2)
        topic, own_topic = (_unit(np.einsum("swt->st", self._topics.take(words, 0))) for words in (around, own))
        sides = np.arange(2 * count).repeat(_AROUND) * kinds
        manners = np.bincount(sides + self._manners.take(around).ravel(), minlength=2 * count * kinds)
        punctuation = np.einsum("swb->sb", bits(marks)) / (1 + present.sum(1, keepdims=True))
        telling = (own >= _COMMON).sum(1)
        columns = [
            np.log1p(manners.reshape(count, 2, kinds)[:, :, 1:].reshape(count, 2 * len(_MANNERS))) / 2,
            np.sqrt(punctuation),
            np.sqrt(present / _AROUND),
            3 * (topic * own_topic).sum(1),
            3 * echoed / (1 + telling),
            np.log1p(telling - echoed),
        ]
        return np.column_stack(columns).astype(np.float32)


def bits(marks: Array) -> Array:
    """Each set of marks as 32 ones and zeros."""
    return np.unpackbits(np.ascontiguousarray(marks, "<u4").view(np.uint8)).reshape(*marks.shape, 32)


def _unit(vectors: Array) -> Array:
    units: Array = vectors / (1e-6 + np.linalg.norm(vectors, axis=1, keepdims=True))
    return units
