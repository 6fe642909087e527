"""The journal's file format.

A line is a tag and a JSON object: `H` for history, `S` for a finished span, `P` for a pending start. A `D` line is a
draft: a name and such lines between tabs, which the next draft of that name replaces. An empty line ends each append,
so a torn write is ignored as a whole. A zero byte ends the segment: see `Writer`.
"""

import bisect
import fcntl
import itertools
import os
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec

from toolreel.store.folder import lockable
from toolreel.store.objects import try_lock
from toolreel.store.records import PENDING, TABLES, Entry, Record, Table
from toolreel.store.schema import arrow_schema
from toolreel.values.codec import encode, loads

if TYPE_CHECKING:
    import pyarrow as pa

Starts = Literal["drop", "keep", "abandon"]
"""What becomes of drafts, and of starts without an end. Only a writer's newest segment has them all."""

CUT = b"\0"
_BLOCK_BYTES = 4 << 20  # a larger block would take fresh memory from the kernel each time, which is slow

_Line = bytes | memoryview
"""Lines are views, so that splitting a segment does not copy it."""


class _Ids(msgspec.Struct, gc=False):
    span_id: str | None = None
    run_id: str | None = None


_decode_ids = msgspec.json.Decoder(_Ids).decode


def format_append(records: Sequence[Record]) -> bytes:
    parts: list[bytes] = []
    for record in records:
        tag = b"H" if isinstance(record, Entry) else b"P" if record.outcome_source == PENDING else b"S"
        parts += (tag, encode(record), b"\n")
    parts.append(b"\n")
    return b"".join(parts)


def format_draft(name: str, records: Sequence[Record]) -> bytes:
    return b"D%b %b\n" % (name.encode(), format_append(records).rstrip().replace(b"\n", b"\t"))


class SegmentRows:
    """The rows of some segments, parsed together. A line that cannot be read is counted and passed over."""

    def __init__(self) -> None:
        self.unreadable = 0
        self._lines: dict[Table, list[_Line]] = {table: [] for table in TABLES}

    def add(self, data: bytes, starts: Starts) -> "SegmentRows":
        lines, torn = _split(data)
        if starts != "drop":
            for line in (line for draft in _drafts(lines).values() for line in draft.split(b"\t") if line):
                lines.get(line[:1], lines[b"?"]).append(line[1:])
            unfinished = _unfinished(lines)
            lines[b"S"] += unfinished if starts == "keep" else map(_abandoned, unfinished)
        self._lines["history"] += lines[b"H"]
        self._lines["spans"] += lines[b"S"]
        self.unreadable += len(lines[b"?"]) + (torn and starts != "keep")  # a live writer is still writing it
        return self

    def tables(self, *, in_parallel: bool = False) -> dict[Table, "pa.Table"]:
        """The rows of each table that has any. A reader may use every core, but a recording application must not."""
        parsed = {
            table: self._parse_all(table, list(_blocks(lines)), in_parallel)
            for table, lines in self._lines.items()
            if lines
        }
        return {table: rows for table, rows in parsed.items() if len(rows)}

    def _parse_all(self, table: Table, blocks: list[list[_Line]], in_parallel: bool = False) -> "pa.Table":
        import pyarrow as pa

        parse = partial(self._parse, table)
        if in_parallel and len(blocks) > 1:
            from concurrent.futures import ThreadPoolExecutor  # this import fails once the main thread has ended

            with ThreadPoolExecutor(pa.cpu_count()) as pool:
                return pa.concat_tables(pool.map(parse, blocks))
        return pa.concat_tables(map(parse, blocks))

    def _parse(self, table: Table, lines: list[_Line]) -> "pa.Table":
        import pyarrow as pa

        schema = arrow_schema(table)
        try:
            return _read(b"\n".join(lines) if len(lines) > 1 else lines[0], schema)
        except pa.ArrowInvalid:
            if len(lines) == 1:
                self.unreadable += 1
                return pa.Table.from_batches([], schema)
            half = len(lines) // 2
            return self._parse_all(table, [lines[:half], lines[half:]])


def still_open(data: bytes, erased: Container[str | None]) -> bytes:
    """An append with a segment's drafts and unfinished starts, but for those of some runs. Empty if there are none."""
    lines, _ = _split(data)
    kept = [b"P%b\n" % bytes(line) for line in _unfinished(lines) if _ids(line).run_id not in erased]
    kept += [
        b"D%b %b\n" % (name, draft) for name, draft in _drafts(lines).items() if draft and not _holds_any(draft, erased)
    ]
    return b"".join([*kept, b"\n"]) if kept else b""


