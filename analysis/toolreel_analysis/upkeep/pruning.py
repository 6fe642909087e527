"""Removing runs from every file, while the runs that shared their history stay whole."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

import duckdb
import pyarrow as pa

from toolreel import state
from toolreel.config import Config
from toolreel.errors import ToolreelError
from toolreel.store.caretaker import TICK_SECONDS
from toolreel.store.compaction import arrange
from toolreel.store.layout import TOMBSTONES, Store, folder_of, partition
from toolreel.store.parquet import read_file
from toolreel.store.records import PENDING, TABLES, Table
from toolreel.store.schema import arrow_schema
from toolreel.store.sealing import seize_journals
from toolreel.store.snapshot import Snapshot
from toolreel.store.swap import Upkeep, upkeep
from toolreel_analysis import detect, replaying
from toolreel_analysis.traces.connection import Connection, connect, scan
from toolreel_analysis.traces.damage import files_explain
from toolreel_analysis.upkeep.reach import create_reached, run_script

_NOTICE_SECONDS = 3 * TICK_SECONDS
"""How long writers on other machines get to learn of a prune and upload what they hold."""

_IS_ERASED = "coalesce(it.run_id IN (FROM erased), false)"
_STAYS = {
    "spans": f"NOT {_IS_ERASED}",
    "history": "history_stays(it.thread_id, it.digest, it.role, it.run_id, {date})",
}
_OWNERSHIP = ("run_id", "conversation_id", "span_id", "seq", "position")
_DISOWNED = ", ".join(f'CASE WHEN NOT {_IS_ERASED} THEN it."{name}" END AS "{name}"' for name in _OWNERSHIP)


@dataclass
class Pruned:
    """What `prune` did."""

    spans: int = 0
    files: int = 0
    """How many were deleted or written again."""
    inherited: int = 0
    """The erased runs' messages that stay, because a run that remains was sent them."""
    unfinished: int = 0
    """The erased runs that were still being recorded, and so will be in the store again."""


def prune(config: Config, run_ids: Iterable[str], advance: Callable[[int], object] = int) -> Pruned:
    """Remove these runs from the store, the state, and cached findings and replays. `choose_runs` adds nested ones.

    The store changes all at once. After a crash the runs are either there to be chosen again, or hidden in files that
    the next call deletes, even one with no runs.
    """
    store, erased = Store(config.store), set(run_ids)
    if not store.exists():
        return Pruned()
    if not erased:
        with upkeep(store):
            return Pruned()
    _erase_elsewhere(config, erased)  # first, since only the store can say which runs they were
    with upkeep(store) as keeper:
        unfinished = _open_runs(Snapshot.take(store)) & erased
        refuse_damaged(store)
        _interrupt_writers(store, erased)
        if store.remote:
            time.sleep(_NOTICE_SECONDS)
        snapshot = Snapshot.take(store)
        with connect(snapshot, config) as connection:
            connection.from_arrow(pa.table({"run_id": list(erased)})).create("erased")
            try:
                report = _rewrite(connection, keeper, snapshot, advance)
            except duckdb.Error as error:
                if files_explain(error, store, snapshot):
                    refuse_damaged(store)
                raise
        _interrupt_writers(store, erased)  # again, for history that they stored meanwhile and that has now gone
    _erase_elsewhere(config, erased)  # and what was derived meanwhile
    report.unfinished = len(unfinished)
    return report


def refuse_damaged(store: Store) -> None:
    if store.damaged:
        raise ToolreelError(
            f"Nothing was removed from the store: {', '.join(store.damaged)} is damaged or out of place, and may hold "
            "some of these runs. Restore it from a backup, or remove it."
        )


def _open_runs(snapshot: Snapshot) -> set[str]:
    spans = (
        it for _, rows in snapshot.unsealed["spans"] for it in rows.select(["run_id", "outcome_source"]).to_pylist()
    )
    return {span["run_id"] for span in spans if span["outcome_source"] == PENDING}


def _erase_elsewhere(config: Config, run_ids: set[str]) -> None:
    for erase_runs in (state.erase_runs, detect.erase_runs, replaying.erase_runs):
        erase_runs(config, run_ids)


def _interrupt_writers(store: Store, erased: set[str]) -> None:
    store.begin_epoch()
    seize_journals(store, erased)


def _rewrite(connection: Connection, keeper: Upkeep, snapshot: Snapshot, advance: Callable[[int], object]) -> Pruned:
    run_script(connection, "addresses.sql")
    run_script(connection, "survivors.sql")
    create_reached(connection)
    run_script(connection, "kept.sql")
    report, replaced = Pruned(), []
    for table in (table for table in TABLES if snapshot.files[table]):
        for path, day, total, staying, disowned in _affected(connection, snapshot, table):
            name = keeper.store.name(path)
            if staying:
                rows = _remainder(connection, table, read_file(keeper.store, path), day)
                keeper.stage(folder_of(name), arrange(table, rows))
            replaced.append(name)
            report.spans += total - staying if table == "spans" else 0
            report.inherited += disowned
            advance(1)
    _stage_rescued_results(connection, keeper)
    _stage_tombstones(connection, keeper)
    keeper.commit(replaced)
    report.files = len(replaced)
    return report


def _affected(connection: Connection, snapshot: Snapshot, table: Table) -> list[tuple[str, str, int, int, int]]:
    """Each file that changes, its date, and how many rows it has, keeps, and keeps of those that erased runs owned."""
    return connection.sql(f"""
        SELECT filename, date::VARCHAR, count(*) AS total, count(*) FILTER (stays) AS staying,
            count(*) FILTER (stays AND is_erased) AS disowned
        FROM (
            SELECT filename, date, {_STAYS[table].format(date="it.date")} AS stays, {_IS_ERASED} AS is_erased
            FROM ({scan(snapshot, table, snapshot.files[table])}) it
        )
        GROUP BY ALL
        HAVING staying < total OR disowned > 0
    """).fetchall()


def _remainder(connection: Connection, table: Table, rows: pa.Table, day: str) -> pa.Table:
    """The rows that stay, with whatever columns their file has."""
    selected = "*" if table == "spans" else f"* REPLACE ({_DISOWNED})"
    query = f"SELECT {selected} FROM _file it WHERE {_STAYS[table].format(date=repr(day))}"
    connection.register("_file", rows)
    return connection.sql(query).to_arrow_table().cast(rows.schema)


def _stage_rescued_results(connection: Connection, keeper: Upkeep) -> None:
    for (day,) in connection.sql("SELECT DISTINCT date FROM rescued").fetchall():
        query = f"(FROM history LIMIT 0) UNION ALL BY NAME FROM rescued WHERE date = '{day}'"
        rows = connection.sql(query).to_arrow_table().drop_columns("date")
        keeper.stage(partition("history", day), rows.cast(arrow_schema("history")))


def _stage_tombstones(connection: Connection, keeper: Upkeep) -> None:
    """A run's id may itself name a customer, so only its hash is kept."""
    rows = connection.sql(f"""
        SELECT sha256(run_id) AS run_hash, trace_id, count(*) AS spans, TIMESTAMPTZ '{datetime.now(UTC)}' AS pruned_at
        FROM spans WHERE run_id IN (FROM erased)
        GROUP BY run_id, trace_id
    """).to_arrow_table()
    if len(rows):
        keeper.stage(TOMBSTONES, rows)
