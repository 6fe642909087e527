"""Waits for steps without blocking the event loop."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable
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
from toolreel.record.outside import recorded_async

T = TypeVar("T")

_outliving: set[asyncio.Future[Any]] = set()  # the event loop holds tasks only weakly


async def drive(steps: Steps[T]) -> T:
    """Run steps to their end, or to their next event, which is returned."""
    return await _advance(steps, steps.send, None)  # type: ignore[no-any-return]


async def stream(steps: Steps[Any]) -> AsyncGenerator[Any, None]:
    """Yield the events, and then the result."""
    while isinstance(reached := await drive(steps), Emit):
        try:
            yield reached.event
        except BaseException:
            with suppress(Abandoned):
                await _advance(steps, steps.throw, Abandoned())
            raise
    yield reached


async def _advance(steps: Steps[Any], resume: Callable[[Any], Step], value: Any) -> Any:
    while True:
        try:
            step = resume(value)
        except StopIteration as finished:
            return finished.value
        if isinstance(step, Emit):
            return step
        try:
            resume, value = steps.send, await _perform(step)
        except GeneratorExit:
            raise
        except BaseException as error:
            resume, value = steps.throw, error


async def _perform(step: Step) -> Any:
    match step:
        case Call(function):
            return await _awaited(function())
        case Work():
            return await _work(step)
        case Outside(name, steps, key):
            return await recorded_async(name, lambda: drive(steps()), key=key)
        case Together(branches):
            for error in filter(None, await asyncio.gather(*map(drive, branches), return_exceptions=True)):
                raise error
        case Sleep(seconds):
            await asyncio.sleep(seconds)
    return None


async def _work(step: Work) -> Any:
    if inspect.iscoroutinefunction(step.function):
        running: asyncio.Future[Any] = asyncio.ensure_future(step.function())
        thread = None
    else:
        thread = workers.submit(step.function)
        running = asyncio.ensure_future(_finish(asyncio.wrap_future(thread)))
    try:
        await asyncio.wait([running], timeout=step.timeout)
        if running.done():
            return running.result()
        raise TimedOut
    except BaseException as error:
        if is_interruption(error):
            _leave_behind(running, thread, step.late)
        raise


def _leave_behind(running: asyncio.Future[Any], thread: Future[Any] | None, late: Late | None) -> None:
    _outliving.add(running)
    running.add_done_callback(_forget)
    if late is None:
        running.cancel()
    elif thread is None or thread.done():
        running.add_done_callback(partial(_report, late))
    else:  # the thread may outlive the event loop too
        thread.add_done_callback(partial(_report, late))


async def _finish(thread: Awaitable[Any]) -> Any:
    """A plain function may return a coroutine, as a lambda or a decorator around a coroutine function does."""
    return await _awaited(await thread)


async def _awaited(value: Any) -> Any:
    return await value if isinstance(value, Awaitable) else value


def _forget(task: asyncio.Future[Any]) -> None:
    _outliving.discard(task)
    if not task.cancelled():
        task.exception()


def _report(late: Late, future: Any) -> None:
    error = asyncio.CancelledError() if future.cancelled() else future.exception()
    value = None if error else future.result()
    late(value, TimedOut() if isinstance(value, Awaitable) else error)  # it has not finished, so nothing is known
