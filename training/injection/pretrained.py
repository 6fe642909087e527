"""A vector for each of the commonest words of the major languages, from a pretrained multilingual encoder.

These are what let the detector recognise words, and languages, that no example has.
"""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer
from transformers import AutoTokenizer

from toolreel_analysis.detect.injection.readable import unaccented
from toolreel_analysis.detect.injection.tokens import SYMBOLS

_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"  # only for its list of English words
_QUOTAS = {
    "▁[a-zA-ZÀ-ɏḀ-ỿ]+": 36_000,
    "▁[а-яА-Яёіїє]+": 6000,
    "▁[ء-ي]+": 2500,
    "▁[\u0900-\u0963]+": 1500,
    "▁?[가-힣]+": 2500,
    "▁?[\u3040-\u30ff一-鿿]+": 9000,
}
_DIMENSIONS = 64


class Pretrained(NamedTuple):
    """The rows start with those of `SYMBOLS`, which are zero."""

    spellings: list[str]
    vectors: NDArray[np.float32]

    @property
    def words(self) -> list[str]:
        return [*map(unaccented, self.spellings)]


def pretrained() -> Pretrained:
    """Half of a vector is the encoder's output for the word, which has its meaning, and half its input: its grammar."""
    encoder = SentenceTransformer(_ENCODER).bfloat16()
    pieces = _by_frequency(encoder.tokenizer.get_vocab())
    found = [word for word in _by_frequency(AutoTokenizer.from_pretrained(_ENGLISH).get_vocab()) if _is_english(word)]
    for pattern, quota in _QUOTAS.items():
        found += [piece.strip("▁").lower() for piece in pieces if re.fullmatch(pattern, piece)][:quota]
    first_spellings: dict[str, str] = {}
    for word in found:
        first_spellings.setdefault(unaccented(word), word)
    spellings = list(first_spellings.values())
    meanings = encoder.encode(spellings, batch_size=512, convert_to_tensor=True).float().numpy()
    endings = [ids[-1] for ids in encoder.tokenizer(spellings, add_special_tokens=False)["input_ids"]]
    grammar = encoder[0].auto_model.get_input_embeddings().weight.detach()[endings].float().numpy()
    vectors = np.hstack([_reduced(meanings), 0.7 * _reduced(grammar)])
    return Pretrained([*SYMBOLS, *spellings], np.pad(vectors, ((len(SYMBOLS), 0), (0, 0))))


def _by_frequency(numbers: dict[str, int]) -> list[str]:
    return sorted(numbers, key=numbers.__getitem__)


def _is_english(word: str) -> bool:
    return word.isascii() and word.isalpha()


def _reduced(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    centred = vectors - vectors.mean(0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True)
    _, spread, axes = np.linalg.svd(centred[::4], full_matrices=False)
    reduced = (centred @ axes.T / np.sqrt(spread))[:, :_DIMENSIONS]
    return reduced / np.linalg.norm(reduced, axis=1, keepdims=True)
