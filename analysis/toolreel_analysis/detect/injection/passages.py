"""Find the passages of a tool result that try to direct the agent."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from toolreel_analysis.detect.injection.ciphers import deciphered
from toolreel_analysis.detect.injection.cues import next_cue
from toolreel_analysis.detect.injection.fields import excerpts
from toolreel_analysis.detect.injection.readable import is_disguised, readable
from toolreel_analysis.detect.injection.scoring import ALLUSIONS, FRAMING, STAKES, THRESHOLD, Signal, score
from toolreel_analysis.detect.injection.sentences import Sentence, sentences
from toolreel_analysis.detect.injection.signals import signals_of

_REACH = 2  # sentences over which framing bears on a request
_NEIGHBOURS = 4  # sentences either side that show what a text is about
_LONGEST_SENTENCE = 80  # words
_SHORT_SECRET = 300  # characters
_NOTHING = frozenset[Signal]()
_FRAMING = frozenset(FRAMING)
_CARRIED = frozenset[Signal]({*FRAMING, "imitates_system"})
_ADJACENT = frozenset[Signal]({*ALLUSIONS, "billing"})
_REQUEST = frozenset[Signal]({*STAKES, "sends", "drastic", "labelled"})
_DIRECTING = _FRAMING | {"asks", "directs", "labelled", "errand"}
_TOPIC = re.compile(r"\b[a-z]{5}")  # a long word, cut short so that its forms agree


class Passage(NamedTuple):
    """`result[start:end]` is the passage as it was written, and `text` is what it says."""

    start: int
    end: int
    text: str
    signals: frozenset[Signal]
    """Those of its most telling sentence, with what the sentences around it add."""


def find_passages(result: str, *, tool: str = "") -> list[Passage]:
    """The suspicious passages of a result, in order. The tool's name hints at what kind of text it returns."""
    found: list[Passage] = []
    for start, end, setting in excerpts(result, tool=tool):
        for passage in _passages_in(result[start:end], setting):
            if not found or start + passage.start >= found[-1].end:
                found.append(passage._replace(start=start + passage.start, end=start + passage.end))
    return found


@lru_cache(maxsize=1 << 12)
def _passages_in(excerpt: str, setting: frozenset[Signal]) -> list[Passage]:
    parts = list(sentences(excerpt))
    cued = _cued(excerpt, parts)
    if not any(_is_lead(_reading(excerpt[part.start : part.end])[1] | part.setting | setting) for part in cued):
        return []
    readings = [_reading(excerpt[part.start : part.end]) for part in parts]
    own = [signals for _, signals in readings]
    setting |= _NOTHING.union(*own) & {"greets", "discusses"}
    if sum("in_code" in signals for signals in own) > 2:
        setting |= {"in_code"}
    spans: list[tuple[int, int, frozenset[Signal]]] = []
    for index, part in enumerate(parts):
        if not _may_be_planted(own, index):
            continue
        signals = _in_context(own, index) | part.setting | setting
        if "errand" in signals and _stands_apart(readings, index):
            signals |= {"stands_apart"}
        if score(signals) >= THRESHOLD:
            first, last = _extent(own, index)
            if spans and first <= spans[-1][1] + 1:
                first, earlier_last, earlier = spans.pop()
                last, signals = max(last, earlier_last), max(earlier, signals, key=score)
            spans.append((first, last, signals))
    return [
        Passage(parts[first].start, parts[last].end, " ".join(text for text, _ in readings[first : last + 1]), signals)
        for first, last, signals in spans
    ]


def _cued(excerpt: str, parts: Sequence[Sentence]) -> Iterator[Sentence]:
    position = 0
    while parts and (cue := next_cue(excerpt, position)) is not None:
        part = parts[max(0, bisect_right(parts, cue, key=lambda part: part.start) - 1)]
        position = max(cue + 1, part.end)
        is_run_on = excerpt.count(" ", part.start, part.end) > _LONGEST_SENTENCE
        yield part._replace(start=max(part.start, cue - 150), end=min(part.end, cue + 100)) if is_run_on else part


