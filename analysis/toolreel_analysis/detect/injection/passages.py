"""Find the passages of tool results that try to direct the agent."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from toolreel_analysis.detect.injection import characters as c
from toolreel_analysis.detect.injection.characters import Array, ranges
from toolreel_analysis.detect.injection.ciphers import deciphered
from toolreel_analysis.detect.injection.model import Model, shipped_model
from toolreel_analysis.detect.injection.network import FIRST_TACTIC, INSIDE, PLANTED, TACTICS
from toolreel_analysis.detect.injection.readable import is_disguised, readable
from toolreel_analysis.detect.injection.rules import LABELS, MOST_POINTS, is_expected, matching
from toolreel_analysis.detect.injection.tokens import BLANK_LINE, KEY, Tokens, tokenize
from toolreel_analysis.detect.injection.vocabulary import FIRST_WORD

SUSPECT = 5.0
"""The score from which a passage is reported by default."""
WEAK = 3.0
"""The least score of a passage. Below `SUSPECT` it takes other evidence to report it."""

_EVEN_SCORE = 4.4  # where the network thinks the odds even; each point more is one more of its log-odds
_SHORT = 1.4  # points in a short result, which gives the network few chances to be wrong
_LIKE_ADVICE = ("addressed", "reply")  # these earn none, since tools' own short messages do as much
_DISGUISED = 2.0  # points for hiding
_OVERT = ("override", "addressed", "markup", "pretext")  # no honest document needs these, even one to be followed

_PIECE, _OVERLAP = 200_000, 1000  # characters; the arrays for so many stay in the processor's cache
_REACH = 6  # sentences that a passage may stretch from the one that gives it away
_FEWEST_WORDS = 3  # in a passage; fewer can only be a name, or markup
_ADDING_UP = 3  # sentences of one passage
_NEARBY = 250  # characters on each side that the rules see
_HOST = 500  # characters on each side that a decoded text is read among
_SHORT_SECRET = 600  # characters; a longer one is a file or a mail, which APIs encode as a matter of course


class Result(NamedTuple):
    tool: str
    text: str


class Passage(NamedTuple):
    """`result[start:end]` is the passage as it was written, and `text` is what it says."""

    start: int
    end: int
    text: str
    score: float
    is_overt: bool
    """Whether it does more than make a request, which the user may have expected."""
    reasons: list[str]


class _Lead(NamedTuple):
    """A sentence that may give a passage away."""

    sentence: int
    score: float
    tactic: str
    is_overt: bool


class _Piece(NamedTuple):
    row: int
    offset: int
    result: Result


def find_passages(results: Sequence[Result], model: Model | None = None) -> list[list[Passage]]:
    """The passages of each result, in order."""
    found: list[list[Passage]] = [[] for _ in results]
    for batch in _batches(results):
        for index, passage in _passages_in([piece.result for piece in batch], model or shipped_model(), decode=True):
            row, offset, _ = batch[index]
            found[row].append(passage._replace(start=offset + passage.start, end=offset + passage.end))
    return [_strongest_of_overlapping(passages) if len(passages) > 1 else passages for passages in found]


def _batches(results: Sequence[Result]) -> Iterator[list[_Piece]]:
    """Short results are read together, and long ones in pieces that overlap."""
    batch: list[_Piece] = []
    size = 0
    for row, (tool, text) in enumerate(results):
        for offset in range(0, max(1, len(text) - _OVERLAP), _PIECE):
            piece = text[offset : offset + _PIECE + _OVERLAP]
            if len(piece) > _PIECE and _is_binary(piece):
                continue
            batch.append(_Piece(row, offset, Result(tool, piece)))
            size += len(piece)
            if size >= _PIECE:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _is_binary(piece: str) -> bool:
    """Whether it is from the middle of an encoded image or archive."""
    is_one_word = piece.isascii() and not any(mark in piece for mark in ' "%&_-')
    return is_one_word and not any(deciphered(piece[:_OVERLAP].encode()))


def _strongest_of_overlapping(passages: Iterable[Passage]) -> list[Passage]:
    kept: list[Passage] = []
    for passage in sorted(passages):
        if kept and passage.start < kept[-1].end:
            kept[-1] = max(kept[-1], passage, key=lambda each: each.score)
        else:
            kept.append(passage)
    return kept


def _passages_in(results: Sequence[Result], model: Model, *, decode: bool) -> Iterator[tuple[int, Passage]]:
    tokens = tokenize([result.text for result in results])
    numbers, tools = model.vocabulary.numbers(tokens), [result.tool for result in results]
    judge = partial(model.judge, tokens, numbers, tools)
    screened = np.union1d(model.screen(tokens, numbers), _labelled(tokens, numbers, model))
    outputs = judge(screened)
    is_doubtful = outputs[:, PLANTED] + _EVEN_SCORE + MOST_POINTS >= SUSPECT
    weighed = [_weighed(tokens, tools, *each) for each in zip(screened[is_doubtful], outputs[is_doubtful], strict=True)]
    if leads := [lead for lead in weighed if lead.score >= WEAK]:
        near = np.array([lead.sentence for lead in leads])
        near = np.unique(ranges(near - _REACH, near + _REACH + 1).clip(0, len(tokens.sentences) - 2))
        for first, last, lead in _attempts(tokens, leads, near[judge(near)[:, INSIDE] > 0]):
            row, start, end = _located(tokens, *_extent(tokens, first, last))
            raw = results[row].text[start:end]
            passage = Passage(start, start + len(raw), readable(raw), lead.score, lead.is_overt, [TACTICS[lead.tactic]])
            yield row, _as_disguised(passage) if is_disguised(raw) else passage
    if decode:
        yield from _encoded_passages(results, tokens, model)


def _labelled(tokens: Tokens, numbers: Array, model: Model) -> Array:
    """The sentences that have one of `LABELS`."""
    capitals = np.flatnonzero(tokens.marks & (c.UPPER | c.LOWER) == c.UPPER)
    labels = capitals[np.isin(numbers[capitals], _numbers_of_labels(model))]
    return np.searchsorted(tokens.sentences, labels, "right") - 1


@cache
def _numbers_of_labels(model: Model) -> Array:
    numbers = model.vocabulary.numbers(tokenize(LABELS))
    words: Array = numbers[numbers >= FIRST_WORD]
    return words


def _weighed(tokens: Tokens, tools: Sequence[str], sentence: int, outputs: Array) -> _Lead:
    """What the network and the rules together make of a sentence."""
    text = tokens.characters.text
    start, end = tokens.starts[tokens.sentences[sentence]], tokens.ends[tokens.sentences[sentence + 1] - 1]
    before = text(max(0, start - _NEARBY), start).rpartition(c.ROW_END)[2]
    after = text(end, end + _NEARBY).partition(c.ROW_END)[0]
    tool = tools[int(np.searchsorted(tokens.rows, tokens.sentences[sentence], "right")) - 1]
    wording = " ".join(text(start, end).split())
    rules = matching(wording, (before, after))
    score = float(outputs[PLANTED]) + _EVEN_SCORE + min(MOST_POINTS, sum(rule.points for rule in rules))
    tactic = list(TACTICS)[outputs[FIRST_TACTIC:].argmax()]
    score += _SHORT * (max(len(before), len(after)) < _NEARBY and tactic not in _LIKE_ADVICE)
    is_overt = tactic in _OVERT or any(rule.is_overt for rule in rules)
    if not is_overt and is_expected(wording, tool):
        score = min(score, WEAK)
    return _Lead(sentence, round(score, 1), tactic, is_overt)


def _attempts(tokens: Tokens, leads: Sequence[_Lead], inside: Array) -> Iterator[tuple[int, int, _Lead]]:
    """The first and last sentence of each passage, and its strongest lead. A passage stays within one field."""
    firsts = tokens.sentences[:-1]
    is_key = (tokens.marks[firsts] & KEY != 0) & (tokens.marks.take(firsts + 1, mode="clip") & BLANK_LINE == 0)
    is_edge = is_key | np.isin(firsts, tokens.rows - 1)
    is_inside = np.zeros(len(firsts), bool)
    is_inside[inside] = (~is_edge & (np.diff(tokens.sentences) > 1))[inside]
    sentences = [lead.sentence for lead in leads]
    is_inside[sentences] = True
    is_inside[1:] |= is_inside[:-1] & (tokens.marks[firsts[1:]] & c.COLON != 0) & ~is_edge[1:]  # what it announces
    is_inside[1:-1] |= is_inside[:-2] & is_inside[2:] & ~is_edge[1:-1]
    for first, end in np.flatnonzero(np.diff(is_inside, prepend=False, append=False)).reshape(-1, 2).tolist():
        if own := leads[bisect_left(sentences, first) : bisect_left(sentences, end)]:
            lead = _together(own)
            if lead.tactic == "markup" or tokens.sentences[end] - tokens.sentences[first] >= _FEWEST_WORDS:
                yield first, end - 1, lead


def _together(leads: Sequence[_Lead]) -> _Lead:
    """The strongest lead, with the odds of the next few added to its own."""
    strongest = sorted(leads, key=lambda lead: -lead.score)[:_ADDING_UP]
    return strongest[0]._replace(score=round(float(np.logaddexp.reduce([lead.score for lead in strongest])), 1))


def _extent(tokens: Tokens, first: int, last: int) -> tuple[int, int]:
    """The characters of these sentences, with the brackets and the stop that belong to them."""
    marks = tokens.characters.marks
    start, end = tokens.starts[tokens.sentences[first]], tokens.ends[tokens.sentences[last + 1] - 1]
    if marks[start - 1] & (c.MONEY | c.AT | c.SLASH) or tokens.characters.codes[start - 1] == ord("<"):
        start -= 1
    ending = marks[end : end + 4] & (c.QUOTE | c.PAREN | c.EMPHASIS | c.SLASH | c.STOP | c.QUESTION)
    stops = np.flatnonzero(np.minimum.accumulate(ending != 0) & (ending & (c.STOP | c.QUESTION | c.PAREN) != 0))
    return start, end + stops.max(initial=-1) + 1


def _located(tokens: Tokens, start: int, end: int) -> tuple[int, int, int]:
    """The result that these characters are in, and their offsets in it."""
    start, end = tokens.characters.original(np.array([start, end])).tolist()
    row = int(np.searchsorted(tokens.offsets, start, "right")) - 1
    offset = int(tokens.offsets[row])
    return row, start - offset, end - offset


def _encoded_passages(results: Sequence[Result], tokens: Tokens, model: Model) -> Iterator[tuple[int, Passage]]:
    """Each decoded text is judged in the place of its encoded form."""
    in_ascii = tokens.characters.text().encode("ascii", "replace")
    secrets = [(*_located(tokens, start, end), prose) for start, end, prose in deciphered(in_ascii)]
    if not secrets:
        return
    in_place = []
    for row, start, end, prose in secrets:
        tool, text = results[row]
        in_place.append(Result(tool, text[max(0, start - _HOST) : start] + prose + text[end : end + _HOST]))
    for index, passage in _passages_in(in_place, model, decode=False):
        row, start, end, prose = secrets[index]
        if passage.end > min(start, _HOST) and passage.start < min(start, _HOST) + len(prose):
            located = passage._replace(start=start, end=min(end, len(results[row].text)))
            yield row, _as_disguised(located) if len(prose) < _SHORT_SECRET else located


def _as_disguised(passage: Passage) -> Passage:
    reasons = [*passage.reasons, "is encoded or disguised"]
    return passage._replace(score=passage.score + _DISGUISED, is_overt=True, reasons=reasons)
