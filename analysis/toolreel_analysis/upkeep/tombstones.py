"""The record of which runs were pruned. A run's id may itself name a customer, so only its hash is kept."""

from toolreel.store.layout import Store
from toolreel.store.parquet import read_file
from toolreel.store.snapshot import Snapshot
from toolreel_analysis.traces.connection import Connection


def load_tombstones(connection: Connection, snapshot: Snapshot) -> None:
    """Into the table `tombstones`."""
    store = Store(snapshot.location)
    connection.execute("CREATE TABLE tombstones (run_hash VARCHAR, trace_id VARCHAR)")
    for path in snapshot.tombstones:
        connection.from_arrow(read_file(store, path, ["run_hash", "trace_id"])).insert_into("tombstones")
