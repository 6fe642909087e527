"""The options that `Agent` and `AsyncAgent` share. The loop itself is loaded when it is first needed."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from toolreel.errors import ToolreelError
from toolreel.loop.approval import Approver
from toolreel.loop.toolbox import Toolbox, ToolLike
from toolreel.record.clients.versions import too_old
from toolreel.values.codec import JsonObject

if TYPE_CHECKING:
    from toolreel.loop.runner import Runner
    from toolreel.loop.verbatim import Verbatim


class AgentCore:
    """A tool-calling loop. It keeps nothing between runs, so threads and tasks can share it.

    Args:
        client: An Anthropic client for the API, Bedrock or Vertex. A copy of it is instrumented.
        model: The model's id.
        system: The system prompt, as text or blocks.
        tools: `@tool` functions, or a `Toolbox`, which describes the next six options.
        name: What its runs are recorded under.
        max_steps: Model calls in one run. The last reply's tools still run.
        max_seconds: Wall-clock time in one run.
        max_cost_usd: Once a run and the agents that its tools call have spent this much, the model is not called again.
        max_tokens: In one reply.
        disable_parallel_tool_use: Have the model make one call at a time.
        request: Further keywords for `messages.create`, such as `thinking`. With `betas`, the beta API is used.
    """

    _IS_ASYNC: ClassVar[bool]

    def __init__(
        self,
        client: Any,
        *,
        model: str,
        system: str | Sequence[Any] | None = None,
        tools: "Iterable[ToolLike] | Toolbox | Verbatim" = (),
        approve: Approver | None = None,
        allow_repeat: Approver | None = None,
        allow: Collection[str] | None = None,
        defer: Collection[str] = (),
        inject: Mapping[str, object] | None = None,
        strict: bool = True,
        name: str = "agent",
        max_steps: int | None = 5,
        max_seconds: float | None = None,
        max_cost_usd: float | None = None,
        max_tokens: int = 4096,
        disable_parallel_tool_use: bool = False,
        request: Mapping[str, Any] | None = None,
    ) -> None:
        if "anthropic" in sys.modules and (problem := too_old("anthropic")):
            raise ToolreelError(problem)
        from toolreel.loop.budget import Limits
        from toolreel.loop.model import Model, check_client
        from toolreel.loop.verbatim import Verbatim

        check_client(client, is_async=self._IS_ASYNC)
        if not isinstance(tools, Toolbox | Verbatim):
            tools = Toolbox(
                tools,
                approve=approve,
                allow_repeat=allow_repeat,
                allow=allow,
                defer=defer,
                inject=inject,
                strict=strict,
            )
        elif approve or allow_repeat or allow is not None or defer or inject or not strict:
            raise ToolreelError(
                "With tools=Toolbox(...), pass approve, allow_repeat, allow, defer, inject and strict to it."
            )
        if reserved := {"messages", "tools", "stream", "thread"} & set(request or ()):
            raise ToolreelError(f"The loop decides {min(reserved)!r} itself, so request= cannot set it.")
        self.name, self.toolbox = name, tools
        self._limits = Limits(model=model, steps=max_steps, seconds=max_seconds, cost_usd=max_cost_usd)
        body: JsonObject = {"model": model, "max_tokens": max_tokens, **(request or {})}
        if system is not None:
            body["system"] = system
        if definitions := tools.definitions:
            body["tools"] = definitions
            if disable_parallel_tool_use:
                body["tool_choice"] = {"type": "auto", **body.get("tool_choice", {}), "disable_parallel_tool_use": True}
        self._model = Model(client, body, timed=max_seconds is not None)

    @property
    def _runner(self) -> "Runner":
        from toolreel.loop.runner import Runner

        return Runner(self.name, self.toolbox, self._model, self._limits)
