"""A shard: related runs that can be judged with no sight of any other, here or on another machine."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from toolreel.config import Config
from toolreel.store.records import Table
from toolreel.store.schema import columns
from toolreel.store.snapshot import Snapshot
from toolreel_analysis.detect.catalog import Detector
from toolreel_analysis.detect.judging import judge
from toolreel_analysis.traces.connection import Connection, connect
from toolreel_analysis.traces.sql import literal

if TYPE_CHECKING:
    import pyarrow as pa

ShardMap = Callable[[Callable[["Shard"], "pa.Table"], Sequence["Shard"]], Iterable["pa.Table"]]
"""Like the built-in `map`. The function and the shards can be pickled."""

_READ_ON_DEMAND = (
    *("attributes", "idempotency_key", "parent_id", "request", "response", "response_id", "sequence_digest"),
    *("stream", "thread_id", "digest"),
)


@dataclass(frozen=True)
class Shard:
    """Whole conversations, with the runs nested in them."""

    run_ids: str
    """A JSON array."""
    files: dict[Table, list[str]]
    """The files that hold their rows, prompts and tool lists."""


def judge_shard(snapshot: Snapshot, config: Config, detectors: Sequence[Detector], shard: Shard) -> "pa.Table":
    """The findings in one shard."""
    with connect(replace(snapshot, files=shard.files), config) as connection:
        _load(connection, shard, "\n".join(detector.sql for detector in detectors))
        judge(connection, detectors)
        return connection.table("_found").to_arrow_table()


def _load(connection: Connection, shard: Shard, queries: str) -> None:
    """Point the views at a copy of the shard in memory, so that all detectors share one reading of the files."""
    connection.execute(f"""
        SET preserve_insertion_order = false;
        CREATE TABLE _runs AS SELECT unnest({literal(shard.run_ids)}::JSON::VARCHAR[]) AS run_id
    """)
    unread = {column for column in _READ_ON_DEMAND if not re.search(rf"\b{column}\b", queries)}

    def select(table: Table, without: set[str]) -> str:
        kept = (
            f'NULL::{kind} AS "{name}"' if name in without else f'"{name}"' for name, kind in columns(table).items()
        )
        return f"SELECT {', '.join(kept)}, date FROM {table}"

    connection.execute(f"""
        CREATE TABLE _shard_spans AS {select("spans", unread)} SEMI JOIN _runs USING (run_id);
        CREATE TABLE _shard_history AS {select("history", unread)} SEMI JOIN _runs USING (run_id);
        INSERT INTO _shard_history {select("history", set())} WHERE role IN ('prompt', 'tools');
        CREATE OR REPLACE VIEW spans AS FROM _shard_spans;
        CREATE OR REPLACE VIEW history AS FROM _shard_history;
    """)
