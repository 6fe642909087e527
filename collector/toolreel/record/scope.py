"""Which run the current code belongs to, across tasks and threads."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, TypeVar

import msgspec

from toolreel.record.run import Run

T = TypeVar("T")


class Scope(msgspec.Struct, frozen=True):
    run: Run
    tool_span_id: str | None = None
    """The tool call whose body is running."""


scope: ContextVar[Scope | None] = ContextVar("toolreel_scope", default=None)

latest_implicit: ContextVar[Run | None] = ContextVar("toolreel_latest_implicit", default=None)
"""The run that the last model call made here, outside any run, was grouped into."""


def current_scope() -> Scope | None:
    current = scope.get()
    return None if current is None or current.run.ended else current


@functools.cache
def follow_threads() -> None:
    """Make threads and thread pools inherit the run, as asyncio tasks do. No other context variable is copied."""
    start = threading.Thread.start

    @functools.wraps(start)
    def start_in_scope(thread: threading.Thread) -> None:
        if (current := current_scope()) is not None:
            thread.run = functools.partial(_within, current, thread.run)  # type: ignore[method-assign]
        start(thread)

    threading.Thread.start = start_in_scope  # type: ignore[method-assign, assignment]
    try:
        from concurrent.futures import ThreadPoolExecutor
    except RuntimeError:  # the main thread has ended, after which no pool takes work
        return
    submit = ThreadPoolExecutor.submit

    @functools.wraps(submit)  # type: ignore[arg-type]
    def submit_in_scope(
        pool: ThreadPoolExecutor, function: Callable[..., T], /, *args: Any, **kwargs: Any
    ) -> Future[T]:
        current = current_scope()
        if current is None:
            return submit(pool, function, *args, **kwargs)
        # A worker that this call starts outlives the run, so it must not inherit it.
        return _within(None, submit, pool, _within, current, function, *args, **kwargs)

    ThreadPoolExecutor.submit = submit_in_scope  # type: ignore[method-assign, assignment]


def _within(inherited: Scope | None, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    token = scope.set(inherited)
    try:
        return function(*args, **kwargs)
    finally:
        scope.reset(token)
