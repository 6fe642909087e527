"""Traces that hold still while a page is drawn."""

import time
from collections.abc import Callable
from typing import TypeVar

from toolreel.config import Config
from toolreel.store.snapshot import Snapshot
from toolreel_analysis.traces.connection import Connection
from toolreel_analysis.traces.traces import QueryError, Traces

T = TypeVar("T")

_CHEAP_SECONDS = 1.0
_REST_FACTOR = 5
_LONGEST_REST_SECONDS = 30.0


class SteadyTraces(Traces):
    """Shows one snapshot until `advance`, so the figures on a page agree and its queries share their work."""

    def __init__(self, config: Config) -> None:
        super().__init__(config=config)
        self._held: Snapshot | None = None
        self._held_since = 0.0
        self._reading_seconds = 0.0

    def snapshot(self) -> Snapshot:
        return self._held or self._take()

    def advance(self) -> object:
        """Catch up with the store, and give the version now shown.

        A snapshot that was slow to read is kept for a while, or a large and busy store would be read without a pause.
        """
        rest = min(_REST_FACTOR * (self._reading_seconds - _CHEAP_SECONDS), _LONGEST_REST_SECONDS)
        return (self.snapshot() if time.monotonic() - self._held_since < rest else self._take()).version

    def read(self, action: Callable[[Connection], T]) -> T:
        while True:
            held, start = self.snapshot(), time.monotonic()
            try:
                return super().read(action)
            except QueryError:
                # Worth another try only if a file that was held has been replaced, or set aside as damaged.
                if held.stats.keys() <= self._take().stats.keys():
                    raise
            finally:
                self._reading_seconds += time.monotonic() - start

    def _take(self) -> Snapshot:
        latest = super().snapshot()
        if self._held is None or latest.version != self._held.version:
            self._held, self._held_since, self._reading_seconds = latest, time.monotonic(), 0.0
        return self._held
