"""A query's result as a file."""

import csv
import io

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from toolreel_analysis.text import csv_cell


def as_csv(table: pa.Table) -> str:
    """No cell can become a formula in a spreadsheet."""
    text = io.StringIO()
    rows = zip(*map(_cells, table.columns), strict=True)
    csv.writer(text, lineterminator="\n").writerows(map(csv_cell, row) for row in (table.column_names, *rows))
    return text.getvalue()


def as_parquet(table: pa.Table) -> bytes:
    data = io.BytesIO()
    pq.write_table(table, data, compression="zstd")
    return data.getvalue()


def _cells(column: pa.ChunkedArray) -> list[object]:
    """DuckDB spells the times, since Python has no `infinity` and no year beyond 9999."""
    if not pa.types.is_temporal(column.type):
        return list(column.to_pylist())
    with duckdb.connect() as connection:
        spelled = connection.execute("SET TimeZone = 'UTC'").from_arrow(pa.table({"it": column})).project("it::VARCHAR")
        return [text for (text,) in spelled.fetchall()]
