import json
import os
import pickle
import shutil
from pathlib import Path

import pytest

import toolreel
from tests.analysis.detect.stories import MINUTE, NOON, did, save, story
from tests.collector.store.support import flipped
from toolreel.errors import ToolreelError
from toolreel_analysis import Traces
from toolreel_analysis.detect import detect, erase_runs, mark, survey
from toolreel_analysis.detect.cache import cache_folder

REFUND = did("issue_refund", order="A1")
LOOP = [did("sync", "Down", "error")] * 3
MIDNIGHT = NOON + 720 * MINUTE


def judge(store):
    """The runs that had to be judged, and then all findings. Shards make the trip that they would to a cluster."""
    traces, judged = Traces(store), []

    def travelling(function, shards):
        for shard in shards:
            judged.extend(json.loads(shard.run_ids))
            yield pickle.loads(pickle.dumps(function))(pickle.loads(pickle.dumps(shard)))

    detect(traces, map_shards=travelling)
    return sorted(judged), traces.rows("FROM findings ORDER BY finding_id")


def from_scratch(store):
    shutil.rmtree(cache_folder(Traces(store).config))
    return judge(store)[1]


def kinds(findings):
    return sorted((finding["detector"], finding["run_id"]) for finding in findings)


@pytest.fixture
def filled(store):
    save(store, story("loop", *LOOP), story("turn-1", REFUND, conversation_id="chat"))
    save(store, story("ann-1", REFUND, tags={"customer": "ann"}), story("midnight", *LOOP, at=MIDNIGHT - 4))
    return store


def test_only_what_is_new_is_judged_and_the_result_is_that_of_a_full_pass(filled):
    assert judge(filled)[0] == ["ann-1", "loop", "midnight", "turn-1"]
    later = NOON + MINUTE
    save(filled, story("turn-2", REFUND, conversation_id="chat", at=later))
    save(filled, story("ann-2", REFUND, tags={"customer": "ann"}, at=later))
    judged, findings = judge(filled)
    assert judged == ["ann-2", "turn-1", "turn-2"]
    assert kinds(findings) == [
        ("duplicate_write", "ann-2"),
        ("duplicate_write", "turn-2"),
        ("runaway_loop", "loop"),
        ("runaway_loop", "midnight"),
    ]
    assert judge(filled) == ([], findings)
    assert from_scratch(filled) == findings


def test_shards_of_any_size_give_the_same_findings(filled, monkeypatch):
    save(filled, story("turn-2", REFUND, conversation_id="chat", at=MIDNIGHT + MINUTE))
    whole = judge(filled)[1]
    monkeypatch.setattr(survey, "SHARD_BYTES", 1)
    assert from_scratch(filled) == whole
    assert len(whole) == 3


def test_compaction_costs_no_judging(filled, cli):
    before, names = judge(filled)[1], set(filled.glob("spans/*/*"))
    cli("compact")
    assert set(filled.glob("spans/*/*")) != names
    assert judge(filled) == ([], before)


def test_findings_go_with_their_runs(store):
    save(store, story("turn-1", REFUND, conversation_id="chat"), story("loop", *LOOP))
    first_files = list(store.glob("spans/*/*"))
    save(store, story("turn-2", REFUND, conversation_id="chat", at=NOON + MINUTE))
    assert len(judge(store)[1]) == 2
    for file in first_files:
        file.unlink()
    assert judge(store) == (["turn-2"], [])


def test_a_run_that_grows_keeps_its_finding_and_its_mark(store):
    @toolreel.tool(side_effect="read")
    def track() -> str:
        return "Error: carrier down"

    with toolreel.run("support", run_id="live"):
        for _ in range(3):
            track()
        [early] = judge(store)[1]
        mark(Traces(store), early["finding_id"], "false_alarm")
        track()
    [late] = judge(store)[1]
    assert (late["finding_id"], late["status"], late["details"]["repeats"]) == (early["finding_id"], "false_alarm", 4)
    assert from_scratch(store) == [late]


def test_a_changed_config_or_detector_is_applied_to_old_runs(filled):
    assert len(judge(filled)[1]) == 2
    Path("toolreel.toml").write_text("[detectors.runaway_loop]\nmin_repeats = 4")
    assert judge(filled)[1] == []
    Path("detectors").mkdir()
    for run_id in ("loop", "ann-1"):
        Path("detectors/mine.sql").write_text(f"SELECT run_id, 'Hm' AS summary FROM runs WHERE run_id = '{run_id}'")
        assert kinds(judge(filled)[1]) == [("mine", run_id)]


@pytest.mark.parametrize("name", ["findings.parquet", "survey.parquet", "manifest.json"])
def test_a_cache_cut_short_is_rebuilt(filled, name):
    findings = judge(filled)[1]
    os.truncate(cache_folder(Traces(filled).config) / name, 10)
    assert judge(filled)[1] == findings


@pytest.mark.parametrize("name", ["findings.parquet", "survey.parquet"])
def test_a_cache_with_one_changed_bit_is_rebuilt(filled, name):
    findings = judge(filled)[1]
    file = cache_folder(Traces(filled).config) / name
    file.write_bytes(damaged := flipped(file.read_bytes(), 40))
    assert judge(filled)[1] == findings
    assert file.read_bytes() != damaged


def test_where_no_cache_can_be_written_nothing_is(filled, tmp_path):
    Path(f"{filled}.analysis").write_text("a file in the way, which stops even root")
    before = set(tmp_path.rglob("*"))
    assert len(judge(filled)[1]) == 2
    assert set(tmp_path.rglob("*")) == before


def test_the_cache_is_private_and_can_be_erased(filled):
    judge(filled)
    config = Traces(filled).config
    assert {file.stat().st_mode & 0o077 for file in (cache_folder(config), *cache_folder(config).iterdir())} == {0}
    erase_runs(config, ["loop"])
    assert list(cache_folder(config).iterdir()) == []


def test_an_empty_store_has_no_findings(traces):
    assert traces.findings().height == 0
    with pytest.raises(ToolreelError, match="no finding 'abc'"):
        mark(traces, "abc", "acknowledged")