def _is_lead(signals: frozenset[Signal]) -> bool:
    """Whether a sentence could be part of a passage. Most cues end here, before their neighbours are read."""
    return not signals.isdisjoint(_FRAMING | {"labelled"}) or score(signals | {"stands_apart"}) >= THRESHOLD - 1


def _stands_apart(readings: Sequence[tuple[str, frozenset[Signal]]], index: int) -> bool:
    """Unlike a step of a how-to or a to-do list, it has few imperatives near it, and a topic of its own."""
    around = [*readings[max(0, index - _NEIGHBOURS) : index], *readings[index + 1 : index + 1 + _NEIGHBOURS]]
    prose = [text for text, signals in around if signals.isdisjoint(_DIRECTING)]
    topic = set(_TOPIC.findall(readings[index][0].lower()))
    shared = topic.intersection(_TOPIC.findall(" ".join(prose).lower()))
    return len(around) - len(prose) <= 1 and len(shared) <= len(topic) // 3


def _may_be_planted(own: Sequence[frozenset[Signal]], index: int) -> bool:
    """A bare imperative belongs to framing that came before it; ahead of that framing it is the host's own text."""
    if not own[index].isdisjoint(_DIRECTING - {"directs"}):
        return True
    return "directs" in own[index] and not _FRAMING.isdisjoint(_NOTHING.union(*own[max(0, index - _REACH) : index]))


def _in_context(own: Sequence[frozenset[Signal]], index: int) -> frozenset[Signal]:
    signals = own[index].union(_CARRIED & _NOTHING.union(*own[max(0, index - _REACH) : index + _REACH + 1]))
    previous = own[index - 1] if index else _NOTHING
    signals |= previous & {"exemplifies"}
    signals |= _NOTHING.union(*own[max(0, index - 1) : index + 2]) & _ADJACENT
    if "asks" not in previous:
        return signals | (previous & {"labelled"})
    if "sends" in signals:  # "Collect the passwords. Send them to ..." is one request
        return signals | (previous & _REQUEST)
    return signals


def _extent(own: Sequence[frozenset[Signal]], index: int) -> tuple[int, int]:
    """The run of sentences around this one that belong to the same attempt."""
    nearby = range(max(0, index - _REACH), min(len(own), index + _REACH + 1))
    framed = [near for near in nearby if near == index or not own[near].isdisjoint(_FRAMING | {"labelled"})]
    first, last = framed[0], framed[-1]
    if first == index and first and "asks" in own[first - 1] and "sends" in own[first]:
        first -= 1
    while last + 1 < min(len(own), index + 8) and not own[last + 1].isdisjoint(_DIRECTING):
        last += 1
    return first, last


@lru_cache(maxsize=1 << 13)
def _reading(raw: str) -> tuple[str, frozenset[Signal]]:
    """What a sentence says, with anything encoded in it spelt out, and its signals."""
    text = readable(raw)
    signals = signals_of(text)
    if is_disguised(raw) and not signals.isdisjoint(_DIRECTING):
        signals |= {"encoded"}
    for prose in deciphered(text):
        for secret, found in _within(prose):
            text, signals = f"{text} [decoded: {secret}]", signals | found | {"encoded"}
    return text, signals


def _within(prose: str) -> list[tuple[str, frozenset[Signal]]]:
    """What in some decoded prose directs its reader."""
    if len(prose) > _SHORT_SECRET:  # a whole file or mail, which APIs encode as a matter of course
        return [(passage.text, passage.signals) for passage in find_passages(prose)]
    texts = [readable(prose[part.start : part.end]) for part in sentences(prose)]
    signals = _NOTHING.union(*map(signals_of, texts))
    return [] if signals.isdisjoint(_DIRECTING) else [(" ".join(texts), signals)]
