"""The layers of a small network that knows planted text by its likeness to examples.

It reads a sentence with two convolutions over word vectors, and joins that with the names of its place and with the
signals that the rules found in and around it. It is written over `Arithmetic`, so that NumPy runs the same lines that
PyTorch trains.
"""

from collections.abc import Sequence, Set
from itertools import chain
from typing import Any, Protocol

import numpy as np

from toolreel_analysis.detect.injection.scoring import SIGNALS, Signal
from toolreel_analysis.detect.injection.tokens import CASES, EDGE

Array = Any
"""NumPy's or PyTorch's."""

_COLUMNS = {signal: column for column, signal in enumerate(SIGNALS)}


class Arithmetic(Protocol):
    def vectors(self, words: Array) -> Array: ...

    def layer(self, name: str, *inputs: Array) -> Array:
        """The inputs side by side, through a linear layer."""

    def strongest(self, rows: Array, starts: Array) -> Array:
        """The largest value of each column, in each run of rows."""


def odds(meanings: Array, places: Array, signals: Sequence[tuple[Set[Signal], Set[Signal]]], do: Arithmetic) -> Array:
    """For each sentence, the log-odds that it was planted. Its signals are its own, and those of its neighbours."""
    present = np.zeros((len(signals), 2 * len(SIGNALS)), np.float32)
    for row, (own, nearby) in zip(present, signals, strict=True):
        row[[_COLUMNS[signal] for signal in own] + [len(SIGNALS) + _COLUMNS[signal] for signal in nearby]] = 1
    return do.layer("verdict", do.layer("context", meanings, places, present).clip(0), meanings)[:, 0]


def places_of(names: Array, do: Arithmetic) -> Array:
    """A vector for each place, from its `Vocabulary.words_of_names`."""
    return do.layer("place", do.vectors(names).sum(2).reshape(len(names), -1)).clip(0)


def meanings_of(sentences: Sequence[Sequence[int]], do: Arithmetic) -> Array:
    """A vector for each sentence, from its tokens."""
    tokens = np.fromiter(chain.from_iterable((EDGE * CASES, *sentence, EDGE * CASES) for sentence in sentences), int)
    edges = np.flatnonzero(tokens == EDGE * CASES)
    left, right = np.arange(-1, len(tokens) - 1), np.arange(1, len(tokens) + 1)
    left[edges[::2]], right[edges[1::2]] = edges[::2], edges[1::2]
    words = do.vectors(tokens // CASES) + do.vectors(-1 - tokens % CASES)  # the last vectors are those of the cases
    near = do.layer("near", words[left], words, words[right]).clip(0)
    far = do.layer("far", near[left[left]], near, near[right[right]]).clip(0)
    return do.layer("sentence", do.strongest(near + far, edges[::2])).clip(0)
