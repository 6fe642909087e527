"""The journal's file format.

A line is a tag and a JSON object: `H` for history, `S` for a finished span, `P` for a pending start. An empty line ends
each append, so a torn write is ignored as a whole.
"""

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec

from toolreel.spans.span import Span
from toolreel.store.records import PENDING, Entry, Record, Table
from toolreel.store.schema import arrow_schema
from toolreel.values.codec import encode

if TYPE_CHECKING:
    import pyarrow as pa

Starts = Literal["drop", "keep", "abandon"]
"""What becomes of starts without an end. Only a writer's newest segment knows them: it opens with all that are open."""

_decode_span = msgspec.json.Decoder(Span).decode


def format_line(record: Record) -> bytes:
    tag = b"H" if isinstance(record, Entry) else b"P" if record.outcome_source == PENDING else b"S"
    return b"%b%b\n" % (tag, encode(record))


def format_append(records: Sequence[Record]) -> bytes:
    return b"".join([*map(format_line, records), b"\n"])


def format_draft(name: str, records: Sequence[Record]) -> bytes:
    return b"D%b %b\n" % (name.encode(), b"\t".join(format_line(record)[:-1] for record in records))


def parse_segment(data: bytes, starts: Starts) -> dict[Table, "pa.Table"]:
    """The rows of each table that has any."""
    import pyarrow as pa

    lines: dict[bytes, list[bytes]] = {b"H": [], b"S": [], b"P": [], b"D": [], b"": []}
    for line in data[: data.rfind(b"\n\n") + 1].split(b"\n"):
        lines[line[:1]].append(line[1:])
    for draft in dict(line.split(b" ", 1) for line in lines[b"D"]).values() if starts != "drop" else ():
        for line in draft.split(b"\t"):
            lines[line[:1]].append(line[1:])
    tables: dict[Table, list[pa.Table]] = {"history": _parse("history", lines[b"H"])}
    tables["spans"] = _parse("spans", lines[b"S"])
    if starts != "drop" and lines[b"P"]:
        unfinished = {span.span_id: span for span in map(_decode_span, lines[b"P"])}
        for span_id in tables["spans"][0]["span_id"].to_pylist() if tables["spans"] else ():
            unfinished.pop(span_id, None)
        spans = unfinished.values() if starts == "keep" else map(_abandoned, unfinished.values())
        tables["spans"] += _parse("spans", [encode(span) for span in spans])
    return {table: pa.concat_tables(parts) for table, parts in tables.items() if parts}


def segments_of(writer: Path) -> list[Path]:
    return sorted(writer.glob("*.log"))


@contextmanager
def writer_is_dead(writer: Path, *, take_over: bool = False) -> Iterator[bool]:
    """Whether no process holds the writer's lock. With `take_over`, this one holds it for the block."""
    descriptor = os.open(writer, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_EX if take_over else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            dead = False
        else:
            dead = True
        yield dead
    finally:
        os.close(descriptor)


def _abandoned(span: Span) -> Span:
    outcome = "crashed" if span.kind == "run" else span.outcome
    return msgspec.structs.replace(span, outcome=outcome, outcome_source="abandoned")


def _parse(table: Table, lines: list[bytes]) -> list["pa.Table"]:
    if not lines:
        return []
    import pyarrow as pa
    from pyarrow import json

    schema = arrow_schema(table)
    as_written = schema.set(schema.get_field_index("started_at"), pa.field("started_at", pa.int64()))
    data = b"\n".join(lines)
    rows = json.read_json(
        pa.BufferReader(data),
        json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        json.ParseOptions(explicit_schema=as_written),
    )
    return [rows.cast(schema)]
