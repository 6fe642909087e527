"""A snapshot's files in a bucket, for DuckDB and pyarrow. DuckDB's own S3 reader would have to be downloaded."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, BinaryIO

from toolreel.errors import require
from toolreel.store.bucket import Bucket
from toolreel.store.objects import Stat

if TYPE_CHECKING:
    import pyarrow.fs
    from fsspec import AbstractFileSystem
else:
    AbstractFileSystem = require("fsspec", extra="s3").AbstractFileSystem


class BucketFileSystem(AbstractFileSystem):  # type: ignore[misc]  # fsspec has no type information
    """Knows the files from the snapshot's listing, so that the only requests are for the bytes that a query reads."""

    protocol = "s3"
    cachable = False

    def __init__(self, location: str, stats: Mapping[str, Stat]) -> None:
        super().__init__()
        self._bucket = Bucket(location)
        self._root = f"{self._strip_protocol(location)}/"
        self._stats = {self._strip_protocol(path): stat for path, stat in stats.items()}

    def info(self, path: str, **options: object) -> dict[str, Any]:
        return {"name": self._strip_protocol(path), "size": self._stat(path).size, "type": "file"}

    def glob(self, path: str, **options: object) -> list[str]:
        return [self._strip_protocol(path)] if self.exists(path) else []

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self._stat(path).modified, UTC)

    def _open(self, path: str, mode: str = "rb", **options: object) -> BinaryIO:
        if mode != "rb":
            raise PermissionError(f"Queries cannot write to s3://{path}")
        return self._bucket.open(path.removeprefix(self._root), self._stat(path).size)

    def _stat(self, path: str) -> Stat:
        if (stat := self._stats.get(self._strip_protocol(path))) is None:
            raise FileNotFoundError(f"{path} is not a file of this store")
        return stat


def arrow_filesystem(location: str, stats: Mapping[str, Stat]) -> "pyarrow.fs.FileSystem":
    """For pyarrow's datasets, which are given each path without its `s3://`."""
    from pyarrow import fs

    return fs.PyFileSystem(fs.FSSpecHandler(BucketFileSystem(location, stats)))
