"""Waits for steps by blocking."""

import contextvars
import time
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from toolreel.loop import workers
from toolreel.loop.steps import (
    Abandoned,
    Call,
    Emit,
    Late,
    Outside,
    Sleep,
    Step,
    Steps,
    TimedOut,
    Together,
    Work,
    is_interruption,
)
from toolreel.record.outside import recorded

T = TypeVar("T")


def drive(steps: Steps[T]) -> T:
    """Run steps to their end, or to their next event, which is returned."""
    return _advance(steps, steps.send, None)  # type: ignore[no-any-return]


def stream(steps: Steps[Any]) -> Generator[Any, None, None]:
    """Yield the events, and then the result."""
    while isinstance(reached := drive(steps), Emit):
        try:
            yield reached.event
        except BaseException:
            with suppress(Abandoned):
                _advance(steps, steps.throw, Abandoned())
            raise
    yield reached


def _advance(steps: Steps[Any], resume: Callable[[Any], Step], value: Any) -> Any:
    while True:
        try:
            step = resume(value)
        except StopIteration as finished:
            return finished.value
        if isinstance(step, Emit):
            return step
        try:
            resume, value = steps.send, _perform(step)
        except BaseException as error:
            resume, value = steps.throw, error


def _perform(step: Step) -> Any:
    match step:
        case Call(function):
            return function()
        case Work():
            return _work(step)
        case Outside(name, steps, key):
            return recorded(name, lambda: drive(steps()), key=key)
        case Together(branches):
            futures = [workers.submit(partial(drive, branch)) for branch in branches]
            for error in filter(None, [future.exception() for future in futures]):
                raise error
        case Sleep(seconds):
            time.sleep(seconds)
    return None


def _work(step: Work) -> Any:
    if step.timeout is None:
        try:
            return contextvars.copy_context().run(_complete, step)
        except BaseException as error:
            if step.late is not None and is_interruption(error):
                step.late(None, error)
            raise
    future = workers.submit(partial(_complete, step))
    try:
        try:
            future.exception(step.timeout)
        except TimeoutError:
            raise TimedOut from None
        return future.result()
    except BaseException as error:
        if step.late is not None and is_interruption(error):
            future.add_done_callback(partial(_report, step.late))
        raise


def _complete(step: Work) -> Any:
    """Call the function. A coroutine gets an event loop of its own, on a thread that has none."""
    result = step.function()
    if not isinstance(result, Awaitable):
        return result
    import asyncio

    async def wait() -> Any:
        return await asyncio.wait_for(result, None if step.late or not step.timeout else step.timeout + 1)

    return workers.submit(lambda: asyncio.run(wait())).result()


def _report(late: Late, future: Future[Any]) -> None:
    error = future.exception()
    late(None if error else future.result(), error)
