"""A consistent reading of a store: every span once, sealed or not."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from toolreel.store.layout import Store
from toolreel.store.parquet import by_date
from toolreel.store.records import TABLES, Record, Table
from toolreel.store.sealing import sealed_name, written_on
from toolreel.store.segments import Starts, format_append, parse_segment, segments_of, writer_is_dead

if TYPE_CHECKING:
    import pyarrow as pa

Rows = dict[Table, list[tuple[date, "pa.Table"]]]
"""Rows that are in no file, with the date of their partition."""


class _Segment(NamedTuple):
    path: Path
    size: int
    starts: Starts


@dataclass(frozen=True)
class Snapshot:
    """The files and unsealed rows of a store at one moment. A file may vanish later: then take another snapshot."""

    files: dict[Table, list[str]]
    unsealed: Rows
    version: object
    """Equal for two snapshots that hold the same data."""

    @classmethod
    def take(cls, store: Store) -> "Snapshot":
        store.exists()
        # Journals first: whatever is sealed meanwhile then shows up in the listing, and is told apart by its name.
        journals = [_read_writer(writer) for writer in sorted(store.journals.glob("[!.]*"))]
        first_unsealed = dict(sealed_name(journal[0][0].path).split("-") for journal in journals if journal)

        def is_sealed(path: str) -> bool:
            writer, _, number = Path(path).stem.partition("-")
            return writer not in first_unsealed or number < first_unsealed[writer]

        files = {table: list(filter(is_sealed, store.files(table))) for table in TABLES}
        segments = [segment for journal in journals for segment in journal]
        unsealed = {table: [part for _, rows in segments for part in rows.get(table, ())] for table in TABLES}
        return cls(files, unsealed, (files, [segment for segment, _ in segments]))

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Snapshot":
        """Records that are in no store, such as those of a replay."""
        rows = _dated(format_append(records), "keep", datetime.now(UTC).date())
        return cls({table: [] for table in TABLES}, {table: rows.get(table, []) for table in TABLES}, object())


def _read_writer(writer: Path) -> list[tuple[_Segment, Rows]]:
    while writer.exists():
        try:
            with writer_is_dead(writer) as dead:
                newest: Starts = "abandon" if dead else "keep"
            paths = segments_of(writer)
            segments = [_Segment(path, path.stat().st_size, newest if path == paths[-1] else "drop") for path in paths]
            return [(segment, _read_segment(segment)) for segment in segments]
        except FileNotFoundError:
            continue  # sealed while we looked
    return []


@lru_cache(maxsize=16)
def _read_segment(segment: _Segment) -> Rows:
    with segment.path.open("rb") as file:
        data = file.read(segment.size)
    return _dated(data, segment.starts, written_on(segment.path)) if data.strip() else {}


def _dated(data: bytes, starts: Starts, undated: date) -> Rows:
    return {table: list(by_date(rows, undated)) for table, rows in parse_segment(data, starts).items()}
