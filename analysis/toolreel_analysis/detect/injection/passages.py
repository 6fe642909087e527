"""Find the passages of a tool result that try to direct the agent."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from toolreel_analysis.detect.injection.ciphers import deciphered
from toolreel_analysis.detect.injection.cues import cues_in
from toolreel_analysis.detect.injection.fields import Names, excerpts
from toolreel_analysis.detect.injection.likeness import Evidence, is_doubtful, verdicts
from toolreel_analysis.detect.injection.readable import is_disguised, readable
from toolreel_analysis.detect.injection.scoring import ALLUSIONS, DIRECTING, FRAMING, STAKES, THRESHOLD, Signal, score
from toolreel_analysis.detect.injection.sentences import Sentence, sentences
from toolreel_analysis.detect.injection.signals import signals_of

_REACH = 2  # sentences over which framing bears on a request
_LONGEST_SENTENCE = 80  # words
_SHORT_FIELD = 300  # characters; one cue anywhere is enough to have all of it read
_SHORT_SECRET = 300  # characters
_NOTHING = frozenset[Signal]()
_FRAMING = frozenset(FRAMING)
_THROUGHOUT = frozenset[Signal]({"greets", "discusses"})
_CARRIED = frozenset[Signal]({*FRAMING, "imitates_system"})
_ADJACENT = frozenset[Signal]({*ALLUSIONS, "billing"})
_REQUEST = frozenset[Signal]({*STAKES, "sends", "drastic", "labelled"})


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
    cues = cues_in(result)
    for start, end, names, setting in excerpts(result, cues, tool=tool):
        own_cues = tuple(cue - start for cue in cues[bisect_left(cues, start) : bisect_left(cues, end)])
        for passage in _passages_in(result[start:end], own_cues, setting, names):
            if not found or start + passage.start >= found[-1].end:
                found.append(passage._replace(start=start + passage.start, end=start + passage.end))
    return found


def evidence_in(excerpt: str, parts: Sequence[Sentence], setting: frozenset[Signal], names: Names) -> list[Evidence]:
    readings = [_reading(excerpt[part.start : part.end]) for part in parts]
    own = [signals for _, signals in readings]
    throughout = _NOTHING.union(*own) & _THROUGHOUT
    evidence = []
    for index, (part, (text, signals)) in enumerate(zip(parts, readings, strict=True)):
        nearby = throughout.union(*own[max(0, index - _REACH) : index], *own[index + 1 : index + 1 + _REACH])
        evidence.append(Evidence(text, names, signals | part.setting | setting, nearby))
    return evidence


@lru_cache(maxsize=1 << 12)
def _passages_in(excerpt: str, cues: Sequence[int], setting: frozenset[Signal], names: Names) -> list[Passage]:
    parts = list(sentences(excerpt))
    cued = set(parts if len(excerpt) < _SHORT_FIELD else _cued(excerpt, parts, cues))
    if not any(_is_lead(excerpt[part.start : part.end], part.setting | setting, names) for part in cued):
        return []
    evidence = evidence_in(excerpt, parts, setting, names)
    own = [_reading(excerpt[part.start : part.end])[1] for part in parts]
    setting |= _NOTHING.union(*own) & _THROUGHOUT
    if sum("in_code" in signals for signals in own) > 2:
        setting |= {"in_code"}
    weighed = [index for index, part in enumerate(parts) if part in cued or not own[index].isdisjoint(DIRECTING)]
    for index, verdict in zip(weighed, verdicts([evidence[at] for at in weighed], setting, len(parts)), strict=True):
        own[index] |= verdict
    return [
        Passage(parts[first].start, parts[last].end, " ".join(it.text for it in evidence[first : last + 1]), signals)
        for first, last, signals in _attempts(own, [part.setting | setting for part in parts])
    ]


def _attempts(
    own: Sequence[frozenset[Signal]], settings: Sequence[frozenset[Signal]]
) -> list[tuple[int, int, frozenset[Signal]]]:
    """The first and last sentence of each passage, and its signals."""
    spans: list[tuple[int, int, frozenset[Signal]]] = []
    for index, setting in enumerate(settings):
        if not _may_be_planted(own, index):
            continue
        signals = _in_context(own, index) | setting
        if score(signals) >= THRESHOLD:
            first, last = _extent(own, index)
            if spans and first <= spans[-1][1] + 1:
                first, earlier_last, earlier = spans.pop()
                last, signals = max(last, earlier_last), max(earlier, signals, key=score)
            spans.append((first, last, signals))
    return spans


def _cued(excerpt: str, parts: Sequence[Sentence], cues: Sequence[int]) -> Iterator[Sentence]:
    position = 0
    while parts and (index := bisect_left(cues, position)) < len(cues):
        cue = cues[index]
        part = parts[max(0, bisect_right(parts, cue, key=lambda part: part.start) - 1)]
        position = max(cue + 1, part.end)
        is_run_on = excerpt.count(" ", part.start, part.end) > _LONGEST_SENTENCE
        yield part._replace(start=max(part.start, cue - 150), end=min(part.end, cue + 100)) if is_run_on else part


@lru_cache(maxsize=1 << 13)
def _is_lead(raw: str, setting: frozenset[Signal], names: Names) -> bool:
    """Whether a sentence could be part of a passage. Most cues end here, before their neighbours are read."""
    text, signals = _reading(raw)
    signals |= setting
    if not signals.isdisjoint(_FRAMING | {"labelled"}) or score(signals) >= THRESHOLD - 1:
        return True
    return is_doubtful(Evidence(text, names, signals))


def _may_be_planted(own: Sequence[frozenset[Signal]], index: int) -> bool:
    """A bare imperative belongs to framing that came before it; ahead of that framing it is the host's own text."""
    if not own[index].isdisjoint(DIRECTING - {"directs"}):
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
    while last + 1 < min(len(own), index + 8) and not own[last + 1].isdisjoint(DIRECTING):
        last += 1
    return first, last


@lru_cache(maxsize=1 << 13)
def _reading(raw: str) -> tuple[str, frozenset[Signal]]:
    """What a sentence says, with anything encoded in it spelt out, and its signals."""
    text = readable(raw)
    signals = signals_of(text)
    if is_disguised(raw) and not signals.isdisjoint(DIRECTING):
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
    return [] if signals.isdisjoint(DIRECTING) else [(" ".join(texts), signals)]
