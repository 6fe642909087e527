"""Rows to Parquet files."""

from collections.abc import Iterator
from datetime import date
from typing import TYPE_CHECKING

from toolreel.store.layout import Store
from toolreel.store.records import Table

if TYPE_CHECKING:
    import pyarrow as pa

_SEARCHED = ("kind", "run_id", "thread_id", "started_at")
_MOSTLY_UNIQUE = ("span_id", "seq", "started_at", "idempotency_key", "result", "body", "digest", "stream")
_ROW_GROUP_ROWS = 16_384


def by_date(rows: "pa.Table", undated: date) -> Iterator[tuple[date, "pa.Table"]]:
    """Split rows by the UTC date of their start. Rows without one go under `undated`."""
    import pyarrow as pa
    import pyarrow.compute as pc

    days = rows["started_at"].cast(pa.timestamp("us")).cast(pa.date32())
    distinct = pc.unique(days)
    if len(distinct) == 1:
        yield distinct[0].as_py() or undated, rows
        return
    days = pc.fill_null(days, undated)
    for day in pc.unique(days):
        yield day.as_py(), rows.filter(pc.equal(days, day))


def write_file(store: Store, table: Table, day: date, name: str, rows: "pa.Table") -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    buffer = pa.BufferOutputStream()
    pq.write_table(
        rows,
        buffer,
        compression="zstd",
        row_group_size=_ROW_GROUP_ROWS,
        use_dictionary=[column for column in rows.column_names if column not in _MOSTLY_UNIQUE],
        column_encoding={"seq": "DELTA_BINARY_PACKED", "started_at": "DELTA_BINARY_PACKED"},
        write_statistics=[column for column in rows.column_names if column in _SEARCHED],
        store_schema=False,
    )
    store.put(f"{table}/date={day}/{name}.parquet", memoryview(buffer.getvalue()))
