"""A snapshot's files for DuckDB and pyarrow, from a folder or a bucket, with each byte checked as it is read."""

from datetime import UTC, datetime
from functools import cache
from typing import Any

from fsspec import AbstractFileSystem

from toolreel.store.checksums import CheckedFile
from toolreel.store.layout import Store
from toolreel.store.objects import Stat
from toolreel.store.parquet import read_file
from toolreel.store.snapshot import Snapshot


class StoreFileSystem(AbstractFileSystem):  # type: ignore[misc]  # fsspec has no type information
    """Takes names within the store. It knows them from the snapshot, so the only requests are for bytes."""

    protocol = "toolreel"
    cachable = False

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__()
        self._store, self._stats = Store(snapshot.location), snapshot.stats

    def info(self, path: str, **options: object) -> dict[str, Any]:
        return {"name": self._strip_protocol(path), "size": self._stat(path).size, "type": "file"}

    def glob(self, path: str, **options: object) -> list[str]:
        return [self._strip_protocol(path)] if self.exists(path) else []

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self._stat(path).modified, UTC)

    def _open(self, path: str, mode: str = "rb", **options: object) -> CheckedFile:
        if mode != "rb":
            raise PermissionError(f"Queries cannot write to {self._store.path(path)}")
        file = self._store.objects.open(path, (stat := self._stat(path)).size)
        if not file.has_checksums:
            _vet(self._store.location, path, stat)
        return file

    def _stat(self, path: str) -> Stat:
        if (stat := self._stats.get(self._store.path(self._strip_protocol(path)))) is None:
            raise FileNotFoundError(f"{path} is not a file of this store")
        return stat


@cache
def _vet(location: str, name: str, stat: Stat) -> None:
    """A file that another program wrote is read whole, once, for its columns and for Parquet's own checksums."""
    store = Store(location)
    read_file(store, store.path(name))
