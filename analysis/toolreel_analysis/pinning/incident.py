"""What an incident must not do again, and whether a run does it."""

from typing import NamedTuple

import msgspec

from toolreel.config import Config
from toolreel.errors import ToolreelError
from toolreel_analysis.detect import findings_of
from toolreel_analysis.detect.catalog import load_detectors, require_known
from toolreel_analysis.replaying.tape import NEVER_RAN, attempt_of
from toolreel_analysis.text import one_line
from toolreel_analysis.traces.recording import Recording


class Forbidden(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What makes a run an incident."""

    findings: tuple[str, ...] = ()
    """Detectors that must not flag the run."""
    at_most: dict[str, int] = {}
    """By tool, how many calls may run. One that a guard turned away does not count."""


class Offence(NamedTuple):
    rule: str
    """The detector or the tool."""
    description: str
    steps: int
    """How many model calls had been made by then."""


def offences(forbid: Forbidden, recording: Recording, config: Config) -> list[Offence]:
    """What the run's latest attempt does that is forbidden."""
    spans = attempt_of(recording, None)

    def steps_until(span_id: str | None) -> int:
        seq = next((it.seq for it in spans if it.span_id == span_id and it.kind != "run"), float("inf"))
        return sum(span.kind == "model" and span.seq <= seq for span in spans)

    findings = findings_of([*recording.entries, *spans], config) if forbid.findings else []
    found = [
        Offence(it["detector"], f"{it['detector']}: {it['summary']}\n  Fix: {it['fix']}", steps_until(it["span_id"]))
        for it in findings
        if it["detector"] in forbid.findings
    ]
    for tool, most in forbid.at_most.items():
        calls = [span for span in spans if span.kind == "tool" and span.tool == tool and span.outcome not in NEVER_RAN]
        if len(calls) > most:
            listed = "".join(f"\n  {one_line(call.arguments or '', 200)}" for call in calls[:10])
            description = f"{tool} ran {len(calls)} time(s), and may run {most}:{listed}"
            found.append(Offence(tool, description, steps_until(calls[most].span_id)))
    return found


def require_offences(forbid: Forbidden, recording: Recording, config: Config) -> list[Offence]:
    """The offences of the recorded run, which must break every rule: one that it keeps would test nothing."""
    require_known(forbid.findings, (it.name for it in load_detectors(config)), place="forbid")
    found = offences(forbid, recording, config)
    broken = {offence.rule for offence in found}
    kept = [f"{name!r} finds nothing in it, taken alone" for name in forbid.findings if name not in broken]
    kept += [f"it runs {tool!r} at most {most} time(s)" for tool, most in forbid.at_most.items() if tool not in broken]
    if kept:
        raise ToolreelError(
            f"the run does not show what is forbidden, so its test could never fail: {'; '.join(kept)}. "
            "`toolreel show` prints a run with its findings."
        )
    return found
