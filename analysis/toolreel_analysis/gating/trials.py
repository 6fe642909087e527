"""Plays one run once, in this process, and puts the user's checks to what came of it."""

import asyncio
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from toolreel.config import Config
from toolreel.errors import ToolreelError
from toolreel.spans.span import Span
from toolreel.store.history.reader import dialect_of
from toolreel.values.codec import digest, dumps, encode
from toolreel_analysis.gating.outcome import Outcome, outcome_of
from toolreel_analysis.replaying.answering.control import OTHER_API
from toolreel_analysis.replaying.driving.loading import App, load_app
from toolreel_analysis.replaying.engine import Player
from toolreel_analysis.replaying.isolation.filtered_thread import filter_this_process
from toolreel_analysis.replaying.options import Options
from toolreel_analysis.replaying.result import ReplayResult
from toolreel_analysis.replaying.tape import Tape, attempt_of
from toolreel_analysis.text import one_line
from toolreel_analysis.views.recording import Recording

Check = Callable[[Outcome, Outcome], Any] | str
"""A function of the recorded outcome and the replayed one, or its name as `module:function`."""
Arm = Literal["production", "offline", "today", "control"]
"""The recording itself; today's code on the recorded replies; and live, as it is today or as it was recorded."""

_TRANSCRIBED = (
    *("kind", "step", "outcome", "error", "tool", "result", "approval", "side_effect", "model"),
    *("served_model", "stop_reason", "echo", "request", "system_digest", "tools_digest", "message_count"),
)


@dataclass(frozen=True)
class Case:
    """A recorded run, and the code to try on it."""

    name: str
    """The run's id, or a pin's file name, since pins may share what redaction has left of an id."""
    recording: Recording
    app: App = None
    unwrapped: Sequence[str] = ()

    @property
    def run_id(self) -> str:
        return self.recording.run_id

    @functools.cached_property
    def spans(self) -> list[Span]:
        """What a replay covers: the latest attempt, without what happened inside tools."""
        return Tape(self.recording, attempt_of(self.recording, None), [self.run_id]).spans


class Order(NamedTuple):
    case: Case
    arm: Arm
    max_cost: float


@dataclass(kw_only=True)
class Trial:
    result: ReplayResult
    """Its `recording` is None if the run could not even begin."""
    spans: list[Span] = field(default_factory=list)
    outcome: Outcome | None = None
    transcript: str = ""
    """A digest of all that was sent, said and done, without ids and times."""
    checks: dict[str, str | None] = field(default_factory=dict)
    """For each check, why it failed, or None."""
    broken_checks: set[str] = field(default_factory=set)
    """Those that failed by raising something other than an AssertionError."""


def name_of_check(check: Check) -> str:
    return check if isinstance(check, str) else getattr(check, "__name__", repr(check))


def _digest_of(name: str, recording: Recording, spans: Sequence[Span]) -> str:
    replies = [
        [
            [view.text, *([call.name, call.arguments] for call in view.calls)]
            for view in map(dialect_of(span).view, recording.history.reply(span))
        ]
        for span in spans
        if span.kind == "model" and span.reply_count
    ]
    # What the ledger and the approver said is recorded under the call's id, which is new in every sample.
    places = {dumps(span.call_id): place for place, span in enumerate(spans) if span.call_id}
    subjects = [places.get(span.arguments or "", span.arguments) for span in spans]
    columns = [[getattr(span, column) for column in _TRANSCRIBED] for span in spans]
    return digest(encode([name, replies, subjects, columns]))


@dataclass(eq=False)
class TrialPlayer:
    """It is sent to each worker once."""

    config: Config
    options: Options
    """Those of today's live arm."""
    arguments: Mapping[str, object]
    checks: Mapping[str, Check]
    _loaded: dict[str, Any] = field(default_factory=dict)

    def __call__(self, order: Order) -> Iterator[Trial]:
        """In a worker."""
        if order.case.app is not None:
            filter_this_process()
        yield self.play(order)

    def play(self, order: Order) -> Trial:
        case = order.case
        if order.arm == "production":
            result = ReplayResult(run_id=case.run_id, verdict="same", ending="finished", recording=case.recording)
            spans = case.spans
        else:
            result = self._replay(order, self._load(case.app))
            if order.arm == "control" and OTHER_API in (result.cause or ""):
                result = self._replay(order, None)  # our own loop can call the recorded provider
            spans = result.recording.spans if result.recording else []
        trial = Trial(result=result, spans=spans)
        if result.recording is not None:
            trial.outcome = outcome_of(result.recording, spans, self.config)
            trial.transcript = _digest_of(case.name, result.recording, spans)
            result.recording = dataclasses.replace(result.recording)  # without its parsed history
            if result.complete:
                self._check(outcome_of(case.recording, case.spans, self.config), trial.outcome, trial)
        return trial

    def _replay(self, order: Order, app: App) -> ReplayResult:
        is_live = order.arm != "offline"
        options = dataclasses.replace(
            self.options,
            live_model=is_live,
            model=self.options.model if order.arm == "today" else None,
            live_tools=self.options.live_tools and is_live and app is not None,
            keep_going=True,
            max_cost=order.max_cost,
            unwrapped=[*self.options.unwrapped, *order.case.unwrapped],
        )
        player = Player(app, self.config, options, self.arguments)
        return player.play_once(order.case.recording, order.case.run_id, options, is_control=order.arm == "control")

    def _load(self, code: Any) -> Any:
        if not isinstance(code, str):
            return code
        if code not in self._loaded:
            self._loaded[code] = load_app(code, self.options.allow)
        return self._loaded[code]

    def _check(self, recorded: Outcome, replayed: Outcome, trial: Trial) -> None:
        for name, check in self.checks.items():
            try:
                function = self._load(check)
            except ToolreelError as error:
                raise ToolreelError(str(error).replace("application", "check", 1)) from None
            try:
                answer = function(recorded, replayed)
                answer = asyncio.run(answer) if inspect.iscoroutine(answer) else answer
                trial.checks[name] = None if answer else f"it returned {one_line(repr(answer), 40)}"
            except Exception as error:
                trial.checks[name] = one_line(f"it raised {type(error).__name__}: {error}".rstrip(": "), 300)
                if not isinstance(error, AssertionError):
                    trial.broken_checks.add(name)
