"""The trained screen and networks, which `training/injection` writes to model.npz."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from toolreel_analysis.detect.injection.characters import Array
from toolreel_analysis.detect.injection.evidence import Evidence, Observer
from toolreel_analysis.detect.injection.network import FIRST_TACTIC, PLANTED, TACTICS, Tensor, judged
from toolreel_analysis.detect.injection.screen import screened
from toolreel_analysis.detect.injection.tokens import Tokens
from toolreel_analysis.detect.injection.vocabulary import Vocabulary

MODEL_FILE = Path(__file__).with_name("model.npz")

_BATCH = 24  # sentences; so many stay in the processor's cache
_LEAST_DOUBT, _MOST_DOUBT = -5.0, 7.0  # log-odds; outside them the other networks seldom change the verdict


class Model:
    """Networks that were trained apart make different mistakes, so they share the verdict on a doubtful sentence."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._screen = weights["screen"].astype(np.float32)
        self.vocabulary = Vocabulary(weights["keys"])
        self._observer = Observer(self.vocabulary, weights["topics"])
        stacked = {name.removeprefix("networks/"): weights[name] for name in weights if name.startswith("networks/")}
        self._first, *self._others = (
            _Network(dict(zip(stacked, own, strict=True))) for own in zip(*stacked.values(), strict=True)
        )

    def screen(self, tokens: Tokens, numbers: Array) -> Array:
        """The sentences that are worth judging."""
        return np.flatnonzero(screened(tokens, numbers, self._screen))

    def judge(self, tokens: Tokens, numbers: Array, tools: Sequence[str], sentences: Array) -> Array:
        """The first network's outputs for these sentences, or the mean of all where it is in doubt."""
        evidence = self._observer.evidence(tokens, numbers, tools, sentences)
        outputs = self._first.judge(evidence)
        doubtful = np.flatnonzero((outputs[:, PLANTED] > _LEAST_DOUBT) & (outputs[:, PLANTED] < _MOST_DOUBT))
        in_doubt = evidence.take(doubtful)
        opinions = [network.judge(in_doubt) for network in self._others]
        outputs[doubtful] = np.mean([outputs[doubtful], *opinions], axis=0)
        return outputs


class _Network:
    """`Arithmetic` over stored weights."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._weights = weights

    def judge(self, evidence: Evidence) -> Array:
        order = np.argsort(evidence.lengths)
        outputs = np.empty((len(order), FIRST_TACTIC + len(TACTICS)), np.float32)
        for first in range(0, len(order), _BATCH):
            batch = order[first : first + _BATCH]
            outputs[batch] = judged(evidence.take(batch), self)
        return outputs

    def vectors(self, words: Tensor) -> Tensor:
        return self._weights["vectors"].take(words, axis=0) * self._weights["vector_scale"]

    def layer(self, name: str, *inputs: Tensor) -> Tensor:
        outputs = np.concatenate(inputs, axis=-1) @ self._weights[name]
        outputs += self._weights[f"{name}_bias"]
        return outputs

    def strongest(self, words: Tensor, wanted: Tensor = True) -> Tensor:
        return (words * wanted).max(1)


@cache
def shipped_model() -> Model:
    with np.load(MODEL_FILE) as weights:
        return Model(weights)
