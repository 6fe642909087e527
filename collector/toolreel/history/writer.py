"""Turns messages into history entries, skipping what this process has stored already."""

from dataclasses import dataclass, field

from toolreel.history import results, sequences
from toolreel.redaction.redactor import Redactor
from toolreel.spans.span import Span
from toolreel.store.records import Entry
from toolreel.values.codec import Json, digest, encode, encode_sorted, loads
from toolreel.wire.dialect import Dialect


@dataclass(slots=True, eq=False)
class Thread:
    """What is known to be stored of one conversation. Forgetting it costs room, never correctness."""

    id: str | None
    digests: dict[int, str] = field(default_factory=dict)
    """By the hash of the unredacted JSON, so that resent history is neither scanned again nor held in memory."""
    stored: set[str] = field(default_factory=set)
    """The digests themselves, by which a message is recognised when it comes back with its keys in another order."""
    results: set[str] = field(default_factory=set)
    """The digests of results that tool spans hold."""
    sequence: tuple[str | None, list[str]] = (None, [])


class HistoryWriter:
    """The entries of one append. The threads learn of them only on `commit`, once they are really stored."""

    def __init__(self, dialect: Dialect, redactor: Redactor, thread: Thread, started_at: int | None) -> None:
        self.entries: list[Entry] = []
        self._dialect = dialect
        self._redactor = redactor
        self._thread = thread
        self._started_at = started_at
        self._fresh: dict[int, str] = {}
        self._kept: set[str] = set()
        self._fresh_shared: list[tuple[Thread, int, str]] = []
        self._sequence = thread.sequence

    def shared(self, common: Thread, role: str, value: Json) -> str | None:
        """Store a system prompt or a tool list, which any thread may refer to."""
        if value is None:
            return None
        raw = encode(value)
        key = hash((role, raw))
        if (address := common.digests.get(key)) is None:
            body = self._redactor.json(raw)
            address = digest(role.encode() + body)
            self.entries.append(Entry(digest=address, role=role, body=body.decode(), started_at=self._started_at))
            self._fresh_shared.append((common, key, address))
        return address

    def inherited(self, raws: list[bytes]) -> list[str]:
        """Store those of some encoded messages that the thread lacks."""
        known = map(self._thread.digests.get, map(hash, raws))
        return [address or self._unless_stored(raw) for raw, address in zip(raws, known, strict=True)]

    def own(self, raw: bytes, span: Span, *, seq: int, position: int) -> str:
        """Store a message that is new in the span's run."""
        entry = self._keep(self._message(raw))
        entry.run_id, entry.conversation_id, entry.span_id = span.run_id, span.conversation_id, span.span_id
        entry.seq, entry.position = seq, position
        return entry.digest

    def sequence(self, digests: list[str]) -> str:
        base, earlier = self._sequence
        if base is not None and digests == earlier:
            return base
        body = encode([base, *sequences.changes(earlier, digests)])
        self._sequence = (address := self._keep(self._entry(digest(body), "sequence", body)).digest, digests)
        return address

    def commit(self) -> None:
        self._thread.digests.update(self._fresh)
        self._thread.stored |= self._kept
        self._thread.sequence = self._sequence
        for common, key, address in self._fresh_shared:
            common.digests[key] = address

    def _unless_stored(self, raw: bytes) -> str:
        entry = self._message(raw)
        if entry.digest not in self._thread.stored and entry.digest not in self._kept:
            self._keep(entry)
        return entry.digest

    def _keep(self, entry: Entry) -> Entry:
        self.entries.append(entry)
        self._kept.add(entry.digest)
        return entry

    def _message(self, raw: bytes) -> Entry:
        message = loads(body := self._redactor.json(raw))
        address = digest(encode_sorted(message))
        if results.refer_to_spans(self._dialect, message, self._thread.results):
            body = encode(message)
        self._fresh[hash(raw)] = address
        return self._entry(address, self._dialect.role(message), body)

    def _entry(self, address: str, role: str, body: bytes) -> Entry:
        return Entry(
            digest=address, role=role, body=body.decode(), thread_id=self._thread.id, started_at=self._started_at
        )
