"""Threads for tools. They are daemons, so that a tool which hangs cannot keep the process from ending."""

import contextvars
import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

_IDLE_SECONDS = 60

_Job = tuple[contextvars.Context, Callable[[], Any], Future[Any]]
_idle: list[queue.SimpleQueue[_Job]] = []

os.register_at_fork(after_in_child=_idle.clear)


def submit(function: Callable[[], Any]) -> Future[Any]:
    """Start at once, in a copy of the caller's context. There is no queue, in which a timeout could pass unused."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        thread = threading.Thread(target=_serve, args=(inbox,), name="toolreel-tool", daemon=True)
        contextvars.Context().run(thread.start)  # it outlives the run, so it must not inherit it
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    inbox.put((contextvars.copy_context(), function, future))
    return future


def _serve(inbox: queue.SimpleQueue[_Job]) -> None:
    while True:
        try:
            _run(inbox, *inbox.get(timeout=_IDLE_SECONDS))
        except queue.Empty:
            with suppress(ValueError):  # unless a caller has just taken this worker
                _idle.remove(inbox)
                return


def _run(
    inbox: queue.SimpleQueue[_Job], context: contextvars.Context, job: Callable[[], Any], future: Future[Any]
) -> None:
    try:
        future.set_result(context.run(job))
    except BaseException as error:
        future.set_exception(error)
    _idle.append(inbox)
