"""`@tool`: declares a function's contract and records each direct call of it."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

from toolreel.errors import ToolreelError
from toolreel.record.tool_call import ToolCall
from toolreel.spans.span import DeclaredEffect

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    function: Callable[..., Any]
    side_effect: DeclaredEffect
    timeout: float | None
    identity: tuple[str, ...] | None


registered: dict[str, Tool] = {}
"""Every wrapped tool by name. Replay can intercept only these."""


def tool(
    *,
    side_effect: DeclaredEffect,
    name: str | None = None,
    timeout: float | None = None,
    identity: Sequence[str] | None = None,
) -> Callable[[F], F]:
    """Declare a tool. Called directly, the function is recorded and otherwise behaves as before."""
    if side_effect not in get_args(DeclaredEffect):
        raise ToolreelError(f"side_effect must be 'read', 'write' or 'external', not {side_effect!r}")

    def decorate(function: F) -> F:
        contract = Tool(
            name=name or function.__name__,
            function=function,
            side_effect=side_effect,
            timeout=timeout,
            identity=None if identity is None else tuple(identity),
        )
        registered[contract.name] = contract
        wrapper: Any = functools.wraps(function)(_recording(contract))
        wrapper.toolreel_tool = contract
        return wrapper  # type: ignore[no-any-return]

    return decorate


def _recording(contract: Tool) -> Callable[..., Any]:
    function = contract.function
    parameters = inspect.signature(function).parameters.values()
    positional = [it.name for it in parameters if it.kind in (it.POSITIONAL_ONLY, it.POSITIONAL_OR_KEYWORD)]
    receiver = positional[0] if positional[:1] in (["self"], ["cls"]) else None
    defaults = {it.name: it.default for it in parameters if it.default is not it.empty}

    def open_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolCall:
        arguments = dict(zip(positional, args, strict=False), **kwargs) if args else kwargs
        if len(args) > len(positional):
            arguments["*"] = args[len(positional) :]
        if receiver and args:
            del arguments[receiver]
        return ToolCall(
            contract.name,
            arguments,
            function=function,
            side_effect=contract.side_effect,
            identity=contract.identity,
            defaults=defaults if defaults and not defaults.keys() <= arguments.keys() else None,
        )

    def call(*args: Any, **kwargs: Any) -> Any:
        with open_call(args, kwargs) as running:
            running.value = running.answer.produce() if running.answer else function(*args, **kwargs)
        return running.value

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        with open_call(args, kwargs) as running:
            running.value = running.answer.produce() if running.answer else await function(*args, **kwargs)
        return running.value

    return call_async if inspect.iscoroutinefunction(function) else call
