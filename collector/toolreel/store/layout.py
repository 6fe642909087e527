"""Where things are in a store, and how a file gets there whole.

toolreel.json                       the format version
spans/date=2027-01-02/*.parquet     one row per span
history/date=2027-01-02/*.parquet   messages, prompts and tool lists, each stored once
journal/<writer>/<number>.log       what is not sealed yet
"""

import os
import tempfile
from pathlib import Path

from toolreel.errors import ToolreelError
from toolreel.store.records import Table
from toolreel.values.codec import encode, loads

FORMAT = 1


class Store:
    """A store's files. Everything that it creates is private to its owner."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.root = Path(location)
        self.journals = self.root / "journal"

    def exists(self) -> bool:
        """Whether a store has been created here. Raises if it is one that this release cannot read."""
        marker = self.root / "toolreel.json"
        try:
            version = int(loads(marker.read_bytes())["format"])
        except (FileNotFoundError, NotADirectoryError):
            return False
        except (ValueError, KeyError, TypeError) as error:
            raise ToolreelError(f'{marker} is damaged: it should hold {{"format": {FORMAT}}}') from error
        if version > FORMAT:
            raise ToolreelError(
                f"The store {self.location} has format {version}, and this toolreel reads up to format {FORMAT}. "
                "Upgrade toolreel."
            )
        return True

    def create(self) -> None:
        if not self.exists():
            self.put("toolreel.json", encode({"format": FORMAT}))
        private_folder(self.journals)

    def files(self, table: Table) -> list[str]:
        """The paths of a table's Parquet files, in order."""
        return sorted(map(str, self.root.glob(f"{table}/date=*/*.parquet")))

    def lacks_any(self, files: dict[Table, list[str]]) -> bool:
        """Whether a file of an earlier listing has gone since."""
        return any(set(paths) - set(self.files(table)) for table, paths in files.items())

    def put(self, name: str, data: bytes | memoryview) -> None:
        """Write a file so that it appears whole or not at all, even after a power cut."""
        target = self.root / name
        private_folder(target.parent)
        descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=".", suffix=".tmp")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            Path(temporary).replace(target)
        finally:
            Path(temporary).unlink(missing_ok=True)


def private_folder(folder: Path) -> None:
    if not folder.is_dir():
        private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
