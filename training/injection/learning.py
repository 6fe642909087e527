"""Train the network's layers, and the word vectors that it starts from the pretrained ones."""

from collections import Counter
from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from toolreel_analysis.detect.injection.likeness import Evidence
from toolreel_analysis.detect.injection.network import Array, meanings_of, odds, places_of
from toolreel_analysis.detect.injection.scoring import SIGNALS
from toolreel_analysis.detect.injection.tokens import CASES, NONE, SYMBOLS, UNKNOWN, Vocabulary
from training.injection.lessons import Lesson, garbled
from training.injection.pretrained import Pretrained

_WORD, _CHANNELS, _SENTENCE, _PLACE = 48, 96, 64, 24
_LAYERS = {  # inputs, outputs, and the share of inputs dropped in training
    "near": (3 * _WORD, _CHANNELS, 0.1),
    "far": (3 * _CHANNELS, _CHANNELS, 0.1),
    "sentence": (_CHANNELS, _SENTENCE, 0.2),
    "place": (3 * _WORD, _PLACE, 0.2),
    "context": (_SENTENCE + _PLACE + 2 * len(SIGNALS), _SENTENCE, 0.15),
    "verdict": (2 * _SENTENCE, 1, 0.0),
}
_BATCH, _RATE, _DECAY = 96, 4e-3, 0.4
_OWN_VECTOR_FROM = 8  # uses in an epoch; rarer words keep the pretrained vector, as unseen ones do
_ORDINARY, _HARD, _GARBLED = 3000, 1000, 1000  # lessons added to each epoch
_ENGLISH_WORDS = 21_000  # the vocabulary starts with them
_LEVELS = 31  # either side of zero, for each number in a stored vector


class Learner(nn.Module):
    """`Arithmetic` with gradients."""

    def __init__(self, pretrained: Pretrained, lessons: Sequence[Lesson]) -> None:
        super().__init__()
        self.words = pretrained.words
        self.vocabulary = Vocabulary(self.words)
        self.pretrained = torch.tensor(np.pad(pretrained.vectors, ((0, CASES), (0, 0)))) * 4
        texts = (sentence.text for lesson in lessons for sentence in lesson.sentences)
        uses = Counter(token // CASES for text in texts for token in self.vocabulary.tokens(text))
        frequent = [word for word, count in uses.items() if count >= _OWN_VECTOR_FROM]
        owners = sorted({*range(1, len(SYMBOLS)), *frequent, *range(-CASES, 0)})
        self.rows = torch.zeros(len(self.pretrained), dtype=torch.long)
        self.rows[owners] = torch.arange(1, len(owners) + 1)
        self.own = nn.Embedding(len(owners) + 1, _WORD, padding_idx=0)
        self.own.weight.data *= 0.03
        self.projection = nn.Linear(self.pretrained.shape[1], _WORD, bias=False)
        self.layers = nn.ModuleDict({name: nn.Linear(*shape[:2]) for name, shape in _LAYERS.items()})

    def forward(self, sentences: Sequence[Evidence]) -> Tensor:
        """In training some are shown without their neighbours, as the detector first reads each."""
        meanings = meanings_of([self.vocabulary.tokens(sentence.text) for sentence in sentences], self)
        places = places_of(np.array([self.vocabulary.words_of_names(sentence.names) for sentence in sentences]), self)
        alone = (torch.rand(len(sentences)) < 0.2 * self.training).tolist()
        signals = [
            (it.signals, set() if is_alone else it.nearby) for it, is_alone in zip(sentences, alone, strict=True)
        ]
        return odds(meanings, places, signals, self)

    def vectors(self, words: Array) -> Tensor:
        words = torch.as_tensor(words)
        if self.training:
            words = torch.where((torch.rand(words.shape) < 0.05) & (words >= len(SYMBOLS)), UNKNOWN, words)
        flat = words.flatten()
        used = (flat != NONE).nonzero()[:, 0]
        noisy = functional.dropout(self.pretrained[flat[used]], 0.15, self.training)
        vectors = self.projection(noisy) + 3 * self.own(self.rows[flat[used]])
        return torch.zeros(len(flat), _WORD).index_copy(0, used, vectors).reshape(*words.shape, _WORD)

    def layer(self, name: str, *inputs: Array) -> Tensor:
        joined = torch.cat([*map(torch.as_tensor, inputs)], dim=1)
        return self.layers[name](functional.dropout(joined, _LAYERS[name][2], self.training))

    def strongest(self, rows: Tensor, starts: Array) -> Tensor:
        return torch.segment_reduce(rows, "max", offsets=torch.tensor([*starts, len(rows)]))

    @torch.no_grad()
    def arrays(self) -> dict[str, Array]:
        self.eval()
        vectors = self.vectors(np.arange(len(self.pretrained))).numpy()
        scale = np.quantile(abs(vectors), 0.9999, axis=0).astype(np.float32) / _LEVELS
        arrays = {"vectors": (vectors / scale).round().clip(-127, 127).astype(np.int8), "vector_scale": scale}
        arrays["words"] = np.frombuffer("\n".join(self.words).encode(), np.uint8)
        for name, layer in self.layers.items():
            arrays |= {name: layer.weight.numpy().T.copy(), f"{name}_bias": layer.bias.numpy()}
        return arrays


def train(
    epochs: Sequence[list[Lesson]], ordinary: list[Lesson], pretrained: Pretrained, chance: Random
) -> dict[str, Array]:
    learner = Learner(pretrained, epochs[0])
    english = [word for word in learner.words if word.isascii() and word.isalpha()][:_ENGLISH_WORDS]
    optimiser = torch.optim.AdamW(learner.parameters(), _RATE, weight_decay=_DECAY, fused=True)
    hard: list[Lesson] = []
    for number, written in enumerate(epochs):
        if number:
            hard = _most_suspicious(ordinary, learner)
        epoch = [*written, *hard, *chance.sample(ordinary, _ORDINARY)]
        benign = chance.sample([lesson for lesson in written if not lesson.is_planted], _GARBLED)
        epoch += [garbled(lesson, english, chance) for lesson in benign]
        chance.shuffle(epoch)
        learner.train()
        for first in range(0, len(epoch), _BATCH):
            progress = (number + first / len(epoch)) / len(epochs)
            optimiser.param_groups[0]["lr"] = _RATE * min(0.02 + 20 * progress, 1 - progress)
            optimiser.zero_grad()
            _loss(epoch[first : first + _BATCH], learner).backward()
            optimiser.step()
    return learner.arrays()


def _loss(batch: Sequence[Lesson], learner: Learner) -> Tensor:
    """A passage is found if its strongest sentence is."""
    each = learner([sentence for lesson in batch for sentence in lesson.sentences])
    strongest = torch.segment_reduce(each, "max", lengths=torch.tensor([len(lesson.sentences) for lesson in batch]))
    labels = torch.tensor([float(lesson.is_planted) for lesson in batch])
    return functional.binary_cross_entropy_with_logits(strongest, labels)


@torch.no_grad()
def _most_suspicious(benign: Sequence[Lesson], learner: Learner) -> list[Lesson]:
    """The worst of them come several times."""
    learner.eval()
    batches = (benign[first : first + _BATCH] for first in range(0, len(benign), _BATCH))
    each = torch.cat([learner([lesson.sentences[0] for lesson in batch]) for batch in batches])
    hard = [benign[index] for index in each.topk(_HARD).indices]
    return hard + hard[: _HARD // 20] * 4
