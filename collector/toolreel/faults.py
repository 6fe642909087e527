"""The one guard that keeps a fault in recording away from the application."""

import logging
import os
from collections import Counter
from types import TracebackType

log = logging.getLogger("toolreel")

counts: Counter[str] = Counter()
"""How often each activity has failed in this process."""

reported: Counter[str] = Counter()
"""The part of `counts` that is among a store's losses, or that a process which forked this one has to put there."""
os.register_at_fork(after_in_child=lambda: reported.update(counts - reported))

strict = False
"""Raise faults instead of logging them. Our own tests turn this on."""


class Guard:
    """Swallows an exception in its block: logged the first time, counted every time."""

    __slots__ = ("activity",)

    def __init__(self, activity: str) -> None:
        self.activity = activity

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if not isinstance(error, Exception):
            return False
        self.report(error)
        return True

    def report(self, error: Exception) -> None:
        """What the block does with an exception, for hot paths that use a `try`, which costs nothing."""
        if strict:
            raise error
        counts[self.activity] += 1
        if counts[self.activity] == 1:
            log.error("toolreel failed while %s; further faults are only counted", self.activity, exc_info=error)
