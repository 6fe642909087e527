from pathlib import Path

import pytest

from tests.analysis.detect.stories import did, save, story
from toolreel.config import load_config
from toolreel.errors import ToolreelError
from toolreel_analysis import Traces
from toolreel_analysis.detect import detect, findings_of
from toolreel_analysis.detect.catalog import load_detectors
from toolreel_analysis.detect.shards import side_by_side

BIG_REFUND = """
-- Scope: conversation
-- Setting: limit = 100  # in dollars
-- Needs: refunds: FROM tool_calls WHERE tool = 'issue_refund'
SELECT run_id, span_id, tool, 'high' AS severity, 'Over ' || $limit AS summary
FROM tool_calls WHERE (arguments ->> 'amount')::DOUBLE > $limit;  -- a closing remark
"""


@pytest.fixture(autouse=True)
def refunds(store):
    save(store, story("small", did("issue_refund", amount=50)), story("big", did("issue_refund", amount=500)))
    Path("detectors").mkdir()


def flagged(store):
    return [(it["detector"], it["run_id"], it["summary"]) for it in Traces(store).rows("FROM findings ORDER BY 2, 4")]


def test_a_dropped_in_file_is_a_detector_with_settings(store):
    Path("detectors/big_refund.sql").write_bytes(BIG_REFUND.replace("\n", "\r\n").encode("utf-8-sig"))
    assert flagged(store) == [("big_refund", "big", "Over 100")]
    Path("toolreel.toml").write_text("[detectors.big_refund]\nlimit = 10")
    assert flagged(store) == [("big_refund", "big", "Over 10"), ("big_refund", "small", "Over 10")]


def test_a_detector_can_read_another_that_is_turned_off(store):
    Path("detectors/big_refund.sql").write_text(BIG_REFUND)
    Path("detectors/alert.sql").write_text("SELECT run_id, 'Page someone' AS summary FROM big_refund")
    Path("toolreel.toml").write_text("[detectors.big_refund]\nenabled = false")
    assert flagged(store) == [("alert", "big", "Page someone")]


def test_a_users_detector_sees_the_whole_store_however_it_grew(store):
    Path("detectors/total.sql").write_text("SELECT min(run_id) AS run_id, count(*) || ' runs' AS summary FROM runs")
    assert flagged(store) == [("total", "big", "2 runs")]
    save(store, story("third", did("issue_refund", amount=5)))
    assert flagged(store) == [("total", "big", "3 runs")]


def test_a_detector_sees_the_columns_that_it_does_not_name(store):
    save(store, story("busy", did("issue_refund", amount=5), model={"http_status": 429}))
    query = "SELECT run_id, 'Too many' AS summary FROM model_calls WHERE COLUMNS('^http_') = 429"
    Path("detectors/busy.sql").write_text(query)
    assert flagged(store) == [("busy", "busy", "Too many")]


def test_skipped_detectors_come_with_reasons(store):
    Path("detectors/faxes.sql").write_text(BIG_REFUND.replace("refunds", "faxes").replace("issue_refund", "fax"))
    Path("toolreel.toml").write_text("[detectors.runaway_loop]\nenabled = false")
    skipped = detect(Traces(store))
    assert (skipped["faxes"], skipped["runaway_loop"]) == ("there are no faxes", "turned off in the config")
    assert "duplicate_write" not in skipped
    assert flagged(store) == []


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("[detectors.runaway_lop]", "'runaway_lop' is unknown. Choose from: .*runaway_loop"),
        ("[detectors.runaway_loop]\nrepeats = 3", "'repeats' is unknown. Choose from: .*min_repeats"),
        ("[detectors.runaway_loop]\nmin_repeats = '3'", "min_repeats takes a value like its default, 3, not '3'"),
        ("[detectors.runaway_loop]\nmin_repeats = -1", "min_repeats takes"),
        ("[detectors]\nrunaway_loop = false", "enabled = false"),
        ("[detectors]\nfolder = 'nowhere'", "does not name a folder"),
    ],
)
def test_a_bad_setting_is_named(store, config, message):
    Path("toolreel.toml").write_text(config)
    with pytest.raises(ToolreelError, match=message):
        flagged(store)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT run_id, nope AS summary FROM runs", "nope"),
        ("SELECT run_id FROM runs", "column named summary"),
        ("SELECT run_id, 'x' AS summary, 'dire' AS severity FROM runs", "low, medium or high"),
        ("DROP VIEW runs", "exactly one SELECT"),
        ("-- Setting: limit\nSELECT 1", "write a setting as"),
        ("-- Needs: refunds\nSELECT 1", "write a need as"),
    ],
)
def test_a_bad_detector_is_named(store, sql, message):
    Path("detectors/mine.sql").write_text(sql)
    with pytest.raises(ToolreelError, match=f"(?s)mine.sql.*{message}"):
        flagged(store)


def test_only_the_injection_detectors_wait_for_python():
    groups = side_by_side([detector for detector in load_detectors(load_config(None)) if not detector.across_runs])
    waiting, others = ({detector.name for detector in group if detector.enabled} for group in groups)
    assert waiting == {"injection_suspect", "injection_followed"}
    assert {"duplicate_write", "runaway_loop"} <= others


@pytest.mark.parametrize("source", ["runs, big_refund", '"big_refund"', "/* over the limit */ Big_Refund"])
@pytest.mark.parametrize("name", ["alert", "warning"])
def test_a_detector_gets_the_rows_of_another_however_it_names_it(store, name, source):
    Path("detectors/big_refund.sql").write_text(BIG_REFUND)
    Path(f"detectors/{name}.sql").write_text(f"SELECT big_refund.run_id, 'Page someone' AS summary FROM {source}")

    findings = findings_of(story("big", did("issue_refund", amount=500)), load_config(), only=[name])

    assert [(it["detector"], it["run_id"]) for it in findings] == [(name, "big")]
