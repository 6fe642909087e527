"""Where every door leads: foreign spans in, records out, each span once.

A tracer exports a span when it ends, so calls come before the agent that names their conversation, and a call's twin
may come in another batch. Each trace is therefore written at once as a draft, which is durable and visible but is
replaced as more of the trace arrives. When it has gone quiet it is settled, and later spans join it as it is.
"""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from toolreel import faults
from toolreel.config import Config
from toolreel.otel.assembly.columns import SOURCE
from toolreel.otel.assembly.records import Assembly, assemble
from toolreel.otel.formats.foreign import Foreign
from toolreel.otel.intake.held import Held, Shelf
from toolreel.otel.intake.links import Links
from toolreel.otel.intake.stored import StoredTraces, as_stored
from toolreel.otel.mapping.attributes import observe
from toolreel.otel.mapping.observed import Observed, key_of
from toolreel.otel.mapping.resent import Resent
from toolreel.otel.mapping.screening import Screen
from toolreel.record.recent import Recent
from toolreel.record.recorder import Recorder
from toolreel.spans.span import Span
from toolreel.store.journal import Journal
from toolreel.store.records import PENDING, Entry, MemorySink, Record

QUIET_AFTER_END = 30.0
QUIET_WHILE_OPEN = 600.0
"""Seconds without a span after which a trace is settled, if its run's own span has arrived and if it has not."""

_ONE_TRACE = (250, 4 << 20)
_ENDED = (1500, 16 << 20)
_OPEN = (10_000, 48 << 20)
_FROM_FILES = (200_000, 256 << 20)
"""The most that is held, in spans and in characters. Each arrival rewrites its trace's draft, hence the first limit."""

_WORTH_SHARING = 20_000
_RECEIVED = (SOURCE, "server")

_guard = faults.Guard("reading a foreign span")


@dataclass
class Receipt:
    resent: set[str] = field(default_factory=set)
    """The runs of spans that were settled already."""
    refused: list[str] = field(default_factory=list)
    """For each span that was not kept, why."""
    settled: list[Span] = field(default_factory=list)


