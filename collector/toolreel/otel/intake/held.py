"""The traces that are still open to revision, and which of them belong together."""

import secrets
from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import msgspec

from toolreel.otel.assembly import twins
from toolreel.otel.assembly.records import Assembly
from toolreel.otel.intake.stored import as_stored
from toolreel.otel.mapping.observed import Observed, in_time
from toolreel.record import echo
from toolreel.record.recent import Recent
from toolreel.spans.span import Span
from toolreel.values.codec import JsonObject
from toolreel.wire import ANTHROPIC

_LINKS = 20_000
_RIVALS = 8
_CONTEXT = 200


@dataclass(slots=True, eq=False)
class Held:
    """One trace, or the several that one run was reported in."""

    trace_ids: list[str]
    name: str = field(default_factory=lambda: secrets.token_hex(8))
    spans: dict[str, Observed] = field(default_factory=dict)
    seen: set[str] = field(default_factory=set)
    """The keys of all its spans, even of stored ones that are no longer in `spans`."""
    count: int = 0
    size: int = 0
    """Of the spans that are not stored."""
    touched: float = 0.0
    assembly: Assembly = field(default_factory=Assembly)

    def add(self, span: Observed) -> None:
        self.spans[span.key] = span
        self.seen.add(span.key)
        if not span.stored:
            self.count, self.size = self.count + 1, self.size + span.size

    def remove(self, span: Observed) -> None:
        if self.spans.pop(span.key, None) is not None and not span.stored:
            self.seen.discard(span.key)
            self.count, self.size = self.count - 1, self.size - span.size

    def absorb(self, other: "Held") -> None:
        self.trace_ids += other.trace_ids
        self.seen |= other.seen
        for span in other.spans.values():
            self.add(span)

    def looks_whole(self, arrivals: list[Observed]) -> bool:
        """Whether its root has just come after all the rest, as it does when spans are exported as they end."""
        if not (self.assembly.ended and len(arrivals) > 1 and arrivals[-1].parent_id is None):
            return False
        return not any(isinstance(it, Span) and it.outcome == "unanswered" for it in self.assembly.records)

    def keep_as_context(self) -> None:
        """Its records are settled, but the trace goes on: keep, without content, what later spans may refer to."""
        for record in self.assembly.records:
            if isinstance(record, Span):
                stored = as_stored(record)
                stored.scope = self.spans.get(stored.key, stored).scope
                self.spans[stored.key] = stored
        self.count, self.size, self.assembly = 0, 0, Assembly()
        self.trim()

    def trim(self) -> None:
        """Of many stored spans, only the latest still matter, with the head and the last model call of their runs."""
        stored = sorted((span for span in self.spans.values() if span.stored), key=in_time)
        runs = {span.run_id for span in (*stored[:1], *stored[-_CONTEXT:])}
        last_calls = {span.run_id: span for span in stored if span.role == "model"}
        for span in stored[1:-_CONTEXT]:
            if span.run_id not in runs or (span.role != "agent" and last_calls.get(span.run_id) is not span):
                del self.spans[span.key]


class Shelf:
    """Held traces, the least recently touched first."""

    def __init__(self, limits: tuple[int, int], quiet: float) -> None:
        self.traces: dict[Held, tuple[int, int]] = {}
        self._limits, self._quiet = limits, quiet
        self._count = self._size = 0

    def put(self, held: Held) -> None:
        count, size = self.traces[held] = (len(held.spans), held.size)
        self._count, self._size = self._count + count, self._size + size

    def drop(self, held: Held) -> None:
        count, size = self.traces.pop(held, (0, 0))
        self._count, self._size = self._count - count, self._size - size

    @property
    def is_crowded(self) -> bool:
        return 2 * self._count > self._limits[0] or 2 * self._size > self._limits[1]

    def due(self, now: float) -> tuple[Held, bool] | None:
        """The next trace to settle, and whether that is because it has gone quiet."""
        for held in self.traces:
            quiet = now - held.touched >= self._quiet
            return (held, quiet) if quiet or self._count > self._limits[0] or self._size > self._limits[1] else None
        return None


class Links:
    """Finds the earlier trace that a model call belongs with, when it was made outside any span.

    Each such call is a trace of its own: one from each instrumentation that saw it.
    """

    def __init__(self) -> None:
        self._calls: Recent[Hashable, deque[Observed]] = Recent(_LINKS)
        self._replies: Recent[int, str] = Recent(_LINKS)

    def of(self, span: Observed) -> Iterator[str]:
        """The ids of the traces that hold this call's twin, or the reply that it goes on from."""
        if (twin := self._twin(span)) is not None:
            yield twin.trace_id
        if span.parent_id is None and span.messages:
            start, end = echo.reply_span(ANTHROPIC, span.messages)
            if end and (earlier := self._replies.get(_key(span.messages[:start], span.messages[start:end]))):
                yield earlier
            if span.reply is not None:
                self._replies.put(_key(span.messages, [span.reply]), span.trace_id)

    def _twin(self, span: Observed) -> Observed | None:
        marks = list(twins.marks(span))
        for mark in marks:
            for other in self._calls.get(mark) or ():
                loose = other.scope != span.scope and None in (span.parent_id, other.parent_id)
                if loose and other.role == "model" and twins.side_by_side(other, span):
                    other.role = "other"  # taken
                    return other
        light = msgspec.structs.replace(span, attributes={}, system=None, tools=None, messages=None, reply=None)
        for mark in marks:
            self._calls.put(mark, self._calls.get(mark) or deque(maxlen=_RIVALS)).append(light)
        return None


def _key(before: list[JsonObject], reply: list[JsonObject]) -> int:
    return echo.reply_key(ANTHROPIC, before, reply)
