"""The guarded executor: tool_use blocks in, tool_result blocks out."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, get_args

from toolreel.config import DeclaredEffect
from toolreel.errors import ToolreelError
from toolreel.loop import sync_driver
from toolreel.loop.approval import Approver
from toolreel.loop.content import as_dict
from toolreel.loop.steps import Steps
from toolreel.loop.stops import refusal_after
from toolreel.record import seams
from toolreel.record.scope import current_scope
from toolreel.tools.schemas import check_limits, fits_limits
from toolreel.tools.tool import Tool
from toolreel.values.codec import JsonObject, dumps, loads

if TYPE_CHECKING:
    from toolreel.tools.interface import Interface

ToolLike = Callable[..., Any] | Tool | Mapping[str, Any]
"""A `@tool` function, a mounted MCP tool, or the definition of a tool that the provider runs."""

DAY = 86_400.0
_DEFERRED: JsonObject = {"defer_loading": True}
_TOOL_SEARCH = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}


class Toolbox:
    """Enforces the contracts of a set of tools, for `Agent` or for any other loop. Threads and tasks can share it.

    Args:
        tools: In the order in which they are offered.
        approve: Decides on each call that needs approval. Without one, such calls wait.
        allow_repeat: Decides whether a write that was already done may run again. Its `preview` is the old result.
        allow: Offer and run only the tools with these names or classes.
        defer: The names or classes of tools that the model finds by tool search, instead of reading them up front.
        inject: Values for `Injected` parameters. Those given for one run take precedence.
        key_ttl: Seconds for which a finished write's key stops a repeat.
        max_invalid: The attempts in a row that the model gets at a tool's arguments.
        strict: False offers no tool in strict mode, the built-in ones included. Arguments are still validated.
    """

    def __init__(
        self,
        tools: Iterable[ToolLike],
        *,
        approve: Approver | None = None,
        allow_repeat: Approver | None = None,
        allow: Collection[str] | None = None,
        defer: Collection[str] = (),
        inject: Mapping[str, object] | None = None,
        key_ttl: float = DAY,
        max_invalid: int = 3,
        strict: bool = True,
    ) -> None:
        from toolreel.tools.interface import Interface

        if key_ttl <= 0 or max_invalid < 1:
            raise ToolreelError("key_ttl and max_invalid must be positive.")
        if not all(approver is None or callable(approver) for approver in (approve, allow_repeat)):
            raise ToolreelError("An approver is a function of the call, such as approve=lambda call: True.")
        self.approve, self.allow_repeat, self.key_ttl, self.max_invalid = approve, allow_repeat, key_ttl, max_invalid
        self._inject = dict(inject or {})
        tools = list(tools)
        declared = [Interface(tool, strict=strict) for tool in tools if not isinstance(tool, Mapping)]
        provided = [_provider_tool(tool) for tool in tools if isinstance(tool, Mapping)]
        self.declared = declared if allow is None else _select(declared, allow, "allow", provided)
        """The application's tools that are on offer, without the built-in ones."""
        self.withheld = {tool.name for tool in declared if tool not in self.declared}
        any_strict = any(tool.strict for tool in self.declared)
        built_in = [
            Interface(tool, strict=any_strict) for tool in _built_ins([tool.contract for tool in self.declared])
        ]
        offered = [*self.declared, *built_in]
        _share_strict_places(offered, [*(tool for tool in self.declared if tool.contract.foreign), *built_in])
        self.tools = {tool.name: tool for tool in offered}
        self.deferred = deferred = {tool.name for tool in _select(declared, defer, "defer")}
        definitions: list[JsonObject] = [
            tool.definition() | (_DEFERRED if tool.name in deferred else {}) for tool in offered
        ]
        definitions += [definition for definition in provided if allow is None or definition.get("name") in allow]
        if deferred and not any(definition.get("type", "").startswith("tool_search") for definition in definitions):
            definitions.append(_TOOL_SEARCH)
        for name, count in Counter(definition["name"] for definition in definitions if "name" in definition).items():
            if count > 1:
                raise ToolreelError(f"Two tools are called {name}. Give one of them another with @tool(name=...).")
        check_limits(definitions)
        self._definitions = dumps(definitions)

    @property
    def definitions(self) -> list[Any]:
        """The `tools` of a request: a fresh copy, with the same bytes every time."""
        return loads(self._definitions)  # type: ignore[no-any-return]

    def execute(
        self, content: Iterable[Any], *, messages: Sequence[Any] = (), inject: Mapping[str, object] | None = None
    ) -> list[Any]:
        """Answer each tool_use in a reply's content with one tool_result, in order. A failure is a result too.

        Writes must be made inside a run, whose id or conversation their keys belong to.

        Args:
            content: The reply, or its blocks. Given the reply, the calls of one that was cut off are not run.
            messages: The history. It tells a new turn from a retry, and record ids are looked for in it.
            inject: Values for `Injected` parameters.
        """
        return sync_driver.drive(self._answer(content, messages, inject))

    async def execute_async(
        self, content: Iterable[Any], *, messages: Sequence[Any] = (), inject: Mapping[str, object] | None = None
    ) -> list[Any]:
        """`execute` without blocking the event loop. Plain functions run on threads."""
        from toolreel.loop import async_driver

        return await async_driver.drive(self._answer(content, messages, inject))

    def injected(self, inject: Mapping[str, object] | None) -> dict[str, dict[str, Any]]:
        """Each tool's injected values. Raises ToolreelError if one is missing."""
        known = self._inject | dict(inject or {})
        return {tool.name: tool.inject(known) for tool in self.declared if tool.injected}

    def check_keys(self, names: Collection[str], *, needs_task_id: bool = True) -> None:
        """Refuse to go on where the keys of these tools' writes would protect no retry, or confuse two actions."""
        current = current_scope()
        for tool in self.declared:
            if tool.name not in names or (effect := tool.contract.side_effect) == "read":
                continue
            tool.identity(seams.handler().recorder.config)
            if current is None or (needs_task_id and effect == "external" and current.run.key_scope is None):
                raise ToolreelError(
                    f"{tool.name} is a tool of the class {effect}, so its run needs an id that a retry would have too. "
                    "Pass run_id= or conversation_id= to the agent, to @entrypoint, or to a `with toolreel.run(...)`."
                )

    def _answer(self, content: Any, messages: Sequence[Any], inject: Mapping[str, object] | None) -> Steps[list[Any]]:
        from toolreel.loop.batch import Batch

        is_reply = isinstance(content, dict) or hasattr(content, "stop_reason")
        reply = as_dict(content if is_reply else {"content": list(content)})
        blocks = [block for block in reply["content"] if block["type"] == "tool_use"]
        self.check_keys({block["name"] for block in blocks})
        refusal = refusal_after(reply.get("stop_reason", "tool_use"))
        batch = Batch(toolbox=self, blocks=blocks, messages=messages, injected=self.injected(inject), refusal=refusal)
        yield from batch.steps()
        return batch.results


