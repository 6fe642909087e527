"""Rows to Parquet files and back.

Nothing here hands pyarrow a Python value or uses its datasets: either loads pandas, which an exit would wait for.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from toolreel.errors import ToolreelError
from toolreel.store.folder import private_file
from toolreel.store.layout import TOMBSTONES, Store

if TYPE_CHECKING:
    import pyarrow as pa

_REQUIRED = {
    "spans": {"kind", "trace_id", "span_id", "run_id"},
    "history": {"digest", "role", "body"},
    TOMBSTONES: {"run_hash", "trace_id"},
}
_SEARCHED = ("kind", "run_id", "root_run_id", "thread_id", "started_at")
_MOSTLY_UNIQUE = ("span_id", "seq", "started_at", "idempotency_key", "result", "body", "digest", "stream")
_LOOKED_UP = ("run_id", "thread_id", "result_digest")
_ROW_GROUP_ROWS = 16_384
_FILTERED_ROWS = 2048  # fewer are scanned as fast as a Bloom filter is read
_EPOCH = date(1970, 1, 1)
_DAYS = range((date.min - _EPOCH).days, (date.max - _EPOCH).days)


class DamagedFile(ToolreelError):
    """A file is there, but is not the Parquet that was written."""


def by_date(rows: "pa.Table", undated: date) -> Iterator[tuple[date, "pa.Table"]]:
    """Split rows by the UTC date of their start. Rows without one go under `undated`."""
    import pyarrow as pa

    numbers = rows["started_at"].cast(pa.timestamp("us")).cast(pa.date32()).cast(pa.int32())
    day_of = {
        number: _EPOCH + timedelta(number) if number is not None and number in _DAYS else undated
        for number in numbers.unique().to_pylist()
    }
    if len(days := set(day_of.values())) == 1:
        yield days.pop(), rows
        return
    each = [day_of[number] for number in numbers.to_pylist()]
    for day in sorted(days):
        yield day, chosen(rows, map(day.__eq__, each))


def chosen(rows: "pa.Table", wanted: Iterable[bool]) -> "pa.Table":
    import pyarrow as pa

    mask = pa.Array.from_buffers(pa.uint8(), len(rows), [None, pa.py_buffer(bytes(wanted))])
    return rows.filter(mask.cast(pa.bool_()))


def write_parquet(rows: "pa.Table", path: Path) -> None:
    import pyarrow.parquet as pq

    names = rows.column_names
    filtered = [name for name in _LOOKED_UP if name in names and len(rows) >= _FILTERED_ROWS]
    distinct = {name: min(len(rows[name].unique()), _ROW_GROUP_ROWS) for name in filtered}
    with private_file(path) as file:
        pq.write_table(
            rows,
            file,
            compression="zstd",
            row_group_size=_ROW_GROUP_ROWS,
            use_dictionary=[name for name in names if name not in _MOSTLY_UNIQUE],
            column_encoding={name: "DELTA_BINARY_PACKED" for name in ("seq", "started_at") if name in names},
            write_statistics=[name for name in names if name in _SEARCHED],
            bloom_filter_options={name: {"ndv": count, "fpp": 0.01} for name, count in distinct.items()},
            write_page_checksum=True,
            store_schema=False,
        )


def read_file(store: Store, path: str, columns: Sequence[str] | None = None) -> "pa.Table":
    """A file's rows, checked against their checksums. Raises DamagedFile, or FileNotFoundError if it is gone."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with store.objects.open(name := store.name(path)) as file:
        try:
            source = file if columns else pa.BufferReader(file.read())
            parquet = pq.ParquetFile(source, page_checksum_verification=True)
            if lacking := _REQUIRED[name.partition("/")[0]].difference(parquet.schema_arrow.names):
                raise DamagedFile(f"{path} is damaged, or not toolreel's: it has no column {min(lacking)}")
            return parquet.read(columns, use_threads=False)
        except (FileNotFoundError, ToolreelError, MemoryError):
            raise
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise DamagedFile(f"{path} is damaged: {error}") from error
