"""A process's count of what it failed to record, kept where a full or read-only disk cannot refuse it."""

import os
import secrets
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from toolreel import faults
from toolreel.config import local_folder
from toolreel.store.folder import ignored_folder, private_file
from toolreel.store.layout import Store
from toolreel.values.codec import digest, encode

UNREADABLE = "reading a torn or damaged journal line"
UNCORRECTED = "uncorrected"
"""A file of losses in a writer's folder, which count only if the writer dies before it removes the file."""


class Losses(msgspec.Struct):
    """What was not recorded."""

    spans: int = 0
    faults: dict[str, int] = {}
    """How often each activity failed. A fault need not cost a span: an upload is tried again."""
    latest: float = 0.0
    """Seconds since the epoch."""


class LossCounter:
    """Overwrites a file whose disk block was taken in advance; failing that, one in the user's own state folder."""

    def __init__(self, store: Store) -> None:
        self.losses = Losses()
        self.unpublished = False
        self._store = store
        self._name = f"{secrets.token_hex(8)}.losses"
        self._descriptor = -1

    def keep_in(self, folder: Path) -> None:
        descriptor = os.open(folder / self._name, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            self._write(descriptor)
        except OSError:
            os.close(descriptor)
            raise
        self.close()
        self._descriptor = descriptor

    def note(self, spans: int, activity: str | None = None) -> None:
        """Count in memory only."""
        self.losses.spans += spans
        if activity is not None:
            self.losses.faults[activity] = self.losses.faults.get(activity, 0) + 1
        self.losses.latest, self.unpublished = time.time(), True

    def save(self, lost_spans: int = 0) -> None:
        """Count some lost spans and the faults since the last call, if there are any."""
        fresh = faults.counts.copy() - faults.reported
        if not fresh and not lost_spans:
            return
        faults.reported.update(fresh)
        self.losses.faults = dict(fresh + Counter(self.losses.faults))
        self.note(lost_spans)
        with suppress(OSError):  # it stays in memory for the next time
            if self._descriptor < 0:
                ignored_folder(spare := spare_folder(self._store))
                self.keep_in(spare)
            self._write(self._descriptor)

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def _write(self, descriptor: int) -> None:
        os.ftruncate(descriptor, os.pwrite(descriptor, encode(self.losses), 0))


def spare_folder(store: Store) -> Path:
    return local_folder(f"losses://{digest(os.fsencode(store.location))}")


def parse_losses(data: bytes | None) -> Losses:
    """A file that its process died before writing counts as no losses."""
    with suppress(ValueError):
        return msgspec.json.decode(data or b"", type=Losses)
    return Losses()


def publish_losses(store: Store, writer: Path) -> None:
    for file in writer.glob("*.losses"):
        if (losses := parse_losses(file.read_bytes())).latest:
            store.objects.put(f"losses/{file.stem}.json", encode(losses))


def note_uncorrected(writer: Path, since: float) -> None:
    """Say in advance what it means if this process dies now, since no other knows which secret to replace."""
    began = f"{datetime.fromtimestamp(since, UTC):%Y-%m-%d %H:%M:%S} UTC"
    activity = (
        f"replacing a secret that a late call named, so runs from about {began} may hold it until they are pruned"
    )
    with suppress(OSError), private_file(writer / UNCORRECTED) as file:
        file.write(encode(Losses(0, {activity: 1}, time.time())))


def publish_uncorrected(store: Store, writer: Path) -> None:
    with suppress(FileNotFoundError):
        store.objects.put(f"losses/{writer.name}.json", (writer / UNCORRECTED).read_bytes())


def report_unreadable(store: Store, segment: str, lines: int) -> None:
    store.objects.put(f"losses/{segment}.json", encode(Losses(lines, {UNREADABLE: lines}, time.time())))
