"""`format_1/` is a store as the first release wrote it. Every later release must read it, so never make it anew.

It holds a conversation whose first turn was pruned after `digest.parquet` was taken, and a killed process's journal.
"""

import shutil
from pathlib import Path

import pytest

from toolreel.store.compaction import compact
from toolreel_analysis.replaying import replay
from toolreel_analysis.upkeep import verify

FORMAT_1 = Path(__file__).with_name("format_1")


@pytest.mark.parametrize("compacted", [False, True])
def test_a_store_of_format_1_is_read_replayed_and_verified(store, traces, compacted):
    shutil.copytree(FORMAT_1 / "store", store)
    if compacted:
        compact(traces.store)

    assert traces.tool_calls().select("run_id", "tool", "outcome").rows() == [
        ("killed", "note", "ok"),
        ("killed", "pay", "in_doubt"),
        ("second", "look_up", "ok"),
    ]
    recording = traces.run("second")
    inherited = recording.history.request(recording.own("model")[0]).messages
    assert inherited[2]["content"][0]["content"] == "page about parcels " * 30
    assert replay(traces, "second").verdict == "same"
    report = verify(traces.config, against=FORMAT_1 / "digest.parquet")
    assert (report.problems, report.pruned) == ([], 4)
