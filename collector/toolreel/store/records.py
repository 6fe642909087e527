"""What the store holds, and where records are sent."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Protocol, runtime_checkable

import msgspec

from toolreel.spans.span import Span

if TYPE_CHECKING:
    from toolreel.store.corrections import Correction

Table = Literal["history", "spans"]
TABLES: tuple[Table, ...] = ("history", "spans")
"""In the order of publication: history comes before the spans that refer to it."""

PENDING = "pending"
"""The `outcome_source` of a start: a span that a later record with the same id replaces."""


class Entry(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """One piece of content-addressed history."""

    digest: str
    role: str
    """A message's role; or `prompt`, `tools`, `sequence`, or `result` for one that has outlived its tool span."""
    body: str
    """JSON, except for a `result`."""
    thread_id: str | None = None
    """None for prompts and tool lists, which all threads share."""
    started_at: int | None = None

    # Set only on a run's own messages, as against those that it inherits or echoes.
    run_id: str | None = None
    conversation_id: str | None = None
    span_id: str | None = None
    seq: int | None = None
    position: int | None = None


Record = Span | Entry


class Sink(Protocol):
    """Takes redacted records."""

    @property
    def generation(self) -> int:
        """Changes whenever history that was appended earlier may be gone, so that it is written again."""

    def append(self, records: Sequence[Record]) -> None:
        """Keep all of the records or none."""


@runtime_checkable
class CorrectingSink(Sink, Protocol):
    def correct(self, name: object, correction: "Correction") -> None:
        """Have records that were appended earlier changed."""


class MemorySink:
    """Keeps records in memory, for replay and for sources that write in batches."""

    def __init__(self) -> None:
        self.generation = 0
        self.spans: dict[str, Span] = {}
        self.history: list[Entry] = []

    def append(self, records: Sequence[Record]) -> None:
        for record in records:
            if isinstance(record, Entry):
                self.history.append(record)
            else:
                self.spans[record.span_id] = record

    def records(self) -> list[Record]:
        return [*self.history, *self.spans.values()]
