"""Many texts at once as words and sentences, whether they are prose, JSON, YAML, HTML, CSV or code.

Nothing is parsed, because results are often cut short or mix formats. Each word carries the punctuation before it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toolreel_analysis.detect.injection import characters as c
from toolreel_analysis.detect.injection.characters import Array, Characters, characters, ranges

# More marks, for words
CAPITAL, BLANK_LINE, SHORT_LINE, KEY, OPENS = 1 << np.arange(24, 29, dtype=np.uint32)

LONGEST_SENTENCE = 48  # words; a longer one is cut
PREFIXES = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
"""For each length, the mask that leaves so many letters of a spelling."""

_WRAPPED_LINE = 60  # a line this long may have been folded
_NOT_IN_A_FOLD = BLANK_LINE | c.COLON | c.BRACKET | c.DASH | c.OTHER


class Tokens(NamedTuple):
    """The words of several texts, end to end. The last word of each text is `ROW_END`."""

    characters: Characters
    starts: Array
    ends: Array
    spellings: Array
    """The first eight letters of each word, as one number."""
    marks: Array
    sentences: Array
    """The first word of each sentence, and then the number of words."""
    rows: Array
    """The same for each text."""
    offsets: Array
    """Where each text starts, in the original characters of them all."""


def tokenize(texts: Sequence[str]) -> Tokens:
    separator = f" {c.ROW_END}\n"
    text = characters("\n" + separator.join([*texts, " " * 8]))
    offsets = np.cumsum([1, *(len(each) + len(separator) for each in texts)])
    starts, ends = _words(text)
    _mark_lines(text)
    marks = np.bitwise_or.reduceat(text.marks, np.concatenate([[0], ends]))[:-1]
    initials = text.marks.take(starts)
    marks |= (initials & c.UPPER != 0) * CAPITAL

    eights = np.ndarray(len(text.letters) - 7, "<u8", text.letters, strides=1)
    spellings = eights[starts] & PREFIXES.take(ends - starts, mode="clip")
    unspaced = np.flatnonzero(initials == c.UNSPACED)
    spellings[unspaced] = text.codes[starts[unspaced]] << 8

    rows = np.searchsorted(starts, text.place_of(offsets))
    marks[rows[:-1]] &= ~(SHORT_LINE | BLANK_LINE)  # which would tell of the text before
    opens = _opens_sentence(text, starts, ends, marks)
    opens[rows[:-1]] = opens[rows[1:] - 1] = True
    sentences = _cut(np.append(np.flatnonzero(opens), len(starts)))
    marks[sentences[:-1]] |= OPENS
    return Tokens(text, starts, ends, spellings, marks, sentences, rows, offsets)


def _words(text: Characters) -> tuple[Array, Array]:
    """In scripts that have no spaces, each character is a word."""
    in_word = text.letters != 0
    alone = text.letters == 0xFF
    joined = in_word & ~alone
    joined = joined[1:] & joined[:-1]
    return np.flatnonzero(in_word[1:] & ~joined) + 1, np.flatnonzero(in_word[:-1] & ~joined) + 1


def _mark_lines(text: Characters) -> None:
    newlines = np.flatnonzero(text.marks == c.NEWLINE)
    lengths = np.diff(newlines, prepend=-1)
    text.marks[newlines] |= (lengths < _WRAPPED_LINE) * SHORT_LINE | (lengths <= 2) * BLANK_LINE


def _opens_sentence(text: Characters, starts: Array, ends: Array, marks: Array) -> Array:
    """Whether each word starts a sentence, a field or a cell. The keys of fields are marked on the way."""

    def has(some: Array, wanted: np.uint32) -> Array:
        found: Array = some & wanted != 0
        return found

    after, second_after, before = text.marks.take(ends), text.marks.take(ends + 1), text.marks.take(starts - 1)
    is_capital, is_spaced = has(marks, CAPITAL), has(marks, c.SPACE | c.NEWLINE)
    is_quoted_key = has(after, c.QUOTE) & has(second_after, c.COLON)
    is_bare_key = has(after, c.COLON) & has(marks, c.NEWLINE | c.UNDERSCORE) & ~has(marks, CAPITAL)
    is_key = is_quoted_key | is_bare_key
    marks |= (is_key & ~has(marks, c.DIGIT)) * KEY

    gap_opening = np.roll(after, 1)
    is_abbreviation = (ends - starts <= 1 + is_capital) & has(after, c.STOP) & ~has(marks, c.DIGIT | c.UNSPACED)
    is_run_on = is_capital & has(gap_opening, c.STOP) & has(after, c.SPACE | c.COLON)
    is_dotfile = has(before, c.STOP | c.SLASH) & ~is_capital & has(gap_opening, c.SPACE)
    goes_on = np.roll(is_abbreviation, 1) | is_dotfile | has(marks, c.QUOTE) & ~is_capital
    is_stop = has(marks, c.STOP | c.QUESTION) & (is_spaced | is_run_on) & ~goes_on
    is_new_line = has(marks, c.NEWLINE) & (
        has(marks, _NOT_IN_A_FOLD)
        | has(marks, SHORT_LINE) & has(marks, CAPITAL | c.DIGIT | c.PAREN | c.QUOTE)
        | has(after, c.UNDERSCORE)
    )
    is_new_string = has(before, c.QUOTE) & (has(marks, c.BRACKET) | has(marks, c.COMMA) & has(gap_opening, c.QUOTE))
    is_cell = has(marks, c.CELL | c.ANGLE) | has(marks, c.COMMA) & ~is_spaced & (is_capital | has(before, c.QUOTE))
    opens: Array = is_stop | is_new_line | is_new_string | is_cell | is_key | np.roll(is_key, 1)
    return opens


def _cut(sentences: Array) -> Array:
    cuts = (np.diff(sentences) - 1) // LONGEST_SENTENCE
    if not cuts.any():
        return sentences
    more = np.repeat(sentences[:-1], cuts) + LONGEST_SENTENCE * ranges(np.ones_like(cuts), cuts + 1)
    return np.insert(sentences, np.searchsorted(sentences, more), more)
