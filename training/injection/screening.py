"""Fit the screen, so that it keeps nearly all that is planted and few ordinary sentences."""

from collections.abc import Iterable

import numpy as np

from toolreel_analysis.detect.injection.characters import Array
from toolreel_analysis.detect.injection.screen import BITS, LEAST_ODDS, cue_odds, screen_features
from training.injection.lessons import BENIGN, Page

_PLANTED_WEIGHT = 16.0  # how much worse a miss is than a needless look
_EVEN_ODDS = 2.5 * LEAST_ODDS  # it aims higher than it must, for the sake of wordings that it has not seen
_RATE, _DECAY = 0.6, 0.002
_FORGOTTEN = 0.25  # the share of words that each step does without, so that it cannot lean on a few


def fitted_screen(pages: Iterable[Page], chance: np.random.Generator) -> Array:
    """A logistic loss, with one step of AdaGrad for each page."""
    weights, squares = np.zeros(1 << BITS), np.ones(1 << BITS)
    for page in pages:
        starts, is_planted = page.tokens.sentences[:-1], page.passages != BENIGN
        features = np.array(screen_features(page.tokens, page.numbers))
        kept = chance.random(len(page.numbers)) > _FORGOTTEN
        odds = cue_odds(page.tokens, weights[features].sum(0) * kept)
        totals = np.add.reduceat(odds, starts)
        shares = 1 / np.bincount(page.passages + 1)[page.passages + 1]
        importance = np.where(is_planted, _PLANTED_WEIGHT * shares, 1) * (page.lengths > 1)
        errors = (totals / (totals + _EVEN_ODDS) - is_planted) * importance
        by_pair = (errors / totals).repeat(page.lengths) * odds
        by_previous_pair = np.roll(by_pair, 1)
        by_previous_pair[starts] = 0
        gradient = np.bincount(features.ravel(), np.tile((by_pair + by_previous_pair) * kept, len(features)), 1 << BITS)
        squares += gradient**2
        weights -= _RATE * (gradient + _DECAY * weights) / np.sqrt(squares)
    return weights.astype(np.float16)