def _built_ins(contracts: Sequence[Tool]) -> list[Tool]:
    from toolreel.loop.builtin import GET_ACTION_STATUS, READ_MORE

    needed = {
        READ_MORE: any(contract.max_chars is not None for contract in contracts),
        GET_ACTION_STATUS: any(contract.side_effect != "read" for contract in contracts),
    }
    return list(filter(needed.get, needed))


def _share_strict_places(offered: Sequence["Interface"], optional: Sequence["Interface"]) -> None:
    """The application's own tools come first. The `optional` ones stay strict, in order, as far as the limits allow."""
    kept = [tool.definition() for tool in offered if tool.strict and tool not in optional]
    for tool in optional:
        if tool.strict and fits_limits([*kept, tool.definition()]):
            kept.append(tool.definition())
        else:
            tool.turn_strict_off()


def _provider_tool(definition: Mapping[str, Any]) -> JsonObject:
    if definition.get("type", "custom") == "custom":
        raise ToolreelError(
            f"{definition.get('name')!r} is a definition with no function behind it. Declare it with @toolreel.tool."
        )
    return dict(definition)


def _select(
    tools: Sequence["Interface"], wanted: Collection[str], option: str, provided: Sequence[JsonObject] = ()
) -> list["Interface"]:
    wanted = {wanted} if isinstance(wanted, str) else set(wanted)
    known = {
        *get_args(DeclaredEffect),
        *(tool.name for tool in tools),
        *(definition.get("name") for definition in provided),
    }
    if unknown := wanted - known:
        raise ToolreelError(f"{option} names {min(unknown)!r}, which is neither one of the tools nor a class.")
    return [tool for tool in tools if wanted & {tool.name, tool.contract.side_effect}]
