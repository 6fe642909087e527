"""Telling a query that failed because of the store's files from one that was wrong."""

from contextlib import suppress

import duckdb

from toolreel.store.layout import Store
from toolreel.store.parquet import DamagedFile, read_file
from toolreel.store.snapshot import Snapshot
from toolreel_analysis.traces.connection import open_database
from toolreel_analysis.traces.sql import literal


def files_explain(error: duckdb.Error, store: Store, snapshot: Snapshot) -> bool:
    """Whether upkeep has replaced a file, or one is damaged. Later snapshots leave a damaged file out, and say so."""
    if not snapshot.stats:
        return False
    if store.lacks_any(snapshot.files):
        return True
    suspects = [path for path in snapshot.stats if path in str(error)]
    if not suspects and type(error) is duckdb.Error:  # how the Parquet reader fails without naming its file
        suspects = [path for path in snapshot.stats if not _opens(store, path)] or list(snapshot.stats)
    damaged = {path: snapshot.stats[path] for path in suspects if damage_to(path, store, snapshot)}
    store.damaged |= damaged
    return bool(damaged)


def damage_to(path: str, store: Store, snapshot: Snapshot) -> str | None:
    """Why a file cannot be read, if it cannot. Only pyarrow checks checksums, and DuckDB is stricter about the rest."""
    try:
        read_file(store, path)
        with open_database(store.location, snapshot) as connection:
            source = f"read_parquet({literal(path)}, hive_partitioning = false)"
            connection.execute(f"SELECT max(hash(COLUMNS(*))) FROM {source}").fetchall()
    except FileNotFoundError:  # upkeep has read it, and replaced it
        return None
    except DamagedFile as error:
        return str(error)
    except duckdb.Error as error:
        return None if store.lacks_any({"spans": [path]}) else f"{path} is damaged: {error}"
    return None


def _opens(store: Store, path: str) -> bool:
    try:
        with suppress(FileNotFoundError):
            read_file(store, path, ["started_at"])
    except DamagedFile:
        return False
    return True
