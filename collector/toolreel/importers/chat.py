"""A conversation log in the Anthropic or OpenAI chat shape, as one run."""

from contextlib import suppress
from typing import Annotated, Any

import msgspec

from toolreel.errors import ToolreelError
from toolreel.history.writer import HistoryWriter
from toolreel.record.exchange import describe_request, learn_passwords
from toolreel.record.recorder import Recorder
from toolreel.record.run import Run
from toolreel.redaction.redactor import Redactor
from toolreel.spans.attributes import annotate
from toolreel.spans.cost import account
from toolreel.spans.span import Span
from toolreel.store.records import MemorySink, Record
from toolreel.values.codec import Json, JsonObject, digest, encode, encode_sorted, loads
from toolreel.wire import ANTHROPIC, OPENAI_CHAT
from toolreel.wire.dialect import Dialect, Request, present

_ROLES = frozenset({"system", "developer", "user", "assistant", "tool", "function"})


class _Message(msgspec.Struct):
    role: str
    content: Any = None
    tool_calls: list["_Call"] | None = None
    function_call: dict[str, Any] | None = None
    tool_call_id: str | None = None


class _Call(msgspec.Struct):
    """A tool call or a tool's definition."""

    id: str | None = None
    function: dict[str, Any] | None = None
    custom: dict[str, Any] | None = None


_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class _Usage(msgspec.Struct):
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None
    cache_read_input_tokens: _Count | None = None
    cache_creation_input_tokens: _Count | None = None
    cache_creation: dict[str, _Count] | None = None


class _Reported(msgspec.Struct):
    model: str | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None


class _Log(msgspec.Struct):
    """The shape that is checked. Other fields are kept in the run's attributes."""

    messages: list[_Message]
    id: str | int | None = None
    model: str | None = None
    system: str | list[dict[str, Any]] | None = None
    tools: list[_Call] | None = None
    agent: str | None = None
    conversation_id: str | int | None = None
    tags: dict[str, Any] | list[Any] | None = None


class ChatLog:
    """A checked and redacted log. Raises ToolreelError for anything else."""

    def __init__(self, document: Json, redactor: Redactor) -> None:
        log = {"messages": document} if isinstance(document, list) else document
        _check(log)
        self._dialect = _dialect_of(log["messages"], log.get("tools") or [])
        # The whole log is known, so a password is replaced even where it comes before the call that names it.
        self._redactor = redactor = redactor.for_run(isolated=True)
        learn_passwords(self._dialect, log["messages"], redactor)
        self._log: JsonObject = loads(redactor.json(encode(log)))
        self.digest = digest(encode_sorted(self._log))
        self.run_id = str(log["id"]) if log.get("id") not in (None, "") else self.digest
        self.run_id = redactor.name(self.run_id)

    def records(self, recorder: Recorder) -> list[Record]:
        """The run's spans and history. `recorder` must write to a MemorySink, which is left empty."""
        log, dialect, sink = self._log, self._dialect, recorder.sink
        assert isinstance(sink, MemorySink)
        tags = log.get("tags")
        run = Run(
            recorder,
            log.get("agent"),
            source="import",
            run_id=self.run_id,
            conversation_id=log.get("conversation_id"),
            tags=dict.fromkeys(map(str, tags), "") if isinstance(tags, list) else tags,
            timed=False,
            redactor=self._redactor.trusting(),
        )
        request = dialect.split_request(present(**{name: log.get(name) for name in ("model", "tools", "messages")}))
        if log.get("system") is not None:
            stated = [{"role": "system", "content": log["system"]}, *(request.system or ())]
            request = request._replace(system=log["system"] if dialect is ANTHROPIC else stated)
        history = HistoryWriter(dialect, run.redactor, run.transcript.thread, None)
        model_spans, digests = self._walk(run, request, history)
        common = recorder.common(None)
        shared = [
            history.shared(common, role, it) for role, it in (("prompt", request.system), ("tools", request.tools))
        ]
        sequence = history.sequence(digests)
        for span in (*model_spans, run.span):
            span.api, span.thread_id, span.sequence_digest = dialect.name, run.transcript.thread.id, sequence
            span.system_digest, span.tools_digest = shared
        run.span.message_count, run.span.model = len(digests), log.get("model")
        run.span.result_digest = self.digest
        if extra := {name: value for name, value in log.items() if name not in _Log.__struct_fields__}:
            annotate(run.span, log=extra)
        run.transcript.abandon()
        history.commit()
        return [*history.entries, *model_spans, *sink.drain(), run.span]

    def _walk(self, run: Run, request: Request, history: HistoryWriter) -> tuple[list[Span], list[str]]:
        dialect, transcript, messages = self._dialect, run.transcript, request.messages
        model_spans: list[Span] = []
        digests: list[str] = []
        asked: set[str | None] = set()
        prompted = unmatched = False
        for position, message in enumerate(messages):
            owner, seq = run.span, run.next_seq()
            if dialect.role(message) != "assistant":
                prompted = True
                unmatched = unmatched or any(result.id not in asked for result in dialect.tool_results(message))
            elif (uses := list(dialect.tool_uses(message))) or prompted:  # else a greeting, which no model wrote
                owner = run.new_span("model", "import")
                describe_request(owner, dialect, request)
                owner.step, owner.outcome, owner.message_count, owner.reply_count = next(run.steps), "ok", position, 1
                owner.echo, seq, unmatched = "unmatched" if unmatched else None, owner.seq, False
                _add_reported(owner, message)
                if request.tools is None:
                    owner.tools_offered = None
                model_spans.append(owner)
                transcript.ask(uses, owner)
                asked.update(use.id for use in uses)
            transcript.hear(dialect, [message], None)
            digests.append(history.own(encode(message), owner, seq=seq, position=position))
        return model_spans, digests


