"""Threads for tools. They are daemons, so that a tool which hangs cannot keep the process from ending."""

import contextvars
import os
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from toolreel.loop.steps import Late

_IDLE_SECONDS = 60


class Task:
    """A function that starts at once, in a copy of the caller's context: a queue would use up its timeout.

    It does much less than a `Future`, since every tool call pays for it. `on_end` is called on the worker.
    """

    __slots__ = ("_context", "_function", "_meeting", "_on_end", "error", "value")

    def __init__(self, function: Callable[[], Any], on_end: Callable[["Task"], object] | None = None) -> None:
        self._function, self._on_end, self._context = function, on_end, contextvars.copy_context()
        self._meeting: dict[str, Late | None] = {}
        self.value: Any = None
        self.error: BaseException | None = None
        try:
            inbox = _idle.pop()
        except IndexError:
            inbox = queue.SimpleQueue()
            thread = threading.Thread(target=_serve, args=(inbox,), name="toolreel-tool", daemon=True)
            contextvars.Context().run(thread.start)  # it outlives the run, so it must not inherit it
        inbox.put(self)

    def leave_behind(self, late: Late | None) -> None:
        """Stop waiting, and have `late` told the outcome: by the worker or, if that is done, now."""
        if late is not None and self._meeting.setdefault("late", late) is None:
            late(self.value, self.error)

    def run(self, inbox: "queue.SimpleQueue[Task]") -> None:
        try:
            self.value = self._context.run(self._function)
        except BaseException as error:
            self.error = error
        if (late := self._meeting.setdefault("late", None)) is not None:
            late(self.value, self.error)
        _idle.append(inbox)  # before the caller wakes, so that its next call finds this worker
        if self._on_end is not None:
            self._on_end(self)


_idle: list[queue.SimpleQueue[Task]] = []

os.register_at_fork(after_in_child=_idle.clear)


def _serve(inbox: queue.SimpleQueue[Task]) -> None:
    while True:
        try:
            inbox.get(timeout=_IDLE_SECONDS).run(inbox)
        except queue.Empty:
            with suppress(ValueError):  # unless a caller has just taken this worker
                _idle.remove(inbox)
                return
