"""Journal segments to Parquet. A file is named after its segment, so sealing again after a crash changes nothing."""

from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path

from toolreel.store.layout import Store
from toolreel.store.parquet import by_date, write_file
from toolreel.store.records import TABLES
from toolreel.store.segments import Starts, parse_segment, segments_of, writer_is_dead


def sealed_name(segment: Path) -> str:
    return f"{segment.parent.name}-{segment.stem}"


def written_on(segment: Path) -> date:
    return datetime.fromtimestamp(segment.stat().st_mtime, UTC).date()


def seal(store: Store, segment: Path, starts: Starts) -> None:
    tables = parse_segment(segment.read_bytes(), starts)
    for table in TABLES:
        for day, rows in by_date(tables[table], written_on(segment)) if table in tables else ():
            write_file(store, table, day, sealed_name(segment), rows)
    segment.unlink()


def retire(store: Store, writer: Path) -> None:
    """Seal all that an ended writer left. The caller holds its lock."""
    segments = segments_of(writer)
    for segment in segments:
        seal(store, segment, "abandon" if segment == segments[-1] else "drop")
    for leftover in writer.iterdir():
        leftover.unlink()
    writer.rmdir()


def seal_dead_writers(store: Store) -> None:
    for writer in store.journals.glob("[!.]*"):
        with suppress(FileNotFoundError), writer_is_dead(writer, take_over=True) as dead:  # or another got there first
            if dead:
                retire(store, writer)