def _add_reported(span: Span, message: JsonObject) -> None:
    """Many programs log Anthropic's whole response as the assistant's turn, which then tells its model and usage."""
    with suppress(msgspec.ValidationError):
        reported = msgspec.convert(message, _Reported)
        span.served_model, span.stop_reason = reported.model, reported.stop_reason
        if reported.usage is not None:
            usage = msgspec.to_builtins(reported.usage)
            account(span, ANTHROPIC.split_response({"usage": usage}).usage)


def _check(log: Json) -> None:
    if not isinstance(log, dict) or "messages" not in log:
        raise ToolreelError('is not a conversation log: expected an object with "messages"')
    try:
        messages = msgspec.convert(log, _Log).messages
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ToolreelError(f"is not a conversation log: {error}") from None
    if not messages:
        raise ToolreelError("has no messages")
    for position, message in enumerate(messages):
        if message.role not in _ROLES:
            raise ToolreelError(f"has the unknown role {message.role!r} at `$.messages[{position}]`")
        if message.role in ("tool", "function"):  # programs log whatever the tool returned
            continue
        blocks = [] if isinstance(message.content, str | None) else message.content
        if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
            raise ToolreelError(f"has content that is neither text nor blocks at `$.messages[{position}].content`")
        for block in blocks:
            if not all(isinstance(block.get(name), str | None) for name in ("id", "tool_use_id", "status", "type")):
                raise ToolreelError(f"has a block whose id, type or status is not text at `$.messages[{position}]`")


def _dialect_of(messages: list[JsonObject], tools: list[JsonObject]) -> Dialect:
    def uses_tools(dialect: Dialect) -> bool:
        return any(True for message in messages for _ in (*dialect.tool_uses(message), *dialect.tool_results(message)))

    if uses_tools(ANTHROPIC):
        if uses_tools(OPENAI_CHAT):
            raise ToolreelError("mixes Anthropic and OpenAI tool calls")
        return ANTHROPIC
    leads_with_prompt = messages[0]["role"] in ("system", "developer")
    offers_functions = any("function" in definition for definition in tools)
    return OPENAI_CHAT if leads_with_prompt or offers_functions or uses_tools(OPENAI_CHAT) else ANTHROPIC
