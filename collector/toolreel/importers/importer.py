"""`toolreel import`: documents in, runs out, and an account of both."""

import fcntl
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from toolreel.config import Config
from toolreel.errors import ToolreelError
from toolreel.importers.chat import ChatLog
from toolreel.importers.documents import Document, read_documents
from toolreel.importers.tracers import read_spans
from toolreel.otel.formats.foreign import Batch, Foreign
from toolreel.otel.intake.intake import Intake, Receipt
from toolreel.record.recorder import Recorder
from toolreel.spans.span import Span
from toolreel.store.journal import Journal
from toolreel.store.layout import Store
from toolreel.store.records import MemorySink, Record

KnownRuns = Callable[[], dict[str, str | None]]
"""Gives each run id in the store, with its content digest if it was imported from a log."""

_SPANS_AT_ONCE = 2000


@dataclass
class ImportReport:
    runs: int = 0
    calls: int = 0
    """Answered tool calls."""
    unanswered: int = 0
    unchanged: int = 0
    """Runs that the store had already."""
    problems: list[str] = field(default_factory=list)


def import_files(
    files: Iterable[str], config: Config, known_runs: KnownRuns, advance: Callable[[int], object] = int
) -> ImportReport:
    """Import every good record, and report each bad one by file and line."""
    store = Store(config.store)
    store.create()
    with _only_importer(store), closing(Journal(store)) as journal:
        importer = _Importer(Recorder(config, MemorySink()), journal, known_runs())
        for file in files:
            for document in read_documents(file, advance):
                importer.take(document)
        importer.finish()
    return importer.report


class _Importer:
    def __init__(self, recorder: Recorder, journal: Journal, known: dict[str, str | None]) -> None:
        self.report = ImportReport()
        self._recorder, self._journal, self._known = recorder, journal, known
        self._intake = Intake(recorder.config, journal, live=False)
        self._spans: list[Foreign] = []
        self._runs: set[str] = set()
        self._resent: set[str] = set()

    def take(self, document: Document) -> None:
        try:
            if document.problem is not None:
                raise ToolreelError(document.problem)
            if (batch := read_spans(document.value)) is None:
                self._take_log(ChatLog(document.value, self._recorder.redactor))
            else:
                self._take_spans(batch, document.place)
        except ToolreelError as error:
            self.report.problems.append(f"{document.place}: {error}")
        except RecursionError:
            self.report.problems.append(f"{document.place}: is nested too deeply")

    def finish(self) -> None:
        """A trace may be spread over documents and files, so other tracers' spans are written last."""
        self._count(self._intake.take(self._spans))
        self._count(self._intake.finish())
        self.report.runs += len(self._runs)
        self.report.unchanged += len(self._resent - self._runs)

    def _take_spans(self, batch: Batch, place: str) -> None:
        self.report.problems += (f"{place}: {problem}" for problem in batch.refused)
        self._spans += batch.spans
        if len(self._spans) >= _SPANS_AT_ONCE:
            spans, self._spans = self._spans, []
            self._count(self._intake.take(spans))

    def _count(self, receipt: Receipt) -> None:
        self.report.problems += receipt.refused
        self._resent |= receipt.resent
        self._runs.update(span.run_id for span in receipt.settled)
        self._count_calls(receipt.settled)

    def _take_log(self, log: ChatLog) -> None:
        if log.run_id in self._known:
            if self._known[log.run_id] != log.digest:
                raise ToolreelError(f"the store already has a run {log.run_id!r} with other content")
            self.report.unchanged += 1
            return
        records = log.records(self._recorder)
        self._journal.append(records)
        self._known[log.run_id] = log.digest
        self.report.runs += 1
        self._count_calls(records)

    def _count_calls(self, records: Sequence[Record]) -> None:
        outcomes = [record.outcome for record in records if isinstance(record, Span) and record.kind == "tool"]
        self.report.unanswered += outcomes.count("unanswered")
        self.report.calls += len(outcomes) - outcomes.count("unanswered")


@contextmanager
def _only_importer(store: Store) -> Iterator[None]:
    """Imports into one store take turns, so that two of the same file cannot both find it new."""
    descriptor = os.open(store.journals, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
