"""What a store needs from the place that holds its files. Names are relative, with slashes."""

import fcntl
import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

from toolreel.errors import ToolreelError
from toolreel.store.checksums import CheckedFile

Overwrite = Callable[[bytes], None]


class Busy(ToolreelError):
    """Another process holds a lock."""


class Stat(NamedTuple):
    size: int
    modified: float


class Objects(Protocol):
    """A folder or a bucket. A file appears in it whole or not at all, even after a power cut."""

    def list(self, folder: str) -> dict[str, Stat]:
        """The files in a folder and below it."""

    def get(self, name: str) -> bytes | None: ...

    def open(self, name: str, size: int | None = None) -> CheckedFile:
        """A Parquet file. This, or any read, raises FileNotFoundError if it is gone."""

    def put(self, name: str, data: bytes) -> None: ...

    def publish(self, finished: Path, name: str) -> None:
        """Move a local file in."""

    def delete(self, names: Collection[str]) -> None: ...

    def exclusive(self, name: str, *, patience: float) -> AbstractContextManager[Overwrite]:
        """Be the only one who may write a file, with the function that this gives. Raises Busy."""

    def writing(self, batch: str) -> AbstractContextManager[None]:
        """Tell other machines that a batch of files is being written, until the block ends without an error."""

    def unfinished(self) -> set[str]:
        """The batches that some machine may yet write, or write again."""


def wait_for(attempt: Callable[[], bool], *, patience: float, what: str, pause: float = 0.02) -> None:
    """Try to take a lock for `patience` seconds."""
    deadline = time.monotonic() + patience
    while not attempt():
        if time.monotonic() >= deadline:
            raise Busy(f"Another process is working on {what}. Try again once it has finished, or end it.")
        time.sleep(pause)


def try_lock(descriptor: int, mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
