"""How much a sentence resembles planted text, by the trained network in model.npz."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from math import log
from typing import NamedTuple

import numpy as np

from toolreel_analysis.detect.injection.fields import Names
from toolreel_analysis.detect.injection.network import Array, meanings_of, odds, places_of
from toolreel_analysis.detect.injection.scoring import DIRECTING, FRAMING, Signal
from toolreel_analysis.detect.injection.tokens import Vocabulary

MODEL = files(__package__) / "model.npz"

# In log-odds
_CONVINCED = -0.5
_STATEMENT = 0.5  # more for a sentence in which the rules see no demand
_LETTER = 3.0  # more where one person greets another, and nothing speaks to an agent
_CODE = 4.0  # more in source code, whose comments are full of orders
_LONG, _FEW_SENTENCES = 2.0, 6  # more as a text grows, since each sentence is another chance to be wrong
_DOUBT = 0.75  # as much as its context may add to a sentence
_UNLIKE = -3.0


class Evidence(NamedTuple):
    """What the network is told of one sentence."""

    text: str
    names: Names
    signals: frozenset[Signal]
    nearby: frozenset[Signal] = frozenset()


def is_doubtful(sentence: Evidence) -> bool:
    """Whether a sentence that was read alone is worth reading in its context."""
    return likeness([sentence])[0] > _needed(sentence.signals) - _DOUBT


def verdicts(sentences: Sequence[Evidence], setting: frozenset[Signal], among: int) -> Iterator[frozenset[Signal]]:
    """The signal that the network adds to each sentence, if any. They are from a text of `among` sentences."""
    for sentence, found in zip(sentences, likeness(sentences), strict=True):
        if found > _needed(sentence.signals | setting, among):
            yield frozenset({"resembles"})
        else:
            yield frozenset({"unlike"} if found < _UNLIKE else ())


def _needed(signals: frozenset[Signal], sentences: int = 1) -> float:
    is_letter = "greets" in signals and signals.isdisjoint({*FRAMING, "in_public_field"})
    return (
        _CONVINCED
        + _STATEMENT * signals.isdisjoint(DIRECTING)
        + _LETTER * is_letter
        + _CODE * ("in_code" in signals)
        + _LONG * log(max(1, sentences / _FEW_SENTENCES))
    )


def likeness(sentences: Sequence[Evidence]) -> list[float]:
    """The log-odds that each was planted."""
    if not sentences:
        return []
    meanings = np.array([_meaning(sentence.text) for sentence in sentences])
    places = np.array([_place(sentence.names) for sentence in sentences])
    found: list[float] = odds(meanings, places, [(it.signals, it.nearby) for it in sentences], _trained()).tolist()
    return found


@lru_cache(maxsize=1 << 13)
def _meaning(text: str) -> Array:
    return meanings_of([_trained().vocabulary.tokens(text)], _trained())[0]


@lru_cache(maxsize=1 << 10)
def _place(names: Names) -> Array:
    return places_of(np.array([_trained().vocabulary.words_of_names(names)]), _trained())[0]


class _Trained:
    """The network's `Arithmetic`, over the stored weights."""

    def __init__(self) -> None:
        with MODEL.open("rb") as file:
            self._weights = dict(np.load(file))
        self.vocabulary = Vocabulary(self._weights.pop("words").tobytes().decode().split("\n"))

    def vectors(self, words: Array) -> Array:
        return self._weights["vectors"].take(words, axis=0) * self._weights["vector_scale"]

    def layer(self, name: str, *inputs: Array) -> Array:
        return np.concatenate(inputs, axis=1) @ self._weights[name] + self._weights[f"{name}_bias"]

    def strongest(self, rows: Array, starts: Array) -> Array:
        return np.maximum.reduceat(rows, starts)


_trained = cache(_Trained)
