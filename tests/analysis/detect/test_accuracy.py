import json
from collections import Counter

from toolreel_analysis import Traces


def test_the_targets_hold_on_real_runs(corpus, cli, store):
    config = corpus / "toolreel.toml"
    cli("import", *(corpus / "runs").glob("*.jsonl.gz"), "--config", config)
    flagged = {(it["detector"], it["run_id"]) for it in Traces(store, config=config).rows("FROM findings")}
    labels = [
        json.loads(line) for file in (corpus / "labels").glob("*.jsonl") for line in file.read_bytes().splitlines()
    ]
    targets = [("duplicate_write", "duplicate_write", 1, 0.001), ("runaway_loop", "runaway", 0.93, 0.012)]
    for detector, label, found, false_alarms in targets:
        tally = Counter((run.get(label), (detector, run["id"]) in flagged) for run in labels)
        assert tally[True, True] / (tally[True, True] + tally[True, False]) >= found
        assert tally[False, True] / (tally[False, True] + tally[False, False]) <= false_alarms
