"""Waits for steps without blocking the event loop."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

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
from toolreel.loop.workers import Task
from toolreel.record.outside import recorded_async

T = TypeVar("T")

_running: set[asyncio.Future[Any]] = set()  # the event loop holds tasks only weakly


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
            return await value if inspect.isawaitable(value := function()) else value
        case Work():
            return await _work(step)
        case Outside(name, steps, key):
            return await recorded_async(name, lambda: drive(steps()), key=key)
        case Together(branches):
            await _together(branches)
        case Sleep(seconds):
            await asyncio.sleep(seconds)
    return None


async def _together(branches: Sequence[Steps[None]]) -> None:
    tasks = [asyncio.ensure_future(drive(branch)) for branch in branches]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def _work(step: Work) -> Any:
    loop = asyncio.get_running_loop()
    deadline = None if step.timeout is None else loop.time() + step.timeout
    if inspect.iscoroutinefunction(step.function):
        return await _wait(_Coroutine, step.function(), deadline, step.late)
    value = await _wait(Task, step.function, deadline, step.late)
    # A plain function may return a coroutine, as a lambda around a coroutine function does.
    return await _wait(_Coroutine, value, deadline, step.late) if inspect.isawaitable(value) else value


async def _wait(kind: "type[Task | _Coroutine]", job: Any, deadline: float | None, late: Late | None) -> Any:
    loop = asyncio.get_running_loop()
    in_time: asyncio.Future[bool] = loop.create_future()

    def wake(has_ended: bool) -> None:
        if not in_time.done():
            in_time.set_result(has_ended)

    def on_end(_: object) -> None:
        with suppress(RuntimeError):  # a thread may outlive the event loop
            (loop.call_soon_threadsafe if kind is Task else loop.call_soon)(wake, True)

    running = kind(job, on_end)
    timer = None if deadline is None else loop.call_at(deadline, wake, False)
    try:
        if not await in_time:
            raise TimedOut
        if running.error is not None:
            raise running.error
    except BaseException as error:
        if is_interruption(error):
            running.leave_behind(late and partial(_report, late))
        raise
    finally:
        if timer is not None:
            timer.cancel()
    return running.value


def _report(late: Late, value: Any, error: BaseException | None) -> None:
    late(value, TimedOut() if inspect.isawaitable(value) else error)  # never awaited, so nothing is known


class _Coroutine:
    """A worker's `Task`, for a coroutine."""

    def __init__(self, coroutine: Awaitable[Any], on_end: Callable[[object], None]) -> None:
        self.value: Any = None
        self.error: BaseException | None = None
        self._task = asyncio.ensure_future(coroutine)
        _running.add(self._task)
        self._task.add_done_callback(self._ended)
        self._task.add_done_callback(on_end)

    def leave_behind(self, late: Late | None) -> None:
        if late is None:
            self._task.cancel()
        else:
            self._task.add_done_callback(lambda _: late(self.value, self.error))

    def _ended(self, task: asyncio.Future[Any]) -> None:
        _running.discard(task)
        self.error = asyncio.CancelledError() if task.cancelled() else task.exception()
        self.value = None if self.error else task.result()
