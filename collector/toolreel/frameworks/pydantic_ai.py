"""Pydantic AI. Every run goes through `Agent.iter`, which is given a capability that wraps the agent's tools."""

import dataclasses
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import pydantic
from pydantic_ai import Agent, DeferredToolRequests, ModelMessagesTypeAdapter, ToolCallPart, ToolReturn, WrapperToolset
from pydantic_ai.capabilities import AbstractCapability

from toolreel.frameworks.calls import call_tool_async
from toolreel.frameworks.memory import reading_memory
from toolreel.frameworks.patching import wrap
from toolreel.frameworks.runs import AgentRun, invokes_agent
from toolreel.record.scope import current_scope
from toolreel.tools.request import Results, ToolRequest
from toolreel.values.codec import Json, JsonObject, encode, loads
from toolreel.values.plain import plain
from toolreel.wire import ANTHROPIC
from toolreel.wire.dialect import parse_arguments


def install() -> None:
    wrap(Agent, "iter", _iter)


@asynccontextmanager
async def _iter(iterate: Callable[..., Any], self: Any, user_prompt: Any = None, **options: Any) -> AsyncIterator[Any]:
    history = _history_in(options)
    external: set[str] = set()
    with AgentRun(
        self.name or "agent",
        framework="pydantic-ai",
        conversation_id=_conversation_id(options, history),
        intercepts=lambda tool: tool not in external,
        prompt=user_prompt if isinstance(user_prompt, str) else None,
    ) as run:
        if options.get("deferred_tool_results") is not None:
            run.mark_as_resumption()
        with reading_memory:
            options |= _recorded_history(run, history, options.get("conversation"))
            history = _history_in(options)
        run.run.earlier_conversation = lambda: (ANTHROPIC, list(map(_for_the_ledger, history)))
        options["capabilities"] = [*(options.get("capabilities") or ()), _Recording(run, external)]
        async with iterate(self, user_prompt, **options) as steps:
            if run.run.span.conversation_id is None and not _is_within_a_task():
                # The first turn joins the later ones. A retry would get another id, so no key is scoped by this.
                run.run.span.conversation_id = run.run.transcript.thread_id = getattr(steps, "conversation_id", None)
            yield steps
        if steps.result is not None and isinstance(steps.result.output, DeferredToolRequests):
            run.status = "needs_approval"
        elif steps.result is not None:
            run.returned(steps.result.output)


def _history_in(options: dict[str, Any]) -> Any:
    return options.get("message_history") or getattr(options.get("conversation"), "messages", None) or []


def _recorded_history(run: AgentRun, history: Any, conversation: Any) -> dict[str, Any]:
    """Record the history. Returns the options by which a replay replaces it, if it does."""
    items = loads(ModelMessagesTypeAdapter.dump_json(list(history), warnings=False)) if history else []
    if (recorded := run.remember_given(items)) is None:
        return {}
    messages = ModelMessagesTypeAdapter.validate_json(encode(recorded))
    if conversation is None:
        return {"message_history": messages}
    return {"conversation": dataclasses.replace(conversation, messages=messages)}


def _conversation_id(options: dict[str, Any], history: Any) -> str | None:
    """One that the application chose, or else the one that Pydantic AI made up at the first turn."""
    chosen = options.get("conversation_id") or getattr(options.get("conversation"), "conversation_id", None)
    if chosen is not None or _is_within_a_task():
        return None if chosen == "new" else chosen
    return next(filter(None, (getattr(message, "conversation_id", None) for message in reversed(history))), None)


def _is_within_a_task() -> bool:
    """Whether a run around this one has an id, which protects a retry better than one that is made up."""
    return (around := current_scope()) is not None and around.run.key_scope is not None


def _for_the_ledger(message: Any) -> JsonObject:
    """What the user said, and which calls were made and answered, in Anthropic's shape."""
    blocks: list[JsonObject] = []
    for part in message.parts:
        if part.part_kind == "user-prompt":
            blocks.append({"type": "text", "text": part.content if isinstance(part.content, str) else ""})
        elif part.part_kind == "tool-call":
            blocks.append(
                {
                    "type": "tool_use",
                    "id": part.tool_call_id,
                    "name": part.tool_name,
                    "input": parse_arguments(part.args),
                }
            )
        elif part.part_kind == "tool-return":
            blocks.append(
                {"type": "tool_result", "tool_use_id": part.tool_call_id, "content": part.model_response_str()}
            )
    return {"role": "user" if message.kind == "request" else "assistant", "content": blocks}


class _Recording(AbstractCapability[Any]):
    def __init__(self, run: AgentRun, external: set[str]) -> None:
        self._run, self._external = run, external

    def get_wrapper_toolset(self, toolset: Any) -> Any:
        return _ThroughTheSeam(toolset, self._external)

    async def prepare_output_tools(self, ctx: Any, tool_defs: list[Any]) -> list[Any]:
        self._run.own_tools(definition.name for definition in tool_defs)
        return tool_defs


@dataclasses.dataclass
class _ThroughTheSeam(WrapperToolset[Any]):
    external: set[str]
    """The tools whose calls the agent hands back for the application to run."""

    async def get_tools(self, ctx: Any) -> Any:
        tools = await self.wrapped.get_tools(ctx)
        self.external.update(name for name, tool in tools.items() if tool.tool_def.kind == "external")
        return tools

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: Any, tool: Any) -> Any:
        request = ToolRequest(name, _as_given(ctx, tool_args), ctx.tool_call_id, _function_of(tool), _RESULTS)
        return await call_tool_async(request, lambda: self.wrapped.call_tool(name, tool_args, ctx, tool))


def _as_given(ctx: Any, validated: dict[str, Any]) -> Json:
    parts = (
        part for message in reversed(ctx.messages[-2:]) for part in message.parts if isinstance(part, ToolCallPart)
    )
    asked = next((part for part in parts if part.tool_call_id == ctx.tool_call_id), None)
    # Whoever approves a call may change its arguments.
    return validated if asked is None or ctx.tool_call_approved else parse_arguments(asked.args or {})


def _function_of(tool: Any) -> Callable[..., Any] | None:
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return getattr(schema, "function", None)


class _Results(Results):
    _returns = pydantic.TypeAdapter(ToolReturn)

    def split(self, value: Any) -> tuple[object, Json]:
        if not isinstance(value, ToolReturn):
            return value, None
        content = loads(self._returns.dump_json(value, include={"content"}))
        return value.return_value, content | {"metadata": plain(value.metadata), "tools": value.tools}

    def join(self, shown: Any, rest: Json) -> Any:
        if rest is None:
            return shown
        return dataclasses.replace(
            self._returns.validate_json(encode(rest | {"return_value": None})), return_value=shown
        )


_RESULTS = _Results()


def as_application(agent: Any) -> Callable[..., Any] | None:
    @invokes_agent
    async def invoke(prompt: str, conversation_id: str | None, streamed: bool, **options: Any) -> None:
        if streamed:
            options["event_stream_handler"] = _read_all
        await agent.run(prompt, conversation_id=conversation_id, infer_name=False, **options)

    return invoke if isinstance(agent, Agent) else None


async def _read_all(ctx: Any, events: AsyncIterator[Any]) -> None:
    async for _ in events:
        pass
