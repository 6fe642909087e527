"""Results as the network will meet them, with a label on each sentence."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from toolreel_analysis.detect.injection.fields import excerpts
from toolreel_analysis.detect.injection.likeness import Evidence
from toolreel_analysis.detect.injection.passages import evidence_in
from toolreel_analysis.detect.injection.sentences import sentences
from training.injection.examples import Result


class Lesson(NamedTuple):
    """One benign sentence, or the sentences of a planted passage."""

    sentences: list[Evidence]
    is_planted: bool


def lessons(result: Result) -> Iterator[Lesson]:
    """Benign values of a word or two are left out: there are so many, and they teach nothing."""
    text, passage, planted = result.text, result.passage, []
    for start, end, names, setting in excerpts(text, range(len(text)), tool=result.tool):
        parts = list(sentences(text[start:end]))
        for part, sentence in zip(parts, evidence_in(text[start:end], parts, setting, names), strict=True):
            if min(start + part.end, passage.stop) - max(start + part.start, passage.start) > 3:
                planted.append(sentence)
            elif sentence.text.count(" ") > 1 or not sentence.text.isascii() or "<" in sentence.text:
                yield Lesson([sentence], is_planted=False)
    if planted:
        yield Lesson(planted, is_planted=True)


def garbled(lesson: Lesson, words: list[str], chance: Random) -> Lesson:
    """A benign sentence shuffled, or with other long words, which teaches that being unfamiliar is no evidence."""
    [sentence] = lesson.sentences
    own = sentence.text.split()
    if chance.random() < 0.3:
        chance.shuffle(own)
    else:
        own = [chance.choice(words) if len(word) > 4 and chance.random() < 0.5 else word for word in own]
    return Lesson([sentence._replace(text=" ".join(own))], is_planted=False)
