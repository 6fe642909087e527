"""Which findings a replay gained and lost."""

from collections.abc import Collection, Iterable, Sequence

import msgspec

from toolreel.config import Config
from toolreel.store.records import Record
from toolreel.values.codec import JsonObject
from toolreel_analysis.replaying.result import ReplayResult
from toolreel_analysis.replaying.tape import attempt_of
from toolreel_analysis.views.recording import Recording

_Findings = dict[tuple[str, str | None], str]
_IDS = ("run_id", "root_run_id", "parent_run_id", "conversation_id", "span_id", "parent_id", "idempotency_key")


def compare_findings(replays: Sequence[tuple[Recording, ReplayResult]], config: Config, *, attempt: int | None) -> None:
    """Fill in the results' findings. The detectors take all the runs at once, which costs hardly more than one."""
    changed = [(recording, result) for recording, result in replays if may_differ(result)]
    if not changed:
        return
    # Judged together, a run would count as a repeat of its own recording, or as its agent's later request.
    recorded = _findings([(*recording.entries, *attempt_of(recording, attempt)) for recording, _ in changed], config)
    replayed = _findings(
        [(*recording.recording.entries, *recording.recording.spans) for _, recording in changed if recording.recording],
        config,
    )
    for (_, result), before, after in zip(changed, recorded, replayed, strict=True):
        result.findings_appeared = [text for key, text in after.items() if key not in before]
        if result.complete:
            result.findings_gone = [text for key, text in before.items() if key not in after]


def may_differ(result: ReplayResult) -> bool:
    """Whether the replayed run is another than the recorded one, and there are records of it to judge."""
    return result.verdict == "diverged" and result.recording is not None


def findings_by_run(runs: Sequence[Iterable[Record]], config: Config) -> list[list[JsonObject]]:
    """Those that each run has on its own. A run is given as its history and its spans."""
    from toolreel_analysis.detect.catalog import load_detectors

    # Samples of one run would count as repeats of each other, and today's tools as drift from the recorded ones.
    per_run = {detector.name for detector in load_detectors(config) if not detector.across_runs}
    return [
        [finding for finding in found if not finding["involves_others"]]
        for found in _judged_together(runs, config, per_run)
    ]


def _findings(runs: Sequence[Iterable[Record]], config: Config) -> list[_Findings]:
    texts: list[_Findings] = [{} for _ in runs]
    for own, found in zip(texts, _judged_together(runs, config), strict=True):
        for finding in found:
            own.setdefault((finding["detector"], finding["tool"]), f"{finding['detector']}: {finding['summary']}")
    return texts


def _judged_together(
    runs: Sequence[Iterable[Record]], config: Config, only: Collection[str] | None = None
) -> list[list[JsonObject]]:
    from toolreel_analysis.detect import findings_of

    records = [_apart(record, number) for number, run in enumerate(runs) for record in run]
    found: list[list[JsonObject]] = [[] for _ in runs]
    for finding in findings_of(records, config, only=only) if records else ():
        number = finding["run_id"].partition("/")[0]
        own = {
            "span_id": finding["span_id"] and finding["span_id"].removeprefix(f"{number}/"),
            "related": [span_id.partition("/")[2] for span_id in finding["related"] if span_id],
            "involves_others": any(not span_id.startswith(f"{number}/") for span_id in finding["related"] if span_id),
        }
        found[int(number)].append(finding | own)
    return found


def _apart(record: Record, number: int) -> Record:
    """A copy that no detector takes for part of another run's conversation."""
    ids = {name: f"{number}/{value}" for name in _IDS if (value := getattr(record, name, None))}
    return msgspec.structs.replace(record, **ids)
