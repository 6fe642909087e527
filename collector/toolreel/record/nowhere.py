"""Where spans go while the settings cannot be read."""

import os
import threading
from collections.abc import Sequence

from toolreel import faults
from toolreel.config import intended_store
from toolreel.spans.span import Span
from toolreel.store.layout import Store
from toolreel.store.losses import LossCounter
from toolreel.store.records import PENDING, MemorySink, Record


class Nowhere(MemorySink):
    """Drops every span, and counts it where the commands report the losses of the store that was meant."""

    def __init__(self) -> None:
        super().__init__()
        self._store = intended_store()
        # By process, since a fork must neither overwrite its parent's count nor wait for its lock.
        self._counters: dict[int, tuple[threading.RLock, LossCounter]] = {}

    def append(self, records: Sequence[Record], **_: object) -> None:
        faults.counts["recording without settings"] += 1
        lock, counter = self._counters.get(process := os.getpid()) or self._counters.setdefault(
            process, (threading.RLock(), LossCounter(Store(self._store)))
        )
        with lock:
            counter.save(sum(isinstance(record, Span) and record.outcome_source != PENDING for record in records))
