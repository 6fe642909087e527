"""Whether today's code passes a pin, and the pin that it would pass instead."""

from collections.abc import Mapping
from typing import Any

from toolreel.config import Config
from toolreel.errors import ToolreelError
from toolreel_analysis.pinning.incident import Forbidden, offences, require_offences
from toolreel_analysis.pinning.pin import Pin, pin_text
from toolreel_analysis.replaying import ReplayResult, explain, replay_recording
from toolreel_analysis.replaying.tape import attempt_of
from toolreel_analysis.text import printable

Arguments = Mapping[str, object] | None


def check(pin: Pin, config: Config, *, app: Any = None, arguments: Arguments = None) -> str | None:
    """Why the pin fails, or None if it passes. `app` takes the place of the pin's own."""
    incident = pin.forbid is not None
    result = _replay(pin, config, app, arguments, keep_going=incident)
    if result.verdict == "unreplayable":
        return explain(result)
    if pin.forbid is not None:
        return _judge_incident(pin, pin.forbid, result, config)
    return None if result.passed else f"{explain(result)}\n\nIf that is intended, run pytest with --toolreel-accept."


def accept(pin: Pin, config: Config, *, app: Any = None, arguments: Arguments = None) -> str:
    """The text of a pin with today's requests and the recorded replies."""
    result = _replay(pin, config, app, arguments, keep_going=True)
    if not result.complete or result.recording is None:
        raise ToolreelError(
            f"{explain(result)}\n\nThis cannot be accepted: the recording does not carry the new code to the end of "
            "the run. Record the run again, and pin that."
        )
    # The times are kept, so that the diff shows nothing but the change.
    for old, new in zip(attempt_of(pin.recording, None), result.recording.spans, strict=False):
        if (old.kind, old.tool, old.name) == (new.kind, new.tool, new.name):
            new.started_at, new.latency_ms = old.started_at, old.latency_ms
    return pin_text(result.recording, config, app=pin.app, ignore=pin.ignore, unwrapped=pin.unwrapped)


def _replay(pin: Pin, config: Config, app: Any, arguments: Arguments, *, keep_going: bool) -> ReplayResult:
    return replay_recording(
        pin.recording,
        app=app or pin.app,
        config=config,
        arguments=arguments,
        ignore=pin.ignore,
        unwrapped=pin.unwrapped,
        keep_going=keep_going,
    )


def _judge_incident(pin: Pin, forbid: Forbidden, result: ReplayResult, config: Config) -> str | None:
    """The model makes its recorded mistakes whatever it is sent. The code passes if it gets through them unharmed."""
    assert result.recording is not None
    ran_out = _ran_out_of_replies(result)
    for span in (span for span in result.recording.spans if span.source == "derived"):
        answered_itself = span.outcome == "ok" and span.tool not in pin.unwrapped
        answer_went_unsent = span.outcome == "unanswered" and ran_out
        if answered_itself or answer_went_unsent:
            span.outcome = "rejected"  # no tool ran, which a detector could not tell from the messages
    if again := offences(forbid, result.recording, config):
        return printable("The incident happens again.\n" + "\n".join(offence.description for offence in again))
    steps = max(offence.steps for offence in require_offences(forbid, pin.recording, config))
    if any(effect.change in ("added", "altered") and not effect.same_identity for effect in result.effects):
        return (
            f"The code makes a write that the recording does not, so nothing shows that it is fixed.\n{explain(result)}"
        )
    if result.complete or (ran_out and result.after.steps >= steps):
        return None
    return f"The code did not get through the incident, so nothing shows that it is fixed.\n{explain(result)}"


def _ran_out_of_replies(result: ReplayResult) -> bool:
    """Code that no longer crashes goes on to ask the model something that was never recorded."""
    extra = [difference for difference in result.differences if difference.kind == "extra_call"]
    return result.ending == "stopped" and bool(extra) and all(difference.tool is None for difference in extra)