def open_runs(data: bytes) -> set[str]:
    """The ids of the runs that have a start without an end in a segment."""
    return {run_id for line in _unfinished(_split(data)[0]) if (run_id := _ids(line).run_id) is not None}


def drafts_holding(data: bytes, run_ids: Container[str | None]) -> list[str]:
    return [name.decode() for name, draft in _drafts(_split(data)[0]).items() if _holds_any(draft, run_ids)]


def writers_in(journals: Path) -> list[Path]:
    return sorted(journals.glob("[!.]*/"))


def segments_of(writer: Path) -> list[Path]:
    try:
        return sorted(path for path in writer.iterdir() if path.suffix == ".log")
    except FileNotFoundError:
        return []


def written_on(status: os.stat_result) -> date:
    """The partition for those of a segment's rows that have no time."""
    return datetime.fromtimestamp(status.st_mtime, UTC).date()


@contextmanager
def writer_is_dead(writer: Path, *, take_over: bool = False) -> Iterator[bool]:
    """Whether no process holds the writer's lock. With `take_over`, this one holds it for the block."""
    with lockable(writer) as descriptor:
        yield try_lock(descriptor, fcntl.LOCK_EX if take_over else fcntl.LOCK_SH)


def _split(data: bytes) -> tuple[dict[bytes, list[_Line]], bool]:
    """The lines of whole appends by their tag, with `?` for any other, and whether a torn append follows them."""
    size = cut if (cut := data.find(CUT)) >= 0 else len(data)
    end = data.rfind(b"\n\n", 0, size) + 1
    lines: dict[bytes, list[_Line]] = {tag: [] for tag in (b"H", b"S", b"P", b"D", b"?")}
    view, unknown, start = memoryview(data), lines[b"?"], 0
    while start < end:
        if (stop := data.find(b"\n", start)) > start:
            lines.get(data[start : start + 1], unknown).append(view[start + 1 : stop])
        start = stop + 1
    return lines, bool(data[end:size].strip())


def _blocks(lines: list[_Line]) -> Iterator[list[_Line]]:
    """The lines in groups that fit a block. A longer one is alone."""
    offsets, start = [0, *itertools.accumulate(map(len, lines))], 0
    while start < len(lines):
        stop = max(bisect.bisect(offsets, offsets[start] + _BLOCK_BYTES) - 1, start + 1)
        yield lines[start:stop]
        start = stop


def _read(data: _Line, schema: "pa.Schema") -> "pa.Table":
    """JSON lines as a table. Raises ArrowInvalid."""
    import pyarrow as pa
    from pyarrow import json

    whole = json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    written = schema.set(at := schema.get_field_index("started_at"), pa.field("started_at", pa.int64()))
    # The parser pays on every line for each column that it is told of, and most are absent. So it is told only if it
    # guesses wrong, as where every text looks like a date.
    rows = json.read_json(pa.BufferReader(data), whole)
    if not set(written).issuperset(rows.schema):
        told = json.ParseOptions(explicit_schema=written, unexpected_field_behavior="ignore")
        rows = json.read_json(pa.BufferReader(data), whole, told)
    rows.validate(full=True)
    found = dict(zip(rows.column_names, rows.columns, strict=True))
    columns = [found[field.name] if field.name in found else pa.nulls(len(rows), field.type) for field in written]
    columns[at] = columns[at].cast(schema[at].type)
    return pa.Table.from_arrays(columns, schema=schema)


def _drafts(lines: dict[bytes, list[_Line]]) -> dict[bytes, bytes]:
    return dict(bytes(line).partition(b" ")[::2] for line in lines[b"D"])


def _holds_any(draft: bytes, run_ids: Container[str | None]) -> bool:
    return any(_ids(line[1:]).run_id in run_ids for line in draft.split(b"\t"))


def _unfinished(lines: dict[bytes, list[_Line]]) -> list[_Line]:
    starts = {_ids(line).span_id: line for line in lines[b"P"]}
    for line in lines[b"S"] if starts else ():
        starts.pop(_ids(line).span_id, None)
    return list(starts.values())


def _ids(line: _Line) -> _Ids:
    try:
        return _decode_ids(line)
    except ValueError:  # it is counted when it is parsed
        return _Ids()


def _abandoned(line: _Line) -> _Line:
    if _ids(line).span_id is None:
        return line
    span = loads(bytes(line))
    outcome = "crashed" if span.get("kind") == "run" else span.get("outcome")
    return encode(span | {"outcome": outcome, "outcome_source": "abandoned"})
