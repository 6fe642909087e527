"""The least that importing and detecting could do. Each runs in a process of its own, as the commands do."""

import os
import sys
from pathlib import Path


def store_logs(target: str, *logs: str) -> None:
    """Parse the logs, scan each once for secrets, and write their messages as Parquet. No call or run is made."""
    import msgspec
    import pyarrow as pa
    from isal import igzip
    from pyarrow import json

    from toolreel.redaction.redactor import Redactor
    from toolreel.store.parquet import write_parquet

    redactor, rows = Redactor(lambda: b"unused"), []
    for line in (line for log in logs for line in igzip.decompress(Path(log).read_bytes()).splitlines()):
        redactor.suspects(line)
        rows += ({"body": msgspec.json.encode(it).decode()} for it in msgspec.json.decode(line)["messages"])
    lines = pa.BufferReader(msgspec.json.Encoder().encode_lines(rows))
    write_parquet(json.read_json(lines, json.ReadOptions(block_size=16 << 20)), Path(target))


def read_results(store: str) -> None:
    """Read each distinct result for planted instructions. No detector runs."""
    import duckdb

    from toolreel_analysis.detect.injection import register
    from toolreel_analysis.detect.text_workers import text_workers

    connection = duckdb.connect()
    results = f"SELECT DISTINCT tool, result FROM '{store}/spans/*/*.parquet' WHERE kind = 'tool' AND result NOTNULL"
    [(size,)] = connection.execute(
        f"CREATE TABLE results AS {results}; SELECT sum(strlen(result)) FROM results"
    ).fetchall()
    with text_workers(size) as spread:
        register(connection, spread)
        connection.execute("SELECT sum(len(injection_passages(result, tool))) FROM results").fetchall()


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the commands have it
    {"store_logs": store_logs, "read_results": read_results}[sys.argv[1]](*sys.argv[2:])
