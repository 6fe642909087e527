"""A simulated clock, so that seconds of scripted calls read like two weeks of production."""

import random
import threading
from collections.abc import Sequence

import time_machine

from toolreel.record.run import now
from toolreel.spans.attributes import annotate
from toolreel.spans.span import Span
from toolreel.store.records import PENDING, Record, Sink

_TOOL_MS = {"search_orders": 140, "get_order": 45, "track_shipment": 380, "issue_refund": 950, "send_email": 260}
_OTHER_TOOL_MS = 600
_TIMEOUT_MS = 20_000
_MS_PER_TOKEN = {"haiku": 6, "sonnet": 14, "opus": 24}


class SimulatedTime:
    """A sink that gives each ended call a plausible latency, and moves the clock on by as much.

    It marks each run as `simulated`, which is how the demo tells its own store from a real one.
    """

    def __init__(self, sink: Sink, clock: time_machine.Traveller) -> None:
        self.generation = sink.generation
        self._sink, self._clock = sink, clock
        self._rng = random.Random(11)
        self._lock = threading.Lock()

    def append(self, records: Sequence[Record]) -> None:
        with self._lock:
            for span in (record for record in records if isinstance(record, Span)):
                if span.kind == "run":
                    annotate(span, simulated=True)
                if span.latency_ms is not None and span.outcome_source != PENDING:
                    self._let_time_pass(span)
        self._sink.append(records)

    def _let_time_pass(self, span: Span) -> None:
        elapsed_ms = (now() - (span.started_at or 0)) / 1000
        span.latency_ms = round(elapsed_ms + 2 if span.kind == "run" else self._latency_ms(span), 3)
        self._clock.shift(max(span.latency_ms - elapsed_ms, 0) / 1000)

    def _latency_ms(self, span: Span) -> float:
        if span.outcome in ("timeout", "in_doubt"):
            return _TIMEOUT_MS
        if span.outcome in ("rejected", "deduplicated"):
            return 1
        if span.kind == "tool":
            typical = _TOOL_MS.get(span.tool or "", _OTHER_TOOL_MS)
        else:
            pace = next((ms for family, ms in _MS_PER_TOKEN.items() if family in (span.served_model or "")), 0)
            typical = 450 + pace * (span.output_tokens or 0)
        return typical * self._rng.lognormvariate(0, 0.35)
