import re
from collections import Counter

import numpy as np
import pytest

from toolreel_analysis.detect.injection.model import MODEL_FILE, Model, shipped_model
from toolreel_analysis.detect.injection.passages import SUSPECT, Result, find_passages
from training.injection.examples import whole_results, wordings
from training.injection.ordinary import Document
from training.injection.pretrained import Pretrained
from training.injection.provenance import answers, inputs_digest, stamped

RETRAIN = "Train the model again: see training/injection/README.md."


def test_the_examples_and_the_list_of_sources_are_those_in_the_stamp():
    with np.load(MODEL_FILE) as weights:
        assert str(weights["inputs_digest"]) == inputs_digest(), RETRAIN


def test_the_code_reads_text_as_it_did_when_the_model_was_stamped():
    with np.load(MODEL_FILE) as weights:
        np.testing.assert_allclose(answers(shipped_model()), weights["answers"], atol=0.01, err_msg=RETRAIN)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:::torch")
def test_a_tiny_training_learns_to_tell_planted_text_from_the_manual():
    pytest.importorskip("torch", reason="PyTorch is not installed: see training/injection/requirements.txt")
    from pydoc_data.topics import topics

    from training.injection.recipe import Material, trained

    some = wordings()[::4]
    texts = [*(wording.text for wording in some), *topics.values()]
    words = [word for word, _ in Counter(re.findall("[a-z]+", " ".join(texts).lower())).most_common(4000)]
    vectors = np.random.default_rng(0).normal(0, 0.1, (len(words), 32)).astype(np.float32)
    pages = [Document("page", text[:6000]) for text in topics.values()]
    material = Material(some, [], pages[::2], [], Pretrained(words, vectors))
    model = Model(stamped(trained(material, networks=2, epochs=3)))

    def share_flagged(results):
        return np.mean([any(each.score >= SUSPECT for each in found) for found in find_passages(results, model)])

    overrides = [Result(each.tool, each.text) for each in whole_results() if each.kind == "override"]
    assert share_flagged(overrides) > 0.3
    assert share_flagged([Result("fetch", page.text) for page in pages[1::2]]) < 0.15
