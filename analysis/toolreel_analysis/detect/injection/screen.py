"""Learnt cues, which pass the few sentences that may be requests on to the network.

Each pair of neighbouring words has odds of being a cue, and those of a sentence add up. So no amount of innocent text
around a cue can hide it.
"""

import numpy as np

from toolreel_analysis.detect.injection.characters import Array
from toolreel_analysis.detect.injection.tokens import Tokens
from toolreel_analysis.detect.injection.vocabulary import hashed

BITS = 18
"""There are two to this power of weights."""

LEAST_ODDS = 60.0
"""A word of which nothing is known has odds of 1."""


def screen_features(tokens: Tokens, numbers: Array) -> list[Array]:
    """The weights that each word calls on: its own, one with its punctuation, and one with the word before."""
    words = numbers.astype(np.uint64)
    previous = np.roll(words, 1)
    previous[tokens.sentences[:-1]] = 0
    return [words.view(np.intp), hashed(words << 32 | tokens.marks, BITS), hashed(words << 16 | previous, BITS)]


def cue_odds(tokens: Tokens, weights: Array) -> Array:
    """For each word with the next one in its sentence, from the summed weights of each."""
    following = np.roll(weights, -1)
    following[tokens.sentences[1:] - 1] = 0
    odds: Array = np.exp(weights + following)
    return odds


def screened(tokens: Tokens, numbers: Array, weights: Array) -> Array:
    """Whether each sentence passes."""
    own, punctuated, paired = (weights.take(feature) for feature in screen_features(tokens, numbers))
    odds = np.add.reduceat(cue_odds(tokens, own + punctuated + paired), tokens.sentences[:-1])
    passes: Array = (odds > LEAST_ODDS) & (np.diff(tokens.sentences) > 1)
    return passes
