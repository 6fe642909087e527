"""Which findings a replay gained and lost."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from toolreel.config import Config
from toolreel.spans.span import Span
from toolreel.store.records import Record
from toolreel_analysis.replaying.result import ReplayResult
from toolreel_analysis.replaying.tape import attempt_of
from toolreel_analysis.traces.recording import Recording

_Findings = dict[tuple[str, str | None], str]


def compare_findings(replays: Sequence[tuple[Recording, ReplayResult]], config: Config, *, attempt: int | None) -> None:
    """Fill in the results' findings. The detectors run once over all the runs, which costs hardly more than one."""
    changed = [(recording, result) for recording, result in replays if may_differ(result)]
    if not changed:
        return
    from toolreel_analysis.detect import findings_of

    records: list[Record] = []
    for number, (recording, result) in enumerate(changed):
        assert result.recording is not None
        records += [*recording.entries, *_apart(attempt_of(recording, attempt), f"{number}:before")]
        records += [*result.recording.entries, *_apart(result.recording.spans, f"{number}:after")]
    found: dict[str, _Findings] = defaultdict(dict)
    for finding in findings_of(records, config):
        side = finding["run_id"].partition("/")[0]
        found[side].setdefault((finding["detector"], finding["tool"]), f"{finding['detector']}: {finding['summary']}")
    for number, (_, result) in enumerate(changed):
        before, after = found[f"{number}:before"], found[f"{number}:after"]
        result.findings_appeared = [text for key, text in after.items() if key not in before]
        if result.complete:
            result.findings_gone = [text for key, text in before.items() if key not in after]


def may_differ(result: ReplayResult) -> bool:
    """A run that was stopped at its first difference has done nothing new to find."""
    went_on = result.ending != "stopped" or result.mode not in ("strict", "tolerant")
    return result.verdict == "diverged" and result.recording is not None and went_on


def _apart(spans: Iterable[Span], label: str) -> list[Span]:
    """Copies that no detector takes for part of another run's conversation."""

    def own(name: str | None) -> str | None:
        return name and f"{label}/{name}"

    names = ("run_id", "root_run_id", "parent_run_id", "conversation_id", "span_id", "parent_id", "idempotency_key")
    return [msgspec.structs.replace(span, **{name: own(getattr(span, name)) for name in names}) for span in spans]
