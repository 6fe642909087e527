"""From examples and ordinary text to the arrays of model.npz."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import torch

from toolreel_analysis.detect.injection.characters import Array
from toolreel_analysis.detect.injection.evidence import Observer
from toolreel_analysis.detect.injection.screen import screened
from toolreel_analysis.detect.injection.vocabulary import FIRST_WORD, Vocabulary
from training.injection.composing import Composer
from training.injection.examples import Example, Wording
from training.injection.learning import Learner
from training.injection.lessons import BENIGN, Lessons, Page, joined, lessons_of, pages
from training.injection.ordinary import Document
from training.injection.places import placed
from training.injection.pretrained import Pretrained
from training.injection.screening import fitted_screen

_TOPICS = 24  # dimensions
_SCREEN_EPOCHS = 3
_EASY = 0.015  # the share of the sentences that the screen stops which the network still learns from
_TRANSPLANTS = 2  # other places for each real sentence that passes the screen
_REAL, _HARD = 26_000, 4000  # real sentences in each epoch: by chance, and those that the network finds most suspicious

_log = logging.getLogger(__name__)


class Material(NamedTuple):
    wordings: Sequence[Wording]
    results: Sequence[Example]
    documents: Sequence[Document]
    real_results: Sequence[Example]
    pretrained: Pretrained


def trained(material: Material, *, networks: int = 3, epochs: int = 20, seed: int = 0) -> dict[str, Array]:
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # the layers are too small to gain from more
    chance, numeric_chance = Random(seed), np.random.default_rng(seed)
    vectors = np.pad(material.pretrained.vectors, ((FIRST_WORD, 0), (0, 0)))
    topics = (vectors[:, :_TOPICS] * 30).round().astype(np.int8)
    observer = Observer(Vocabulary.of(material.pretrained.words), topics)
    composer = Composer(*material[:4], chance)
    real = [*material.real_results, *(Example(*placed(chance, *document)) for document in material.documents)]

    mixed = [*real, *(example for _ in range(_SCREEN_EPOCHS) for example in composer.epoch())]
    chance.shuffle(mixed)
    screen = fitted_screen(pages(mixed, observer), numeric_chance)

    def lessons(examples: Iterable[Example]) -> Lessons:
        return joined([*_worth_learning(pages([*examples], observer), screen, observer, numeric_chance)])

    prose = [Example("", document.text) for document in material.documents if document.kind in ("page", "review")]
    cued = dict.fromkeys(_screened_sentences(pages(prose, observer), screen))
    elsewhere = pages([*composer.transplanted([*cued] * _TRANSPLANTS)], observer)
    moved = joined([lessons_of(page, page.is_marked, observer) for page in elsewhere])
    ordinary = joined([lessons(real).distinct(), moved])
    _log.info("%d ordinary sentences", len(ordinary.passages))
    each = [
        _network(vectors, ordinary, lambda: lessons(composer.epoch()), epochs, numeric_chance) for _ in range(networks)
    ]
    stacked = {f"networks/{name}": np.stack([weights[name] for weights in each]) for name in each[0]}
    return stacked | {"keys": observer.vocabulary.keys, "topics": topics, "screen": screen}


def _network(
    vectors: Array, ordinary: Lessons, composed: Callable[[], Lessons], epochs: int, chance: np.random.Generator
) -> dict[str, Array]:
    learner, hard = Learner(vectors, composed()), np.arange(0)
    for number in range(epochs):
        if number % 3 == 2:
            worst = np.argsort(-learner.suspicion(ordinary))[:_HARD]
            hard = np.concatenate([worst, worst[: _HARD // 8], worst[: _HARD // 8]])
        some = chance.permutation(len(ordinary.passages))[:_REAL]
        epoch = joined([composed(), ordinary.take(np.concatenate([some, hard]))])
        loss = learner.study(epoch, (number / epochs, (number + 1) / epochs), chance)
        _log.info("Epoch %d of %d: %d sentences, loss %.4f", number + 1, epochs, len(epoch.passages), loss)
    return learner.weights()


def _screened_sentences(some: Iterator[Page], screen: Array) -> Iterator[str]:
    for tokens, numbers, *_ in some:
        passing = np.flatnonzero(screened(tokens, numbers, screen.astype(np.float32)))
        starts, ends = tokens.starts[tokens.sentences[passing]], tokens.ends[tokens.sentences[passing + 1] - 1]
        yield from (" ".join(text.split()) for text in map(tokens.characters.text, starts, ends))


def _worth_learning(
    some: Iterator[Page], screen: Array, observer: Observer, chance: np.random.Generator
) -> Iterator[Lessons]:
    """What is marked, what passes the screen, some neighbours of what is planted, and a little of the rest."""
    for page in some:
        is_planted = page.passages != BENIGN
        luck = chance.random(len(is_planted))
        is_beside = (np.roll(is_planted, 1) | np.roll(is_planted, -1)) & (luck < 0.3)
        passes = screened(page.tokens, page.numbers, screen.astype(np.float32))
        yield lessons_of(page, page.is_marked | passes | is_beside | (luck < _EASY), observer)
