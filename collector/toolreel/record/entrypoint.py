"""`@entrypoint`: a function whose every call is a run that replay can make again."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Mapping, Sequence
from contextlib import aclosing, closing, contextmanager
from typing import Any, TypeVar, overload

from toolreel import faults
from toolreel.errors import ToolreelError
from toolreel.record.runs import RunBlock
from toolreel.spans.attributes import annotate
from toolreel.values.plain import plain

F = TypeVar("F", bound=Callable[..., Any])
Source = str | Callable[[Mapping[str, Any]], object]
"""The name of a parameter, or a function of the call's arguments by name."""


@overload
def entrypoint(function: F, /) -> F: ...
@overload
def entrypoint(
    *,
    name: str | None = None,
    run_id: Source | None = None,
    conversation_id: Source | None = None,
    tags: Mapping[str, Source] | None = None,
    exclude: Sequence[str] = (),
) -> Callable[[F], F]: ...
def entrypoint(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    run_id: Source | None = None,
    conversation_id: Source | None = None,
    tags: Mapping[str, Source] | None = None,
    exclude: Sequence[str] = (),
) -> Any:
    """Record each call as a run, with its arguments and what it returned or, for a generator, yielded.

    Args:
        function: Sync or async, plain or a generator.
        name: The agent's name; by default the function's.
        run_id: Where the run's id comes from: a parameter's name, or a function of the arguments.
        conversation_id: Likewise.
        tags: Likewise, for each tag.
        exclude: Parameters that are not recorded, such as a request or a database handle. Replay is given them.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(function)
        for parameter in (run_id, conversation_id, *(tags or {}).values(), *exclude):
            if isinstance(parameter, str) and parameter not in signature.parameters:
                raise ToolreelError(f"@entrypoint names {parameter!r}, which is no parameter of {function.__name__}")
        left_out = {*exclude, *({"self", "cls"} & set(list(signature.parameters)[:1]))}

        def open_block(*args: Any, **kwargs: Any) -> RunBlock:
            bound = signature.bind(*args, **kwargs)
            arguments = {key: value for key, value in bound.arguments.items() if key not in left_out}
            bound.apply_defaults()

            def pick(source: Source | None) -> Any:
                return bound.arguments[source] if isinstance(source, str) else source and source(bound.arguments)

            def pick_tag(source: Source) -> Any:
                with faults.Guard("computing a tag"):
                    return pick(source)
                return None

            block = RunBlock(
                name or function.__name__,
                run_id=pick(run_id),
                conversation_id=pick(conversation_id),
                tags={tag: pick_tag(source) for tag, source in (tags or {}).items()},
                source="entrypoint",
                arguments=arguments,
            )
            annotate(block.run.span, function=f"{function.__module__}:{function.__qualname__}")
            return block

        wrapper = functools.wraps(function)(_wrapper_for(function, open_block))
        wrapper.__dict__["toolreel_entrypoint"] = name or function.__name__
        wrapper.__dict__["toolreel_run_id"] = None if run_id in left_out else run_id
        return wrapper

    return decorate if function is None else decorate(function)


def _wrapper_for(function: Callable[..., Any], open_block: Callable[..., RunBlock]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        with open_block(*args, **kwargs) as block:
            block.returned(value := function(*args, **kwargs))
            return value

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        with open_block(*args, **kwargs) as block:
            block.returned(value := await function(*args, **kwargs))
            return value

    if inspect.isasyncgenfunction(function):
        return _async_generator_for(function, open_block)
    if inspect.isgeneratorfunction(function):
        return _generator_for(function, open_block)
    return call_async if inspect.iscoroutinefunction(function) else call


def _generator_for(function: Callable[..., Any], open_block: Callable[..., RunBlock]) -> Callable[..., Any]:
    def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with (
            open_block(*args, **kwargs) as block,
            _Yields(block) as yields,
            closing(function(*args, **kwargs)) as items,
        ):
            resume, given = items.send, None
            while True:
                try:
                    item = resume(given)
                except StopIteration as stop:
                    return stop.value
                try:
                    with yields.paused_for(item):
                        resume, given = items.send, (yield item)
                except Exception as thrown:
                    resume, given = items.throw, thrown

    return generate


def _async_generator_for(function: Callable[..., Any], open_block: Callable[..., RunBlock]) -> Callable[..., Any]:
    async def generate(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with open_block(*args, **kwargs) as block, _Yields(block) as yields:
            async with aclosing(function(*args, **kwargs)) as items:
                resume, given = items.asend, None
                while True:
                    try:
                        item = await resume(given)
                    except StopAsyncIteration:
                        return
                    try:
                        with yields.paused_for(item):
                            resume, given = items.asend, (yield item)
                    except Exception as thrown:
                        resume, given = items.athrow, thrown

    return generate


class _Yields:
    """Collects what a generator yields, and steps out of its run while the consumer has control."""

    def __init__(self, block: RunBlock) -> None:
        self._block = block
        self._items: list[object] = []

    def __enter__(self) -> "_Yields":
        return self

    def __exit__(self, *exception: object) -> None:
        # Text is joined, since a secret may be split over several pieces.
        is_text = bool(self._items) and all(isinstance(item, str) for item in self._items)
        self._block.returned("".join(map(str, self._items)) if is_text else self._items)

    @contextmanager
    def paused_for(self, item: object) -> Iterator[None]:
        self._items.append(plain(item))
        self._block.leave()
        try:
            yield
        finally:
            self._block.enter()