class Intake:
    """For one thread at a time. Without `live`, as for files, nothing is written before it is settled."""

    def __init__(self, config: Config, journal: Journal, *, live: bool) -> None:
        self._config, self._journal, self._live = config, journal, live
        self._start_over()

    def take(self, spans: Iterable[Foreign]) -> Receipt:
        """If `live`, the spans are durable when this returns. If it raises, none of them has been kept."""
        try:
            self._follow_journal()
            changed = self._sort_in(self._observe(spans))
            for held in changed:  # off the shelves, so that none is settled before it is revised
                self._unshelve(held)
            for held, arrivals in changed.items():
                self._revise(held, arrivals)
            self._settle_due()
            return self._append()
        except BaseException:
            self._start_over()  # the drafts stay as they were, and count as stored from now on
            raise

    def finish(self) -> Receipt:
        """Settle every trace. Unless they came from files, open ones may go on after a restart."""
        self._follow_journal()
        traces = [*self._ended.traces, *self._open.traces]
        for held in sorted(traces, key=lambda it: min((span.start or 0 for span in it.spans.values()), default=0)):
            self._settle(held, over=not self._live)
            if len(self._records) > _ENDED[0]:
                self._write()
        return self._append()

    def _start_over(self) -> None:
        self._sink = MemorySink()
        self._recorder = Recorder(self._config, self._sink)
        self._screen = Screen(self._recorder.redactor)
        self._stored = StoredTraces(self._journal.store)
        self._links = Links()
        self._by_trace: dict[str, Held] = {}
        self._by_conversation: Recent[str, Held] = Recent(_ENDED[0])
        self._ended = Shelf(_ENDED, QUIET_AFTER_END)
        self._open = Shelf(_OPEN, QUIET_WHILE_OPEN) if self._live else Shelf(_FROM_FILES, float("inf"))
        self._receipt = Receipt()
        self._shared: list[Entry] = []
        self._records: list[Record] = []
        self._drafts: dict[str, Sequence[Record]] = {}

    def _follow_journal(self) -> None:
        """After a prune, history is stored anew and the traces that it erased are let go."""
        if (generation := self._journal.generation) != self._sink.generation:
            self._sink.generation = generation
            erased = self._journal.erased_drafts()
            for held in {held for held in self._by_trace.values() if held.name in erased}:
                self._release(held)

    def _observe(self, spans: Iterable[Foreign]) -> list[Observed]:
        observed, resent = [], Resent()
        for span in spans:
            try:
                self._screen.clean(span)
                observed.append(observe(span, resent))
                continue
            except RecursionError:
                pass
            except Exception as error:
                _guard.report(error)
            self._receipt.refused.append(_unreadable(span.span_id))
        return observed

    def _sort_in(self, spans: list[Observed]) -> dict[Held, list[Observed]]:
        """Add the spans to their traces. Returns the traces that changed, each with its new spans."""
        recorded = self._open_traces(spans)
        changed: dict[Held, list[Observed]] = {}
        for span in spans:
            held = self._by_trace[span.trace_id]
            if span.recorded_as and (original := recorded.get(span.recorded_as)):
                # Our own span has come back. It is only kept as its original's place among the foreign spans.
                held.spans.pop(key_of(*span.recorded_as), None)
                stored = as_stored(
                    replace(original, trace_id=span.trace_id, span_id=span.span_id, parent_id=span.parent_id)
                )
                stored.scope, stored.recorded_as = span.scope, span.recorded_as
                held.add(stored)
                changed.setdefault(held, [])
            elif span.key in held.seen:
                if (earlier := held.spans.get(span.key)) and earlier.run_id:
                    self._receipt.resent.add(earlier.run_id)
                changed.setdefault(held, [])
            else:
                held.add(span)
                changed.setdefault(held, []).append(span)
                for trace_id in self._links.of(span):
                    self._join(self._by_trace.get(trace_id), self._by_trace[span.trace_id], changed)
        return changed

    def _open_traces(self, spans: list[Observed]) -> dict[tuple[str, str], Span]:
        """Hold the spans' traces, with what the store has of them. Returns the rows that toolreel recorded itself."""
        new = {span.trace_id: span.start for span in spans if span.trace_id not in self._by_trace}
        own = {span.recorded_as[0]: span.start for span in spans if span.recorded_as}
        rows = self._stored.find(new | own, live=bool(own)) if new or own else []
        self._by_trace.update({trace_id: Held([trace_id]) for trace_id in new})
        for row in rows:
            held = self._by_trace.get(row.trace_id)
            if held and (
                row.trace_id in new
                or (row.source not in _RECEIVED and key_of(row.trace_id, row.span_id) not in held.seen)
            ):
                held.add(as_stored(row))
        for trace_id in {row.trace_id for row in rows} & self._by_trace.keys():
            self._by_trace[trace_id].trim()
        return {(row.trace_id, row.span_id): row for row in rows if row.source not in _RECEIVED}

    def _join(self, earlier: Held | None, later: Held, changed: dict[Held, list[Observed]]) -> None:
        if earlier is None or earlier is later:
            return
        if len(earlier.spans) < len(later.spans):
            earlier, later = later, earlier
        earlier.absorb(later)
        self._release(later)
        self._by_trace.update(dict.fromkeys(later.trace_ids, earlier))
        changed[earlier] = changed.get(earlier, []) + changed.pop(later, [])

    def _revise(self, held: Held, arrivals: list[Observed]) -> None:
        if self._live and held.count:
            self._settle_earlier_turn(held, arrivals)
            self._assemble(held, arrivals, over=False)
            if self._ended.is_crowded and held.looks_whole(arrivals):  # it would soon be pushed off the shelf
                self._settle(held, over=False)
                return
            self._drafts[held.name] = held.assembly.records
            if held.count > _ONE_TRACE[0] or held.size > _ONE_TRACE[1]:
                waiting = held.assembly.take_waiting()
                self._publish(held)
                held.keep_as_context()
                self._drafts[held.name] = held.assembly.records = waiting
        held.touched = time.monotonic()
        (self._ended if held.assembly.ended else self._open).put(held)

    def _settle_earlier_turn(self, held: Held, arrivals: list[Observed]) -> None:
        """A draft can share history only with what is settled."""
        if conversation := next((span.conversation_id for span in arrivals if span.conversation_id), None):
            earlier = self._by_conversation.get(conversation)
            if earlier is not None and earlier in self._ended.traces and earlier.size > _WORTH_SHARING:
                self._settle(earlier, over=True)
            self._by_conversation.put(conversation, held)

    def _assemble(self, held: Held, suspects: list[Observed], *, over: bool) -> None:
        """If that fails, refuse the suspects, so that one bad trace costs the others nothing."""
        with _guard, suppress(RecursionError):
            held.assembly = assemble(held.spans, self._recorder, self._shared, over=over)
            return
        for span in suspects:
            held.remove(span)
            self._receipt.refused.append(_unreadable(span.span_id))
        held.assembly = assemble(held.spans, self._recorder, self._shared, over=over) if held.count else Assembly()

    def _settle_due(self) -> None:
        for shelf in (self._ended, self._open):
            while due := shelf.due(time.monotonic()):
                self._settle(due[0], over=due[1])

    def _settle(self, held: Held, *, over: bool) -> None:
        if held.count and not held.assembly.ended:
            self._assemble(held, [] if self._live else list(held.spans.values()), over=over)
        self._publish(held)
        self._release(held)

    def _publish(self, held: Held) -> None:
        for record in held.assembly.records:
            if isinstance(record, Span) and record.outcome_source == PENDING:
                record.outcome_source = None
        self._records += held.assembly.records
        held.assembly.settle()
        for trace_id in held.trace_ids:
            self._stored.add(trace_id)

    def _unshelve(self, held: Held) -> None:
        self._ended.drop(held)
        self._open.drop(held)

    def _release(self, held: Held) -> None:
        self._unshelve(held)
        if held.touched or held.name in self._drafts:
            self._drafts[held.name] = ()
        for trace_id in held.trace_ids:
            del self._by_trace[trace_id]

    def _write(self) -> None:
        records, drafts = [*self._shared, *self._records], self._drafts if self._live else {}
        if records or drafts:
            self._journal.append(records, drafts=drafts, sync=self._live)
        self._receipt.settled += (record for record in self._records if isinstance(record, Span))
        self._shared, self._records, self._drafts = [], [], {}

    def _append(self) -> Receipt:
        self._write()
        receipt, self._receipt = self._receipt, Receipt()
        return receipt


def _unreadable(span_id: str) -> str:
    return f"the span {span_id} or another of its trace is nested too deeply, or cannot be read"
