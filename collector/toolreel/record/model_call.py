"""The model seam."""

import time
from collections.abc import Mapping
from contextlib import suppress

from toolreel import faults
from toolreel.record import echo, seams
from toolreel.record.exchange import Exchange
from toolreel.record.http import HttpReply
from toolreel.record.late import mark_late_call
from toolreel.record.recorder import Origin, Recorder
from toolreel.record.run import Run, milliseconds_since
from toolreel.record.scope import current_scope, latest_implicit
from toolreel.redaction.known import learn_credential
from toolreel.spans.attributes import annotate, describe_exception
from toolreel.spans.span import Span
from toolreel.values.codec import Json, JsonObject, dumps
from toolreel.wire.dialect import Dialect, Response
from toolreel.wire.streams import fold

REQUEST_HEADERS = frozenset({"anthropic-beta", "openai-beta"})
"""The only request headers that are kept."""
CREDENTIAL_HEADERS = frozenset({"x-api-key", "x-goog-api-key", "api-key", "authorization"})

_guard = faults.Guard("recording a model call")


class TracedModelCall:
    """One HTTP attempt at a model API: send it within a `with` block, and `end` it with whatever came back."""

    def __init__(self, dialect: Dialect, body: JsonObject, headers: Mapping[str, object], *, retries: int = 0) -> None:
        self.dialect = dialect
        self.body = body
        self.rewritten = False
        self.recorded = True
        """A handler that has no use for this call's span may turn this off."""
        self.streamed = bool(body.get("stream"))
        named = ((name.lower(), value) for name, value in headers.items())
        self.headers = {name: value for name, value in named if name in REQUEST_HEADERS and isinstance(value, str)}
        learn_credentials(headers)  # a copy of the client may have its own key
        self.retries = retries
        self.request = dialect.split_request(body)
        recorder = seams.handler().recorder
        if (current := current_scope()) is None:
            mark_late_call(recorder, None)
        has_thread = current and current.run.transcript.thread_id
        earlier = self._origin(recorder) if recorder.replies and not has_thread else None
        self.parent_id = current.tool_span_id if current else None
        """The tool call whose body makes this call."""
        self.run = current.run if current else self._implicit_run(recorder, earlier.implicit_run if earlier else None)
        if earlier is not None and self.run.transcript.thread_id is None:
            self.run.transcript.thread_id = earlier.thread_id
        if current is not None and self.parent_id is None and self.run.transcript.retelling is None:
            self._note_conversation()
        self._exchange: Exchange | None = None
        self._began = 0.0

    def __enter__(self) -> HttpReply | None:
        """Pass the seam. A reply stands in for the API; without one, the block is to send `self.body`."""
        body = self.body
        reply = seams.handler().model(self)
        self.rewritten = self.body is not body
        if self.recorded:
            try:
                if self.rewritten:
                    self.request = self.dialect.split_request(self.body)
                self._exchange = Exchange(self.run, self.dialect, self.request, source="sdk", parent_id=self.parent_id)
                self.run.transcript.streams_open += self.streamed
            except Exception as error:
                _guard.report(error)
        self._began = time.perf_counter()
        return reply

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None:
            with suppress(AttributeError, RuntimeError):  # only an SDK's own errors have the request that was sent
                learn_credentials(error.request.headers)  # type: ignore[attr-defined]
            self.end(HttpReply(error=error))

    @property
    def is_open(self) -> bool:
        """Whether its response is still to be recorded."""
        return self._exchange is not None

    def end(self, reply: HttpReply) -> None:
        exchange, self._exchange = self._exchange, None
        if exchange is None:
            return
        with _guard:
            span, transcript = exchange.span, self.run.transcript
            span.latency_ms = milliseconds_since(self._began)
            span.http_status = reply.status
            # After `instrument()`, the call may pass no seam in a replay, unless that does the same.
            how = {"instrumented": True} if seams.instrumented_by else {}
            annotate(span, request_headers=self.headers, response_headers=reply.headers, retries=self.retries, **how)
            response = self._read(span, reply)
            transcript.streams_open -= self.streamed
            exchange.write(response)
            if not transcript.streams_open:
                transcript.early.clear()
            if response is not None:
                replies = self.run.recorder.replies
                origin = Origin(transcript.thread_id, self.run if self.run.implicit else None)
                replies.put(echo.reply_key(self.dialect, self.request.messages, response.messages), origin)
                for held_by_server in filter(None, (span.response_id, span.continues)):
                    replies.put(held_by_server, origin)

    def _read(self, span: Span, reply: HttpReply) -> Response | None:
        body = reply.body
        if reply.events is not None:
            body = self.dialect.assemble(reply.events)
            span.stream = dumps(fold(self.dialect, reply.events))
        failure = body.get("error") if isinstance(body, dict) else None
        answered = reply.status is not None and reply.status < 300 and isinstance(body, dict)
        if reply.error is not None:
            describe_exception(span, reply.error)
        elif failure or not (answered or reply.partial):
            span.error_code, span.error = _api_error(failure or body, reply.status)
        span.outcome = "error" if span.error_code else "partial" if reply.partial else "ok"
        if answered:
            return self.dialect.split_response(body)
        span.response = None if body is None else dumps(body)
        return None

    def _note_conversation(self) -> None:
        """Keep the messages for the guards. A request without tools, such as one for a title, is not the loop's."""
        earlier, messages = self.run.conversation, self.request.messages
        if self.dialect.continues(self.request.params) is not None:
            self.run.conversation = self.dialect, [*(earlier[1] if earlier else ()), *messages]
        elif self.request.tools:
            self.run.conversation = self.dialect, messages

    def _origin(self, recorder: Recorder) -> Origin | None:
        """That of the reply which this request echoes, or goes on from."""
        if (previous := self.dialect.continues(self.request.params)) is not None:
            return recorder.replies.get(previous)
        messages = self.request.messages
        start, end = self.dialect.last_turn(messages)
        if messages and self.dialect.role(messages[-1]) == "assistant":  # a paused turn is being resumed
            start, end = len(messages) - 1, len(messages)
        return (
            recorder.replies.get(echo.reply_key(self.dialect, messages[:start], messages[start:end])) if end else None
        )

    def _implicit_run(self, recorder: Recorder, earlier: Run | None) -> Run:
        run = latest_implicit.get() if self.retries else earlier
        if run is None or not run.implicit or run.recorder is not recorder:
            run = Run(recorder)
            recorder.give_up_waiting(run.span.started_at or 0)
        latest_implicit.set(run)
        return recorder.implicit.put(run.id, run)


def open_model_call(
    dialect: Dialect, body: Json, headers: Mapping[str, object], *, retries: int
) -> TracedModelCall | None:
    """None if the request is too malformed to read. It then goes out unrecorded, for the API to refuse."""
    try:
        return TracedModelCall(dialect, body, headers, retries=retries)
    except Exception as error:
        _guard.report(error)
        return None


def learn_credentials(headers: Mapping[str, object]) -> None:
    for name, value in headers.items():
        if name.lower() in CREDENTIAL_HEADERS and isinstance(value, str):
            learn_credential(value.rpartition(" ")[2])


def _api_error(failure: Json, status: int | None) -> tuple[str, str]:
    if isinstance(failure, dict):
        return str(failure.get("type") or failure.get("code") or status), str(failure.get("message"))
    return str(status), str(failure)
