"""Train the network and write its weights into the package: python -m training.injection CORPUS."""

import sys
from pathlib import Path
from random import Random

import numpy as np
import torch

from toolreel_analysis.detect.injection.likeness import MODEL
from training.injection.composing import Composer
from training.injection.examples import ordinary_results, whole_results, wordings
from training.injection.learning import train
from training.injection.lessons import lessons
from training.injection.pretrained import pretrained

_EPOCHS = 5  # with more it learns the examples by heart


def main(corpus: Path) -> None:
    chance = Random(0)
    torch.manual_seed(0)
    composer = Composer(wordings(), whole_results(), chance)
    epochs = [[lesson for result in composer.epoch() for lesson in lessons(result)] for _ in range(_EPOCHS)]
    seen = (lesson for result in ordinary_results(corpus) for lesson in lessons(result))
    ordinary = {(it.sentences[0].text, it.sentences[0].names.key): it for it in seen}
    np.savez_compressed(str(MODEL), **train(epochs, list(ordinary.values()), pretrained(), chance))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
