"""A query's result as a file."""

import csv
import io

import pyarrow as pa
import pyarrow.parquet as pq

from toolreel_analysis.text import inert_cell, printable


def as_csv(table: pa.Table) -> str:
    """No cell can become a formula in a spreadsheet."""
    text = io.StringIO()
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    csv.writer(text, lineterminator="\n").writerows(
        [printable(inert_cell(cell)) if isinstance(cell, str) else cell for cell in row]
        for row in (table.column_names, *rows)
    )
    return text.getvalue()


def as_parquet(table: pa.Table) -> bytes:
    data = io.BytesIO()
    pq.write_table(table, data, compression="zstd")
    return data.getvalue()
