"""The per-process journal: one `write` per append, which the kernel keeps even if the process is killed."""

import fcntl
import os
import secrets
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from toolreel import faults
from toolreel.spans.span import Span
from toolreel.store.layout import Store
from toolreel.store.records import PENDING, Record
from toolreel.store.sealing import retire, seal, seal_dead_writers
from toolreel.store.segments import format_append, format_draft, segments_of

SEAL_SECONDS = 30.0
SEAL_BYTES = 16 << 20


class Journal:
    """A sink that appends to segments and seals them in the background. It touches no file until the first append."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.generation = 0
        self._reset()

    def _reset(self) -> None:
        self._appending = threading.RLock()  # re-entrant: the garbage collector may end a stream during an append
        self.sealing = threading.RLock()
        self._due = threading.Event()
        self._folder: Path | None = None
        self._lock_descriptor = self._descriptor = -1
        self._number = self._size = 0
        self._starts: dict[str, Span] = {}
        self._drafts: dict[str, bytes] = {}

    def append(
        self, records: Sequence[Record], *, drafts: Mapping[str, Sequence[Record]] | None = None, sync: bool = False
    ) -> None:
        lines = {name: format_draft(name, group) for name, group in (drafts or {}).items()}
        data = b"".join(lines.values()) + format_append(records)
        with self._appending:
            try:
                if self._descriptor < 0:
                    self._open_segment()
                _write_all(self._descriptor, data)
                if sync:
                    os.fsync(self._descriptor)
            except OSError:
                self._close_segment()  # nothing may follow a torn line
                raise
            finally:
                self._track_starts(records)
            for name, group in (drafts or {}).items():
                self._drafts[name] = lines[name]
                if not group:
                    del self._drafts[name]
            self._size += len(data)
            if self._size > SEAL_BYTES and not self._due.is_set():
                self._due.set()

    def flush(self) -> None:
        """Seal what has been appended, and what dead processes have left."""
        with self.sealing:
            with self._appending:
                if self._size:
                    self._open_segment()
                finished = segments_of(self._folder)[:-1] if self._folder else []
            for segment in finished:
                seal(self.store, segment, "drop")
            seal_dead_writers(self.store)

    def close(self) -> None:
        """Seal everything, starts included. A later append begins a new journal."""
        with self.sealing, self._appending:
            folder, self._folder = self._folder, None
            if folder is None:
                return
            self._close_segment()
            self._starts.clear()
            self._drafts.clear()
            self._due.set()
            try:
                retire(self.store, folder)
                seal_dead_writers(self.store)
            finally:
                os.close(self._lock_descriptor)

    def leave_to_parent(self) -> None:
        """After a fork: forget the parent's journal, so that this process starts its own."""
        if self._folder is not None:
            self._close_segment()
            os.close(self._lock_descriptor)
        self._reset()

    def _track_starts(self, records: Sequence[Record]) -> None:
        for record in records:
            if isinstance(record, Span):
                if record.outcome_source == PENDING:
                    self._starts[record.span_id] = record
                else:
                    self._starts.pop(record.span_id, None)

    def _open_folder(self) -> Path:
        self.store.create()
        name = secrets.token_hex(8)
        hidden = self.store.journals / f".{name}"  # locked before it can be seen, or it would look dead
        hidden.mkdir(mode=0o700)
        self._lock_descriptor = os.open(hidden, os.O_RDONLY)
        fcntl.flock(self._lock_descriptor, fcntl.LOCK_EX)
        self._folder = folder = hidden.rename(self.store.journals / name)
        self._due = threading.Event()
        threading.Thread(target=self._keep_sealing, args=(folder, self._due), name="toolreel", daemon=True).start()
        return folder

    def _open_segment(self) -> None:
        folder = self._folder or self._open_folder()
        self._number += 1
        draft = folder / "draft"
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
        try:
            _write_all(descriptor, b"".join(self._drafts.values()) + format_append(list(self._starts.values())))
            draft.rename(folder / f"{self._number:09}.log")
        except OSError:
            os.close(descriptor)
            raise
        self._close_segment()
        self._descriptor, self._size = descriptor, 0

    def _close_segment(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

    def _keep_sealing(self, folder: Path, due: threading.Event) -> None:
        while True:
            due.wait(SEAL_SECONDS)
            due.clear()
            if self._folder != folder:
                return
            with faults.Guard("sealing the journal"):
                self.flush()


def _write_all(descriptor: int, data: bytes) -> None:
    written = os.write(descriptor, data)
    while written < len(data):
        written += os.write(descriptor, memoryview(data)[written:])
