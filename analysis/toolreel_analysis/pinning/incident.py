"""What an incident must not do again, and whether a run does it."""

from typing import NamedTuple

import msgspec

from toolreel.config import Config
from toolreel.errors import ToolreelError
from toolreel.spans.span import Span
from toolreel_analysis.detect import findings_of
from toolreel_analysis.detect.catalog import load_detectors, require_known
from toolreel_analysis.pinning.episodes import episodes_of, joined
from toolreel_analysis.replaying.tape import NEVER_RAN
from toolreel_analysis.text import one_line
from toolreel_analysis.views.recording import Recording


class Forbidden(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What makes a run an incident."""

    findings: tuple[str, ...] = ()
    """Detectors that must not flag the run."""
    at_most: dict[str, int] = {}
    """By tool, how many calls may run. One that a guard turned away does not count."""

    @property
    def rules(self) -> set[str]:
        return {*self.findings, *self.at_most}


class Offence(NamedTuple):
    rule: str
    """The detector or the tool."""
    description: str
    onset: Span | None
    """Where it begins: the offending call or, of a call that is made over and over, the first repeat."""
    repeated: str | None
    """The tool whose call is repeated, if one is."""


class Incident(NamedTuple):
    episodes: list[Recording]
    """What a test replays, in order."""
    offences: list[Offence]

    @property
    def rules(self) -> set[str]:
        return {offence.rule for offence in self.offences}


def offences(forbid: Forbidden, recording: Recording, config: Config) -> list[Offence]:
    """What a recording, with all its attempts and turns, does that is forbidden."""
    found, spans = [], recording.spans
    for finding in findings_of(recording, config, only=forbid.findings) if forbid.findings else ():
        flagged = next((span for span in spans if span.span_id == finding["span_id"]), None)
        ids, tool = {finding["span_id"], *(finding["related"] or ())}, flagged and flagged.tool
        calls = [span for span in spans if span.span_id in ids and span.tool == tool] if tool else []
        description = f"{finding['detector']}: {finding['summary']}\n  Fix: {finding['fix']}"
        onset, repeated = (calls[1], calls[1].tool) if calls[1:] else (flagged, None)
        found.append(Offence(finding["detector"], description, onset, repeated))
    for name, most in forbid.at_most.items():
        calls = [span for span in spans if span.kind == "tool" and span.tool == name and span.outcome not in NEVER_RAN]
        if len(calls) > most:
            listed = "".join(f"\n  {one_line(call.arguments or '', 200)}" for call in calls[:10])
            description = f"{name} ran {len(calls)} time(s), and may run {most}:{listed}"
            found.append(Offence(name, description, calls[min(most, 1)], name if most else None))
    return found


def find_incident(forbid: Forbidden, recording: Recording, config: Config) -> Incident:
    """The latest attempt if it breaks every rule by itself, and otherwise all the attempts and turns."""
    require_known(forbid.findings, (detector.name for detector in load_detectors(config)), place="forbid")
    episodes = episodes_of(recording)
    latest = Incident(episodes[-1:], offences(forbid, episodes[-1], config))
    if latest.rules == forbid.rules or len(episodes) == 1:
        return latest
    return Incident(episodes, offences(forbid, joined(episodes), config))


def require_offences(forbid: Forbidden, recording: Recording, config: Config) -> Incident:
    """The recorded incident, which must break every rule: one that it keeps would test nothing."""
    incident = find_incident(forbid, recording, config)
    broken = incident.rules
    kept = [f"{name!r} finds nothing in it, taken alone" for name in forbid.findings if name not in broken]
    kept += [f"it runs {tool!r} at most {most} time(s)" for tool, most in forbid.at_most.items() if tool not in broken]
    if kept:
        raise ToolreelError(
            f"the run does not show what is forbidden, so its test could never fail: {'; '.join(kept)}. "
            "`toolreel show` prints a run with its findings."
        )
    return incident
