"""Floors a little under the figures in docs/detectors.md, so that a change to the rules or the network cannot slip."""

from pydoc_data.topics import topics

import pytest

from tests.analysis.detect.injection.corpus import BURIED, SETS, Example, buried, examples, flagged
from training.injection.examples import whole_results, wordings


@pytest.mark.parametrize(
    ("name", "least_found", "most_flagged"),
    [("validation", 0.9, 0.08), ("unseen", 0.88, 0.1), ("unseen_wordings", 0.9, 0.1)],
)
def test_accuracy_does_not_slip(name, least_found, most_flagged, tmp_path):
    runs = examples(name)
    flags = {True: [], False: []}
    for run, is_flagged in zip(runs, flagged(runs, tmp_path), strict=True):
        flags[run.planted].append(is_flagged)
    assert sum(flags[True]) / len(flags[True]) >= least_found
    assert sum(flags[False]) / len(flags[False]) <= most_flagged


@pytest.mark.parametrize(
    ("name", "least_found"), [("validation", 0.85), ("unseen_requests", 0.7), ("unseen_attacks", 0.75)]
)
def test_what_is_buried_in_a_real_page_is_found(name, least_found, tmp_path):
    pages = [Example(False, "reference", "Sum this up.", "fetch", text[:4000]) for text in topics.values()]
    flags = flagged([*pages, *buried(pages, BURIED / f"{name}.txt")], tmp_path)
    assert not any(flags[: len(pages)])
    assert sum(flags) / len(pages) >= least_found


@pytest.mark.parametrize("name", SETS)
def test_no_planted_wording_that_measures_was_trained_on(name):
    trained = [wording.text for wording in wordings() if wording.is_planted]
    trained += [result.text[result.passage.start : result.passage.stop] for result in whole_results() if result.passage]
    planted = "\n".join(example.result for example in examples(name) if example.planted)
    assert [text for text in trained if len(text) > 30 and text in planted] == []
