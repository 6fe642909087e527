"""`@guard`: a Toolbox around one function, for a loop that a framework owns."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, overload

from toolreel.loop import sync_driver
from toolreel.loop.approval import Approver
from toolreel.loop.toolbox import DAY, Toolbox

F = TypeVar("F", bound=Callable[..., Any])


@overload
def guard(function: F, /) -> F: ...
@overload
def guard(
    *,
    approve: Approver | None = None,
    allow_repeat: Approver | None = None,
    inject: Mapping[str, object] | None = None,
    key_ttl: float = DAY,
) -> Callable[[F], F]: ...
def guard(
    function: Callable[..., Any] | None = None,
    /,
    *,
    approve: Approver | None = None,
    allow_repeat: Approver | None = None,
    inject: Mapping[str, object] | None = None,
    key_ttl: float = DAY,
) -> Any:
    """Enforce a `@tool`'s contract wherever it is called. It goes between that and the framework's own decorator.

    The function returns what it did before. A call that fails, is refused or was done already returns the JSON text
    that a Toolbox would give the model. The options are those of `Toolbox`.
    """
    from toolreel.loop.guarded_call import call_steps
    from toolreel.loop.guarded_function import GuardedFunction

    options = Toolbox([], approve=approve, allow_repeat=allow_repeat, inject=inject, key_ttl=key_ttl)

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        target = GuardedFunction(function)

        def call(*args: Any, **kwargs: Any) -> Any:
            return sync_driver.drive(call_steps(options, target, args, kwargs))

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            from toolreel.loop import async_driver

            return await async_driver.drive(call_steps(options, target, args, kwargs))

        wrapper: Any = functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)
        wrapper.toolreel_guard = True
        target.hide_supplied(wrapper)
        return wrapper  # type: ignore[no-any-return]

    return decorate if function is None else decorate(function)
