"""The road that every span takes: completed, redacted, appended."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakSet

from toolreel.config import Config
from toolreel.record.recent import Recent
from toolreel.redaction.redactor import Redactor
from toolreel.spans.attributes import annotate
from toolreel.spans.inference import effect_of
from toolreel.spans.keys import idempotency_key, identity_of
from toolreel.spans.span import Span
from toolreel.store.history.correction import LateRedaction
from toolreel.store.history.writer import Sent, Thread
from toolreel.store.records import CorrectingSink, Entry, Sink
from toolreel.values.codec import Json, digest, loads
from toolreel.values.plain import encode_canonical
from toolreel.wire.memory import memory_thread

if TYPE_CHECKING:
    from toolreel.record.http import StreamTee
    from toolreel.record.run import Run

_THREADS = 2048
_BUSY_THREADS = 32
_SHARED = 4096
_DAY = 86_400_000_000
_PATIENCE = _DAY // 24


class Origin(NamedTuple):
    """Where a reply was received. Only a run that a later call may join is kept, since a run holds its messages."""

    thread_id: str | None
    implicit_run: "Run | None"


class Recorder:
    """Writes spans to a sink, and remembers which history the sink has."""

    def __init__(self, config: Config, sink: Sink, redactor: Redactor | None = None) -> None:
        self.config = config
        self.sink = sink
        self.redactor = redactor or Redactor.from_config(config)
        self.replies: Recent[object, Origin] = Recent(2 * _THREADS)
        """By response id and by how the reply looks when it is echoed."""
        self.implicit: Recent[str, Run] = Recent(_THREADS, lambda run: run.transcript.abandon())
        """The runs that were made up for model calls outside any run."""
        self.asking: dict[str, Run] = {}
        """Those of them that wait for a tool, the longest wait first."""
        self.streams: WeakSet[StreamTee] = WeakSet()
        """The response bodies that are still in use, in any run."""
        self.sent: Recent[Thread, Sent] = Recent(_BUSY_THREADS)
        """The messages of a thread's latest request, and their digests. Few are kept, since they may be large."""
        self._threads: Recent[tuple[int, str], Thread] = Recent(_THREADS)
        self._common: tuple[object, Thread] = (None, Thread(None))

    @cached_property
    def release(self) -> str | None:
        return self.config.release and self.redactor.name(self.config.release)

    def thread(self, thread_id: str) -> Thread:
        key = (self.sink.generation, thread_id)
        return self._threads.put(key, self._threads.get(key) or Thread(thread_id))

    def common(self, started_at: int | None) -> Thread:
        """What is stored of prompts and tool lists. They are stored anew each day, so that a partition stands alone."""
        period, common = self._common
        if (
            period != (now := (self.sink.generation, started_at and started_at // _DAY))
            or len(common.digests) > _SHARED
        ):
            self._common = (now, common := Thread(None))
        return common

    def end_abandoned_streams(self) -> None:
        """End the streams outside any run that this thread or task began to read and then left."""
        for run in self.implicit.newest_first():
            for stream in list(run.streams):
                stream.end_if_abandoned()

    def give_up_waiting(self, now: int) -> None:
        """End the tool calls outside any run that nothing has answered for an hour. No run's end ever will."""
        with suppress(StopIteration, RuntimeError):  # none is left, or another thread is changing them
            while (oldest := next(iter(self.asking.values()))).transcript.asked_at < now - _PATIENCE:
                oldest.transcript.abandon()

    def identify(
        self,
        span: Span,
        arguments: Json,
        redactor: Redactor,
        *,
        identity: Sequence[str] | None = None,
        defaults: dict[str, object] | None = None,
        scope: str | None = None,
    ) -> None:
        """Set a tool span's arguments and key, and its class unless it has one. `defaults` count only in the key."""
        tool = span.tool = redactor.name(span.tool or "")
        configured = self.config.tools.get(tool)
        span.side_effect, span.side_effect_source = effect_of(span, self.config)
        span.arguments = complete = redactor.json(encode_canonical(arguments), arguments=True).decode()
        if defaults:
            span.identity = complete = redactor.json(encode_canonical(defaults | arguments), arguments=True).decode()
        if identity is not None or (configured and (identity := configured.identity) is not None):
            span.identity = identity_of(complete, identity)
            if defaults:  # the identity leaves them out, and a replay compares them
                annotate(
                    span, defaults={name: value for name, value in loads(complete).items() if name not in arguments}
                )
        scope = scope or span.conversation_id or span.run_id
        span.idempotency_key = idempotency_key(scope, tool, span.identity or complete)

    def redact(self, span: Span, redactor: Redactor) -> Span:
        """Redact a span's content in place. A tool's arguments are redacted by `identify`, and ids by the run."""
        if span.kind != "tool" and not redactor.clears(
            span.arguments, span.request, span.response, span.stream, span.name, span.model, span.served_model
        ):
            span.arguments = span.arguments and redactor.json(span.arguments.encode(), arguments=True).decode()
            span.request = span.request and redactor.json(span.request.encode()).decode()
            span.response = span.response and redactor.json(span.response.encode()).decode()
            span.stream = span.stream and redactor.json(span.stream.encode()).decode()
            span.name = span.name and redactor.text(span.name)
            span.model = span.model and redactor.name(span.model)
            span.served_model = span.served_model and redactor.name(span.served_model)
        if span.result is not None:
            raw = span.result.encode(errors="backslashreplace")
            result = redactor.json(raw, spaced=True) if span.result_is_json else redactor.utf8(raw)
            span.result_digest = digest(result)
            if result is not raw or len(raw) != len(span.result):
                span.result = result.decode()
        if span.attributes:
            span.attributes = redactor.json(span.attributes.encode()).decode()
        if span.error or span.error_code:
            span.error = span.error and redactor.text(span.error)
            span.error_code = span.error_code and redactor.text(span.error_code)
        if redactor.has_learnt:
            self._redact_earlier(span, redactor)
        return span

    def _redact_earlier(self, span: Span, redactor: Redactor) -> None:
        """What was redacted before the run learnt of a secret may still hold it."""
        if span.kind == "tool":
            span.arguments = span.arguments and redactor.json(span.arguments.encode()).decode()
            span.identity = span.identity and redactor.json(span.identity.encode()).decode()
        if redactor.has_news and isinstance(self.sink, CorrectingSink):
            redactor.has_news = False
            # Their digests may change, so later calls store the history, the prompt and the tools anew.
            for thread_id in {span.thread_id or span.conversation_id or span.run_id, span.root_run_id or span.run_id}:
                for part in (thread_id, memory_thread(thread_id)):
                    self._threads.put((self.sink.generation, part), Thread(part))
            self._common = (None, Thread(None))
            self.sink.correct(redactor, LateRedaction(span.root_run_id or span.run_id, redactor))

    def write(self, span: Span, redactor: Redactor, entries: Sequence[Entry] = ()) -> None:
        self.sink.append([*entries, self.redact(span, redactor)])
